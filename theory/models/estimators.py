"""This module describes the classical estimators.

Each fits weights w to a prompt's D examples, and predicts wᵀ·query.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.errors import BadInput
from theory.models.lasso_path import lasso_weights
from theory.models.predictor import Estimator, Written, through_layers
from theory.models.values import Array, Scalar

MAX_STEPS = 100_000
_RANK = 1e-13  # with every feature scaled to one length, a singular value below this share of the largest is rounding
_FLOAT32 = 5e-7  # a few of its roundings
_WELL_POSED = 1e5  # the condition number up to which the normal equations keep ten digits


def transposed(x: Array) -> Array:
    return np.swapaxes(x, -1, -2)


def times(matrix: Array, vector: Array) -> Array:
    return (matrix @ vector[..., None])[..., 0]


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
    x, lengths, weights = x[:, :, order], lengths[:, order], np.zeros_like(lengths)
    singular, axes = np.linalg.svd(x / np.where(lengths > 0, lengths, 1)[:, None], full_matrices=False)[1:]
    ranks = (singular > _RANK * singular[:, :1]).sum(axis=1)
    for rank in np.unique(ranks[ranks > 0]):
        rows = ranks == rank
        span = np.linalg.qr(lengths[rows, :, None] * transposed(axes[rows, :rank]))[0]
        penalty = np.broadcast_to(np.sqrt(ridge) * np.eye(rank), (len(span), rank, rank))
        left, triangle = np.linalg.qr(np.concatenate([x[rows] @ span, penalty], axis=1))
        along = np.linalg.solve(triangle, transposed(left[:, :-rank]) @ y[rows, :, None])
        weights[np.ix_(rows, order)] = (span @ along)[:, :, 0]
    return weights


def ridge_weights(x: Array, y: Array, penalty: float) -> Array:
    """Return the shortest w that minimises ‖y − Xw‖²/D + penalty·‖w‖²."""
    *batch, D, d = x.shape
    x, y = x.reshape(-1, D, d), y.reshape(-1, D)
    if d <= D:
        weights, hard = _solve_normal(transposed(x) @ x, D * penalty, transposed(x) @ y[:, :, None])
    else:
        dual, hard = _solve_normal(x @ transposed(x), D * penalty, y[:, :, None])
        weights = transposed(x) @ dual
    if hard.any():
        weights[hard, :, 0] = _orthogonal_fit(x[hard], y[hard], D * penalty)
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

    penalty: Scalar

    def __post_init__(self) -> None:
        self._store(penalty=values.nonnegative("penalty", self.penalty))

    def fit(self, x: Array, y: Array) -> Array:
        return ridge_weights(x if self.penalty else without_rounding(x), y, float(self.penalty))


@dataclass(frozen=True, repr=False)
class Lasso(Estimator):
    """The lasso takes the w that minimises ‖y − Xw‖²/(2D) + penalty·‖w‖₁.

    Collinear features allow many such w. Of equal columns, the first then gets all the weight.

    Parameters
    ----------
    penalty : scalar
        0 or more. 0 stands for the limit of small penalties.

    Examples
    --------
    >>> float(Lasso(0.5).predict([[1.0]], [2.0], [3.0]))
    4.5
    """

    penalty: Scalar

    def __post_init__(self) -> None:
        self._store(penalty=values.nonnegative("penalty", self.penalty))

    def fit(self, x: Array, y: Array) -> Array:
        (gram, correlations), d = second_moments(x, y), x.shape[-1]
        weights = lasso_weights(gram.reshape(-1, d, d), correlations.reshape(-1, d), float(self.penalty))
        return weights.reshape(correlations.shape)


@dataclass(frozen=True, repr=False)
class GradientDescent(Written, Estimator):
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

    step: Scalar
    steps: Scalar
    _: KW_ONLY
    preprocess: bool = False

    def __post_init__(self) -> None:
        self._store(
            step=values.nonnegative("step", self.step),
            steps=values.count("steps", self.steps, least=0),
            preprocess=values.flag("preprocess", self.preprocess),
        )
        if self.steps.is_number and self.steps > MAX_STEPS:
            raise BadInput(f"steps must be at most {MAX_STEPS:,}, got {values.shown(self.steps)}")

    def _layers(self) -> list[tuple[sp.Expr, sp.Expr]]:
        if not self.steps.is_number or (self.preprocess and 0 not in (self.steps, self.step)):
            raise values.Unsupported("descent is a formula for a fixed number of steps, without preprocessing")
        return [(self.step, sp.S.Zero)] * (int(self.steps) if self.step != 0 else 0)

    def _formula(self, X: sp.MatrixExpr, y: sp.MatrixExpr, query: sp.MatrixExpr) -> sp.Expr:
        return through_layers(self._layers(), X, y, query)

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
