"""Run samplers on workers, with a result that does not depend on the workers.

A run is cut into chunks by its own sizes alone, and the chunks' summaries are merged in order.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from montecarlo import limits
from montecarlo.sampler import Sampler
from montecarlo.summary import Summary, summarise
from theory.models import values


@dataclass(frozen=True)
class Workers:
    submit: Callable[..., Any]  # returns a future
    in_flight: int  # the most tasks at a time, which bounds memory
    chunks_per_task: int = 1


@dataclass(frozen=True)
class Job:
    sampler: Sampler
    seed: int
    stop: int
    start: int = 0
    tag: Any = None  # the caller's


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
    try:
        yield Workers(_run_now if serial else pool.submit, 4 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def _summaries(sampler: Sampler, seed: int, start: int, stop: int) -> list[Summary]:
    return [summarise(sampler, seed, at, min(sampler.chunk, stop - at)) for at in range(start, stop, sampler.chunk)]


def _in_order(jobs: Iterable[Job], workers: Workers) -> Iterator[tuple[Job, int, int, list[Summary]]]:
    pending: deque[tuple[Job, int, int, Any]] = deque()
    for job in jobs:
        stride = job.sampler.chunk * workers.chunks_per_task
        for start in range(job.start, job.stop, stride):
            stop = min(start + stride, job.stop)
            pending.append((job, start, stop, workers.submit(_summaries, job.sampler, job.seed, start, stop)))
            while pending and (len(pending) >= workers.in_flight or pending[0][3].done()):
                oldest, first, last, future = pending.popleft()
                yield oldest, first, last, future.result()
    for oldest, first, last, future in pending:
        yield oldest, first, last, future.result()


def run(jobs: Iterable[Job], workers: Workers, advance: Callable[[int], Any]) -> Iterator[tuple[Job, Summary]]:
    """Each job with its summary, as soon as it is done. `advance` is told of finished prompts."""
    total = None
    for job, start, stop, parts in _in_order(jobs, workers):
        for part in parts:
            if total is None:
                total = part
            else:
                total.add(part)
        advance(stop - start)
        if stop == job.stop and total is not None:
            yield job, total
            total = None
