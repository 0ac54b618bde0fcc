import signal

import pytest

from benchmarks import fuzzing

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGPROF"), reason="a hang is told by a timer of CPU time")


@pytest.mark.slow
@pytest.mark.parametrize(("run", "count"), [(fuzzing.formula_failure, 100), (fuzzing.manuscript_failure, 15)])
def test_damaged_input_is_answered_or_refused_in_time(run, count):
    assert not {seed: found for seed in range(count) if (found := run(seed))}


def test_a_traceback_and_a_hang_count_as_failures(monkeypatch):
    monkeypatch.setattr(fuzzing, "HANG", 0.05)
    assert "ZeroDivisionError" in fuzzing.failure(lambda: 1 / 0)
    assert "Hang" in fuzzing.failure(lambda: all(True for _ in range(10**9)))
