"""A run's state is kept in one file, which holds only tensors and plain data."""

import hashlib
import io
import pickle
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import nn

from icltrain.network import WRAPPERS
from theory.models.errors import BadInput
from theory.plumbing.files import failing_as, replacing

FORMAT = 2
OWN = "own "  # begins the name of a user's module
_MARK, _CHECKSUM = "iclverify checkpoint", "sha256"


@dataclass
class State:
    """This holds how far a run has come. A file of format 1 lacks the witness, and may lack the start and the curve."""

    run: dict[str, Any] = field(default_factory=dict)  # the network, the task and the settings
    start: str | None = None  # names the weights from which it began
    step: int = 0
    seconds: float = 0.0
    hardware: str = ""
    curve: list[tuple[int, float]] = field(default_factory=list)
    weights: Any = None
    optimizer: Any = None
    witness: Any = None


def checksum(value: object) -> str:
    """Hash tensors and plain data, at any depth and on any device."""
    if isinstance(value, torch.Tensor):
        data = value.detach().cpu().to_dense().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
        data += f"{value.dtype}{tuple(value.shape)}".encode()
    elif isinstance(value, dict | list | tuple):
        data = "".join(map(checksum, value.items() if isinstance(value, dict) else value)).encode()
    else:
        data = repr(value).encode()
    return hashlib.sha256(data).hexdigest()


def _from_format_1(fields: dict[str, Any]) -> None:
    """Format 1 left the usual type out, listed the settings of layers, and counted a wrapper as part of a module."""
    run = fields["run"]
    run["dtype"] = run.get("dtype", "torch.float32")
    run.pop("setting of a layer", None)
    while inside := WRAPPERS.get(run["network"].removeprefix(OWN)):
        parts, shapes = run["arguments"]["parts"], run["arguments"]["shapes"]
        del parts[0]
        run["network"], fields["start"] = OWN + parts[0], None
        for names in (shapes, fields["weights"]):
            nn.modules.utils.consume_prefix_in_state_dict_if_present(names, f"{inside}.")
        if "frozen part" in run:
            run["frozen part"] = [name.removeprefix(f"{inside}.") for name in run["frozen part"]]


def _unpacked(file: BinaryIO) -> State | int | None:
    """Read a run's state. A later format gives its number, and a file that is not whole gives None."""
    try:
        damaged = zipfile.ZipFile(file).testzip()  # PyTorch writes the archive's checksums, but reads none
        file.seek(0)
        fields = torch.load(file, map_location="cpu", weights_only=True)
        if (version := fields[_MARK]) > FORMAT:
            return int(version)
        wanted = fields.pop(_CHECKSUM, None)
        if damaged or not (wanted == checksum(fields) or (version == 1 and wanted is None)):
            return None
        del fields[_MARK]
        if version == 1:
            _from_format_1(fields)
        return State(**fields)
    except Exception:  # what a damaged archive raises depends on where it is damaged
        return None


def read(path: Path) -> State:
    with failing_as("read", path), path.open("rb") as file:
        state = _unpacked(file)
    if state is None:
        raise BadInput(f"{path} is damaged or is no iclverify checkpoint; move it away to train afresh")
    if isinstance(state, int):
        raise BadInput(f"{path} has checkpoint format {state}, and this version reads up to {FORMAT}; upgrade")
    return state


def write(path: Path, state: State) -> None:
    """Write a run's state, unless the file could not be read again."""
    fields, buffer = {_MARK: FORMAT, **vars(state)}, io.BytesIO()
    with suppress(pickle.PicklingError, AttributeError, TypeError):  # the check below then names the cause
        torch.save(fields | {_CHECKSUM: checksum(fields)}, buffer)  # to a file, it would hide why a write failed
    if _unpacked(buffer) is None:
        raise BadInput(
            "a checkpoint cannot hold the network's state: get_extra_state may give only tensors, and Python's own "
            "numbers, strings, lists and dicts; turn a NumPy value into one with .tolist()"
        )
    with replacing(path) as file:
        file.write(buffer.getbuffer())
