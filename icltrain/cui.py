"""The experiments of Cui et al., all at d = 5."""

from collections.abc import Iterator

import numpy as np
import torch

from icltrain.lab import Lab, Row, lengths
from icltrain.softmax import SoftmaxLayer
from icltrain.training import held_out
from theory import Task, exact_loss

d = 5
_TRIALS = 10
_PRIOR_STEP = 0.1  # the paper's α


def _blocks(lab: Lab, task: Task) -> Iterator[tuple[Row, SoftmaxLayer]]:
    for width, count in lab.settings.shapes:
        network = SoftmaxLayer(d, count, width=width, block=True, seed=lab.settings.seed)
        yield {"width": width, "heads": count}, lab.trained(network, task)


def _losses(lab: Lab, task: Task, **labels: object) -> Iterator[Row]:
    for shape, network in _blocks(lab, task):
        yield labels | shape | lab.measured(network, task)


def heads(lab: Lab) -> Iterator[Row]:
    return _losses(lab, Task(d, lab.settings.examples))


def key_query(lab: Lab) -> Iterator[Row]:
    task = Task(d, lab.settings.examples)
    for seed in range(lab.settings.seed, lab.settings.seed + _TRIALS):
        network = lab.trained(SoftmaxLayer(d, seed=seed), task)
        model, residual = network.to_attention().isotropic()
        x, y, query, *_ = next(held_out(network, task, 1000, lab.settings.seed))
        weights = network.attention_weights(x, y, query)[:, 0]
        yield {
            "seed": seed,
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
    return tensor.double().round(decimals=4).tolist()


def examples(lab: Lab) -> Iterator[Row]:
    for shape, network in _blocks(lab, Task(d, lab.settings.examples)):
        for D in lengths(lab.settings.examples):
            yield shape | {"examples": D} | lab.measured(network, Task(d, D))


def prior(lab: Lab) -> Iterator[Row]:
    mean, other = np.random.default_rng(lab.settings.seed).standard_normal((2, d)).round(3)
    across = other - mean * (other @ mean) / (mean @ mean)
    across *= np.linalg.norm(mean) / np.linalg.norm(across)
    tests = {
        "as trained": (mean, 1),
        "parallel": (mean + _PRIOR_STEP * mean, 0),
        "perpendicular": (mean + _PRIOR_STEP * across, 0),
        "no prior": (None, 1),
    }
    for shape, network in _blocks(lab, Task(d, lab.settings.examples, prior_mean=mean)):
        for test, (centre, scale) in tests.items():
            for D in lengths(lab.settings.examples):
                task = Task(d, D, prior_mean=centre, prior_scale=scale)
                yield shape | {"test": test, "examples": D} | lab.measured(network, task)


def noise(lab: Lab) -> Iterator[Row]:
    for std in lab.settings.noise:
        yield from _losses(lab, Task(d, lab.settings.examples, noise_std=std), noise_std=std)


def correlated(lab: Lab) -> Iterator[Row]:
    generator, covariance = np.random.default_rng(lab.settings.seed), np.full((d, d), 0.1)
    while np.linalg.eigvalsh(covariance)[0] < 0.01:  # the paper's recipe can give an indefinite matrix
        np.fill_diagonal(covariance, generator.exponential(size=d).round(3))
    return _losses(lab, Task(d, lab.settings.examples, covariance=covariance))


def local(lab: Lab) -> Iterator[Row]:
    tasks = {std: Task(d, lab.settings.examples, local_std=std) for std in (1.0, 0.1, 0.01)}
    for std, task in tasks.items():
        yield from _losses(lab, task, training="local", local_std=std)
    for shape, network in _blocks(lab, Task(d, lab.settings.examples)):
        for std, task in tasks.items():
            yield {"training": "ordinary", "local_std": std} | shape | lab.measured(network, task)
