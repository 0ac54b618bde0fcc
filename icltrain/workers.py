"""Jobs run side by side, each in a process with one thread."""

import io
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypeVar

import torch

from theory.plumbing.progress import each, progress

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_MOST_WORKERS = 61  # Windows cannot wait for more processes at once


def _start(lifeline: Connection) -> None:
    """A worker ends as soon as the other end of `lifeline` closes, so that none outlives a killed command."""

    def watch() -> None:
        with suppress(OSError):  # Windows reports the closed end as an error
            lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(1)
    sys.stderr = io.StringIO()  # the workers' progress bars would overwrite each other
    warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.__stderr__)


def side_by_side(work: Callable[[Job], Outcome], jobs: Sequence[Job], workers: int) -> list[Outcome]:
    """Give the outcomes in the order of the jobs. The first error stops them all."""
    if (workers := min(workers, len(jobs), _MOST_WORKERS)) == 1:
        return [work(job) for job in each(jobs, "runs", "")]
    context = multiprocessing.get_context("spawn")  # a fork of a process with threads can hang
    lifeline, own_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start, (lifeline,))
    with lifeline, pool, own_end, progress(len(jobs), "runs") as bar:
        bar.miniters, bar.dynamic_miniters = 0, False  # so that its clock ticks between two runs
        futures = [pool.submit(work, job) for job in jobs]
        pending = set(futures)
        while pending:
            done, pending = wait(pending, 1, FIRST_EXCEPTION)
            bar.update(len(done))
            for future in done:
                if isinstance(future.exception(), BrokenProcessPool):
                    raise ChildProcessError("a worker was killed, perhaps for lack of memory; try fewer --workers")
                future.result()
        pool.shutdown()
    return [future.result() for future in futures]
