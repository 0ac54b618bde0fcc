"""A run's state in one file, which holds only tensors and plain data."""

import os
from pathlib import Path
from typing import Any

import torch
from torch import nn

from icltrain.network import Network
from icltrain.softmax import SoftmaxLayer
from icltrain.stacks import Decoder, LinearEncoder
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing.files import replacing

FORMAT = 1
_NETWORKS = {kind.__name__: kind for kind in (SoftmaxLayer, LinearEncoder, Decoder)}


def write(path: Path, state: dict[str, Any]) -> None:
    with replacing(path) as file:
        torch.save({"iclverify checkpoint": FORMAT, **state}, file)


def read(path: Path) -> dict[str, Any]:
    """Has the keys run, step, seconds, hardware, weights and optimizer."""
    with path.open("rb") as file:
        try:
            state = torch.load(file, map_location="cpu", weights_only=True)
        except Exception:  # what a damaged archive raises depends on where it is damaged
            state = None
    if not isinstance(state, dict) or "iclverify checkpoint" not in state:
        raise BadInput(f"{path} is damaged or is no iclverify checkpoint; move it away to train afresh")
    if (version := state["iclverify checkpoint"]) != FORMAT:
        raise BadInput(f"{path} has checkpoint format {version}, and this version reads {FORMAT}; upgrade")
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
        A file that `train` wrote.

    Returns
    -------
    Network
        On the CPU.

    Examples
    --------
    >>> from icltrain import SoftmaxLayer, train
    >>> from theory import Task
    >>> _ = train(SoftmaxLayer(2), Task(2, 5), 10, checkpoint="run.pt")
    >>> type(load("run.pt")).__name__
    'SoftmaxLayer'
    """
    state = read(values.path("path", path))
    network = _NETWORKS[state["run"]["network"]](**state["run"]["arguments"])
    network.load_state_dict(state["weights"], assign=True)
    attach_curve(network, state)
    return network
