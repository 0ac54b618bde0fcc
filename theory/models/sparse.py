"""This module describes sparse linear regression, as in Chen et al."""

from __future__ import annotations  # so that help() shows the fields' types by their names

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.task import AnyTask
from theory.models.values import Count, MatrixLike, NonNegative


def _diagonal(name: str, value: Any) -> MatrixLike:
    """Read a covariance as a scalar, or as its diagonal in a column."""
    if not values.is_matrix(value):
        return values.nonnegative(name, value)
    matrix = values.rectangle(name, value)
    if values.is_abstract(matrix) or not (1 in matrix.shape or (matrix.is_square and matrix.is_diagonal())):
        raise values.wrong(name, "diagonal for a SparseTask, with explicit entries", value)
    diagonal = matrix if 1 in matrix.shape else matrix.diagonal()
    return sp.ImmutableMatrix([values.nonnegative(f"each entry of {name}", x) for x in diagonal])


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

    d: Count
    s: Count
    n: Count
    _: KW_ONLY
    noise_std: NonNegative = 0
    weights: Literal["gaussian", "sign"] = "gaussian"
    covariance: Annotated[MatrixLike | None, _diagonal] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.s - self.d).is_positive:
            raise values.wrong("s", f"at most d = {self.d}", self.s)


def variances(task: SparseTask) -> values.Array:
    """Return the diagonal of a numeric task's covariance."""
    covariance = sp.S.One if task.covariance is None else task.covariance
    return values.floats(covariance)[:, 0] if covariance.is_Matrix else np.full(int(task.d), float(covariance))
