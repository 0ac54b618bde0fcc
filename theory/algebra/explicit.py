"""Formulas and conditions in abstract matrices, at explicit ones."""

from collections.abc import Mapping

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.pretty.pretty import PrettyPrinter
from sympy.printing.pretty.stringpict import prettyForm
from sympy.printing.str import StrPrinter

from theory.algebra import decimals
from theory.models import AnyTask, abstract, values
from theory.models.description import bind, by_name, named
from theory.models.errors import BadInput


class SmallestEigenvalue(sp.Expr):
    """Of a symmetric matrix. `SmallestEigenvalue(P) > 0` says that P is positive definite."""

    is_commutative = True
    is_real = True
    is_number = False

    def doit(self, **hints: object) -> sp.Expr:
        return self

    def _sympystr(self, printer: StrPrinter) -> str:
        return f"lambda_min({printer._print(self.args[0])})"

    def _latex(self, printer: LatexPrinter) -> str:
        return rf"\lambda_{{\min}}\left({printer._print(self.args[0])}\right)"

    def _pretty(self, printer: PrettyPrinter) -> prettyForm:
        return prettyForm(*prettyForm(*printer._print(self.args[0]).parens()).left("lambda_min"))


def _is_definite(condition: sp.Basic) -> bool:
    return (
        isinstance(condition, sp.StrictGreaterThan)
        and isinstance(condition.lhs, SmallestEigenvalue)
        and isinstance(condition.lhs.args[0], sp.MatrixBase)
        and condition.rhs == 0
    )


def _by_minors(condition: sp.StrictGreaterThan) -> sp.Basic:
    """Sylvester's criterion."""
    matrix = condition.lhs.args[0]
    return sp.And(*(abstract.determinant(matrix[:k, :k]) > 0 for k in range(1, matrix.rows + 1)))


def evaluated(expression: sp.Basic, point: Mapping[sp.Basic | str, object]) -> sp.Basic:
    """An expression or a condition with explicit matrices, and numbers, put in by name. Other symbols stay.

    Examples
    --------
    >>> d = sp.Symbol("d")
    >>> A = sp.MatrixSymbol("A", d, d)
    >>> evaluated(sp.Trace(A.T * A) / d, {A: [[1, 2], [0, 1]], d: 2})
    3
    """
    expression = sp.sympify(expression, strict=True)
    symbols = by_name(abstract.symbols_in(expression))
    for key in point:
        if isinstance(key, sp.MatrixSymbol):  # it gives d even where the expression has only d
            symbols = by_name(abstract.symbols_in(key)) | symbols
    sizes = {x.name: x for identity in expression.atoms(sp.Identity) for x in identity.rows.free_symbols}
    given = {name: x for name, x in named(point, "point").items() if name in symbols or name in sizes}
    given = abstract.checked_values(sizes | symbols, given)
    if decimals.is_worth_it(expression, given):
        return decimals.evaluated(expression, given, SmallestEigenvalue)
    result = abstract.replaced(expression, given)
    if values.is_abstract(result) or not result.has(SmallestEigenvalue):
        return result
    return result.replace(_is_definite, _by_minors)


def at_matrices(
    expression: sp.Expr, conditions: sp.Basic, task: AnyTask, known: Mapping[str, sp.Basic], point: Mapping[str, object]
) -> tuple[sp.Expr, sp.Basic, dict[str, object]]:
    """A loss and its conditions at the point's matrices and their size, and the rest of the point."""
    matrices = {name: x for name, x in known.items() if x.is_Matrix}
    if missing := [name for name in matrices if name not in point]:
        raise BadInput(f"give a value for {', '.join(missing)}")
    settled = by_name(x for matrix in matrices.values() for x in abstract.symbols_in(matrix))
    if any(values.is_array(point[name]) for name in matrices):  # an inverse is quick only if it holds no symbol
        inside = (x for node in sp.Tuple(expression, conditions).atoms(sp.MatrixExpr) for x in node.free_symbols)
        settled |= by_name(x for x in inside if x.name in point and not values.is_array(point[x.name]))
    given = abstract.checked_values(settled, {name: x for name, x in point.items() if name in settled})
    bind(task, given)  # it refuses what is no covariance
    if (left := evaluated(conditions, given)) == sp.false:
        raise BadInput(f"at these matrices the conditions do not hold: {conditions}")
    return evaluated(expression, given), left, {name: x for name, x in point.items() if name not in settled}
