"""Estimate a loss, or the difference of two, on random prompts."""

import math
from collections.abc import Sequence
from dataclasses import replace

from montecarlo import limits
from montecarlo.estimate import Estimate
from montecarlo.reliability.verdict import DEPENDENT, TOO_SMALL
from montecarlo.runner import estimates
from montecarlo.samplers import choice
from montecarlo.samplers.base import difference
from montecarlo.samplers.choice import Method
from theory.models import AnyTask, values
from theory.models.predictor import PredictorLike

PROMPTS = 200_000
BUDGET = 100_000_000
_FIRST_ROUND = 2**15
_FAR = 30  # times the last round


def _with_sides(result: Estimate, *sides: Estimate) -> Estimate:
    """A difference is no more reliable than either of its sides."""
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
    """Each round is a run of its own, since what is too rare and how queries are spread depend on its length."""
    if prompts is None:
        prompts = PROMPTS if rtol is None else BUDGET
    count = budget = limits.prompts(prompts)
    if rtol is not None:
        rtol, count = values.between("rtol", rtol, 0, 1), min(budget, _FIRST_ROUND)
    while True:
        sampler = choice.sampler(models, task, method, count)
        if len(models) == 2:
            sampler = difference(sampler, are_equal=models[0] == models[1])
        result, caution = _with_sides(*estimates(sampler, count, seed, threads)), sampler.cautions[0]
        hopeless = caution.caveat or caution.unseen > abs(result.mean) or math.isinf(result.mean)
        if rtol is None or hopeless or result.note in (TOO_SMALL, DEPENDENT):
            return result
        shortfall = min(result.stderr / max(rtol * abs(result.mean), 1e-300), 10)
        if shortfall <= 1 and (result.reliable or count == budget):
            return result
        if count == budget:
            note = f"stopped at the budget of {budget:,} prompts, short of rtol={rtol:g}; raise prompts"
            return replace(result, note="; ".join(filter(None, [result.note, note])))
        # Aim a little past the target. If that is far, a run of a tenth of its length first tells the variance better.
        growth = max(1.2 * shortfall**2, 1 if result.reliable else 2)
        count = min(budget, math.ceil(count * (growth if growth < _FAR else growth / 10)))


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
    method : {"auto", "reduced", "direct", "plain", "denoised"}
        "reduced" draws only what the loss depends on, for built-in predictors on Gaussian features. "direct" draws
        whole prompts, by a kernel if there is one and else plainly. "plain" is batched NumPy, for any pair. "auto" is
        the first of those that applies. "denoised" is "plain" with the noise of the query's label integrated out.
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
