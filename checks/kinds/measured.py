"""This module holds claims about one measured figure.

Each function here says how the figure is found, and what is claimed of it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from checks import measure, trend
from checks.budget import RESOLUTION, Trial
from checks.cases import Case
from checks.judge import Kind, compare, first_decisive, later
from checks.measure import Figure
from checks.routes import exact_loss, expand, setting
from checks.verdicts import INCONCLUSIVE, Evidence, Route, worst
from theory.models import values
from theory.models.errors import BadInput
from theory.models.values import Array

Given: TypeAlias = Any  # a number or a figure, or a function without arguments that gives one
Figures: TypeAlias = Callable[[Trial], Iterable[Figure]]
Bounds: TypeAlias = Mapping[str, float]  # by the relation in which the figure stands to each

DECADES = tuple(10**k for k in range(4, 10))
DELTA = 0.1  # bounds on a quantile hold with probability 1 − δ
_PROMPTS = measure.FIRST_PROMPTS, 30_000_000  # of the first simulation, and of the longest
_EFFORTS = (0.25, 1.0)  # of an extrapolation's prompts; the two looks share one test's chance of a false alarm
_FLAT, _FAINT = 0.03, 0.02  # a power of a size is none below their difference, and is one above their sum
_SLACK = 0.15  # the power with which a bound's constant may grow, and still count as level


def _figure(given: Given, route: Route = Route.EXACT_LOSS) -> Figure:
    found = given() if callable(given) else given
    return found if isinstance(found, Figure) else Figure(float(found), route=route)


@dataclass(frozen=True, eq=False)
class Measured(Kind):
    """A figure lies within bounds. `figures` yields ever better ones, and the control claims the `wrong` bounds."""

    what: str
    figures: Figures
    bounds: Bounds
    wrong: Bounds
    scope: str
    resolution: float = math.inf

    def at(self, case: Case, trial: Trial) -> Evidence:
        def weighed(figure: Figure) -> Evidence:
            return worst(compare(self.what, figure, *bound, case, self.resolution) for bound in self.bounds.items())

        return replace(first_decisive(map(weighed, self.figures(trial))), scope=self.scope)

    def control(self) -> "Measured":
        return replace(self, bounds=self.wrong)


@dataclass(frozen=True, eq=False)
class OneOf(Kind):
    """The source leaves open which of several things it says. Only their agreement decides."""

    candidates: Sequence[Kind]

    def at(self, case: Case, trial: Trial) -> Evidence:
        found = [x for kind in self.candidates if (x := kind.at(case, trial))]
        verdict = found[0].verdict if len({x.verdict for x in found}) == 1 else INCONCLUSIVE
        summary = "; ".join(f"at {x.scope}, {x.summary}" for x in found)
        return Evidence("simulation", verdict, summary, tests=sum(x.tests for x in found), route=found[0].route)

    def control(self) -> Kind:
        return self.candidates[0].control()


def _equals(what: str, figures: Figures, claimed: float, scope: str, resolution: float) -> Measured:
    """Claim a value, such that one which is off by `resolution` would be refuted."""
    return Measured(what, figures, {"=": claimed}, {"=": claimed + resolution}, scope, resolution)


def within(what: str, figures: Figures, middle: float, reach: float, scope: str) -> Measured:
    return Measured(what, figures, {"≥": middle - reach, "≤": middle + reach}, {"≥": middle + 3 * reach}, scope)


def rounds_to(what: str, given: Given, claimed: str, scope: str, route: Route = Route.EXACT_LOSS) -> Measured:
    """Claim that a decimal, such as "0.8677" or "7.2e4", is right to its last digit."""
    digit = float(Decimal(1).scaleb(int(Decimal(claimed).as_tuple().exponent)))
    return within(what, lambda _: [_figure(given, route)], float(claimed), digit / 2, scope)


def negative(what: str, sides: Callable[[Trial], Sequence[Figure]], scope: str) -> Measured:
    """Claim that the first of two figures less the second is negative."""

    def figures(trial: Trial) -> list[Figure]:
        first, second = sides(trial)
        errors = {name: getattr(first, name) + getattr(second, name) for name in ("error", "margin", "tests")}
        return [
            replace(first.scaled(1, second.value), remark=f"{first.value:.4g} against {second.value:.4g}", **errors)
        ]

    return Measured(what, figures, {"<": 0}, {">": 0}, scope)


def below(what: str, smaller: Given, other: str, larger: Given, scope: str) -> Measured:
    """Claim that one number is below another. `what` and `other` name the two."""
    return negative(f"{what} less {other}", lambda _: (_figure(smaller), _figure(larger)), scope)


def _limit(model: Any, task: Any) -> float:
    try:
        return float(expand(model, task).limit)
    except BadInput:
        return 0.0


@later
def simulates_to(model: Any, task: Any, method: str = "direct", claimed: Given = None, *, whole: bool = False) -> Kind:
    """Claim the simulated loss of a numeric model, by default the exact one.

    It is held to 2% of its excess over the limit for many examples, or to 2% of the `whole` of it.
    """
    value = _figure(exact_loss(model, task) if claimed is None else claimed).value
    resolution = RESOLUTION * abs(value - (0 if whole else _limit(model, task)))
    figures = partial(measure.simulations, [model], task, method=method, resolution=resolution, prompts=_PROMPTS)
    return _equals("the loss", figures, value, setting(model, task), resolution)


def at_size(model: Any, task: Any, D: int) -> Figure:
    return measure.integrated([model], task._replace({}, D=D))


@later
def converges(
    what: str, at: Callable[[int], Given], claimed: Given, scope: str, sizes: Sequence[int] = DECADES
) -> Kind:
    """Claim that a figure tends to a value as the size grows, to 2% of it, or of 1 if it is 0."""
    value = _figure(claimed).value
    resolution = RESOLUTION * (abs(value) or 1)
    limit = trend.limit_of(trend.clear_of_rounding(lambda size: _figure(at(size)), sizes, 3, resolution / 100))
    return _equals(f"the limit of {what}", lambda _: [limit], value, scope, resolution)


def exact_loss_tends_to(model: Any, task: Any, limit: Given, coefficient: Given = None) -> Kind:
    """Claim that the loss of a numeric model tends to `limit`, or D·(loss − limit) to `coefficient`."""
    scope = setting(model, task)
    if coefficient is None:
        return converges("the loss", partial(at_size, model, task), limit, scope)
    return converges(
        "D·(loss − limit)", lambda D: at_size(model, task, D).scaled(D, _figure(limit).value), coefficient, scope
    )


@later
def extrapolates(
    what: str,
    at: Callable[[int, Trial], Figure],
    claimed: Given,
    scope: str,
    sizes: Sequence[int] = (32, 64, 128, 256),
    resolution: float = 0.25,
    least_scale: float = 0.0,
) -> Kind:
    """Claim that simulations tend to a value. That is far noisier than one, and resolves only a share of the value."""

    def figures(trial: Trial) -> Iterator[Figure]:
        for effort in _EFFORTS:
            look = replace(trial.with_room_for(len(_EFFORTS) * trial.share.tests), effort=effort)
            # The fit takes the errors to be independent, so each size has a seed of its own.
            yield trend.limit_of({x: at(x, replace(look, seed=(trial.seed * 1009 + x) % 2**64)) for x in sizes})

    value = _figure(claimed).value
    return _equals(f"the limit of {what}", figures, value, scope, resolution * max(abs(value), least_scale))


def simulated_limit(model: Any, task: Any, limit: Given, prompts: int = 200_000) -> Kind:
    """Claim that the simulated loss of a numeric model tends to `limit`."""

    def at(D: int, trial: Trial) -> Figure:
        return measure.simulated([model], replace(task, D=D), trial, prompts, "direct")

    return extrapolates("the loss", at, limit, setting(model, task), least_scale=1)


def simulated_coefficient(
    model: Any, task: Any, coefficient: Given = None, first: int = 32, prompts: int = 400_000, rival: Any = None
) -> Kind:
    """Claim that D·(loss − derived limit) tends to `coefficient`, by default the derived one. `first` is the least D.

    With a rival that has the same limit, it is D times the difference of the two losses, on shared prompts.
    """

    def at(D: int, trial: Trial) -> Figure:
        loss = measure.simulated(
            [model] if rival is None else [model, rival], replace(task, D=D), trial, prompts, "direct"
        )
        return loss.scaled(D, _limit(model, task) if rival is None else 0.0)

    what = "D·(loss − limit)" if rival is None else "D·(loss − the rival's)"
    claimed = (lambda: expand(model, task).coefficient) if coefficient is None else coefficient
    return extrapolates(what, at, claimed, setting(model, task), [first * 2**k for k in range(4)])


def scales(
    what: str,
    at: Callable[[int], Given],
    claimed: str | float,
    scope: str,
    sizes: Sequence[int] = DECADES,
    variable: str = "D",
) -> Measured:
    """Claim that a positive figure "falls", "settles" or "grows" with the size, or follows a given power of it.

    The last two steps that are clear of rounding decide, so the verdict speaks of the sizes that were tried.
    """

    def figures(_: Trial) -> list[Figure]:
        return [replace(trend.power_of(trend.clear_of_rounding(lambda x: _figure(at(x)), sizes, 3)), margin=_FAINT)]

    power = 0.0 if isinstance(claimed, str) else claimed
    level = within(f"the power of {variable} in {what}", figures, power, _FLAT, scope)
    if isinstance(claimed, str) and values.choice("claimed", claimed, ("falls", "settles", "grows")) != "settles":
        moving = {"<": -_FLAT} if claimed == "falls" else {">": _FLAT}
        return replace(level, bounds=moving, wrong=level.bounds)
    return level


def quantile(draws: Array, level: float, trial: Trial) -> Figure:
    """Bracket a quantile by order statistics, which hold whatever the tails are."""
    ordered = np.concatenate([[-np.inf], np.sort(draws), [np.inf]])
    chances = special.bdtr(np.arange(draws.size + 1), draws.size, level)  # of at most so many draws below it
    first, last = np.searchsorted(chances, [trial.chance / 2, 1 - trial.chance / 2])
    low, high = float(ordered[first]), float(ordered[last + 1])
    doubt = "" if math.isfinite(high - low) else "there are too few draws for this quantile"
    return Figure((low + high) / 2, (high - low) / 2, route=Route.SIMULATION, doubt=doubt, tests=1)


def usually_below(what: str, draws: Callable[[int], Array], limit: float, scope: str) -> Measured:
    """Claim that with probability 1 − δ a quantity, drawn from a seed, is at most `limit`."""

    def figures(trial: Trial) -> list[Figure]:
        return [quantile(draws(trial.seed), 1 - DELTA, trial)]

    what = f"the {1 - DELTA:.0%} quantile of {what}"
    return Measured(what, figures, {"≤": limit}, {"≤": limit / 25}, scope)


def rate(
    what: str,
    over: str,
    bounds: Mapping[float, float],
    draws: Callable[[float, int], Array],
    scope: str,
    *,
    lower: bool = False,
    tighter: float = 0.5,
) -> Measured:
    """Claim that with probability 1 − δ a positive quantity is at most a constant times a bound, or at least.

    `bounds` has the bound at three or more sizes, in the order in which it is put to the test. The constant that is
    needed must not grow like a power. The control's bound is `tighter` by that power of the size.
    """
    level, side = (DELTA, -1) if lower else (1 - DELTA, 1)

    def figures(trial: Trial) -> list[Figure]:
        ratios = {x: quantile(draws(x, trial.seed), level, trial).scaled(1 / bound) for x, bound in bounds.items()}
        power, last = trend.power_of(ratios, side=side, overall=True), ratios[list(bounds)[-1]]
        is_loose = power.value > _SLACK and side * (last.value - 1) <= last.error
        return [replace(power, doubt="the bound still holds with the constant 1") if is_loose else power]

    name = f"the power of {over} in the constant that the {level:.0%} quantile of {what} needs"
    return Measured(name, figures, {"≤": _SLACK}, {"≤": _SLACK - tighter}, scope)
