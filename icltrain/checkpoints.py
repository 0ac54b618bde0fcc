"""A run's state in one file, which holds only tensors and plain data."""

import hashlib
import io
import os
import zipfile
from pathlib import Path
from typing import Any
from weakref import WeakSet

import torch
from torch import nn

from icltrain.network import Network
from icltrain.softmax import SoftmaxLayer
from icltrain.stacks import Decoder, LinearEncoder
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing.files import failing_as, replacing

FORMAT = 1
NETWORKS = {kind.__name__: kind for kind in (SoftmaxLayer, LinearEncoder, Decoder)}
_MARK, _CHECKSUM = "iclverify checkpoint", "sha256"
_PARTS = {"run": dict, "step": int, "seconds": float, "hardware": str, "weights": dict, "optimizer": dict}
OWN = "own "  # begins the name of a user's module
LOADED: WeakSet[Network] = WeakSet()  # what `load` gave, which may go on with its own run


def checksum(value: object) -> str:
    """Of tensors and plain data, at any depth and on any device."""
    if isinstance(value, torch.Tensor):
        data = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
        data += f"{value.dtype}{tuple(value.shape)}".encode()
    elif isinstance(value, dict | list | tuple):
        data = "".join(map(checksum, value.items() if isinstance(value, dict) else value)).encode()
    else:
        data = repr(value).encode()
    return hashlib.sha256(data).hexdigest()


def write(path: Path, state: dict[str, Any]) -> None:
    whole, buffer = {_MARK: FORMAT, **state}, io.BytesIO()
    torch.save(whole | {_CHECKSUM: checksum(whole)}, buffer)  # to a file, it would hide why a write failed
    with replacing(path) as file:
        file.write(buffer.getbuffer())


def damaged(path: Path) -> BadInput:
    return BadInput(f"{path} is damaged or is no iclverify checkpoint; move it away to train afresh")


def _is_own(state: dict[str, Any]) -> bool:
    return str(state["run"].get("network")).startswith(OWN)


def read(path: Path) -> dict[str, Any]:
    """Has the keys of `_PARTS`. Files of the first release lack our checksum, and the key start."""
    with failing_as("read", path), path.open("rb") as file:
        try:
            intact = zipfile.ZipFile(file).testzip() is None  # PyTorch writes the archive's checksums, but reads none
            file.seek(0)
            state = torch.load(file, map_location="cpu", weights_only=True) if intact else None
        except Exception:  # what a damaged archive raises depends on where it is damaged
            state = None
    if not isinstance(state, dict) or _MARK not in state:
        raise damaged(path)
    if (version := state[_MARK]) != FORMAT:
        raise BadInput(f"{path} has checkpoint format {version}, and this version reads {FORMAT}; upgrade")
    wanted = state.pop(_CHECKSUM, None)
    if wanted not in (None, checksum(state)) or not all(isinstance(state.get(k), x) for k, x in _PARTS.items()):
        raise damaged(path)
    # A run stops before it would save other weights. A user's module may hold more, such as a mask of infinities.
    if not _is_own(state) and not all(torch.is_tensor(x) and x.isfinite().all() for x in state["weights"].values()):
        raise damaged(path)
    return state


def attach_curve(network: nn.Module, state: dict[str, Any]) -> list[tuple[int, float]]:
    """Give the network the run's learning curve so far. The first release stored none."""
    curve = vars(network)["learning_curve"] = list(state.get("curve", []))
    return curve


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
    path = values.path("path", path)
    state = read(path)
    if _is_own(state):
        raise BadInput(
            f"{path} holds a module of your own, which only your code can make; "
            "make it as before, and repeat the call of train to get its weights"
        )
    try:
        network = NETWORKS[state["run"]["network"]](**state["run"]["arguments"])
        network.load_state_dict(state["weights"], assign=True)
    except (KeyError, TypeError, RuntimeError):
        raise damaged(path) from None
    LOADED.add(network)
    attach_curve(network, state)
    return network
