"""Prompts of a Task or a SparseTask, drawn on the device."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from theory.models import Task, values
from theory.models.description import require_numbers
from theory.models.sparse import SparseTask, variances
from theory.models.task import example_law, feature_covariance, prior_vector


class Batch(NamedTuple):
    x: Tensor  # (batch, examples, d)
    y: Tensor  # (batch, examples)
    query: Tensor  # (batch, queries, d)
    target: Tensor  # (batch, queries)
    signal: Tensor  # the target without its noise


Source = Callable[[int, torch.Generator], Batch]


def stream(device: torch.device, *key: int) -> torch.Generator:
    """A generator of its own for each key."""
    seed = int(np.random.SeedSequence(key).generate_state(1, np.uint64)[0])
    return torch.Generator(device).manual_seed(seed)


def examples(task: Any) -> int:
    if not isinstance(task, Task | SparseTask):
        raise ValueError(f"task must be a Task or a SparseTask, got {values.shown(task)}")
    require_numbers("training", task)
    return int(task.D if isinstance(task, Task) else task.n)


def _normal(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=generator, device=generator.device)


def _labelled(points: Tensor, weights: Tensor, n: int, noise: float, generator: torch.Generator) -> Batch:
    signal = (points @ weights[:, :, None])[:, :, 0]
    labels = signal + noise * _normal(generator, *signal.shape) if noise else signal
    return Batch(points[:, :n], labels[:, :n], points[:, n:], labels[:, n:], signal[:, n:])


def _dense(task: Task, device: torch.device) -> Source:
    d, D, noise = int(task.d), int(task.D), float(task.noise_std)
    local, spread = map(float, example_law(task))
    scale = float(task.prior_scale) / d**0.5
    mean = torch.tensor(prior_vector(task), dtype=torch.float32, device=device)
    root = torch.tensor(np.linalg.cholesky(values.dense(feature_covariance(task), d)).T).to(mean)

    def draw(batch: int, generator: torch.Generator) -> Batch:
        points = _normal(generator, batch, D + 1, d)
        if local:
            points[:, :D].mul_(spread).add_(points[:, D:].clone())
        if task.covariance is not None:
            points = points @ root
        return _labelled(points, mean + scale * _normal(generator, batch, d), D, noise, generator)

    return draw


def _sparse(task: SparseTask, device: torch.device, queries: int) -> Source:
    d, s, n, noise = int(task.d), int(task.s), int(task.n), float(task.noise_std)
    deviations = torch.tensor(np.sqrt(variances(task)), dtype=torch.float32, device=device)

    def draw(batch: int, generator: torch.Generator) -> Batch:
        support = _normal(generator, batch, d).argsort(1) < s
        weights = _normal(generator, batch, d)
        if task.weights == "sign":
            weights = weights.sign() / s**0.5
        points = _normal(generator, batch, n + queries, d) * deviations
        return _labelled(points, weights * support, n, noise, generator)

    return draw


def source(task: Any, device: torch.device, queries: int = 1) -> Source:
    """Draws batches without touching the host. A Task has one query, since local examples follow it."""
    examples(task)
    return _dense(task, device) if isinstance(task, Task) else _sparse(task, device, queries)
