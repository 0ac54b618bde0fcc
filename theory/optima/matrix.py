"""The best matrix of one linear layer, in closed form.

The layer predicts hᵀX·x_q, with X = v·A and h = Σ y_i x_i/D. For examples of covariance H, a query of covariance Q and
B = E θθᵀ, its excess loss is tr(QB) − 2·tr(XᵀHBQ) + tr(XᵀCXQ), where C = E hhᵀ = HBH + V/D and V is the covariance of
one y_i·x_i. That is a convex quadratic, so the best X solves Σ weight·CXQ = Σ weight·HBQ over a mixture's tasks.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix
from sympy.polys.matrices.exceptions import DMNonInvertibleMatrixError

from theory.algebra import operators, powers
from theory.algebra.derivation import finished, prepared
from theory.algebra.gaussian import Operator, add, product, transpose
from theory.algebra.normal import normal_matrix
from theory.algebra.reading import written
from theory.algebra.words import Invariant, Sum
from theory.losses.expansion import check_fixed_parameters, common_size
from theory.models import AnyTask, Attention, LinearStack, Predictor, Task, Unsupported, abstract, values
from theory.models.attention import present
from theory.models.description import holds_abstract
from theory.models.moments import noise_in_loss, plain_components, ratio_of, with_gaussian_prior
from theory.models.task import KURTOSIS, feature_covariance, prior_covariance, query_covariance
from theory.optima.result import Optimum

MAX_FULL = 32
MAX_EXACT = 6  # the size of a full matrix. Past it, numbers are rounded
MAX_SYMBOLIC = 3

_SINGULAR = (
    "the best matrix is not unique, or not known to be, as a covariance or E θθᵀ may be singular; "
    "use exact=True if only the prior is, or give A fewer symbols"
)


@dataclass(frozen=True)
class _Part:
    """One task of the mixture, in the letters above."""

    weight: sp.Expr
    D: sp.Expr
    H: Operator
    B: Operator
    Q: Operator
    V: Operator


def _trace(operator: Operator, d: sp.Expr) -> sp.Expr:
    if operators.any_abstract(operator):
        return operators.as_words(operator, d).trace()
    return sp.Add(*operator.diagonal()) if operator.is_Matrix else d * operator


def _total(parts: Iterable[Operator]) -> Operator:
    return reduce(add, parts)


def _is_full(operator: Operator) -> bool:
    return isinstance(operator, sp.MatrixBase) and not operator.is_diagonal()


def _affordable(operator: Operator) -> Operator:
    if _is_full(operator) and operator.rows > MAX_FULL:
        raise Unsupported(f"optimize finds the best matrix for full covariances up to {MAX_FULL}×{MAX_FULL}")
    return operator.evalf(20) if _is_full(operator) and operator.rows > MAX_EXACT else operator


def _second_moment(task: Task) -> Operator:
    mean, spread = task.prior_mean, prior_covariance(task)
    if mean is None or values.is_zero(mean):
        return spread
    if not mean.is_Matrix and task.d.is_number:
        mean = mean * sp.ImmutableMatrix(sp.eye(task.d, 1))
    elif not isinstance(mean, sp.MatrixBase):
        mean = operators.column(mean, task.d)
    return add(spread, product(mean, transpose(mean)))


def _fourth_cumulant(H: Operator, B: Operator) -> Operator:
    """H^½·diag(H^½BH^½)·H^½."""
    if operators.any_abstract(H, B):
        raise Unsupported("with matrix symbols in the task, the best matrix is derived for Gaussian features only")
    root = abstract.explicit_power(H, sp.S.Half) if H.is_Matrix else sp.sqrt(H)
    inner = product(root, B, root)
    return product(root, sp.ImmutableMatrix.diag(*inner.diagonal()) if inner.is_Matrix else inner, root)


def _part(weight: sp.Expr, task: Task) -> _Part:
    if task.local_std is not None:
        raise Unsupported("the best matrix is derived for examples that do not depend on the query, not for local_std")
    H, B, Q = map(_affordable, (feature_covariance(task), _second_moment(task), query_covariance(task)))
    V = add(product(H, B, H), product(H, _trace(product(H, B), task.d) + task.noise_std**2))
    if excess := KURTOSIS[task.features] - 3:
        V = add(V, product(_fourth_cumulant(H, B), excess))
    return _Part(weight, task.D, H, B, Q, V)


def _solved(left: Operator, right: Operator) -> Operator:
    """left⁻¹·right."""
    if operators.any_abstract(left):
        left = operators.as_words(left, left.rows)
        right = operators.as_words(right, left.rows)
        scale = 1 / right.terms[0][1] if len(right.terms) == 1 else sp.S.One  # so that no common factor is shown
        return operators.plain(powers.inverse(left * scale) * (right * scale))
    if not _is_full(left):
        entries = list(left.diagonal()) if left.is_Matrix else [left]
        if any(sp.cancel(x) == 0 for x in entries):
            raise Unsupported(_SINGULAR)
        return product(sp.ImmutableMatrix.diag(*(1 / x for x in entries)) if left.is_Matrix else 1 / left, right)
    if left.free_symbols and left.rows > MAX_SYMBOLIC:
        raise Unsupported(
            f"the best matrix of a task with symbols needs covariances that are diagonal, matrix symbols, or at most "
            f"{MAX_SYMBOLIC}×{MAX_SYMBOLIC}; give numbers with .subs"
        )
    return product(_inverse(left), right)


def _inverse(matrix: sp.MatrixBase) -> sp.ImmutableMatrix:
    if matrix.has(sp.Float) and not matrix.free_symbols:
        if np.linalg.matrix_rank(entries := values.floats(matrix)) < matrix.rows:
            raise Unsupported(_SINGULAR)
        return sp.ImmutableMatrix(np.linalg.inv(entries))
    if matrix.has(sp.Float):  # fractions of rounded polynomials cannot be cancelled
        return matrix.adjugate().expand() / abstract.determinant(matrix).expand()
    try:
        return sp.ImmutableMatrix(DomainMatrix.from_Matrix(matrix).to_field().inv().to_Matrix())
    except DMNonInvertibleMatrixError:
        raise Unsupported(_SINGULAR) from None


def _ratio(operator: Operator, other: Operator, d: sp.Expr) -> sp.Expr | None:
    """q, if operator = q·other."""
    if not operators.any_abstract(operator, other):
        return None if values.is_zero(other) else ratio_of(operator, other)
    first, second = operators.as_words(operator, d), operators.as_words(other, d)
    if not (first.terms and second.terms):
        return None
    ratio = sp.cancel(first.terms[0][1] / second.terms[0][1])
    return ratio if _vanishes(first - second * ratio) else None


def _vanishes(operator: Operator) -> bool:
    if isinstance(operator, Sum):
        return normal_matrix(operator).is_zero_matrix
    return values.is_zero(operator.applyfunc(sp.cancel) if operator.is_Matrix else sp.cancel(operator))


def _is_definite(operator: Operator, d: sp.Expr) -> bool:
    if operators.any_abstract(operator):
        return operators.is_definite(operators.as_words(operator, d))
    if operator.is_Matrix and operator.free_symbols:
        return not _vanishes(abstract.determinant(operator))
    return not values.is_singular(operator)


def _by_entries(parts: Sequence[_Part], C: Callable[[_Part], Operator], target: Operator, d: sp.Expr) -> Operator:
    """The equation as one linear system in the d² entries of X."""
    sides = [(product(C(part), part.weight), part.Q) for part in parts]
    if any(operators.any_abstract(x) or x.free_symbols for pair in sides for x in pair) or d > MAX_FULL:
        raise Unsupported(
            "the queries' covariances in this Mixture are not multiples of one, and do not commute with the rest, so "
            f"the best matrix has no closed form; give numbers with .subs, and d up to {MAX_FULL}"
        )
    system = sum(np.kron(values.dense(left, int(d)), values.dense(right, int(d))) for left, right in sides)
    if np.linalg.matrix_rank(system) < d**2:
        raise Unsupported(_SINGULAR)
    return sp.ImmutableMatrix(np.linalg.solve(system, values.dense(target, int(d)).ravel()).reshape(int(d), int(d)))


def _best(parts: Sequence[_Part], target: Operator, d: sp.Expr, exact: bool) -> Operator:
    def C(part: _Part) -> Operator:
        limit = product(part.H, part.B, part.H)
        return add(limit, product(part.V, 1 / part.D)) if exact else limit

    if not any(_is_definite(x.H, d) and (exact or _is_definite(x.B, d)) for x in parts):
        raise Unsupported(_SINGULAR)
    shares = [_ratio(part.Q, parts[0].Q, d) for part in parts]
    if None not in shares:
        if not exact and all(part.H == parts[0].H for part in parts):
            return _solved(parts[0].H, sp.S.One)
        weighted = [(part, part.weight * share) for part, share in zip(parts, shares, strict=True)]
        left = _total(product(C(part), weight) for part, weight in weighted)
        return _solved(left, _total(product(part.H, part.B, weight) for part, weight in weighted))
    if not any(_is_full(x) for part in parts for x in (part.H, part.B, part.Q)):
        X = _solved(_total(product(C(part), part.Q, part.weight) for part in parts), target)
        if all(_vanishes(add(product(X, part.Q), -product(part.Q, X))) for part in parts):
            return X
    return _by_entries(parts, C, target, d)


def _variable(model: Predictor, task: AnyTask) -> tuple[sp.MatrixSymbol, sp.Expr]:
    """The layer's A and v."""
    A, v = None, sp.S.One
    if isinstance(model, Attention) and model.activation == "linear" and len(model.heads) == 1:
        (head,) = model.heads
        A, v = None if present(head.b) or present(head.u) else head.A, head.v
    elif isinstance(model, LinearStack) and len(model.layers) == 1:
        A = model.layers[0].A
    if not isinstance(A, sp.MatrixSymbol) or A in task.free_symbols or v == 0 or v.has(A):
        raise Unsupported(
            "with matrix symbols, optimize finds the matrix of one linear layer: "
            'Attention([Head(A, 1)], activation="linear"), where A is a MatrixSymbol that the task lacks. '
            "For other models, give explicit matrices with .subs; their entries may be symbols"
        )
    return A, v


def _tidy(value: sp.Expr) -> sp.Expr:
    if value.has(Invariant):
        return finished(value)
    return sp.factor(value) if value.free_symbols and not value.has(sp.Float) else value


def best_matrix(model: Predictor, task: AnyTask, over: Sequence[str] | None, exact: bool) -> Optimum:
    A, v = _variable(model, task)
    if over is not None and list(over) != [A.name]:
        raise Unsupported(f"with matrix symbols, optimize varies the matrix alone; give over={A.name!r}")
    if not exact:
        check_fixed_parameters(model, plain_components(task))
    known, d = prepared(model, task)[1] if holds_abstract(task) else task, task.d
    parts = [_part(weight, with_gaussian_prior(part)) for weight, part in plain_components(known)]
    target = _total(product(part.H, part.B, part.Q, part.weight) for part in parts)
    X = _best(parts, target, d, exact)
    X = X.applyfunc(_tidy) if isinstance(X, sp.MatrixBase) else X

    signal = sp.Add(*(part.weight * _trace(product(part.Q, part.B), d) for part in parts))
    loss, coefficient = noise_in_loss(task) + _tidy(signal - _trace(product(transpose(X), target), d)), None
    if not exact:
        size = common_size([part.D for part in parts])
        terms = (x.weight * _trace(product(transpose(X), x.V, X, x.Q), d) * (size or 1) / x.D for x in parts)
        first = _tidy(sp.Add(*terms))
        loss, coefficient = loss + first / (size or 1), None if size is None else first

    X = product(X, 1 / v)
    X = written(X.written) if isinstance(X, Sum) else written(X if X.is_Matrix else _tidy(X))
    at = {A.name: X if X.is_Matrix else abstract.replaced(X * sp.Identity(d), {})}
    field = "heads" if isinstance(model, Attention) else "layers"
    best = replace(model, **{field: [replace(getattr(model, field)[0], A=X)]})
    large = None if exact else (model, task)
    return Optimum(at, best, loss, coefficient, None, None, True, "closed form", (), "", large, not exact)
