"""Tasks as NumPy code that draws their prompts, in float64."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from montecarlo import bartlett, limits
from montecarlo.own_code import Draw, checked_draw
from theory.models import CustomTask, SparseTask, Task, values
from theory.models.errors import BadInput
from theory.models.sparse import variances
from theory.models.task import example_law, feature_covariance, prior_covariance, prior_vector, query_covariance
from theory.models.values import Array, MatrixLike

_PROBED_NUMBERS = 2**16
_RANK = 1e-7  # a deviation below this share of the largest is rounding, in a measured covariance


@dataclass(frozen=True)
class Batch:
    x: Array  # (prompts, D, d)
    y: Array  # (prompts, D)
    query: Array  # (prompts, d)
    target: Array  # (prompts,)
    weights: Array | None = None  # (prompts, d), unless the task is a user's


def root_of(covariance: MatrixLike, d: int) -> Array:
    """Σ^½, or only its diagonal if that is all."""
    if not covariance.is_Matrix:
        return np.full(d, math.sqrt(covariance))
    root = values.symmetric_root(covariance, d)
    return root.diagonal().copy() if covariance.is_diagonal() else root


def compressed(operator: MatrixLike, d: int) -> Array:
    """A matrix as floats, or only its diagonal if that is all."""
    if not operator.is_Matrix:
        return np.full(d, float(operator))
    matrix = values.floats(operator)
    return matrix.diagonal().copy() if operator.is_diagonal() else matrix


def full(matrix: Array) -> Array:
    return np.diag(matrix) if matrix.ndim == 1 else matrix


def product(left: Array, right: Array) -> Array:
    """Of two matrices, each of which may be given by its diagonal."""
    if right.ndim == 1:
        return left * right
    return left[:, None] * right if left.ndim == 1 else left @ right


def deviations(root: Array) -> Array:
    """The singular values."""
    return np.abs(root) if root.ndim == 1 else np.asarray(np.linalg.svd(root, compute_uv=False))


def rank(root: Array) -> int:
    found = deviations(root)
    return int((found > 1e-10 * found.max()).sum())


@dataclass(frozen=True, eq=False, kw_only=True)
class Law:
    """Draws prompts. Its fields are what the rules for error bars need to know of them."""

    D: int
    root: Array  # the examples are m·query + s·root·z
    query_root: Array
    m: int = 0
    s: float = 1.0
    features: str = "gaussian"  # or "unknown"
    noise_std: float | None  # None if unknown
    labels: float  # their mean square
    short: bool = False  # draw a few examples with the XᵀX/D, Xᵀy/D and yᵀy/D of all

    @property
    def d(self) -> int:
        return len(self.root)

    @property
    def rows(self) -> int:
        """The examples in a drawn prompt."""
        return bartlett.row_count(self.D, self.d + 1, with_mean=bool(self.m)) if self.short else self.D

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        raise NotImplementedError

    def _features(self, rng: np.random.Generator, shape: tuple[int, ...], root: Array) -> Array:
        size = (math.prod(shape), self.d)
        z = _ENTRIES[self.features](rng, size)
        if root.ndim == 2:
            z = z @ root
        elif (root != 1).any():
            z *= root
        return z.reshape(*shape, self.d)

    def _labels(self, rng: np.random.Generator, x: Array, weights: Array) -> Array:
        y = (x @ weights[:, :, None])[:, :, 0]
        if self.noise_std:
            y += self.noise_std * rng.standard_normal(y.shape)
        return y

    def _examples(self, rng: np.random.Generator, query: Array, weights: Array) -> tuple[Array, Array]:
        if self.short:
            return self._short_examples(rng, query, weights)
        x = self._features(rng, (len(query), self.D), self.s * self.root)
        if self.m:
            x += query[:, None]
        return x, self._labels(rng, x, weights)

    def _short_examples(self, rng: np.random.Generator, query: Array, weights: Array) -> tuple[Array, Array]:
        rows = bartlett.rows(rng, len(query), self.D, self.d + 1, with_mean=bool(self.m))  # the noise is a feature
        rows *= math.sqrt(self.rows / self.D)
        x = product(rows[:, :-1].transpose(2, 0, 1).reshape(-1, self.d), self.s * self.root).reshape(
            len(query), -1, self.d
        )
        if self.m:
            x[:, 0] += math.sqrt(self.rows) * query
        return x, np.einsum("pij,pj->pi", x, weights) + (self.noise_std or 0) * rows[:, -1].T


_ENTRIES = {
    "gaussian": lambda rng, size: rng.standard_normal(size),
    "uniform": lambda rng, size: rng.uniform(-math.sqrt(3), math.sqrt(3), size),
    "rademacher": lambda rng, size: 2.0 * rng.integers(0, 2, size, dtype=bool) - 1,
}


def pick(rng: np.random.Generator, cumulative: Array, count: int) -> np.ndarray:
    """Indices, with the chances whose running sum is given."""
    return np.searchsorted(cumulative[:-1], rng.random(count) * cumulative[-1], side="right")


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Law):
    """Tasks that differ only in their prior's mean, so that a large pool of weight vectors costs no more than one."""

    means: Array  # (tasks, d)
    chances: Array  # (tasks,)
    prior_root: Array

    @cached_property
    def _cumulative(self) -> Array:
        return np.cumsum(self.chances)

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        means = self.means[pick(rng, self._cumulative, count)] if len(self.means) > 1 else self.means
        theta = means + product(rng.standard_normal((count, self.d)), self.prior_root)
        query = self._features(rng, (count, 1), self.query_root)
        x, y = self._examples(rng, query[:, 0], theta)
        return Batch(x, y, query[:, 0], self._labels(rng, query, theta)[:, 0], theta)


def _check_dimension(d: int) -> None:
    limits.at_most("d", d, limits.PLAIN_DIMENSION, "the plain simulator")


def regression(tasks: Sequence[Task], chances: Array) -> Law:
    task, means = tasks[0], np.array([prior_vector(task) for task in tasks])
    d, (m, s), noise_std = int(task.d), example_law(task), float(task.noise_std)
    _check_dimension(d)
    root, query_root, prior_root = (
        root_of(x(task), d) for x in (feature_covariance, query_covariance, prior_covariance)
    )

    def signal(root: Array) -> float:
        """E(θᵀx)², for x = root·z."""
        shifts = np.square(product(means, root)).sum(axis=1)
        return float(np.average(shifts, weights=chances) + np.square(product(prior_root, root)).sum())

    return Regression(
        D=int(task.D),
        root=root,
        query_root=query_root,
        m=m,
        s=float(s),
        features=task.features,
        noise_std=noise_std,
        labels=max(m * signal(query_root) + float(s) ** 2 * signal(root), signal(query_root)) + noise_std**2,
        means=means,
        chances=chances,
        prior_root=prior_root,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Sparse(Law):
    support: int
    signs: bool

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        entries, weights = rng.standard_normal((count, self.support)), np.zeros((count, self.d))
        weights[:, : self.support] = np.copysign(self.support**-0.5, entries) if self.signs else entries
        weights = rng.permuted(weights, axis=1)
        query = self._features(rng, (count,), self.root)
        return Batch(*self._examples(rng, query, weights), query, (query * weights).sum(axis=1), weights)


def sparse(tasks: Sequence[SparseTask], _chances: Array) -> Law:
    task = tasks[0]
    _check_dimension(int(task.d))
    root, signs, noise_std = np.sqrt(variances(task)), task.weights == "sign", float(task.noise_std)
    labels = float(np.mean(root**2)) * (1 if signs else int(task.s)) + noise_std**2
    return Sparse(
        D=int(task.n), root=root, query_root=root, noise_std=noise_std, labels=labels, support=int(task.s), signs=signs
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Custom(Law):
    function: Draw

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        batch = Batch(*checked_draw(self.function, rng, count))
        _check_same_size(self.function, (self.D, self.d), batch.x)
        return batch


def _check_same_size(draw: Draw, size: tuple[int, int], x: Array) -> None:
    who, (D, d) = f"the task's draw function {values.name_of(draw)}", x.shape[1:]
    if d != size[1]:
        raise BadInput(f"{who} must always give one d, but gave {size[1]} and then {d}")
    if size[0] != D:  # the prompts of one call would share their D, and so not be independent
        raise BadInput(f"{who} must always give one D, but gave {size[0]} and then {D}; mix lengths with a Mixture")


def _measured_root(points: Array) -> Array:
    """The root of their second moment."""
    _, singular, axes = np.linalg.svd(points / math.sqrt(len(points)), full_matrices=False)
    return (axes.T * np.where(singular > _RANK * singular[0], singular, 0)) @ axes


def custom(tasks: Sequence[CustomTask], _chances: Array) -> Law:
    """A few trial draws, which no result uses, show its sizes."""
    draw = tasks[0].draw
    first, again, other = (checked_draw(draw, np.random.default_rng(seed), 3) for seed in (0, 0, 1))
    who, (_, D, d) = f"the task's draw function {values.name_of(draw)}", first[0].shape
    _check_dimension(d)
    limits.at_most("D·d", D * d, limits.PLAIN_NUMBERS, "the plain simulator")
    count = max(3, -(-4 * d // D), min(_PROBED_NUMBERS // (D * d), 1024))
    many, more = (checked_draw(draw, np.random.default_rng(seed), count) for seed in (2, 3))
    for drawn in (again, other, many, more):
        _check_same_size(draw, (D, d), drawn[0])
    if not all(map(np.allclose, first, again)):
        raise BadInput(f"{who} gave different prompts for one seed; it must take all its randomness from rng")
    if all(map(np.array_equal, first + many, other + more)) and any((array != array[0]).any() for array in many):
        raise BadInput(f"{who} gave the same prompts for two seeds; it must take all its randomness from rng")
    x, y, query, target = many
    with np.errstate(over="ignore"):
        labels = float(max(np.mean(y**2), np.mean(target**2)))
    root, query_root = _measured_root(x.reshape(-1, d)), _measured_root(query)
    return Custom(
        D=D, features="unknown", noise_std=None, labels=labels, function=draw, root=root, query_root=query_root
    )
