"""Given the query and θ, a head's scores and values are linear in an example's independent numbers.

An example is x = m·x_q + s·root·z with the label θᵀx + σε, so those numbers are (z, ε). The direct method draws them
all, and the reduced one only their part along the keys. Prompts are the last axis of every array.
"""

import math
from typing import NamedTuple

import numpy as np

from montecarlo import limits
from montecarlo.laws import Law, score_laws, value_size
from montecarlo.operators import Heads, product
from theory.models.values import Array


class View(NamedTuple):
    """Each head gives an example the score base + key·(z, ε), and the value base_value + value·(z, ε)."""

    keys: Array  # (heads, d + 1, prompts)
    values: Array  # (heads, d + 1, prompts or 1)
    bases: Array  # (heads, prompts)
    base_values: Array
    own_scores: Array  # those of the query's token, or −∞
    own_values: Array
    signal: Array  # (prompts,): θᵀx_q

    def gains(self, tops: Array, masses: Array) -> tuple[Array, Array]:
        """Give 1 over each softmax's denominator, and all of its numerator that does not vary with the examples."""
        own = np.exp(np.minimum(self.own_scores - self.bases - tops, 300))
        return 1 / (masses + own), own * self.own_values + masses * self.base_values


def dots(x: Array, y: Array) -> Array:
    """Sum the product over the axis before the prompts."""
    return np.einsum("...jp,...jp->...p", x, y)


def view(heads: Heads, law: Law, query: Array, theta: Array) -> View:
    """Look at queries (d, prompts) with weights (d, prompts or 1)."""
    root, v = law.s * law.root, heads.v[:, None]
    raw = heads.A[:, :, None] * query if heads.A.ndim == 2 else heads.A @ query
    label = np.vstack([product(root, theta), np.full(theta.shape[1], law.noise_std)])
    keys, values = np.zeros((len(v), law.d + 1, query.shape[1])), v[:, None] * label
    keys[:, :-1] = product(root, raw)
    values[:, :-1] += product(heads.u, root)[:, :, None]
    scores, signal, own_values = dots(raw, query), dots(theta, query), np.dot(heads.u, query)
    bases = law.m * scores
    if heads.b.any():
        gains = np.dot(heads.b, query)
        keys += gains[:, None] * label
        bases += law.m * gains * signal
    own_scores = scores if heads.attend_to_self else np.full_like(scores, -np.inf)
    return View(keys, values, bases, law.m * (own_values + v * signal), own_scores, own_values, signal)


def rounding(heads: Heads, law: Law) -> float:
    """Estimate what float32 may add to a loss, and refuse sizes that it cannot hold."""
    label, value = math.sqrt(law.labels), value_size(heads, law)
    score = max(np.abs(scores).max() for scores, _ in score_laws(heads, law)) + np.abs(heads.b).max() * label
    limits.magnitudes(labels=label, scores=score, values=value)
    return float(limits.FLOAT32 * value * (score if heads.linear else 1)) ** 2
