"""Judges that rest on the exact loss."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from checks.budget import RESOLUTION
from checks.judges.routes import exact_loss, setting
from checks.verdicts import INCONCLUSIVE, Evidence, decided
from theory.models import Attention, Task

Measured = tuple[float, float]  # a value, and a bound on its error
DECADES = tuple(10**k for k in range(4, 10))
_FLAT, _STEEP = 0.01, 0.05  # slopes against D, on logarithmic axes: 2% and 12% a decade


def converges(
    what: str, measure: Callable[[int], Measured], claimed: float, scope: str, sizes: Sequence[int] = DECADES
) -> Evidence:
    """Whether a quantity tends to `claimed`, to within half the resolution, as D grows by decades.

    Steps that at least halve add up to less than the last one, which thus bounds what is still to come.
    """
    reach, ratios = RESOLUTION / 2, {}
    for D in sizes:
        value, error = measure(D)
        if error > reach / 20 * abs(claimed):  # rounding has caught up
            break
        ratios[D] = value / claimed, error / abs(claimed)
    if len(ratios) < 3:
        return Evidence("convergence", INCONCLUSIVE, f"{what}: too few decades are free of rounding", scope)
    (first, _), (second, _), (last, error) = list(ratios.values())[-3:]
    step, gap = max(abs(last - second) - 2 * error, 0), abs(last - 1)
    settled = step <= abs(second - first) / 2
    # A slow approach can pause at a hump, so a refutation needs steps that are tiny beside the gap.
    still = max(step, abs(second - first)) <= gap / 20
    verdict = decided(
        refuted=settled and still and gap - error > reach, confirmed=settled and gap + step + error < reach
    )
    D = max(ratios)
    summary = f"{what} is {last * claimed:.6g} at D={D:.0e}, claimed {claimed:.6g} (ratio {last:.5f})"
    figures = {"claimed": claimed, "D": list(ratios), "ratio": [ratio for ratio, _ in ratios.values()]}
    return Evidence("convergence", verdict, summary, scope, figures)


def at_size(model: Attention, task: Task, D: int) -> Measured:
    exact = exact_loss(model, replace(task, D=D))
    return float(exact), exact.error


def convergence(model: Attention, task: Task, limit: float, coefficient: float) -> Evidence:
    def scaled(D: int) -> Measured:
        value, error = at_size(model, task, D)
        return D * (value - limit), D * error

    return converges("D·(exact − limit)", scaled, coefficient, setting(model, task, without="D"))


def trend(
    what: str, measure: Callable[[Any], float], claimed: str, scope: str, sizes: Sequence[int] = DECADES
) -> Evidence:
    """Whether a positive quantity "falls" to 0, "settles" or "grows", going by the last two steps."""
    found = [measure(size) for size in sizes]
    slopes = [math.log(found[k] / found[k - 1]) / math.log(sizes[k] / sizes[k - 1]) for k in (-2, -1)]
    if claimed == "settles":
        verdict = decided(refuted=min(map(abs, slopes)) > _STEEP, confirmed=max(map(abs, slopes)) < _FLAT)
    else:
        signed = [{"grows": 1, "falls": -1}[claimed] * slope for slope in slopes]
        verdict = decided(refuted=max(signed) < _FLAT, confirmed=min(signed) > _STEEP)
    summary = (
        f"{what} {claimed}? It goes from {found[0]:.4g} at {sizes[0]:.0e} to {found[-1]:.4g} at {sizes[-1]:.0e}, "
        f"with a last slope of {slopes[-1]:+.3f}"
    )
    return Evidence("convergence", verdict, summary, scope, {"size": list(sizes), "value": found})


def less(what: str, smaller: Measured, larger: Measured, scope: str) -> Evidence:
    gap, error = larger[0] - smaller[0], larger[1] + smaller[1]
    summary = f"{what}: {smaller[0]:.6g} against {larger[0]:.6g} (difference {-gap:.3g}, error {error:.1g})"
    figures = {"first": smaller[0], "second": larger[0], "error": error}
    return Evidence("inequality", decided(refuted=gap <= -error, confirmed=gap > error), summary, scope, figures)


def exactly_better(model: Any, rival: Any, task: Any, scope: str = "") -> Evidence:
    ours, theirs = ((float(loss), loss.error) for loss in (exact_loss(model, task), exact_loss(rival, task)))
    return less("exact loss below the rival's", ours, theirs, scope or setting(model, task))


def rounds_to(what: str, value: float, claimed: str, scope: str) -> Evidence:
    """Whether a quoted decimal is right to its last digit."""
    shown = f"{value:.{len(claimed.partition('.')[2])}f}"
    verdict = decided(refuted=shown != claimed, confirmed=True)
    return Evidence("identity", verdict, f"{what} is {value:.9g}, claimed {claimed}", scope, {"value": value})
