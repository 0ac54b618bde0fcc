"""Bounds with an unnamed constant, judged by how a quantile moves against them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
import sympy as sp
from scipy import stats
from sympy.logic.boolalg import Boolean

from checks.budget import Trial
from checks.verdicts import INCONCLUSIVE, Evidence, Route, decided
from theory.models.errors import BadInput
from theory.models.values import Array

DELTA = 0.1  # the bounds hold with probability 1 − δ
SLACK = 0.15  # the growth of the ratio, as a power of the size, that still counts as none


def quantile_interval(draws: Array, level: float, trial: Trial) -> tuple[float, float, float]:
    """Low end, estimate and high end, from order statistics: they hold whatever the tails are."""
    ordered = np.concatenate([[-np.inf], np.sort(draws), [np.inf]])
    low, high = stats.binom.interval(1 - trial.chance, draws.size, level)
    return float(ordered[int(low)]), float(ordered[round(level * draws.size)]), float(ordered[int(high) + 1])


def substitute(formula: sp.Basic, point: Mapping[str, float]) -> sp.Basic:
    return formula.xreplace({x: sp.S(point[x.name]) for x in formula.free_symbols})


def _power(name: str, exponent: float) -> str:
    return f"{name}^{round(exponent, 2) + 0:.2f}".replace("-", "−")


@dataclass(frozen=True)
class Rate:
    """With probability 1 − δ, a positive quantity is at most a constant times `bound`, or with `lower` at least.

    The constant that is needed is measured along one path. It confirms if that constant stays level, and refutes if it
    grows like a power at every step and ends above `granted`.

    Attributes
    ----------
    what, over : str
        The names of the quantity, and of the size that changes along the path.
    sizes : sequence of float
        In the direction in which the bound is put to the test, which may be downward.
    point : function
        Of a size: the values of the symbols in `bound` and `where`, by name.
    draws : function
        Of a size and a seed: independent draws of the quantity.
    where : Boolean
        The hypothesis. Nothing is judged on a path that leaves it.
    granted : float
        A constant that any reader would allow. Below it, a loose bound may only be catching up.
    tighter : float
        The control's bound is tighter by this power of the size. A loose bound needs more than the default.
    """

    what: str
    bound: sp.Expr
    over: str
    sizes: Sequence[float]
    point: Callable[[float], Mapping[str, float]]
    draws: Callable[[float, int], Array]
    scope: str
    _: KW_ONLY
    where: Boolean = sp.true
    lower: bool = False
    granted: float = 1.0
    tighter: float = 0.5
    error: float = 0.0  # put into the bound on purpose, as a power of the size

    def __post_init__(self) -> None:
        sizes = list(self.sizes)
        if len(sizes) < 3 or min(sizes) <= 0 or sizes not in (sorted(set(sizes)), sorted(set(sizes), reverse=True)):
            raise BadInput(f"a rate needs at least three positive sizes that rise or fall, got {sizes}")

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        points = [self.point(size) for size in self.sizes]
        for size, point in zip(self.sizes, points, strict=True):
            if substitute(self.where, point) != sp.true:
                summary = f"the hypothesis {self.where} does not hold at {self.over} = {size:g}"
                yield Evidence("rate", INCONCLUSIVE, summary, self.scope, quantity=self.what, route=Route.SIMULATION)
                return
        yield self._compare(points, trial)

    def _compare(self, points: list[Mapping[str, float]], trial: Trial) -> Evidence:
        level, side = (DELTA, -1) if self.lower else (1 - DELTA, 1)
        distance = np.abs(np.log(np.array(self.sizes) / self.sizes[0]))
        bounds = np.array([float(substitute(self.bound, x)) for x in points]) * np.exp(-side * self.error * distance)
        quantiles = np.array([quantile_interval(self.draws(size, trial.seed), level, trial) for size in self.sizes])
        # A quantile of 0 or infinity has no rate. It leaves a NaN, which neither refutes nor confirms.
        with np.errstate(divide="ignore", invalid="ignore"):
            low, middle, high = side * np.log(quantiles.clip(0) / bounds[:, None]).T[::side]
            least = np.min((low[1:] - high[:-1]) / np.diff(distance))
            most = np.max(high[1:] - np.minimum.accumulate(low)[:-1]) / distance[-1]
            verdict = decided(refuted=least > SLACK and np.exp(low[-1]) > self.granted, confirmed=most <= SLACK)
            span = np.log(self.sizes[-1] / self.sizes[0])
            slope, allowed = (float(np.log(x[-1] / x[0]) / span) for x in (quantiles[:, 1], bounds))
        summary = (
            f"from {self.over} = {self.sizes[0]:,} to {self.sizes[-1]:,}, the {level:.0%} quantile of {self.what} goes "
            f"like {_power(self.over, slope)} and the bound like {_power(self.over, allowed)}; "
            f"the constant that is needed goes from {np.exp(middle[0]):.3g} to {np.exp(middle[-1]):.3g}"
        )
        return Evidence(
            "rate",
            verdict,
            summary,
            self.scope,
            {
                self.over: list(self.sizes),
                "quantile": quantiles[:, 1].tolist(),
                "bound": bounds.tolist(),
                "slope": slope,
                "growth": [float(least), float(most)],  # of the constant, as a power of the size
            },
            tests=len(self.sizes),
            quantity=self.what,
            route=Route.SIMULATION,
            claimed=float(bounds[-1]),
            found=float(quantiles[-1, 1]),
            point={name: float(value) for name, value in points[-1].items()},
        )

    def control(self) -> "Rate":
        # Granting nothing is the same as scaling the wrong bound down, which its unnamed constant allows.
        return replace(self, error=self.error + self.tighter, granted=0)
