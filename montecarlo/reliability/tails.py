"""Part of a predictor's mean loss can hide in prompts too rare to be drawn.

A fixed step diverges on a prompt whose curvature exceeds 2/step, and the risk then grows like
(step·curvature − 1)^(2·steps). That can outweigh a chance of 10⁻⁵⁰, and no sample shows it. At the other end, a fit
with little or no penalty amplifies the noise on examples that are nearly collinear.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from montecarlo import laws, wishart
from montecarlo.laws import Batch, Law
from montecarlo.operators import deviations, full
from montecarlo.reliability.cautions import CEILING, EACH_TASK
from montecarlo.source import generator
from theory.models import Bayes, GradientDescent, LinearStack, Model, Predictor, values
from theory.models.description import holds_own_code
from theory.models.errors import BadInput
from theory.models.moments import plain_components
from theory.models.predictor import Estimator
from theory.models.values import Array, MatrixLike

Scored = Callable[[Law, Batch], Array]

_REACH = np.geomspace(0.5, 2000, 200)  # standard deviations
_SHRINKS = 10.0 ** -np.arange(8)  # factors of a prompt's smallest singular value
_RARER = 30  # curvatures less rare than one in this many runs adjoin the sample's tail, and fail its test
_PROBES = 16  # prompts
_STRIDE = 3  # they are tried at every third curvature of the grid


class _Tail(NamedTuple):
    """A curvature takes these values, on a grid."""

    values: Array
    chances: Array  # the log of the chance of exceeding each
    share: float  # its direction holds this much of the labels' mean square


def _curvature(law: Law, *, preprocess: bool = False) -> _Tail:
    """Bound the largest eigenvalue of XᵀX/n, by the smaller of the bounds of Davidson and Szarek, and of Edelman.

    The features count as Gaussian. A loss that is convex in the eigenvalue only grows if their variance is gathered in
    as few directions as the largest allows, or if local examples are taken for fewer independent ones.
    """
    variances = np.square([law.s * deviations(law.root), law.m * deviations(law.query_root)]) + 1e-200
    own, shared = variances.max(axis=1)
    scale = own + shared
    n = scale / (own / law.D + shared)  # so many independent examples have a mean of the same variance
    if preprocess:
        return _preprocessed(law, n, scale)
    d = variances.sum() / scale
    x, power = (math.sqrt(n) + math.sqrt(d) + _REACH) ** 2, (n + d - 3) / 2
    constant = math.log(math.pi) / 2 - (power + 1) * math.log(2) - math.lgamma(n / 2) - math.lgamma(d / 2)
    edelman = constant + power * np.log(x) - x / 2 - np.log(0.5 - power / x)
    return _Tail(scale * x / n, np.minimum(edelman, -(_REACH**2) / 2), law.labels / d)


def _preprocessed(law: Law, n: float, scale: float) -> _Tail:
    """Estimate the tail of r̂_j²·Σ̂_jj, for one of the features that carry the labels. Given Σ̂_jj, r̂_j is normal."""
    s, weight, fixed = law.d, math.sqrt(law.labels / scale), 0.0  # one feature may carry all of the labels
    if isinstance(law, laws.Sparse):
        s, weight, fixed = law.support, float(not law.signs), law.signs / math.sqrt(law.support)
    elif isinstance(law, laws.Regression):
        weight = min(weight, deviations(law.prior_root).max() + np.abs(law.means).max())
    z, q = _REACH[::2, None], 1 + np.concatenate([[0], _REACH[::4]]) * math.sqrt(2 / n)
    correlation = fixed * scale * q + z * np.sqrt((weight * scale * q) ** 2 + law.labels * scale * q / n)
    chances = math.log(s) - z**2 / 2 - np.log(z) - n / 2 * (q - 1 - np.log(q))
    return _Tail(correlation**2 * scale * q, chances, law.labels / min(s, law.rank or 1))


def _stack_growth(model: LinearStack, law: Law, curvature: Array) -> Array:
    """Give the log of the factor by which the error grows, with each matrix replaced by its largest gain."""
    root = full(law.root) / (deviations(law.root).max() or 1)

    def gain(operator: MatrixLike, around: Array) -> float:
        if not operator.is_Matrix:
            return float(operator)
        matrix = around @ values.floats(operator) @ around
        return math.copysign(np.linalg.norm(matrix, 2), np.trace(matrix))

    def log_factor(scale: float, log_size: Array) -> Array:
        """Compute log|1 − scale·size|, for sizes beyond any float: each layer can cube the curvature."""
        near = np.log(np.maximum(np.abs(1 - scale * np.exp(np.minimum(log_size, 100))), 1e-300))
        return near + np.maximum(log_size - 100, 0) * (scale != 0)

    growth, log_curvature, identity = np.zeros_like(curvature), np.log(curvature), np.eye(law.d)
    for layer in model.layers:
        a = gain(layer.A, identity if law.m else root)
        growth += log_factor(a, log_curvature)
        log_curvature = log_curvature + 2 * log_factor(a * gain(layer.B, identity), log_curvature)
    return growth


def _tried(law: Law, scored: Scored, block: int, place: int, sizes: Callable[[Array], Array]) -> Array:
    """Give the mean losses (sizes, models) on prompts whose singular value at a place has other `sizes`.

    They end at the first size that a user's function or formula refuses.
    """
    batch, losses = law.draw(generator(0), min(_PROBES, block)), []
    assert batch.weights is not None
    left, singular, right = np.linalg.svd(batch.x, full_matrices=False)
    with suppress(BadInput):
        for size in sizes(singular[:, place]):
            x = batch.x + np.einsum("p,pi,pj->pij", size - singular[:, place], left[:, :, place], right[:, place])
            y = batch.y + law.label(x, batch.weights) - law.label(batch.x, batch.weights)
            losses.append(scored(law, batch._replace(x=x, y=y))[0].mean(axis=1))
    return np.array(losses)


def _diverging(model: GradientDescent | LinearStack, law: Law, rarity: float) -> tuple[float, float]:
    """Estimate the mean loss from curvatures with a chance below e^−rarity: where a tilt reaches, and elsewhere."""
    preprocess = getattr(model, "preprocess", False)
    tail = _curvature(law, preprocess=preprocess)
    if isinstance(model, GradientDescent):
        growth = int(model.steps) * np.log(np.maximum(float(model.step) * tail.values - 1, 1))
    else:
        growth = _stack_growth(model, law, tail.values)
    # The part of each chance that lies at the value itself.
    widths = np.abs(math.prod(np.gradient(tail.chances, axis=k) for k in range(tail.chances.ndim)))
    parts = tail.share * np.exp(np.minimum(tail.chances + 2 * growth, 600)) * widths * (growth > 0)
    rare, beyond = (parts[tail.chances < -x].sum() for x in (rarity, wishart.LOG_REACH))
    return (0, rare) if preprocess else (rare, beyond)


def _misses(model: Predictor, law: Law, prompts: float) -> float:
    """Estimate what hides in rare prompts on which a fit that is usually close misses by a label's size."""
    believed = plain_components(model.task) if isinstance(model, Bayes) else []
    if len(believed) > 1 and any(part.noise_std for _, part in believed):
        return law.labels / prompts  # it may take one task for another
    collinear = math.comb(law.d, 2) * 2.0 ** (1 - law.D) if law.features == "rademacher" else 0.0
    return collinear * law.labels / law.d if isinstance(model, Estimator) and collinear * prompts < EACH_TASK else 0.0


def _nearly_collinear(law: Law, prompts: float, scored: Scored, block: int) -> Array | float:
    """Try the predictors, be they a user's, on prompts whose smallest singular value is made ever smaller.

    A factor t is about as rare as t^(|D − rank| + 1), which gives the mean loss from those too rare to be drawn.
    """
    rank = min(law.rank + law.m, law.d)
    power = abs(law.D - rank) + 1
    if power > wishart.NEAR_SQUARE + 1 or law.features not in ("gaussian", "uniform") or not law.s:
        return 0.0
    losses = _tried(law, scored, block, min(law.D, rank) - 1, lambda singular: _SHRINKS * np.median(singular))
    if len(losses) < 2:
        return 0.0
    chances = _SHRINKS[: len(losses)] ** power
    excess = np.nan_to_num(np.maximum(losses - losses[0], 0), posinf=0)
    is_endless = (excess[-1] > np.maximum(30 * excess[-2], 1e-6 * law.labels)) & (power <= 2 and law.is_noisy)
    # Each tenfold step spans power·log(10) of its chance, and half of all prompts lie below the median.
    return np.where(is_endless, np.inf, power * math.log(10) / 2 * (chances * (chances * prompts < 1)) @ excess)


def _measured(law: Law, rarity: float, scored: Scored, block: int) -> Array | float:
    """Try the predictors on prompts of ever larger curvature, and give the mean loss from the rare ones.

    From the first that one refuses, the loss counts as diverged. Bounded features may never give such a prompt.
    """
    curvatures, chances, share = _curvature(law)
    probed = np.flatnonzero((chances > -wishart.LOG_REACH) & (chances < -rarity))[::_STRIDE]
    losses = _tried(law, scored, block, 0, lambda _: np.sqrt(law.rows * curvatures[probed]))
    masses = -_STRIDE * np.gradient(chances) * np.exp(chances)
    tried, refused = np.split(masses[probed], [len(losses)])
    return tried @ np.clip(losses - share, 0, 1e300) + CEILING * refused.sum() * (law.features == "gaussian")


def hidden(models: Sequence[Predictor], law: Law, prompts: float, scored: Scored, block: int) -> Array:
    """Estimate what hides from so many prompts, as an array (2, models): where a tilted law reaches, and elsewhere."""
    rarity = math.log(_RARER * prompts)
    found = np.transpose(
        [
            _diverging(x, law, rarity)
            if isinstance(x, GradientDescent | LinearStack) and not holds_own_code(x)
            else (0.0, _misses(x, law, prompts))
            for x in models
        ]
    )
    found[0] += _nearly_collinear(law, prompts, scored, block)
    is_users = [isinstance(x, Model) or holds_own_code(x) for x in models]
    if any(is_users) and law.features != "unknown" and law.s and law.labels:
        found[1] += np.multiply(is_users, _measured(law, rarity, scored, block))
    return found
