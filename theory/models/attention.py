"""This module describes one layer of attention, as in Eq. (1)–(3) of Cui et al."""

from __future__ import annotations  # so that help() shows the fields' types by their names

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import sympy as sp

from theory.models import nodes, values, whitening
from theory.models.description import Description, entries_of, one_size, require_numbers
from theory.models.errors import BadInput
from theory.models.formula import INDEX, LABEL, ROW
from theory.models.predictor import Predictor, Written, dots, product, times
from theory.models.values import Flag, MatrixLike, Operator, Real, Scalar

MAX_HEADS = 1024


def _optional_vector(name: str, value: Any) -> sp.ImmutableMatrix | None:
    return None if not values.is_matrix(value) and values.scalar(name, value) == 0 else values.vector(name, value)


Vector = Annotated[MatrixLike | None, _optional_vector]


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

    A: Operator
    v: Real
    _: KW_ONLY
    b: Vector = None
    u: Vector = None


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

    heads: Annotated[Sequence[Head], values.several, Head, MAX_HEADS]
    _: KW_ONLY
    activation: Literal["softmax", "linear"] = "softmax"
    attend_to_self: Flag = True

    def whitened(self, covariance: MatrixLike) -> Attention:
        """Return the same heads behind the read-in Σ^(−1/2)."""
        given, covariance = covariance, values.covariance("covariance", covariance)
        if values.is_singular(covariance):
            raise BadInput("whitening needs a covariance that is positive definite, but this one is singular")
        one_size([*entries_of(self), covariance], "covariance and the heads")
        heads, root = [], partial(whitening.power, covariance, -sp.S.Half)  # which may be refused, if it is needed
        for head in self.heads:
            A = root() * head.A * root() if head.A.is_Matrix else head.A * whitening.power(covariance, -sp.S.One)
            b, u = (None if x is None else root() * x for x in (head.b, head.u))
            heads.append(Head(A, head.v, b=b, u=u))
        return replace(self, heads=heads)._made_from(self, given)

    def isotropic(self) -> tuple[Attention, float]:
        """Return the nearest model with A = a·I and b = u = 0, and the residual.

        The residual is the norm of all that was dropped from A, b and u, over their whole norm.
        """
        require_numbers("isotropic", self)
        d = self._size or 1
        nearest = replace(self, heads=[Head(float(x.A.trace() / d) if x.A.is_Matrix else x.A, x.v) for x in self.heads])
        whole, kept = (np.array([np.vstack(head_arrays(x, d)) for x in model.heads]) for model in (self, nearest))
        dropped = np.linalg.norm(whole - kept)
        return nearest, float(dropped and dropped / np.linalg.norm(whole))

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
        total: Any = 0.0
        if self.activation == "softmax" and self.attend_to_self:
            x, y = np.append(x, query[..., None, :], -2), np.append(y, 0 * y[..., :1], -1)
        for head in self.heads:
            A, b, u = head_arrays(head, x.shape[-1])
            scores, carried = times(x, query @ A.T) + y * (query @ b)[..., None], float(head.v) * y + x @ u
            if self.activation == "linear":
                total += dots(scores, carried) / y.shape[-1]
            else:
                weights = np.exp(scores - scores.max(-1, keepdims=True))
                total += dots(weights, carried) / weights.sum(-1)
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


def head_arrays(head: Head, d: int) -> tuple[values.Array, ...]:
    """Return A, b and u of a numeric head as floats."""
    b, u = (np.zeros(d) if x is None else values.floats(x)[:, 0] for x in (head.b, head.u))
    return values.dense(head.A, d), b, u


def _nonzero(name: str, value: Any) -> sp.Expr:
    if (result := values.scalar(name, value)).is_zero:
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
