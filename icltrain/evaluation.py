"""This module computes the loss of a network, and a network as a predictor for the simulator."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from icltrain.devices import random_from, running
from icltrain.network import checked_prompts, first_tensor, predicted, unwrapped, ways_of
from icltrain.prompts import Batch, Prompts, Use, derived_seed, generator
from theory.models import AnyTask, values
from theory.models.values import Array


class Loss(NamedTuple):
    """A loss has a mean over prompts, that mean's standard error, and a median.

    Examples
    --------
    >>> Loss(0.5, 0.01, 0.2).mean
    0.5
    """

    mean: float
    stderr: float
    median: float


def prompts_for(network: nn.Module, task: AnyTask) -> Prompts:
    return checked_prompts(network, task, ways_of(network).test_queries)


def held_out(prompts: Prompts, count: int, seed: int) -> Iterator[Batch]:
    """Draw prompts that no training run has seen."""
    rng, size = generator(seed, Use.TESTING), max(1, 2**15 // (prompts.longest + 1))
    for done in range(0, count, size):
        yield from prompts.draw(rng, min(size, count - done))


def summarised(errors: Tensor, offset: float = 0.0) -> Loss:
    errors = errors.nan_to_num(math.inf, math.inf)
    stderr = float(errors.std().nan_to_num(math.inf, math.inf)) / math.sqrt(errors.numel())
    return Loss(offset + float(errors.mean()), stderr, offset + float(errors.median()))


def risks(network: nn.Module, prompts: Prompts, count: int, seed: int) -> Tensor:
    """Compute each held-out prompt's squared error against the signal, on the host."""
    device = prompts.like.device
    with running(network, device, training=False), random_from(derived_seed(seed, Use.TESTING, 1), device):
        errors = [(predicted(network, *x[:3]) - x.signal).cpu().double() for x in held_out(prompts, count, seed)]
    return torch.cat(errors).square().mean(1).nan_to_num(math.inf, math.inf)


def evaluate(network: nn.Module, task: AnyTask, prompts: int = 100_000, seed: int = 0) -> Loss:
    """Measure a network's loss on fresh prompts: with the label noise on a Task, without it on a SparseTask.

    Parameters
    ----------
    network, task
        As in `train`. The task may differ from that of the training.
    prompts, seed : int

    Returns
    -------
    Loss

    Examples
    --------
    >>> from icltrain import SoftmaxLayer
    >>> from theory import Task
    >>> loss = evaluate(SoftmaxLayer(2), Task(2, 10), 1000)
    >>> loss.median < loss.mean
    True
    """
    count, seed = values.whole("prompts", prompts, 2, 10**8), values.whole("seed", seed, 0, 2**63 - 1)
    drawn = prompts_for(network, task)
    return summarised(risks(network, drawn, count, seed), drawn.noise)


def _predict(module: nn.Module, x: Array, y: Array, query: Array) -> Array:
    like = first_tensor(module)
    arrays = (torch.from_numpy(np.array(part)).to(like) for part in (x, y, query[:, None]))
    with running(module, like.device, training=False):
        return predicted(module, *arrays)[:, 0].cpu().double().numpy()


def predictor(module: nn.Module) -> Callable[[Array, Array, Array], Array]:
    """Make a torch module a function that `simulate`, `compare` and `beats` take.

    Parameters
    ----------
    module : torch.nn.Module
        As in `train`. It runs on its own device, in evaluation mode, with the weights that it has at each call.

    Returns
    -------
    function
        Of NumPy arrays x (prompts, D, d), y (prompts, D) and query (prompts, d). It pickles if the module does.

    Examples
    --------
    >>> from icltrain import SoftmaxLayer, train
    >>> from montecarlo import simulate
    >>> from theory import Task
    >>> network = train(SoftmaxLayer(2), Task(2, 10), 200, rate=0.02)
    >>> simulate(predictor(network), Task(2, 10), 5000).mean < 0.8
    True
    """
    first_tensor(module)
    predict = partial(_predict, module)
    vars(predict)["__name__"] = type(unwrapped(module)).__name__
    return predict
