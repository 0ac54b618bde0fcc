"""Prompts of a Task or a SparseTask, drawn on the device."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from theory.models import AnyTask, Task, Unsupported, values
from theory.models.description import require_numbers
from theory.models.errors import BadInput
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


Source = Callable[[int, torch.Generator], Batch]


def stream(device: torch.device, *key: int) -> torch.Generator:
    """A generator of its own for each key."""
    seed = int(np.random.SeedSequence(key).generate_state(1, np.uint64)[0])
    return torch.Generator(device).manual_seed(seed)


def examples(task: AnyTask) -> int:
    """How many a prompt has. It refuses a task that is not drawn here."""
    if not isinstance(task, Task | SparseTask):
        error = Unsupported if isinstance(task, AnyTask) else BadInput
        raise error(f"task must be a Task or a SparseTask for training, got {values.shown(task)}")
    for unknown in unknown_parts(task, _OPTIONS.split()):
        raise Unsupported(f"training cannot draw a task with {unknown}; use a plain Task or SparseTask")
    require_numbers("training", task)
    return int(task.D if isinstance(task, Task) else task.n)


def _normal(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=generator, device=generator.device)


def _uniform(generator: torch.Generator, *shape: int) -> Tensor:
    return (2 * torch.rand(shape, generator=generator, device=generator.device) - 1) * 3**0.5


def _rademacher(generator: torch.Generator, *shape: int) -> Tensor:
    return 2.0 * torch.randint(2, shape, generator=generator, device=generator.device) - 1


def _labelled(points: Tensor, weights: Tensor, n: int, noise: float, generator: torch.Generator) -> Batch:
    signal = (points @ weights[:, :, None])[:, :, 0]
    labels = signal + noise * _normal(generator, *signal.shape) if noise else signal
    return Batch(points[:, :n], labels[:, :n], points[:, n:], labels[:, n:], signal[:, n:])


def _dense(task: Task, device: torch.device) -> Source:
    d, D, noise = int(task.d), int(task.D), float(task.noise_std)
    local, spread = map(float, example_law(task))
    scale = float(task.prior_scale) / d**0.5
    mean = torch.tensor(prior_vector(task), dtype=torch.float32, device=device)
    entries = {"gaussian": _normal, "uniform": _uniform, "rademacher": _rademacher}[task.features]

    def root_of(covariance: MatrixLike) -> Tensor:
        # Any root gives Gaussians the same law, and stored runs were drawn with Cholesky's.
        if task.features == "gaussian" and not values.is_singular(covariance):
            return torch.tensor(np.linalg.cholesky(values.dense(covariance, d)).T).to(mean)
        return torch.tensor(values.symmetric_root(covariance, d)).to(mean)

    root, query_root, prior_root = (root_of(x(task)) for x in (feature_covariance, query_covariance, prior_covariance))

    def draw(batch: int, generator: torch.Generator) -> Batch:
        points = entries(generator, batch, D + 1, d)
        if task.query_covariance is not None:
            points = torch.cat([points[:, :D] @ root, points[:, D:] @ query_root], 1)
        if local:
            points[:, :D].mul_(spread).add_(points[:, D:].clone())
        if task.covariance is not None and task.query_covariance is None:
            points = points @ root
        z = _normal(generator, batch, d)
        theta = mean + (scale * z if task.prior_covariance is None else z @ prior_root)
        return _labelled(points, theta, D, noise, generator)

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


def source(task: AnyTask, device: torch.device, queries: int = 1) -> Source:
    """Draws batches without touching the host. A Task has one query, since local examples follow it."""
    examples(task)
    if isinstance(task, SparseTask):
        return _sparse(task, device, queries)
    assert isinstance(task, Task)
    return _dense(task, device)
