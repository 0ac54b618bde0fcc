"""A mixture of a few tasks is the weighted sum of their losses: each prompt stands for one of every task."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from montecarlo.reliability.cautions import summed
from montecarlo.samplers import reduced
from montecarlo.samplers.base import Sampler
from montecarlo.samplers.batched import has_gram_law
from theory.models import AnyTask, Attention, Unsupported
from theory.models.mixture import components
from theory.models.values import Array

MAX_TASKS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class _WeightedSum(Sampler):
    chances: Sequence[float]
    parts: Sequence[Sampler]

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return np.tensordot(self.chances, [part.losses(rng, count) for part in self.parts], 1)


def sampler(models: Sequence[Attention], task: AnyTask, prompts: int) -> Sampler:
    """Simulate heads by the reduced method on each of the tasks, of which there may be just one."""
    weights, tasks = zip(*components(task), strict=True)
    if len(tasks) > MAX_TASKS or not has_gram_law(task):
        raise Unsupported("there are too many tasks, or one that cannot be reduced")
    chances, parts = list(map(float, weights)), [reduced.sampler(models, x, prompts) for x in tasks]
    block = min(x.block for x in parts)
    return _WeightedSum(
        method="reduced",
        cautions=[summed(each, chances) for each in zip(*(x.cautions for x in parts), strict=True)],
        block=block,
        work=max(x.work for x in parts),
        group=min(max(x.group for x in parts), block),
        chances=chances,
        parts=parts,
    )
