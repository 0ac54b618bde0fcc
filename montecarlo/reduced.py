"""The reduced method for softmax heads: only the normals that the scores depend on are drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from montecarlo import limits, proposals
from montecarlo.kernels import heads as general
from montecarlo.kernels import isotropic
from montecarlo.kernels.softmax import Lengths
from montecarlo.laws import compressed, full, product, root_of
from montecarlo.sampler import Sampler, stacked
from theory.models import Attention, SparseTask, Task, Unsupported, values
from theory.models.attention import present
from theory.models.isotropy import Isotropic, isotropic_problem
from theory.models.moments import noise_in_loss, with_gaussian_prior
from theory.models.task import example_law, feature_covariance, prior_covariance, prior_vector, query_covariance
from theory.models.values import Array, MatrixLike

_MAX_DIMENSION = 10**8
_EFFECTIVE = 15  # see `Sampler.effective`


@dataclass(frozen=True, eq=False)
class Reduced(Sampler):
    numbers: tuple[isotropic.Problem, Lengths] | tuple[general.Law, general.Heads, Lengths]
    noise: float  # of the query's label, where the loss includes it

    def losses(self, seed: int, start: int, count: int) -> Array:
        kernels = isotropic if isinstance(self.numbers[0], isotropic.Problem) else general
        out = np.empty((1, count))
        kernels.weighted_losses(*self.numbers, np.uint64(seed), start, out[0])
        return out + self.noise


def _isotropic(problems: Sequence[Isotropic], noise: float, prompts: int) -> list[Sampler]:
    d, D, m = problems[0].d, problems[0].D, problems[0].m
    limits.at_most("d", d, _MAX_DIMENSION, "the reduced method")
    slopes = [a * p.s for p in problems for a in p.a]
    extremes = np.array([x for x in (min(*slopes, 0), max(*slopes, 0)) if x], float)
    own = max(((1 - m) * a for p in problems if p.attend_to_self for a in p.a), default=None)
    size = max(sum(map(abs, p.w)) for p in problems)
    lengths = proposals.lengths(d, D, prompts, slope=max(map(abs, slopes)), own=own, size=size)
    result: list[Sampler] = []
    for p in problems:
        work = (D + 100) * (1.0 if len(p.a) == 1 else 2 + len(p.a) / 2)
        limits.prompt_work(work, f"D={D:,} and {len(p.a)} head(s)", "the reduced method")
        label = math.sqrt(p.signal) * p.s + math.sqrt(p.noise)
        value = sum(map(abs, p.w)) * label
        limits.magnitudes(
            labels=max(label, math.sqrt(p.signal)),
            scores=max(map(abs, p.a)) * max(p.s, 1),
            values=max(value, sum(map(abs, p.w))),
        )
        problem = isotropic.Problem(
            np.array(p.a), np.array(p.w), d, D, float(m), p.s, p.signal, p.noise, p.attend_to_self, extremes
        )
        result.append(_reduced(work, (problem, lengths), noise, value))
    return result


def _reduced(work: float, numbers: tuple, noise: float, value: float) -> Sampler:
    rounding = (limits.FLOAT32 * value) ** 2
    return Reduced("reduced", work, numbers, noise, strata=numbers[-1].strata, rounding=rounding, effective=_EFFECTIVE)


def _rows(operator: Array) -> Array:
    """As the kernels take it, with a diagonal as one row."""
    return np.ascontiguousarray(np.atleast_2d(operator))


def _heads(model: Attention, d: int, root: Array) -> general.Heads:
    def vectors(given: list[MatrixLike | None]) -> Array:
        return np.array([np.zeros(d) if x is None else values.floats(x)[:, 0] for x in given])

    matrices = [compressed(head.A, d) for head in model.heads]
    A = np.array([_rows(x) if all(y.ndim == 1 for y in matrices) else full(x) for x in matrices])
    v, u = np.array([float(head.v) for head in model.heads]), vectors([head.u for head in model.heads])
    white_u = np.pad(product(u, root), [(0, 0), (0, 1)])
    return general.Heads(A, v, vectors([head.b for head in model.heads]), u, white_u, model.attend_to_self)


def _operator(rows: Array) -> Array:
    return rows[0] if len(rows) == 1 else rows


def _score_variances(models: Sequence[general.Heads], root: Array, query_root: Array, label: float) -> Array:
    """M, or its diagonal: a whitened query ζ gives the steepest head's scores a variance of about ζᵀMζ."""
    each = []
    for heads in models:
        for A, b in zip(heads.A, product(heads.b, query_root), strict=True):
            keys = product(product(root, _operator(A)), query_root)
            squares = product(keys.T, keys)
            each.append(squares + label**2 * (b * b if squares.ndim == 1 else np.outer(b, b)))
    total = sum(each) if all(x.ndim == 1 for x in each) else sum(map(full, each))
    traces = [x.sum() if x.ndim == 1 else np.trace(x) for x in each]
    return np.asarray(total) * (max(traces) / (sum(traces) or 1))


def _general(models: Sequence[Attention], task: Task, noise: float, prompts: int) -> list[Sampler]:
    d, D, (m, s), noise_std = int(task.d), int(task.D), example_law(task), float(task.noise_std)
    limits.at_most("d", d, limits.DIMENSION, "heads that are not isotropic")
    query_root, prior_root = root_of(query_covariance(task), d), root_of(prior_covariance(task), d)
    root, mean = float(s) * root_of(feature_covariance(task), d), prior_vector(task)

    def signal(root: Array) -> float:
        return math.hypot(np.linalg.norm(product(mean[None], root)), np.linalg.norm(product(prior_root, root)))

    label, all_heads = signal(root) + noise_std, [_heads(model, d, root) for model in models]
    result = []
    for heads in all_heads:
        count, rank = len(heads.v), min(len(heads.v), d + 1)
        work = (D + 100) * (rank + count * (rank + count) / 8) + count * (heads.A[0].size + rank * d)
        limits.prompt_work(work, f"D={D:,}, d={d:,} and {count} head(s)", "the reduced method")
        value = np.abs(heads.v).sum() * label + np.linalg.norm(heads.white_u, axis=1).sum()
        score = np.abs(heads.A).max() * np.abs(root).max() + np.abs(heads.b).max() * label
        limits.magnitudes(labels=max(label, signal(query_root)), scores=score * np.abs(query_root).max(), values=value)
        result.append((work, heads, value))

    owns = [
        (1 - m) * _mean_diagonal(product(product(query_root, _operator(A)), query_root))
        for heads in all_heads
        for A in heads.A
        if heads.attend_to_self
    ]
    variances = _score_variances(all_heads, root, query_root, label)
    if variances.ndim == 2:
        variances, axes = np.linalg.eigh(variances)
        query_root = product(query_root, axes)
    stretch, size = proposals.stretch_for(variances, D), max(np.abs(heads.v).sum() for heads in all_heads)
    slope, own = math.sqrt(variances.mean()), max(owns, default=None)
    lengths = proposals.lengths(d, D, prompts, slope=slope, own=own, size=size, stretch=stretch)
    gains = product(prior_root, root)
    law = general.Law(
        *(d, D, float(m), noise_std, stretch, _rows(query_root), _rows(root), mean),
        *(_rows(prior_root), _rows(gains), float(np.square(gains).sum())),
        draws_theta=any(heads.b.any() for heads in all_heads),
    )
    return [_reduced(work, (law, heads, lengths), noise, value) for work, heads, value in result]


def _mean_diagonal(operator: Array) -> float:
    return float(np.mean(operator if operator.ndim == 1 else operator.diagonal()))


def sampler(models: Sequence[Attention], task: Task | SparseTask, prompts: int) -> Sampler:
    """One output for each model. They share the query and the examples' normals."""
    if isinstance(task, SparseTask) and any(present(head.b) for model in models for head in model.heads):
        raise Unsupported("with a b, the loss depends on more than the second moments of the weights")
    noise, task = float(noise_in_loss(task)), with_gaussian_prior(task)
    problems = [problem for model in models if (problem := isotropic_problem(model, task))]
    if len(problems) == len(models):
        return stacked(_isotropic(problems, noise, prompts))
    return stacked(_general(models, task, noise, prompts))
