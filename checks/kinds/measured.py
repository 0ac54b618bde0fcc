"""Statements about numbers that a function measures: a quoted decimal is right, or one number is below another."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from decimal import Decimal

from checks.budget import Trial
from checks.verdicts import Evidence, Route, decided

Measurement = float | tuple[float, float]  # a value, or a value and a bound on its error
Measure = Measurement | Callable[[], Measurement]


def _take(measure: Measure) -> tuple[float, float]:
    result = measure() if callable(measure) else measure
    value, error = result if isinstance(result, tuple) else (result, 0)
    return float(value), float(error)


@dataclass(frozen=True)
class RoundsTo:
    """The decimal `claimed`, such as "0.8677" or "7.2e4", is right to its last digit."""

    what: str
    measure: Measure
    claimed: str
    scope: str
    _: KW_ONLY
    route: Route = Route.EXACT_LOSS
    point: dict[str, float] = field(default_factory=dict)

    @property
    def _last_digit(self) -> Decimal:
        return Decimal(1).scaleb(int(Decimal(self.claimed).as_tuple().exponent))

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        (value, error), claimed = _take(self.measure), float(self.claimed)
        gap, reach = abs(value - claimed), float(self._last_digit) / 2
        yield Evidence(
            "measurement",
            decided(refuted=gap - error > reach, confirmed=gap + error <= reach),
            f"{self.what} is {value:.{len(Decimal(self.claimed).as_tuple().digits) + 1}g}, claimed {self.claimed}",
            self.scope,
            {"value": value, "error": error},
            quantity=self.what,
            route=self.route,
            claimed=claimed,
            found=value,
            point=self.point,
        )

    def control(self) -> "RoundsTo":
        return replace(self, claimed=str(Decimal(self.claimed) + 2 * self._last_digit))


@dataclass(frozen=True)
class Below:
    """`smaller` is below `larger` by more than their errors. `what` and `other` name the two."""

    what: str
    smaller: Measure
    other: str
    larger: Measure
    scope: str
    _: KW_ONLY
    route: Route = Route.EXACT_LOSS
    point: dict[str, float] = field(default_factory=dict)

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        (first, first_error), (second, second_error) = _take(self.smaller), _take(self.larger)
        gap, error = second - first, first_error + second_error
        summary = f"{self.what} is {first:.6g}, and {self.other} is {second:.6g}"
        if error:
            summary += f" (they differ by {abs(gap):.3g}, with an error of {error:.1g})"
        yield Evidence(
            "inequality",
            decided(refuted=gap <= -error, confirmed=gap > error),
            summary,
            self.scope,
            {"first": first, "second": second, "error": error},
            quantity=self.what,
            route=self.route,
            claimed=second,
            found=first,
            point=self.point,
        )

    def control(self) -> "Below":
        return replace(self, what=self.other, smaller=self.larger, other=self.what, larger=self.smaller)
