"""What the training loop needs from a network."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from icltrain.prompts import Batch
from theory.models import values
from theory.models.errors import BadInput

MAX_WIDTH = 4096
MAX_LAYERS = 256


class Network(nn.Module):
    """Maps x (batch, n, d), y (batch, n) and queries (batch, q, d) to predictions (batch, q)."""

    queries: ClassVar[int] = 1  # in a training prompt
    test_queries: ClassVar[int] = 1  # whose mean error stands for one prompt's risk
    clip: ClassVar[float | None] = None  # the largest norm of a gradient
    arguments: dict[str, Any]  # that make this network again

    def training_loss(self, batch: Batch) -> Tensor:
        return nn.functional.mse_loss(self(batch.x, batch.y, batch.query), batch.target)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Initialise weights from this seed, and leave the caller's generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(values.whole("seed", seed, 0, 2**63 - 1))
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
