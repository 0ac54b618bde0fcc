"""The training loop, and the loss of a trained network."""

import math
import os
import platform
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from icltrain import checkpoints, prompts, starts
from icltrain.network import Network
from theory.models import AnyTask, Task, values
from theory.models.description import record
from theory.models.errors import BadInput
from theory.plumbing.destinations import check_state_file, file_path
from theory.plumbing.progress import progress

MAX_BATCH_NUMBERS = 2**28
_BLOCK = 100  # steps that share a random stream; the host reads the loss only between blocks
_WARM_UP = 200
_SAVE_EVERY = 20.0  # seconds
_DIVERGED = 1e12
_TRAINING, _TESTING = 0, 1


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


def chosen_device(name: str) -> torch.device:
    values.choice("device", name, ["auto", "cpu", "cuda"])
    if name == "cuda" and not torch.cuda.is_available():
        raise BadInput("device 'cuda' was asked for, but PyTorch sees no GPU; use 'cpu' or 'auto'")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    names = [x for x in (info.read_text().splitlines() if info.exists() else []) if x.startswith("model name")]
    return f"{names[0].split(': ')[1] if names else platform.machine()}, {torch.get_num_threads()} thread(s)"


def _check(network: Network, task: AnyTask, batch: int) -> None:
    if not isinstance(network, Network):
        raise BadInput(f"network must be a SoftmaxLayer, LinearEncoder or Decoder, got {values.shown(network)}")
    size = batch * (prompts.examples(task) + 1)
    if network.arguments["d"] != task.d:
        raise BadInput(f"the network has d={network.arguments['d']}, but the task has d={task.d}")
    if size * max(network.arguments["width"] or 0, int(task.d) + 1) > MAX_BATCH_NUMBERS:
        raise BadInput(f"batch × examples × width must be at most {MAX_BATCH_NUMBERS:,}")


def described(network: Network, task: AnyTask, **settings: Any) -> dict[str, Any]:
    """All that decides a run's result."""
    return {
        "network": type(network).__name__,
        "arguments": network.arguments,
        "task": record(task),
        **settings,
    }


def _resumed(path: Path | None, run: dict[str, Any], network: Network, optimizer: Any) -> dict[str, Any]:
    if path is None:
        return {"step": 0, "seconds": 0.0, "start": None}
    check_state_file(path, "checkpoint", writing=False)
    if not path.exists():
        return {"step": 0, "seconds": 0.0, "start": starts.checked_start(path, network, run, None)}
    state = checkpoints.read(path)
    if differing := [key for key in run if state["run"].get(key) != run[key]]:
        raise BadInput(f"{path} holds a run with another {' and '.join(differing)}; choose another file")
    state["start"] = starts.checked_start(path, network, run, state)
    check_state_file(path, "checkpoint", writing=state["step"] < run["steps"])
    try:
        optimizer.load_state_dict(state["optimizer"])
        network.load_state_dict(state["weights"])
    except (KeyError, ValueError, RuntimeError):
        raise checkpoints.damaged(path) from None
    return state


def train(
    network: Network,
    task: AnyTask,
    steps: int,
    *,
    rate: float = 1e-3,
    anneal: bool = True,
    batch: int = 64,
    seed: int = 0,
    device: str = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
) -> Network:
    """Train a network in place, with Adam on fresh prompts.

    Parameters
    ----------
    network : SoftmaxLayer, LinearEncoder or Decoder
    task : Task or SparseTask
    steps : int
    rate : float
    anneal : bool
        Whether the rate rises over 200 steps, and falls to 0 over the second half.
    batch, seed : int
    device : {"auto", "cpu", "cuda"}
    checkpoint : str or path, optional
        A run that was stopped goes on from this file, to the same weights. A run that began from other weights
        than the network has is refused.

    Returns
    -------
    Network
        The one that was given.

    Examples
    --------
    >>> from icltrain import SoftmaxLayer
    >>> network = train(SoftmaxLayer(2), Task(2, 10), 200, rate=0.02)
    >>> evaluate(network, Task(2, 10), 5000).mean < 0.8
    True
    """
    steps, batch = values.whole("steps", steps, 1, 10**9), values.whole("batch", batch, 1, 2**20)
    rate, anneal = values.between("rate", rate, 0, 1e6), values.flag("anneal", anneal)
    seed, place = values.whole("seed", seed, 0, 2**63 - 1), chosen_device(device)
    _check(network, task, batch)
    run = described(network, task, steps=steps, rate=rate, anneal=anneal, batch=batch, seed=seed)
    path = None if checkpoint is None else file_path("checkpoint", checkpoint)
    parameters = list(network.to(place, torch.float32).parameters())
    optimizer = torch.optim.Adam(parameters, rate, fused=True)
    before = _resumed(path, run, network, optimizer)
    starts.STOPPED[network] = checkpoints.checksum([run, before["start"]])
    draw = prompts.source(task, place, network.queries)
    started = saved = time.monotonic()
    with progress(steps, "steps", initial=before["step"]) as bar:
        for first in range(before["step"], steps, _BLOCK):
            generator = prompts.stream(place, seed, _TRAINING, first // _BLOCK)
            stop, losses = min(first + _BLOCK, steps), []
            for step in range(first, stop):
                if anneal:
                    optimizer.param_groups[0]["lr"] = rate * min((step + 1) / _WARM_UP, 1, 2 - 2 * step / steps)
                losses.append(one_step(network, parameters, optimizer, draw(batch, generator)))
            typical = float(torch.stack(losses).median())
            if not (typical < _DIVERGED and all(x.isfinite().all() for x in parameters)):
                raise BadInput(f"training diverged by step {stop:,} (loss {typical:.3g}); lower the rate")
            bar.set_postfix_str(f"loss {typical:.4g}", refresh=False)
            bar.update(stop - first)
            if path and (stop == steps or first == 0 or time.monotonic() - saved > _SAVE_EVERY):
                saved = time.monotonic()
                state = {"run": run, "step": stop, "seconds": before["seconds"] + saved - started}
                state |= {"weights": network.state_dict(), "optimizer": optimizer.state_dict()}
                checkpoints.write(path, state | {"hardware": hardware(place), "start": before["start"]})
    del starts.STOPPED[network]
    return network


def one_step(network: Network, parameters: list[Any], optimizer: Any, batch: prompts.Batch) -> torch.Tensor:
    loss = network.training_loss(batch)
    for parameter in parameters:
        parameter.grad = None
    loss.backward()
    if network.clip:
        torch.nn.utils.clip_grad_norm_(parameters, network.clip, foreach=True)
        for parameter in parameters:  # one extreme prompt can overflow a deep polynomial
            parameter.grad.nan_to_num_(0.0, 0.0, 0.0)
    optimizer.step()
    return loss.detach()


def held_out(network: Network, task: AnyTask, count: int, seed: int, queries: int = 1) -> Iterator[prompts.Batch]:
    """Prompts that no training run has seen."""
    device = next(network.parameters()).device
    draw, generator = prompts.source(task, device, queries), prompts.stream(device, seed, _TESTING)
    size = max(1, 2**15 // (prompts.examples(task) + queries))
    for done in range(0, count, size):
        yield draw(min(size, count - done), generator)


def summarised(errors: torch.Tensor, offset: float = 0.0) -> Loss:
    errors = errors.double().nan_to_num(math.inf, math.inf)
    stderr = float(errors.std().nan_to_num(math.inf, math.inf)) / math.sqrt(errors.numel())
    return Loss(offset + float(errors.mean()), stderr, offset + float(errors.median()))


@torch.no_grad()
def risks(network: Network, task: AnyTask, count: int, seed: int) -> torch.Tensor:
    """Each held-out prompt's squared error against the noiseless labels."""
    like, batches = next(network.parameters()), held_out(network, task, count, seed, network.test_queries)
    errors = [(network(*(part.to(like) for part in x[:3])) - x.signal).square().mean(1) for x in batches]
    return torch.cat(errors).double().nan_to_num(math.inf, math.inf)


def evaluate(network: Network, task: AnyTask, prompts: int = 100_000, seed: int = 0) -> Loss:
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
    >>> loss = evaluate(SoftmaxLayer(2), Task(2, 10), 1000)
    >>> loss.median < loss.mean
    True
    """
    count, seed = values.whole("prompts", prompts, 2, 10**8), values.whole("seed", seed, 0, 2**63 - 1)
    _check(network, task, 1)
    return summarised(risks(network, task, count, seed), float(task.noise_std) ** 2 if isinstance(task, Task) else 0.0)
