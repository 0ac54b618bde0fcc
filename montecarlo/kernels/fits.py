"""Ridge, least squares and lasso for a batch of prompts. Each fills `out`, (penalties, prompts, d)."""

from typing import Any

import numpy as np

from montecarlo.kernels.compiler import kernel, leaf


@leaf
def _extend(factor: Any, k: int) -> None:
    """Turn row k of a symmetric matrix into that of its Cholesky factor, whose diagonal is kept inverted."""
    for j in range(k + 1):
        total = factor[k, j]
        for i in range(j):
            total -= factor[k, i] * factor[j, i]
        factor[k, j] = total * factor[j, j] if j < k else 1 / np.sqrt(max(total, 1e-17 * factor[k, k]))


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


@kernel
def ridge(x: Any, y: Any, n: int, penalties: Any, out: Any) -> None:
    """Solves the smaller of the primal and the dual system. Penalty 0 gives the shortest least-squares fit."""
    count, d, m = x.shape
    size = min(d, m)
    system, factor, rows = np.empty((size, size)), np.empty((size, size)), np.empty((size, max(d, m)))
    residual, solution, dual = np.empty(m), np.empty(size), np.empty(size)
    for p in range(count):
        for j in range(size):
            for i in range(max(d, m)):
                rows[j, i] = x[p, j, i] if d <= m else x[p, i, j]
            for k in range(j + 1):
                total = 0.0
                for i in range(max(d, m)):
                    total += rows[j, i] * rows[k, i]
                system[j, k] = total
        for e, penalty in enumerate(penalties):
            for j in range(size):
                for k in range(j + 1):
                    factor[j, k] = system[j, k]
                factor[j, j] += n * penalty
                _extend(factor, j)
            w = out[e, p]
            w[:], dual[:] = 0, 0
            # Normal equations square the condition number; solving again for the residual undoes that.
            for again in range(2 if n * penalty < 1e-6 * system[0, 0] else 1):
                for i in range(m):
                    residual[i] = y[p, i]
                for j in range(d if again else 0):
                    for i in range(m):
                        residual[i] -= w[j] * x[p, j, i]
                for j in range(size):
                    if d <= m:
                        solution[j] = -n * penalty * w[j]
                        for i in range(m):
                            solution[j] += rows[j, i] * residual[i]
                    else:
                        solution[j] = residual[j] - n * penalty * dual[j]
                _solve(factor, size, solution)
                for j in range(size):
                    if d <= m:
                        w[j] += solution[j]
                    else:
                        dual[j] += solution[j]
                        for i in range(d):
                            w[i] += solution[j] * rows[j, i]


@leaf
def _enter(gram: Any, active: Any, factor: Any, k: int) -> None:
    for i in range(k + 1):
        factor[k, i] = gram[active[k], active[i]]
    _extend(factor, k)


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
    out[e:] = np.inf  # a path that never ends must show in the result


@kernel
def lasso(gram: Any, correlations: Any, rank: int, penalties: Any, out: Any) -> None:
    """The penalties come largest first."""
    d = gram.shape[1]
    scratch = (
        np.empty(d, np.int64),
        np.empty((rank, rank)),
        np.empty(d),
        np.empty(d),
        np.empty(d),
        np.empty(d),
    )
    for p in range(gram.shape[0]):
        _lasso_path(gram[p], correlations[p].copy(), rank, penalties, out[:, p], scratch)
