"""The prompts of any task come in blocks, which depend only on the task, the seed and the block's index."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from montecarlo import laws, limits
from montecarlo.kernels.generator import QuickNormals
from montecarlo.laws import Batch, Law
from theory.models import AnyTask, CustomTask, Predictor, SparseTask, Task, Unsupported
from theory.models.description import built_in_kind
from theory.models.errors import BadInput
from theory.models.mixture import components
from theory.models.rules import LAW, unknown_parts
from theory.models.values import Array

_BLOCK_NUMBERS = 2**18  # 2 MB, which stays in the cache and hides Python's overhead
_BLOCK_WORK = 2**25  # about 10 ms, so that Ctrl-C is answered and threads stay even
_BLOCK_LOSSES = 2**19
_BLOCK_PROMPTS = 2**13

# Once it has freed a large array, glibc keeps smaller ones for reuse. Otherwise every block pays for fresh pages.
np.empty(8 * _BLOCK_NUMBERS)

_LAWS: dict[type | None, Callable[..., Law]] = {Task: laws.regression, SparseTask: laws.sparse, CustomTask: laws.custom}

# A block's prompts, law by law. Each batch comes with its places in the block.
Block = list[tuple[np.ndarray | slice, Law, Batch]]


def block_size(numbers: int, work: float = 1, outputs: int = 1) -> int:
    """Choose how many prompts to draw at a time, from the numbers that one holds and the normals that it costs.

    It is a power of 2. It never depends on the machine, so neither does any result.
    """
    most = min(_BLOCK_NUMBERS // numbers, _BLOCK_WORK // work, _BLOCK_LOSSES // outputs, _BLOCK_PROMPTS)
    return 1 << (int(max(most, 1)).bit_length() - 1)


def generator(seed: int, *place: int) -> np.random.Generator:
    """Make the generator of the block at this place."""
    return QuickNormals(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=place)))


def blocks(seed: int, prompts: int, size: int) -> Iterator[tuple[np.random.Generator, int]]:
    """Yield the generator and the number of prompts of each block of a run."""
    return ((generator(seed, start // size), min(size, prompts - start)) for start in range(0, prompts, size))


@dataclass(frozen=True, eq=False)
class Source:
    laws: tuple[Law, ...]
    chances: Array
    rarest: float  # the least chance of one of a mixture's tasks

    @property
    def labels(self) -> float:
        """This is the mean square of the labels."""
        return float(self.chances @ [law.labels for law in self.laws])

    @property
    def block(self) -> int:
        """So many prompts are drawn at a time, which leaves room for an estimator's d×d matrices."""
        return block_size(max((law.rows + 1) * (law.d + 1) + law.d**2 // 16 for law in self.laws))

    def check_sizes(self, model: Predictor) -> None:
        """Refuse a model that does not fit. A CustomTask's sizes are not known before it has a law."""
        for law in self.laws:
            model._check_sizes(sp.S(law.D), sp.S(law.d))

    def batches(self, rng: np.random.Generator, count: int) -> Block:
        if len(self.laws) == 1:
            return [(slice(count), self.laws[0], self.laws[0].draw(rng, count))]
        picks = rng.choice(len(self.laws), count, p=self.chances)
        parts = [(np.flatnonzero(picks == k), self.laws[k]) for k in np.unique(picks)]
        return [(places, law, law.draw(rng, len(places))) for places, law in parts]


def _group(task: AnyTask) -> Hashable:
    """Make a key that is equal for tasks that one `Law` can draw."""
    if cause := next(unknown_parts(task, [*LAW.split(), "link"]), ""):
        raise Unsupported(f"simulation has no rule for a task with {cause}; write it as a CustomTask")
    if isinstance(task, Task):
        return tuple(value for name, value in task._fields().items() if name != "prior_mean")
    return id(task)


def source(task: AnyTask, *, short: bool = False) -> Source:
    """Make a task's laws. Short ones draw only as many examples as the Gram matrix of all needs."""
    where = "the reduced method" if short else "the plain simulator"
    limits.at_most("d", int(task.d or 0), limits.PLAIN_DIMENSION, where)
    groups, found, totals, parts = defaultdict(list), [], [], components(task)
    for chance, part in parts:
        groups[_group(part)].append((max(float(chance), sys.float_info.min), part))
    for members in groups.values():
        chances, tasks = zip(*members, strict=True)
        law = replace(_LAWS[built_in_kind(tasks[0])](tasks, chances), short=short)
        limits.at_most("D·d", law.rows * law.d, limits.PLAIN_NUMBERS, where)
        found.append(law)
        totals.append(sum(chances))
    if len(sizes := {law.d for law in found}) > 1:
        raise BadInput(f"the tasks of a Mixture must have one d, got {', '.join(map(str, sorted(sizes)))}")
    limits.magnitudes(labels=max(law.labels for law in found) ** 0.5)
    return Source(tuple(found), np.array(totals), min(float(chance) for chance, _ in parts))
