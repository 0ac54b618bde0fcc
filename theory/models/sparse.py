"""Sparse linear regression and its estimators, as in Chen et al."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from theory.models import values
from theory.models.description import Description, symbols_of
from theory.models.task import feature_covariance

MAX_STEPS = 100_000


@dataclass(frozen=True, repr=False)
class SparseTask(Description):
    """`n` examples x ~ N(0, covariance), y = wᵀx + noise_std·N(0, 1), where `s` of w's `d` entries are not 0.

    Those entries are N(0, 1) for weights="gaussian" and ±1/√s for "sign". The covariance is diagonal: a
    scalar, a vector or a matrix. The loss is the excess risk, which leaves out the label noise.
    """

    d: Any
    s: Any
    n: Any
    _: KW_ONLY
    noise_std: Any = 0
    weights: str = "gaussian"
    covariance: Any = None

    def __post_init__(self) -> None:
        self._store(
            d=values.count("d", self.d),
            s=values.count("s", self.s),
            n=values.count("n", self.n),
            noise_std=values.nonnegative("noise_std", self.noise_std),
            weights=values.choice("weights", self.weights, ["gaussian", "sign"]),
            covariance=None if self.covariance is None else _diagonal(self.covariance),
        )
        if (self.s - self.d).is_positive:
            raise ValueError(f"s must be at most d = {self.d}, got {self.s}")
        if self.covariance is not None and self.covariance.is_Matrix and self.covariance.rows != self.d:
            size = self.covariance.rows
            raise ValueError(f"covariance has size {size}, so d must be {size}, not {self.d}")


def _diagonal(covariance: Any) -> Any:
    """A scalar, or the diagonal as a column."""
    if not values.is_array(covariance):
        return values.covariance("covariance", covariance)
    rows = covariance.tolist() if hasattr(covariance, "tolist") else list(covariance)
    if len(rows) > 1 and values.is_array(rows[0]) and len(rows[0]) > 1:
        matrix = values.square("covariance", rows)
        if not matrix.is_diagonal():
            raise ValueError("covariance must be diagonal for a SparseTask")
        rows = list(matrix.diagonal())
    diagonal = values.vector("covariance", rows)
    if any(x.is_positive is False for x in diagonal):
        raise ValueError(f"covariance must have a positive diagonal, got {values.shown(covariance)}")
    return diagonal


def variances(task: SparseTask) -> values.Array:
    """The diagonal of a numeric task's covariance."""
    covariance = feature_covariance(task)
    return values.floats(covariance)[:, 0] if covariance.is_Matrix else np.full(int(task.d), float(covariance))


class Estimator(Description):
    """Fits w to a prompt's examples."""


@dataclass(frozen=True, repr=False)
class OLS(Estimator):
    """Least squares: the shortest w that minimises ‖y − Xw‖²."""


@dataclass(frozen=True, repr=False)
class Ridge(Estimator):
    """Minimises ‖y − Xw‖²/(2n) + penalty·‖w‖²/2."""

    penalty: Any

    def __post_init__(self) -> None:
        self._store(penalty=values.nonnegative("penalty", self.penalty))


@dataclass(frozen=True, repr=False)
class Lasso(Estimator):
    """Minimises ‖y − Xw‖²/(2n) + penalty·‖w‖₁. Penalty 0 is the limit of small ones."""

    penalty: Any

    def __post_init__(self) -> None:
        self._store(penalty=values.nonnegative("penalty", self.penalty))


@dataclass(frozen=True, repr=False)
class GradientDescent(Estimator):
    """`steps` steps of size `step` on ‖y − Xw‖²/(2n), from w = 0.

    With `preprocess`, Algorithm 1 first scales feature j by r̂_j = Σ_i x_ij·y_i/n.
    """

    step: Any
    steps: Any
    _: KW_ONLY
    preprocess: bool = False

    def __post_init__(self) -> None:
        self._store(
            step=values.nonnegative("step", self.step),
            steps=values.count("steps", self.steps, least=0),
            preprocess=values.flag("preprocess", self.preprocess),
        )
        if self.steps.is_number and self.steps > MAX_STEPS:
            raise ValueError(f"steps must be at most {MAX_STEPS:,}, got {values.shown(self.steps)}")


def check_estimator(model: Any, task: SparseTask) -> None:
    if not isinstance(model, Estimator):
        raise ValueError(
            f"model must be OLS, Ridge, Lasso or GradientDescent for a SparseTask, got {values.shown(model)}"
        )
    symbols_of(model, task)
