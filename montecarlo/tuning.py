"""Many sparse estimators on shared prompts: curves over steps, and the choice of a step or a penalty."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from montecarlo import limits, methods
from montecarlo.estimate import Estimate, columns, estimate
from montecarlo.progress import progress
from montecarlo.runner import Job, local_threads, run
from montecarlo.simulation import PROMPTS
from theory.models import grid as grids
from theory.models import values
from theory.models.description import require_numbers
from theory.models.estimators import GradientDescent
from theory.models.sparse import SparseTask

if TYPE_CHECKING:
    import pandas as pd

_TUNING = 2**62  # the index of the first prompt to tune on: no estimate reaches it


@dataclass(frozen=True)
class Tuned:
    at: dict[str, float]
    model: Any
    estimate: Estimate  # on prompts that took no part in the choice


def estimates(
    models: Sequence[Any],
    task: SparseTask,
    prompts: int,
    seed: int,
    threads: int | None = None,
    *,
    tuning: bool = False,
) -> list[Any]:
    if not isinstance(task, SparseTask):
        raise ValueError(f"task must be a SparseTask, got {values.shown(task)}; for attention use optimize or sweep")
    prompts, start = limits.prompts(prompts), _TUNING if tuning else 0
    sampler = methods.sampler(models, task, "auto", prompts)
    with local_threads(threads) as workers, progress(prompts, "prompts") as bar:
        ((_, summary),) = run([Job(sampler, limits.seed(seed), start + prompts, start)], workers, bar.update)
    return [estimate(sampler, summary, k) for k in range(len(models))]


def risk_curve(
    model: GradientDescent,
    task: SparseTask,
    *,
    prompts: int = PROMPTS,
    seed: int = 0,
    threads: int | None = None,
) -> "pd.DataFrame":
    """The risk after 0, 1, …, `model.steps` steps, from one pass."""
    import pandas as pd

    if not isinstance(model, GradientDescent):
        raise ValueError(f"model must be a GradientDescent, got {values.shown(model)}")
    require_numbers("risk_curve", model)
    limits.at_most("steps", int(model.steps), limits.ESTIMATORS - 1, "risk_curve")
    found = estimates([replace(model, steps=k) for k in range(model.steps + 1)], task, prompts, seed, threads)
    return pd.DataFrame([{"steps": k} | columns(asdict(result)) for k, result in enumerate(found)])


def tune(
    model: Any,
    task: SparseTask,
    grid: Mapping[Any, Any],
    *,
    by: str = "mean",
    prompts: int = PROMPTS,
    seed: int = 0,
    threads: int | None = None,
) -> Tuned:
    """The point of the grid with the least "mean" or "median" risk, and its risk on separate prompts."""
    values.choice("by", by, ["mean", "median"])
    points = grids.points(grid, limits.ESTIMATORS)
    models = [grids.placed(point, [model])[0] for point in points]
    risks = [getattr(result, by) for result in estimates(models, task, prompts, seed, threads, tuning=True)]
    best = risks.index(min(risks))
    at = {name: grids.plain(x) for name, x in points[best].items()}
    return Tuned(at, models[best], estimates([models[best]], task, prompts, seed, threads)[0])
