"""This module gives the one ladder to a loss: its closed form, else quadrature, else ever longer simulations.

With two models, what is measured is the first one's loss less the second's.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import sympy as sp

import montecarlo
from checks.algebra.signs import Undecided
from checks.budget import Trial
from checks.cases import Case
from checks.routes import closed_form, exact_loss
from checks.verdicts import Route
from montecarlo import Estimate
from theory.losses.domain import task_domain
from theory.losses.exact import has_finite_loss
from theory.models import AnyTask, Predictor, Unsupported
from theory.models.description import holds_own_code
from theory.models.mixture import components
from theory.models.values import is_singular

Side: TypeAlias = Any  # a number, a formula to be read at a case, or a function of the case that gives one

FIRST_PROMPTS = 20_000
MOST_PROMPTS = 8_000_000
_LOOKS = 6  # simulations of one point at most; they share one test's chance of a false alarm
_GROWTH = 5  # from one simulation to the next, unless the precision that is needed is known
_HEADROOM = 1.5  # standard errors by which a true claim may be missed, and the run still be long enough
_SURE = 10  # the quadrature's error is an estimate, so a difference counts only from this many times it
_FLOAT32, _FLOAT64 = 1e-6, 1e-14  # the relative rounding of the kernels, and of the quadrature
_RARE = 100  # a sample without any spread may have missed this many prompts' worth of loss


@dataclass(frozen=True)
class Figure:
    """A route has found this figure.

    A value within `error` agrees with it, and one beyond `error + margin` does not.
    """

    value: float = math.nan
    error: float = 0.0
    margin: float = 0.0
    route: Route = Route.EXACT_LOSS
    doubt: str = ""  # why it can decide nothing
    remark: str = ""
    tests: int = 0  # random thresholds
    formula: Side | None = None  # the exact value, in place of `value`

    def scaled(self, factor: float, shift: float = 0.0) -> "Figure":
        """Return factor·(figure − shift)."""
        size = abs(factor)
        return replace(self, value=factor * (self.value - shift), error=size * self.error, margin=size * self.margin)


def exactly(formula: Side, remark: str = "") -> Figure:
    return Figure(route=Route.ALGEBRA, remark=remark, formula=formula)


def general_closed_forms(descriptions: Sequence[Any]) -> list[sp.Expr | None]:
    """List each model's loss for all values of the symbols, where it has a closed form."""
    return [closed_form(model, descriptions[-1]) for model in descriptions[:-1]]


def closed_forms(case: Case) -> list[sp.Expr | None]:
    """List each model's loss, to be read at the case's values. It is ∞ where the mean loss is infinite."""
    general = general_closed_forms(case.family.descriptions)
    covariances = (x for _, part in components(case.task) for name, x in part._fields().items() if "covariance" in name)
    # A formula for all values may not hold where a covariance loses rank, or an infinite part its weight.
    if (
        any(x is None or x.has(sp.oo) for x in general)
        or any(x is not None and (0 in x if x.is_Matrix and not x.is_square else is_singular(x)) for x in covariances)
        or not case.satisfies(task_domain(case.family.task))
    ):
        return general_closed_forms(case.descriptions)
    return list(map(case.put, general))


def _closed_difference(case: Case) -> sp.Expr | None:
    losses: list[Any] = closed_forms(case)
    first, *rival = losses
    if not rival or sp.oo not in losses:
        return None if None in losses else first - sum(rival)
    if first == rival[0]:
        return sp.S.Zero
    other = 1 - losses.index(sp.oo)
    if losses[other] is None and not has_finite_loss(case.models[other], case.task):
        raise Undecided("one mean loss is infinite, and the other may be")
    return sp.oo if other else -sp.oo


def integrated(models: Sequence[Predictor], task: AnyTask) -> Figure:
    """Measure by `exact_loss`, as a float."""
    first, *rival = losses = [exact_loss(model, task) for model in models]
    error = sum(x.error + _FLOAT64 * abs(float(x)) for x in losses)
    return Figure(float(first) - sum(map(float, rival)), error, (_SURE - 1) * error)


def _from_estimate(estimate: Estimate, threshold: float) -> Figure:
    size = abs(estimate.mean) if math.isfinite(estimate.mean) else 0.0
    is_constant = estimate.stderr <= _FLOAT32 * size / math.sqrt(estimate.prompts)
    remark = f"{estimate.prompts:,} prompts, {estimate.method}"
    if estimate.method in ("plain", "denoised"):  # nothing is known of its tail
        remark += f"; an event rarer than 1 in {estimate.prompts // 3:,} may have gone unseen"
    return Figure(
        estimate.mean,
        threshold * estimate.stderr + _FLOAT32 * size,
        _RARE / estimate.prompts * max(size, 1) if is_constant else 0.0,
        Route.SIMULATION,
        "" if estimate.reliable else estimate.note,
        remark,
        tests=1,
    )


def ever_longer(
    run: Callable[[int], Estimate], trial: Trial, counts: tuple[int, int], resolution: float | None = None
) -> Iterator[Figure]:
    """Yield the figures of ever longer runs, from the first count up to the second.

    A test stops as soon as it can decide. With a `resolution`, the second run aims to be long enough for that.
    """
    threshold, (count, most) = trial.threshold(_LOOKS), counts
    for _ in range(_LOOKS):
        yield _from_estimate(estimate := run(count), threshold)
        if count >= most or math.isinf(estimate.mean):
            return
        growth: float = _GROWTH
        if resolution and estimate.reliable:
            growth = min(max(((threshold + _HEADROOM) * estimate.stderr / resolution) ** 2, 2), 200)
        count = min(int(float(f"{count * growth:.2g}")), most)


def until_reliable(run: Callable[[int], Estimate], count: int, trial: Trial) -> Figure:
    """Measure by a run of this length. An extreme draw can make it unreliable, which a longer run dilutes."""
    for growth in (1, 2, 4, 16):
        if (estimate := run(math.ceil(growth * trial.effort * count))).reliable or math.isinf(estimate.mean):
            break
    return _from_estimate(estimate, trial.threshold())


def _run(models: Sequence[Predictor], task: AnyTask, trial: Trial, method: str, prompts: int) -> Estimate:
    run = montecarlo.compare if models[1:] else montecarlo.simulate
    return trial.remembering(run, *models, task, prompts, trial.seed, method)


def simulations(
    models: Sequence[Predictor],
    task: AnyTask,
    trial: Trial,
    method: str = "auto",
    resolution: float | None = None,
    prompts: tuple[int, int] = (FIRST_PROMPTS, MOST_PROMPTS),
) -> Iterator[Figure]:
    """Yield ever longer simulations of a loss."""
    ordered = sorted(models, key=repr)  # so that a comparison and its reverse share one run
    for figure in ever_longer(partial(_run, ordered, task, trial, method), trial, prompts, resolution):
        yield figure.scaled(1 if ordered[0] is models[0] else -1)


def simulated(models: Sequence[Predictor], task: AnyTask, trial: Trial, prompts: int, method: str = "auto") -> Figure:
    """Measure a loss by one simulation."""
    return until_reliable(partial(_run, models, task, trial, method), prompts, trial)


def measure(case: Case, trial: Trial, method: str | None = None, **options: Any) -> Iterator[Figure]:
    """Yield figures for the loss at a point, from the best route that has one. A `method` asks for simulation."""
    if method is None:
        if _closed_difference(case) is not None:
            yield exactly(_closed_difference)
            return
        with contextlib.suppress(Unsupported):
            yield integrated(case.models, case.task)
            return
    usual = "denoised" if any(map(holds_own_code, case.models)) else "auto"
    yield from simulations(case.models, case.task, trial, method or usual, **options)
