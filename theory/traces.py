"""This module holds matrices as symbols, for any d: losses in traces and determinants."""

from theory.algebra.explicit import evaluated
from theory.algebra.normal import as_scalars
from theory.models.nodes import SmallestEigenvalue, operator_norm

__all__ = ["SmallestEigenvalue", "as_scalars", "evaluated", "operator_norm"]
