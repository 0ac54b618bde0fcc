"""How much of descent's mean risk can hide in prompts too rare to be drawn.

A fixed step diverges on a prompt whose curvature exceeds 2/step, and the risk then grows like
(step·curvature − 1)^(2·steps). That can outweigh a chance of 10⁻⁵⁰, and no sample shows it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from theory.models.estimators import GradientDescent
from theory.models.sparse import SparseTask, variances
from theory.models.values import Array

_REACH = np.geomspace(0.5, 2000, 200)  # standard deviations


def _plain(n: int, d: int, scale: float) -> tuple[Array, Array]:
    """Values of XᵀX/n's largest eigenvalue, and the log chance of exceeding them.

    It is the smaller of the bounds of Davidson and Szarek, and of Edelman.
    """
    x, power = (math.sqrt(n) + math.sqrt(d) + _REACH) ** 2, (n + d - 3) / 2
    constant = math.log(math.pi) / 2 - (power + 1) * math.log(2) - math.lgamma(n / 2) - math.lgamma(d / 2)
    edelman = constant + power * np.log(x) - x / 2 - np.log(0.5 - power / x)
    return scale * x / n, np.minimum(edelman, -(_REACH**2) / 2)


def _preprocessed(task: SparseTask, scale: float, labels: float) -> tuple[Array, Array]:
    """The same for r̂_j²·Σ̂_jj of one feature in the support. Given Σ̂_jj, r̂_j is normal."""
    n, z = int(task.n), _REACH[::2, None]
    q = 1 + np.concatenate([[0], _REACH[::4]]) * math.sqrt(2 / n)
    spread = labels * scale * q / n
    if task.weights == "sign":
        correlation = scale * q / math.sqrt(task.s) + z * np.sqrt(spread)
    else:
        correlation = z * np.sqrt((scale * q) ** 2 + spread)
    chance = math.log(task.s) - z**2 / 2 - np.log(z) - n / 2 * (q - 1 - np.log(q))
    return (correlation**2 * scale * q).ravel(), chance.ravel()


def unseen(models: Sequence[Any], task: SparseTask, labels: float, prompts: int) -> tuple[float, ...]:
    """For each model, the rough size of that part of the mean. `labels` is their variance."""
    scale = float(variances(task).max())
    tails = {False: _plain(int(task.n), int(task.d), scale), True: _preprocessed(task, scale, labels)}

    def hidden(model: GradientDescent) -> float:
        curvature, chance = tails[model.preprocess]
        growth = float(model.step) * curvature - 1
        rare = (growth > 1) & (chance < -math.log(prompts))
        largest = np.max(chance[rare] + 2 * int(model.steps) * np.log(growth[rare]), initial=-np.inf)
        return labels / int(task.s if model.preprocess else task.d) * math.exp(min(largest, 600))

    return tuple(hidden(x) if isinstance(x, GradientDescent) and x.steps else 0.0 for x in models)
