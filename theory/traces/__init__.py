"""Matrices as symbols, for any d: losses in traces and determinants."""

from theory.traces.explicit import SmallestEigenvalue, evaluated
from theory.traces.normal import as_scalars

__all__ = ["SmallestEigenvalue", "as_scalars", "evaluated"]
