"""A mean, its standard error, and whether the sample can support that error."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from montecarlo.sampler import CEILING, Sampler
from montecarlo.summary import Summary

_LEVELS = (0.1, 0.5, 0.9, 0.99)
_FLOAT64 = 1e-15
_FALSE_ALARM = 1e-9  # of the test that prompts are independent
DEPENDENT = "the losses of one batch are not independent; draw anew for each prompt, and predict each on its own"
TOO_SMALL = "the risk is so small beside the labels that it cannot be told from rounding; use exact_loss if it applies"


@dataclass(frozen=True, repr=False)
class Estimate:
    """A simulated loss, or a difference of two. `float(estimate)` is its mean.

    Attributes
    ----------
    mean, stderr : float
    prompts : int
    method : {"reduced", "direct", "plain"}
    reliable : bool
        If true, mean ± 1.96·stderr is a 95% interval.
    note : str
        Otherwise, why not and what to do.

    Examples
    --------
    >>> Estimate(0.51234, 0.0021, 5000, "plain", True)
    0.5123 ± 0.0021 (5,000 prompts, plain)
    """

    mean: float
    stderr: float
    prompts: int
    method: str
    reliable: bool
    note: str = ""

    def __float__(self) -> float:
        return self.mean

    def __repr__(self) -> str:
        text = f"{with_error(self.mean, self.stderr)} ({self.prompts:,} prompts, {self.method})"
        if self.note:
            text += f"\n{'Note' if self.reliable else 'Unreliable'}: {self.note}."
        return text


@dataclass(frozen=True, repr=False, kw_only=True)
class RiskEstimate(Estimate):
    """An `Estimate` with quantiles, for estimators, whose mean a few prompts can decide. Every prompt is in the mean.

    For an estimator on a `SparseTask`, one prompt's loss is the risk (ŵ − w)ᵀΣ(ŵ − w) of its fit. Everywhere else
    it is the squared error at its query.

    Attributes
    ----------
    median : float
    quantiles : tuple
        Pairs of a level (0.1, 0.5, 0.9 and 0.99) and a loss, to 1.6%.
    diverged : float
        The share of prompts whose loss is over 100 times the labels' mean square.

    Examples
    --------
    >>> from montecarlo import simulate
    >>> from theory import OLS, SparseTask
    >>> estimate = simulate(OLS(), SparseTask(4, 2, 4, noise_std=0.1), 5000)
    >>> estimate.reliable, estimate.median < 1 < estimate.mean
    (False, True)
    """

    median: float
    quantiles: tuple[tuple[float, float], ...]
    diverged: float

    def __repr__(self) -> str:
        levels = ", ".join(f"{level:.0%} {risk:.3g}" for level, risk in self.quantiles)
        return f"{super().__repr__()}\nquantiles: {levels}; diverged: {100 * self.diverged:.3g}% of prompts"


def columns(estimate: dict[str, Any]) -> dict[str, Any]:
    """An estimate's fields as a table's row."""
    quantiles = {f"q{100 * level:.0f}": risk for level, risk in estimate.get("quantiles", ()) if level != 0.5}
    return {name: value for name, value in estimate.items() if name != "quantiles"} | quantiles


COLUMNS = {*columns({x.name: None for x in fields(RiskEstimate)} | {"quantiles": [(x, 0) for x in _LEVELS]})}


def with_error(mean: float, stderr: float) -> str:
    """Two digits of the error, and the mean to the same place."""
    if not (0 < stderr < math.inf):
        return f"{mean:.6g} ± {stderr:g}"
    place = math.floor(math.log10(float(f"{stderr:.1e}"))) - 1
    if -10 <= place <= 0:
        return f"{mean:.{-place}f} ± {stderr:.{-place}f}"
    digits = min(max(math.floor(math.log10(abs(mean) or stderr)) - place, 0), 16)
    return f"{mean:.{digits}e} ± {stderr:.1e}"


def _doubt(sampler: Sampler, prompts: int, stderr: float, effective: float, screened: float) -> str:
    """Why the error bar cannot be trusted, if there is a reason."""
    if prompts < sampler.fewest:
        return f"too few prompts for an error bar at this setting; use at least {sampler.fewest:,}{sampler.remedy}"
    if sampler.rounding > stderr / 10 > 0:
        return "float32 rounding is not small beside the error bar; use exact_loss or expand"
    if (shortfall := max(sampler.effective / effective, sampler.screened / screened)) > 1:
        more = max(2, math.ceil(2 * shortfall))
        return f"a few prompts decide the variance (heavy tails); use at least {more} times as many{sampler.remedy}"
    return ""


def _is_dependent(summary: Summary, output: int) -> bool:
    """Whether the chunks' means differ more than chance allows, as when a user's draw gives a whole batch one θ."""
    from scipy import special  # slow to import, and needed only for a user's own draws

    count, mean, squares = summary.moments[output, 0, :3]
    if summary.chunks < 2 or squares <= count * (1e-12 * mean) ** 2:  # a constant loss varies by rounding alone
        return False
    return bool(summary.between[output] * count / squares > special.chdtri(summary.chunks - 1, _FALSE_ALARM))


def near_floor(floor: float, mean: float, stderr: float, prompts: int) -> bool:
    """Whether losses below `floor`, which count as 0, can move the mean by a tenth of its error.

    One such loss alone gives a stderr of about mean/prompts, so a larger mean with a smaller stderr had none.
    """
    return max(stderr, abs(mean) / prompts) < 10 * floor


def estimate(sampler: Sampler, summary: Summary, output: int = 0) -> Estimate:
    n, means, m2, _, m4 = summary.moments[output].T
    prompts, mean = int(n.sum()), float(means.mean())
    variance = float(np.sum(m2 / (n * (n - 1))))
    stderr = math.sqrt(variance) / n.size
    if stderr:  # a loss may vary by rounding alone
        stderr = max(stderr, _FLOAT64 * abs(mean))
    # How many prompts of equal weight would estimate the variance as well.
    effective = variance**2 / fourth if (fourth := float(np.sum(m4 / n**4))) else math.inf
    _, _, quarter_m2, _, quarter_m4 = summary.quarter[output, 0]
    screened = quarter_m2**2 / quarter_m4 if quarter_m4 else math.inf
    note = sampler.caveats[output] if sampler.caveats else ""
    note = note or _doubt(sampler, prompts, stderr, effective, screened)
    if sampler.serial and _is_dependent(summary, output):
        note = DEPENDENT
    floor = sampler.floors[output] if sampler.floors else 0.0
    if near_floor(floor, mean, stderr, prompts):
        note = TOO_SMALL
    if sampler.unseen and sampler.unseen[output] > max(stderr, floor):
        note = (
            "prompts too rare to be drawn, on which the fit diverges or misses, can decide the mean; read the quantiles"
        )
    if summary.largest[output] >= CEILING:
        mean, stderr = math.copysign(math.inf, mean), math.inf
        advice = "" if summary.diverged is None else "; read the quantiles, or take a smaller step"
        note = f"some prompts diverged beyond any number{advice}"
    if summary.diverged is None:
        note = note.replace("read the quantiles", "simulate the estimator alone for its quantiles")
        return Estimate(mean, stderr, prompts, sampler.method, not note, note)
    quantiles = tuple((level, summary.quantile(output, level)) for level in _LEVELS)
    return RiskEstimate(
        mean,
        stderr,
        prompts,
        sampler.method,
        not note,
        note,
        median=dict(quantiles)[0.5],
        quantiles=quantiles,
        diverged=float(summary.diverged[output]) / prompts,
    )
