"""Simulations at several sizes, extrapolated to an infinite one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import SupportsFloat

import numpy as np

from checks.budget import Trial
from checks.kinds.simulated import reliably
from checks.routes import compare, expand, setting, simulate
from checks.verdicts import Evidence, Route, decided
from montecarlo.estimate import Estimate, with_error
from theory.models import Attention, Task

Number = SupportsFloat | Callable[[], SupportsFloat]


def _value(number: Number) -> float:
    return float(number if isinstance(number, SupportsFloat) else number())


@dataclass(frozen=True)
class Extrapolates:
    """`estimate(size, seed)` tends to `claimed`, a number or a function that gives one.

    A parabola in 1/size is fitted, and its intercept's distance from a line's stands for the terms left out. That
    is far noisier than one estimate: a confirmation shows an error of `resolution` times the claimed value, or
    times `least_scale` if that is larger.
    """

    what: str
    estimate: Callable[[int, int], Estimate]
    claimed: Number
    scope: str
    _: KW_ONLY
    sizes: Sequence[int] = (32, 64, 128, 256)
    variable: str = "D"  # the size's name
    resolution: float = 0.25
    least_scale: float = 0.0
    error: float = 0.0  # put into the claim on purpose, as a share of the scale

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        # The fit takes the errors to be independent, so each size has a seed of its own.
        estimates = [self.estimate(size, (trial.seed * 1009 + size) % 2**64) for size in self.sizes]
        x, y = min(self.sizes) / np.array(self.sizes), np.array([each.mean for each in estimates])
        weights = 1 / np.array([each.stderr for each in estimates])
        parabola, covariance = np.polyfit(x, y, 2, w=weights, cov="unscaled")
        found, stderr = float(parabola[-1]), float(np.sqrt(covariance[-1, -1]))
        margin = trial.threshold * stderr + abs(found - float(np.polyfit(x, y, 1, w=weights)[-1]))
        claimed = _value(self.claimed)
        scale = max(abs(claimed), self.least_scale)
        claimed += self.error * scale
        doubt = next((f"; {each.note}" for each in estimates if not each.reliable), "")
        yield Evidence(
            "extrapolation",
            decided(
                refuted=not doubt and abs(found - claimed) > margin,
                confirmed=not doubt and 2 * margin <= self.resolution * scale,
            ),
            f"{self.what}, simulated at {self.variable} = {min(self.sizes)} to {max(self.sizes)}, tends to "
            f"{with_error(found, stderr)}, claimed {claimed:.6g} (margin {margin:.2g}){doubt}",
            self.scope,
            {"claimed": claimed, "value": found, "stderr": stderr, "margin": margin},
            tests=1,
            quantity=self.what,
            route=Route.SIMULATION,
            claimed=claimed,
            found=found,
        )

    def control(self) -> "Extrapolates":
        return replace(self, error=self.resolution)


def _loss(model: Attention, task: Task, prompts: int, rival: Attention | None, D: int, seed: int) -> Estimate:
    run = partial(simulate, model) if rival is None else partial(compare, model, rival)
    return reliably(partial(run, replace(task, D=D), seed=seed, method="direct"), prompts)


def simulated_limit(model: Attention, task: Task, limit: Number, *, prompts: int = 200_000) -> Extrapolates:
    """The simulated loss of a numeric model tends to `limit`."""
    estimate = partial(_loss, model, task, prompts, None)
    return Extrapolates("the loss", estimate, limit, setting(model, task, without="D"), least_scale=1)


def simulated_coefficient(
    model: Attention,
    task: Task,
    coefficient: Number | None = None,
    *,
    first: int = 32,
    prompts: int = 400_000,
    rival: Attention | None = None,
) -> Extrapolates:
    """D·(loss − derived limit) tends to `coefficient`, by default the derived one. `first` is the least D.

    With a rival that has the same limit, it is D times the difference of the two losses, on shared prompts.
    """

    def estimate(D: int, seed: int) -> Estimate:
        loss = _loss(model, task, prompts, rival, D, seed)
        limit = float(expand(model, task).limit) if rival is None else 0.0
        return replace(loss, mean=D * (loss.mean - limit), stderr=D * loss.stderr)

    def derived() -> SupportsFloat:
        return float(expand(model, task).coefficient - (0 if rival is None else expand(rival, task).coefficient))

    return Extrapolates(
        "D·(loss − limit)" if rival is None else "D·(loss − the rival's)",
        estimate,
        derived if coefficient is None else coefficient,
        setting(model, task, without="D"),
        sizes=[first * 2**k for k in range(4)],
    )
