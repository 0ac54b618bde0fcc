"""The direct method: every coordinate of every example is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from montecarlo import limits, skew
from montecarlo.kernels import direct as kernels
from montecarlo.kernels.generator import FEATURES
from montecarlo.laws import Batch, compressed, full, product, root_of
from montecarlo.sampler import EFFECTIVE, SCREENED, Sampler, stacked
from theory.models import Attention, Task, values
from theory.models.attention import present
from theory.models.task import example_law, feature_covariance, prior_covariance, prior_vector
from theory.models.values import Array, MatrixLike

_CACHED_NORMALS = 5120  # a block of this many fits the first-level cache


@dataclass(frozen=True, eq=False)
class Direct(Sampler):
    law: kernels.Law
    heads: kernels.Heads

    def losses(self, seed: int, start: int, count: int) -> Array:
        out = np.empty((1, count))
        kernels.squared_errors(self.law, self.heads, np.uint64(seed), start, out[0])
        return out


def _root(task: Task) -> Array:
    """L, with Σ = LLᵀ. Only Gaussian features have the same law under every such L."""
    d, covariance = int(task.d), feature_covariance(task)
    if task.features != "gaussian" or values.is_singular(covariance):
        return root_of(covariance, d)
    entries = compressed(covariance, d)
    return np.sqrt(entries) if entries.ndim == 1 else np.asarray(np.linalg.cholesky(entries))


def _whitened(root: Array, vector: Array) -> Array:
    return root * vector if root.ndim == 1 else root.T @ vector


def _law(task: Task, root: Array) -> kernels.Law:
    d, D = int(task.d), int(task.D)
    m, s = example_law(task)
    block = min(D, int(np.clip(_CACHED_NORMALS // d // 128 * 128, 128, 1024)))
    if task.prior_covariance is None:
        prior_root = root.T * float(task.prior_scale) / np.sqrt(d)
    else:
        prior_root = product(root.T, root_of(prior_covariance(task), d))
    prior_root = np.ascontiguousarray(np.atleast_2d(prior_root))
    mean = _whitened(root, prior_vector(task))
    return kernels.Law(
        d, D, block, FEATURES.index(task.features), float(m), float(s), float(task.noise_std), mean, prior_root
    )


def _heads(model: Attention, d: int, root: Array) -> kernels.Heads:
    matrices = [compressed(head.A, d) for head in model.heads]
    if all(matrix.ndim == 1 for matrix in (root, *matrices)):
        A = np.array([[root * matrix * root] for matrix in matrices])
    else:
        A = np.array([full(root).T @ full(matrix) @ full(root) for matrix in matrices])

    def vectors(given: list[MatrixLike | None]) -> Array:
        return np.array([np.zeros(d) if x is None else _whitened(root, values.floats(x)[:, 0]) for x in given])

    return kernels.Heads(
        A,
        np.array([float(head.v) for head in model.heads]),
        vectors([head.b for head in model.heads]),
        vectors([head.u for head in model.heads]),
        any(present(head.u) for head in model.heads),
        model.activation == "linear",
        model.attend_to_self,
    )


def sampler(models: Sequence[Attention], task: Task, _prompts: int) -> Sampler:
    """One output for each model. They draw the same prompts."""
    remedy = ", or method='reduced'" if task.features == "gaussian" and len({x.activation for x in models}) == 1 else ""
    return replace(stacked([_sampler(model, task) for model in models]), remedy=remedy)


def _sampler(model: Attention, task: Task) -> Sampler:
    d, D, count = int(task.d), int(task.D), len(model.heads)
    limits.at_most("d", d, limits.DIMENSION, "the direct method")
    work = (D + 32) * (d + 1 + count * (d + 4) / 8)
    limits.prompt_work(work, f"D={D:,}, d={d:,} and {count} head(s)", "the direct method")
    root = _root(task)
    law, heads = _law(task, root), _heads(model, d, root)
    theta = float(np.linalg.norm(law.prior_mean) + np.linalg.norm(law.prior_root))
    label = law.s * theta + law.noise_std
    score = np.abs(heads.A).max() * law.s + np.abs(heads.b).max() * label
    value = np.abs(heads.v).sum() * label + np.linalg.norm(heads.u, axis=1).sum() * law.s
    limits.magnitudes(labels=max(label, theta), scores=max(score, np.abs(heads.A).max()), values=value)
    if heads.linear:
        value *= score
    work += count * heads.A[0].size / 4
    direct = Direct("direct", work, law, heads, rounding=(limits.FLOAT32 * value) ** 2)
    return direct if heads.linear else _with_needs(direct, (law.noise_std / value) ** 2 if value else 0.0)


def _with_needs(direct: Direct, noise: float) -> Direct:
    law, heads = direct.law, direct.heads
    diagonals = heads.A[:, 0] if heads.A.shape[1] == 1 else heads.A.diagonal(axis1=1, axis2=2)
    owns = (1 - law.m) * diagonals.mean(1) if heads.attend_to_self else None
    fewest = skew.fewest_for_heads(law.s * heads.A, owns, noise, law.D)
    # For isotropic heads that estimate is enough, and a test of the sample would only pick out low ones.
    slopes = law.s * np.sqrt(np.square(heads.A).sum((1, 2)) / law.d)
    isotropic = not (heads.has_u or heads.b.any()) and np.allclose(slopes, law.s * np.abs(diagonals.mean(1)))
    gaussian = FEATURES[law.features] == "gaussian"
    return replace(
        direct,
        fewest=max(direct.fewest, int(float(f"{fewest:.1e}"))),
        effective=0 if isotropic and gaussian else EFFECTIVE,
        screened=0 if gaussian and not heads.b.any() else SCREENED,  # the skewness estimate assumes these
    )


def draw(task: Task, prompts: int, seed: int) -> Batch:
    d, D = int(task.d), int(task.D)
    limits.at_most("d", d, limits.DIMENSION, "sample")
    limits.at_most("prompts·(D + 1)·(d + 1)", prompts * (D + 1) * (d + 1), limits.SAMPLED, "sample")
    root = _root(task)
    x, y, target = np.empty((prompts, D, d)), np.empty((prompts, D)), np.empty(prompts)
    query, theta = np.empty((prompts, d)), np.empty((prompts, d))
    kernels.fill_prompts(_law(task, root), np.uint64(seed), x, y, query, target, theta)
    if root.ndim == 1:
        return Batch(np.multiply(x, root, out=x), y, query * root, target)
    return Batch(x @ root.T, y, query @ root.T, target)
