"""The papers' letters as SymPy symbols."""

import sympy as sp

__all__ = ["D", "c", "d", "v"]

d = sp.Symbol("d", positive=True, integer=True)
D = sp.Symbol("D", positive=True, integer=True)
# Real, not positive: the sign of v matters at finite D.
c = sp.Symbol("c", real=True)
v = sp.Symbol("v", real=True)
