"""Run samplers on workers, with a result that does not depend on the workers.

A run is cut into blocks by its own sizes alone, and the blocks' summaries are merged in order.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from montecarlo import limits
from montecarlo.estimate import Estimate
from montecarlo.reliability.summary import Summary, draw, summarise
from montecarlo.reliability.verdict import estimate
from montecarlo.samplers.base import Sampler
from theory.models import values
from theory.plumbing.progress import progress

OWN_CORES = ContextVar("cores", default=0)  # of a process that shares the machine; 0 stands for all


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


@dataclass(frozen=True)
class _Here:
    """This stands for a future whose work is done on the calling thread, once its result is asked for."""

    result: Callable[[], list[Summary]]
    done: Callable[[], bool] = lambda: True


def cores() -> int:
    found = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return OWN_CORES.get() or found or 1


@contextmanager
def local_threads(threads: int | None) -> Iterator[Workers]:
    """A user's code is run in order on the calling thread, as their own loop would do it. Other threads draw for it."""
    threads = values.whole("threads", cores() if threads is None else threads, 1, limits.THREADS)
    pool, tasks = ThreadPoolExecutor(threads, thread_name_prefix="montecarlo"), count()

    def submit(function: Callable[..., list[Summary]], sampler: Sampler, seed: int, start: int, stop: int) -> Any:
        if sampler.own_task or threads == 1:
            return _Here(partial(function, sampler, seed, start, stop))
        if not (next(tasks) or sampler.serial):  # this compiles the kernels, which Ctrl-C can stop only on this thread
            summarise(sampler, seed, 0, 1)
        if not sampler.own_predictor:
            return pool.submit(function, sampler, seed, start, stop)
        drawn = pool.submit(draw, sampler, seed, start, stop - start)
        return _Here(lambda: [summarise(sampler, seed, start, stop - start, drawn.result())], drawn.done)

    try:
        yield Workers(submit, 4 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def _summaries(sampler: Sampler, seed: int, start: int, stop: int) -> list[Summary]:
    return [summarise(sampler, seed, at, min(sampler.block, stop - at)) for at in range(start, stop, sampler.block)]


def _in_order(jobs: Iterable[Job], workers: Workers) -> Iterator[tuple[Job, int, int, Any]]:
    """Submit the jobs' pieces ahead, and yield each one's range and future in turn."""
    pending: deque[tuple[Job, int, int, Any]] = deque()
    for job in jobs:
        stride = job.sampler.block * workers.blocks_per_task
        for start in range(job.start, job.stop, stride):
            stop = min(start + stride, job.stop)
            pending.append((job, start, stop, workers.submit(_summaries, job.sampler, job.seed, start, stop)))
            while pending and (len(pending) >= workers.in_flight or pending[0][3].done()):
                yield pending.popleft()
    yield from pending


def run(jobs: Iterable[Job], workers: Workers, advance: Callable[[int], Any]) -> Iterator[tuple[Job, Summary]]:
    """Yield each job with its summary, as soon as it is done. `advance` is told of finished prompts."""
    for job, start, stop, future in _in_order(jobs, workers):
        parts = iter(future.result())
        if start == job.start:
            total = next(parts)
        for part in parts:
            total.add(part)
        advance(stop - start)
        if stop == job.stop:
            yield job, total


def estimates(
    sampler: Sampler, count: int, seed: int, threads: int | None = None, start: int = 0, unit: str = "prompts"
) -> list[Estimate]:
    """Estimate each of a sampler's outputs from one run. `unit` is the word for what it draws."""
    with local_threads(threads) as workers, progress(count, unit) as bar:
        ((_, summary),) = run([Job(sampler, limits.seed(seed), start + count, start)], workers, bar.update)
    found = (estimate(sampler, summary, k) for k in range(len(sampler.cautions)))
    return [replace(x, note=x.note.replace("prompts", unit)) for x in found]
