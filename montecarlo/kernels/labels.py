"""NumPy spends most of a batch of small products on setting each one up, so a kernel makes the labels."""

from typing import Any

import numpy as np

from montecarlo.kernels.compiler import kernel
from theory.models.values import Array


@kernel
def _times(x: Any, weights: Any, out: Any) -> None:
    for p in range(len(x)):
        for i in range(x.shape[1]):
            total = 0.0
            for j in range(x.shape[2]):
                total += x[p, i, j] * weights[p, j]
            out[p, i] = total


def linear_labels(x: Array, weights: Array) -> Array:
    """Multiply each prompt's examples (prompts, rows, d) by its weights (prompts, d)."""
    out = np.empty(x.shape[:2])
    _times(np.ascontiguousarray(x), weights, out)
    return out
