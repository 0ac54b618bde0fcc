"""Start-up time: what is slow to import is loaded only by the calls that need it."""

import subprocess
import sys

import pytest

import reports
import theory
from montecarlo import simulate
from tests.support import ROOT


def loaded_by(code):
    script = f"import sys; {code}; print(*sys.modules)"
    return set(subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=ROOT, text=True).stdout.split())


def test_the_theory_and_one_loss_need_no_heavy_library():
    loaded = loaded_by("from theory import *; import reports.losses")
    assert {"theory.losses.validity", "reports.losses"} <= loaded
    assert not loaded & {"pandas", "matplotlib", "scipy.special", "scipy.optimize"}


def test_compiled_kernels_load_without_all_that_numba_can_compile():
    expected = simulate(theory.single_head(3), theory.Task(5, 9), 100).mean
    call = "import theory, montecarlo; x = montecarlo.simulate(theory.single_head(3), theory.Task(5, 9), 100)"
    loaded = loaded_by(f"{call}; assert x.mean == {expected!r}")
    assert "numba" in loaded
    assert "numba.np.polynomial.polynomial_core" not in loaded


@pytest.mark.parametrize("package", [theory, reports])
def test_names_that_load_on_first_use_are_like_any_other(package):
    assert set(package.__all__) <= set(dir(package))
    assert all(getattr(package, name) is not None for name in dir(package) if not name.startswith("_"))
    with pytest.raises(AttributeError, match="attribute expnad"):
        package.expnad  # noqa: B018
