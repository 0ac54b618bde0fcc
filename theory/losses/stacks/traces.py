"""Evaluate a sum of products of traces, for explicit matrices or for matrix symbols."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy.polys.rings import PolyElement, PolyRing

from theory.algebra.rounded import DIGITS
from theory.losses.stacks.words import Traces
from theory.models import Unsupported
from theory.models.values import MatrixLike
from theory.plumbing import progress

MAX_WORK = 2 * 10**7  # products of two numbers
_MONOMIAL = 16  # how many of those a product of two monomials counts for
_BITS = 80  # that each entry keeps, where a matrix has a longer common denominator than this; a float has 53

Entries = NDArray[np.object_]  # integers or polynomials with integer coefficients


@dataclass(frozen=True)
class TraceSum:
    """Σ coefficient·Σ count·Π tr(word). The products that share a coefficient all hold the same letters."""

    terms: list[tuple[sp.Expr, dict[Traces, int]]]
    operators: Mapping[str, MatrixLike]  # by letter; a capital is the transpose of its lower-case letter
    d: sp.Expr

    def evaluate(self) -> sp.Expr:
        is_explicit = self.operators and all(isinstance(x, sp.MatrixBase) for x in self.operators.values())
        return _with_entries(self) if is_explicit else _with_matrix_symbols(self)


def _with_matrix_symbols(total: TraceSum) -> sp.Expr:
    matrices = {letter.upper(): x.T for letter, x in total.operators.items()} | dict(total.operators)

    @cache
    def trace(word: str) -> sp.Expr:
        return sp.Trace(sp.MatMul(*(matrices[x] for x in word)) if word[1:] else matrices[word]) if word else total.d

    coefficients: dict[Traces, list[sp.Expr]] = {}
    for coefficient, products in total.terms:
        for traces, count in products.items():
            coefficients.setdefault(traces, []).append(count * coefficient)
    return sp.Add(*(sp.Mul(sp.Add(*each), *map(trace, traces)) for traces, each in coefficients.items()))


def _denominator(entries: list[PolyElement]) -> tuple[int, bool]:
    """A common denominator, and whether it is only a power of 2 to round to. Floats have no short one."""
    numbers, common = [x for entry in entries for x in entry.values()], 1
    for x in numbers:
        if (common := math.lcm(common, x.denominator)).bit_length() > _BITS:
            return 2 ** (
                _BITS + max(0, *(y.denominator.bit_length() - y.numerator.bit_length() for y in numbers))
            ), True
    return common, False


def _as_integers(operators: Mapping[str, sp.MatrixBase]) -> tuple[PolyRing, dict[str, Entries], dict[str, int], bool]:
    """The ring of the entries, each matrix times a denominator, those denominators, and whether any was rounded.

    If all are diagonal, they are given by their diagonals.
    """
    diagonal = all(x.is_diagonal() for x in operators.values())
    listed = {letter: (x.diagonal() if diagonal else x).flat() for letter, x in operators.items()}
    symbolic = list({x: None for entries in listed.values() for x in entries if not x.is_Rational})
    ring, polynomials = sp.sring([*symbolic, sp.S.One], domain=sp.QQ)
    known, whole = dict(zip(symbolic, polynomials, strict=False)), ring.clone(domain=sp.ZZ)
    matrices: dict[str, Entries] = {}
    denominators: dict[str, int] = {}
    rounded = False
    for letter, entries in listed.items():
        exact = [ring(sp.QQ(x.p, x.q)) if x.is_Rational else known[x] for x in entries]
        denominator, is_long = _denominator(exact)
        scaled = np.empty(len(exact), object)
        for k, entry in enumerate(exact):
            terms = {monomial: x.numerator * denominator // x.denominator for monomial, x in entry.items()}
            scaled[k] = sum(terms.values()) if entry.is_ground else whole(terms)
        scaled = scaled if diagonal else scaled.reshape(operators[letter].shape)
        matrices |= {letter.upper(): scaled.T, letter: scaled}
        denominators |= {letter.upper(): denominator, letter: denominator}
        rounded |= is_long
    return ring, matrices, denominators, rounded


def _size(entries: Entries) -> int:
    return sum(len(x) if isinstance(x, PolyElement) else 1 for x in entries.flat)


def _with_entries(total: TraceSum) -> sp.Expr:
    """In integers, so that nothing is lost where the terms cancel."""
    ring, matrices, denominators, rounded = _as_integers(total.operators)
    sample = next(iter(matrices.values()))
    commute = sample.ndim == 1
    identity = np.ones(len(sample), object) if commute else np.eye(len(sample), dtype=object)

    @cache
    def product(word: str) -> Entries:
        if len(word) < 2:
            return matrices[word] if word else identity
        return (np.multiply if commute else np.matmul)(product(word[:-1]), matrices[word[-1]])

    @cache
    def trace(word: str) -> int | PolyElement:
        return (product(word[: len(word) // 2]) * product(word[len(word) // 2 :]).T).sum()

    terms = [(x, _with_sorted_letters(products) if commute else products) for x, products in total.terms]
    words = {word for _, products in terms for traces in products for word in traces}
    _check_work(words, sum(len(products) for _, products in terms), product)
    sums: dict[sp.Expr, PolyElement] = {}
    for coefficient, products in progress.each(terms, "terms", "traces"):
        value = sum(math.prod(map(trace, traces), start=count) for traces, count in products.items())
        number, factor = coefficient.as_coeff_Mul()
        scale = sp.QQ(number.p, number.q * math.prod(denominators[x] for x in "".join(next(iter(products)))))
        sums[factor] = sums.get(factor, ring.zero) + ring(dict(value) if isinstance(value, dict) else value) * scale
    return sp.Add(*(factor * _as_expression(x, rounded) for factor, x in sums.items()))


def _with_sorted_letters(products: dict[Traces, int]) -> dict[Traces, int]:
    merged: dict[Traces, int] = {}
    for traces, count in products.items():
        key = tuple(sorted("".join(sorted(word)) for word in traces))
        merged[key] = merged.get(key, 0) + count
    return merged


def _check_work(words: set[str], count: int, product: Callable[[str], Entries]) -> None:
    """Of `count` products of traces. It goes by ever longer pieces of the longest word, and so stays quick itself."""
    longest, identity = max(sorted(words), key=len, default=""), product("")
    halves = {half for word in words for half in (word[: len(word) // 2], word[len(word) // 2 :])}
    on_numbers = sum(len(x) > 1 for x in halves) * identity.size * len(identity) ** (identity.ndim - 1)
    for k in range(len(longest) // 2 + 1):
        terms = max(_size(product(x)) for x in (longest[:k], longest[len(longest) - k :]))
        on_symbols = _MONOMIAL * (len(words) + count) * (terms**2 // identity.size - identity.size)
        if on_numbers + on_symbols > MAX_WORK:
            raise Unsupported(
                f"the loss of this stack takes more than {MAX_WORK:,} multiplications, the limit; "
                "use smaller matrices, fewer symbols or fewer layers, or simulate"
            )


def _as_expression(polynomial: PolyElement, rounded: bool) -> sp.Expr:
    if not rounded:
        return polynomial.as_expr()
    return polynomial.set_ring(polynomial.ring.clone(domain=sp.RealField(dps=DIGITS))).as_expr()
