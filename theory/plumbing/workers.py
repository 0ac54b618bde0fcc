"""Jobs run side by side, each in a process of its own."""

import io
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TypeVar

from theory.plumbing.progress import each, progress

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_MOST_WORKERS = 61  # Windows cannot wait for more processes at once


def _start(lifeline: Connection, other_end: Connection, prepare: Callable[[], object]) -> None:
    """A worker ends as soon as the other end of `lifeline` closes, so that none outlives a killed command."""

    def watch() -> None:
        with suppress(OSError):  # Windows reports the closed end as an error
            lifeline.poll(None)
        os._exit(1)

    other_end.close()  # a fork holds a copy
    threading.Thread(target=watch, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    prepare()
    sys.stderr = io.StringIO()  # the workers' progress bars would overwrite each other
    warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.__stderr__)


@contextmanager
def processes(count: int, prepare: Callable[[], object], *, may_fork: bool = False) -> Iterator[ProcessPoolExecutor]:
    """Open a pool whose workers each call `prepare` first. Work that is unfinished at the end is dropped.

    A fork need not import anything again, but can hang on macOS or beside other threads. Work in PyTorch must not fork.
    """
    forks = may_fork and sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork" if forks else "spawn")
    lifeline, own_end = context.Pipe(duplex=False)
    with lifeline, ProcessPoolExecutor(count, context, _start, (lifeline, own_end, prepare)) as pool, own_end:
        try:
            yield pool
        except BrokenProcessPool:
            raise ChildProcessError(
                "a worker was killed, perhaps for lack of memory; try fewer --workers or cores"
            ) from None


def side_by_side(
    work: Callable[[Job], Outcome], jobs: Sequence[Job], workers: int, prepare: Callable[[], object]
) -> list[Outcome]:
    """Give the outcomes in the order of the jobs. The first error stops them all."""
    if (workers := min(workers, len(jobs), _MOST_WORKERS)) == 1:
        return [work(job) for job in each(jobs, "runs", "")]
    with processes(workers, prepare) as pool, progress(len(jobs), "runs") as bar:
        bar.miniters, bar.dynamic_miniters = 0, False  # so that its clock ticks between two runs
        futures = [pool.submit(work, job) for job in jobs]
        pending = set(futures)
        while pending:
            done, pending = wait(pending, 1, FIRST_EXCEPTION)
            bar.update(len(done))
            for future in done:
                future.result()
        pool.shutdown()
    return [future.result() for future in futures]
