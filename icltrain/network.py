"""What training needs from a network, ours or any other torch module."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from icltrain import prompts
from icltrain.prompts import Batch, Key, Prompts, Use
from theory.models import AnyTask, values
from theory.models.errors import BadInput

MAX_WIDTH = 4096
MAX_LAYERS = 256
MAX_BATCH_NUMBERS = 2**28


class Network(nn.Module):
    """Maps x (batch, n, d), y (batch, n) and queries (batch, q, d) to predictions (batch, q)."""

    queries: ClassVar[int] = 1  # in a training prompt
    test_queries: ClassVar[int] = 1  # whose mean error stands for one prompt's risk
    clip: ClassVar[float | None] = None  # the largest norm of a gradient
    most_examples: ClassVar[int | None] = None
    arguments: dict[str, Any]  # that make this network again

    def training_loss(self, batch: Batch) -> Tensor:
        return nn.functional.mse_loss(self(batch.x, batch.y, batch.query), batch.target)

    def add_gradient(self, batch: Batch, share: float) -> Tensor:
        """Add that of `share` times the training loss to each parameter's, and give that product."""
        return _backward(self.training_loss(batch), share)

    def test_predictions(self, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
        """Those of `forward`, where no gradient is needed."""
        return self(x, y, query)


def first_tensor(network: nn.Module) -> Tensor:
    """One with the device and the type that the network's inputs need."""
    if not isinstance(network, nn.Module):
        raise BadInput(f"network must be a torch module with forward(x, y, query), got {values.shown(network)}")
    tensors = list(chain(network.parameters(), network.buffers()))
    if any(map(nn.parameter.is_lazy, tensors)):
        raise BadInput("the network has lazy parts without a shape yet; call it once first")
    return next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))


def checked_prompts(network: nn.Module, task: AnyTask, batch: int, queries: int) -> Prompts:
    """The task's prompts, if the network can take `batch` of them."""
    drawn = prompts.of(task, first_tensor(network), queries)
    width = drawn.d + 1
    if isinstance(network, Network):
        width = max(network.arguments["width"] or 0, width)
        if network.arguments["d"] != drawn.d:
            raise BadInput(f"the network has d={network.arguments['d']}, but the task has d={drawn.d}")
        if network.most_examples and drawn.examples > network.most_examples:
            name = type(network).__name__
            raise BadInput(f"a {name} takes up to {network.most_examples} examples, got {drawn.examples:,}")
    if batch * (drawn.examples + 1) * width > MAX_BATCH_NUMBERS:
        raise BadInput(f"batch × examples × width must be at most {MAX_BATCH_NUMBERS:,}")
    return drawn


def predicted(network: nn.Module, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
    """Refuses any other shape, which would broadcast against the targets to a wrong loss."""
    result = (network.test_predictions if isinstance(network, Network) else network)(x, y, query)
    if not isinstance(result, Tensor) or result.shape != query.shape[:2]:
        got = tuple(result.shape) if isinstance(result, Tensor) else f"a {type(result).__name__}"
        raise BadInput(f"forward must return a tensor of shape (batch, queries) = {tuple(query.shape[:2])}, got {got}")
    if result.is_complex():
        raise BadInput(f"forward must return real numbers, got {result.dtype}")
    return result


def _backward(loss: Tensor, share: float) -> Tensor:
    if not loss.requires_grad:
        raise BadInput("the network's output depends on no parameter that has requires_grad")
    loss = loss if share == 1 else share * loss
    loss.backward()
    return loss.detach()


def add_gradient(network: nn.Module, batch: Batch, share: float) -> Tensor:
    """`Network.add_gradient`, for any module."""
    if isinstance(network, Network):
        return network.add_gradient(batch, share)
    return _backward(nn.functional.mse_loss(predicted(network, *batch[:3]), batch.target), share)


@contextmanager
def mode(network: nn.Module, *, training: bool) -> Iterator[None]:
    """Sets what dropout and the like do, and puts each part back as it was."""
    before = [(part, part.training) for part in network.modules()]
    network.train(training)
    try:
        yield
    finally:
        for part, was in before:
            part.training = was


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Initialise weights from this seed, and leave the caller's generator as it was."""
    with torch.random.fork_rng(devices=[]):
        seed = values.whole("seed", seed, 0, 2**63 - 1)
        # The generator reads only the low 32 bits, so the others are mixed into them.
        torch.default_generator.manual_seed(seed if seed < 2**32 else Key(seed, Use.WEIGHTS).number())
        yield


def checked_shape(d: int, width: int, heads: int) -> tuple[int, int, int]:
    d = values.whole("d", d, 1, MAX_WIDTH)
    width, heads = values.whole("width", width, 1, MAX_WIDTH), values.whole("heads", heads, 1, MAX_WIDTH)
    if width % heads:
        raise BadInput(f"heads must divide the width, got {heads} heads for width {width}")
    return d, width, heads


def tokens(x: Tensor, y: Tensor, query: Tensor) -> Tensor:
    """The columns of the papers' E, as rows (batch, n + q, d + 1). A query's label is 0."""
    return torch.cat([torch.cat([x, y[..., None]], 2), nn.functional.pad(query, (0, 1))], 1)


def mlp(width: int) -> nn.Module:
    """GPT-2's."""
    return nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
