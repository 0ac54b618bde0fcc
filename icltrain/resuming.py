"""A checkpoint gives its weights only to the run that wrote it: the same settings, start and computation.

It cannot hold code, so it holds a witness of what the code computed: outputs and a gradient on a few prompts. Whatever
changes them is then noticed, be it `forward`, a plain attribute, a hook or a dropout's rate.
"""

import copy
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from icltrain.checkpoints import OWN, State, checksum, read, write
from icltrain.devices import random_from, running
from icltrain.network import Network, backward, first_tensor, predicted
from icltrain.prompts import Batch, Prompts, Use, generator
from icltrain.softmax import SoftmaxLayer
from icltrain.stacks import Decoder, LinearEncoder
from theory.models import AnyTask, values
from theory.models.description import holds_own_code, record
from theory.models.errors import BadInput
from theory.plumbing.destinations import check_state_file

_NETWORKS = {kind.__name__: kind for kind in (SoftmaxLayer, LinearEncoder, Decoder)}
_INITIAL = "initial"  # by name, since a seed's weights may differ in their last bits on another machine
_TELLING_PROMPTS = 256
# The share of their digits in which outputs must agree. `load` asks for less, as it takes a GPU's run to the CPU.
_DIGITS_TO_RESUME, _DIGITS_TO_LOAD = 1 / 2, 1 / 4
# Networks that were stopped or loaded. Each may go on with its run for as long as its weights stay as they were.
_UNDER_WAY: WeakKeyDictionary[nn.Module, str] = WeakKeyDictionary()


def identity(network: nn.Module, task: AnyTask, **settings: Any) -> dict[str, Any]:
    """Name all that decides a run, apart from the network's weights and code."""
    name, arguments = type(network).__name__, getattr(network, "arguments", None)
    if not isinstance(network, Network):
        name, shapes = OWN + name, {key: list(x.shape) for key, x in network.named_parameters()}
        arguments = {"parts": [type(part).__name__ for part in network.modules()], "shapes": shapes}
    if holds_own_code(task):  # a function cannot be stored, so the task is known by the prompts that it draws
        like = torch.empty(0, dtype=torch.float32, device="cpu")
        known = checksum(Prompts(task, like).draw(generator(0, Use.TRAINING), _TELLING_PROMPTS))
    else:
        known = record(task)
    frozen = [key for key, x in network.named_parameters() if not x.requires_grad]
    settings |= {"dtype": str(first_tensor(network).dtype), "frozen part": frozen or None}
    return {"network": name, "arguments": arguments, "task": known, **settings}


def _start(network: Any) -> str:
    weights = checksum(network.state_dict())
    if type(network) not in _NETWORKS.values():
        return weights
    fresh = type(network)(**network.arguments).to(first_tensor(network).dtype)
    return _INITIAL if weights == checksum(fresh.state_dict()) else weights


def _progress(network: nn.Module, state: State) -> str:
    return checksum([state.run, state.start, network.state_dict()])


@contextmanager
def if_stopped(network: nn.Module, state: State) -> Iterator[None]:
    """Let a network whose training is interrupted go on from its checkpoint."""
    try:
        yield
    except BaseException:
        if state.run:
            _UNDER_WAY[network] = _progress(network, state)
        raise


def _witness(network: nn.Module, weights: dict[str, Any], prompts: list[Any]) -> dict[str, Any]:
    """Record what the network computes in training, with these weights. It gets its own back afterwards."""
    like, own = first_tensor(network), copy.deepcopy(network.state_dict())
    batches = [Batch(*(part.to(like) for part in batch)) for batch in prompts]
    gradients = {x: x.grad for x in network.parameters()}
    try:
        network.load_state_dict(weights)
        with running(network, like.device, training=True), random_from(0, like.device):
            outputs = torch.cat([predicted(network, *batch[:3]).detach() for batch in batches])
            backward(network, batches)
        norms = torch.stack([x.grad.norm() for x in network.parameters() if x.grad is not None])
    finally:
        network.load_state_dict(own)
        for parameter, gradient in gradients.items():
            parameter.grad = gradient
    return {"prompts": list(map(tuple, prompts)), "outputs": outputs, "gradient": norms}


def _agree(found: Tensor, saved: Tensor, digits: float) -> bool:
    """Tell whether two tensors agree in this share of their type's digits. Another machine rounds differently."""
    tolerance = torch.finfo(saved.dtype).eps ** digits
    found, saved = (x.cpu().nan_to_num(0.0, 0.0, 0.0).double() for x in (found, saved))
    return found.shape == saved.shape and bool(torch.dist(found, saved) <= tolerance * saved.norm())


def save(path: Path, state: State, network: nn.Module, optimizer: torch.optim.Optimizer, prompts: list[Batch]) -> None:
    state.witness = _witness(network, network.state_dict(), prompts)
    state.weights, state.optimizer = network.state_dict(), optimizer.state_dict()
    write(path, state)


def _takes_weights(network: nn.Module, state: State, parts: list[str], digits: float) -> bool:
    """Give the network the saved weights, if it computes with them what the saved network did."""
    try:
        if state.witness:
            found = _witness(network, state.weights, state.witness["prompts"])
            if not all(_agree(found[part], state.witness[part], digits) for part in parts):
                return False
        network.load_state_dict(state.weights)
    except RuntimeError as error:
        if "state_dict" not in str(error):
            raise
        return False
    return True


def resume(path: Path, run: dict[str, Any], network: nn.Module, optimizer: torch.optim.Optimizer) -> State:
    """Bring the network and the optimiser to where the file's run stands, or begin a run if there is no file."""
    check_state_file(path, "checkpoint", writing=False)
    start = _start(network)
    if not path.exists():
        return State(run, start)
    state = read(path)
    if state.run["network"] == OWN + run["network"] and not state.witness:  # format 1 took a wrapped one for a user's
        state.run, start = state.run | {key: run[key] for key in ("network", "arguments")}, OWN
    if differing := [key for key in run | state.run if state.run.get(key) != run.get(key)]:
        raise BadInput(f"{path} holds a run with another {' and '.join(differing)}; choose another file")
    if state.start not in (start, None) and _UNDER_WAY.get(network) != _progress(network, state):
        raise BadInput(
            f"{path} holds a run that began from other weights than this network has. To train it further, choose "
            "another file. To resume that run, make the network as you did then, after the same torch.manual_seed"
        )
    check_state_file(path, "checkpoint", writing=state.step < run["steps"])
    if not _takes_weights(network, state, ["outputs", "gradient"], _DIGITS_TO_RESUME):
        raise BadInput(
            f"{path} holds a run of a network that computes something else: its code, an attribute or a generator of "
            f"its own has changed, or this device rounds too differently from {state.hardware}; choose another file"
        )
    if start != _INITIAL and not (state.start and state.witness):
        warnings.warn(f"{path} is too old to show that it was trained from this very network", stacklevel=4)
    # The optimiser keeps its own settings, which suit these parameters. Its fused kernel needs contiguous moments.
    moments = {k: {name: x.contiguous() for name, x in own.items()} for k, own in state.optimizer["state"].items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    return state


@torch.inference_mode(False)
def load(path: str | os.PathLike[str]) -> Network:
    """Read the network in a checkpoint.

    Parameters
    ----------
    path : str or path
        A file that `train` wrote, of a `SoftmaxLayer`, a `LinearEncoder` or a `Decoder`.

    Returns
    -------
    Network
        On the CPU, with its `learning_curve`.

    Examples
    --------
    >>> from icltrain import SoftmaxLayer, train
    >>> from theory import Task
    >>> _ = train(SoftmaxLayer(2), Task(2, 5), 10, checkpoint="run.pt")
    >>> type(load("run.pt")).__name__
    'SoftmaxLayer'
    """
    state = read(path := values.path("path", path))
    if kind := _NETWORKS.get(state.run["network"]):
        network = kind(**state.run["arguments"]).to(getattr(torch, state.run["dtype"].removeprefix("torch.")))
        if _takes_weights(network, state, ["outputs"], _DIGITS_TO_LOAD):
            vars(network)["learning_curve"] = state.curve
            _UNDER_WAY[network] = _progress(network, state)
            return network
    raise BadInput(
        f"{path} holds a module of your own, or one of ours that was changed, which only your code can make; "
        "make it as before, and repeat the call of train to get its weights"
    )
