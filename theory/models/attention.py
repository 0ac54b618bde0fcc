"""This module describes one layer of attention, as in Eq. (1)–(3) of Cui et al."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np
import sympy as sp

from theory.models import nodes, values, whitening
from theory.models.description import Description, entries_of, require_numbers
from theory.models.errors import BadInput
from theory.models.formula import INDEX, LABEL, ROW
from theory.models.predictor import Predictor, Written, one_size, product
from theory.models.values import MatrixLike, Scalar

MAX_HEADS = 1024


def _optional_vector(name: str, value: Any) -> sp.ImmutableMatrix | None:
    if values.is_abstract(value):
        return values.vector(name, value)
    if value is None or (not values.is_array(value) and values.scalar(name, value) == 0):
        return None
    return values.vector(name, value)


@dataclass(frozen=True, repr=False)
class Head(Description):
    """A head scores example i with x_iᵀA x_q + y_i·bᵀx_q, and gives it the value uᵀx_i + v·y_i.

    Parameters
    ----------
    A : scalar or d×d matrix
        A scalar stands for that multiple of I. It, b and u may be `sympy.MatrixSymbol`s, or expressions in them.
    v : scalar
    b, u : vector, optional

    Examples
    --------
    >>> Head(0.25, 4, u=[1, 0])
    Head(A=1/4, v=4, u=[1, 0])
    """

    A: MatrixLike
    v: Scalar
    _: KW_ONLY
    b: MatrixLike | None = None
    u: MatrixLike | None = None

    def __post_init__(self) -> None:
        self._store(
            A=values.operator("A", self.A),
            v=values.scalar("v", self.v),
            b=_optional_vector("b", self.b),
            u=_optional_vector("u", self.u),
        )
        one_size(entries_of(self), "A, b and u")


def present(vector: sp.MatrixBase | None) -> bool:
    """Say whether a head's b or u can differ from zero."""
    return vector is not None and not values.is_zero(vector)


@dataclass(frozen=True, repr=False)
class Attention(Written, Predictor):
    """One layer of attention predicts the sum over heads of the softmax-weighted values.

    Parameters
    ----------
    heads : list of Head
    activation : {"softmax", "linear"}
        A linear head gives Σ score·value/D over the examples alone.
    attend_to_self : bool
        Whether the query is a token of the softmax too, with label 0.

    Examples
    --------
    >>> float(Attention([Head(0, 1)]).predict([[1.0]], [3.0], [2.0]))
    1.5
    """

    heads: Sequence[Head]
    _: KW_ONLY
    activation: Literal["softmax", "linear"] = "softmax"
    attend_to_self: bool = True

    def __post_init__(self) -> None:
        self._store(
            heads=values.several("heads", self.heads, Head, MAX_HEADS),
            activation=values.choice("activation", self.activation, ["softmax", "linear"]),
            attend_to_self=values.flag("attend_to_self", self.attend_to_self),
        )
        one_size(entries_of(self), "heads")

    def whitened(self, covariance: MatrixLike) -> "Attention":
        """Return the same heads behind the read-in Σ^(−1/2)."""
        given, covariance = covariance, values.covariance("covariance", covariance)
        if values.is_singular(covariance):
            raise BadInput("whitening needs a covariance that is positive definite, but this one is singular")
        one_size([*entries_of(self), covariance], "covariance and the heads")
        heads = []
        for head in self.heads:
            if head.A.is_Matrix:
                root = whitening.power(covariance, -sp.S.Half)
                A = root * head.A * root
            else:
                A = head.A * whitening.power(covariance, -sp.S.One)
            b, u = (None if x is None else whitening.power(covariance, -sp.S.Half) * x for x in (head.b, head.u))
            heads.append(Head(A, head.v, b=b, u=u))
        return replace(self, heads=heads)._made_from(self, given)

    def isotropic(self) -> tuple["Attention", float]:
        """Return the nearest model with A = a·I and b = u = 0, and the residual.

        The residual is the norm of all that was dropped from A, b and u, over their whole norm.
        """
        require_numbers("isotropic", self)
        d = self._size or 1
        A, _, b, u = head_arrays(self, d)
        a = np.trace(A, axis1=1, axis2=2) / d
        vectors = np.sum(b**2) + np.sum(u**2)
        dropped = np.sum((A - a[:, None, None] * np.eye(d)) ** 2) + vectors
        heads = [Head(x if head.A.is_Matrix else head.A, head.v) for x, head in zip(a, self.heads, strict=True)]
        residual = np.sqrt(dropped / (np.sum(A**2) + vectors)) if dropped else 0.0
        return replace(self, heads=heads), float(residual)

    def _formula(self, X: sp.MatrixExpr, y: sp.MatrixExpr, query: sp.MatrixExpr) -> sp.Expr:
        row, zero, parts = sp.MatrixSymbol(ROW.name, X.cols, 1), sp.ZeroMatrix(X.cols, 1), []
        for head in self.heads:
            key, (b, u) = product(head.A, query), (zero if x is None else x for x in (head.b, head.u))
            if self.activation == "linear":
                parts.append(sp.Trace((X * u + head.v * y).T * (X * key + y * b.T * query)) / X.rows)
                continue
            weight = sp.exp(sp.Trace(row.T * key) + (LABEL * sp.Trace(b.T * query) if present(head.b) else 0))
            value, own_value = (sp.Trace(u.T * x) if present(head.u) else 0 for x in (row, query))
            own = sp.exp(sp.Trace(query.T * key)) if self.attend_to_self else 0
            above, below = (nodes.total(x, INDEX, X.rows) for x in (weight * (value + head.v * LABEL), weight))
            parts.append((above + own * own_value) / (below + own))
        return sp.Add(*parts)

    def _predict(self, x: values.Array, y: values.Array, query: values.Array) -> values.Array:
        total = np.zeros(y.shape[:-1])
        for A, v, b, u in zip(*head_arrays(self, x.shape[-1]), strict=True):
            key = query @ A.T
            scores = (x @ key[..., None])[..., 0]
            if b.any():
                scores = scores + y * (query @ b)[..., None]
            carried = v * y + x @ u if u.any() else v * y
            if self.activation == "linear":
                total = total + _dots(scores, carried) / y.shape[-1]
            else:
                own_score = _dots(query, key) if self.attend_to_self else -np.inf
                total = total + _softmax_mean(scores, carried, own_score, query @ u)
        return total


def merged_heads(model: Attention) -> list[Head]:
    """List the heads, with those of equal scores joined and those without a value dropped."""
    joined: dict[tuple[MatrixLike, MatrixLike | None], Head] = {}
    for head in model.heads:
        key = (head.A, head.b if present(head.b) else None)
        if twin := joined.get(key):
            us = [u for u in (twin.u, head.u) if u is not None]
            head = Head(head.A, head.v + twin.v, b=head.b, u=sum(us[1:], us[0]) if us else None)
        joined[key] = head
    return [head for head in joined.values() if head.v != 0 or present(head.u)]


def _dots(x: values.Array, y: values.Array) -> values.Array:
    return np.einsum("...i,...i->...", x, y)


def _softmax_mean(
    scores: values.Array, carried: values.Array, own_score: values.Array | float, own_value: values.Array
) -> values.Array:
    # NumPy's max and sum are slow along a short last axis.
    top = np.maximum(np.moveaxis(scores, -1, 0).copy().max(axis=0), own_score)
    weights, own_weight = np.exp(scores - top[..., None]), np.exp(own_score - top)
    return (_dots(weights, carried) + own_weight * own_value) / (np.einsum("...i->...", weights) + own_weight)


def head_arrays(model: Attention, d: int) -> tuple[values.Array, values.Array, values.Array, values.Array]:
    """Return A, v, b and u of a numeric model as floats, stacked over heads."""

    def stacked(vectors: list[Any]) -> values.Array:
        return np.array([np.zeros(d) if x is None else values.floats(x)[:, 0] for x in vectors])

    return (
        np.array([values.dense(head.A, d) for head in model.heads]),
        np.array([float(head.v) for head in model.heads]),
        stacked([head.b for head in model.heads]),
        stacked([head.u for head in model.heads]),
    )


def _nonzero(name: str, value: Any) -> sp.Expr:
    result = values.scalar(name, value)
    if result.is_zero:
        raise BadInput(f"{name} must be a real number other than 0")
    return result


def single_head(v: Scalar) -> Attention:
    """Return the head of Theorem 4.1 of Cui et al.: A = I/v.

    Parameters
    ----------
    v : scalar
        The weight of the labels in the values. Not 0.

    Returns
    -------
    Attention

    Examples
    --------
    >>> single_head(3)
    Attention(heads=[Head(A=1/3, v=3)])
    """
    value = _nonzero("v", v)
    return Attention([Head(1 / value, value)])._made_from(v)


def two_head(c: Scalar, v: Scalar, *, m: Scalar = 2, n: Scalar = 1) -> Attention:
    """Return the heads of Theorem 4.2 of Cui et al.: A = c/v and (mc − 1)/(nv), with values m·v and −n·v.

    Parameters
    ----------
    c, v, m, n : scalar
        Neither v nor n may be 0.

    Returns
    -------
    Attention

    Examples
    --------
    >>> two_head(0.5, 3)
    Attention(heads=[Head(A=1/6, v=6), Head(A=0, v=-3)])
    """
    given = c, v, m, n
    c, v, m, n = values.scalar("c", c), _nonzero("v", v), values.scalar("m", m), _nonzero("n", n)
    return Attention([Head(c / v, m * v), Head((m * c - 1) / (n * v), -n * v)])._made_from(given)
