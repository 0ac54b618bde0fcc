"""A quantity from the exact loss tends to a claimed value."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from checks.budget import RESOLUTION, Trial
from checks.routes import exact_loss, setting
from checks.verdicts import INCONCLUSIVE, Evidence, Route, decided

Measured = tuple[float, float]  # a value, and a bound on its error
DECADES = tuple(10**k for k in range(4, 10))


def number(given: Any) -> float:
    """Of a number, or of a function that gives one."""
    return float(given() if callable(given) else given)


def at_size(model: Any, task: Any, D: int) -> Measured:
    exact = exact_loss(model, task._replace({}, D=D))
    return float(exact), exact.error


@dataclass(frozen=True)
class Converges:
    """`measure(D)` tends to `claimed`, to within 1% of it, or of 1 if it is 0.

    Steps that at least halve add up to less than the last one, which thus bounds what is still to come.
    """

    what: str
    measure: Callable[[int], Measured]
    claimed: Any
    scope: str = ""
    _: KW_ONLY
    sizes: Sequence[int] = DECADES

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        claimed = number(self.claimed)
        found: dict[int, Measured] = {}
        reach = RESOLUTION / 2 * (abs(claimed) or 1)
        for D in reversed(self.sizes):
            value, error = self.measure(D)
            if error <= reach / 20:  # else rounding has caught up
                found = {D: (value, error)} | found
            if len(found) == 3:
                break
        if len(found) < 3:
            summary = f"{self.what}: too few values of D are free of rounding"
            yield Evidence("convergence", INCONCLUSIVE, summary, self.scope, route=Route.EXACT_LOSS)
            return
        (first, _), (second, _), (last, error) = found.values()
        step, gap = max(abs(last - second) - 2 * error, 0), abs(last - claimed)
        settled = step <= abs(second - first) / 2
        # A slow approach can pause at a hump, so a refutation needs steps that are tiny beside the gap.
        still = max(step, abs(second - first)) <= gap / 20
        verdict = decided(
            refuted=settled and still and gap - error > reach, confirmed=settled and gap + step + error < reach
        )
        summary = f"{self.what} is {last:.6g} at D = {max(found):.0e}, claimed {claimed:.6g}"
        figures = {"claimed": claimed, "D": list(found), "ratio": [x / (claimed or 1) for x, _ in found.values()]}
        compared: dict[str, Any] = {"quantity": self.what, "claimed": claimed, "found": last}
        yield Evidence("convergence", verdict, summary, self.scope, figures, route=Route.EXACT_LOSS, **compared)

    def control(self) -> "Converges":
        return replace(self, claimed=lambda: number(self.claimed) * (1 + RESOLUTION) or RESOLUTION)


def exact_loss_tends_to(model: Any, task: Any, limit: Any, coefficient: Any = None) -> Converges:
    """The loss of a numeric model tends to `limit`, or D·(loss − limit) to `coefficient`."""

    def scaled(D: int) -> Measured:
        value, error = at_size(model, task, D)
        return D * (value - number(limit)), D * error

    scope = setting(model, task, without="D")
    if coefficient is None:
        return Converges("the exact loss", lambda D: at_size(model, task, D), limit, scope)
    return Converges("D·(exact loss − limit)", scaled, coefficient, scope)
