"""This module derives the loss of softmax heads as a series in 1/D. It is the fast rule for `ratio_of_sums`.

Given θ and the query, an example is Gaussian, and a head's score and value are linear in it. Scale the head's weights w
to mean 1, and let μ be what its output tends to. The output less μ is then X/(1 + Y), with

    X = mean of w·(value − μ) + w_q·(value_q − μ)/D        Y = mean of w − 1 + w_q/D

docs/derivation.md has the steps.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations_with_replacement, product
from math import comb
from operator import mul
from typing import Any, NamedTuple

import sympy as sp
from flint import fmpz_mpoly_ctx
from sympy.logic.boolalg import Boolean

from theory.algebra import tilting
from theory.algebra.conditions import without_poles
from theory.algebra.expectation import as_words, law_of
from theory.algebra.reading import read_scalar
from theory.algebra.words import Sum, added, total
from theory.losses.ratios import Powers, product_means
from theory.losses.series import Order, Series, Terms, inverse_power
from theory.losses.setting import Setting
from theory.models import Attention, Head, SparseTask, Task, Unsupported, values
from theory.models.attention import merged_heads, present
from theory.models.isotropy import isotropic_pair
from theory.models.moments import with_gaussian_prior
from theory.models.rules import NotForThisRule
from theory.models.task import example_law, feature_covariance, prior_covariance
from theory.plumbing.progress import each

MAX_HEADS = (64, 64, 12, 4, 2, 1, 1)  # by order
_FEW = 20  # integrals of one order, whose sum somebody may still read
_LABEL_SCORES = (
    "with b ≠ 0 and a random θ only the limit is given: the scores then depend on θ, and the second moment "
    "of the softmax weights has in general a divergent integral, so there is no 1/D coefficient. "
    "Use .limit, or simulate"
)

Integrand = dict[Sum, sp.Expr]  # the sum of exp(x_qᵀQx_q)·factor, by Q


@cache
def _share_of_pair(order: int, own_token: bool, is_one_head: bool) -> Any:
    """Return what two heads add to the coefficient of 1/D^order in E(miss + Σ X/(1 + Y))², given θ and the query.

    It is a polynomial in five weights, and then in other factors: exp Cov(score, score), w_q, Cov(value, score),
    Cov(value, value), value_q − μ, and the miss Σμ − θᵀx_q.
    """
    w00, w01, w11, q0, q1, s00, s01, s10, s11, both, own0, own1, miss = fmpz_mpoly_ctx.get(("x", 13)).gens()
    if is_one_head:
        w01, w11, q1, s01, s10, s11, own1 = w00, w00, q0, s00, s00, s00, own0

    def example(powers: Powers) -> Any:
        """The weights give a mass, and shift the values' means."""
        x0, x1, y0, y1 = powers
        m, n = x0 + y0, x1 + y1
        mass = w00 ** comb(m, 2) * w01 ** (m * n) * w11 ** comb(n, 2)
        return mass * (((m - 1) * s00 + n * s01) ** x0 * (m * s10 + (n - 1) * s11) ** x1 + x0 * x1 * both)

    mean = product_means(example, [q0 * own0, q1 * own1, q0, q1] if own_token else [0, 0, 0, 0])
    square = sum((-1) ** (m + n) * mean((1, 1, m, n), order) for m, n in product(range(2 * order), repeat=2))
    bias = sum((-1) ** m * mean((1, 0, m, 0), order) for m in range(2 * order))
    return square + 2 * miss * bias if is_one_head else 2 * square


class _Linear(NamedTuple):
    """This is a score or a value. On an example it is slopeᵀx_i, plus a standard normal times `noise`."""

    slope: Sum
    noise: sp.Expr
    mean: sp.Expr
    own: sp.Expr  # on the query's token


class _Head(NamedTuple):
    score: _Linear
    value: _Linear
    target: sp.Expr  # μ
    own_weight: Sum  # log w_q, as a quadratic form in the query


class _Layer:
    """This gives the quantities of heads on one task, in words of θ and the query, and averages over those two."""

    def __init__(self, task: Task) -> None:
        self.task, self.setting = task, Setting.of(task)
        self.letter = self.setting.prepared(self.setting.query)
        self.law, self.query, self.weights = (
            law_of(self.letter),
            self._words(self.letter),
            self._words(self.setting.weights),
        )
        self.spread = self._words(feature_covariance(task)) * example_law(task)[1] ** 2
        self.covariance, self.form = cache(self._covariance), cache(self._form)

    def _words(self, matrix: sp.Expr | None) -> Sum:
        return Sum((), self.query.shape) if matrix is None else as_words(self.setting.prepared(matrix), self.task.d)

    def at_query(self, slope: Sum) -> sp.Expr:
        return (self.query.T * slope).trace()

    def _linear(self, features: Sum, label: sp.Expr) -> _Linear:
        slope = features + self.weights * label
        mean = example_law(self.task)[0] * self.at_query(slope)
        return _Linear(slope, label * self.task.noise_std, mean, self.at_query(features))

    def _covariance(self, f: _Linear, g: _Linear) -> sp.Expr:
        return (f.slope.T * self.spread * g.slope).trace() + f.noise * g.noise

    def _form(self, exponent: sp.Expr) -> Sum:
        """Return the Q of an exponent. With b ≠ 0 it has one only for a fixed θ."""
        return tilting.quadratic_part(exponent.xreplace(self.setting.axis_length), self.letter)

    def head(self, head: Head) -> _Head:
        score = self._linear(self._words(head.A) * self.query, self.at_query(self._words(head.b)))
        value = self._linear(self._words(head.u), read_scalar(self.setting.prepared(head.v)))
        own_weight = self.form(score.own - score.mean - self.covariance(score, score) / 2)
        return _Head(score, value, value.mean + self.covariance(value, score), own_weight)

    def average(self, polynomial: sp.Expr, covariance: Sum) -> sp.Expr:
        """Average over θ, and over a query of this covariance."""
        return self.setting.averaged(polynomial, laws={self.letter: replace(self.law, rows=covariance)})

    def holds(self, forms: Iterable[Sum]) -> Boolean:
        """Return the condition that each exp(x_qᵀQx_q) has a finite mean."""
        return self.setting.positive(tilting.squeezed(Q, self.law.rows, as_ratio=False)[2] for Q in forms)

    def terms(self, h: _Head, k: _Head, miss: sp.Expr, polynomial: Any) -> Iterator[tuple[Sum, sp.Expr]]:
        """Put two heads' quantities into `_share_of_pair`, and yield each Q with its factor."""
        scores = h.score, k.score
        forms = [self.form(self.covariance(*x)) for x in combinations_with_replacement(scores, 2)]
        forms += h.own_weight, k.own_weight
        factors = [self.covariance(*x) for x in product((h.value, k.value), scores)]
        factors += self.covariance(h.value, k.value), h.value.own - h.target, k.value.own - k.target, miss
        like = added((x[:5], sp.Mul(int(count), *map(pow, factors, x[5:]))) for x, count in polynomial.terms())
        return ((total(map(mul, forms, powers), self.spread.shape), x) for powers, x in like.items() if x != 0)

    def integrated(self, integrand: Integrand) -> Terms:
        terms = []
        for Q, factor in each(integrand.items(), "integrals", "expand"):
            mass, covariance, _ = tilting.squeezed(Q, self.law.rows, as_ratio=len(integrand) <= _FEW)
            terms.append((self.setting.put(mass), self.setting.finished(self.average(factor, covariance))))
        return tuple(terms)

    def is_infinite(self, integrand: Integrand) -> bool:
        """Say whether an exponent outgrows the query's law while its factor is not 0. No other one can cancel it."""
        spread = self.law.rows
        for Q in (Q for Q in integrand if self.holds([Q]) == sp.false):
            gaps = ((spread * (P - Q) * spread, x) for P, x in integrand.items())
            factor = sp.Add(*(x for gap, x in gaps if self.setting.vanishes((gap * gap).trace())))
            if not all(self.setting.vanishes(self.average(factor, spread * scale)) for scale in (1, 2)):
                return True
        return False


def _why_missing(order: int, too_steep: bool, diverges: bool) -> str:
    name, n = f"{inverse_power(order)} coefficient", order * (order + 1)
    verdict = f"there is no {name} here" if diverges else f"no {name} is derived here"
    cause = f"the weight of the query's own token has no finite moment of degree {order}"
    if too_steep:
        cause = (
            f"the softmax weights have no finite moment of degree {order + 1}, which needs "
            f"‖s·Σ^½·A·Σ_q^½‖² < 1/{n} for every head (v² > {n} for single_head)"
        )
    return f"{verdict}: {cause}. Use order={order - 1}, exact_loss or simulate"


def series(original: Attention, given_task: Task | SparseTask, order: int) -> Series:
    if original.activation == "linear":
        raise NotForThisRule("linear heads have a closed form")
    if len(original.heads) > MAX_HEADS[order]:
        raise Unsupported(
            f"at order {order} the number of softmax heads is limited to {MAX_HEADS[order]}, "
            f"got {len(original.heads)}; use a lower order, exact_loss or simulate"
        )
    task, has_b = with_gaussian_prior(given_task), any(present(head.b) for head in merged_heads(original))
    if has_b and isinstance(given_task, SparseTask):
        raise Unsupported("with b ≠ 0 the loss on a SparseTask needs more than the second moments of w; use simulate")
    model, task = isotropic_pair(original, task) or (original, task)  # whitening can hide a pole of the original
    layer = _Layer(task)
    heads = list(map(layer.head, merged_heads(model)))
    miss = sp.Add(*(x.target for x in heads)) - layer.at_query(layer.weights)
    if layer.setting.vanishes(bias := layer.setting.averaged(miss**2)):
        miss = bias = sp.S.Zero
    orders = [Order.of(layer.setting.finished(bias), without_poles(original))]
    if has_b and not values.is_zero(prior_covariance(task)):
        return [*orders, Order((), without_poles(original), _LABEL_SCORES)][: order + 1]
    is_shifted = task.query_covariance not in (None, feature_covariance(task))
    for k in range(1, order + 1):
        # Every exponent up to this order lies below a weighted mean of those of these moments. At b = 0 the query's own
        # weight has all moments if the examples are local, and a mean if it has their covariance.
        steep = layer.holds(layer.form(layer.covariance(x.score, x.score)) * comb(k + 1, 2) for x in heads)
        may_fail = model.attend_to_self and (has_b or (task.local_std is None and (k > 1 or is_shifted)))
        conditions = without_poles(original, steep & layer.holds(x.own_weight * k for x in heads if may_fail))
        integrand = added(
            term
            for h, j in each(list(combinations_with_replacement(heads, 2)), "pairs of heads", "expand")
            for term in layer.terms(h, j, miss, _share_of_pair(k, model.attend_to_self, h is j))
        )
        if conditions == sp.false:
            diverges = layer.is_infinite(integrand)
            return [*orders, Order((), conditions, _why_missing(k, steep == sp.false, diverges), diverges)]
        orders.append(Order(layer.integrated(integrand), conditions))
    return orders
