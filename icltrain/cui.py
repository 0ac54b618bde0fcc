"""This module holds the experiments of Cui et al. Each function gives the rows of one job."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from icltrain.evaluation import held_out, prompts_for
from icltrain.jobs import Job, Row
from icltrain.softmax import SoftmaxLayer
from theory import Task

d = 5
_LOCAL = {"local 1": 1.0, "local 0.1": 0.1, "local 0.01": 0.01}  # the recipes of Table 2, with their σ_x
_LOCAL_SEEDS = 3  # the further seeds go to the shift, where the basins differ
_PRIOR_STEP = 0.1  # the paper's α


def _block(job: Job, **options: Any) -> tuple[SoftmaxLayer, Task]:
    task = Task(d, job.examples, noise_std=job.noise_std, **options)
    return job.trained(SoftmaxLayer(d, job.heads, width=job.width, block=True, seed=job.seed), task), task


def loss(job: Job) -> Iterator[Row]:
    yield job.measured(*_block(job))


def _attention(job: Job, network: SoftmaxLayer, task: Task) -> tuple[Tensor, Tensor]:
    """Compute the first head's weights on test prompts, and the product of each example with the query."""
    x, y, query, *_ = next(held_out(prompts_for(network, task), 1000, job.settings.seed))
    return network.attention_weights(x, y, query)[:, 0], (x * query).sum(2)


def _rounded(tensor: Tensor) -> list[object]:
    return tensor.cpu().double().round(decimals=4).tolist()


def key_query(job: Job) -> Iterator[Row]:
    task = Task(d, job.examples)
    network = job.trained(SoftmaxLayer(d, seed=job.seed), task)
    model, residual = network.to_attention().isotropic()
    weights, _ = _attention(job, network, task)
    yield {
        "a": float(model.heads[0].A),
        "v": float(model.heads[0].v),
        "residual": residual,
        **job.measured(network, task),
        "own_weight": float(weights[:, -1].mean()),
        "matrix": _rounded(network.key_query()[0]),
        "scores": _rounded(weights[0]),
    }


def examples(job: Job) -> Iterator[Row]:
    network, _ = _block(job)
    for D in job.settings.lengths():
        yield {"examples": D} | job.measured(network, Task(d, D))


def prior(job: Job) -> Iterator[Row]:
    mean, other = np.random.default_rng(job.settings.seed).standard_normal((2, d)).round(3)
    across = other - mean * (other @ mean) / (mean @ mean)
    across *= np.linalg.norm(mean) / np.linalg.norm(across)
    tests = {
        "as trained": (mean, 1),
        "parallel": (mean + _PRIOR_STEP * mean, 0),
        "perpendicular": (mean + _PRIOR_STEP * across, 0),
        "no prior": (None, 1),
        "shorter": (mean - _PRIOR_STEP * mean, 0),
    }
    network, _ = _block(job, prior_mean=mean)
    for test, (centre, scale) in tests.items():
        for D in job.settings.lengths():
            task = Task(d, D, prior_mean=centre, prior_scale=scale)
            yield {"test": test, "examples": D} | job.measured(network, task)


def correlated(job: Job) -> Iterator[Row]:
    generator, covariance = np.random.default_rng(job.settings.seed), np.full((d, d), 0.1)
    while np.linalg.eigvalsh(covariance)[0] < 0.01:  # the paper's recipe can give an indefinite matrix
        np.fill_diagonal(covariance, generator.exponential(size=d).round(3))
    yield job.measured(*_block(job, covariance=covariance))


def local(job: Job) -> Iterator[Row]:
    if std := _LOCAL.get(job.recipe):
        if job.seed - job.settings.seed < _LOCAL_SEEDS:
            yield {"training": "local", "local_std": std} | job.measured(*_block(job, local_std=std))
        return
    network, task = _block(job)
    labels = {"training": "ordinary"}
    if job.heads == 1:  # A has the sign of v, so v > 0 if the head attends more to examples that point the query's way
        weights, alike = _attention(job, network, task)
        labels["basin"] = "v > 0" if (weights[:, :-1] * (alike - alike.mean(1, keepdim=True))).sum() > 0 else "v < 0"
    for std in _LOCAL.values():
        yield labels | {"local_std": std} | job.measured(network, task.subs(local_std=std))
