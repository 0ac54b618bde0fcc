"""Derive the loss of attention as a series in 1/D from one Gaussian lemma.

Given θ and the query x, an example z = (x_i, y_i) is Gaussian with mean z̄ and covariance C. A head's
score κᵀz and value νᵀz are linear in it, and its softmax output is a self-normalised
importance-sampling estimate of μ = νᵀ(z̄ + Cκ), which `ratios` expands. docs/derivation.md has the steps.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations_with_replacement
from operator import mul

import sympy as sp

from theory.algebra import cumulants, gaussian, rounded
from theory.algebra.gaussian import Operator, Polynomial, Vector, total
from theory.algebra.tidy import readable
from theory.losses import ratios
from theory.models.attention import Attention, Head, present
from theory.models.task import Task, example_law, feature_covariance, prior_covariance, query_covariance
from theory.models.values import is_zero
from theory.plumbing.progress import each

_QUERY, _THETA, _EXAMPLE = "x", "θ", "z"
_FEW = 20  # integrals of one order, whose sum somebody may still read
_ONE = Polynomial.constant(1)

Integrand = dict[Operator, Polynomial]  # the sum of exp(xᵀQx)·factor, by Q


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
    return rounded.total([result, cumulants.beyond_gaussian(_over_prior(task, polynomial), {_QUERY: query}, task.d)])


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
    parts = []
    for times, h, k in each(list(_pairs(model)), "pairs of heads", "expand"):
        result = Polynomial()
        for f, f_other in ((_score(h), _value(h)), (_value(h), _score(h))):
            for g, g_other in ((_score(k), _value(k)), (_value(k), _score(k))):
                others = _mean(task, f_other) * _mean(task, g_other)
                others += _covariance(task, f_other, g_other) * sp.S.Half
                result += _covariance(task, f, g) * others * times
        parts.append(_expectation(task, result))
    return rounded.total([*parts, _kurtosis_term(model, task)])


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


def _quadratic(task: Task, exponent: Polynomial) -> Operator:
    """An exponent as a quadratic form in the query. With b ≠ 0 it is one only for a fixed θ."""
    if has_fixed_weights(task):
        mean = task.prior_mean
        if mean is not None and not mean.is_Matrix and task.d.is_number:
            mean = sp.ImmutableSparseMatrix(task.d, 1, {(0, 0): mean})
        exponent = gaussian.average(exponent, _THETA, sp.S.Zero, task.d, mean)
    return gaussian.quadratic(exponent, _QUERY)


def _own_weight(task: Task, score: _Linear) -> Polynomial:
    """The logarithm of the query's weight over an example's mean weight."""
    return _at_query_token(score) - _mean(task, score) - _covariance(task, score, score) * sp.S.Half


def _margins(task: Task, exponents: list[Polynomial]) -> list[sp.Expr]:
    return [x for exponent in exponents for x in gaussian.margins(_quadratic(task, exponent), query_covariance(task))]


def softmax_margins(model: Attention, task: Task, order: int) -> list[sp.Expr]:
    """Positive exactly when every head's weights have a finite moment of degree order + 1.

    With `own_token_margins` that covers every exponent up to this order, as each lies below a weighted mean of theirs.
    """
    scores = map(_score, merged_heads(model))
    return _margins(task, [_covariance(task, score, score) * math.comb(order + 1, 2) for score in scores])


def own_token_margins(model: Attention, task: Task, order: int) -> list[sp.Expr]:
    """Positive when the query's own weight has a finite moment of that degree.

    At b = 0 it has all if the examples are local, and a mean if the query has their covariance, as I − A − Aᵀ + AᵀA
    is a square.
    """
    may_fail = task.local_std is None and (order > 1 or query_covariance(task) != feature_covariance(task))
    heads = [head for head in merged_heads(model) if model.attend_to_self and (may_fail or present(head.b))]
    return _margins(task, [_own_weight(task, _score(head)) * order for head in heads])


def _quantity(model: Attention, task: Task, name: str, heads: Sequence[Head]) -> Polynomial:
    """One of `ratios.ATOMS`, or its logarithm if it is a weight."""
    h, k = heads[0], heads[-1]
    match name:
        case "weights":
            return _covariance(task, _score(h), _score(k))
        case "own weight":
            return _own_weight(task, _score(h))
        case "shift":
            return _covariance(task, _value(h), _score(k))
        case "values":
            return _covariance(task, _value(h), _value(k))
        case "own value":
            return _at_query_token(_value(h)) - _target(model, task, h)
        case _:
            return _residual(model, task)


def softmax_integrand(model: Attention, task: Task, order: int, *, biased: bool) -> Integrand:
    """The coefficient of 1/D^order given the query and θ. Needs b = 0 or a fixed θ."""
    heads = merged_heads(model)

    @cache
    def quantity(atom: ratios.Atom) -> Polynomial:
        return _quantity(model, task, atom[0], [heads[i] for i in atom[1]])

    grouped: Integrand = {}
    terms = ratios.loss_terms(len(heads), order, model.attend_to_self, biased)
    for weights, factors in each(terms.items(), "weights", f"expand, order {order}"):
        Q = _quadratic(task, total(quantity(atom) * power for atom, power in weights))
        factor = total(reduce(mul, map(quantity, atoms)) * times for atoms, times in factors.items())
        grouped[Q] = grouped.get(Q, Polynomial()) + factor
    return grouped


def integrated(integrand: Integrand, task: Task) -> list[tuple[sp.Expr, sp.Expr]]:
    """Its average over the query and θ, as pairs of a Gaussian mass and its rational factor."""
    terms, numeric = [], []
    for Q, factor in each(integrand.items(), "integrals", "expand"):
        mass, covariance = gaussian.tilt(Q, query_covariance(task), task.d, as_ratio=len(integrand) <= _FEW)
        mean = _expectation(task, factor, covariance)
        if mass.is_Float and mass._prec > 8 * rounded.DIGITS:  # where these cancel, the digits are there to lose
            numeric.append(mass * mean)
        else:
            terms.append((rounded.shown(mass) if mass.free_symbols else mass, readable(mean)))
    return terms + [(sp.S.One, readable(rounded.total(numeric)))] * bool(numeric)


def is_infinite(integrand: Integrand, task: Task) -> bool:
    """Whether an exponent outgrows the query's law while its factor is not 0. No other exponent can cancel it."""
    spread = query_covariance(task)

    def are_alike(P: Operator, Q: Operator) -> bool:
        return gaussian.vanishes(gaussian.product(spread, gaussian.add(P, -Q), spread))

    for Q in integrand:
        if any(margin.is_nonpositive for margin in gaussian.margins(Q, spread)):
            factor = total(part for P, part in integrand.items() if are_alike(P, Q))
            if any(sp.expand(_expectation(task, factor, scale * spread)) != 0 for scale in (1, 2)):
                return True
    return False
