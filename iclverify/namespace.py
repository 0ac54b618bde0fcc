"""This module holds what the shell and `import iclverify` offer beside the packages' own names."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

import reports
import theory
from theory import published
from theory.printing import printers
from theory.symbols import d

# Not all of SymPy: its E, I, beta and gamma would turn a slip in a model into a formula.
_FROM_SYMPY = """
    Abs Derivative Determinant Eq Float Function Identity Integer Matrix MatrixSymbol Max Min N Piecewise Poly
    Rational S Sum Symbol Trace apart binomial cancel collect cos cosh det diag diff exp eye factor factorial hessian
    integrate lambdify latex limit log nsimplify nsolve ones oo pi powsimp pprint series simplify sin sinh solve sqrt
    summation symbols sympify tan tanh together trace zeros
""".split()  # noqa: SIM905
globals().update({name: getattr(sp, name) for name in _FROM_SYMPY})
__all__ = [*_FROM_SYMPY, "A", "H", "I", "a", "b", "expand", "np", "plot", "published", "reports", "sigma", "sp"]

a, b = sp.symbols("a b", real=True)
sigma = published.noise
A, H, I = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("H", d, d), sp.Identity(d)  # noqa: E741


def _has_description(*arguments: Any, **options: Any) -> bool:
    return any(isinstance(x, theory.Predictor | theory.AnyTask) for x in (*arguments, *options.values()))


def expand(*arguments: Any, **options: Any) -> Any:
    """Derive the loss of a model on a task, as `theory.expand` does, or multiply out a formula, as SymPy does."""
    return (theory.expand if _has_description(*arguments, **options) else sp.expand)(*arguments, **options)


def plot(*arguments: Any, **options: Any) -> Any:
    """Draw the loss of a model on a task, as `plot_loss` does, or a formula or a result, as SymPy's `plot` does."""
    draw: Callable[..., Any] = reports.plot_loss if _has_description(*arguments, **options) else sp.plot
    return draw(*arguments, **options)


def print_prettily(shell: Any) -> None:
    """Make an IPython shell draw formulas and results in two dimensions, with positive terms first."""
    sp.init_printing(ip=shell, use_latex=False, pretty_printer=printers.pretty)
    plain = shell.display_formatter.formatters["text/plain"]
    for kind in (theory.Expansion, theory.ExactLoss):
        plain.for_type(kind, lambda result, printer, _: printer.text(sp.pretty(result, wrap_line=False)))
