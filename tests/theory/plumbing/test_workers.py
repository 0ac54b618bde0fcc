import os
import time
from unittest.mock import Mock

import pytest

from theory.plumbing import workers
from theory.plumbing.workers import side_by_side


@pytest.mark.slow
def test_an_error_stops_the_other_workers():
    with pytest.raises(ValueError, match="non-negative"):
        side_by_side(time.sleep, [10**4, -1, 10**4], 2, int)


@pytest.mark.slow
def test_a_dead_worker_is_named():
    with pytest.raises(ChildProcessError, match="--workers"):
        side_by_side(os._exit, [1, 1], 2, int)


def test_there_are_no_more_workers_than_windows_allows(monkeypatch):
    pool = Mock(side_effect=InterruptedError)
    monkeypatch.setattr(workers, "ProcessPoolExecutor", pool)
    with pytest.raises(InterruptedError):
        side_by_side(abs, range(100), 100, int)
    assert pool.call_args.args[0] == 61


def test_a_worker_ends_where_its_closed_pipe_is_an_error(monkeypatch):
    for name in ("os", "signal", "sys", "threading", "warnings"):
        monkeypatch.setattr(workers, name, Mock())
    workers._start(Mock(poll=Mock(side_effect=BrokenPipeError)), int)
    workers.threading.Thread.call_args.kwargs["target"]()
    workers.os._exit.assert_called_once_with(1)
