"""This module gives the simulator's prompts as tensors.

They are drawn on the host, so a seed gives the same ones on every device.
"""

from collections import defaultdict
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from montecarlo.source import source
from theory.models import AnyTask, Task
from theory.models.description import require_numbers
from theory.models.mixture import components
from theory.models.pairs import check_task
from theory.models.sparse import SparseTask


class Batch(NamedTuple):
    x: Tensor  # (batch, examples, d)
    y: Tensor  # (batch, examples)
    query: Tensor  # (batch, queries, d)
    target: Tensor  # (batch, queries)
    signal: Tensor  # the target without its noise


Draw = Callable[[np.random.Generator, int], list[Batch]]  # so many prompts, in one batch for each number of examples


class Use(IntEnum):
    TRAINING = 0
    TESTING = 1
    WEIGHTS = 2
    FIXED_SET = 3
    DROPOUT = 4


def derived_seed(seed: int, use: Use, block: int = 0) -> int:
    """Give each use of a seed, and each block of steps, random numbers of its own."""
    high, low = divmod(seed, 2**32)  # each part has a word of its own, so that no two keys read alike
    return int(np.random.SeedSequence((low, use, block, high)).generate_state(1, np.uint64)[0])


def generator(seed: int, use: Use, block: int = 0) -> np.random.Generator:
    return np.random.default_rng(derived_seed(seed, use, block))


class Prompts:
    """This draws a task's prompts, on the device of `like` and of its type. Only a SparseTask has several queries."""

    def __init__(self, task: AnyTask, like: Tensor, queries: int = 1) -> None:
        require_numbers("training", check_task(task))
        self.like, self.queries = like, 0
        if isinstance(task, SparseTask):  # its examples are independent, so further ones serve as queries
            task, self.queries = task.subs(n=task.n + queries), queries
        self.source = source(task)
        self.d, self.longest = self.source.laws[0].d, max(law.D for law in self.source.laws)
        noises = [chance * part.noise_std**2 for chance, part in components(task) if isinstance(part, Task)]
        self.noise = float(sum(noises))  # the part of the loss that the signals leave out

    def draw(self, rng: np.random.Generator, count: int) -> list[Batch]:
        """Draw `count` prompts, in one batch for each number of examples."""
        chances, by_length = self.source.chances, defaultdict(list)
        for law, size in zip(self.source.laws, rng.multinomial(count, chances / chances.sum()), strict=True):
            if size:
                drawn = law.draw(rng, int(size))
                x, y, query, target = drawn.x, drawn.y, drawn.query[:, None], drawn.target[:, None]
                if self.queries:
                    (x, query), (y, target) = (np.split(part, [-self.queries], 1) for part in (x, y))
                signal = target if drawn.weights is None else law.label(query, drawn.weights)
                by_length[law.D].append((x, y, query, target, signal))
        return [
            Batch(*(torch.from_numpy(np.concatenate(arrays)).to(self.like) for arrays in zip(*parts, strict=True)))
            for _, parts in sorted(by_length.items())
        ]


def from_fixed_set(kept: list[Batch]) -> Draw:
    """Take every batch from these prompts, with no prompt twice in a batch."""
    sizes = [len(batch.x) for batch in kept]

    def draw(rng: np.random.Generator, count: int) -> list[Batch]:
        batches = []
        for batch, size in zip(kept, rng.multivariate_hypergeometric(sizes, min(count, sum(sizes))), strict=True):
            if size:
                rows = rng.choice(len(batch.x), size, replace=False)
                batches.append(Batch(*(part[rows] for part in batch)))
        return batches

    return draw
