"""What `iclverify shell` starts with: its names, and its way of printing."""

from typing import Any

import numpy as np
import sympy as sp
from IPython.core.interactiveshell import InteractiveShell

import checks
import montecarlo
import reports
import theory
from theory import published, sparse, symbols
from theory.readable import printers

# Not all of SymPy: its N, S, E, I and beta would turn a slip in a model into a formula.
_FROM_SYMPY = """
    Abs Derivative Determinant Eq Float Function Identity Integer Matrix MatrixSymbol Max Min Piecewise Poly Rational
    Sum Symbol Trace apart binomial cancel collect cos cosh det diag diff exp eye factor factorial hessian integrate
    lambdify latex limit log nsimplify nsolve ones oo pi powsimp pprint series simplify sin sinh solve sqrt summation
    symbols sympify tan tanh together trace zeros
"""


def names() -> dict[str, Any]:
    """Ours come last, so that `expand` is ours. SymPy's is `sp.expand`."""
    found = {name: getattr(sp, name) for name in _FROM_SYMPY.split()}
    for package in (theory, symbols, sparse, montecarlo):
        found |= {name: getattr(package, name) for name in package.__all__}
    found |= {name: getattr(checks, name) for name in ("beats", "load", "optimal", "verify")}
    return found | {"np": np, "sp": sp, "published": published, "reports": reports, "sigma": published.noise}


def print_prettily(shell: InteractiveShell) -> None:
    """Draw formulas and results in two dimensions, with positive terms first."""
    sp.init_printing(ip=shell, use_latex=False, pretty_printer=printers.pretty)
    assert shell.display_formatter is not None
    plain = shell.display_formatter.formatters["text/plain"]
    for kind in (theory.Expansion, theory.ExactLoss):
        plain.for_type(kind, lambda result, printer, _: printer.text(sp.pretty(result, wrap_line=False)))
