"""Traces and determinants have a normal form here. Each step is an identity of matrices of any size.

Whatever is a rational function of one matrix is written in partial fractions. Any other inverse is brought to one of
its equal forms, and absorbs the longest word of its sum wherever that stands next to it. Equal expressions can still
have different forms, so a difference that does not vanish here proves nothing.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import groupby

import sympy as sp

from theory.algebra import powers
from theory.algebra.reading import marked, read_matrix, read_scalar, tidied, tidied_matrix, written
from theory.algebra.words import (
    Definite,
    Invariant,
    Letter,
    Sum,
    Word,
    alone,
    as_sum,
    is_square_form,
    rank_of,
    rotations,
    spell,
    times,
    total,
    transposed,
)
from theory.models import Unsupported

_X = sp.Dummy("x")


def _as_function(matrix: Sum) -> sp.Expr:
    return sp.Add(*(x * _X ** (word[0].power if word else 0) for word, x in matrix.terms))


def _as_matrix(polynomial: sp.Poly, variable: Letter) -> Sum:
    return total((as_sum(variable.to_the(k)) * x for (k,), x in polynomial.terms()), variable.shape)


def _scaled(matrix: Sum) -> tuple[sp.Expr, Sum]:
    """Return the coefficient of its simplest word, and the sum divided by that."""
    scale = matrix.terms[0][1]
    return scale, Sum(tuple((word, sp.expand_mul(sp.cancel(x / scale))) for word, x in matrix.terms), matrix.shape)


def _irreducible(matrix: Sum, variable: Letter) -> tuple[sp.Expr, list[Sum]]:
    numerator, denominator = sp.fraction(sp.together(_as_function(matrix)))
    scale = 1 / denominator
    factors: list[Sum] = []
    content, parts = sp.factor_list(numerator)
    for part, count in parts:
        if not part.has(_X):
            scale *= part**count
            continue
        x, factor = _scaled(_as_matrix(sp.Poly(part, _X), variable))
        scale, factors = scale * x**count, factors + [factor] * count
    return sp.cancel(content * scale), factors


def _two_linear_factors(matrix: Sum) -> list[Sum] | None:
    """Write I + ax + by + ab·xy as (I + ax)(I + by). The query's own token gives (I − Aᵀ)(I − A)."""
    terms, (last, x) = dict(matrix.terms), matrix.terms[-1]
    if len(terms) != 4 or len(last) != 2 or terms.get(()) != 1 or not all((y,) in terms for y in last):
        return None
    if sp.cancel(terms[last[:1]] * terms[last[1:]] - x) != 0:
        return None
    return [Sum.identity(matrix.rows) + as_sum(y) * terms[y,] for y in last]


def _factors(matrix: Sum) -> tuple[sp.Expr, list[Sum]]:
    scale, parts = powers.split(matrix, fully=True)
    factors: list[Sum] = []
    for part in parts:
        if len(part.terms) == 1:
            x, found = sp.S.One, [part]
        elif variable := part.variable:
            x, found = _irreducible(part, variable)
        else:
            x, part = _scaled(part)
            found = _two_linear_factors(part) or [part]
        scale, factors = scale * x, factors + found
    return scale, factors


def _turned(matrix: Sum) -> tuple[Sum, Sum] | None:
    """Return U and V of I + UV, if VU is a simpler word."""
    if len(matrix.terms) != 2 or matrix.terms[0] != ((), 1):
        return None
    word, x = matrix.terms[1]
    turns = {k: as_sum(*word[k:], *word[:k]).terms for k in range(len(word))}
    ranks = {k: (len(terms[0][0]), rank_of(terms[0][0]), k) for k, terms in turns.items() if len(terms) == 1}
    k = min(ranks.values())[-1]
    return (alone(word[:k]) * x, alone(word[k:])) if k else None


def _inverse_of_factor(matrix: Sum) -> Sum:
    if turned := _turned(matrix):  # (I + UV)⁻¹ = I − U(I + VU)⁻¹V
        U, V = turned
        return Sum.identity(matrix.rows) - U * _inverse(Sum.identity(V.rows) + V * U) * V
    return powers.inverse(matrix)


@lru_cache(maxsize=1024)
def _inverse(matrix: Sum) -> Sum:
    scale, factors = _factors(normal_matrix(matrix))
    return times(powers.inverse(Sum.identity(matrix.rows) * scale), *map(_inverse_of_factor, reversed(factors)))


def _determinant_of_factor(matrix: Sum) -> sp.Expr:
    if turned := _turned(matrix):  # det(I + UV) = det(I + VU)
        U, V = turned
        return _determinant(Sum.identity(V.rows) + V * U)
    letter = powers.only_letter(matrix)
    if letter and isinstance(letter.base, Sum) and letter.power.is_Integer:
        return _determinant(letter.base) ** letter.power
    if len(matrix.terms) == 2 and (turned := _turned(matrix.T)):
        U, V = turned
        if len((other := Sum.identity(V.rows) + V * U).terms) == 2:
            return powers.determinant_of_factor(min(matrix, other, key=lambda x: rank_of(x.terms[1][0])))
    return powers.determinant_of_factor(matrix)


def _determinant(matrix: Sum) -> sp.Expr:
    scale, factors = _factors(normal_matrix(matrix))
    return scale**matrix.rows * sp.Mul(*map(_determinant_of_factor, factors))


@lru_cache(maxsize=4096)
def _partial_fractions(run: Word, variable: Letter) -> Sum:
    """Return the partial fractions of powers of one symbol, times inverses of its irreducible polynomials."""
    power = sum((x.power for x in run if not isinstance(x.base, Sum)), sp.S.Zero)
    whole = sp.floor(power)
    # A negative power of the symbol itself is the first of the inverses.
    inverses = [variable.to_the(min(whole, 0)), *(x for x in run if isinstance(x.base, Sum))]
    sums = (_as_function(x.base) for x in inverses[1:])
    (top, *bases), _ = sp.parallel_poly_from_expr([_X ** max(whole, 0), _X, *sums], _X, field=True)
    bottom = math.prod(base**-x.power for x, base in zip(inverses, bases, strict=True))
    parts = [_as_matrix(top // bottom, variable)]
    for x, base in zip(inverses, bases, strict=True):
        for k in range(x.power, 0):  # each step takes off the highest power of this inverse
            others = bottom // base**-k
            reciprocal, common = others.half_gcdex(base)
            if common.degree():  # as with x² − 2 and x − √2
                return alone(run)
            share = top * reciprocal % base
            top, bottom = (top - share * others) // base, bottom // base
            parts.append(_as_matrix(share, variable) * as_sum(x.to_the(k)))
    found = as_sum(variable.to_the(power - whole)) * total(parts, variable.shape)
    return Sum.of(((word, sp.cancel(x)) for word, x in found.terms), found.shape)


def _absorbed(word: Word, k: int) -> tuple[Word, Sum, Word] | None:
    """Solve P·P⁻¹ = I for the last word of P, where that follows the inverse at place k, or else precedes it."""
    letter = word[k]
    assert isinstance(letter.base, Sum)
    (lead, x), rest = letter.base.terms[-1], Sum(letter.base.terms[:-1], letter.shape)
    start, end, higher = k - len(lead), k + len(lead), as_sum(letter.to_the(letter.power + 1))
    if end < len(word) and _starts_with(word[k + 1 : end + 1], lead):
        surplus = word[end].to_the(word[end].power - lead[-1].power)
        return word[:k], (higher - as_sum(letter) * rest) * (1 / x), (surplus, *word[end + 1 :])
    if start >= 0 and _starts_with(word[start:k][::-1], lead[::-1]):
        surplus = word[start].to_the(word[start].power - lead[0].power)
        return (*word[:start], surplus), (higher - rest * as_sum(letter)) * (1 / x), word[k + 1 :]
    return None


def _starts_with(word: Word, start: Word) -> bool:
    """Say whether two words of one length agree. The last letter may have a higher power."""
    x, y = word[-1], start[-1]
    return word[:-1] == start[:-1] and (x == y or (x.has_base_of(y) and x.power / y.power > 1))


def _steps(word: Word) -> Iterator[tuple[Word, Sum, Word] | None]:
    """Yield ways to rewrite a part of the word: what comes before it, what it equals, and what comes after."""
    sums = [(k, x, x.base) for k, x in enumerate(word) if isinstance(x.base, Sum)]
    for k, x, base in sums:
        if x.power.is_Integer and _inverse(base) != alone((x.to_the(-1),)):
            yield word[:k], times(*[_inverse(base)] * -x.power), word[k + 1 :]
        if not x.power.is_Integer and normal_matrix(base) != base:
            yield word[:k], powers.power(normal_matrix(base), x.power), word[k + 1 :]
    start = 0
    for variable, letters in groupby(word, lambda x: x.variable):
        run = tuple(letters)
        if variable and len(run) > 1 and (parts := _partial_fractions(run, variable)) != alone(run):
            yield word[:start], parts, word[start + len(run) :]
        start += len(run)
    for k, x, _ in sums:
        if x.power.is_Integer and not x.variable:
            yield _absorbed(word, k)


def _rewritten(word: Word) -> Sum | None:
    """Return a word after the first step that applies, if any does."""
    step = next(filter(None, _steps(word)), None)
    if step is None:
        return None
    (before, middle, after), shape = step, alone(word).shape
    return total((spell(before + inner + after, shape) * x for inner, x in middle.terms), shape)


@lru_cache(maxsize=2**14)
def _normal_word(word: Word, shape: tuple[sp.Expr, sp.Expr]) -> Sum:
    rewritten = _rewritten(word)
    return Sum(((word, sp.S.One),), shape) if rewritten is None else normal_matrix(rewritten)


def normal_matrix(matrix: Sum) -> Sum:
    terms = total((_normal_word(word, matrix.shape) * normal_scalar(x) for word, x in matrix.terms), matrix.shape).terms
    return Sum.of(((word, sp.cancel(x) if x.is_Add else x) for word, x in terms), matrix.shape)


def _cyclic(matrix: Sum) -> sp.Expr:
    return sp.Add(*(x * _cyclic_word(word) if word else x * matrix.rows for word, x in normal_matrix(matrix).terms))


@lru_cache(maxsize=2**14)
def _cyclic_word(word: Word) -> sp.Expr:
    """Return the trace of a word in normal form, which may be rewritten across its ends."""
    commutes = word[0].variable and len({x.variable for x in word}) == 1
    for turned in () if commutes else rotations(word):
        if (joined := as_sum(*turned)) != alone(turned) or _rewritten(turned) is not None:
            return _cyclic(joined)
    return alone(word).trace()


def _inner_product(word: Word) -> sp.Expr:
    middle = normal_matrix(spell(word[1:-1], (word[0].shape[1], word[-1].shape[0])))
    return (as_sum(word[0]) * middle * as_sum(word[-1])).trace()


@lru_cache(maxsize=2**14)
def _normal_invariant(invariant: Invariant) -> sp.Expr:
    matrix = invariant.matrix
    if invariant.kind is sp.Determinant:
        return _determinant(matrix)
    if invariant.kind is not sp.Trace:
        return Invariant(invariant.kind, normal_matrix(matrix))
    # The mean of both ways round does not depend on which of them was given.
    if matrix.rows == 1 != matrix.terms[0][0][0].shape[1]:
        return (_inner_product(matrix.terms[0][0]) + _inner_product(transposed(matrix.terms[0][0]))) / 2
    return (_cyclic(matrix) + _cyclic(matrix.T)) / 2


def normal_scalar(expression: sp.Basic) -> sp.Basic:
    try:
        return expression.xreplace({x: _normal_invariant(x) for x in expression.atoms(Invariant)})
    except RecursionError:
        raise Unsupported("these inverses are nested too deeply for the normal form; give explicit matrices") from None


def normal_form(
    formula: sp.Expr, definite: Collection[sp.MatrixSymbol] = (), symmetric: Collection[sp.MatrixSymbol] = ()
) -> sp.Expr:
    """Return a number or a matrix in its normal form, with each coefficient factored."""
    known = marked(formula, definite, symmetric)
    if not known.is_Matrix:
        return written(tidied(normal_scalar(read_scalar(known))))
    return written(tidied_matrix(normal_matrix(read_matrix(known))))


def shortened(expression: sp.Expr, symmetric: Collection[sp.MatrixSymbol]) -> sp.Expr:
    """Return a formula's normal form, if that is shorter."""
    if not expression.has(sp.MatrixSymbol):
        return expression
    return min(expression, normal_form(expression, symmetric), key=lambda x: len(str(x)))


def _is_root_of_reciprocal(x: sp.Basic) -> bool:
    return bool(x.is_Pow and x.base.is_Pow and x.base.exp == -1 and isinstance(x.base.base, Invariant))


def _sign(invariant: Invariant) -> str:
    """Return what is known of a trace's sign: tr(U·P·Uᵀ·Q) ≥ 0 for definite P and Q, which may be absent."""
    (word, _), *others = invariant.matrix.terms
    if others or invariant.kind not in (sp.Trace, sp.Determinant):
        return "real"
    if len(word) <= 2 and all(isinstance(x.base, Definite) for x in word):
        return "positive"
    turns = rotations(word) if invariant.kind is sp.Trace else ()
    is_square = any(is_square_form(x) or (is_square_form(x[:1]) and is_square_form(x[1:])) for x in turns)
    return "nonnegative" if is_square else "real"


def as_scalars(
    expressions: Iterable[sp.Basic],
    symmetric: Collection[sp.MatrixSymbol] = (),
    definite: Collection[sp.MatrixSymbol] = (),
) -> tuple[list[sp.Basic], dict[sp.Symbol, sp.Expr]]:
    """Return the expressions with a new real symbol for each distinct trace or determinant, and what those mean.

    A difference that is 0 in those symbols is 0 for all matrices of every size, wherever the inverses in it exist and
    its roots are real. `symmetric` are the symbols that equal their transposes, and
    `definite` those of them that are positive definite. A new symbol knows if it cannot be negative.

    Examples
    --------
    >>> d = sp.Symbol("d")
    >>> A, I = sp.MatrixSymbol("A", d, d), sp.Identity(d)
    >>> (left, right), meanings = as_scalars([sp.Determinant(I - A * A.T), sp.Determinant(I - A.T * A)])
    >>> left - right, meanings[left]
    (0, Determinant(I - A.T*A))
    """
    forms = [normal_scalar(read_scalar(marked(sp.sympify(x, strict=True), definite, symmetric))) for x in expressions]
    forms = [x.replace(_is_root_of_reciprocal, lambda root: root.base.base**-root.exp) for x in forms]
    invariants = sorted({x for form in forms for x in form.atoms(Invariant)}, key=lambda x: x.name)
    symbols = {x: sp.Dummy(f"{x.kind.__name__}{k}", **{_sign(x): True}) for k, x in enumerate(invariants)}
    return [x.xreplace(symbols) for x in forms], {symbol: written(x) for x, symbol in symbols.items()}
