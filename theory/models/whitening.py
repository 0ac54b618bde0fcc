"""This module gives the inverse and the inverse root of a covariance, which become part of a whitened model."""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from theory.models import abstract, values

_EXACT_SIZE = 6


@lru_cache(maxsize=16)
def power(covariance: Any, exponent: sp.Rational) -> Any:
    """Return a power exactly where that is cheap. Otherwise it is in float64, like the other numbers of a model."""
    if not covariance.is_Matrix:
        return covariance**exponent
    if values.is_abstract(covariance):
        return covariance**-1 if exponent == -1 else sp.MatPow(covariance, exponent)
    if covariance.is_diagonal():
        return sp.ImmutableMatrix.diag(*(x**exponent for x in covariance.diagonal()))
    if covariance.rows <= _EXACT_SIZE and (exponent.is_Integer or covariance.free_symbols):
        return abstract.explicit_power(covariance, exponent)
    if covariance.free_symbols:
        raise values.Unsupported(f"a symbolic covariance must be diagonal or at most {_EXACT_SIZE} wide")
    eigenvalues, basis = np.linalg.eigh(values.floats(covariance))
    result = (basis * eigenvalues ** float(exponent)) @ basis.T
    return values.rectangle("covariance", (result + result.T) / 2)
