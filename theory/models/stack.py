"""This module describes layers of linear attention, which update the features as well as the labels."""

from __future__ import annotations  # so that help() shows the fields' types by their names

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.description import Description
from theory.models.estimators import second_moments
from theory.models.predictor import Layered, times, transposed
from theory.models.values import Array, Operator

MAX_LAYERS = 256


@dataclass(frozen=True, repr=False)
class Layer(Description):
    """This is one layer of a `LinearStack`.

    With S = Σ x_i x_iᵀ/D and h = Σ y_i x_i/D over the examples, it updates every token, the query too:
    x ← x − B S A x and y ← y − hᵀA x.

    Parameters
    ----------
    A, B : scalar or d×d matrix
        A scalar stands for that multiple of I. B = 0 is preconditioned descent, and a scalar B ≠ 0 is GD++.

    Examples
    --------
    >>> Layer(0.5, B=0.2)
    Layer(A=1/2, B=1/5)
    """

    A: Operator
    B: Operator = 0


@dataclass(frozen=True, repr=False)
class LinearStack(Layered):
    """This stacks layers of linear attention. The query's label starts at 0, and ends as minus the prediction.

    Parameters
    ----------
    layers : list of Layer

    Examples
    --------
    >>> from theory import Layer, LinearStack
    >>> float(LinearStack([Layer(0.5), Layer(0.5)]).predict([[1.0]], [2.0], [1.0]))
    1.5
    """

    layers: Annotated[Sequence[Layer], values.several, Layer, MAX_LAYERS]

    def _layers(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """A layer with A = 0 does nothing, and nothing reads the features that the last layer leaves."""
        layers = [(values.plainest(x.A), values.plainest(x.B)) for x in self.layers if not values.is_zero(x.A)]
        return [*layers[:-1], *((A, sp.S.Zero) for A, _ in layers[-1:])]

    def fit(self, x: Array, y: Array) -> Array:
        """Every token has become (Mx, y − wᵀx), so the layers need only XᵀX and Xᵀy."""
        (gram, correlations), d = second_moments(x, y), x.shape[-1]
        M, weights = np.eye(d), np.zeros_like(correlations)
        with np.errstate(over="ignore", invalid="ignore"):
            for layer in self.layers:
                AM = values.dense(layer.A, d) @ M
                weights = weights + times(transposed(AM), times(M, correlations - times(gram, weights)))
                if layer.B != 0:
                    M = M - values.dense(layer.B, d) @ M @ gram @ transposed(M) @ AM
        return weights
