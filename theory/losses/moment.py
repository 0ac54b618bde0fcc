"""This module holds `expect`, and its result."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.algebra.expectation import definite_symbols, expectation
from theory.models import Unsupported, values
from theory.models.errors import BadInput
from theory.models.nodes import RANDOM, TOTALS
from theory.printing.behaviour import LikeExpression
from theory.printing.formula import Formula


@dataclass(frozen=True, repr=False)
class Moment(LikeExpression):
    """`expect` gives this. SymPy's functions and arithmetic take it for its `expr`.

    Attributes
    ----------
    expr : SymPy expression
        A number or a matrix.
    conditions : SymPy condition
        Where the expectation is finite, and equals `expr`.

    Examples
    --------
    >>> from theory import Gaussian, expect
    >>> t = sp.Symbol("t", real=True)
    >>> moment = expect(sp.exp(t * Gaussian("z") ** 2))
    >>> moment.conditions, moment.evaluate(t=0.375)
    (1 > 2*t, 2.0)
    """

    expr: sp.Expr
    conditions: Boolean = sp.true
    _symmetric: frozenset[sp.MatrixSymbol] = frozenset()
    _symbols: frozenset[sp.Basic] = frozenset()  # of the formula that was averaged
    _domain: Boolean = sp.true

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return super().free_symbols | self._symbols

    def __float__(self) -> float:
        return float(self.evaluate())

    @property
    def _formula(self) -> Formula:
        return replace(super()._formula, conditions=self.conditions)


def _family(z: Any) -> str:
    """Return a Gaussian's name, less the index if a sum runs over it, under any of the names that it takes there."""
    return re.sub(r"_(i\d*|'\d+|:)$", "_", z.name)


def expect(expression: sp.Expr, over: sp.Expr | Iterable[sp.Expr] | None = None) -> Moment:
    """Work out the expectation of a formula in Gaussians, in traces and determinants, for every dimension.

    It takes polynomials, exponentials of linear and quadratic forms, functions of one linear form, powers of an
    isotropic vector's length, and the first two moments of (ZᵀZ)⁻¹.

    Parameters
    ----------
    expression : SymPy expression
        A number or a matrix. A 1×1 matrix counts as a number.
    over : Gaussian or list of Gaussians, optional
        Average over these alone, and hold the others fixed.

    Returns
    -------
    Moment

    Raises
    ------
    Unsupported
        For any other formula. `montecarlo.average` estimates those.

    Examples
    --------
    >>> from theory import Gaussian
    >>> from theory.symbols import d
    >>> A, H = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("H", d, d)
    >>> x = Gaussian("x", d, covariance=H)
    >>> expect((x.T * A * x) * (x.T * x)).expr
    2*Trace(A*H**2) + Trace(A*H)*Trace(H)
    """
    if isinstance(expression, LikeExpression):
        expression = sp.sympify(expression)
    is_matrix = isinstance(expression, sp.MatrixExpr | sp.MatrixBase)
    expression = sp.S(expression) if is_matrix else values.scalar("expression", expression)
    gaussians = chosen = expression.atoms(*RANDOM)
    if over is not None:
        chosen = set(over if isinstance(over, Iterable) and not isinstance(over, sp.Basic) else [over])
    if strangers := [x for x in chosen if not isinstance(x, RANDOM)]:
        raise BadInput(f"over must be a Gaussian or a list of them, got {values.shown(strangers[0])}")
    try:
        found, conditions = expectation(expression, lambda z: _family(z) not in set(map(_family, chosen)))
    except Unsupported as error:
        raise Unsupported(f"expect has no closed form for this: {error}. montecarlo.average estimates it") from None
    if conditions == sp.false:
        raise Unsupported("an integral that this expectation needs diverges")
    symbols = expression.atoms(sp.Symbol, sp.MatrixSymbol) - gaussians - {x.args[1] for x in expression.atoms(*TOTALS)}
    covariances = [z.covariance for z in gaussians]
    domain = sp.And(*(sp.Ge(x, 0) for x in covariances if not (x.is_Matrix or x.has(sp.MatrixExpr, *RANDOM))))
    return Moment(found, conditions, frozenset(definite_symbols(covariances)), frozenset(symbols), domain)
