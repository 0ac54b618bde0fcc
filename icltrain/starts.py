"""The weights from which a run began. A checkpoint of a run from other weights is no result of this one."""

import warnings
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from icltrain.checkpoints import LOADED, checksum
from icltrain.network import Network
from theory.models.errors import BadInput

_INITIAL = "initial"  # by name, since a seed's weights may differ in their last bits on another machine
STOPPED: WeakKeyDictionary[Network, str] = WeakKeyDictionary()  # in the middle of a run, with that run's checksum


def _start(network: Network) -> str:
    weights = checksum(network.state_dict())
    return _INITIAL if weights == checksum(type(network)(**network.arguments).float().state_dict()) else weights


def checked_start(path: Path, network: Network, run: dict[str, Any], state: dict[str, Any] | None) -> str | None:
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
        raise BadInput(
            f"{path} holds a run that began from other weights than this network has; "
            "choose another file to train it further, or read that run with icltrain.load"
        )
    if own != _INITIAL:
        warnings.warn(f"{path} does not say from which weights its run began; taking them for these", stacklevel=4)
    return None
