"""Two statements about quantiles that are no rates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from checks.budget import Trial
from checks.kinds.rate import DELTA, quantile_interval
from checks.papers.chen.draws import risks
from checks.papers.chen.settings import Setting
from checks.verdicts import Evidence, Route, decided
from montecarlo import tune
from theory.models.values import Array
from theory.sparse import GradientDescent, SparseTask


@dataclass(frozen=True)
class UsuallyBelow:
    """With probability 1 − δ a quantity is at most `limit` at `setting`."""

    what: str
    measure: Callable[[Setting, int], Array]
    limit: float
    setting: Setting

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        low, middle, high = quantile_interval(self.measure(self.setting, trial.seed), 1 - DELTA, trial)
        yield Evidence(
            "quantile",
            decided(refuted=low > self.limit, confirmed=high <= self.limit),
            f"in {1 - DELTA:.0%} of prompts {self.what} is at most {middle:.2g}, and {self.limit:g} is allowed",
            str(self.setting),
            {"low": low, "high": high},
            tests=1,
            quantity=self.what,
            route=Route.SIMULATION,
            claimed=self.limit,
            found=middle,
            point=self.setting.point,
        )

    def control(self) -> "UsuallyBelow":
        return replace(self, limit=self.limit / 25)


@lru_cache(maxsize=16)
def _tuned_risks(n: int, sigma: float, preprocess: bool, seed: int) -> Array:
    step, task = sp.Symbol("step", positive=True), SparseTask(16, 4, n, noise_std=sigma)
    model, grid = GradientDescent(step, 64, preprocess=preprocess), {step: [10.0**-k for k in range(7)]}
    tuned = tune(model, task, grid, by="median", prompts=2000, seed=seed).model
    return risks(tuned, task, (seed + 1) % 2**64, 10_000)


@dataclass(frozen=True)
class PreprocessingWins:
    """In the experiment of Figure 2c, preprocessing lowers the median risk.

    The figure shows one pair (n, σ) and does not say which, so only agreement between all `candidates` decides.
    """

    candidates: Sequence[tuple[int, float]]
    lost: Sequence[tuple[int, float]]  # those at which it is known to lose, for the control

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        wins, losses, parts = 0, 0, []
        for n, sigma in self.candidates:
            ours, plain = (quantile_interval(_tuned_risks(n, sigma, x, trial.seed), 0.5, trial) for x in (True, False))
            wins, losses = wins + (ours[2] < plain[0]), losses + (plain[2] < ours[0])
            parts.append(f"{ours[1]:.2g} against {plain[1]:.2g} at n = {n} and σ = {sigma}")
        yield Evidence(
            "simulation",
            decided(refuted=losses == len(self.candidates), confirmed=wins == len(self.candidates)),
            f"the median risk with preprocessing and without is {'; '.join(parts)}",
            "d = 16, s = 4, 64 steps, and η tuned over the powers of ten from 1 to 10⁻⁶",
            {"wins": wins, "losses": losses},
            tests=2 * len(self.candidates),
            quantity="the median risk",
            route=Route.SIMULATION,
        )

    def control(self) -> "PreprocessingWins":
        return replace(self, candidates=self.lost)
