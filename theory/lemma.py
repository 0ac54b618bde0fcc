"""Derive the loss of attention to first order in 1/D from one Gaussian lemma.

Given θ and the query x, an example z = (x_i, y_i) is Gaussian with mean z̄ and covariance C. A head's
score κᵀz and value νᵀz are linear in it, and its softmax output is a self-normalised
importance-sampling estimate of μ = νᵀ(z̄ + Cκ). docs/derivation.md has the steps.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import sympy as sp

from theory import cumulants, gaussian
from theory.gaussian import Operator, Polynomial, Vector, total
from theory.models.attention import Attention, Head, present
from theory.models.task import Task, example_law, feature_covariance, prior_covariance, query_covariance
from theory.models.values import is_zero

_QUERY, _THETA, _EXAMPLE = "x", "θ", "z"
_ONE = Polynomial.constant(1)


@dataclass(frozen=True)
class _Linear:
    """pᵀx_i + label·y_i, where p is the sum of operator·vector over `features`."""

    features: tuple[tuple[Operator, Vector], ...]
    label: Polynomial

    def gradient(self) -> list[tuple[Polynomial, Operator, Vector]]:
        """The coefficient of x_i, once y_i = θᵀx_i + noise is put in."""
        return [(_ONE, *feature) for feature in self.features] + [(self.label, sp.S.One, _THETA)]


def _score(head: Head) -> _Linear:
    label = Polynomial.form(head.b, sp.S.One, _QUERY) if present(head.b) else Polynomial()
    return _Linear(((head.A, _QUERY),), label)


def _value(head: Head) -> _Linear:
    return _Linear(((sp.S.One, head.u),) if present(head.u) else (), Polynomial.constant(head.v))


def _at_query_token(f: _Linear) -> Polynomial:
    return total(Polynomial.form(_QUERY, *feature) for feature in f.features)


def _mean(task: Task, f: _Linear) -> Polynomial:
    """fᵀz̄."""
    m, _ = example_law(task)
    return total(scale * Polynomial.form(_QUERY, op, vector) for scale, op, vector in f.gradient()) * m


def _covariance(task: Task, f: _Linear, g: _Linear) -> Polynomial:
    """fᵀCg."""
    _, s = example_law(task)
    spread = feature_covariance(task)
    features = total(
        a * b * Polynomial.form(left, gaussian.product(gaussian.transpose(P), spread, Q), right)
        for a, P, left in f.gradient()
        for b, Q, right in g.gradient()
    )
    return features * s**2 + f.label * g.label * task.noise_std**2


def _over_prior(task: Task, polynomial: Polynomial) -> Polynomial:
    return gaussian.average(polynomial, _THETA, prior_covariance(task), task.d, task.prior_mean)


def _expectation(task: Task, polynomial: Polynomial, tilted: Operator = None) -> sp.Expr:
    """The average over the query and θ. `tilted` stands in for the query's covariance."""
    covariance = query_covariance(task) if tilted is None else tilted
    result = gaussian.scalar(_over_prior(task, gaussian.average(polynomial, _QUERY, covariance, task.d)))
    if task.features == "gaussian":
        return result
    query = cumulants.Independent(covariance, cumulants.of_features(task.features))
    return result + cumulants.beyond_gaussian(_over_prior(task, polynomial), {_QUERY: query}, task.d)


def merged_heads(model: Attention) -> list[Head]:
    """The heads, with those of equal scores joined and those without a value dropped."""
    joined: dict[tuple[Operator, Vector], Head] = {}
    for head in model.heads:
        key = (head.A, head.b if present(head.b) else None)
        if twin := joined.get(key):
            us = [u for u in (twin.u, head.u) if u is not None]
            head = Head(head.A, head.v + twin.v, b=head.b, u=sum(us[1:], us[0]) if us else None)
        joined[key] = head
    return [head for head in joined.values() if head.v != 0 or present(head.u)]


def _target(model: Attention, task: Task, head: Head) -> Polynomial:
    """What a head's output tends to."""
    score, value = _score(head), _value(head)
    centre = _mean(task, value) * (_mean(task, score) if model.activation == "linear" else 1)
    return centre + _covariance(task, value, score)


def _residual(model: Attention, task: Task) -> Polynomial:
    targets = total(_target(model, task, head) for head in merged_heads(model))
    return targets - Polynomial.form(_THETA, sp.S.One, _QUERY)


def squared_bias(model: Attention, task: Task) -> sp.Expr:
    """The limit of the loss, less the label noise."""
    residual = _residual(model, task)
    return _expectation(task, residual * residual)


def _pairs(model: Attention) -> Iterator[tuple[int, Head, Head]]:
    for h, k in combinations_with_replacement(merged_heads(model), 2):
        yield 1 if h is k else 2, h, k


def linear_variance(model: Attention, task: Task) -> sp.Expr:
    """The variance of one example's Σ score·value, by Isserlis' theorem. D examples divide it by D."""
    result = Polynomial()
    for times, h, k in _pairs(model):
        for f, f_other in ((_score(h), _value(h)), (_value(h), _score(h))):
            for g, g_other in ((_score(k), _value(k)), (_value(k), _score(k))):
                others = _mean(task, f_other) * _mean(task, g_other)
                others += _covariance(task, f_other, g_other) * sp.S.Half
                result += _covariance(task, f, g) * others * times
    return _expectation(task, result) + _kurtosis_term(model, task)


def _kurtosis_term(model: Attention, task: Task) -> sp.Expr:
    """What Isserlis' theorem leaves out: the fourth cumulant of an example's features. Their third one is 0."""
    if task.features == "gaussian":
        return sp.S.Zero
    _, s = example_law(task)

    def deviation(f: _Linear) -> Polynomial:
        return total(scale * Polynomial.form(_EXAMPLE, op, vector) for scale, op, vector in f.gradient()) * s

    output = total(deviation(_score(head)) * deviation(_value(head)) for head in merged_heads(model))
    law = cumulants.of_features(task.features)
    vectors = {
        _QUERY: cumulants.Independent(query_covariance(task), law),
        _EXAMPLE: cumulants.Independent(feature_covariance(task), {4: law[4]}),
    }
    return cumulants.beyond_gaussian(_over_prior(task, output * output), vectors, task.d)


def has_fixed_weights(task: Task) -> bool:
    return is_zero(prior_covariance(task))


def _vanishes(task: Task, square: Polynomial) -> bool:
    return bool(sp.expand(_expectation(task, square)) == 0)


def has_no_values(head: Head, task: Task) -> bool:
    """Whether every example's value is 0, as when u = −v·θ for a fixed θ."""
    value = _value(head)
    return _vanishes(task, _covariance(task, value, value) + _mean(task, value) * _mean(task, value))


def every_head_counts(model: Attention, task: Task) -> bool:
    """Whether each head's values vary over the examples, and no two heads weigh the examples alike."""
    heads = merged_heads(model)
    squares = [_covariance(task, value, value) for value in map(_value, heads)]
    for f, g in combinations(map(_score, heads), 2):
        squares.append(_covariance(task, f, f) + _covariance(task, g, g) - _covariance(task, f, g) * 2)
    return not any(_vanishes(task, square) for square in squares)


def _quadratic(task: Task, exponent: Polynomial) -> Operator:
    """An exponent as a quadratic form in the query. With b ≠ 0 it is one only for a fixed θ."""
    if has_fixed_weights(task) and task.d.is_number:
        mean = task.prior_mean
        if mean is not None and not mean.is_Matrix:
            mean = sp.ImmutableSparseMatrix(task.d, 1, {(0, 0): mean})
        exponent = gaussian.average(exponent, _THETA, sp.S.Zero, task.d, mean)
    return gaussian.quadratic(exponent, _QUERY)


def _own_weight(task: Task, score: _Linear) -> Polynomial:
    """The logarithm of the query's weight over an example's mean weight."""
    return _at_query_token(score) - _mean(task, score) - _covariance(task, score, score) * sp.S.Half


def _margins(task: Task, exponents: list[Polynomial]) -> list[sp.Expr]:
    return [x for each in exponents for x in gaussian.margins(_quadratic(task, each), query_covariance(task))]


def softmax_margins(model: Attention, task: Task) -> list[sp.Expr]:
    """Positive exactly when every head's weights have a finite second moment.

    The terms of two heads then converge too, by Cauchy–Schwarz.
    """
    return _margins(task, [_covariance(task, score, score) for score in map(_score, merged_heads(model))])


def own_token_margins(model: Attention, task: Task) -> list[sp.Expr]:
    """Positive when the query's own weight has a finite mean.

    At b = 0 it has if the examples are local, or if the query has their covariance: I − A − Aᵀ + AᵀA is a square.
    """
    is_shifted = task.local_std is None and query_covariance(task) != feature_covariance(task)
    heads = [head for head in merged_heads(model) if model.attend_to_self and (is_shifted or present(head.b))]
    return _margins(task, [_own_weight(task, _score(head)) for head in heads])


def softmax_terms(model: Attention, task: Task, *, biased: bool) -> list[tuple[sp.Expr, sp.Expr]]:
    """The coefficient of 1/D, as pairs of a Gaussian mass and its rational factor. Needs b = 0 or a fixed θ."""
    parts: list[tuple[Polynomial, Polynomial]] = []  # exponent, factor

    def C(f: _Linear, g: _Linear) -> Polynomial:
        return _covariance(task, f, g)

    for times, h, k in _pairs(model):
        spread = C(_value(h), _value(k)) + C(_value(h), _score(k)) * C(_value(k), _score(h))
        parts.append((C(_score(h), _score(k)), spread * times))
    twice_residual = _residual(model, task) * 2
    for head in merged_heads(model) if biased else ():
        score, value = _score(head), _value(head)
        parts.append((C(score, score), twice_residual * C(value, score) * -1))
        if model.attend_to_self:
            own_value = _at_query_token(value) - _target(model, task, head)
            parts.append((_own_weight(task, score), twice_residual * own_value))

    grouped: dict[Operator, Polynomial] = {}
    for exponent, factor in parts:
        Q = _quadratic(task, exponent)
        grouped[Q] = grouped.get(Q, Polynomial()) + factor
    terms = []
    for Q, factor in grouped.items():
        mass, covariance = gaussian.tilt(Q, query_covariance(task), task.d)
        terms.append((mass, _expectation(task, factor, covariance)))
    return terms
