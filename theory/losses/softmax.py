"""This module derives the loss of softmax heads as a series in 1/D.

It is the fast rule for what `ratio_of_sums` does for any ratio.

Given θ and the query, an example z = (x_i, y_i) is Gaussian with mean z̄ and covariance C. A head's score κᵀz and value
νᵀz are linear in it, and its output is a self-normalised importance-sampling estimate of μ = νᵀ(z̄ + Cκ), which `ratios`
expands. docs/derivation.md has the steps.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import sympy as sp

from theory.algebra import tilting
from theory.algebra.conditions import without_poles
from theory.algebra.expectation import as_words, law_of
from theory.algebra.reading import read_matrix, read_scalar
from theory.algebra.words import Sum, total
from theory.losses import ratios
from theory.losses.series import Series, inverse_power
from theory.losses.setting import Setting
from theory.models import Attention, Head, SparseTask, Task, Unsupported, values
from theory.models.attention import merged_heads, present
from theory.models.isotropy import isotropic_pair
from theory.models.moments import with_gaussian_prior
from theory.models.task import example_law, feature_covariance, prior_covariance
from theory.plumbing.progress import each

MAX_HEADS = {0: 64, 1: 64, 2: 12, 3: 4, 4: 2, 5: 1, 6: 1}  # by order
_FEW = 20  # integrals of one order, whose sum somebody may still read
_MOMENTS = ("", "mean", *(f"{x} moment" for x in ("second", "third", "fourth", "fifth", "sixth", "seventh")))
_LABEL_SCORES = (
    "with b ≠ 0 and a random θ only the limit is given: the scores then depend on θ, and the second moment "
    "of the softmax weights has in general a divergent integral, so there is no 1/D coefficient. "
    "Use .limit, or simulate"
)

Integrand = dict[Sum, sp.Expr]  # the sum of exp(x_qᵀQx_q)·factor, by Q


class _Linear(NamedTuple):
    """This is the linear form featuresᵀx_i + label·y_i."""

    features: Sum
    label: sp.Expr


@dataclass(eq=False)
class _Heads:
    """These are the quantities of `ratios` for some heads, as formulas in words of θ and the query."""

    setting: Setting
    heads: list[Head]
    attend_to_self: bool

    def __post_init__(self) -> None:
        task, prepared = self.setting.task, self.setting.prepared
        self.letter, self.zero = prepared(self.setting.query), sp.ZeroMatrix(task.d, 1)
        self.query, self.weights = read_matrix(self.letter), read_matrix(prepared(self.setting.weights))
        self.spread = as_words(prepared(feature_covariance(task)), task.d) * example_law(task)[1] ** 2
        self.scores = [
            _Linear(as_words(prepared(x.A), task.d) * self.query, (self._vector(x.b).T * self.query).trace())
            for x in self.heads
        ]
        self.values = [_Linear(self._vector(x.u), read_scalar(prepared(x.v))) for x in self.heads]
        self.quantity, self.form = cache(self._quantity), cache(self._form)

    def _vector(self, vector: sp.MatrixExpr | None) -> Sum:
        return read_matrix(self.setting.prepared(self.zero if vector is None else vector))

    def mean(self, f: _Linear) -> sp.Expr:
        return (
            (self.query.T * (f.features + self.weights * f.label)).trace() if example_law(self.setting.task)[0] else 0
        )

    def covariance(self, f: _Linear, g: _Linear) -> sp.Expr:
        left, right = (x.features + self.weights * x.label for x in (f, g))
        return (left.T * self.spread * right).trace() + f.label * g.label * self.setting.task.noise_std**2

    def _target(self, h: int) -> sp.Expr:
        """Return what a head's output tends to."""
        return self.mean(self.values[h]) + self.quantity(("shift", (h, h)))

    def _quantity(self, atom: ratios.Atom) -> sp.Expr:
        """Return one of `ratios.ATOMS`, or its logarithm if it is a weight."""
        h, k = atom[1][0], atom[1][-1]
        match atom[0]:
            case "weights":
                return self.covariance(self.scores[h], self.scores[k])
            case "own weight":
                own = (self.query.T * self.scores[h].features).trace()
                return own - self.mean(self.scores[h]) - self.quantity(("weights", (h, h))) / 2
            case "shift":
                return self.covariance(self.values[h], self.scores[k])
            case "values":
                return self.covariance(self.values[h], self.values[k])
            case "own value":
                return (self.query.T * self.values[h].features).trace() - self._target(h)
        return sp.Add(*map(self._target, range(len(self.heads)))) - (self.query.T * self.weights).trace()

    def _form(self, atom: ratios.Atom) -> Sum:
        """Return a weight's logarithm as a quadratic form in the query. With b ≠ 0 it is one only for a fixed θ."""
        axis = self.setting.axis_length
        return tilting.quadratic_part(self.quantity(atom).xreplace(axis), self.letter)

    def average(self, polynomial: sp.Expr, covariance: Sum | None = None) -> sp.Expr:
        """Average over θ, and over the query under its own covariance or another."""
        law = law_of(self.letter)
        return self.setting.averaged(polynomial, laws={self.letter: replace(law, rows=covariance or law.rows)})

    def holds(self, forms: Iterable[Sum]) -> sp.Basic:
        """Return the condition that each exp(x_qᵀQx_q) has a finite mean."""
        return self.setting.positive(tilting.squeezed(Q, law_of(self.letter).rows, as_ratio=False)[2] for Q in forms)

    def integrand(self, order: int, *, biased: bool) -> Integrand:
        """Return the coefficient of 1/D^order given the query and θ."""
        grouped: Integrand = {}
        terms = ratios.loss_terms(len(self.heads), order, self.attend_to_self, biased)
        for weights, factors in each(terms.items(), "weights", f"expand, order {order}"):
            Q = total((self.form(atom) * power for atom, power in weights), self.spread.shape)
            factor = sp.Add(*(times * sp.Mul(*map(self.quantity, atoms)) for atoms, times in factors.items()))
            grouped[Q] = grouped.get(Q, 0) + factor
        return grouped

    def integrated(self, integrand: Integrand) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
        """Average an integrand, as pairs of a Gaussian mass and its rational factor."""
        terms = []
        for Q, factor in each(integrand.items(), "integrals", "expand"):
            mass, covariance, _ = tilting.squeezed(Q, law_of(self.letter).rows, as_ratio=len(integrand) <= _FEW)
            terms.append((self.setting.put(mass), self.setting.finished(self.average(factor, covariance))))
        return tuple(terms)

    def is_infinite(self, integrand: Integrand) -> bool:
        """Say whether an exponent outgrows the query's law while its factor is not 0. No other one can cancel it."""
        spread = law_of(self.letter).rows

        def are_alike(P: Sum, Q: Sum) -> bool:
            gap = spread * (P - Q) * spread
            return self.setting.vanishes((gap * gap).trace())

        for Q in (Q for Q in integrand if self.holds([Q]) == sp.false):
            factor = sp.Add(*(part for P, part in integrand.items() if are_alike(P, Q)))
            if not all(self.setting.vanishes(self.average(factor, spread * scale)) for scale in (1, 2)):
                return True
        return False


def _why_missing(order: int, too_steep: bool, diverges: bool) -> str:
    name = f"{inverse_power(order)} coefficient"
    verdict = f"there is no {name} here" if diverges else f"no {name} is derived here"
    lower, n = ".limit" if order == 1 else f"order={order - 1}", order * (order + 1)
    if not too_steep:
        cause = f"the weight of the query's own token has no finite {_MOMENTS[order]}"
    elif diverges:
        cause = (
            f"the softmax weights have no finite {_MOMENTS[order + 1]}, which needs ‖s·Σ^½·A·Σ_q^½‖² < 1/{n} "
            f"for every head (v² > {n} for single_head)"
        )
    else:
        cause = (
            f"a head's weights have no finite {_MOMENTS[order + 1]}, though its values may not vary, "
            "or may cancel those of another head"
        )
    return f"{verdict}: {cause}. Use {lower}, exact_loss or simulate"


def _matters(heads: _Heads, h: int) -> bool:
    """Say whether some token has a value in this head. None has where u = −v·θ for a fixed θ."""
    square = heads.quantity(("values", (h, h))) + heads.mean(heads.values[h]) ** 2
    return (heads.attend_to_self and present(heads.heads[h].u)) or not heads.setting.vanishes(heads.average(square))


def series(original: Attention, given_task: Task | SparseTask, order: int) -> Series:
    if len(original.heads) > MAX_HEADS[order]:
        raise Unsupported(
            f"at order {order} the number of softmax heads is limited to {MAX_HEADS[order]}, "
            f"got {len(original.heads)}; use a lower order, exact_loss or simulate"
        )
    if isinstance(given_task, SparseTask) and any(present(head.b) for head in original.heads):
        raise Unsupported("with b ≠ 0 the loss on a SparseTask needs more than the second moments of w; use simulate")
    task = with_gaussian_prior(given_task)
    model, task = isotropic_pair(original, task) or (original, task)  # whitening can hide a pole of the original
    heads = _Heads(setting := Setting.of(task), merged_heads(model) or [Head(0, 0)], model.attend_to_self)
    if len(kept := [x for h, x in enumerate(heads.heads) if _matters(heads, h)]) < len(heads.heads):
        heads = _Heads(setting, kept or [Head(0, 0)], model.attend_to_self)
    square = heads.average(heads.quantity(ratios.MISS) ** 2)
    bias = sp.S.Zero if setting.vanishes(square) else setting.finished(square)
    found, each_head = Series(bias, (without_poles(original),)), range(len(heads.heads))
    if any(present(head.b) for head in heads.heads) and not values.is_zero(prior_covariance(task)):
        return replace(found, conditions=found.conditions * 2, missing=_LABEL_SCORES).up_to(order)
    for k in range(1, order + 1):
        # Every exponent up to this order lies below a weighted mean of those of these moments. At b = 0 the query's own
        # weight has all moments if the examples are local, and a mean if it has their covariance.
        steep = heads.holds(heads.form(("weights", (h, h))) * math.comb(k + 1, 2) for h in each_head)
        may_fail = task.local_std is None and (k > 1 or task.query_covariance not in (None, feature_covariance(task)))
        tokens = (h for h in each_head if model.attend_to_self and (may_fail or present(heads.heads[h].b)))
        conditions = without_poles(original, steep & heads.holds(heads.form(("own weight", (h,))) * k for h in tokens))
        found, integrand = (
            replace(found, conditions=(*found.conditions, conditions)),
            heads.integrand(k, biased=bias != 0),
        )
        if conditions == sp.false:
            diverges = heads.is_infinite(integrand)
            return replace(found, missing=_why_missing(k, steep == sp.false, diverges), diverges=diverges)
        found = replace(found, terms=(*found.terms, heads.integrated(integrand)))
    return found
