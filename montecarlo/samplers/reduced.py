"""The reduced method for softmax heads draws only the numbers that the scores depend on.

Given the query and θ, those are an example's coordinates t in the span of the heads' keys. The rest of it enters the
prediction linearly, and is integrated out. So is θ, unless some b makes the scores depend on it. Isotropic heads see
only the query's length, so they are the case d = 1, with all other directions as noise in the labels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from montecarlo import laws, limits
from montecarlo.kernels.examples import Examples, Sums, add_up
from montecarlo.kernels.generator import new_stream
from montecarlo.laws import Regression
from montecarlo.operators import Heads, full, heads_of, product, trace
from montecarlo.reliability.cautions import Caution
from montecarlo.samplers import proposals
from montecarlo.samplers.base import Sampler
from montecarlo.samplers.heads import View, dots, rounding, view
from montecarlo.source import block_size
from theory.models import Attention, SparseTask, Task, Unsupported
from theory.models.isotropy import Isotropic, isotropic_problem
from theory.models.moments import noise_in_loss, with_gaussian_prior
from theory.models.values import Array

_WHERE = "the reduced method"
_MAX_DIMENSION = 10**8
_GROUPS = 128  # a run has at least so many, since the spread between them gives its error bar
_ISOTROPIC = Caution(effective=12, screened=0)
_GENERAL = Caution(fewest=2000, effective=12, screened=8)  # the query's direction can leave a heavy tail
_FEW_HEADS = 8  # for more, sums over their pairs cost more than a second pass
_SHIFTED = 0.5  # the share of prompts with one shifted example; no weight exceeds 1/(1 − this)
_NEW_DIRECTION = 1e-9  # a key that leaves the span by a smaller share of its length lies in it, as float32 goes


def _is_paired(heads: Heads) -> bool:
    return len(heads.v) <= _FEW_HEADS or bool(heads.u.any())


def _span(keys: Array, rank: int) -> Array:
    """Find orthonormal rows (rank, d + 1, prompts) that span the keys, by Gram and Schmidt. Spare rows are 0."""
    basis = np.zeros((rank, *keys.shape[1:]))
    for h, key in enumerate(keys):
        least = _NEW_DIRECTION**2 * dots(key, key)
        for _ in range(2 if h else 0):  # the second round keeps the basis orthogonal for heads that are close
            key = key - np.einsum("kp,kjp->jp", dots(basis[:h], key), basis[:h])
        squares = dots(key, key)
        np.multiply(key, np.where(squares > least, squares, np.inf) ** -0.5, out=basis[h])
    return basis


def _along(vectors: Array, basis: Array) -> Array:
    return np.einsum("hjp,kjp->hkp", vectors, basis)


@dataclass(frozen=True, eq=False, kw_only=True)
class Reduced(Sampler):
    law: Regression
    models: Sequence[Heads]
    shifted: Sequence[np.ndarray]  # by model: the heads along whose keys an example may be shifted
    lengths: proposals.Lengths
    stretch: Array | None  # the query is axes·(r·stretch·ω) for a uniform direction ω, unless only r matters
    axes: Array
    theta_lengths: proposals.Lengths | None  # unless θ is integrated out
    rank: int  # all models draw as many numbers for an example, and so share them
    noise: float  # of the query's label, where the loss includes it

    def _queries(self, rng: np.random.Generator, count: int) -> tuple[Array, Array, Array]:
        """Draw the queries, θ or only its mean, and the importance weights."""
        law, d = self.law, self.law.d
        if self.stretch is None:
            r, weights = self.lengths.at(proposals.even_points(rng, count, self.group, 1)[0])
            return r[None], law.means.T, weights
        points = proposals.even_points(rng, count, self.group, 2 + 2 * d if self.theta_lengths else 1 + d + d % 2)
        z = proposals.normals(points[2 if self.theta_lengths else 1 :])
        direction = product(self.stretch, proposals.unit(z[:d][::-1]))  # the steepest axis gets the first, best points
        r, weights = self.lengths.at(points[0], dots(direction, direction))
        theta = law.means.T
        if self.theta_lengths:
            length, its_weights = self.theta_lengths.at(points[1])
            theta, weights = theta + product(law.prior_root, length * proposals.unit(z[d:])), weights * its_weights
        return product(self.axes, r * direction), theta, weights

    def _sums(
        self, heads: Heads, shifted: np.ndarray, slopes: Array, picks: Array, stream: np.ndarray
    ) -> tuple[Sums, Array, partial[Sums]]:
        """Add the examples up, with one of them shifted into the tail that decides the loss in some prompts.

        Returns the sums, their importance weights, and a way to go over the same examples again.
        """
        D, lengths = self.law.D, np.sqrt(dots(slopes, slopes))[shifted]
        factors, powers = proposals.shift_factors(lengths, D), np.zeros(slopes[:, 0].shape)
        powers[shifted] = factors
        chosen = (picks / _SHIFTED * len(shifted)).astype(int) == np.arange(len(shifted))[:, None]
        lift = np.einsum("hp,hkp->kp", chosen * factors, slopes[shifted])
        again = partial(add_up, Examples(D, self.rank), slopes=slopes, lift=lift)
        sums = again(stream.copy(), paired=_is_paired(heads), powers=powers)
        # By symmetry any example may have been the shifted one.
        odds = sums.powers[shifted] * np.exp(factors * sums.tops[shifted] - (factors * lengths) ** 2 / 2)
        return sums, 1 / (1 - _SHIFTED + _SHIFTED * odds.mean(axis=0) / D), partial(again, stream.copy())

    def _loss(
        self, heads: Heads, shifted: np.ndarray, seen: View, query: Array, picks: Array, stream: np.ndarray
    ) -> Array:
        law, v, paired = self.law, heads.v, _is_paired(heads)
        spans_all = self.rank == law.d + bool(self.theta_lengths)
        basis = np.eye(self.rank, law.d + 1)[:, :, None] if spans_all else _span(seen.keys, self.rank)
        slopes, along = _along(seen.keys, basis), _along(seen.values, basis)
        sums, weights, again = self._sums(heads, shifted, slopes, picks, stream)

        # θ is its mean plus spread·η. Given t, it still moves each label by `scatter` in variance.
        spread = 0 * law.prior_root if self.theta_lengths else law.prior_root
        to_labels = product(spread, law.s * law.root)
        at_query, at_basis = product(spread, query), product(to_labels, basis[:, :-1])
        scatter = np.maximum(np.square(to_labels).sum() - dots(at_basis, at_basis).sum(axis=0), 0)
        if paired:
            covariances = _along(seen.values, seen.values) - _along(along, along) + np.outer(v, v)[:, :, None] * scatter
            pairs = sums.pairs * covariances * (2 - np.eye(len(v)))[:, :, None]

        def outcome(gains: Array, moments: Array) -> tuple[Array, Array]:
            """Give what these moments add to the miss, and to its slope in η."""
            mixed = np.einsum("h,hp,hkp->kp", v, gains, moments)
            return dots(gains, dots(along, moments)), np.einsum("kp,kjp->jp", mixed, at_basis)

        def given(move: Array) -> Array:
            """Give the loss once all examples have been moved."""
            gains, fixed = seen.gains(sums.tops + dots(slopes, move), sums.masses)
            miss, effect = outcome(gains, sums.moments + move * sums.masses[:, None])
            miss += dots(gains, fixed) - seen.signal
            effect += (law.m * dots(v[:, None] * gains, sums.masses) - 1) * at_query
            if paired:
                rest = dots(gains, dots(pairs, gains))
            else:  # each value is v times the label, so one sum of squares serves for all pairs
                unseen = (dots(seen.values, seen.values) - dots(along, along)).sum(axis=0) / (v @ v or 1)
                rest = (unseen + scatter) * again(mix=(v[:, None] * gains)[:, None] * sums.scales).mixed
            return miss**2 + dots(effect, effect) + rest

        # The examples' mean is independent of all else about them. Mirroring it cancels the loss's odd part in it.
        mean = sums.totals / law.D
        loss = np.mean([given(factor * mean) for factor in ((0, -2) if paired else (0,))], axis=0)
        # The even part is nearly a quadratic form, whose value is exchanged for its expectation.
        shares = sums.masses * seen.gains(sums.tops - dots(slopes, mean), sums.masses)[0]
        for sign, move in [(-1, mean), *((1 / law.D, axis[:, None]) for axis in np.eye(self.rank))]:
            miss, effect = outcome(shares, move[None])
            loss += sign * (miss**2 + dots(effect, effect))
        return weights * loss

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        (query, theta, weights), picks, stream = self._queries(rng, count), rng.random(count), new_stream(rng)
        found = [
            self._loss(heads, shifted, view(heads, self.law, query, theta), query, picks, stream)
            for heads, shifted in zip(self.models, self.shifted, strict=True)
        ]
        return self.noise + weights * np.array(found)


def _on_a_line(problems: Sequence[Isotropic]) -> tuple[Regression, list[Heads], list[np.ndarray]]:
    """Restate isotropic heads for d = 1. All models shift along the extreme slope of each sign, and so alike."""
    first, one = problems[0], np.ones(1)
    limits.at_most("d", first.d, _MAX_DIMENSION, _WHERE)
    law = Regression(
        D=first.D,
        root=one,
        query_root=one,
        m=first.m,
        s=first.s,
        noise_std=math.sqrt(first.s**2 * first.signal * (first.d - 1) / first.d + first.noise),
        labels=first.signal * (first.m + first.s**2) + first.noise,
        means=np.zeros((1, 1)),
        chances=one,
        prior_root=one * math.sqrt(first.signal / first.d),
    )
    every = [a for problem in problems for a in problem.a]
    extremes, models, shifted = [a for a in (min(*every, 0), max(*every, 0)) if a] or [0.0], [], []
    for problem in problems:
        values = dict.fromkeys(extremes, 0.0) | dict(zip(problem.a, problem.w, strict=True))
        a, v = np.array(list(values.items())).T
        models.append(Heads(a[:, None], v, np.zeros((len(v), 1)), np.zeros((len(v), 1)), False, problem.attend_to_self))
        shifted.append(np.arange(len(extremes)))
    return law, models, shifted


def _score_variances(models: Sequence[Heads], law: Regression) -> Array:
    """Find M, or its diagonal, such that a whitened query ζ gives the steepest head's scores the variance ζᵀMζ."""
    each = []
    for heads in models:
        for (keys, _), b in zip(laws.score_laws(heads, law), product(heads.b, law.query_root), strict=True):
            squares = product(keys.T, keys)
            each.append(squares + law.labels * (b * b if squares.ndim == 1 else np.outer(b, b)))
    total = sum(each) if all(x.ndim == 1 for x in each) else sum(map(full, each))
    return np.asarray(total) * (max(map(trace, each)) / (sum(map(trace, each)) or 1))


def sampler(given: Sequence[Attention], task: Task | SparseTask, prompts: int) -> Sampler:
    """Give one output for each model. They share the query and the examples' numbers."""
    noise, regression = float(noise_in_loss(task)), with_gaussian_prior(task)
    problems = [problem for model in given if (problem := isotropic_problem(model, regression))]
    if is_isotropic := len(problems) == len(given):
        law, models, shifted = _on_a_line(problems)
    else:
        limits.at_most("d", int(task.d), limits.DIMENSION, "heads that are not isotropic")
        law = laws.regression([regression])
        models = [heads_of(model, law.d) for model in given]
        shifted = [np.arange(len(heads.v)) for heads in models]
    d, D, count = law.d, law.D, max(len(heads.v) for heads in models)
    draws_theta = any(heads.b.any() for heads in models)
    if draws_theta and regression is not task:
        raise Unsupported("with a b, the loss depends on more than the second moments of the weights")
    rank, pairs = min(count, d + draws_theta), count if any(map(_is_paired, models)) else 4
    work = (D + 100) * (rank + count * (rank + pairs) / 8) + models[0].A.size + count * rank * d
    limits.prompt_work(work, f"D={D:,}, d={int(task.d):,} and {count} head(s)", _WHERE)
    cautions = [replace(_ISOTROPIC if is_isotropic else _GENERAL, rounding=rounding(heads, law)) for heads in models]

    variances, axes = _score_variances(models, law), law.query_root
    if variances.ndim == 2:
        variances, turn = np.linalg.eigh(variances)
        axes = product(axes, turn)
    stretch = np.ones(1) if is_isotropic else proposals.stretch_for(variances, D)
    slope, size = math.sqrt(variances.mean()), max(np.abs(heads.v).sum() for heads in models)
    own = max(own for heads in models for _, own in laws.score_laws(heads, law)) / d
    lengths = proposals.query_lengths(problems[0].d if is_isotropic else d, D, stretch, slope=slope, own=own, size=size)
    block = block_size(count * (d + 1 + (rank + pairs + 3) * Examples(D, rank).pieces), work, len(models))
    return Reduced(
        method="reduced",
        cautions=cautions,
        block=block,
        work=work * len(models),
        group=min(1 << (max(prompts // _GROUPS, 1).bit_length() - 1), block),
        law=law,
        models=models,
        shifted=shifted,
        lengths=lengths,
        stretch=None if is_isotropic else stretch,
        axes=axes,
        # With a b, the loss grows like the square of θ's length, or like its fourth power.
        theta_lengths=proposals.lengths(d, lambda r: r**3) if draws_theta else None,
        rank=rank,
        noise=noise,
    )
