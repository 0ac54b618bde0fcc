"""Gaussian averages of products of bilinear forms, by Wick's theorem.

An operator is a matrix, or a scalar that stands for that multiple of I. One code path thus serves
isotropic heads with a symbolic d and explicit matrices. Matrix symbols are left to `traces.operators`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from theory.models.values import Unsupported, dense, floats, is_singular, is_zero, symmetric_root
from theory.traces import operators as abstract

Operator = Any
# A random vector's name, a constant column, or a scalar: that length along the first axis.
Vector = Any

DIGITS = 60  # kept where numeric matrices are too large for readable fractions
_EXACT_BITS = 64
_EXACT_DIMENSION = 10**4  # past it, the exact power d/2 of a fraction has too many digits
_SYMBOLIC_SIZE = 5


class Form(NamedTuple):
    """leftᵀ·operator·right."""

    left: Vector
    operator: Operator
    right: Vector

    def flipped(self) -> "Form":
        return Form(self.right, transpose(self.operator), self.left)


@dataclass(frozen=True)
class Polynomial:
    """A sum of terms, each a scalar times a product of forms."""

    terms: tuple[tuple[sp.Expr, tuple[Form, ...]], ...] = ()

    @staticmethod
    def constant(value: Any) -> "Polynomial":
        return Polynomial(((sp.S.One * value, ()),) if value != 0 else ())

    @staticmethod
    def form(left: Vector, operator: Operator, right: Vector) -> "Polynomial":
        if any(_is_zero(part) for part in (left, operator, right)):
            return Polynomial()
        return Polynomial(((sp.S.One, (Form(left, operator, right),)),))

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return Polynomial(self.terms + other.terms)

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + other * -1

    def __mul__(self, other: Any) -> "Polynomial":
        other = other if isinstance(other, Polynomial) else Polynomial.constant(other)
        return Polynomial(tuple((a * b, f + g) for a, f in self.terms for b, g in other.terms))


def total(polynomials: Iterable[Polynomial]) -> Polynomial:
    return sum(polynomials, Polynomial())


def _is_zero(part: Any) -> bool:
    return not isinstance(part, str) and is_zero(part)


@lru_cache(maxsize=1024)
def transpose(operator: Operator) -> Operator:
    if abstract.any_abstract(operator):
        return abstract.transpose(operator)
    return operator.T if operator.is_Matrix else operator


@lru_cache(maxsize=4096)
def product(*operators: Operator) -> Operator:
    if abstract.any_abstract(*operators):
        return abstract.product(operators)
    return operators[0] if len(operators) == 1 else product(*operators[:-1]) * operators[-1]


def add(a: Operator, b: Operator) -> Operator:
    if abstract.any_abstract(a, b):
        return abstract.add(a, b)
    if a.is_Matrix == b.is_Matrix:
        return a + b
    matrix, multiple = (a, b) if a.is_Matrix else (b, a)
    return matrix + multiple * sp.ImmutableMatrix.eye(matrix.rows)


def constant_value(form: Form) -> sp.Expr:
    """A form of two constant vectors."""
    if abstract.any_abstract(*form):
        return abstract.constant_value(*form)
    sizes = [part.rows for part in form if part.is_Matrix]
    if not sizes:
        return form.left * form.operator * form.right
    axis = sp.ImmutableMatrix.eye(sizes[0])[:, 0]
    left, right = (x if x.is_Matrix else x * axis for x in (form.left, form.right))
    return (left.T * product(form.operator, right))[0, 0]


def _is(vector: Vector, name: str) -> bool:
    return isinstance(vector, str) and vector == name


def _ending_in(name: str, form: Form) -> Iterator[Form]:
    """The form with the named vector on its right, once for each place where it occurs."""
    if _is(form.right, name):
        yield form
    if _is(form.left, name):
        yield form.flipped()


def average(polynomial: Polynomial, name: str, covariance: Operator, d: sp.Expr, mean: Vector = None) -> Polynomial:
    """Integrate out the named vector, which is N(mean, covariance) in d dimensions."""
    done: dict[tuple[Form, ...], list[sp.Expr]] = {}
    pending = list(polynomial.terms)
    while pending:
        factor, forms = pending.pop()
        place = next((i for i, f in enumerate(forms) if _is(f.left, name) or _is(f.right, name)), None)
        if place is None:
            done.setdefault(forms, []).append(factor)
            continue
        left, operator, _ = next(_ending_in(name, forms[place]))
        rest = forms[:place] + forms[place + 1 :]
        if mean is not None:
            pending.append((factor, (*rest, Form(left, operator, mean))))
        if _is_zero(covariance):
            continue
        linked = product(operator, covariance)
        if _is(left, name):
            pending.append((factor * (linked.trace() if linked.is_Matrix else d * linked), rest))
        for i, other in enumerate(rest):
            for partner in _ending_in(name, other):
                joined = Form(left, product(linked, transpose(partner.operator)), partner.left)
                pending.append((factor, (*rest[:i], *rest[i + 1 :], joined)))
    return Polynomial(tuple((sp.Add(*factors), forms) for forms, factors in done.items()))


def scalar(polynomial: Polynomial) -> sp.Expr:
    """The value of a polynomial with no random vector left in it."""
    return sp.Add(*(factor * sp.Mul(*map(constant_value, forms)) for factor, forms in polynomial.terms))


def quadratic(polynomial: Polynomial, name: str) -> Operator:
    """The symmetric Q of a polynomial that is xᵀQx in the named vector. Any other vector in it is a column."""
    result = sp.S.Zero
    for factor, forms in polynomial.terms:
        factor *= sp.Mul(*(constant_value(form) for form in forms if not any(_ending_in(name, form))))
        first, second = (side for form in forms for side in _ending_in(name, form))
        operator = first.operator
        if not _is(first.left, name):  # the product of two linear forms
            operator = _outer(first, second)
        result = add(result, product(add(operator, transpose(operator)), factor / 2))
    if abstract.any_abstract(result):
        return result
    return result.applyfunc(sp.factor) if result.is_Matrix and result.free_symbols else _tidy(result)


def _outer(first: Form, second: Form) -> Operator:
    if abstract.any_abstract(*first, *second):
        return abstract.outer(first.left, first.operator, second.left, second.operator)
    return (first.left.T * first.operator).T * (second.left.T * second.operator)


def _tidy(operator: Operator) -> Operator:
    return operator if operator.is_Matrix else sp.factor(operator)


def _ratio(expression: sp.Expr) -> sp.Expr:
    """1/expression as one fraction: v²/(v² − 2), not 1/(1 − 2/v²)."""
    numerator, denominator = sp.fraction(sp.together(expression))
    return denominator / numerator


def _precision(Q: Operator, covariance: Operator) -> Operator:
    return add(sp.S.One, -2 * product(covariance, Q))


def _unwieldy(matrix: sp.MatrixBase) -> bool:
    if matrix.free_symbols:
        if matrix.rows > _SYMBOLIC_SIZE:
            raise Unsupported(
                f"expand inverts symbolic matrices up to {_SYMBOLIC_SIZE}×{_SYMBOLIC_SIZE}, or diagonal ones; "
                "give numbers with .subs, or use simulate"
            )
        return False
    entries = matrix.values()
    return not all(x.is_Rational for x in entries) or matrix.rows * max(x.q for x in entries).bit_length() > _EXACT_BITS


def _inverse_and_determinant(matrix: sp.MatrixBase) -> tuple[sp.ImmutableMatrix, sp.Expr]:
    if not _unwieldy(matrix):
        exact = DomainMatrix.from_Matrix(matrix).to_field()
        determinant = sp.factor(exact.domain.to_sympy(exact.det()))
        return sp.ImmutableMatrix(exact.inv().to_Matrix()), determinant
    with mpmath.workdps(DIGITS + 10):
        rounded = mpmath.matrix(matrix.evalf(DIGITS + 10).tolist())
        inverse = [[sp.Rational(sp.Float(x, DIGITS)) for x in row] for row in (rounded**-1).tolist()]
        return sp.ImmutableMatrix(inverse), sp.Float(mpmath.det(rounded), DIGITS)


def tilt(Q: Operator, covariance: Operator, d: sp.Expr) -> tuple[sp.Expr, Operator]:
    """The mass and covariance of exp(xᵀQx)·N(0, Σ): det(I − 2ΣQ)^(−1/2) and (I − 2ΣQ)⁻¹Σ."""
    if abstract.any_abstract(Q, covariance):
        return abstract.tilt(Q, covariance, d)
    precision = _precision(Q, covariance)
    if not precision.is_Matrix:
        ratio = _ratio(precision)
        too_long = ratio.is_number and d.is_number and d > _EXACT_DIMENSION and ratio != 1
        return (ratio.evalf(DIGITS + len(str(d))) if too_long else ratio) ** (d / 2), covariance * ratio
    if precision.is_diagonal():
        ratios = [_ratio(x) for x in precision.diagonal()]
        mass = sp.sqrt(sp.Mul(*ratios))
        return mass, product(sp.ImmutableMatrix.diag(*ratios), covariance)
    inverse, determinant = _inverse_and_determinant(precision)
    return sp.sqrt(1 / determinant), product(inverse, covariance)


def eigenvalue_sums(matrix: sp.MatrixBase) -> list[sp.Expr]:
    """The trace, …, the determinant. Real eigenvalues are all positive exactly when these are."""
    exact = DomainMatrix.from_Matrix(matrix)
    return [(-1) ** k * exact.domain.to_sympy(x) for k, x in enumerate(exact.charpoly()) if k]


def margins(Q: Operator, covariance: Operator) -> list[sp.Expr]:
    """Expressions that are all positive exactly when `tilt` has a finite mass: when I − 2Σ^½QΣ^½ is definite."""
    if abstract.any_abstract(Q, covariance):
        return abstract.margins(Q, covariance)
    precision = _precision(Q, covariance)
    if not precision.is_Matrix:
        return [precision]
    if precision.is_diagonal():
        return list(precision.diagonal())
    if _unwieldy(precision):
        if covariance.free_symbols or Q.free_symbols:  # they cancel in the product
            return [sp.Float(np.linalg.eigvals(floats(precision)).real.min())]
        root = symmetric_root(covariance, precision.rows)
        return [sp.Float(1 - 2 * np.linalg.eigvalsh(root @ dense(Q, precision.rows) @ root)[-1])]
    if covariance.free_symbols or is_singular(covariance):
        return eigenvalue_sums(precision)  # a direction without variance has the eigenvalue 1
    exact = DomainMatrix.from_Matrix(product(precision, covariance)).to_field()
    return [exact.domain.to_sympy(exact[:k, :k].det()) for k in range(1, precision.rows + 1)]  # Sylvester
