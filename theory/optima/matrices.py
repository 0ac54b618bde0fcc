"""Minimise over matrix symbols in closed form, one after another.

A loss that is quadratic in a matrix X is convex in it, so it is least where its gradient vanishes. That equation reads
Σ L·X·R = T, where T may hold traces that are linear in X. It is solved where the sum is one product P·X·Q, where all in
it commutes, and where all in it are numbers.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from theory.algebra import calculus, powers
from theory.algebra.normal import normal_matrix, normal_scalar
from theory.algebra.reading import marked, read_matrix, read_scalar, tidied, written
from theory.algebra.words import Invariant, Sum, Word, spell, spelt_out, total
from theory.losses.setting import covariance_symbols
from theory.models import Unsupported, abstract, values
from theory.optima.objective import Objective, Point

MAX_FULL = 32
MAX_SYMBOLIC = 3


class _Term(NamedTuple):
    left: Sum
    right: Sum
    is_transposed: bool


def _count(word: Word, x: sp.MatrixSymbol) -> int:
    """Return a word's degree in x, or more than 1 if it holds x in any other way."""
    return sum(1 if (letter.base, letter.power) == (x, 1) else 2 for letter in word if letter.written.has(x))


def _traces(gradient: Sum, x: sp.MatrixSymbol) -> list[Invariant] | None:
    """Return the traces in a gradient that hold x, or None unless it is linear in x."""
    found = [t for t in sp.Tuple(*(scale for _, scale in gradient.terms)).atoms(Invariant) if t.meaning.has(x)]
    if any(t.kind is not sp.Trace or _count(t.matrix.terms[0][0], x) > 1 for t in found):
        return None
    for word, scale in gradient.terms:
        is_linear = not any(scale.diff(t).has(*found) for t in found)
        if not is_linear or _count(word, x) + scale.has(*found) > 1:
            return None
    return found


def _merged(matrix: Sum) -> Sum:
    """Return the sum as one explicit matrix, if it holds no matrix symbol."""
    is_explicit = any(word for word, _ in matrix.terms) and not matrix.written.has(sp.MatrixSymbol)
    if not is_explicit:
        return matrix
    return read_matrix(abstract.replaced(matrix.written, {}).applyfunc(sp.cancel))


def _normalised(matrix: Sum) -> tuple[sp.Expr, Sum]:
    """Return a scale, and the matrix over it, which is the same for all its multiples."""
    matrix = _merged(matrix)
    word, scale = matrix.terms[0] if matrix.terms else ((), sp.S.One)
    if word and word[0].is_explicit and len(word) == len(matrix.terms) == 1:
        scale *= next(x for x in word[0].explicit if x != 0)
    return scale, _merged(Sum.of(((word, sp.cancel(x / scale)) for word, x in matrix.terms), matrix.shape))


def _is_regular(matrix: Sum) -> bool:
    """Tell whether a semidefinite matrix has an inverse for general values of its symbols, and that is affordable."""

    def has_inverse(letter: sp.MatrixExpr) -> bool:
        if not isinstance(letter, sp.MatrixBase):
            return bool(letter.rows == letter.cols)
        if letter.is_diagonal():
            return letter.is_square and all(letter.diagonal())
        is_small = letter.is_square and letter.rows <= (MAX_SYMBOLIC if letter.free_symbols else MAX_FULL)
        return is_small and sp.cancel(abstract.determinant(letter)) != 0

    return any(all(has_inverse(letter.written) for letter in word) for word, _ in matrix.terms)


def _quotient(left: Sum, right: Sum, own: Collection[sp.Symbol]) -> Sum:
    """Return left⁻¹·right, without a factor that they share, and with the model's own symbols outside the inverse."""
    is_plain = len(right.terms) == 1 and not right.terms[0][1].has(Invariant, sp.Dummy)
    scale = 1 / right.terms[0][1] if is_plain else sp.S.One
    common = sp.factor_terms(sp.Add(*(x * scale * sp.Dummy() for _, x in left.terms)))
    scale /= sp.Mul(*(x for x in sp.Mul.make_args(common) if x.free_symbols and x.free_symbols <= set(own)))
    left = Sum.of(((word, sp.cancel(x * scale)) for word, x in left.terms), left.shape)
    found = _merged(powers.inverse(_merged(left)) * (right * scale))
    return min(found, normal_matrix(found), key=lambda x: len(x.name)) if len(found.terms) > 1 else found


def _candidates(terms: Sequence[_Term], target: Sum, own: Collection[sp.Symbol]) -> Iterator[tuple[Sum, bool]]:
    """Yield solutions of the equation, each with whether it is sure to be one."""
    lefts: dict[Sum, list[Sum]] = {}
    for term in terms:
        scale, right = _normalised(term.right)
        lefts.setdefault(right, []).append(term.left * scale)
    sides = {right: _normalised(total(parts, parts[0].shape)) for right, parts in lefts.items()}
    is_plain = not any(term.is_transposed for term in terms)
    if is_plain and len(shared := {left for _, left in sides.values()}) == 1:
        size = target.shape[1]
        scale, Q = _normalised(total((right * scale for right, (scale, _) in sides.items()), (size, size)))
        if _is_regular(P := shared.pop() * scale) and _is_regular(Q):
            yield _quotient(P, _merged(normal_matrix(target * powers.inverse(Q))), own), True
    if target.rows == target.shape[1] and _is_regular(P := _merged(total((x * y for x, y, _ in terms), target.shape))):
        yield _quotient(P, target, own), False
    parts = [target, *(side for term in terms for side in term[:2])]
    if is_plain and not any(x.written.free_symbols or not x.rows.is_number or x.rows > MAX_FULL for x in parts):
        T, *sides_ = (values.floats(abstract.replaced(x.written, {})) for x in parts)
        system = sum(np.kron(left, right.T) for left, right in zip(sides_[::2], sides_[1::2], strict=True))
        if np.linalg.matrix_rank(system) == T.size:
            yield read_matrix(sp.ImmutableMatrix(np.linalg.solve(system, T.ravel()).reshape(T.shape))), True


def put_in(expression: sp.Basic, point: Point) -> sp.Basic:
    """Return a scalar with invariants, or a matrix, at matrices that may be abstract. Its kind stays."""
    found = spelt_out(expression).xreplace(point)
    return read_matrix(found) if found.is_Matrix else read_scalar(found)


def _guesses(terms: Sequence[_Term], target: Sum) -> Iterator[tuple[Sum, bool]]:
    """Yield solutions that need no inverse: 0, or the vector that the target's words end with."""
    if any(_is_regular(term.left) and _is_regular(term.right) for term in terms):
        last = [word[-1:] for word, _ in target.terms[:1] if target.rows != target.shape[1]]
        yield total((spell(word, target.shape) for word in last), target.shape), False


def _is_entangled(terms: Sequence[_Term], others: Sequence[sp.MatrixSymbol]) -> bool:
    """Tell whether other variables stand in the sum but for common factors. Its inverse would then swell the rest."""
    sides = [(u + w, scale) for term in terms for u, scale in term.left.terms for w, _ in term.right.terms]
    letters = {tuple(letter for letter in word if letter.written.has(*others)) for word, _ in sides}
    return len(letters) > 1 or any(spelt_out(scale).has(*others) for _, scale in sides)


def _vertex(
    gradient: Sum, x: sp.MatrixSymbol, others: Sequence[sp.MatrixSymbol], own: Collection[sp.Symbol]
) -> Sum | None:
    """Return where a gradient that is linear in x vanishes, if that is one point and has a closed form."""
    if (traces := _traces(gradient, x)) is None:
        return None
    terms, rest = [], []
    for word, scale in gradient.terms:
        k = next((k for k, letter in enumerate(word) if letter.base == x), None)
        if k is None:
            rest.append((word, -scale))
        else:
            left, right = (gradient.rows, word[k].shape[0]), (word[k].shape[1], gradient.shape[1])
            terms.append(_Term(spell(word[:k], left) * scale, spell(word[k + 1 :], right), word[k].is_transposed))
    unknowns = {t: sp.Dummy(real=True) for t in traces}
    target = Sum.of(((word, scale.xreplace(unknowns)) for word, scale in rest), gradient.shape)
    target, is_hard = _merged(target), not terms or _is_entangled(terms, others)
    for found, is_sure in _guesses(terms, target) if is_hard else _candidates(terms, target, own):
        equations = [sp.expand(put_in(t, {x: found.written}) - y) for t, y in unknowns.items()]
        for row in sp.linsolve(equations, list(unknowns.values())) if traces else [()]:
            found = read_matrix(found.written.xreplace(dict(zip(unknowns.values(), map(spelt_out, row), strict=True))))
            is_one_point = not found.written.has(*unknowns.values())
            if is_one_point and (is_sure or vanishes(put_in(gradient.written, {x: found.written}))):
                return found
    return None


def vanishes(matrix: Sum) -> bool:
    return _merged(normal_matrix(matrix)).is_zero_matrix


def gradient_of(objective: Objective, expression: sp.Expr, x: sp.MatrixSymbol) -> Sum:
    symmetric = covariance_symbols(objective.task)
    return read_matrix(marked(calculus.derivative(written(expression), x, symmetric), symmetric))


def eliminated(objective: Objective, variables: Sequence[sp.MatrixSymbol]) -> tuple[Point, Objective] | None:
    """Return the best matrices, by any scalars, and the objective that is left.

    Those that do not matter are left out.
    """
    goal = next((x.expr for x in objective.goals if spelt_out(x.expr).has(*variables)), None) if variables else None
    if goal is None:
        return {}, objective
    for x in sorted((x for x in variables if spelt_out(goal).has(x)), key=lambda x: x.rows == x.cols):  # vectors first
        try:
            gradient = gradient_of(objective, goal, x)
        except Unsupported:
            continue
        others = [y for y in variables if y != x]
        if (best := _vertex(gradient, x, others, objective.model.free_symbols - objective.task.free_symbols)) is None:
            continue
        smaller, origin = objective.at({x: best.written}), {x: sp.ZeroMatrix(*x.shape)}
        if objective.formula is not None:  # a parabola's least value is its constant, plus half of its linear term
            least = put_in(goal, origin) + (put_in(gradient.written, origin).T * best).trace() / 2
            smaller = replace(smaller, formula=tidied(normal_scalar(least) if spelt_out(least).has(*others) else least))
        if found := eliminated(smaller, others):
            return {x: put_in(best.written, found[0]).written} | found[0], found[1]
    return None
