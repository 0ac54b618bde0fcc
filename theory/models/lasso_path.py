"""This module computes the lasso for a batch of prompts, by following each solution as the penalty falls."""

import numpy as np

from theory.models.values import Array

_TIE = 1e-9
_SWEEPS = 2000


def _follow_path(gram: Array, correlations: Array, penalty: float) -> Array:
    """Between two changes of the active set, the solution is linear in the penalty."""
    count, d = correlations.shape
    weights, signs, level = np.zeros((count, d)), np.zeros((count, d)), np.abs(correlations).max(axis=1)
    lowest = np.maximum(penalty, _TIE * level)
    for _ in range(8 * d + 16):
        rows = np.flatnonzero(level > lowest)
        if not rows.size:
            break
        G, w, s, now = gram[rows], weights[rows], signs[rows], level[rows, None]
        active, residual = s != 0, correlations[rows] - (G @ w[..., None])[..., 0]
        system = np.where(active[:, :, None] & active[:, None, :], G, np.eye(d))
        direction = np.linalg.solve(system, s[..., None])[..., 0]
        drift = (G @ direction[..., None])[..., 0]
        # How far the penalty can fall until a feature joins with either sign, or leaves.
        falls = np.full((len(rows), 3, d), np.inf)
        for k, side in enumerate((1, -1)):
            joins = ~active & (1 - side * drift > _TIE)
            np.divide(np.maximum(now - side * residual, 0), 1 - side * drift, out=falls[:, k], where=joins)
        np.divide(-w, direction, out=falls[:, 2], where=s * direction < 0)
        event, feature = np.divmod(falls.reshape(len(rows), -1).argmin(axis=1), d)
        fall = falls[np.arange(len(rows)), event, feature]
        ends = level[rows] - fall <= lowest[rows]
        fall = np.where(ends, level[rows] - penalty, fall)
        weights[rows] += fall[:, None] * direction
        level[rows] = np.where(ends, 0, level[rows] - fall)
        rows, event, feature = rows[~ends], event[~ends], feature[~ends]
        signs[rows, feature] = np.array([1, -1, 0])[event]
        weights[rows, feature] = 0
    return weights


def _miss(gram: Array, correlations: Array, penalty: float, weights: Array) -> Array:
    """Measure by how much each prompt's weights fail the conditions for a minimum."""
    residual = correlations - (gram @ weights[..., None])[..., 0]
    return np.where(weights == 0, np.abs(residual) - penalty, np.abs(residual - penalty * np.sign(weights))).max(axis=1)


def lasso_weights(gram: Array, correlations: Array, penalty: float) -> Array:
    """Solve the lasso from XᵀX/D (prompts, d, d) and Xᵀy/D (prompts, d)."""
    weights, allowed = _follow_path(gram, correlations, penalty), 1e-7 * np.abs(correlations).max(axis=1)
    # Ties, as between features that are ±1, can stall a path. Coordinate descent finishes those.
    rows = np.arange(len(weights))
    for _ in range(_SWEEPS):
        rows = rows[_miss(gram[rows], correlations[rows], penalty, weights[rows]) > allowed[rows]]
        if not rows.size:
            break
        G, w = gram[rows], weights[rows]
        for j in range(w.shape[1]):
            free = correlations[rows, j] - np.einsum("pk,pk->p", G[:, j], w) + G[:, j, j] * w[:, j]
            w[:, j] = np.sign(free) * np.maximum(np.abs(free) - penalty, 0) / np.maximum(G[:, j, j], 1e-300)
        weights[rows] = w
    return weights
