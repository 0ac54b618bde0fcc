"""Matrices as symbols, for any d: losses in traces and determinants."""

from theory.traces.explicit import SmallestEigenvalue, evaluated

__all__ = ["SmallestEigenvalue", "evaluated"]
