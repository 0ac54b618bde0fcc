"""The weights from which a run began. A checkpoint of a run from other weights is no result of this one."""

import warnings
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from torch import nn

from icltrain.checkpoints import LOADED, NETWORKS, checksum
from icltrain.network import first_tensor
from theory.models.errors import BadInput

_INITIAL = "initial"  # by name, since a seed's weights may differ in their last bits on another machine
STOPPED: WeakKeyDictionary[nn.Module, str] = WeakKeyDictionary()  # in the middle of a run, with that run's checksum


def _start(network: nn.Module) -> str:
    weights = checksum(network.state_dict())
    if type(network) not in NETWORKS.values():
        return weights
    fresh = type(network)(**vars(network)["arguments"]).to(first_tensor(network).dtype)
    return _INITIAL if weights == checksum(fresh.state_dict()) else weights


def checked_start(path: Path, network: nn.Module, run: dict[str, Any], state: dict[str, Any] | None) -> str | None:
    """The start to record, if the network may go on from `state`. It is unknown for a run of the first release."""
    own = _start(network)
    if state is None:
        return own
    start, unfinished = state.get("start"), state["step"] < run["steps"]
    is_saved = checksum(network.state_dict()) == checksum(state["weights"])
    was_stopped = STOPPED.get(network) == checksum([run, start])
    if own == start or was_stopped or (is_saved and (unfinished or network in LOADED)):
        return start
    if start is not None:
        is_ours = type(network) in NETWORKS.values()
        remedy = "read that run with icltrain.load" if is_ours else "make the module after the same torch.manual_seed"
        raise BadInput(
            f"{path} holds a run that began from other weights than this network has; "
            f"choose another file to train it further, or {remedy}"
        )
    if own != _INITIAL:
        warnings.warn(f"{path} does not say from which weights its run began; taking them for these", stacklevel=4)
    return None
