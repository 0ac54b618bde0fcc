"""The power of a size with which a quantity falls or grows, read from exact values."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace

from checks.budget import Trial
from checks.verdicts import INCONCLUSIVE, Evidence, Route, decided
from theory.models.errors import BadInput

DECADES = tuple(10**k for k in range(4, 10))
_FLAT, _STEEP = 0.01, 0.05  # slopes on logarithmic axes: 2% and 12% a decade
_ROUNDING = 2e-3  # the relative error up to which a value is used
_DIRECTIONS = {"falls": -1, "settles": 0, "grows": 1}


@dataclass(frozen=True)
class Scaling:
    """A positive quantity "falls" to 0, "settles" or "grows" as a size grows, or goes like a given power of it.

    `measure(size)` gives a value, or a value and a bound on its error. The last two steps that are free of rounding
    decide, so the verdict speaks of the sizes that were tried.
    """

    what: str
    measure: Callable[[int], float | tuple[float, float]]
    claimed: str | float
    scope: str
    _: KW_ONLY
    sizes: Sequence[int] = DECADES
    variable: str = "D"  # the size's name
    route: Route = Route.EXACT_LOSS

    def __post_init__(self) -> None:
        if isinstance(self.claimed, str) and self.claimed not in _DIRECTIONS:
            raise BadInput(f"a scaling is a power, or one of {', '.join(_DIRECTIONS)}; got {self.claimed!r}")

    def _values(self) -> dict[int, float]:
        values = {}
        for size in self.sizes:
            measured = self.measure(size)
            value, error = measured if isinstance(measured, tuple) else (measured, 0.0)
            if not 0 <= error < _ROUNDING * value < math.inf:
                break
            values[size] = float(value)
        return values

    def _verdict(self, slopes: list[float]) -> str:
        if direction := _DIRECTIONS.get(str(self.claimed)):
            signed = [direction * slope for slope in slopes]
            return decided(refuted=max(signed) < _FLAT, confirmed=min(signed) > _STEEP)
        gaps = [slope - self._power() for slope in slopes]
        return decided(refuted=min(gaps) > _STEEP or max(gaps) < -_STEEP, confirmed=max(map(abs, gaps)) < _FLAT)

    def _power(self) -> float:
        return 0.0 if isinstance(self.claimed, str) else float(self.claimed)

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        found = self._values()
        sizes, values = list(found), list(found.values())
        if len(found) < 3:
            summary = f"{self.what} is positive and clear of rounding at fewer than three sizes"
            yield Evidence("convergence", INCONCLUSIVE, summary, self.scope, route=self.route)
            return
        slopes = [math.log(values[k] / values[k - 1]) / math.log(sizes[k] / sizes[k - 1]) for k in (-2, -1)]
        power = f"like {self.variable}^{slopes[-1]:.2f}".replace("-", "−")
        course = "settles" if abs(slopes[-1]) < _FLAT else f"{'grows' if slopes[-1] > 0 else 'falls'} {power}"
        yield Evidence(
            "convergence",
            self._verdict(slopes),
            f"{self.what} {course}: it is {values[0]:.4g} at {self.variable} = {sizes[0]:g}, "
            f"and {values[-1]:.4g} at {sizes[-1]:g}",
            self.scope,
            {"size": sizes, "value": values},
            quantity=f"the power of {self.variable} in {self.what}",
            route=self.route,
            claimed=None if self.claimed in ("falls", "grows") else self._power(),
            found=slopes[-1],
        )

    def control(self) -> "Scaling":
        return replace(self, claimed="settles" if self.claimed in ("falls", "grows") else self._power() + 2 * _STEEP)
