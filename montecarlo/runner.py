"""Run samplers on workers, with a result that does not depend on the workers.

A run is cut into blocks by its own sizes alone, and the blocks' summaries are merged in order.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

from montecarlo import limits
from montecarlo.reliability.summary import Summary, summarise
from montecarlo.samplers.base import Sampler
from theory.models import values


@dataclass(frozen=True)
class Workers:
    submit: Callable[..., Any]  # returns a future
    in_flight: int  # the most tasks at a time, which bounds memory
    blocks_per_task: int = 1


@dataclass(frozen=True)
class Job:
    sampler: Sampler
    seed: int
    stop: int
    start: int = 0
    tag: Any = None  # the caller's
    before: Summary | None = None  # of the prompts before `start`, which is then added to


def _run_now(function: Callable[..., list[Summary]], *arguments: object) -> Future[list[Summary]]:
    future: Future[list[Summary]] = Future()
    future.set_result(function(*arguments))
    return future


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def local_threads(threads: int | None, serial: bool = False) -> Iterator[Workers]:
    """If `serial`, all work is done in order on the calling thread, as a user's own loop would do it."""
    threads = values.whole("threads", cores() if threads is None else threads, 1, limits.THREADS)
    pool = ThreadPoolExecutor(threads, thread_name_prefix="montecarlo")
    # The first block may have to compile a kernel, which Ctrl-C can stop only on the calling thread.
    ways: Iterator[Callable[..., Any]] = chain([_run_now], repeat(_run_now if serial else pool.submit))
    try:
        yield Workers(lambda *task: next(ways)(*task), 4 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def _summaries(sampler: Sampler, seed: int, start: int, stop: int) -> list[Summary]:
    return [summarise(sampler, seed, at, min(sampler.block, stop - at)) for at in range(start, stop, sampler.block)]


def _in_order(jobs: Iterable[Job], workers: Workers) -> Iterator[tuple[Job, int, int, list[Summary]]]:
    pending: deque[tuple[Job, int, int, Any]] = deque()
    for job in jobs:
        stride = job.sampler.block * workers.blocks_per_task
        for start in range(job.start, job.stop, stride):
            stop = min(start + stride, job.stop)
            pending.append((job, start, stop, workers.submit(_summaries, job.sampler, job.seed, start, stop)))
            while pending and (len(pending) >= workers.in_flight or pending[0][3].done()):
                oldest, first, last, future = pending.popleft()
                yield oldest, first, last, future.result()
    for oldest, first, last, future in pending:
        yield oldest, first, last, future.result()


def run(jobs: Iterable[Job], workers: Workers, advance: Callable[[int], Any]) -> Iterator[tuple[Job, Summary]]:
    """Yield each job with its summary, as soon as it is done. `advance` is told of finished prompts."""
    for job, start, stop, parts in _in_order(jobs, workers):
        if start == job.start:
            total = job.before
        for part in parts:
            if total is None:
                total = part
            else:
                total.add(part)
        advance(stop - start)
        if stop == job.stop and total is not None:
            yield job, total
