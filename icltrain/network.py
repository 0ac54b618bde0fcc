"""This module says what training needs from a network, ours or any other torch module."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from icltrain.devices import random_from
from icltrain.prompts import Batch, Prompts, Use, derived_seed
from theory.models import AnyTask, values
from theory.models.errors import BadInput

MAX_WIDTH = 4096
MAX_LAYERS = 256
MAX_BATCH_NUMBERS = 2**28
# These classes of PyTorch run a module in another way, and compute the same. Each keeps the module in this attribute.
WRAPPERS = {"OptimizedModule": "_orig_mod", "DataParallel": "module"}


class Network(nn.Module):
    """Our networks map x (batch, n, d), y (batch, n) and queries (batch, q, d) to predictions (batch, q).

    The attributes of this class also stand for a user's module.
    """

    queries: ClassVar[int] = 1  # in a training prompt
    test_queries: ClassVar[int] = 1  # whose mean error stands for one prompt's risk
    clip: ClassVar[float] = math.inf  # the largest norm of a gradient
    arguments: Mapping[str, Any] = {}  # that make this network again

    def training_loss(self, network: nn.Module, batch: Batch) -> Tensor:
        """Compute what training minimises. `network` is the module to call, with any wrapper round it."""
        return nn.functional.mse_loss(predicted(network, *batch[:3]), batch.target)


_USUAL = Network()


def unwrapped(network: nn.Module) -> nn.Module:
    """Find the module that `torch.compile` or `DataParallel` was given."""
    inside = WRAPPERS.get(type(network).__name__)
    return unwrapped(getattr(network, inside)) if inside else network


def ways_of(network: nn.Module) -> Network:
    """Find what says how a module is trained and tested: one of our networks says so itself."""
    inner = unwrapped(network)
    return inner if isinstance(inner, Network) else _USUAL


def first_tensor(network: nn.Module) -> Tensor:
    """Find a tensor with the device and the type that the network's inputs need."""
    if not isinstance(network, nn.Module):
        raise values.wrong("network", "a torch module with forward(x, y, query)", network)
    tensors = list(chain(network.parameters(), network.buffers()))
    if any(map(nn.parameter.is_lazy, tensors)):
        raise BadInput("the network has lazy parts without a shape yet; call it once first")
    return next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))


def checked_prompts(network: nn.Module, task: AnyTask, queries: int, batch: int = 1) -> Prompts:
    """Prepare the task's prompts, if the network can take `batch` of them."""
    prompts, arguments = Prompts(task, first_tensor(network), queries), ways_of(network).arguments
    if arguments.get("d", prompts.d) != prompts.d:
        raise BadInput(f"the network has d={arguments['d']}, but the task has d={prompts.d}")
    if batch * (prompts.longest + 1) * max(arguments.get("width") or 0, prompts.d + 1) > MAX_BATCH_NUMBERS:
        raise BadInput(f"batch × examples × width must be at most {MAX_BATCH_NUMBERS:,}")
    return prompts


def predicted(network: nn.Module, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
    """Call the network. A result of another shape is refused, as it would broadcast against the targets."""
    result = network(x, y, query)
    if not isinstance(result, Tensor) or result.shape != query.shape[:2]:
        got = tuple(result.shape) if isinstance(result, Tensor) else f"a {type(result).__name__}"
        raise BadInput(f"forward must return a tensor of shape (batch, queries) = {tuple(query.shape[:2])}, got {got}")
    if result.is_complex():
        raise BadInput(f"forward must return real numbers, got {result.dtype}")
    return result


def backward(network: nn.Module, batches: list[Batch]) -> Tensor:
    """Set each parameter's gradient to that of the mean training loss, and return that loss."""
    network.zero_grad()
    losses = [len(batch.x) * ways_of(network).training_loss(network, batch) for batch in batches]
    loss = torch.stack(losses).sum() / sum(len(batch.x) for batch in batches)
    if not loss.requires_grad:
        raise BadInput("the network's output depends on no parameter that has requires_grad")
    loss.backward()
    return loss.detach()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make weights from this seed, on the CPU whatever the default device is."""
    seed = values.whole("seed", seed, 0, 2**63 - 1)
    # The generator reads only the low 32 bits, so the others are mixed into them.
    with torch.device("cpu") as cpu, random_from(seed if seed < 2**32 else derived_seed(seed, Use.WEIGHTS), cpu):
        yield


def checked_shape(d: int, width: int, heads: int) -> tuple[int, int, int]:
    d = values.whole("d", d, 1, MAX_WIDTH)
    width, heads = values.whole("width", width, 1, MAX_WIDTH), values.whole("heads", heads, 1, MAX_WIDTH)
    if width % heads:
        raise BadInput(f"heads must divide the width, got {heads} heads for width {width}")
    return d, width, heads


def tokens(x: Tensor, y: Tensor, query: Tensor) -> Tensor:
    """Lay the columns of the papers' E out as rows (batch, n + q, d + 1). A query's label is 0."""
    return torch.cat([torch.cat([x, y[..., None]], 2), nn.functional.pad(query, (0, 1))], 1)


def mlp(width: int) -> nn.Module:
    """Make the MLP of a GPT-2 block."""
    return nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
