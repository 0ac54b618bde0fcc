import pytest

from benchmarks.faults import FAULTS


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: f"{fault.package}: {fault.name}")
def test_each_fault_has_its_place_and_its_tests(fault):
    file, source = fault.planted()
    compile(source, str(file), "exec")
    assert fault.selection()
