"""Formulas are derived in words, and numbers go in once, at the end. This module puts them in.

A matrix is held as a scalar times an array, so that denominators stay outside. The array is exact, unless its
fractions would grow too long, as those of large matrices of floats do. Then it is made of FLINT's balls.
"""

import contextlib
import math
import operator
from collections.abc import Mapping
from functools import cache, reduce
from typing import Any

import flint
import mpmath
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from theory.algebra import balls
from theory.algebra.words import Invariant, Symmetric, spelt_out
from theory.models import AnyTask, Unsupported, abstract, values
from theory.models.description import bind, by_name, named
from theory.models.errors import BadInput
from theory.models.nodes import TOTALS, GaussianNumber, Selector, SmallestEigenvalue, members_in

DIGITS = abstract.DIGITS
MAX_PRODUCTS = 40_000  # of terms in the symbols of explicit matrices, which take some seconds
_CARRIED_BITS = 576
_TRUSTED_BITS = 360  # of those. A sum that cancels them all is 0
_EXACT_BITS = 4000  # of a matrix's size times its common denominator
_SYMBOLIC_INVERSE = {1: 100, 2: 100, 3: 12, 4: 4, 5: 2}  # by size, how many symbols a full matrix may hold

Scaled = tuple[sp.Expr, Any]  # a scalar, and a DomainMatrix or an arb_mat


class _OtherArithmetic(Exception):
    """Balls have met a symbol, or fractions an irrational root."""


def _is_long(matrix: sp.MatrixBase) -> bool:
    common = 1
    for x in matrix.values():
        common = math.lcm(common, x.q) if x.is_Rational else common
        if x.is_Float or common.bit_length() * matrix.rows > _EXACT_BITS:
            return True
    return False


def _ball(number: sp.Expr) -> Any:
    if not number.is_number:
        raise _OtherArithmetic
    if number.is_Float:
        return balls.ball_of(number, min(number._prec, _TRUSTED_BITS))
    return balls.ball_of(number if number.is_Rational else number.evalf(_CARRIED_BITS // 3))


def _as_float(ball: Any) -> sp.Expr:
    return balls.middle(ball, _CARRIED_BITS)


def _sum(parts: list[sp.Expr]) -> sp.Expr:
    """Add up, without the terms that are only what rounding leaves of a 0."""
    terms = (term.as_coeff_Mul() for x in parts for term in sp.Add.make_args(x))
    sizes = {rest: x for x, rest in terms if x.is_Float}
    total = sp.Add(*parts)
    if not sizes:
        return total
    left = total.as_coefficients_dict().items()
    return sp.Add(*(x * rest for rest, x in left if abs(x) * 2**_TRUSTED_BITS > abs(sizes.get(rest, 0))))


def _term_count(array: DomainMatrix) -> int:
    return sum(len(x) if array.domain.is_PolynomialRing else 1 for x in array.iter_values())


def _check_invertible(array: DomainMatrix) -> None:
    size, count = array.shape[0], len(getattr(array.domain, "symbols", ()))
    if count > _SYMBOLIC_INVERSE.get(size, 0) and not array.is_diagonal:
        raise Unsupported(
            f"the inverse of a full {size}×{size} matrix with {count} symbols is too long to write out; "
            "give numbers with .subs, write the matrix as sp.MatrixSymbol, or use simulate"
        )


def eigenvalue_sums(matrix: sp.MatrixBase) -> list[sp.Expr]:
    """List expressions that are all positive exactly when real eigenvalues are: the trace, …, the determinant."""
    if matrix.is_diagonal():
        return list(dict.fromkeys(matrix.diagonal()))
    exact = DomainMatrix.from_Matrix(matrix)
    return [(-1) ** k * exact.domain.to_sympy(x) for k, x in enumerate(exact.charpoly()) if k]


class _Evaluator:
    """This works out the matrices of a formula at one point, and remembers every product on the way."""

    def __init__(self, given: Mapping[str, sp.Expr], in_balls: bool, has_symbols: bool) -> None:
        self.given, self.in_balls, self.has_symbols = given, in_balls, has_symbols
        self.matrix, self.product, self.scalar = cache(self._matrix), cache(self._product), cache(self._scalar)
        self.flat, self.work = cache(self._flat), 0

    def _held(self, matrix: sp.MatrixBase) -> Scaled:
        if self.in_balls:
            return sp.S.One, flint.arb_mat(matrix.rows, matrix.cols, [_ball(x) for x in matrix])
        field = DomainMatrix.from_Matrix(matrix, fmt="sparse" if matrix.is_diagonal() else "dense").to_field()
        scale, whole = field.clear_denoms(convert=True) if field.domain.has_assoc_Ring else (None, field)
        return sp.S.One if scale is None else 1 / scale.to_sympy(), whole

    def explicit(self, node: sp.MatrixExpr) -> sp.Matrix:
        """Give a mutable matrix, which SymPy makes many times as quickly as one that can stand in a formula."""
        scale, array = self.matrix(node)
        if self.in_balls:
            return sp.Matrix(array.nrows(), array.ncols(), [scale * _as_float(x) for x in array.entries()])
        return array.to_Matrix() * scale

    def _product(self, factors: tuple[sp.MatrixExpr, ...]) -> Scaled:
        if len(factors) == 1:
            return self.matrix(factors[0])
        half = len(factors) // 2
        return self._times(self.product(factors[:half]), self.product(factors[half:]))

    def _times(self, first: Scaled, second: Scaled) -> Scaled:
        (a, left), (b, right) = first, second
        if not self.in_balls and (left.domain.is_Composite or right.domain.is_Composite):
            self.work += _term_count(left) * _term_count(right) // left.shape[1]
        if self.work > MAX_PRODUCTS:
            raise Unsupported(
                f"these matrices hold too many symbols: they need more than {MAX_PRODUCTS:,} products of terms, the "
                "limit; give numbers with .subs, write a matrix as sp.MatrixSymbol, or use simulate"
            )
        return a * b, left * right

    def _inverse(self, node: sp.MatrixExpr) -> Scaled:
        if self._determinant(node) == 0:
            raise BadInput(f"at these values the matrix {node} is singular, so it has no inverse")
        scale, array = self.matrix(node)
        if self.in_balls:
            return 1 / scale, array.inv()
        if array.is_diagonal:
            return self._held(self.explicit(node).applyfunc(lambda x: x and 1 / x))
        adjugate, determinant = array.adj_det()
        return 1 / (scale * array.domain.to_sympy(determinant)), adjugate

    def _determinant(self, node: sp.MatrixExpr) -> sp.Expr:
        scale, array = self.matrix(node)
        if self.in_balls:
            return scale ** array.nrows() * _as_float(array.det())
        if array.is_diagonal:  # a sparse array's own diagonal leaves out its zeros
            return sp.Mul(*map(sp.factor, self.explicit(node).diagonal()))
        _check_invertible(array)
        return (-scale) ** array.shape[0] * array.domain.to_sympy(array.charpoly()[-1])

    def _matrix(self, node: sp.MatrixExpr) -> Scaled:
        if node.is_MatMul:
            scale, factors = node.as_coeff_matrices()
            inner, array = self.product(tuple(factors))
            return self.scalar(scale) * inner, array
        if node.is_MatAdd and self.in_balls:
            return sp.S.One, reduce(operator.add, (array * _ball(x) for x, array in map(self.matrix, node.args)))
        if node.is_MatAdd:
            return self._held(reduce(operator.add, map(self.explicit, node.args)))
        if isinstance(node, sp.Transpose):
            scale, array = self.matrix(node.arg)
            return scale, array.transpose()
        if not isinstance(node, sp.MatPow):
            return self._held(abstract.replaced(node, self.given))
        if not (exponent := self.scalar(node.exp)).is_Integer or exponent == 0:
            root = abstract.explicit_power(self.explicit(node.base), exponent)
            if root.has(sp.Float) and not (self.in_balls or self.has_symbols):
                raise _OtherArithmetic
            return self._held(root)
        scale, array = self.matrix(node.base) if exponent > 0 else self._inverse(node.base)
        return scale ** abs(exponent), array ** int(abs(exponent))

    def _flat(self, factors: tuple[sp.MatrixExpr, ...], is_row: bool) -> Scaled:
        """Lay out the entries of a product in a row, or those of its transpose in a column."""
        scale, array = self.product(factors)
        array = array if is_row else array.transpose()
        if self.in_balls:
            row = flint.arb_mat([array.entries()])
        else:
            rows, cols = array.shape
            entries = {(0, i * cols + j): x for (i, j), x in array.to_dok().items()}
            row = DomainMatrix.from_dok(entries, (1, rows * cols), array.domain)
        return scale, row if is_row else row.transpose()

    def _trace(self, node: sp.MatrixExpr) -> sp.Expr:
        """Take a product's trace as the inner product of its halves, which many words share."""
        if node.is_MatMul and (half := len(node.args) // 2) and all(x.is_Matrix for x in node.args):
            scale, array = self._times(self.flat(node.args[:half], True), self.flat(node.args[half:], False))
        else:
            scale, array = self.matrix(node)
        return scale * (
            _as_float(array.trace())
            if self.in_balls
            else array.domain.to_sympy(sum(array.diagonal(), array.domain.zero))
        )

    def _least_eigenvalue(self, node: sp.MatrixExpr) -> sp.Expr:
        if (matrix := self.explicit(node)).is_diagonal():
            return sp.Min(*matrix.diagonal())
        if matrix.free_symbols:
            return SmallestEigenvalue(sp.S(matrix))
        context = mpmath.mp.clone()
        context.dps = 2 * DIGITS
        spectrum = context.eig(context.matrix(matrix.evalf(context.dps).tolist()), right=False)
        return sp.Float(min(x.real for x in spectrum)._mpf_, DIGITS)

    def _is_definite(self, node: sp.MatrixExpr) -> sp.Basic:
        scale, array = self.matrix(node)
        if not self.in_balls:
            _check_invertible(array)
        if not (self.in_balls and scale.is_number):
            return sp.And(*(x > 0 for x in eigenvalue_sums(self.explicit(node))))
        return sp.S(all(x * (-1) ** k > 0 for k, x in enumerate((array * _ball(scale)).charpoly().coeffs()[::-1])))

    def is_explicit(self, node: sp.Basic) -> bool:
        """Say whether every matrix in a formula has entries at this point."""
        if isinstance(node, sp.MatrixSymbol):
            return isinstance(self.given.get(node.name), sp.MatrixBase)
        if isinstance(node, sp.Identity | sp.ZeroMatrix | sp.OneMatrix | Selector):
            return all(abstract.replaced(sp.S(x), self.given).is_Integer for x in node.shape)
        return all(map(self.is_explicit, node.args))

    def _scalar(self, node: sp.Basic) -> sp.Basic:
        if isinstance(node, Invariant | sp.Rel) and node.has(Invariant):  # a whole formula is slow to spell out
            return self.scalar(spelt_out(node))
        is_definite = (
            isinstance(node, sp.StrictGreaterThan) and isinstance(node.lhs, SmallestEigenvalue) and node.rhs == 0
        )
        rules = {sp.Trace: self._trace, sp.Determinant: self._determinant, SmallestEigenvalue: self._least_eigenvalue}
        if is_definite and self.is_explicit(node):
            return self._is_definite(node.lhs.args[0])
        if type(node) in rules and self.is_explicit(node):
            return rules[type(node)](node.args[0])
        if values.is_abstract(node) and self.is_explicit(node):
            return sp.S(self.explicit(node))
        if not node.args or any(x.is_Matrix for x in (node, *node.args)):
            return abstract.replaced(node, self.given)
        parts = list(map(self.scalar, node.args))
        if node.is_Pow and not parts[1].is_Integer and parts[0].is_Rational and parts[0].q.bit_length() > 4 * DIGITS:
            parts[0] = sp.Float(parts[0], precision=_CARRIED_BITS)  # SymPy would try to factor it
        if node.is_Add:
            return _sum(parts)
        is_product_of_numbers = node.is_Mul and all(x.is_Number for x in parts)  # `Mul` would ask much about each
        return math.prod(parts) if is_product_of_numbers else node.func(*parts)


def put(expression: sp.Basic, given: Mapping[str, sp.Expr]) -> Any:
    """Put checked values in by name. Where they had to be rounded, the result has 60 digits."""
    matrices = [x for x in given.values() if isinstance(x, sp.MatrixBase)]
    exact, in_balls, with_symbols = (False, False), (True, False), (False, True)
    with balls.precision(_CARRIED_BITS):
        for attempt in (in_balls, with_symbols) if any(map(_is_long, matrices)) else (exact, in_balls, with_symbols):
            with contextlib.suppress(_OtherArithmetic):
                result = _Evaluator(given, *attempt).scalar(expression)
                break
    return result.xreplace({x: sp.Float(x, DIGITS) for x in result.atoms(sp.Float) if x._prec > 4 * DIGITS})


def lettered(expression: Any, given: dict[str, sp.Expr]) -> Any:
    """Give each explicit matrix in a formula a letter, which is noted in `given`. Equal matrices get the same one.

    A letter stands for something fixed. So a matrix whose entries may be random, or vary in a sum, is taken apart.
    """
    whole = sp.Tuple(expression)  # an explicit matrix itself would look only at its entries
    summed = [y for x in whole.atoms(*TOTALS) for y in (x.args[1], *members_in(x.body, x.args[1]))]

    def letter(matrix: sp.ImmutableMatrix) -> sp.MatrixExpr:
        if not (entries := matrix.values()):
            return sp.ZeroMatrix(*matrix.shape)
        if matrix.free_symbols and matrix.has(sp.MatrixSymbol, GaussianNumber, *summed):
            units = ((x, sp.ImmutableSparseMatrix(*matrix.shape, {place: 1})) for place, x in matrix.todok().items())
            return sp.MatAdd(*(x * letter(sp.ImmutableMatrix(unit)) for x, unit in units))
        if matrix.is_square and not values.plainest(matrix).is_Matrix:
            return entries[0] * sp.Identity(matrix.rows)
        shares = {x.as_independent(*x.free_symbols, as_Add=False)[1] for x in entries} if matrix.free_symbols else ()
        scale = next(iter(shares)) if len(shares) == 1 else sp.S.One  # which then stays a symbol in the derivation
        matrix = matrix if scale == 1 else matrix / scale
        name = next((name for name, x in given.items() if x == matrix), f"#{len(given)}")
        given[name] = matrix
        return scale * (Symmetric if matrix == matrix.T else sp.MatrixSymbol)(name, *matrix.shape)

    matrices = sorted(whole.atoms(sp.ImmutableMatrix), key=lambda x: (x.shape, str(x[:2])))
    return whole.xreplace({x: letter(x) for x in matrices})[0]


def evaluated(expression: sp.Basic, point: Mapping[sp.Basic | str, object]) -> Any:
    """Put explicit matrices, and numbers, into a formula or a condition by name. Other symbols stay.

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
    given = {name: x for name, x in named(point, "point").items() if name in symbols}
    return put(expression, abstract.checked_values(symbols, given))


def at_matrices(
    expression: sp.Expr,
    conditions: sp.Basic,
    task: AnyTask | None,
    known: Mapping[str, sp.Basic],
    point: Mapping[str, object],
) -> tuple[sp.Expr, sp.Basic, dict[str, object]]:
    """Return a loss and its conditions at the point's matrices and their size, and the rest of the point."""
    matrices = [x for x in known.values() if x.is_Matrix]
    if missing := [x.name for x in matrices if x.name not in point]:
        raise BadInput(f"give a value for {', '.join(missing)}")
    settled = by_name(x for matrix in matrices for x in abstract.symbols_in(matrix))
    # An inverse is quick only if it holds no symbol.
    inside = (x for node in sp.Tuple(expression, conditions).atoms(sp.MatrixExpr) for x in node.free_symbols)
    settled |= by_name(x for x in inside if not values.is_array(point.get(x.name, [])))
    given = abstract.checked_values(settled, {name: x for name, x in point.items() if name in settled})
    if task is not None:
        bind(task, given)  # it refuses what is no covariance
    if (left := evaluated(conditions, given)) == sp.false:
        raise BadInput(f"at these matrices the conditions do not hold: {conditions}")
    return evaluated(expression, given), left, {name: x for name, x in point.items() if name not in settled}
