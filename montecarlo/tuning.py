"""Many predictors on shared prompts give curves over steps, and the choice of a step or a penalty."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Literal, cast

from montecarlo import limits
from montecarlo.estimate import Estimate, columns
from montecarlo.own_code import predicts_by_fit
from montecarlo.reliability.cautions import DIVERGED, INFINITE_MEAN
from montecarlo.runner import estimates
from montecarlo.samplers import choice
from montecarlo.samplers.base import Sampler
from montecarlo.samplers.batched import Batched
from montecarlo.simulation import PROMPTS
from montecarlo.source import source
from theory.models import AnyTask, GradientDescent, Predictor, values
from theory.models import grid as grids
from theory.models.description import plain, require_numbers
from theory.models.errors import BadInput
from theory.models.grid import Grid
from theory.models.predictor import PredictorLike, as_predictor

if TYPE_CHECKING:
    import pandas as pd

_TUNING = 2**62  # the index of the first prompt to tune on: no estimate reaches it


@dataclass(frozen=True)
class Tuned:
    """This is what `tune` finds.

    Attributes
    ----------
    at : dict
        The best point of the grid, by name.
    model : Predictor
        The model at that point.
    estimate : Estimate
        Its loss, on prompts that took no part in the choice.

    Examples
    --------
    >>> from theory import Ridge, Task
    >>> tune(Ridge(1), Task(2, 4, noise_std=1), {"penalty": [0.01, 0.5]}, prompts=5000).model
    Ridge(penalty=1/2)
    """

    at: dict[str, float]
    model: Predictor
    estimate: Estimate


def _sampler(models: Sequence[Predictor], task: AnyTask, prompts: int, by: str) -> Sampler:
    if by == "mean" or all(map(predicts_by_fit, models)):
        return choice.sampler(models, task, "auto", prompts)
    # A reduced method has the task's mean loss, but not its quantiles.
    return replace(choice.sampler(models, task, "direct", prompts), diverged_above=DIVERGED * source(task).labels)


def risk_curve(
    model: GradientDescent,
    task: AnyTask,
    *,
    prompts: int = PROMPTS,
    seed: int = 0,
    threads: int | None = None,
) -> "pd.DataFrame":
    """Estimate the loss of gradient descent after 0, 1, …, `model.steps` steps, from one pass.

    Parameters
    ----------
    model : GradientDescent
    task, prompts, seed, threads
        As in `simulate`.

    Returns
    -------
    DataFrame
        One row for each number of steps, with the fields of a `RiskEstimate`.

    Examples
    --------
    >>> from theory import GradientDescent, Task
    >>> risk_curve(GradientDescent(0.5, 2), Task(2, 50), prompts=20_000)["mean"].round(1).tolist()
    [1.0, 0.3, 0.1]
    """
    import pandas as pd

    if not isinstance(model, GradientDescent):
        raise BadInput(f"model must be a GradientDescent, got {values.shown(model)}")
    require_numbers("risk_curve", model)
    limits.at_most("steps", int(model.steps), limits.ESTIMATORS - 1, "risk_curve")
    models, prompts = [replace(model, steps=k) for k in range(model.steps + 1)], limits.prompts(prompts)
    sampler = cast(Batched, choice.sampler(models, task, "auto", prompts))
    found = estimates(sampler if sampler.own_predictor else replace(sampler, curve=model), prompts, seed, threads)
    return pd.DataFrame([{"steps": k} | columns(asdict(result)) for k, result in enumerate(found)])


def tune(
    model: PredictorLike,
    task: AnyTask,
    grid: Grid,
    *,
    by: Literal["mean", "median"] = "mean",
    prompts: int = PROMPTS,
    seed: int = 0,
    threads: int | None = None,
) -> Tuned:
    """Find the point of a grid with the least loss on shared prompts, and measure it on others.

    Parameters
    ----------
    model : Predictor or function
    task : Task, SparseTask, Mixture or CustomTask
    grid : dict
        As in `sweep`, for the model's symbols or fields, or a function's arguments after x, y and query.
    by : {"mean", "median"}
        The median is the one that `RiskEstimate` describes.
    prompts, seed, threads
        As in `simulate`.

    Returns
    -------
    Tuned

    Examples
    --------
    >>> from theory import Task
    >>> def one_step(x, y, query, rate):
    ...     return rate * (y * (x @ query[:, :, None])[:, :, 0]).mean(axis=1)
    >>> tune(one_step, Task(4, 5), {"rate": [0.1, 0.5, 1]}, prompts=5000).at
    {'rate': 0.5}
    """
    values.choice("by", by, ["mean", "median"])
    model, points, prompts = as_predictor(model), grids.points(grid, limits.ESTIMATORS), limits.prompts(prompts)
    models = [grids.placed(point, [model])[0] for point in points]
    trials = estimates(_sampler(models, task, prompts, by), prompts, seed, threads, _TUNING)
    losses = [math.inf if by == "mean" and INFINITE_MEAN in trial.note else getattr(trial, by) for trial in trials]
    best = losses.index(min(losses))
    at = {name: plain(x) for name, x in points[best].items()}
    return Tuned(at, models[best], *estimates(_sampler([models[best]], task, prompts, by), prompts, seed, threads))
