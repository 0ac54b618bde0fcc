"""A predictor maps a prompt's examples, their labels and a query to a prediction."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from theory import symbols
from theory.models import values
from theory.models.description import Description, among, entries_of, one_size, plain, require_numbers, substitute
from theory.models.errors import BadInput
from theory.models.values import Array, Unsupported


def transposed(x: Array) -> Array:
    return np.swapaxes(x, -1, -2)


def times(matrix: Array, vector: Array) -> Array:
    return (matrix @ vector[..., None])[..., 0]


def dots(x: Array, y: Array) -> Array:
    return np.einsum("...i,...i->...", x, y)


class Predictor(Description):
    """Every built-in model is one of these. Wherever one is taken, so is a function `f(x, y, query)` of arrays.

    Examples
    --------
    >>> from theory import Predictor, Ridge
    >>> isinstance(Ridge(0.1), Predictor)
    True
    """

    @property
    def _size(self) -> int | None:
        """Return the d that its matrices fix, if it has any."""
        return one_size(entries_of(self), "a model's matrices")

    def _check_sizes(self, D: sp.Expr, d: sp.Expr) -> None:
        """Refuse a prompt of this size if it does not fit."""
        if (size := self._size) not in (None, d):
            raise BadInput(f"the model has size {size}, so d must be {size}, not {d}")

    def predict(self, x: ArrayLike, y: ArrayLike, query: ArrayLike) -> Array:
        """Predict the query's label, for each prompt of a batch.

        Parameters
        ----------
        x : array, (..., D, d)
            The examples.
        y : array, (..., D)
            Their labels.
        query : array, (..., d)

        Returns
        -------
        array, (...)

        Examples
        --------
        >>> from theory import OLS
        >>> float(OLS().predict([[1.0], [2.0]], [3.0, 6.0], [4.0]).round(9))
        12.0
        """
        require_numbers("predict", self)
        x, y, query = map(values.finite_array, ("x", "y", "query"), (x, y, query))
        if x.ndim < 2 or 0 in x.shape[-2:] or y.shape != x.shape[:-1] or query.shape != x[..., 0, :].shape:
            raise BadInput(
                "x, y and query must have shapes (..., D, d), (..., D), (..., d), "
                f"got {x.shape}, {y.shape}, {query.shape}"
            )
        self._check_sizes(*sp.S(x.shape[-2:]))
        return self._predict(x, y, query)

    def _predict(self, x: Array, y: Array, query: Array) -> Array:
        raise Unsupported(f"{type(self).__name__} does not say how it predicts; give it a method predict(x, y, query)")


class Written:
    """This is a built-in model that is a formula, and needs no derivation of its own."""

    def _formula(self, X: sp.MatrixExpr, y: sp.MatrixExpr, query: sp.MatrixExpr) -> sp.Expr:
        raise NotImplementedError

    @property
    def prediction(self) -> sp.Expr:
        """Return its prediction in the X, y and x_q of `theory.symbols`, as `Model` takes it."""
        return self._formula(symbols.X, symbols.y, symbols.x_q)


def product(*factors: sp.Expr) -> sp.Expr:
    """Multiply matrices, and scalars that stand for multiples of I."""
    matrices, scalars = sp.sift(factors, lambda x: x.is_Matrix, binary=True)
    return sp.MatMul(sp.Mul(*scalars), *matrices).doit(deep=False)


class Estimator(Predictor):
    """An estimator fits weights w to the examples, and predicts wᵀ·query."""

    def fit(self, x: Array, y: Array) -> Array:
        """Return the weights (..., d), for float arrays x (..., D, d) and y (..., D)."""
        raise Unsupported(f"{type(self).__name__} does not say how it predicts; give it a method fit(x, y)")

    def _predict(self, x: Array, y: Array, query: Array) -> Array:
        return dots(self.fit(x, y), query)


class Layered(Written, Estimator):
    """This estimator is made of linear layers, after which every token has become (Mx, y − wᵀx)."""

    def _layers(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """List the A and the B of each layer."""
        raise NotImplementedError

    def _formula(self, X: sp.MatrixExpr, y: sp.MatrixExpr, query: sp.MatrixExpr) -> sp.Expr:
        D, identity = X.rows, sp.Identity(X.cols)
        M, weights = identity, sp.ZeroMatrix(X.cols, 1)
        for A, B in self._layers():
            step = product(M.T, A.T if A.is_Matrix else A, M, X.T) / D
            weights = (identity - step * X) * weights + step * y
            M = M - product(B, M, X.T, X, M.T, A, M) / D if B != 0 else M
        return sp.Trace(query.T * weights)


@dataclass(frozen=True, repr=False)
class Function(Predictor):
    """This is a user's function, as a predictor. A grid can set its arguments after x, y and query."""

    function: Callable[..., ArrayLike]
    arguments: tuple[tuple[str, sp.Expr], ...] = ()

    def _settable(self) -> set[str]:
        try:
            return set(list(inspect.signature(self.function).parameters)[3:])
        except ValueError:  # compiled functions may have no signature
            return set()

    def _replace(self, given: Mapping[str, sp.Expr], **fields: sp.Expr) -> Self:
        arguments = among(given, self._settable()) | dict(substitute(self.arguments, given)) | fields
        return type(self)(self.function, tuple((name, values.scalar(name, x)) for name, x in arguments.items()))

    def call(self, x: Array, y: Array, query: Array) -> ArrayLike:
        return self.function(x, y, query, **{name: plain(value) for name, value in self.arguments})

    def _predict(self, x: Array, y: Array, query: Array) -> Array:
        return np.asarray(values.without_tensor(self.call(x, y, query)))

    def __repr__(self) -> str:
        return values.name_of(self.function)


PredictorLike: TypeAlias = Predictor | Callable[[Array, Array, Array], ArrayLike]


def as_predictor(model: object, name: str = "model") -> Predictor:
    if isinstance(model, Predictor):
        return model
    if isinstance(model, type):
        raise BadInput(f"{name} is the class {model.__name__}; make one, as in {model.__name__}(...)")
    function = getattr(model, "predict", model)
    if isinstance(model, Description) or not callable(function):
        raise values.wrong(name, "a predictor such as Attention or Ridge, or a function of (x, y, query)", model)
    return Function(function)
