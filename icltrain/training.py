"""This module holds the training loop."""

import math
import os
import time
from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor, nn

from icltrain import checkpoints, resuming
from icltrain.devices import chosen_device, hardware, random_from, running
from icltrain.network import MAX_BATCH_NUMBERS, backward, checked_prompts, first_tensor, unwrapped, ways_of
from icltrain.prompts import Batch, Use, derived_seed, from_fixed_set, generator
from theory.models import AnyTask, values
from theory.models.errors import BadInput
from theory.plumbing.destinations import file_path
from theory.plumbing.progress import progress

Module = TypeVar("Module", bound=nn.Module)

_BLOCK = 100  # steps that share a random stream; the host reads the loss only between blocks
_WARM_UP = 200
_SAVE_EVERY = 20.0  # seconds
_DIVERGED = 1e12
_WITNESSES = 64  # prompts on which a checkpoint records what the network computes


class Diverged(BadInput):
    """Training has left the range of numbers."""


class Adam:
    """This takes steps of PyTorch's Adam on the parameters that are not frozen, with the gradient's norm clipped."""

    def __init__(self, network: nn.Module, clip: float) -> None:
        self.network, self.clip = network, clip
        self.parameters = [x for x in network.parameters() if x.requires_grad]
        if not self.parameters:
            raise BadInput("the network has no parameter to train: none has requires_grad")
        # The fused kernel walks through a parameter's memory in order, whatever its strides are.
        fused = all(x.is_floating_point() and x.is_contiguous() and not x.is_meta for x in self.parameters)
        self.optimizer = torch.optim.Adam(self.parameters, fused=fused)

    def step(self, batches: list[Batch], rate: float) -> Tensor:
        loss = backward(self.network, batches)
        if self.clip < math.inf:
            nn.utils.clip_grad_norm_(self.parameters, self.clip)
            for parameter in self.parameters:
                if parameter.grad is not None:  # a batch in which a deep polynomial overflows gives no gradient
                    parameter.grad.nan_to_num_(0.0, 0.0, 0.0)
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.step()
        torch.clear_autocast_cache()  # an autocast in the user's forward would go on with the old weights
        return loss


@torch.inference_mode(False)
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
        It keeps its floating-point type.
    task : Task, SparseTask, Mixture or CustomTask
    steps : int
    rate : float
    anneal : bool
        Whether the rate rises over 200 steps, and falls to 0 over the second half.
    batch, seed : int
    device : str or torch.device
        "auto" takes a CUDA GPU if there is one.
    checkpoint : str or path, optional
        A run that was stopped goes on from this file, to the same weights. The file is refused if its run had other
        settings, began from other weights, or trained a network that computes something else.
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
        raise values.wrong("callback", "a function of (step, loss)", callback)
    path = None if checkpoint is None else file_path("checkpoint", checkpoint)
    first_tensor(network)
    inner, ways = unwrapped(network.to(place)), ways_of(network)
    fresh = checked_prompts(network, task, ways.queries, batch)
    if prompts and prompts * (fresh.longest + 1) * (fresh.d + 1) > MAX_BATCH_NUMBERS:
        raise BadInput(f"prompts × examples × (d + 1) must be at most {MAX_BATCH_NUMBERS:,}")
    draw = from_fixed_set(fresh.draw(generator(seed, Use.FIXED_SET), prompts)) if prompts else fresh.draw
    adam, state = Adam(network, clip or ways.clip), checkpoints.State()
    if path:
        options = {"steps": steps, "rate": rate, "anneal": anneal, "batch": batch, "seed": seed}
        run = resuming.identity(inner, task, prompts=prompts, clip=clip, **options)
        state = resuming.resume(path, run, inner, adam.optimizer)
    vars(inner)["learning_curve"] = state.curve
    clock = time.process_time if place.type == "cpu" else time.monotonic
    started, saved = clock() - state.seconds, -math.inf
    with resuming.if_stopped(inner, state), progress(steps, "steps", initial=state.step) as bar:
        for first in range(state.step, steps, _BLOCK):
            block, stop, losses = first // _BLOCK, min(first + _BLOCK, steps), []
            rng = generator(seed, Use.TRAINING, block)
            with running(network, place, training=True), random_from(derived_seed(seed, Use.DROPOUT, block), place):
                for step in range(first, stop):
                    share = min((step + 1) / _WARM_UP, 1, 2 - 2 * step / steps) if anneal else 1
                    losses.append(adam.step(draw(rng, batch), rate * share))
                state.hardware = hardware(place)
            seen = torch.stack(losses).cpu().double()
            typical = float(seen.nan_to_num(math.inf, math.inf).median())
            if not (typical < _DIVERGED and all(x.isfinite().all() for x in adam.parameters)):
                raise Diverged(f"training diverged by step {stop:,} (loss {typical:.3g}); lower the rate")
            state.curve.append((stop, float(seen.mean())))
            state.step, state.seconds = stop, clock() - started
            bar.update(stop - first)
            if path and (stop == steps or time.monotonic() - saved > _SAVE_EVERY):
                witnesses = draw(generator(seed, Use.TRAINING), min(batch, _WITNESSES))
                resuming.save(path, state, inner, adam.optimizer, witnesses)
                saved = time.monotonic()
            if callback:
                callback(*state.curve[-1])
    return network
