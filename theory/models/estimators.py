"""This module describes the classical estimators.

Each fits weights w to a prompt's D examples, and predicts wᵀ·query.
"""

from __future__ import annotations  # so that help() shows the fields' types by their names

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.lasso import lasso_weights
from theory.models.predictor import Estimator, Layered, times, transposed
from theory.models.values import Array, Flag, NonNegative, Scalar

MAX_STEPS = 100_000
_RANK = 1e-13  # with every feature scaled to one length, a singular value below this share of the largest is rounding
_FLOAT32 = 5e-7  # a few of its roundings
_WELL_POSED = 1e5  # the condition number up to which the normal equations keep ten digits


def second_moments(x: Array, y: Array) -> tuple[Array, Array]:
    """The second moments of a prompt are XᵀX/D and Xᵀy/D."""
    return transposed(x) @ x / y.shape[-1], times(transposed(x), y) / y.shape[-1]


def without_rounding(x: Array) -> Array:
    """Remove from features that came as float32 each direction in which they hold nothing but that rounding.

    Collinear features then stay collinear, and a fit without a penalty does not chase the rounding.
    """
    with np.errstate(over="ignore"):
        if (x != x.astype(np.float32)).any() or (x == x.round()).all():
            return x
    left, singular, right = np.linalg.svd(x, full_matrices=False)
    is_rounding = singular < _FLOAT32 * np.linalg.norm(np.abs(x) @ np.abs(transposed(right)), axis=-2)
    return x - (left * (singular * is_rounding)[..., None, :]) @ right


def _solve_normal(gram: Array, ridge: float, right: Array) -> tuple[Array, np.ndarray]:
    """Solve (gram + ridge·I)·z = right for each prompt, and tell for which the system is too ill-posed for that."""
    identity = np.eye(gram.shape[1])
    system, diagonal = gram + ridge * identity, np.einsum("pjj->pj", gram) + ridge
    if (diagonal < _WELL_POSED / len(identity) * ridge).all():
        return np.asarray(np.linalg.solve(system, right), float), np.zeros(len(gram), bool)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))[:, :, None]
    system /= scale * transposed(scale)
    hard = np.abs(np.einsum("pjj->p", np.linalg.inv(system + 1e-10 * identity))) > _WELL_POSED
    system[hard] = identity
    return np.linalg.solve(system, right / scale) / scale, hard


def _orthogonal_fit(x: Array, y: Array, ridge: float) -> Array:
    """Minimise ‖y − Xw‖² + ridge·‖w‖² in the span of the examples, whatever the scales of the features.

    The span is found with all features scaled to one length, so a feature is never lost for being small.
    """
    lengths = np.linalg.norm(x, axis=1)
    order = np.argsort(-lengths.max(axis=0))  # QR keeps the digits of small rows only if they come last
    x, lengths = x[:, :, order], lengths[:, None, order]
    _, singular, axes = np.linalg.svd(x / np.where(lengths > 0, lengths, 1), full_matrices=False)
    kept = (singular > _RANK * singular[:, :1])[:, None]
    span = np.linalg.qr(transposed(lengths * axes))[0] * kept
    penalty = np.where(kept, np.sqrt(ridge), 1) * np.eye(singular.shape[1])  # it holds the other directions at 0
    left, triangle = np.linalg.qr(np.concatenate([x @ span, penalty], axis=1))
    along = np.linalg.solve(triangle, transposed(left[:, : y.shape[1]]) @ y)
    return (span @ along)[:, np.argsort(order)]


def ridge_weights(x: Array, y: Array, penalty: float) -> Array:
    """Return the shortest w that minimises ‖y − Xw‖²/D + penalty·‖w‖²."""
    *batch, D, d = x.shape
    x, y, ridge = x.reshape(-1, D, d), y.reshape(-1, D, 1), D * penalty
    if d <= D:
        weights, hard = _solve_normal(transposed(x) @ x, ridge, transposed(x) @ y)
    else:
        dual, hard = _solve_normal(x @ transposed(x), ridge, y)
        weights = transposed(x) @ dual
    if hard.any():
        weights[hard] = _orthogonal_fit(x[hard], y[hard], ridge)
    return weights.reshape(*batch, d)


@dataclass(frozen=True, repr=False)
class OLS(Estimator):
    """Least squares takes the shortest w that minimises ‖y − Xw‖².

    Examples
    --------
    >>> from theory import OLS, Task, exact_loss
    >>> exact_loss(OLS(), Task(3, 10, noise_std=1))
    1.5 (closed form)
    """

    def fit(self, x: Array, y: Array) -> Array:
        return ridge_weights(without_rounding(x), y, 0)


@dataclass(frozen=True, repr=False)
class Ridge(Estimator):
    """Ridge regression takes the w that minimises ‖y − Xw‖²/(2D) + penalty·‖w‖²/2.

    Parameters
    ----------
    penalty : scalar
        0 or more.

    Examples
    --------
    >>> float(Ridge(1).predict([[1.0]], [2.0], [3.0]))
    3.0
    """

    penalty: NonNegative

    def fit(self, x: Array, y: Array) -> Array:
        return ridge_weights(x if self.penalty else without_rounding(x), y, float(self.penalty))


@dataclass(frozen=True, repr=False)
class Lasso(Estimator):
    """The lasso takes the w that minimises ‖y − Xw‖²/(2D) + penalty·‖w‖₁.

    Collinear features allow many such w. Of equal columns, one then gets all the weight.

    Parameters
    ----------
    penalty : scalar
        0 or more. 0 stands for the limit of small penalties.

    Examples
    --------
    >>> float(Lasso(0.5).predict([[1.0]], [2.0], [3.0]))
    4.5
    """

    penalty: NonNegative

    def fit(self, x: Array, y: Array) -> Array:
        (gram, correlations), d = second_moments(x, y), x.shape[-1]
        weights = lasso_weights(gram.reshape(-1, d, d), correlations.reshape(-1, d), float(self.penalty))
        return weights.reshape(correlations.shape)


@dataclass(frozen=True, repr=False)
class GradientDescent(Layered):
    """Gradient descent takes steps on ‖y − Xw‖²/(2D), from w = 0.

    Parameters
    ----------
    step : scalar
        The step size.
    steps : int
        How many steps to take.
    preprocess : bool
        Whether Algorithm 1 of Chen et al. first scales feature j by r̂_j = Σ_i x_ij·y_i/D.

    Examples
    --------
    >>> float(GradientDescent(0.5, 2).predict([[1.0]], [2.0], [1.0]))
    1.5
    """

    step: NonNegative
    steps: Annotated[Scalar, values.count, 0, MAX_STEPS]
    _: KW_ONLY
    preprocess: Flag = False

    def _layers(self) -> list[tuple[sp.Expr, sp.Expr]]:
        if not self.steps.is_number or (self.preprocess and 0 not in (self.steps, self.step)):
            raise values.Unsupported("descent is a formula for a fixed number of steps, without preprocessing")
        return [(self.step, sp.S.Zero)] * (int(self.steps) if self.step != 0 else 0)

    def fit(self, x: Array, y: Array) -> Array:
        """A descent that diverges beyond any float gives weights that are not finite."""
        pull, push = self._step(x, y)
        weights, steps = np.zeros_like(push), int(self.steps)
        with np.errstate(over="ignore", invalid="ignore"):
            while steps:
                if steps % 2 == 0 and steps > max(x.shape[-1] // 2, 4):  # two steps in one cost less than the rest
                    pull, push, steps = 2 * pull - pull @ pull, 2 * push - times(pull, push), steps // 2
                else:
                    weights, steps = weights + push - times(pull, weights), steps - 1
        return weights

    def _step(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the matrix and the vector with which one step is w ← w − pull·w + push."""
        gram, correlations = second_moments(x, y)
        rates = float(self.step) * (correlations**2 if self.preprocess else np.ones_like(correlations))
        return rates[..., None] * gram, rates * correlations

    def _iterates(self, x: Array, y: Array) -> Iterator[Array]:
        """Yield the weights after 0, 1, …, `steps` steps."""
        pull, push = self._step(x, y)
        yield (weights := np.zeros_like(push))
        for _ in range(int(self.steps)):
            with np.errstate(over="ignore", invalid="ignore"):
                weights = weights + push - times(pull, weights)
            yield weights
