import os
import subprocess
import sys
import time
from unittest.mock import MagicMock, Mock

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


@pytest.mark.slow
def test_unfinished_work_is_dropped_by_a_fork_too():
    """It runs in a new process, which has no other threads and so can fork."""
    script = """
import time
from theory.plumbing.workers import processes
with processes(2, int, may_fork=True) as pool:
    pool.submit(abs, -1).result()
    endless = pool.submit(time.sleep, 10**4)
print(type(endless.exception()).__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120) == "BrokenProcessPool\n"


@pytest.mark.parametrize(("platform", "threads"), [("linux", 2), ("darwin", 1)])
def test_a_process_is_not_forked_where_that_can_hang(monkeypatch, platform, threads):
    monkeypatch.setattr(workers, "ProcessPoolExecutor", pool := MagicMock())
    monkeypatch.setattr(workers, "sys", Mock(platform=platform))
    monkeypatch.setattr("threading.active_count", lambda: threads)
    with workers.processes(1, int, may_fork=True):
        assert pool.call_args.args[1].get_start_method() == "spawn"


def test_there_are_no_more_workers_than_windows_allows(monkeypatch):
    pool = Mock(side_effect=InterruptedError)
    monkeypatch.setattr(workers, "ProcessPoolExecutor", pool)
    with pytest.raises(InterruptedError):
        side_by_side(abs, range(100), 100, int)
    assert pool.call_args.args[0] == 61


def test_a_worker_ends_where_its_closed_pipe_is_an_error(monkeypatch):
    for name in ("os", "signal", "sys", "threading", "warnings"):
        monkeypatch.setattr(workers, name, Mock())
    workers._start(Mock(poll=Mock(side_effect=BrokenPipeError)), Mock(), int)
    workers.threading.Thread.call_args.kwargs["target"]()
    workers.os._exit.assert_called_once_with(1)
