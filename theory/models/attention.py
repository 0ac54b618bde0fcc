"""One layer of attention, as in Eq. (1)–(3) of Cui et al."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from theory.models import values, whitening
from theory.models.description import Description, require_numbers, symbols_of
from theory.models.task import Task

MAX_HEADS = 1024


def _optional_vector(name: str, value: Any) -> sp.ImmutableMatrix | None:
    if value is None or (not values.is_array(value) and values.scalar(name, value) == 0):
        return None
    return values.vector(name, value)


def _size(sizes: set[int], what: str) -> int | None:
    if len(sizes) > 1:
        raise ValueError(f"{what} must have one size d, got sizes {sorted(sizes)}")
    return next(iter(sizes), None)


@dataclass(frozen=True, repr=False)
class Head(Description):
    """Scores example i with x_iᵀA x_q + y_i·bᵀx_q, and gives it the value uᵀx_i + v·y_i.

    `A` is a d×d matrix, or a scalar that stands for that multiple of I.
    """

    A: Any
    v: Any
    _: KW_ONLY
    b: Any = None
    u: Any = None

    def __post_init__(self) -> None:
        self._store(
            A=(values.square if values.is_array(self.A) else values.scalar)("A", self.A),
            v=values.scalar("v", self.v),
            b=_optional_vector("b", self.b),
            u=_optional_vector("u", self.u),
        )
        _size(_sizes(self), "A, b and u")


def _sizes(*heads: Head) -> set[int]:
    return {x.rows for head in heads for x in (head.A, head.b, head.u) if x is not None and x.is_Matrix}


def present(vector: sp.MatrixBase | None) -> bool:
    """Whether a head's b or u can differ from zero."""
    return vector is not None and not vector.is_zero_matrix


@dataclass(frozen=True, repr=False)
class Attention(Description):
    """Predicts the sum over heads of the softmax-weighted values.

    The query is a token too, with label 0, unless `attend_to_self` is false. With the linear
    activation a head gives (1/D)·Σ score·value over the examples alone.
    """

    heads: Any
    _: KW_ONLY
    activation: str = "softmax"
    attend_to_self: bool = True

    def __post_init__(self) -> None:
        heads = (self.heads,) if isinstance(self.heads, Head) else self.heads
        heads = tuple(heads) if np.iterable(heads) else ()
        if not 1 <= len(heads) <= MAX_HEADS or not all(isinstance(head, Head) for head in heads):
            raise ValueError(f"heads must be a list of 1 to {MAX_HEADS} Head, got {values.shown(self.heads)}")
        self._store(
            heads=heads,
            activation=values.choice("activation", self.activation, ["softmax", "linear"]),
            attend_to_self=values.flag("attend_to_self", self.attend_to_self),
        )
        _size(_sizes(*heads), "heads")

    def whitened(self, covariance: Any) -> "Attention":
        """The same heads behind the read-in Σ^(−1/2)."""
        covariance = values.covariance("covariance", covariance)
        if covariance.is_Matrix:
            _size(_sizes(*self.heads) | {covariance.rows}, "covariance and the heads")
        heads = []
        for head in self.heads:
            if head.A.is_Matrix:
                root = whitening.inverse_root(covariance)
                A = root * head.A * root
            else:
                A = head.A * whitening.inverse(covariance)
            b, u = (None if x is None else whitening.inverse_root(covariance) * x for x in (head.b, head.u))
            heads.append(Head(A, head.v, b=b, u=u))
        return replace(self, heads=heads)

    def isotropic(self) -> tuple["Attention", float]:
        """The nearest model with A = a·I and b = u = 0, and the residual.

        The residual is the norm of all that was dropped from A, b and u, over their whole norm.
        """
        require_numbers("isotropic", self)
        d = _size(_sizes(*self.heads), "heads") or 1
        A, _, b, u = head_arrays(self, d)
        a = np.trace(A, axis1=1, axis2=2) / d
        vectors = np.sum(b**2) + np.sum(u**2)
        dropped = np.sum((A - a[:, None, None] * np.eye(d)) ** 2) + vectors
        heads = [Head(x if head.A.is_Matrix else head.A, head.v) for x, head in zip(a, self.heads, strict=True)]
        residual = np.sqrt(dropped / (np.sum(A**2) + vectors)) if dropped else 0.0
        return replace(self, heads=heads), float(residual)

    def predict(self, x: ArrayLike, y: ArrayLike, query: ArrayLike) -> values.Array:
        """Predictions for examples x (..., D, d), labels y (..., D) and queries (..., d)."""
        require_numbers("predict", self)
        x, y, query = prompt_arrays(x, y, query)
        _size(_sizes(*self.heads) | {x.shape[-1]}, "x and the heads")
        if self.activation == "softmax" and self.attend_to_self:
            x = np.concatenate([x, query[..., None, :]], axis=-2)
            y = np.concatenate([y, np.zeros_like(y[..., :1])], axis=-1)
        total = np.zeros(y.shape[:-1])
        for A, v, b, u in zip(*head_arrays(self, x.shape[-1]), strict=True):
            scores = (x @ (query @ A.T)[..., None])[..., 0] + y * (query @ b)[..., None]
            if self.activation == "linear":
                weights = scores / y.shape[-1]
            else:
                weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
                weights /= weights.sum(axis=-1, keepdims=True)
            total = total + (weights * (x @ u + v * y)).sum(axis=-1)
        return total


def prompt_arrays(*given: ArrayLike) -> list[values.Array]:
    """x, y and query as finite float arrays whose shapes fit."""
    arrays = list(map(values.finite_array, ("x", "y", "query"), given))
    x, y, query = (array.shape for array in arrays)
    if len(x) < 2 or 0 in x[-2:] or y != x[:-1] or query != x[:-2] + x[-1:]:
        raise ValueError(f"x, y and query must have shapes (..., D, d), (..., D), (..., d), got {x}, {y}, {query}")
    return arrays


def head_arrays(model: Attention, d: int) -> tuple[values.Array, values.Array, values.Array, values.Array]:
    """A, v, b and u of a numeric model as floats, stacked over heads."""

    def stacked(vectors: list[Any]) -> values.Array:
        return np.array([np.zeros(d) if x is None else values.floats(x)[:, 0] for x in vectors])

    return (
        np.array([values.dense(head.A, d) for head in model.heads]),
        np.array([float(head.v) for head in model.heads]),
        stacked([head.b for head in model.heads]),
        stacked([head.u for head in model.heads]),
    )


def check_pair(model: Any, task: Any) -> None:
    """Refuse a model and a task that do not belong together."""
    if not isinstance(model, Attention):
        raise ValueError(f"model must be an Attention, got {values.shown(model)}")
    if not isinstance(task, Task):
        raise ValueError(f"task must be a Task for an attention model, got {values.shown(task)}")
    symbols_of(model, task)
    size = _size(_sizes(*model.heads), "heads")
    if size is not None and size != task.d:
        raise ValueError(f"the model's heads have size {size}, so the task's d must be {size}, not {task.d}")


def _nonzero(name: str, value: Any) -> sp.Expr:
    result = values.scalar(name, value)
    if result.is_zero:
        raise ValueError(f"{name} must be a real number other than 0")
    return result


def single_head(v: Any) -> Attention:
    """The head of Theorem 4.1: A = I/v."""
    v = _nonzero("v", v)
    return Attention([Head(1 / v, v)])


def two_head(c: Any, v: Any, *, m: Any = 2, n: Any = 1) -> Attention:
    """The heads of Theorem 4.2: A = c/v and (mc − 1)/(nv), with values m·v and −n·v."""
    c, v, m, n = values.scalar("c", c), _nonzero("v", v), values.scalar("m", m), _nonzero("n", n)
    return Attention([Head(c / v, m * v), Head((m * c - 1) / (n * v), -n * v)])
