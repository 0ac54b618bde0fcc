"""Gradient descent on many prompts at once. The inner loops run across prompts, so that a small d vectorises."""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from montecarlo.kernels.compiler import kernel, leaf

_LANES, _COLUMNS = 32, 8


@leaf
def _step(matrix: Any, offset: Any, old: Any, new: Any, lanes: int) -> None:
    """new = offset + matrix·old, several columns to a pass. The matrix is stored by columns."""
    size = old.shape[0]
    for j in range(0, size, _COLUMNS):
        for i in range(size):
            for lane in range(lanes):
                total = new[i, lane] if j else offset[i, lane]
                for k in range(_COLUMNS):
                    total += matrix[u64(j + k), i, lane] * old[u64(j + k), lane]
                new[i, lane] = total


@kernel
def descent_risks(
    gram: Any, correlations: Any, w: Any, variances: Any, step: float, preprocess: bool, stops: Any, out: Any
) -> None:
    """The risk after each number of steps in `stops`, which rise. `out` is (stops, prompts).

    In the raw features, Algorithm 1 makes the step of feature j r̂_j² times as large.
    """
    count, d = w.shape
    size, width = -(-d // _COLUMNS) * _COLUMNS, min(_LANES, count)
    matrix, offset = np.zeros((size, size, width)), np.zeros((size, width))
    old, new, truth = np.empty((size, width)), np.empty((size, width)), np.empty((d, width))
    squared, zero, stride = np.zeros_like(matrix), np.zeros_like(offset), 1
    # Squaring the step costs as much as d steps, and halves those that are left.
    while stops[-1] > 2 * stride * (size + 1) and not (stops % (2 * stride)).any():
        stride *= 2
    for first in range(0, count, width):
        lanes = min(width, count - first)
        offset[d:], matrix[:, d:] = 0, 0  # an overflow in the last batch may have left NaN in the padding
        for i in range(d):
            for lane in range(lanes):
                p = first + lane
                rate = step * correlations[p, i] ** 2 if preprocess else step
                for j in range(d):
                    matrix[j, i, lane] = -rate * gram[p, i, j]
                matrix[i, i, lane] += 1
                offset[i, lane], truth[i, lane] = rate * correlations[p, i], w[p, i]
        for _ in range(int(np.log2(stride))):
            for j in range(d):
                _step(matrix, zero, matrix[j], squared[j], lanes)
            _step(matrix, offset, offset, new, lanes)
            matrix, squared, offset, new = squared, matrix, new, offset
        old[:], done = 0, 0
        for k, stop in enumerate(stops):
            for _ in range(done, stop, stride):
                _step(matrix, offset, old, new, lanes)
                old, new = new, old
            done, risks = stop, out[k, first : first + lanes]
            risks[:] = 0
            for i in range(d):
                for lane in range(lanes):
                    risks[lane] += variances[i] * (old[i, lane] - truth[i, lane]) ** 2
