"""This module picks a network's device, and keeps a run apart from the caller's generators, autocast and autograd."""

import platform
import random
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from theory.models import values
from theory.models.errors import BadInput

_SMALL = 2**20  # parameters. Below this, threads gain little, and wait for each other whenever a core is busy.


def chosen_device(given: str | torch.device) -> torch.device:
    name = str(given) if isinstance(given, str | torch.device) else ""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"(cpu|cuda|mps)(:(0|[1-9][0-9]?))?", name):
        raise values.wrong("device", "'auto', 'cpu', 'cuda', 'cuda:N' or 'mps'", given)
    device = torch.device(name)
    if (device.index or 0) >= (count := getattr(torch, device.type).device_count()):
        raise BadInput(f"device '{name}' was asked for, but PyTorch sees {count} of that kind; use 'cpu' or 'auto'")
    return device


@contextmanager
def random_from(seed: int, device: torch.device) -> Iterator[None]:
    """Seed every global generator that a module on this device may use, and put their states back afterwards."""
    gpus = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(gpus, device_type=device.type), ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            getattr(torch, gpu.type).set_rng_state(torch.Generator(gpu).manual_seed(seed).get_state(), gpu)
        yield


@contextmanager
def running(network: nn.Module, device: torch.device, *, training: bool) -> Iterator[None]:
    """Run a network in its own precision, for training or for a test, and put everything back afterwards."""
    with ExitStack() as stack:
        for part in network.modules():
            stack.callback(setattr, part, "training", part.training)
        network.train(training)
        if sum(parameter.numel() for parameter in network.parameters()) < _SMALL:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        if device.type == "cuda":  # the faster kernels of attention add up their gradients in no fixed order
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        if torch.amp.is_autocast_available(device.type):
            stack.enter_context(torch.autocast(device.type, enabled=False))
        # An autocast keeps its copies of the weights until the outermost one ends, however the weights change.
        torch.clear_autocast_cache()
        stack.callback(torch.clear_autocast_cache)
        stack.enter_context(torch.set_grad_enabled(training))
        yield


def hardware(device: torch.device) -> str:
    if device.type != "cpu":
        return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return f"{platform.processor() or platform.machine()}, {torch.get_num_threads()} thread(s)"
