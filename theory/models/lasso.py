"""The lasso is solved for a batch of prompts at once, by an active set.

While the signs of the weights stay the same, the objective is quadratic. Each round moves towards its minimum, and
stops where a weight reaches 0. From that minimum, the feature that pulls hardest joins. The objective only ever falls.
"""

import numpy as np

from theory.models.predictor import times
from theory.models.values import Array

_LEAST_PENALTY = 1e-9  # of the hardest pull; below it, rounding would pick the features
_ROUNDING = 1e-14  # as a ridge, it turns a singular system into a long step that keeps the fit


def _newton_step(gram: Array, signs: Array, slope: Array) -> Array:
    """Solve for the features that have a sign, and leave the others."""
    active, identity = signs != 0, np.eye(signs.shape[1])
    system = np.where(active[:, None] & active[..., None], gram * (1 + _ROUNDING * identity), identity)
    return np.linalg.solve(system, (slope * active)[..., None])[..., 0]


def lasso_weights(gram: Array, correlations: Array, penalty: float) -> Array:
    """Solve the lasso from XᵀX/D (prompts, d, d) and Xᵀy/D (prompts, d)."""
    (count, d), hardest = correlations.shape, abs(correlations).max(1, keepdims=True)
    weights, rows, arrived = np.zeros((count, d)), np.arange(count), np.ones((count, 1), bool)
    penalties = np.maximum(penalty, _LEAST_PENALTY * hardest)
    for _ in range(50 * d):
        w, limit = weights[rows], penalties[rows]
        pull = correlations[rows] - times(gram[rows], w)
        excess = (abs(pull) - limit - _ROUNDING * hardest[rows]) * (w == 0)
        joins = arrived & (excess > 0) & (np.arange(d) == excess.argmax(1, keepdims=True))
        signs = np.sign(np.where(joins, pull, w))
        step = _newton_step(gram[rows], signs, pull - limit * signs)
        reach = np.divide(-w, step, out=np.full_like(w, np.inf), where=signs * step < 0)
        share = reach.min(1, keepdims=True, initial=1)
        weights[rows] = np.where(reach <= share, 0, w + share * step)
        goes_on = (joins | ~arrived).any(1)
        rows, arrived = rows[goes_on], share[goes_on] == 1
        if not rows.size:
            break
    return weights + _newton_step(gram, np.sign(weights), (penalties - penalty) * np.sign(weights))
