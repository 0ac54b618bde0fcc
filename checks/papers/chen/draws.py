"""What single prompts give. No other module of this paper reaches into the simulator."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from montecarlo import sparse
from theory.models.values import Array
from theory.sparse import OLS, GradientDescent, Lasso, Ridge, SparseTask

Estimator = OLS | Ridge | Lasso | GradientDescent


class Moments(NamedTuple):
    gram: Array  # Σ̂ = XᵀX/n, (prompts, d, d)
    correlations: Array  # r̂ = Xᵀy/n, (prompts, d)
    weights: Array  # (prompts, d)


@lru_cache(maxsize=256)
def risks(model: Estimator, task: SparseTask, seed: int, prompts: int, weights: tuple[float, ...] = ()) -> Array:
    """One excess risk for each prompt. Models share prompts, and `weights` replaces the task's random ones."""
    return sparse.sampler([model], task, "auto", prompts, weights).losses(seed, 0, prompts)[0]


def moments(task: SparseTask, seed: int, prompts: int) -> Moments:
    n = int(task.n)
    x, y, weights = sparse.prompts(sparse.law(task, triangular=n > int(task.d) + 1), seed, 0, prompts)
    return Moments(x @ x.transpose(0, 2, 1) / n, np.einsum("pji,pi->pj", x, y) / n, weights)
