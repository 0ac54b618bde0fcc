"""Inverses and inverse roots of a covariance: exact where that is cheap, else to float64."""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from theory.models import values

_EXACT_SIZE = 6


def _power(covariance: sp.MatrixBase, exponent: float) -> sp.ImmutableMatrix:
    eigenvalues, basis = np.linalg.eigh(values.floats(covariance))
    result = (basis * eigenvalues**exponent) @ basis.T
    return values.square("covariance", (result + result.T) / 2)


@lru_cache(maxsize=8)
def inverse(covariance: Any) -> Any:
    if not covariance.is_Matrix:
        return 1 / covariance
    if values.is_abstract(covariance):
        return covariance**-1
    if covariance.is_diagonal():
        return sp.ImmutableMatrix.diag(*(1 / x for x in covariance.diagonal()))
    if covariance.rows <= _EXACT_SIZE:
        return covariance.inv()
    if covariance.free_symbols:
        raise values.Unsupported(f"a symbolic covariance must be diagonal or at most {_EXACT_SIZE} wide")
    return _power(covariance, -1)


@lru_cache(maxsize=8)
def inverse_root(covariance: Any) -> Any:
    if not covariance.is_Matrix:
        return 1 / sp.sqrt(covariance)
    if values.is_abstract(covariance):
        return sp.MatPow(covariance, -sp.S.Half)
    if covariance.is_diagonal():
        return sp.ImmutableMatrix.diag(*(1 / sp.sqrt(x) for x in covariance.diagonal()))
    if not covariance.free_symbols:
        return _power(covariance, -0.5)
    if covariance.rows > 2:
        raise values.Unsupported(
            "whitening a matrix A, b or u needs the covariance's square root: give numbers, or a diagonal one"
        )
    # By Cayley–Hamilton, for 2×2 matrices.
    root = sp.sqrt(covariance.det())
    return sp.ImmutableMatrix(covariance.adjugate() + root * sp.eye(2)) / (
        root * sp.sqrt(covariance.trace() + 2 * root)
    )
