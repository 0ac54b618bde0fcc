"""The law of a prompt for in-context linear regression."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.description import Description


@dataclass(frozen=True, repr=False)
class Task(Description):
    """`D` labelled examples and one query, in `d` dimensions.

    θ = prior_mean + prior_scale·N(0, I/d), x_q ~ N(0, covariance) and y = θᵀx + noise_std·N(0, 1).
    Examples are drawn like the query or, given `local_std`, from N(x_q, local_std²·covariance).
    A scalar `prior_mean` is that length along the first axis. The loss includes the label noise.
    """

    d: Any
    D: Any
    _: KW_ONLY
    noise_std: Any = 0
    prior_mean: Any = None
    prior_scale: Any = 1
    covariance: Any = None
    local_std: Any = None

    def __post_init__(self) -> None:
        mean, covariance, local_std = self.prior_mean, self.covariance, self.local_std
        if mean is not None:
            mean = (values.vector if values.is_array(mean) else values.scalar)("prior_mean", mean)
        self._store(
            d=values.count("d", self.d),
            D=values.count("D", self.D),
            noise_std=values.nonnegative("noise_std", self.noise_std),
            prior_mean=mean,
            prior_scale=values.nonnegative("prior_scale", self.prior_scale),
            covariance=None if covariance is None else values.covariance("covariance", covariance),
            local_std=None if local_std is None else values.nonnegative("local_std", local_std),
        )
        for name in ("prior_mean", "covariance"):
            value = getattr(self, name)
            if value is not None and value.is_Matrix and value.rows != self.d:
                raise ValueError(f"{name} has size {value.rows}, so d must be {value.rows}, not {self.d}")


def example_law(task: Task) -> tuple[int, sp.Expr]:
    """The m and s of x_i ~ N(m·x_q, s²Σ)."""
    return (0, sp.S.One) if task.local_std is None else (1, task.local_std)


def feature_covariance(task: Any) -> Any:
    """Σ, as a matrix or a multiple of I."""
    return sp.S.One if task.covariance is None else task.covariance


def prior_vector(task: Task) -> values.Array:
    """θ₀ of a numeric task."""
    mean = np.zeros(int(task.d))
    if task.prior_mean is not None:
        if task.prior_mean.is_Matrix:
            return values.floats(task.prior_mean)[:, 0]
        mean[0] = float(task.prior_mean)
    return mean
