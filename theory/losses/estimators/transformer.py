"""This module holds the linear-attention transformer of Eq. (2.1), and the weights of Propositions C.1 and C.2.

Tokens are columns. Every function works on SymPy matrices, exactly, and on NumPy arrays.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.errors import BadInput
from theory.models.estimators import GradientDescent

MAX_DIMENSION = 128
MAX_LAYERS = 256


def _like(weights: sp.MatrixBase, state: Any) -> Any:
    if isinstance(state, sp.MatrixBase):
        return weights
    if weights.free_symbols:
        raise BadInput("weights with symbols need the prompt as a SymPy matrix")
    return values.floats(weights)


@dataclass(frozen=True, repr=False)
class Layer:
    """H ↦ mix·(H + Concat[V_h·H·M·(K_h·H)ᵀ·Q_h·H]). Head h owns its share of the rows of Q, K and V."""

    heads: int
    Q: sp.MatrixBase
    K: sp.MatrixBase
    V: sp.MatrixBase
    mix: sp.MatrixBase

    def __call__(self, state: Any, n: int) -> Any:
        """The mask M keeps the first n tokens."""
        query, key, value = (_like(weights, state) @ state for weights in (self.Q, self.K, self.V))
        size = state.shape[0] // self.heads
        rows = [slice(h * size, (h + 1) * size) for h in range(self.heads)]
        heads = [value[h, :n] @ key[h, :n].T @ query[h, :] for h in rows]
        joined = sp.Matrix.vstack(*heads) if isinstance(state, sp.MatrixBase) else np.vstack(heads)
        return _like(self.mix, state) @ (state + joined)


@dataclass(frozen=True, repr=False)
class Transformer:
    n: int
    embedding: sp.MatrixBase
    layers: tuple[Layer, ...]
    read_out: sp.MatrixBase

    def states(self, prompt: Any) -> list[Any]:
        """Return the hidden state after the embedding and after each layer, for the E of Eq. (2.2)."""
        if not isinstance(prompt, sp.MatrixBase):
            prompt = values.finite_array("prompt", prompt)
        if len(prompt.shape) != 2 or prompt.shape[0] != self.embedding.cols or prompt.shape[1] <= self.n:
            raise BadInput(
                f"prompt must have d + 1 = {self.embedding.cols} rows, and a column for each of the "
                f"{self.n} examples and each query; got the shape {prompt.shape}"
            )
        states = [_like(self.embedding, prompt) @ prompt]
        for layer in self.layers:
            states.append(layer(states[-1], self.n))
        return states

    def predict(self, prompt: Any) -> Any:
        """Return one row, with a prediction for each query."""
        state = self.states(prompt)[-1]
        return _like(self.read_out, state) @ state[:, self.n :]

    def __repr__(self) -> str:
        return f"Transformer(width {self.embedding.rows}, heads {[layer.heads for layer in self.layers]})"


def construction(model: GradientDescent, d: int, n: int) -> Transformer:
    """Return a transformer of width 3d that predicts what `model` does after n examples.

    Parameters
    ----------
    model : GradientDescent
        Each step becomes a layer of one head, and `preprocess` a first layer of d heads.
    d, n : int
        The dimension, and the number of examples.

    Returns
    -------
    Transformer
        Its weights are exact SymPy matrices.

    Examples
    --------
    >>> network = construction(GradientDescent(0.5, 2, preprocess=True), d=3, n=8)
    >>> [layer.heads for layer in network.layers]
    [3, 1, 1]
    """
    if not isinstance(model, GradientDescent):
        raise BadInput(f"model must be a GradientDescent, got {values.shown(model)}")
    d, n = values.whole("d", d, 1, MAX_DIMENSION), values.whole("n", n, 1, 10**9)
    axes = sp.ImmutableSparseMatrix.eye(3 * d)
    features, label = axes[:, :d], axes[:, d]
    # Row d holds y − ŵᵀx: an example's residual, and minus a query's prediction.
    keep = features @ features.T
    step = Layer(1, keep, keep, -model.step / n * label @ label.T, axes)
    layers = (step,) * values.whole("steps", model.steps, 0, MAX_LAYERS)
    if not model.preprocess:
        return Transformer(n, axes[:, : d + 1], layers, -label.T)
    # Head j reads three rows (x_j, y, 0), and writes r̂_j·x_j into the third.
    first, second, third = (axes[:, k::3] for k in range(3))
    keep = first @ first.T
    scaling = Layer(d, keep, keep, third @ second.T / n, features @ third.T + label @ axes[1, :])
    return Transformer(n, first.row_join(second @ sp.ones(d, 1)), (scaling, *layers), -label.T)
