"""This module holds the papers' letters as SymPy symbols."""

import sympy as sp

__all__ = ["D", "X", "c", "d", "v", "x_q", "y"]

d = sp.Symbol("d", positive=True, integer=True)
D = sp.Symbol("D", positive=True, integer=True)
# Real, not positive: the sign of v matters at finite D.
c = sp.Symbol("c", real=True)
v = sp.Symbol("v", real=True)

# A prompt, for writing a `Model`: the examples are the rows of X, and y holds their labels.
X = sp.MatrixSymbol("X", D, d)
y = sp.MatrixSymbol("y", D, 1)
x_q = sp.MatrixSymbol("x_q", d, 1)
