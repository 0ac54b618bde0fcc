"""Minimise over matrix symbols in closed form, one after another.

A loss that is quadratic in a matrix X is convex in it, so it is least where its gradient vanishes. That equation reads
Σ L·X·R = T, where T may hold traces that are linear in X. It is solved where the sum is one product P·X·Q, where all in
it commutes, and where all in it are numbers.
"""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from theory.algebra import calculus, powers
from theory.algebra.normal import normal_matrix, normal_scalar
from theory.algebra.reading import marked, read_matrix, read_scalar, tidied, written
from theory.algebra.words import Invariant, Sum, spell, spelt_out, total
from theory.losses.setting import covariance_symbols
from theory.models import Unsupported, abstract, values
from theory.optima.objective import FLAT, Objective, Point

MAX_FULL = 32
MAX_SYMBOLIC = 3


class _Term(NamedTuple):
    left: Sum
    right: Sum
    is_transposed: bool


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


def _put_in(expression: sp.Basic, point: Point) -> sp.Basic:
    """Return a scalar with invariants, or a matrix, at matrices that may be abstract. Its kind stays."""
    found = spelt_out(expression).xreplace(point)
    return read_matrix(found) if found.is_Matrix else read_scalar(found)


def _is_entangled(terms: Sequence[_Term], others: Sequence[sp.MatrixSymbol]) -> bool:
    """Tell whether other variables stand in the sum but for common factors. Its inverse would then swell the rest."""
    sides = [(u + w, scale) for term in terms for u, scale in term.left.terms for w, _ in term.right.terms]
    letters = {tuple(letter for letter in word if letter.written.has(*others)) for word, _ in sides}
    return len(letters) > 1 or any(spelt_out(scale).has(*others) for _, scale in sides)


def _vertex(
    gradient: Sum, x: sp.MatrixSymbol, others: Sequence[sp.MatrixSymbol], own: Collection[sp.Symbol]
) -> Sum | None:
    """Return where the gradient of a formula of degree 2 in x vanishes, if that is one point and has a closed form."""
    terms, rest = [], []
    for word, scale in gradient.terms:
        k = next((k for k, letter in enumerate(word) if x in letter.symbols), None)
        if k is None:
            rest.append((word, -scale))
        elif (word[k].base, word[k].power) != (x, 1) or any(x in letter.symbols for letter in word[k + 1 :]):
            return None  # an inverse has hidden a higher power
        else:
            left, right = (gradient.rows, word[k].shape[0]), (word[k].shape[1], gradient.shape[1])
            terms.append(_Term(spell(word[:k], left) * scale, spell(word[k + 1 :], right), word[k].is_transposed))
    unknowns = {t: sp.Dummy(real=True) for _, scale in rest for t in scale.atoms(Invariant) if x in t.letters}
    target = _merged(Sum.of(((word, scale.xreplace(unknowns)) for word, scale in rest), gradient.shape))
    is_hard = not terms or _is_entangled(terms, others)  # then only 0 is tried, which needs no inverse
    if is_hard and not any(_is_regular(term.left) and _is_regular(term.right) for term in terms):
        return None
    for found, is_sure in [(target * 0, False)] if is_hard else _candidates(terms, target, own):
        equations = [sp.expand(_put_in(t, {x: found.written}) - y) for t, y in unknowns.items()]
        for row in sp.linsolve(equations, list(unknowns.values())) if unknowns else [()]:
            best = found.written.xreplace(dict(zip(unknowns.values(), map(spelt_out, row), strict=True)))
            if best.has(*unknowns.values()):
                continue
            if is_sure or _merged(normal_matrix(_put_in(gradient.written, {x: best}))).is_zero_matrix:
                return read_matrix(best)
    return None


def eliminated(objective: Objective, variables: Sequence[sp.MatrixSymbol]) -> tuple[Point, Objective]:
    """Return the best matrices, by any scalars, and the objective that is left. Those that do not matter get I or 0."""
    if not variables:
        return {}, objective
    goal = next((x.expr for x in objective.goals if spelt_out(x.expr).has(*variables)), None)
    if goal is None:
        idle = {x: sp.Identity(x.rows) if x.rows == x.cols else sp.ZeroMatrix(*x.shape) for x in variables}
        return idle, replace(objective.at(idle), note=FLAT)
    plain, symmetric = written(goal), covariance_symbols(objective.task)
    for x in sorted(filter(plain.has, variables), key=lambda x: x.rows == x.cols):  # vectors first
        if not calculus.is_quadratic(plain, [x]):
            continue
        gradient = read_matrix(marked(calculus.derivative(plain, x, symmetric), symmetric))
        others = [y for y in variables if y != x]
        if (best := _vertex(gradient, x, others, objective.model.free_symbols - objective.task.free_symbols)) is None:
            continue
        smaller, origin = objective.at({x: best.written}), {x: sp.ZeroMatrix(*x.shape)}
        if objective.formula is not None:  # a parabola's least value is its constant, plus half of its linear term
            least = _put_in(goal, origin) + (_put_in(gradient.written, origin).T * best).trace() / 2
            smaller = replace(smaller, formula=tidied(normal_scalar(least) if spelt_out(least).has(*others) else least))
        with contextlib.suppress(Unsupported):
            found, rest = eliminated(smaller, others)
            return {x: _put_in(best.written, found).written} | found, rest
    raise Unsupported("no closed form is known for the best matrices")
