"""Where a network runs, and on how many threads."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
from threadpoolctl import ThreadpoolController
from torch import nn

from theory.models import values
from theory.models.errors import BadInput

_SMALL = 2**20  # parameters


def chosen_device(given: str | torch.device) -> torch.device:
    if isinstance(given, str) and given == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    known = "'auto', 'cpu', 'cuda', 'cuda:N' or 'mps'"
    try:
        device = torch.device(given if isinstance(given, str | torch.device) else "")
    except RuntimeError:
        raise BadInput(f"device must be {known}, got {values.shown(given)}") from None
    if device.type == "cpu":
        return torch.device("cpu")
    counts = {"cuda": torch.cuda.device_count, "mps": torch.mps.device_count}
    if device.type not in counts:
        raise BadInput(f"device must be {known}, got {values.shown(given)}")
    if (device.index or 0) >= (count := counts[device.type]()):
        seen = f"only {count} GPU(s)" if count else "no GPU"
        raise BadInput(f"device '{device}' was asked for, but PyTorch sees {seen} of that kind; use 'cpu' or 'auto'")
    return device


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def threads_for(network: nn.Module) -> Iterator[None]:
    """One thread for a small network: more gain little, and wait for each other whenever a core is busy."""
    before = torch.get_num_threads()
    threads = 1 if sum(parameter.numel() for parameter in network.parameters()) < _SMALL else before
    torch.set_num_threads(threads)
    try:
        with _pools().limit(limits=threads, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


def hardware(device: torch.device) -> str:
    if device.type != "cpu":
        return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    info = Path("/proc/cpuinfo")
    names = [x for x in (info.read_text().splitlines() if info.exists() else []) if x.startswith("model name")]
    return f"{names[0].split(': ')[1] if names else platform.machine()}, {torch.get_num_threads()} thread(s)"
