"""The classical estimators. Each fits weights w to a prompt's D examples, and predicts wᵀ·query."""

from collections import deque
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from theory.models import values
from theory.models.errors import BadInput
from theory.models.lasso_path import lasso_weights
from theory.models.predictor import Estimator
from theory.models.values import Array, Scalar

MAX_STEPS = 100_000
_RANK = 1e-10  # a singular value below this share of the largest counts as 0
_FLOAT32 = 5e-7  # a few of its roundings
_WELL_POSED = 1e-6  # a penalty above this share of tr(XᵀX/D) makes the normal equations safe


def transposed(x: Array) -> Array:
    return np.swapaxes(x, -1, -2)


def times(matrix: Array, vector: Array) -> Array:
    return (matrix @ vector[..., None])[..., 0]


def second_moments(x: Array, y: Array) -> tuple[Array, Array]:
    """XᵀX/D and Xᵀy/D."""
    return transposed(x) @ x / y.shape[-1], times(transposed(x), y) / y.shape[-1]


def without_rounding(x: Array) -> Array:
    """Features that came as float32, less each direction in which they hold nothing but that rounding.

    Collinear features then stay collinear, and a fit without a penalty does not chase the rounding.
    """
    with np.errstate(over="ignore"):
        if (x != x.astype(np.float32)).any() or (x == x.round()).all():
            return x
    left, singular, right = np.linalg.svd(x, full_matrices=False)
    is_rounding = singular < _FLOAT32 * np.linalg.norm(np.abs(x) @ np.abs(transposed(right)), axis=-2)
    return x - (left * (singular * is_rounding)[..., None, :]) @ right


def ridge_weights(x: Array, y: Array, penalty: float) -> Array:
    D, d = x.shape[-2:]
    if penalty > 0:
        gram = (transposed(x) @ x if d <= D else x @ transposed(x)) / D
        if penalty > _WELL_POSED * np.trace(gram, axis1=-2, axis2=-1).max(initial=0):
            gram += penalty * np.eye(min(d, D))
            if d <= D:
                return np.linalg.solve(gram, transposed(x) @ y[..., None] / D)[..., 0]
            return (transposed(x) @ np.linalg.solve(gram, y[..., None] / D))[..., 0]
    left, singular, right = np.linalg.svd(x, full_matrices=False)
    kept = singular > _RANK * singular[..., :1]
    gains = np.divide(singular, singular**2 + D * penalty, out=np.zeros_like(singular), where=kept)
    return times(transposed(right), gains * times(transposed(left), y))


@dataclass(frozen=True, repr=False)
class OLS(Estimator):
    """Least squares: the shortest w that minimises ‖y − Xw‖².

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
    """Ridge regression: w minimises ‖y − Xw‖²/(2D) + penalty·‖w‖²/2.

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
    """The lasso: w minimises ‖y − Xw‖²/(2D) + penalty·‖w‖₁.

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
class GradientDescent(Estimator):
    """Gradient descent on ‖y − Xw‖²/(2D), from w = 0.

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

    def fit(self, x: Array, y: Array) -> Array:
        """A descent that diverges beyond any float gives weights that are not finite."""
        return deque(self._iterates(x, y), maxlen=1)[0]

    def _iterates(self, x: Array, y: Array) -> Iterator[Array]:
        """The weights after 0, 1, …, `steps` steps."""
        gram, correlations = second_moments(x, y)
        rates = float(self.step) * (correlations**2 if self.preprocess else 1.0)
        yield (weights := np.zeros_like(correlations))
        for _ in range(int(self.steps)):
            with np.errstate(over="ignore", invalid="ignore"):
                weights = weights + rates * (correlations - times(gram, weights))
            yield weights
