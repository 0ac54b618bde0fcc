"""Estimate a loss, or the difference of two, on random prompts."""

import math
from collections.abc import Sequence
from dataclasses import replace

from montecarlo import limits
from montecarlo.estimate import Estimate
from montecarlo.reliability.summary import Summary
from montecarlo.reliability.verdict import DEPENDENT, HIDDEN, TOO_SMALL, estimate
from montecarlo.runner import Job, local_threads, run
from montecarlo.samplers import choice
from montecarlo.samplers.base import Sampler, difference
from montecarlo.samplers.choice import Method
from theory.models import AnyTask, values
from theory.models.description import holds_own_code
from theory.models.predictor import PredictorLike, as_predictor
from theory.plumbing.progress import progress

PROMPTS = 200_000
BUDGET = 100_000_000
_FIRST_ROUND = 2**15


def _are_equal(first: PredictorLike, second: PredictorLike) -> bool:
    return first is second or (not holds_own_code(as_predictor(first)) and first == second)


def _with_sides(sampler: Sampler, summary: Summary) -> Estimate:
    """Estimate the first output. If it is a difference, it is no more reliable than either of its sides."""
    result, *sides = (estimate(sampler, summary, k) for k in range(len(sampler.cautions)))
    for name, side in zip(("first", "second"), sides, strict=False):
        if result.reliable and not side.reliable:
            return replace(result, reliable=False, note=f"for the {name} predictor alone, {side.note}")
    return result


def _estimate(
    models: Sequence[PredictorLike],
    task: AnyTask,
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
    stop, summary = budget if rtol is None else min(budget, _FIRST_ROUND), None
    with local_threads(threads) as workers, progress(stop, "prompts") as bar:
        while True:
            if summary is None:
                done, sampler = 0, choice.sampler(models, task, method, stop)
                sampler = difference(sampler, are_equal=_are_equal(*models)) if len(models) == 2 else sampler
                caution = sampler.cautions[0]
            ((_, summary),) = run([Job(sampler, seed, stop, done, before=summary)], workers, bar.update)
            result = _with_sides(sampler, summary)
            hopeless = caution.caveat or caution.unseen > abs(result.mean) or math.isinf(result.mean)
            if rtol is None or hopeless or result.note in (TOO_SMALL, DEPENDENT):
                return result
            shortfall = result.stderr / max(rtol * abs(result.mean), 1e-300)
            if shortfall <= 1 and (result.reliable or stop == budget):
                return result
            if stop == budget:
                note = f"stopped at the budget of {budget:,} prompts, short of rtol={rtol:g}; raise prompts"
                return replace(result, note="; ".join(filter(None, [result.note, note])))
            # Aim a little past the target, but never trust one variance for more than a tenfold run.
            growth = max(1.1 * min(shortfall, 3) ** 2, 1.1 if result.reliable else 2)
            done, stop = stop, min(budget, math.ceil(stop * growth / sampler.block) * sampler.block)
            if caution.unseen > HIDDEN * result.stderr:  # what is too rare depends on the run's length, so plan anew
                summary = None
                bar.reset()
            bar.total = stop


def simulate(
    model: PredictorLike,
    task: AnyTask,
    prompts: int | None = None,
    seed: int = 0,
    method: Method = "auto",
    rtol: float | None = None,
    threads: int | None = None,
) -> Estimate:
    """Estimate the loss E(prediction − target)² on random prompts.

    Parameters
    ----------
    model : Predictor or function
        A function takes x (prompts, D, d), y (prompts, D) and query (prompts, d), and gives predictions (prompts,).
    task : Task, SparseTask, Mixture or CustomTask
    prompts : int, optional
        200,000 unless given. With `rtol` it is the budget, 10⁸ unless given.
    seed : int
        The result depends on this, and not on `threads`.
    method : {"auto", "reduced", "direct", "plain"}
        "reduced" draws only what the loss depends on, for built-in predictors on Gaussian features. "direct" draws
        whole prompts, by a kernel if there is one and else plainly. "plain" is batched NumPy, for any pair. "auto" is
        the first that applies.
    rtol : float, optional
        Run until stderr ≤ rtol·|mean|.
    threads : int, optional
        All cores by default. Your own functions always run on the calling thread.

    Returns
    -------
    Estimate
        A `RiskEstimate`, which also has quantiles, for a predictor that fits weights.

    Examples
    --------
    >>> from theory import Task, single_head
    >>> simulate(single_head(3), Task(5, 20))
    0.65... ± 0.00... (200,000 prompts, reduced)
    >>> simulate(lambda x, y, query: y.mean(axis=1), Task(5, 20))
    1.0... ± 0.00... (200,000 prompts, plain)
    """
    return _estimate([model], task, prompts, seed, method, rtol, threads)


def compare(
    model_a: PredictorLike,
    model_b: PredictorLike,
    task: AnyTask,
    prompts: int | None = None,
    seed: int = 0,
    method: Method = "auto",
    rtol: float | None = None,
    threads: int | None = None,
) -> Estimate:
    """Estimate the loss of `model_a` less that of `model_b`, on shared prompts.

    Parameters
    ----------
    model_a, model_b : Predictor or function
    task, prompts, seed, method, rtol, threads
        As in `simulate`. A method is used only if it takes both models.

    Returns
    -------
    Estimate
        Negative if `model_a` is the better one. It is reliable only if the tail of each model's own loss is.

    Examples
    --------
    >>> from theory import Ridge, Task, single_head
    >>> compare(Ridge(0.1), single_head(3), Task(5, 20), 100_000)
    -0... ± 0.0... (100,000 prompts, plain)
    """
    return _estimate([model_a, model_b], task, prompts, seed, method, rtol, threads)
