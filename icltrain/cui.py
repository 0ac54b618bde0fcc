"""The experiments of Cui et al."""

from collections.abc import Iterator

import numpy as np
import torch

from icltrain.evaluation import held_out, prompts_for
from icltrain.lab import Job, Lab, Row, lengths
from icltrain.softmax import SoftmaxLayer
from theory import Task, exact_loss

d = 5
LOCAL = {"local 1": 1.0, "local 0.1": 0.1, "local 0.01": 0.01}  # the recipes of Table 2, with their σ_x
_LOCAL_SEEDS = 3  # the further seeds go to the shift, where the basins differ
_PRIOR_STEP = 0.1  # the paper's α


def _block(lab: Lab, job: Job, task: Task) -> SoftmaxLayer:
    return lab.trained(SoftmaxLayer(d, job.heads, width=job.width, block=True, seed=job.seed), task)


def _labels(job: Job) -> Row:
    return {"width": job.width, "heads": job.heads, "seed": job.seed}


def _loss(lab: Lab, job: Job, task: Task, **labels: object) -> Iterator[Row]:
    yield labels | _labels(job) | lab.measured(_block(lab, job, task), task)


def heads(lab: Lab, job: Job) -> Iterator[Row]:
    return _loss(lab, job, Task(d, job.examples))


def narrow(lab: Lab, job: Job) -> Iterator[Row]:
    return _loss(lab, job, Task(d, job.examples), examples=job.examples)


def key_query(lab: Lab, job: Job) -> Iterator[Row]:
    task = Task(d, job.examples)
    network = lab.trained(SoftmaxLayer(d, seed=job.seed), task)
    model, residual = network.to_attention().isotropic()
    x, y, query, *_ = next(held_out(prompts_for(network, task), 1000, lab.settings.seed))
    weights = network.attention_weights(x, y, query)[:, 0]
    yield {
        "seed": job.seed,
        "a": float(model.heads[0].A),
        "v": float(model.heads[0].v),
        "residual": residual,
        **lab.measured(network, task),
        "isotropic_loss": float(exact_loss(model, task)),
        "own_weight": float(weights[:, -1].mean()),
        "matrix": _rounded(network.key_query()[0]),
        "scores": _rounded(weights[0]),
    }


def _rounded(tensor: torch.Tensor) -> list[object]:
    return tensor.cpu().double().round(decimals=4).tolist()


def examples(lab: Lab, job: Job) -> Iterator[Row]:
    network = _block(lab, job, Task(d, job.examples))
    for D in lengths(job.examples):
        yield _labels(job) | {"examples": D} | lab.measured(network, Task(d, D))


def prior(lab: Lab, job: Job) -> Iterator[Row]:
    mean, other = np.random.default_rng(lab.settings.seed).standard_normal((2, d)).round(3)
    across = other - mean * (other @ mean) / (mean @ mean)
    across *= np.linalg.norm(mean) / np.linalg.norm(across)
    tests = {
        "as trained": (mean, 1),
        "parallel": (mean + _PRIOR_STEP * mean, 0),
        "perpendicular": (mean + _PRIOR_STEP * across, 0),
        "no prior": (None, 1),
        "shorter": (mean - _PRIOR_STEP * mean, 0),
    }
    network = _block(lab, job, Task(d, job.examples, prior_mean=mean))
    for test, (centre, scale) in tests.items():
        for D in lengths(job.examples):
            task = Task(d, D, prior_mean=centre, prior_scale=scale)
            yield _labels(job) | {"test": test, "examples": D} | lab.measured(network, task)


def noise(lab: Lab, job: Job) -> Iterator[Row]:
    return _loss(lab, job, Task(d, job.examples, noise_std=job.noise), noise_std=job.noise)


def correlated(lab: Lab, job: Job) -> Iterator[Row]:
    generator, covariance = np.random.default_rng(lab.settings.seed), np.full((d, d), 0.1)
    while np.linalg.eigvalsh(covariance)[0] < 0.01:  # the paper's recipe can give an indefinite matrix
        np.fill_diagonal(covariance, generator.exponential(size=d).round(3))
    return _loss(lab, job, Task(d, job.examples, covariance=covariance))


def _basin(network: SoftmaxLayer, task: Task, seed: int) -> str:
    """The sign of one head's A, and so of its v: whether it attends more to examples that point the query's way."""
    x, y, query, *_ = next(held_out(prompts_for(network, task), 1000, seed))
    weights = network.attention_weights(x, y, query)[:, 0, :-1]
    alike = (x * query).sum(2)
    return "v > 0" if (weights * (alike - alike.mean(1, keepdim=True))).sum() > 0 else "v < 0"


def local(lab: Lab, job: Job) -> Iterator[Row]:
    if job.recipe in LOCAL:
        if job.seed - lab.settings.seed < _LOCAL_SEEDS:
            std = LOCAL[job.recipe]
            yield from _loss(lab, job, Task(d, job.examples, local_std=std), training="local", local_std=std)
        return
    task = Task(d, job.examples)
    network = _block(lab, job, task)
    basin = {"basin": _basin(network, task, lab.settings.seed)} if job.heads == 1 else {}
    for std in LOCAL.values():
        shifted = lab.measured(network, Task(d, job.examples, local_std=std))
        yield {"training": "ordinary", "local_std": std} | _labels(job) | basin | shifted
