"""One preprocessed step of descent gives ŵ_j = η·r̂_j³. It scales single coordinates, so it is no formula in traces.

Coordinate j sees the other coordinates only as more noise in the labels. So the averaging rule is asked about one
coordinate, and the answer is then averaged over the variance of that noise.
"""

from collections import Counter
from functools import cache
from typing import NamedTuple

import sympy as sp

from theory.algebra.expectation import expectation
from theory.algebra.tidy import compact
from theory.losses.estimators import geometry
from theory.models import GradientDescent, SparseTask, Task, Unsupported, values
from theory.models.moments import example_count, ratio_of, with_gaussian_prior
from theory.models.nodes import Gaussian
from theory.models.rules import NotForThisRule
from theory.models.task import feature_covariance, prior_covariance, query_covariance


class _Coordinate(NamedTuple):
    """These are the variances of one feature in the examples and in the query, and the law of its weight."""

    variance: sp.Expr
    query_variance: sp.Expr
    spread: sp.Expr
    mean: sp.Expr

    def cumulants(self) -> sp.Matrix:
        """Return the first three cumulants of the variance that it gives the labels, a scaled noncentral χ²."""
        central, shift = self.variance * self.spread, self.variance * self.mean**2
        return sp.Matrix([(2 * central) ** k * sp.factorial(k) * (central + (k + 1) * shift) for k in range(3)])


_ANY = _Coordinate(*sp.symbols("c q p m", cls=sp.Dummy, positive=True))
_STEP, _NOISE, _SIZE = sp.symbols("step noise size", cls=sp.Dummy, positive=True)


@cache
def _risk_of_one() -> sp.Expr:
    """Return one coordinate's share of the risk, for any noise."""
    x, noise = Gaussian.of("x", _SIZE, 1, _ANY.variance, 0), Gaussian.of("ε", _SIZE, 1, _NOISE, 0)
    weight = Gaussian("w", covariance=_ANY.spread, mean=_ANY.mean)
    correlation = sp.Trace(x.T * (weight * x + noise)) / _SIZE
    return sp.expand(_ANY.query_variance * expectation((_STEP * correlation**3 - weight) ** 2)[0])


def _of_task(task: Task) -> list[tuple[_Coordinate, sp.Expr]]:
    geometry.require_independent_gaussians("the preprocessed step", task)
    examples, _, prior = operators = feature_covariance(task), query_covariance(task), prior_covariance(task)
    mean = geometry.prior_mean(task)
    # With a centred θ, flipping a coordinate's sign shows that the query's correlations do not count.
    if any(x.is_Matrix and not x.is_diagonal() for x in ((examples, prior) if values.is_zero(mean) else operators)):
        raise Unsupported("the preprocessed step has a closed form only for diagonal covariances; use simulate")
    if not any(x.is_Matrix for x in (*operators, mean)):
        return [(_Coordinate(*operators, mean), 1), (_Coordinate(*operators, 0), task.d - 1)]
    diagonals = [(x * sp.eye(task.d)).diagonal() for x in operators]
    return list(Counter(map(_Coordinate, *diagonals, geometry.as_column(mean, task.d))).items())


def _of_sparse_task(task: SparseTask) -> list[tuple[_Coordinate, sp.Expr]]:
    """All supports give one risk, and so do all signs of the weights."""
    if (variance := ratio_of(feature_covariance(with_gaussian_prior(task)), sp.S.One)) is None:
        raise Unsupported("this risk has a closed form only when the covariance is a multiple of I; use simulate")
    law = (0, 1 / sp.sqrt(task.s)) if task.weights == "sign" else (1, 0)
    return [(_Coordinate(variance, variance, *law), task.s), (_Coordinate(variance, variance, 0, 0), task.d - task.s)]


def excess_risk(model: GradientDescent, task: Task | SparseTask) -> sp.Expr:
    if not model.preprocess:
        raise NotForThisRule("plain descent is a formula")
    if model.steps != 1:
        raise Unsupported("preprocessed descent has a closed form for one step only; use simulate")
    coordinates = _of_task(task) if isinstance(task, Task) else _of_sparse_task(task)
    labels = sum((count * x.cumulants() for x, count in coordinates), sp.Matrix([task.noise_std**2, 0, 0]))
    risk = sp.S.Zero
    for x, count in coordinates:
        mean, variance, third = labels - x.cumulants()
        moments = {_NOISE: mean, _NOISE**2: mean**2 + variance, _NOISE**3: mean**3 + 3 * mean * variance + third}
        risk += count * _risk_of_one().xreplace(moments | dict(zip(_ANY, x, strict=True)))
    risk = risk.xreplace({_SIZE: example_count(task)})
    return sp.Add(*(compact(x) * model.step**k for (k,), x in sp.Poly(risk, _STEP).terms()))
