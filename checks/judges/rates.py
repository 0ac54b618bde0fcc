"""Bounds with unnamed constants, judged by how a quantile moves against them."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from checks.budget import chance
from checks.verdicts import Evidence, decided
from theory.models.values import Array

DELTA = 0.1  # the bounds hold with probability 1 − δ
SLACK = 0.15  # the growth of the ratio, as a power of the size, that still counts as none


def quantile_interval(draws: Array, level: float) -> tuple[float, float, float]:
    """Low end, estimate and high end, from order statistics: they hold whatever the tails are."""
    ordered = np.concatenate([[0], np.sort(draws), [np.inf]])
    low, high = stats.binom.interval(1 - chance(), draws.size, level)
    return float(ordered[int(low)]), float(ordered[round(level * draws.size)]), float(ordered[int(high) + 1])


def rate(
    name: str,
    sizes: Sequence[float],
    draws: Sequence[Array],
    bounds: Sequence[float],
    scope: str,
    *,
    lower: bool = False,
) -> Evidence:
    """Whether the 90% quantile over an upper bound, or a lower bound over the 10% quantile, stays level."""
    level = DELTA if lower else 1 - DELTA
    quantiles = np.array([quantile_interval(each, level) for each in draws])
    with np.errstate(divide="ignore"):
        ratios = np.log(quantiles / np.array(bounds)[:, None])
    low, middle, high = (-ratios[:, ::-1] if lower else ratios).T
    span = np.log(sizes[-1] / sizes[0])
    least, most = (low[1:].max() - high[0]) / abs(span), (high[1:].max() - low[0]) / abs(span)
    slope, allowed = (float(np.log(x[-1] / x[0]) / span) for x in (quantiles[:, 1], bounds))
    summary = (
        f"over {name} = {sizes[0]:,} to {sizes[-1]:,} the {level:.0%} quantile has slope {slope:+.2f}, the bound "
        f"{allowed:+.2f}; their ratio goes from {np.exp(middle[0]):.3g} to {np.exp(middle[-1]):.3g}"
    )
    figures = {name: list(sizes), "quantile": quantiles[:, 1].tolist(), "bound": list(bounds), "slope": slope}
    verdict = decided(refuted=least > SLACK, confirmed=most <= SLACK)
    return Evidence("rate", verdict, summary, scope, figures, tests=len(sizes))
