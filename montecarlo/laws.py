"""A law is a task as numbers, and draws its prompts in float64. Every sampler starts from one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import sympy as sp

from montecarlo import limits, operators, wishart
from montecarlo.kernels.generator import entries
from montecarlo.kernels.labels import linear_labels
from montecarlo.operators import Heads, product, root_of
from montecarlo.own_code import CheckedDraw
from theory.models import CustomTask, SparseTask, Task, numeric
from theory.models.errors import BadInput
from theory.models.predictor import dots
from theory.models.sparse import variances
from theory.models.task import example_law, feature_covariance, prior_covariance, prior_vector, query_covariance
from theory.models.values import Array

_PILOT = 256  # queries, for the size of a link's labels
_RANK = 1e-7  # a deviation below this share of the largest is rounding, in a measured covariance


class Batch(NamedTuple):
    x: Array  # (prompts, rows, d)
    y: Array  # (prompts, rows)
    query: Array  # (prompts, d)
    target: Array  # (prompts,)
    weights: Array | None = None  # (prompts, d), unless the task is a user's
    importance: Array | None = None  # (prompts,), if the law is tilted
    moved: np.ndarray | None = None  # (prompts,): those that the tilt changed

    def predicted(self, found: Array) -> Array:
        """Turn weights into predictions, and leave predictions as they are."""
        return dots(found, self.query) if found.ndim == 2 else found


@dataclass(frozen=True, eq=False, kw_only=True)
class Law:
    """A law draws prompts. Its fields are also what the rules for error bars need to know of them."""

    D: int
    root: Array  # the examples are m·query + s·root·z
    query_root: Array
    m: int = 0
    s: float = 1.0
    features: str = "gaussian"  # or "unknown"
    link: sp.Lambda | None = None
    noise_std: float | None  # None if unknown
    target_std: float = 0.0  # of the noise in the query's label
    labels: float  # their mean square
    excess: bool = False  # the loss is the risk of a fit, without the query's noise
    short: bool = False  # draw a few examples with the XᵀX/D, Xᵀy/D and yᵀy/D of all
    brief: bool = False  # of those, draw only one, with the Xᵀy/D and yᵀy/D of all
    tilted: bool = False  # draw extreme ones more often: see `wishart.tilted`
    pool: Array | None = None  # (any, d): weight vectors that take the prior's place

    def __post_init__(self) -> None:
        limits.at_most("D", self.D, limits.EXAMPLES, "simulation")

    @property
    def d(self) -> int:
        return len(self.root)

    @cached_property
    def rank(self) -> int:
        return operators.rank(self.root)

    @cached_property
    def condition(self) -> float:
        """The largest deviation of the examples' own part is this many times the smallest."""
        found = operators.deviations(self.root)
        return float(found.max() / found.min()) if self.rank == self.d and self.s else math.inf

    @property
    def is_noisy(self) -> bool:
        """Tell whether the labels may hold a part that no weights explain."""
        return self.noise_std != 0 or self.link is not None

    @property
    def has_free_query(self) -> bool:
        """Tell whether the examples do not depend on the query, and its label is known to be linear in it."""
        return not (self.m or self.link or self.features == "unknown")

    @property
    def rows(self) -> int:
        """A drawn prompt has this many examples."""
        if self.brief:
            return 1
        return min(self.D, self.d + 1 + self.m) if self.short else self.D

    def weights(self, rng: np.random.Generator, count: int) -> Array:
        raise NotImplementedError

    def label(self, x: Array, weights: Array) -> Array:
        """Give the labels (prompts, rows) of x (prompts, rows, d), before their noise."""
        scores = linear_labels(x, weights)
        if self.link is None:
            return scores
        if not (is_finite := np.isfinite(labels := numeric.applied(self.link, scores))).all():
            raise BadInput(f"the link {self.link.expr} is no finite number at z = {scores[~is_finite][0]:g}")
        return labels

    def signal(self, batch: Batch) -> Array:
        """Give the queries' labels, without their noise unless that is unknown."""
        return batch.target if batch.weights is None else self.label(batch.query[:, None], batch.weights)[:, 0]

    def risks(self, found: Array, batch: Batch) -> Array:
        """Give the losses of predictions or of weights. The query's noise is integrated out, and so is a free query."""
        if found.ndim == 2 and self.has_free_query:
            misses = product(found - cast(Array, batch.weights), self.query_root)
            return dots(misses, misses) + self.target_std**2
        return np.square(batch.predicted(found) - self.signal(batch)) + self.target_std**2

    def queries(self, rng: np.random.Generator, count: int) -> tuple[Array, Array, Array]:
        """Draw the queries, their labels and the weights."""
        weights = self.weights(rng, count) if self.pool is None else self.pool[rng.integers(len(self.pool), size=count)]
        query = product(entries(rng, (count, self.d), self.features), self.query_root)
        target = self.label(query[:, None], weights)[:, 0] + self.target_std * entries(rng, (count,))
        return query, target, weights

    def completed(
        self, z: Array, noise: Array | float, query: Array, target: Array, weights: Array, *tilt: Array
    ) -> Batch:
        """Make prompts from the examples' independent numbers z (prompts, rows, d), and those of their noise."""
        root = self.s * self.root
        x = z if root.ndim == 1 and (root == 1).all() else product(z.reshape(-1, self.d), root).reshape(z.shape)
        if self.m and self.short:
            x[:, 0] += math.sqrt(self.rows) * query
        elif self.m:
            x += query[:, None]
        y = self.label(x, weights)
        if self.noise_std:
            y += self.noise_std * noise
        return Batch(x, y, query, target, weights, *tilt)

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        queries = self.queries(rng, count)
        if not self.short:
            noise = entries(rng, (count, self.D)) if self.noise_std else 0.0
            return self.completed(entries(rng, (count, self.D, self.d), self.features), noise, *queries)
        if self.brief:  # here and below, the noise is one more feature
            slopes = np.column_stack([product(queries[2], self.root), np.full(count, self.noise_std)])
            rows = wishart.first_row(rng, slopes, self.D)[:, None]
        else:
            rows = wishart.rows(rng, count, self.D, self.d + 1, with_mean=bool(self.m))
        z, *tilt = wishart.tilted(rng, rows[..., :-1], self.D) if self.tilted else [rows[..., :-1]]
        scale = math.sqrt(self.rows / self.D)
        return self.completed(scale * z, scale * rows[..., -1], *queries, *tilt)


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Law):
    """Its tasks differ only in their prior's mean, so that a large pool of weight vectors costs no more than one."""

    means: Array  # (tasks, d)
    chances: Array  # (tasks,), which add up to 1
    prior_root: Array

    def weights(self, rng: np.random.Generator, count: int) -> Array:
        means = rng.choice(self.means, count, p=self.chances) if len(self.means) > 1 else self.means
        return means + product(entries(rng, (count, self.d)), self.prior_root)


def regression(tasks: Sequence[Task], chances: Sequence[float] = (1.0,)) -> Regression:
    task = tasks[0]
    d, (m, s), noise_std = int(task.d), example_law(task), float(task.noise_std)
    limits.at_most("d", d, limits.DIMENSION, "any method but the reduced one with isotropic softmax heads")
    means = np.array([prior_vector(x) for x in tasks])
    root, query_root, prior_root = (
        root_of(x(task), d) for x in (feature_covariance, query_covariance, prior_covariance)
    )

    def signal(root: Array) -> float:
        """Compute E(θᵀx)², for x = root·z."""
        shifts = np.square(product(means, root)).sum(axis=1)
        return float(np.average(shifts, weights=chances) + np.square(product(prior_root, root)).sum())

    law = Regression(
        D=int(task.D),
        root=root,
        query_root=query_root,
        m=m,
        s=float(s),
        features=task.features,
        link=task.link,
        noise_std=noise_std,
        target_std=noise_std,
        labels=max(m * signal(query_root) + float(s) ** 2 * signal(root), signal(query_root)) + noise_std**2,
        means=means,
        chances=np.divide(chances, sum(chances)),
        prior_root=prior_root,
    )
    if law.link is None:
        return law
    _, targets, _ = law.queries(np.random.default_rng(0), _PILOT)
    return replace(law, labels=min(np.abs(targets).mean(), limits.MAGNITUDE**2) ** 2 or law.labels)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sparse(Law):
    support: int
    signs: bool

    def weights(self, rng: np.random.Generator, count: int) -> Array:
        normals, weights = entries(rng, (count, self.support)), np.zeros((count, self.d))
        weights[:, : self.support] = np.copysign(self.support**-0.5, normals) if self.signs else normals
        return rng.permuted(weights, axis=1)


def sparse(tasks: Sequence[SparseTask], _chances: Sequence[float]) -> Law:
    task = tasks[0]
    root, signs, noise_std = np.sqrt(variances(task)), task.weights == "sign", float(task.noise_std)
    return Sparse(
        D=int(task.n),
        root=root,
        query_root=root,
        noise_std=noise_std,
        labels=float(np.mean(root**2)) * (1 if signs else int(task.s)) + noise_std**2,
        excess=True,
        support=int(task.s),
        signs=signs,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Custom(Law):
    function: CheckedDraw

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        return Batch(*self.function(rng, count))


def _measured_root(points: Array) -> Array:
    """Take the root of the points' second moment."""
    _, singular, axes = np.linalg.svd(points / math.sqrt(len(points)), full_matrices=False)
    return (axes.T * np.where(singular > _RANK * singular[0], singular, 0)) @ axes


def custom(tasks: Sequence[CustomTask], _chances: Sequence[float]) -> Law:
    draw = CheckedDraw(tasks[0].draw)
    (x, y, query, target), (D, d) = draw.trial, draw.size
    with np.errstate(over="ignore"):
        labels = float(max(np.mean(y**2), np.mean(target**2)))
    root, query_root = _measured_root(x.reshape(-1, d)), _measured_root(query)
    return Custom(
        D=D, features="unknown", noise_std=None, labels=labels, function=draw, root=root, query_root=query_root
    )


def score_laws(heads: Heads, law: Law) -> Iterator[tuple[Array, float]]:
    """Yield each head's A between whitened examples and a whitened query, and the mean lead of its own score."""
    for A in heads.A:
        keys = product(A, law.query_root)
        own = (1 - law.m) * operators.trace(product(law.query_root, keys)) if heads.attend_to_self else -math.inf
        yield product(law.s * law.root, keys), own


def value_size(heads: Heads, law: Law) -> float:
    """Bound the deviation of the values that the heads give an example."""
    by_u = np.linalg.norm(product(heads.u, law.s * law.root), axis=1).sum()
    return float(np.abs(heads.v).sum() * math.sqrt(law.labels) + by_u)
