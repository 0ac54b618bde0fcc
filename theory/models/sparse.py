"""This module describes sparse linear regression, as in Chen et al."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.errors import BadInput
from theory.models.task import AnyTask, check_matrices
from theory.models.values import MatrixLike, Scalar


@dataclass(frozen=True, repr=False)
class SparseTask(AnyTask):
    """Sparse regression has n examples x ~ N(0, covariance), with labels y = wᵀx + noise_std·N(0, 1).

    The loss is the excess risk E(prediction − wᵀ·query)², which leaves out the label noise.

    Parameters
    ----------
    d, s, n : int or symbol
        The dimension, how many of w's entries are not 0, and the number of examples.
    noise_std : scalar
    weights : {"gaussian", "sign"}
        Those entries are N(0, 1), or ±1/√s.
    covariance : scalar, vector or diagonal matrix

    Examples
    --------
    >>> from theory import OLS, exact_loss
    >>> exact_loss(OLS(), SparseTask(4, 2, 9, noise_std=1))
    1 (closed form)
    """

    includes_noise: ClassVar[bool] = False

    d: Scalar
    s: Scalar
    n: Scalar
    _: KW_ONLY
    noise_std: Scalar = 0
    weights: Literal["gaussian", "sign"] = "gaussian"
    covariance: MatrixLike | None = None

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
            raise BadInput(f"s must be at most d = {self.d}, got {self.s}")
        check_matrices(self, "covariance")


def _diagonal(covariance: Any) -> Any:
    """Return a scalar, or the diagonal as a column."""
    if values.is_abstract(covariance):
        raise BadInput("the covariance of a SparseTask is diagonal, so it cannot be a matrix symbol; give its entries")
    if not values.is_array(covariance):
        return values.covariance("covariance", covariance)
    covariance = values.without_tensor(covariance)
    rows = covariance.tolist() if hasattr(covariance, "tolist") else list(covariance)
    if len(rows) > 1 and values.is_array(rows[0]) and len(rows[0]) > 1:
        matrix = values.square("covariance", rows)
        if not matrix.is_diagonal():
            raise BadInput("covariance must be diagonal for a SparseTask")
        rows = list(matrix.diagonal())
    diagonal = values.vector("covariance", rows)
    if any(x.is_negative for x in diagonal):
        raise BadInput(f"covariance must have no negative entry, got {values.shown(covariance)}")
    return diagonal


def variances(task: SparseTask) -> values.Array:
    """Return the diagonal of a numeric task's covariance."""
    covariance = sp.S.One if task.covariance is None else task.covariance
    return values.floats(covariance)[:, 0] if covariance.is_Matrix else np.full(int(task.d), float(covariance))
