"""Simulation against a value. It confirms only if it was precise enough to have refuted."""

import math
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from checks.budget import RESOLUTION, Trial
from checks.routes import exact_loss, expand, setting, simulate
from checks.verdicts import Evidence, Route, decided
from montecarlo.estimate import Estimate, with_error
from theory.models.errors import BadInput

_FLOAT32 = 1e-6  # the kernels' relative rounding
_RARE = 100  # a sample without any spread may have missed this many prompts' worth of loss


def margins(estimate: Estimate, trial: Trial) -> tuple[float, float]:
    """How far from the mean a value agrees with it, and from how far on it is refuted."""
    agrees = trial.threshold * estimate.stderr + _FLOAT32 * abs(estimate.mean)
    constant = estimate.stderr <= _FLOAT32 * abs(estimate.mean) / math.sqrt(estimate.prompts)
    return agrees, agrees + constant * _RARE / estimate.prompts * max(abs(estimate.mean), 1)


def agreement(claimed: float, scale: float, estimate: Estimate, trial: Trial, scope: str = "") -> Evidence:
    """A confirmation implies that a value 2% of `scale` away, on either side, would not have been confirmed."""
    (margin, beyond), gap = margins(estimate, trial), estimate.mean - claimed
    verdict = decided(
        refuted=estimate.reliable and abs(gap) > beyond,
        confirmed=estimate.reliable and abs(gap) <= margin and 2 * margin <= RESOLUTION * abs(scale),
    )
    summary = f"{estimate.method} simulation gives {with_error(estimate.mean, estimate.stderr)}, claimed {claimed:.6g}"
    if estimate.stderr and scale:
        summary += f" ({gap / estimate.stderr:+.1f} standard errors; it would show {2 * margin / abs(scale):.1%})"
    if not estimate.reliable:
        summary += f"; {estimate.note}"
    figures = {"claimed": claimed, "mean": estimate.mean, "stderr": estimate.stderr, "prompts": estimate.prompts}
    compared: dict[str, Any] = {"quantity": "the loss", "claimed": claimed, "found": estimate.mean}
    return Evidence("simulation", verdict, summary, scope, figures, tests=1, route=Route.SIMULATION, **compared)


def reliably(run: Callable[[int], Estimate], prompts: int) -> Estimate:
    """One extreme prompt can make a sample unreliable. A longer run keeps that prompt, and dilutes it."""
    for growth in (1, 2, 4, 16):
        if (estimate := run(growth * prompts)).reliable or math.isinf(estimate.mean):
            break
    return estimate


def _limit(model: Any, task: Any) -> float:
    try:
        return float(expand(model, task).limit)
    except BadInput:
        return 0.0


@dataclass(frozen=True)
class Simulated:
    """The simulated loss of a numeric model is `claimed`, to 2% of its excess over the limit.

    `claimed` is a number or a function that gives one, and by default the exact loss.
    """

    model: Any
    task: Any
    method: str = "direct"
    _: KW_ONLY
    claimed: Any = None
    prompts: int = 30_000_000  # at most
    error: float = 0.0  # put into the claim on purpose, as a share of the excess

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        given = exact_loss(self.model, self.task) if self.claimed is None else self.claimed
        claimed = float(given() if callable(given) else given)
        scale = claimed - _limit(self.model, self.task)
        # One precision serves a claim and its control. The tenth to spare covers the error of the mean.
        wanted = 0.9 * RESOLUTION / 2 / trial.threshold * abs(scale / claimed if claimed else 1)
        rtol = min(max(float(f"{wanted:.2g}"), 1e-9), 0.1)
        estimate = simulate(self.model, self.task, self.prompts, trial.seed, self.method, rtol)
        yield agreement(claimed + self.error * scale, scale, estimate, trial, setting(self.model, self.task))

    def control(self) -> "Simulated":
        return replace(self, error=RESOLUTION)
