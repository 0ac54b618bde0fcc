"""The loss of a network, and a network as a predictor for the simulator."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from icltrain.devices import threads_for
from icltrain.network import Network, checked_prompts, first_tensor, mode, predicted
from icltrain.prompts import Batch, Key, Prompts, Use
from theory.models import AnyTask, values
from theory.models.values import Array


class Loss(NamedTuple):
    """What `evaluate` gives: the mean over prompts, its standard error, and the median.

    Examples
    --------
    >>> Loss(0.5, 0.01, 0.2).mean
    0.5
    """

    mean: float
    stderr: float
    median: float


def prompts_for(network: nn.Module, task: AnyTask, queries: int | None = None) -> Prompts:
    usual = network.test_queries if isinstance(network, Network) else 1
    return checked_prompts(network, task, 1, queries or usual)


def held_out(prompts: Prompts, count: int, seed: int) -> Iterator[Batch]:
    """Prompts that no training run has seen."""
    draw, size = prompts.stream(Key(seed, Use.TESTING)), max(1, 2**15 // (prompts.examples + prompts.queries))
    for done in range(0, count, size):
        yield from draw(min(size, count - done))


def summarised(errors: Tensor, offset: float = 0.0) -> Loss:
    errors = errors.double().nan_to_num(math.inf, math.inf)
    stderr = float(errors.std().nan_to_num(math.inf, math.inf)) / math.sqrt(errors.numel())
    return Loss(offset + float(errors.mean()), stderr, offset + float(errors.median()))


@torch.no_grad()
def risks(network: nn.Module, prompts: Prompts, count: int, seed: int) -> Tensor:
    """Each held-out prompt's squared error against the signal, on the host."""
    with mode(network, training=False), threads_for(network):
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


def predictor(module: nn.Module) -> Callable[[Array, Array, Array], Array]:
    """Make a torch module a function that `simulate`, `compare` and `beats` take.

    Parameters
    ----------
    module : torch.nn.Module
        As in `train`. It runs on its own device, in evaluation mode, with the weights that it has at each call.

    Returns
    -------
    function
        Of NumPy arrays x (prompts, D, d), y (prompts, D) and query (prompts, d).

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

    @torch.no_grad()
    def predict(x: Array, y: Array, query: Array) -> Array:
        like = first_tensor(module)
        arrays = (torch.from_numpy(np.array(part)).to(like) for part in (x, y, query[:, None]))
        with mode(module, training=False), threads_for(module):
            return predicted(module, *arrays)[:, 0].cpu().double().numpy()

    predict.__name__ = predict.__qualname__ = type(module).__name__
    return predict
