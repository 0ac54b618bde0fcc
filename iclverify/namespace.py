"""What `iclverify shell` starts with: its names, and its way of printing."""

from functools import wraps
from typing import Any

import numpy as np
import sympy as sp
from IPython.core.interactiveshell import InteractiveShell

import checks
import montecarlo
import reports
import theory
from theory import published, sparse, symbols, traces
from theory.printing import printers

# Not all of SymPy: its E, I, beta and gamma would turn a slip in a model into a formula.
_FROM_SYMPY = """
    Abs Derivative Determinant Eq Float Function Identity Integer Matrix MatrixSymbol Max Min N Piecewise Poly
    Rational S Sum Symbol Trace apart binomial cancel collect cos cosh det diag diff exp eye factor factorial hessian
    integrate lambdify latex limit log nsimplify nsolve ones oo pi powsimp pprint series simplify sin sinh solve sqrt
    summation symbols sympify tan tanh together trace zeros
"""


@wraps(theory.expand)
def _expand(*arguments: Any, **options: Any) -> Any:
    """Ours for a model or a task, and SymPy's for anything else."""
    is_ours = any(isinstance(x, theory.Predictor | theory.AnyTask) for x in (*arguments, *options.values()))
    return (theory.expand if is_ours else sp.expand)(*arguments, **options)


def names() -> dict[str, Any]:
    found = {name: getattr(sp, name) for name in _FROM_SYMPY.split()}
    for package in (theory, symbols, sparse, traces, montecarlo):
        found |= {name: getattr(package, name) for name in package.__all__}
    found |= {name: getattr(checks, name) for name in ("beats", "load", "optimal", "verify")}
    found |= {name: sp.Symbol(name, real=True) for name in "ab"} | {"sigma": published.noise}
    found |= {name: sp.MatrixSymbol(name, symbols.d, symbols.d) for name in "AH"} | {"I": sp.Identity(symbols.d)}
    return found | {"expand": _expand, "np": np, "sp": sp, "published": published, "reports": reports}


def print_prettily(shell: InteractiveShell) -> None:
    """Draw formulas and results in two dimensions, with positive terms first."""
    sp.init_printing(ip=shell, use_latex=False, pretty_printer=printers.pretty)
    assert shell.display_formatter is not None
    plain = shell.display_formatter.formatters["text/plain"]
    for kind in (theory.Expansion, theory.ExactLoss):
        plain.for_type(kind, lambda result, printer, _: printer.text(sp.pretty(result, wrap_line=False)))
