"""How much of an estimator's mean loss can hide in prompts too rare to be drawn.

A fixed step diverges on a prompt whose curvature exceeds 2/step, and the risk then grows like
(step·curvature − 1)^(2·steps). That can outweigh a chance of 10⁻⁵⁰, and no sample shows it.
"""

import math
from collections.abc import Sequence

import numpy as np

from montecarlo import laws
from montecarlo.laws import Law, full
from theory.models import GradientDescent, LinearStack, Predictor, values
from theory.models.sparse import SparseTask, variances
from theory.models.values import Array, MatrixLike

INFINITE_MEAN = "an infinite mean"
_REACH = np.geomspace(0.5, 2000, 200)  # standard deviations


def inversion_caveat(gap: float, proved: bool = True) -> str:
    """An unpenalised fit inverts XᵀX, whose inverse has few moments if the examples are `gap` away from its rank."""
    if gap > 3:
        return ""
    fault = (INFINITE_MEAN if gap <= 1 else "an infinite variance") if proved else "very heavy tails"
    return f"with noise, no penalty and about as many examples as dimensions, the risk has {fault}; read the quantiles"


def _largest_eigenvalue(n: int, d: int, scale: float) -> tuple[Array, Array]:
    """Values of XᵀX/n's largest eigenvalue, and the log chance of exceeding them.

    It is the smaller of the bounds of Davidson and Szarek, and of Edelman.
    """
    x, power = (math.sqrt(n) + math.sqrt(d) + _REACH) ** 2, (n + d - 3) / 2
    constant = math.log(math.pi) / 2 - (power + 1) * math.log(2) - math.lgamma(n / 2) - math.lgamma(d / 2)
    edelman = constant + power * np.log(x) - x / 2 - np.log(0.5 - power / x)
    return scale * x / n, np.minimum(edelman, -(_REACH**2) / 2)


def _spread_curvature(law: Law) -> tuple[Array, Array]:
    """The same from the concentration of X's norm, which allows for unequal variances and for local examples."""
    own, shared = law.s * laws.deviations(law.root), law.m * laws.deviations(law.query_root)
    centre = np.linalg.norm(shared) + own.max() + np.linalg.norm(own) / math.sqrt(law.D)
    return (centre + _REACH * math.hypot(shared.max(), own.max() / math.sqrt(law.D))) ** 2, -(_REACH**2) / 2


def _preprocessed(n: int, s: int, scale: float, labels: float, weight: float | None) -> tuple[Array, Array]:
    """The same for r̂_j²·Σ̂_jj of one of the s features in the support. Given Σ̂_jj, r̂_j is normal.

    `weight` is the deviation of that feature's weight, or None for ±1/√s.
    """
    z, q = _REACH[::2, None], 1 + np.concatenate([[0], _REACH[::4]]) * math.sqrt(2 / n)
    spread = labels * scale * q / n
    if weight is None:
        correlation = scale * q / math.sqrt(s) + z * np.sqrt(spread)
    else:
        correlation = z * np.sqrt((weight * scale * q) ** 2 + spread)
    chance = math.log(s) - z**2 / 2 - np.log(z) - n / 2 * (q - 1 - np.log(q))
    return (correlation**2 * scale * q).ravel(), chance.ravel()


def _descent_growth(model: GradientDescent, curvature: Array) -> Array:
    """The log of the factor by which the error grows, along a direction with this curvature."""
    return int(model.steps) * np.log(np.maximum(float(model.step) * curvature - 1, 1))


def _stack_growth(model: LinearStack, law: Law, curvature: Array) -> Array:
    """The same, with each matrix replaced by its largest gain on the features."""
    root = full(law.root) / (laws.deviations(law.root).max() or 1)

    def gain(operator: MatrixLike, around: Array) -> float:
        if not operator.is_Matrix:
            return float(operator)
        matrix = around @ values.floats(operator) @ around
        return math.copysign(np.linalg.norm(matrix, 2), np.trace(matrix))

    def log_factor(scale: float, log_size: Array) -> Array:
        """log|1 − scale·size|, for sizes beyond any float: each layer can cube the curvature."""
        near = np.log(np.maximum(np.abs(1 - scale * np.exp(np.minimum(log_size, 100))), 1e-300))
        return near + np.maximum(log_size - 100, 0) * (scale != 0)

    growth, log_curvature, identity = np.zeros_like(curvature), np.log(curvature), np.eye(law.d)
    for layer in model.layers:
        a = gain(layer.A, identity if law.m else root)
        growth += log_factor(a, log_curvature)
        log_curvature = log_curvature + 2 * log_factor(a * gain(layer.B, identity), log_curvature)
    return growth


def _hidden(growth: Array, chance: Array, prompts: float) -> float:
    rare = (growth > 0) & (chance < -math.log(prompts))
    return math.exp(min(np.max(chance[rare] + 2 * growth[rare], initial=-np.inf), 600))


def unseen(models: Sequence[Predictor], task: SparseTask, labels: float, prompts: int) -> tuple[float, ...]:
    """For each model, the rough size of that part of the mean. `labels` is their variance."""
    n, s, d, scale = int(task.n), int(task.s), int(task.d), float(variances(task).max())
    weight = None if task.weights == "sign" else 1.0
    tails = {False: _largest_eigenvalue(n, d, scale), True: _preprocessed(n, s, scale, labels, weight)}

    def hidden(model: GradientDescent) -> float:
        curvature, chance = tails[model.preprocess]
        return labels / (s if model.preprocess else d) * _hidden(_descent_growth(model, curvature), chance, prompts)

    return tuple(hidden(x) if isinstance(x, GradientDescent) else 0.0 for x in models)


def _preprocessed_in(law: Law, scale: float) -> tuple[Array, Array]:
    if isinstance(law, laws.Sparse):
        return _preprocessed(law.D, law.support, scale, law.labels, None if law.signs else 1.0)
    # One feature may carry all of the labels, and local examples vary no less than the one query that they share.
    weight = math.sqrt(law.labels / scale)
    if isinstance(law, laws.Regression):
        weight = min(weight, laws.deviations(law.prior_root).max() + np.abs(law.means).max())
    return _preprocessed(1 if law.m else law.D, law.d, scale, law.labels, weight)


def unseen_in(model: GradientDescent | LinearStack, law: Law, prompts: float) -> float:
    """The same for any law, whose features are taken to be Gaussian."""
    scale = float((law.s * laws.deviations(law.root).max()) ** 2 + law.m * laws.deviations(law.query_root).max() ** 2)
    if not scale:
        return 0.0
    if isinstance(model, GradientDescent) and model.preprocess:
        bounds = [_preprocessed_in(law, scale)]
    else:
        bounds = [_spread_curvature(law)] + ([] if law.m else [_largest_eigenvalue(law.D, laws.rank(law.root), scale)])

    def growth(curvature: Array) -> Array:
        if isinstance(model, GradientDescent):
            return _descent_growth(model, curvature)
        return _stack_growth(model, law, curvature)

    share = law.support if isinstance(law, laws.Sparse) else laws.rank(law.root)
    return law.labels / share * min(_hidden(growth(curvature), chance, prompts) for curvature, chance in bounds)
