"""One pass along the lasso's path gives a prompt's fit at every penalty."""

from typing import Any

import numpy as np

from montecarlo.kernels.compiler import kernel, leaf
from theory.models.values import Array


@leaf
def _enter(gram: Any, active: Any, factor: Any, k: int) -> None:
    """Fill in row k of the Cholesky factor of the active features' Gram matrix. Its diagonal is kept inverted."""
    for j in range(k + 1):
        total = entry = gram[active[k], active[j]]
        for i in range(j):
            total -= factor[k, i] * factor[j, i]
        factor[k, j] = total * factor[j, j] if j < k else 1 / np.sqrt(max(total, 1e-17 * entry))


@leaf
def _solve(factor: Any, size: int, x: Any) -> None:
    for j in range(size):
        total = x[j]
        for i in range(j):
            total -= factor[j, i] * x[i]
        x[j] = total * factor[j, j]
    for j in range(size - 1, -1, -1):
        x[j] = solved = x[j] * factor[j, j]
        for i in range(j):
            x[i] -= factor[j, i] * solved


@leaf
def _lasso_path(gram: Any, pull: Any, rank: int, penalties: Any, out: Any, scratch: Any) -> None:
    """Follow the piecewise linear solution as the penalty falls (Efron et al., "Least Angle Regression").

    `pull` is Xᵀ(y − Xw)/n: as large as the penalty on the active features, and smaller on the others.
    """
    active, factor, w, signs, direction, drift = scratch
    d, size, e, level = pull.size, 0, 0, 0.0
    for j in range(d):
        w[j], signs[j], level = 0.0, 0.0, max(level, abs(pull[j]))
    floor = 1e-11 * level  # without noise every feature ties at penalty 0, and rounding would pick one
    for _ in range(100 * d):
        for k in range(size):
            direction[k] = signs[active[k]]
        _solve(factor, size, direction)
        drift[:] = 0
        for k in range(size):
            row, speed = gram[active[k]], direction[k]
            for j in range(d):
                drift[j] += speed * row[j]
        reach, joins, leaves, side = level, -1, -1, 0.0
        for j in range(d if size < rank else 0):
            for sign in (1.0, -1.0):
                gap, closing = max(level - sign * pull[j], 0.0), 1 - sign * drift[j]
                if gap < reach * closing and closing > 1e-12 and signs[j] == 0:
                    reach, joins, side = gap / closing, j, sign
        for k in range(size):
            shrinking = -signs[active[k]] * direction[k]
            if shrinking > 0 and abs(w[active[k]]) < reach * shrinking:
                reach, leaves = abs(w[active[k]]) / shrinking, k
        while e < penalties.size and (penalties[e] >= level - reach or level - reach <= floor):
            for j in range(d):
                out[e, j] = w[j]
            for k in range(size):
                out[e, active[k]] += (level - penalties[e]) * direction[k]
            e += 1
        if e == penalties.size:
            return
        level -= reach
        for k in range(size):
            w[active[k]] += reach * direction[k]
        for j in range(d):
            pull[j] -= reach * drift[j]
        if leaves >= 0:
            w[active[leaves]], signs[active[leaves]], size = 0.0, 0.0, size - 1
            for k in range(leaves, size):
                active[k] = active[k + 1]
                _enter(gram, active, factor, k)
        else:
            active[size], signs[joins] = joins, side
            _enter(gram, active, factor, size)
            size += 1


@kernel
def _paths(gram: Any, pulls: Any, rank: int, penalties: Any, out: Any, scratch: Any) -> None:
    for p in range(len(gram)):
        _lasso_path(gram[p], pulls[p], rank, penalties, out[p], scratch)


def lasso(gram: Array, correlations: Array, rank: int, penalties: Array) -> Array:
    """Give the weights (penalties, prompts, d) from XᵀX/D and Xᵀy/D, for features in general position."""
    (count, d), (levels, picks) = correlations.shape, np.unique(-penalties, return_inverse=True)
    out = np.full((count, len(levels), d), np.inf)  # a path that never ends must show in the result
    scratch = (np.empty(d, np.int64), np.empty((rank, rank)), *np.empty((4, d)))
    _paths(gram, correlations.copy(), rank, -levels, out, scratch)
    return out.swapaxes(0, 1)[picks]
