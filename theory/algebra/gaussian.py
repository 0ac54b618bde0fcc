"""Gaussian averages of products of bilinear forms, by Wick's theorem.

An operator is a matrix, or a scalar that stands for that multiple of I. One code path thus serves
isotropic heads with a symbolic d and explicit matrices. Matrix symbols are left to `traces.operators`,
and matrices of floats to `rounded`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import sympy as sp

from theory.algebra import operators as abstract
from theory.algebra import precisions, rounded
from theory.algebra.rounded import Rounded, any_rounded
from theory.models.values import is_zero

Operator = Any
# A random vector's name, a constant column, or a scalar: that length along the first axis.
Vector = Any

_EXACT_DIMENSION = 10**4  # past it, the exact power d/2 of a fraction has too many digits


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
        if any(vanishes(part) for part in (left, operator, right)):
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
    return Polynomial(tuple(term for polynomial in polynomials for term in polynomial.terms))


def vanishes(part: Any) -> bool:
    """As written. Asking SymPy whether long entries vanish takes longer than carrying them."""
    if isinstance(part, Rounded | sp.MatrixBase):
        return not (part.layers if isinstance(part, Rounded) else part.todok())
    return not isinstance(part, str) and is_zero(part)


@lru_cache(maxsize=1024)
def transpose(operator: Operator) -> Operator:
    if abstract.any_abstract(operator):
        return abstract.transpose(operator)
    return operator.T if operator.is_Matrix else operator


@lru_cache(maxsize=1024)
def _times(a: Operator, b: Operator, is_rounded: bool) -> Operator:
    if not is_rounded:
        return a * b
    if a.is_Matrix and b.is_Matrix:
        return rounded.matrix(a) * rounded.matrix(b)
    return rounded.matrix(a) * b if a.is_Matrix else rounded.matrix(b) * a


_abstract_product = lru_cache(maxsize=4096)(abstract.product)


def product(*operators: Operator) -> Operator:
    if abstract.any_abstract(*operators):
        return _abstract_product(operators)
    return reduce(lambda a, b: _times(a, b, any_rounded(a, b)), operators)


def add(a: Operator, b: Operator) -> Operator:
    if abstract.any_abstract(a, b):
        return abstract.add(a, b)
    if a.is_Matrix != b.is_Matrix:
        a, b = (a, b) if a.is_Matrix else (b, a)
        b *= sp.ImmutableMatrix.eye(a.rows)
    return rounded.matrix(a) + rounded.matrix(b) if any_rounded(a, b) else a + b


def constant_value(form: Form) -> sp.Expr:
    """A form of two constant vectors."""
    if abstract.any_abstract(*form):
        return abstract.constant_value(*form)
    sizes = [part.rows for part in form if part.is_Matrix]
    if not sizes:
        return form.left * form.operator * form.right
    axis = sp.ImmutableMatrix.eye(sizes[0])[:, 0]
    left, right = (x if x.is_Matrix else x * axis for x in (form.left, form.right))
    return product(left.T, product(form.operator, right)).trace()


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
        if vanishes(covariance):
            continue
        linked = product(operator, covariance)
        if _is(left, name):
            pending.append((factor * (linked.trace() if linked.is_Matrix else d * linked), rest))
        for i, other in enumerate(rest):
            for partner in _ending_in(name, other):
                joined = Form(left, product(linked, transpose(partner.operator)), partner.left)
                pending.append((factor, (*rest[:i], *rest[i + 1 :], joined)))
    return Polynomial(tuple((rounded.total(factors), forms) for forms, factors in done.items()))


def scalar(polynomial: Polynomial) -> sp.Expr:
    """The value of a polynomial with no random vector left in it."""
    return rounded.total(factor * sp.Mul(*map(constant_value, forms)) for factor, forms in polynomial.terms)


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
    if abstract.any_abstract(result) or isinstance(result, Rounded):
        return result
    if not result.is_Matrix:
        return sp.factor(result)
    return result.applyfunc(precisions.factored) if result.free_symbols else result


def _outer(first: Form, second: Form) -> Operator:
    if abstract.any_abstract(*first, *second):
        return abstract.outer(first.left, first.operator, second.left, second.operator)
    left, right = (product(form.left.T, form.operator) for form in (first, second))
    return product(left.T, right)


def _precision(Q: Operator, covariance: Operator) -> Operator:
    return add(sp.S.One, product(covariance, Q, sp.Integer(-2)))


def tilt(Q: Operator, covariance: Operator, d: sp.Expr, *, as_ratio: bool = True) -> tuple[sp.Expr, Operator]:
    """The mass and covariance of exp(xᵀQx)·N(0, Σ): det(I − 2ΣQ)^(−1/2) and (I − 2ΣQ)⁻¹Σ.

    A mass reads best as the power of a ratio, but SymPy studies each such power for a twentieth of a second.
    """
    if abstract.any_abstract(Q, covariance):
        return abstract.tilt(Q, covariance, d)
    precision = _precision(Q, covariance)
    if precision.is_Matrix:
        inverse, mass = precisions.inverse_and_mass(precision)
        return mass, product(inverse, covariance)
    ratio = precisions.reciprocal(precision)
    too_long = ratio.is_number and d.is_number and d > _EXACT_DIMENSION and ratio != 1
    base = ratio.evalf(rounded.DIGITS + len(str(d))) if too_long else ratio
    return base ** (d / 2) if as_ratio or base.is_number else (1 / base) ** (-d / 2), covariance * ratio


def margins(Q: Operator, covariance: Operator) -> list[sp.Expr]:
    """Expressions that are all positive exactly when `tilt` has a finite mass: when I − 2Σ^½QΣ^½ is definite."""
    if abstract.any_abstract(Q, covariance):
        return abstract.margins(Q, covariance)
    precision = _precision(Q, covariance)
    return precisions.margins(precision, covariance) if precision.is_Matrix else [precision]
