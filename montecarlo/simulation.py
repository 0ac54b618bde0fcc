"""Estimate a loss, or the difference of two, on random prompts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from montecarlo import direct, limits, methods, sparse
from montecarlo.estimate import TOO_SMALL, Estimate, estimate
from montecarlo.progress import progress
from montecarlo.runner import Job, local_threads, run
from montecarlo.sampler import difference
from theory.models import Task, values
from theory.models.description import require_numbers
from theory.models.sparse import SparseTask

PROMPTS = 200_000
BUDGET = 100_000_000
_FIRST_ROUND = 2**15


def _estimate(
    models: Sequence[Any],
    task: Any,
    prompts: int | None,
    seed: int,
    method: str,
    rtol: float | None,
    threads: int | None,
) -> Estimate:
    if prompts is None:
        prompts = PROMPTS if rtol is None else BUDGET
    budget, seed = limits.prompts(prompts), limits.seed(seed)
    rtol = None if rtol is None else values.between("rtol", rtol, 0, 1)
    done, stop = 0, budget if rtol is None else min(budget, _FIRST_ROUND)
    sampler = methods.sampler(models, task, method, stop)
    if len(models) == 2:  # equal models lose the same to rounding
        sampler = difference(replace(sampler, floors=()) if models[0] == models[1] else sampler)
    with local_threads(threads) as workers, progress(stop, "prompts") as bar:
        while True:
            ((_, part),) = run([Job(sampler, seed, stop, done)], workers, bar.update)
            if done == 0:
                summary = part
            else:
                summary.add(part)
            result = estimate(sampler, summary)
            hopeless = any(sampler.caveats) or sum(sampler.unseen) > abs(result.mean) or math.isinf(result.mean)
            if rtol is None or hopeless or result.note == TOO_SMALL:
                return result
            shortfall = result.stderr / max(rtol * abs(result.mean), 1e-300)
            if shortfall <= 1 and (result.reliable or stop == budget):
                return result
            if stop == budget:
                note = f"stopped at the budget of {budget:,} prompts, short of rtol={rtol:g}; raise prompts"
                return replace(result, note="; ".join(filter(None, [result.note, note])))
            # Aim a little past the target, but never trust one variance for more than a tenfold run.
            growth = max(1.1 * min(shortfall, 3) ** 2, 1.1 if result.reliable else 2)
            done, stop = stop, min(budget, math.ceil(stop * growth))
            bar.total = stop


def simulate(
    model: Any,
    task: Any,
    prompts: int | None = None,
    seed: int = 0,
    method: str = "auto",
    rtol: float | None = None,
    threads: int | None = None,
) -> Estimate:
    """The mean loss over `prompts` random prompts, 200,000 unless given.

    `method` is "direct" (whole prompts), "reduced" (isotropic softmax heads only, and far more precise)
    or "auto". With `rtol` it runs until stderr ≤ rtol·|mean|, and `prompts` is the budget: 10⁸ unless
    given. The result depends on `seed`, and not on `threads`, which defaults to all cores.
    """
    return _estimate([model], task, prompts, seed, method, rtol, threads)


def compare(
    model_a: Any,
    model_b: Any,
    task: Any,
    prompts: int | None = None,
    seed: int = 0,
    method: str = "auto",
    rtol: float | None = None,
    threads: int | None = None,
) -> Estimate:
    """The loss of `model_a` less that of `model_b`, on shared prompts. Options are those of `simulate`."""
    return _estimate([model_a, model_b], task, prompts, seed, method, rtol, threads)


def sample(task: Any, prompts: int = 1000, seed: int = 0) -> Any:
    """The prompts that `simulate(..., method="direct")` draws for this seed.

    A named tuple of arrays: (x, y, query, target) for a Task, (x, y, weights) for a SparseTask.
    """
    if not isinstance(task, Task | SparseTask):
        raise ValueError(f"task must be a Task or a SparseTask, got {values.shown(task)}")
    require_numbers("sample", task)
    count, seed = values.whole("prompts", prompts, 1, limits.PROMPTS), limits.seed(seed)
    return direct.draw(task, count, seed) if isinstance(task, Task) else sparse.draw(task, count, seed)
