"""A summary becomes an estimate, which is reliable only if neither its caution nor the sample gives a doubt."""

import math

import numpy as np

from montecarlo.estimate import LEVELS, Estimate, RiskEstimate
from montecarlo.reliability.cautions import CEILING, INFINITE_MEAN, Caution
from montecarlo.reliability.summary import Summary
from montecarlo.samplers.base import Sampler
from theory.models.values import Array

_FLOAT64 = 1e-15
_FALSE_ALARM = 1e-9  # of the test that prompts are independent
_HIDDEN = 1 / 3  # of the error bar: a bias this large lowers its coverage from 95% to 93.7%
_WIDENING = 5  # over the observations that share in the variance; benchmarks/coverage.py calibrates it
_WIDEST = 1 / 6
_LEAST_EXPONENT = 1.8  # of the tail; below 2 the variance is infinite
DEPENDENT = "the losses of one batch are not independent; draw anew for each prompt, and predict each on its own"
TOO_SMALL = "the risk is so small beside the labels that it cannot be told from rounding; use exact_loss if it applies"


def known_doubt(caution: Caution, mean: float, stderr: float, prompts: int) -> str:
    """Say why an error bar cannot be trusted, if the setting gives a reason whatever the sample looks like."""
    if caution.caveat:
        return caution.caveat
    if caution.unseen == math.inf:
        return f"the loss keeps growing as the examples come closer to collinear, which points to {INFINITE_MEAN}"
    if caution.unseen > max(_HIDDEN * stderr, caution.floor) and (caution.floor or mean):
        return (
            "prompts too rare to be drawn, on which the fit diverges or misses, can decide the mean; "
            "for an estimator, read its quantiles"
        )
    # One loss below the floor alone gives a stderr of about mean/prompts, so a larger mean with a smaller one had none.
    if max(stderr, abs(mean) / prompts) < 10 * caution.floor:
        return TOO_SMALL
    if prompts < caution.fewest:
        return f"too few prompts for an error bar at this setting; use at least {caution.fewest:,}"
    if caution.rounding > stderr / 10 > 0:
        return "float32 rounding is not small beside the error bar; use exact_loss or expand"
    return ""


def _sharing(moments: Array) -> float:
    """Count the observations of equal weight that would estimate the variance as well."""
    _, _, m2, _, m4 = moments
    return float(m2**2 / m4) if m4 else math.inf


def _is_dependent(summary: Summary, output: int) -> bool:
    """Tell whether the blocks' means differ beyond chance, as when a user's draw gives a whole batch one θ."""
    from scipy import special  # slow to import, and needed only for a user's own code

    count, mean, squares = summary.moments[:3, output]
    if squares <= count * (1e-12 * mean) ** 2:  # a constant loss varies by rounding alone
        return False
    return bool((1 - summary.within[output] / squares) * count > special.chdtri(summary.blocks - 1, _FALSE_ALARM))


def _has_power_tail(largest: Array) -> bool:
    """Tell whether Hill's estimate of the tail's exponent points to an infinite variance. One loss alone never does."""
    return bool(largest.min() > 0 and np.log(largest / largest.min()).mean() > 1 / _LEAST_EXPONENT)


def estimate(sampler: Sampler, summary: Summary, output: int = 0) -> Estimate:
    caution, (count, mean, squares) = sampler.cautions[output], map(float, summary.moments[:3, output])
    prompts = round(count)
    stderr = math.sqrt(squares / prompts / (math.ceil(prompts / sampler.group) - 1))
    effective, screened = _sharing(summary.moments[:, output]) / sampler.group, _sharing(summary.quarter[:, output])
    # A skewed sample tends to understate its error when it understates its mean.
    stderr *= 1 + min(_WIDEST, _WIDENING / (screened if caution.screened else 2 * effective))
    if stderr:  # a loss may vary by rounding alone
        stderr = max(stderr, _FLOAT64 * abs(mean))
    note = known_doubt(caution, mean, stderr, prompts)
    shortfall = max(caution.effective / effective, caution.screened / screened)
    if not note and (shortfall > 1 or _has_power_tail(summary.largest[output])):
        more = max(2, math.ceil(2 * shortfall))
        note = f"a few prompts decide the variance (heavy tails); use at least {more} times as many"
    if sampler.serial and _is_dependent(summary, output):
        note = DEPENDENT
    if summary.largest[output].max() >= CEILING:
        mean, stderr = math.copysign(math.inf, mean), math.inf
        note = "some prompts diverged beyond any number; for an estimator, read its quantiles, or take a smaller step"
    found = Estimate(mean, stderr, prompts, sampler.method, not note, note)
    if summary.diverged is None:
        return found
    quantiles = dict(zip(LEVELS, summary.quantiles(output), strict=True))
    return RiskEstimate(
        **vars(found),
        median=quantiles[0.5],
        quantiles=tuple(quantiles.items()),
        diverged=float(summary.diverged[output] / max(summary.histogram[output].sum(), 1)),
    )
