"""One pass along the lasso's path gives a prompt's fit at every penalty (Efron et al., "Least Angle Regression").

Each feature has one unknown: its weight if it is active, and else its pull x_jᵀ(y − Xw)/D. Until a weight reaches 0 or
a pull reaches ±penalty, that unknown is a − penalty·b. A table holds the Gram matrix with a and b as its last two
columns, and Goodnight's sweep exchanges a feature's weight for its pull, in either direction.
"""

from typing import Any

import numpy as np

from montecarlo.kernels.compiler import inline, kernel
from theory.models.values import Array


@inline
def _sweep(table: Any, k: int) -> None:
    row, inverse = table[k], 1 / table[k, k]
    row[k] = 1
    for j in range(len(row)):
        row[j] *= inverse
    for i in range(len(table)):
        if i != k:
            factor, table[i, k] = table[i, k], 0
            for j in range(len(row)):
                table[i, j] -= factor * row[j]


@inline
def _next_change(table: Any, signs: Any, may_join: bool) -> tuple[float, int]:
    """Find the highest penalty at which a feature joins or leaves, and that feature."""
    level, feature = 0.0, 0
    for j in range(len(table)):
        a, b = table[j, -2], table[j, -1]
        reach, closing = (-signs[j] * a, -signs[j] * b) if signs[j] else (may_join * abs(a), 1 + np.sign(a) * b)
        if closing > 0 and reach > level * closing:
            level, feature = reach / closing, j
    return level, feature


@kernel
def _paths(tables: Any, all_signs: Any, rank: int, penalties: Any, out: Any) -> None:
    for p in range(len(tables)):
        table, signs, size, done, floor = tables[p], all_signs[p], 0, 0, 0.0
        for _ in range(100 * len(table)):
            level, k = _next_change(table, signs, size < rank)
            floor = floor or 1e-11 * level  # without noise every feature ties at penalty 0, and rounding would pick one
            while done < len(penalties) and (penalties[done] >= level or level <= floor):
                for j in range(len(table)):
                    out[done, p, j] = table[j, -2] - penalties[done] * table[j, -1] if signs[j] else 0
                done += 1
            if done == len(penalties):
                break
            # An active feature's pull is its sign times the penalty.
            before, signs[k] = signs[k], 0 if signs[k] else np.sign(table[k, -2])
            table[k, -1] += signs[k]
            _sweep(table, k)
            table[k, -1] -= before
            size += -1 if before else 1


def lasso(gram: Array, correlations: Array, rank: int, penalties: Array) -> Array:
    """Give the weights (penalties, prompts, d) from XᵀX/D and Xᵀy/D, for features in general position."""
    signs, (levels, picks) = np.zeros_like(correlations), np.unique(-penalties, return_inverse=True)
    out = np.full((len(levels), *signs.shape), np.inf)  # a path that never ends must show in the result
    _paths(np.dstack([gram, correlations, signs]), signs, rank, -levels, out)
    return out[picks]
