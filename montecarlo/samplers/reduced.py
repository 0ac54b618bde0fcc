"""The reduced method for attention draws only the numbers that the scores depend on.

Given the query and θ, those are an example's coordinates t in the span of the heads' keys. The rest of it enters the
prediction linearly, and is integrated out. So is θ, unless some b makes the scores depend on it. Linear heads see only
the Gram matrix of the t, so that D costs them nothing. Isotropic softmax heads see only the query's length, so they are
the case d = 1, with all other directions as noise in the labels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from montecarlo import laws, limits, wishart
from montecarlo.kernels.examples import Examples, add_up
from montecarlo.kernels.generator import new_stream
from montecarlo.laws import Regression
from montecarlo.operators import Heads, heads_of, product
from montecarlo.reliability.cautions import Caution
from montecarlo.samplers import proposals
from montecarlo.samplers.base import Sampler
from montecarlo.samplers.heads import dots, rounding, view
from montecarlo.source import block_size, generator
from theory.models import Attention, SparseTask, Task, Unsupported
from theory.models.isotropy import whiten
from theory.models.moments import noise_in_loss, with_gaussian_prior
from theory.models.values import Array

_MAX_DIMENSION = 10**8
_GROUPS = 128  # a run has at least so many, since the spread between them gives its error bar
_ISOTROPIC = Caution(effective=12, screened=0)
_GENERAL = Caution(fewest=2000, effective=12, screened=8)  # the query's direction can leave a heavy tail
_SHIFTED = 0.5  # the share of prompts with one shifted example; no weight exceeds 1/(1 − this)
_NEW_DIRECTION = 1e-9  # a key that leaves the span by a smaller share of its length lies in it, as float32 goes


def _span(keys: Array, rank: int) -> Array:
    """Find orthonormal rows (rank, d + 1, prompts) that span the keys, by Gram and Schmidt. Spare rows are 0."""
    basis = np.zeros((rank, *keys.shape[1:]))
    for h, key in enumerate(keys):
        least = _NEW_DIRECTION**2 * dots(key, key)
        for _ in range(2):  # the second round keeps the basis orthogonal for heads that are close
            key = key - np.einsum("kp,kjp->jp", dots(basis[:h], key), basis[:h])
        squares = dots(key, key)
        basis[h] = key * np.where(squares > least, squares, np.inf) ** -0.5
    return basis


def _along(vectors: Array, basis: Array) -> Array:
    return np.einsum("hjp,kjp->hkp", vectors, basis)


@dataclass(frozen=True, eq=False, kw_only=True)
class Reduced(Sampler):
    models: Sequence[Heads]
    queries: proposals.Queries
    rank: int  # all models draw as many numbers for an example, and so share them
    noise: float  # of the query's label, where the loss includes it

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        (query, theta, weights), seed = self.queries.draw(rng, count, self.group), int(rng.integers(2**63))
        return self.noise + weights * [self._loss(heads, query, theta, generator(seed)) for heads in self.models]

    def _loss(self, heads: Heads, query: Array, theta: Array, rng: np.random.Generator) -> Array:
        law, rank, v, draws_theta = self.queries.law, self.rank, heads.v, bool(self.queries.theta_lengths)
        D, count, seen = law.D, query.shape[1], view(heads, law, query, theta)
        basis = np.eye(rank, law.d + 1)[:, :, None] if rank == law.d + draws_theta else _span(seen.keys, rank)
        slopes, along = _along(seen.keys, basis), _along(seen.values, basis)

        # θ is its mean plus spread·η. Given t, it still moves each label by `scatter` in variance.
        spread = 0 * law.prior_root if draws_theta else law.prior_root
        to_labels = product(spread, law.s * law.root)
        at_query, at_basis = product(spread, query), product(to_labels, basis[:, :-1])
        scatter = np.maximum(np.square(to_labels).sum() - dots(at_basis, at_basis).sum(axis=0), 0)
        covariances = _along(seen.values, seen.values) - _along(along, along) + np.outer(v, v)[:, :, None] * scatter

        def effect(gains: Array, moments: Array) -> Array:
            """Give what these moments add to the miss, and below it to the miss's slope in η."""
            mixed = np.einsum("h,hp,hkp->kp", v, gains, moments)
            return np.vstack([dots(gains, dots(along, moments)), np.einsum("kp,kjp->jp", mixed, at_basis)])

        def miss(gains: Array, fixed: Array, masses: Array, moments: Array) -> Array:
            found = effect(gains, moments)
            found[0] += dots(gains, fixed) - seen.signal
            found[1:] += (law.m * dots(v[:, None] * gains, masses) - 1) * at_query
            return found

        def given(gains: Array, fixed: Array, masses: Array, moments: Array, pairs: Array) -> Array:
            """Give the loss, if the heads' weights have these sums."""
            found = miss(gains, fixed, masses, moments)
            return dots(found, found) + dots(gains, dots(pairs * covariances, gains))

        if heads.linear:
            rows, weights = proposals.widened(wishart.rows(rng, count, D, rank, with_mean=True).T.copy(), D * rank)
            scores = np.einsum("hkp,krp->hrp", slopes, rows)
            scores[:, 0] += math.sqrt(D) * seen.bases
            masses, gains = math.sqrt(D) * scores[:, 0], np.full_like(seen.bases, 1 / D)
            return weights * given(
                gains, masses * seen.base_values, masses, _along(scores, rows), _along(scores, scores)
            )

        # In some prompts one example is shifted into the tail that decides the loss. By symmetry it may have been any.
        squares = dots(slopes, slopes)
        factors = proposals.shift_factors(squares, D)
        chosen = np.floor(rng.random(count) / _SHIFTED * len(v)) == np.arange(len(v))[:, None]
        lift = np.einsum("hp,hkp->kp", chosen * factors, slopes)
        sums = add_up(Examples(D, rank), new_stream(rng), slopes, factors, lift, paired=True, linear=True)
        odds = sums.powers * np.exp(factors * sums.tops - factors**2 * squares / 2)
        weights = 1 / (1 - _SHIFTED + _SHIFTED * odds.mean(axis=0) / D)

        # The examples' mean is independent of all else about them. Mirroring it cancels the loss's odd part in it.
        mean, pairs, loss = sums.totals / D, sums.pairs * (2 - np.eye(len(v)))[:, :, None], np.zeros(count)
        for move in (0 * mean, -2 * mean):
            gains, fixed = seen.gains(sums.tops + dots(slopes, move), sums.masses)
            loss += given(gains, fixed, sums.masses, sums.moments + move * sums.masses[:, None], pairs) / 2
        # The even part is nearly a quadratic form, whose value is exchanged for its expectation.
        shares = sums.masses * seen.gains(sums.tops - dots(slopes, mean), sums.masses)[0]
        for sign, move in [(-1, mean), *((1 / D, axis[:, None]) for axis in np.eye(rank))]:
            found = effect(shares, move[None])
            loss += sign * dots(found, found)
        # Under gentle slopes the loss is nearly linear in Σttᵀ − D·I, whose mean is 0. So a guess at that is taken off.
        masses = np.full_like(squares, D)
        gains, fixed = seen.gains(squares / 2, masses)
        usual, change = miss(gains, fixed, masses, D * slopes), effect(gains, sums.linear - D * slopes)
        loss -= 2 * dots(usual, change) / (1 + squares.max(axis=0) ** 2 + 4 / D)
        return weights * loss


def _on_a_line(task: Task) -> Regression:
    """Restate a whitened task for d = 1. The rest of θ adds to the noise in the examples' labels."""
    d, law = int(task.d), laws.regression([replace(task, d=1)])
    along = law.prior_root / math.sqrt(d)
    return replace(law, prior_root=along, noise_std=math.hypot(law.target_std, law.s * along[0] * math.sqrt(d - 1)))


def sampler(given: Sequence[Attention], task: Task | SparseTask, prompts: int) -> Sampler:
    """Give one output for each model. They share the query and the examples' numbers."""
    if len({model.activation for model in given}) > 1:
        raise Unsupported("linear heads and softmax heads cannot share the numbers that they draw")
    regression, linear, d = with_gaussian_prior(task), given[0].activation == "linear", int(task.d)
    pairs = [] if linear else [pair for model in given if (pair := whiten(model, regression))]
    if len(pairs) == len(given):
        limits.at_most("d", d, _MAX_DIMENSION, "the reduced method")
        given, law, caution = [model for model, _ in pairs], _on_a_line(pairs[0][1]), _ISOTROPIC
    else:
        law, caution = laws.regression([regression]), _GENERAL
    models = [heads_of(model, law.d) for model in given]
    roundings, queries = [rounding(heads, law) for heads in models], proposals.queries(models, law, d)
    if queries.theta_lengths and regression is not task:
        raise Unsupported("with a b, the loss depends on more than the second moments of the weights")
    count = max(len(heads.v) for heads in models)
    rank = min(count, law.d + bool(queries.theta_lengths))
    examples = Examples(rank + 1 if linear else law.D, rank)
    work = (examples.D + 100) * (rank + count * (rank + count) / 8) + models[0].A.size + count * rank * law.d
    block = block_size(count * (law.d + 1 + (rank + count + 3) * examples.pieces), work, len(models))
    return Reduced(
        cautions=[replace(caution, rounding=0 if linear else x) for x in roundings],  # those are summed in float64
        block=block,
        work=work,
        group=min(1 << (max(prompts // _GROUPS, 1).bit_length() - 1), block),
        models=models,
        queries=queries,
        rank=rank,
        noise=float(noise_in_loss(task)),
    )
