"""The training loop."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from icltrain import checkpoints, starts
from icltrain.devices import chosen_device, hardware, threads_for
from icltrain.network import MAX_BATCH_NUMBERS, Network, add_gradient, checked_prompts, first_tensor, mode
from icltrain.prompts import Batch, Key, Use, fixed
from icltrain.prompts import of as prompts_of
from theory.models import AnyTask, values
from theory.models.description import holds_own_code, record
from theory.models.errors import BadInput
from theory.plumbing.destinations import check_state_file, file_path
from theory.plumbing.progress import progress

Module = TypeVar("Module", bound=nn.Module)

_BLOCK = 100  # steps that share a random stream; the host reads the loss only between blocks
_WARM_UP = 200
_SAVE_EVERY = 20.0  # seconds
_DIVERGED = 1e12
_TELLING_PROMPTS = 256


class Diverged(BadInput):
    """Training has left the range of numbers."""


def _clip(gradients: list[Tensor], limit: float) -> None:
    """One extreme prompt can overflow a deep polynomial. Its batch then gives no gradient."""
    flat = torch.cat([x.flatten() for x in gradients])
    flat.mul_((limit / (flat.dot(flat).sqrt() + 1e-6)).clamp(max=1)).nan_to_num_(0.0, 0.0, 0.0)
    for gradient, part in zip(gradients, flat.split([x.numel() for x in gradients]), strict=True):
        gradient.copy_(part.view_as(gradient))


class Adam:
    """PyTorch's, on the parameters that are not frozen, with the gradient's norm clipped."""

    def __init__(self, network: nn.Module, rate: float, clip: float | None) -> None:
        self.network, self.clip = network, clip
        self.parameters = [x for x in network.parameters() if x.requires_grad]
        if not self.parameters:
            raise BadInput("the network has no parameter to train: none has requires_grad")
        fused = all(x.is_floating_point() and not x.is_meta for x in self.parameters)
        self.optimizer = torch.optim.Adam(self.parameters, rate, fused=fused)

    def step(self, batches: list[Batch]) -> Tensor:
        for parameter in self.parameters:
            parameter.grad = None
        count = sum(len(batch.x) for batch in batches)
        first, *others = (add_gradient(self.network, batch, len(batch.x) / count) for batch in batches)
        if self.clip:
            _clip([x.grad for x in self.parameters if x.grad is not None], self.clip)
        self.optimizer.step()
        return sum(others, first)


def _task_identity(task: AnyTask) -> object:
    """A function cannot be stored, so a task that holds one is known by the prompts that it draws."""
    if not holds_own_code(task):
        return record(task)
    return checkpoints.checksum(prompts_of(task, torch.empty(0)).stream(Key(0, Use.TRAINING))(_TELLING_PROMPTS))


def run_identity(network: nn.Module, task: AnyTask, **settings: Any) -> dict[str, Any]:
    """All that decides a run's result."""
    if isinstance(network, Network):
        name, arguments = type(network).__name__, network.arguments
    else:
        name = checkpoints.OWN + type(network).__name__
        shapes = {key: list(x.shape) for key, x in network.named_parameters()}
        arguments = {"parts": [type(part).__name__ for part in network.modules()], "shapes": shapes}
    return {"network": name, "arguments": arguments, "task": _task_identity(task), **settings}


def _layer_settings(network: nn.Module) -> dict[str, float | str]:
    """Of PyTorch's layers, such as a dropout's rate or a number of heads, which no weight shows."""
    return {
        f"{name}.{key}": str(value) if isinstance(value, str) else float(value)
        for name, part in network.named_modules()
        if type(part).__module__.startswith("torch.nn.")
        for key, value in vars(part).items()
        if isinstance(value, int | float | str) and key != "training" and not key.startswith("_")
    }


def _unusual(network: nn.Module, **options: object) -> dict[str, object]:
    """What only some runs set. The others' identity does not name it, and so their older files stay valid."""
    dtype = first_tensor(network).dtype
    options["dtype"] = None if dtype == torch.float32 else str(dtype)
    options["frozen part"] = [name for name, x in network.named_parameters() if not x.requires_grad]
    options["setting of a layer"] = None if isinstance(network, Network) else _layer_settings(network)
    return {name: value for name, value in options.items() if value}


def _resumed(path: Path | None, run: dict[str, Any], network: nn.Module, optimizer: Any) -> dict[str, Any]:
    if path is None:
        return {"step": 0, "seconds": 0.0, "start": None}
    check_state_file(path, "checkpoint", writing=False)
    if not path.exists():
        return {"step": 0, "seconds": 0.0, "start": starts.checked_start(path, network, run, None)}
    state = checkpoints.read(path)
    if differing := [key for key in run | state["run"] if state["run"].get(key) != run.get(key)]:
        raise BadInput(f"{path} holds a run with another {' and '.join(differing)}; choose another file")
    state["start"] = starts.checked_start(path, network, run, state)
    check_state_file(path, "checkpoint", writing=state["step"] < run["steps"])
    try:
        optimizer.load_state_dict(state["optimizer"])
        network.load_state_dict(state["weights"])
    except (KeyError, ValueError, RuntimeError):
        raise checkpoints.damaged(path) from None
    return state


@contextmanager
def _own_randomness(key: Key, device: torch.device) -> Iterator[None]:
    """For dropout: a resumed run draws the same, and the caller's generators stay as they were."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(key.number())
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(key.number())
        yield


def train(
    network: Module,
    task: AnyTask,
    steps: int,
    *,
    rate: float = 1e-3,
    anneal: bool = True,
    batch: int = 64,
    seed: int = 0,
    device: str | torch.device = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
    prompts: int | None = None,
    clip: float | None = None,
    callback: Callable[[int, float], object] | None = None,
) -> Module:
    """Train a network in place, with Adam on the squared error.

    Parameters
    ----------
    network : torch.nn.Module
        Its `forward(x, y, query)` takes (batch, D, d), (batch, D) and (batch, queries, d), and gives (batch, queries).
    task : Task, SparseTask, Mixture or CustomTask
    steps : int
    rate : float
    anneal : bool
        Whether the rate rises over 200 steps, and falls to 0 over the second half.
    batch, seed : int
    device : str or torch.device
        "auto" takes a CUDA GPU if there is one.
    checkpoint : str or path, optional
        A run that was stopped goes on from this file, to the same weights. A run that began from other weights
        than the network has is refused. A change to your own `forward`, or to a plain attribute of your own class,
        goes unnoticed.
    prompts : int, optional
        Draw this many once, and take every batch from them. By default each batch is fresh.
    clip : float, optional
        The largest norm of a gradient, or `math.inf` for no limit. `LinearEncoder` and `Decoder` take 1 by default.
    callback : function, optional
        `callback(step, loss)` is called with each new point of the learning curve.

    Returns
    -------
    torch.nn.Module
        The one that was given. Its `learning_curve` lists `(step, loss)`: the mean training loss of each 100 steps.

    Examples
    --------
    >>> from icltrain import SoftmaxLayer
    >>> from theory import Task
    >>> network = train(SoftmaxLayer(2), Task(2, 10), 200, rate=0.02)
    >>> [(step, loss < 0.8) for step, loss in network.learning_curve]
    [(100, False), (200, True)]
    """
    steps, batch = values.whole("steps", steps, 1, 10**9), values.whole("batch", batch, 1, 2**20)
    rate, anneal = values.between("rate", rate, 0, 1e6), values.flag("anneal", anneal)
    seed, place = values.whole("seed", seed, 0, 2**63 - 1), chosen_device(device)
    prompts = None if prompts is None else values.whole("prompts", prompts, 1, 10**8)
    if clip is not None and not (isinstance(clip, float) and clip == math.inf):
        clip = values.between("clip", clip, 0, 1e30)
    if callback is not None and not callable(callback):
        raise BadInput(f"callback must be a function of (step, loss), got {values.shown(callback)}")
    path = None if checkpoint is None else file_path("checkpoint", checkpoint)
    ours = network if isinstance(network, Network) else None
    drawn = checked_prompts(network, task, batch, 1)
    if prompts and prompts * (drawn.examples + 1) * (drawn.d + 1) > MAX_BATCH_NUMBERS:
        raise BadInput(f"prompts × examples × (d + 1) must be at most {MAX_BATCH_NUMBERS:,}")
    network.to(place, torch.get_default_dtype() if ours else None)
    options = {"steps": steps, "rate": rate, "anneal": anneal, "batch": batch, "seed": seed}
    run = run_identity(network, task, **options, **_unusual(network, prompts=prompts, clip=clip)) if path else {}
    limit = clip or (ours.clip if ours else None)
    adam = Adam(network, rate, None if limit == math.inf else limit)
    before = _resumed(path, run, network, adam.optimizer)
    starts.STOPPED[network] = checkpoints.checksum([run, before["start"]])
    curve = checkpoints.attach_curve(network, before)
    drawn = checked_prompts(network, task, batch, ours.queries if ours else 1)
    stream = fixed(drawn, prompts, seed) if prompts else drawn.stream
    clock = time.process_time if place.type == "cpu" else time.monotonic
    started, saved = clock(), time.monotonic()
    with progress(steps, "steps", initial=before["step"]) as bar, threads_for(network), torch.enable_grad():
        for first in range(before["step"], steps, _BLOCK):
            draw, stop, losses = stream(Key(seed, Use.TRAINING, first // _BLOCK)), min(first + _BLOCK, steps), []
            with mode(network, training=True), _own_randomness(Key(seed, Use.DROPOUT, first // _BLOCK), place):
                for step in range(first, stop):
                    share = min((step + 1) / _WARM_UP, 1, 2 - 2 * step / steps) if anneal else 1
                    adam.optimizer.param_groups[0]["lr"] = rate * share
                    losses.append(adam.step(draw(batch)))
            block = torch.stack(losses).cpu().double()
            typical = float(block.nan_to_num(math.inf, math.inf).median())
            if not (typical < _DIVERGED and all(x.isfinite().all() for x in adam.parameters)):
                raise Diverged(f"training diverged by step {stop:,} (loss {typical:.3g}); lower the rate")
            curve.append((stop, float(block.mean())))
            bar.set_postfix_str(f"loss {typical:.4g}", refresh=False)
            bar.update(stop - first)
            if path and (stop == steps or first == 0 or time.monotonic() - saved > _SAVE_EVERY):
                saved = time.monotonic()
                state = {"run": run, "step": stop, "seconds": before["seconds"] + clock() - started, "curve": curve}
                state |= {"weights": network.state_dict(), "optimizer": adam.optimizer.state_dict()}
                checkpoints.write(path, state | {"hardware": hardware(place), "start": before["start"]})
            if callback:
                callback(*curve[-1])
    del starts.STOPPED[network]
    return network
