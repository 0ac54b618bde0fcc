"""The reduced method for one linear layer draws only the Gram matrix Γ of ξ = (x, ε), at a cost flat in D.

The labels are ωᵀξ with ω = (θ, σ), and the layer predicts wᵀx_q with w = Σ_h (A_hᵀ + b_h ωᵀ)·Γ·(u_h + v_h ω).
For θ = θ₀ + Rη, that is a quadratic in the normals η, so they are integrated out. So is the query, unless the
examples lie around it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from montecarlo import laws, limits, wishart
from montecarlo.operators import full, product
from montecarlo.reliability.cautions import Caution
from montecarlo.samplers import proposals
from montecarlo.samplers.base import Sampler
from montecarlo.source import block_size
from theory.models import Attention, SparseTask, Task, Unsupported
from theory.models.attention import head_arrays
from theory.models.moments import noise_in_loss, with_gaussian_prior
from theory.models.values import Array

_MAX_DIMENSION = 512
_WORTH_BLAS = 12  # a size of matrices


class _Layer(NamedTuple):
    """w − θ = Σ_h keys_h·Γ·values_h − θ₀ + (gain·Γ·R − R)·η + bend·ηᵀRΓRη."""

    keys: Array  # (heads, d, d + 1)
    values: Array  # (heads, d + 1)
    gain: Array  # (d, d + 1)
    bend: Array  # (d,)


def _layer(model: Attention, law: laws.Regression) -> _Layer:
    A, v, b, u = head_arrays(model, law.d)
    centre = np.append(law.means[0], law.noise_std or 0)
    keys = np.pad(A.transpose(0, 2, 1), [(0, 0), (0, 0), (0, 1)]) + b[:, :, None] * centre
    values = np.pad(u, [(0, 0), (0, 1)]) + v[:, None] * centre
    return _Layer(keys, values, np.tensordot(v, keys, 1) + b.T @ values, v @ b)


def _squares(x: Array) -> Array:
    """Sum the squares for each prompt. Here prompts are the last axis of every array, which suits a small d."""
    return np.einsum("ijp,ijp->p", x, x)


def _inner(left: Array, right: Array) -> Array:
    """Compute leftᵀ·right for each prompt."""
    if min(left.shape[1], right.shape[1]) < _WORTH_BLAS:
        return np.einsum("ijp,ikp->jkp", left, right)
    return np.moveaxis(left.T.copy() @ np.moveaxis(right, 2, 0).copy(), 0, 2)


def _long_queries(rng: np.random.Generator, count: int, law: laws.Law) -> tuple[Array, Array]:
    """Draw queries with importance weights, since with local examples the loss grows like the length's sixth power."""
    r, weights = proposals.lengths(law.d, lambda r: r**6).at(1 - rng.random(count))
    return product(law.query_root, r * proposals.unit(rng.standard_normal((law.d, count)))), weights


@dataclass(frozen=True, eq=False, kw_only=True)
class Linear(Sampler):
    law: laws.Regression
    layers: tuple[_Layer, ...]
    noise: float  # of the query's label, where the loss includes it

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        law, d = self.law, self.law.d
        size = d + bool(law.noise_std)
        rows = wishart.rows(rng, count, law.D, size, with_mean=bool(law.m)).transpose(1, 2, 0).copy()
        query, weights = _long_queries(rng, count, law) if law.m else (None, 1.0)
        to_features = np.eye(d + 1, size)
        to_features[:d, :d] = law.s * full(law.root)
        prior_root, seen = full(law.prior_root), np.eye(d) if law.m else full(law.query_root)

        def times(matrix: Array) -> Array:
            """Multiply the rows by matrixᵀ, so that `_inner` of two of these is left·Γ·rightᵀ."""
            result = (matrix @ to_features / math.sqrt(law.D)) @ rows
            if query is not None:
                result[0] += matrix[:, :d] @ query
            return result

        def at_query(errors: Array) -> Array:
            """Take the mean square of x_qᵀ·errors, for errors (d, any, count) that `seen` has multiplied."""
            return _squares(errors if query is None else _inner(query[:, None], errors))

        spread, out = times(prior_root @ np.eye(d, d + 1)), np.empty((len(self.layers), count))
        for losses, (keys, values, gain, bend) in zip(out, self.layers, strict=True):
            losses[:] = at_query(_inner(times(seen @ gain), spread) - (seen @ prior_root)[:, :, None])
            bias = np.zeros((d, 1, count)) - (seen @ law.means[0])[:, None, None]
            for key, value in zip(keys, values, strict=True):
                if value.any():
                    bias += _inner(times(seen @ key), times(value[None]))
            if bend.any():
                direction = np.broadcast_to((seen @ bend)[:, None, None], bias.shape)
                bias += direction * _squares(spread)
                losses += 2 * at_query(direction) * _squares(_inner(spread, spread))
            losses += at_query(bias)
        return np.where(np.isnan(out), np.inf, self.noise + weights * out)


def sampler(models: Sequence[Attention], task: Task | SparseTask, _prompts: int) -> Sampler:
    if any(model.activation != "linear" for model in models):
        raise Unsupported("softmax heads see more than the Gram matrix")
    if task.d > _MAX_DIMENSION:
        raise Unsupported(f"d must be at most {_MAX_DIMENSION} for the Gram matrix of a linear layer")
    law = laws.regression([with_gaussian_prior(task)])
    limits.magnitudes(labels=math.sqrt(law.labels))
    limits.at_most("D", law.D, limits.GRAM_EXAMPLES, "the reduced method")
    layers = tuple(_layer(model, law) for model in models)
    if isinstance(task, SparseTask) and any(layer.bend.any() for layer in layers):
        raise Unsupported("with a b, the loss depends on more than the second moments of the weights")
    numbers = (law.d + 2) ** 2
    work = numbers * (24 + law.d / 2 * sum(2 + len(layer.keys) for layer in layers))
    return Linear(
        method="reduced",
        cautions=[Caution()] * len(models),
        block=block_size(numbers + len(models)),
        work=work,
        law=law,
        layers=layers,
        noise=float(noise_in_loss(task)),
    )
