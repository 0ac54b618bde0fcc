"""Matrices as symbols, for any d: losses in traces and determinants."""

from theory.algebra.explicit import SmallestEigenvalue, evaluated
from theory.algebra.normal import as_scalars

__all__ = ["SmallestEigenvalue", "as_scalars", "evaluated"]
