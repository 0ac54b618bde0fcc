"""How the reduced method draws the query: more often long, and along the directions that softmax heads weigh most.

A few examples, or the query's own token, then take most of the weight, and such prompts decide the loss. These are
rough guesses. Importance weights undo them exactly, so they affect only the variance.
"""

import math

import numpy as np

from montecarlo.kernels.softmax import Lengths
from montecarlo.skew import expit
from theory.models.values import Array

_CELLS = 1024
_REACH = 11.0  # the query's length is further than this from √d with a chance under 1e-26
_PLAIN = 0.15  # the share of lengths drawn without regard to the heads, which bounds the weights
_NARROWEST, _WIDEST = 0.75, 4.0  # of a direction's variance


def lengths(
    d: int, D: int, prompts: int, *, slope: float, own: float | None, size: float, stretch: Array | None = None
) -> Lengths:
    """For heads whose values v add up to `size`.

    At a query of length r, the scores have the deviation slope·r, and the query's own score is own·r².
    """
    stretch = np.ones(1) if stretch is None else stretch
    low, high = max(math.sqrt(d) - _REACH, 0) / stretch.max(), (math.sqrt(d) + _REACH) / stretch.min()
    edges = np.linspace(low, high, _CELLS + 1)
    r = (edges[1:] + edges[:-1]) / 2
    log_chi = (d - 1) * np.log(r) - r * r / 2
    chi, beta = np.exp(log_chi - log_chi.max()), slope * r
    concentration = 1 / (np.exp(-np.minimum(beta**2, 600)) + 4 / D)
    favour = (1 + np.minimum(beta**2, r * r)) * concentration
    if own is not None:
        share = expit(own * r * r - beta**2 / 2 - math.log(D))
        favour += D * (share * np.minimum(beta, r / max(size, 1e-9))) ** 2
    favoured, plain = chi * favour, chi * (1 + r * r / d)
    mass = _PLAIN * plain / plain.sum() + (1 - _PLAIN) * favoured / favoured.sum() + 1e-9
    cumulative = np.concatenate([[0], np.cumsum(mass)])
    log_norm = (d / 2 - 1) * math.log(2) + math.lgamma(d / 2) - np.log(stretch).sum()
    strata = 2 ** int(np.clip(math.log2(prompts / 128), 0, 8))  # each needs enough prompts to show its own variance
    return Lengths(edges, cumulative / cumulative[-1], float(log_norm), strata)


def stretch_for(variances: Array, D: int) -> Array:
    """A factor for each direction, along which a unit of the query gives the scores this variance.

    The loss grows like exp(the scores' variance), until that is about log D and one example takes all the weight.
    """
    tilts = np.linspace(0, 2, 41)[:, None]
    tilted = 1 / np.maximum(1 - tilts * variances, 1e-3)
    last = max(int(((tilted * variances).sum(axis=1) < math.log(D)).sum()) - 1, 0)
    return np.sqrt(np.clip(tilted[last] * (1 - tilts[last] * variances.mean()), _NARROWEST, _WIDEST))
