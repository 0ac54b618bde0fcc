"""Prompts of any task. Those of a Task or a SparseTask are drawn on the device, and others by the simulator."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from montecarlo import source as simulator
from theory.models import AnyTask, Task, values
from theory.models.description import require_numbers
from theory.models.mixture import components
from theory.models.pairs import check_task
from theory.models.rules import unknown_parts
from theory.models.sparse import SparseTask, variances
from theory.models.task import example_law, feature_covariance, prior_covariance, prior_vector, query_covariance
from theory.models.values import MatrixLike

_OPTIONS = "noise_std prior_mean prior_scale prior_covariance covariance query_covariance local_std features weights"


class Batch(NamedTuple):
    x: Tensor  # (batch, examples, d)
    y: Tensor  # (batch, examples)
    query: Tensor  # (batch, queries, d)
    target: Tensor  # (batch, queries)
    signal: Tensor  # the target without its noise


class Use(IntEnum):
    TRAINING = 0
    TESTING = 1
    WEIGHTS = 2
    FIXED_SET = 3
    DROPOUT = 4


class Key(NamedTuple):
    """Names a stream of random numbers."""

    seed: int
    use: Use
    block: int = 0

    def number(self) -> int:
        high, low = divmod(self.seed, 2**32)  # each part has a word of its own, so that no two keys read alike
        return int(np.random.SeedSequence((low, self.use, self.block, high)).generate_state(1, np.uint64)[0])

    def generator(self, device: torch.device) -> torch.Generator:
        return torch.Generator(device).manual_seed(self.number())


Source = Callable[[int, torch.Generator], Batch]
Stream = Callable[[int], list[Batch]]  # the next prompts, with one batch for each number of examples


@dataclass(frozen=True)
class Prompts:
    d: int
    examples: int  # the most in a prompt
    queries: int
    noise: float  # the part of the loss that the signals leave out
    labels: float  # their mean square
    stream: Callable[[Key], Stream]


class _Random(NamedTuple):
    generator: torch.Generator
    device: torch.device

    def gaussian(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device, dtype=torch.float32)

    def uniform(self, *shape: int) -> Tensor:
        return (2 * torch.rand(shape, generator=self.generator, device=self.device, dtype=torch.float32) - 1) * 3**0.5

    def rademacher(self, *shape: int) -> Tensor:
        return 2 * torch.randint(2, shape, generator=self.generator, device=self.device).float() - 1


def _labelled(points: Tensor, weights: Tensor, n: int, noise: float, random: _Random) -> Batch:
    signal = (points @ weights[:, :, None])[:, :, 0]
    labels = signal + noise * random.gaussian(*signal.shape) if noise else signal
    return Batch(points[:, :n], labels[:, :n], points[:, n:], labels[:, n:], signal[:, n:])


def _dense(task: Task, device: torch.device) -> Source:
    d, D, noise = int(task.d), int(task.D), float(task.noise_std)
    local, spread = map(float, example_law(task))
    scale = float(task.prior_scale) / d**0.5
    mean = torch.tensor(prior_vector(task), dtype=torch.float32, device=device)

    def root_of(covariance: MatrixLike) -> Tensor:
        # Any root gives Gaussians the same law, and stored runs were drawn with Cholesky's.
        if task.features == "gaussian" and not values.is_singular(covariance):
            return torch.tensor(np.linalg.cholesky(values.dense(covariance, d)).T).to(mean)
        return torch.tensor(values.symmetric_root(covariance, d)).to(mean)

    root, query_root, prior_root = (root_of(x(task)) for x in (feature_covariance, query_covariance, prior_covariance))

    def draw(batch: int, generator: torch.Generator) -> Batch:
        random = _Random(generator, device)
        points = getattr(random, task.features)(batch, D + 1, d)
        if task.query_covariance is not None:
            points = torch.cat([points[:, :D] @ root, points[:, D:] @ query_root], 1)
        if local:
            points[:, :D].mul_(spread).add_(points[:, D:].clone())
        if task.covariance is not None and task.query_covariance is None:
            points = points @ root
        z = random.gaussian(batch, d)
        theta = mean + (scale * z if task.prior_covariance is None else z @ prior_root)
        return _labelled(points, theta, D, noise, random)

    return draw


def _sparse(task: SparseTask, device: torch.device, queries: int) -> Source:
    d, s, n, noise = int(task.d), int(task.s), int(task.n), float(task.noise_std)
    deviations = torch.tensor(np.sqrt(variances(task)), dtype=torch.float32, device=device)

    def draw(batch: int, generator: torch.Generator) -> Batch:
        random = _Random(generator, device)
        support = random.gaussian(batch, d).argsort(1) < s
        weights = random.gaussian(batch, d)
        if task.weights == "sign":
            weights = weights.sign() / s**0.5
        points = random.gaussian(batch, n + queries, d) * deviations
        return _labelled(points, weights * support, n, noise, random)

    return draw


def source(task: Task | SparseTask, device: torch.device, queries: int = 1) -> Source:
    """Draws batches without touching the host. A Task has one query, since local examples follow it."""
    return _sparse(task, device, queries) if isinstance(task, SparseTask) else _dense(task, device)


def _from_simulator(laws: simulator.Source, rng: np.random.Generator, count: int) -> list[list[np.ndarray]]:
    parts = []
    for law, size in zip(laws.laws, rng.multinomial(count, laws.chances / laws.chances.sum()), strict=True):
        if size:
            drawn = law.draw(rng, int(size))
            signal = drawn.target if drawn.weights is None else (drawn.query * drawn.weights).sum(1)
            parts.append((drawn.x, drawn.y, drawn.query[:, None], drawn.target[:, None], signal[:, None]))
    alike = groupby(sorted(parts, key=lambda part: part[0].shape[1:]), key=lambda part: part[0].shape[1:])
    return [[np.concatenate(arrays) for arrays in zip(*group, strict=True)] for _, group in alike]


def of(task: AnyTask, like: Tensor, queries: int = 1) -> Prompts:
    """On the device of `like`, and of its type. Only a SparseTask has more queries than one."""
    require_numbers("training", check_task(task))
    laws = simulator.source(task)
    noisy = [(chance, part) for chance, part in components(task) if isinstance(part, Task)]
    draw, noise = None, sum(float(chance) * float(part.noise_std) ** 2 for chance, part in noisy)
    if isinstance(task, Task | SparseTask) and not any(unknown_parts(task, _OPTIONS.split())):
        draw = source(task, like.device, queries)

    def stream(key: Key) -> Stream:
        if draw:
            generator = key.generator(like.device)
            return lambda count: [Batch(*(part.to(like) for part in draw(count, generator)))]
        rng = np.random.default_rng(key.number())
        return lambda count: [
            Batch(*(torch.from_numpy(part).to(like) for part in parts)) for parts in _from_simulator(laws, rng, count)
        ]

    return Prompts(laws.laws[0].d, max(law.D for law in laws.laws), queries, noise, laws.labels, stream)


def fixed(prompts: Prompts, count: int, seed: int) -> Callable[[Key], Stream]:
    """Streams that take each batch from the same `count` prompts, with no prompt twice in a batch."""
    kept = prompts.stream(Key(seed, Use.FIXED_SET))(count)
    ends = np.cumsum([len(batch.x) for batch in kept])

    def stream(key: Key) -> Stream:
        rng = np.random.default_rng(key.number())

        def take(size: int) -> list[Batch]:
            places = np.sort(rng.choice(count, min(size, count), replace=False))
            groups = zip(kept, np.split(places, places.searchsorted(ends[:-1])), ends, strict=True)
            rows = [(batch, torch.from_numpy(own - end + len(batch.x))) for batch, own, end in groups if own.size]
            return [Batch(*(part[own] for part in batch)) for batch, own in rows]

        return take

    return stream
