"""A mixture of a few tasks is the weighted sum of their losses: each prompt stands for one of every task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from montecarlo.reliability.cautions import summed
from montecarlo.samplers.base import Sampler
from theory.models import AnyTask, Mixture, Unsupported
from theory.models.mixture import components
from theory.models.values import Array

MAX_TASKS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class _WeightedSum(Sampler):
    chances: Sequence[float]
    parts: Sequence[Sampler]

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return np.tensordot(self.chances, [part.losses(rng, count) for part in self.parts], 1)


def sampler(task: Mixture, for_part: Callable[[AnyTask], Sampler | None]) -> Sampler:
    tasks = components(task)
    chances, parts = (
        [float(chance) for chance, _ in tasks],
        [x for _, part in tasks[:MAX_TASKS] if (x := for_part(part))],
    )
    if len(parts) < len(tasks):
        raise Unsupported(f"the Mixture has more than {MAX_TASKS} tasks, or one that cannot be reduced")
    block = min(x.block for x in parts)
    return _WeightedSum(
        method=parts[0].method,
        cautions=[summed(each, chances) for each in zip(*(x.cautions for x in parts), strict=True)],
        block=block,
        work=sum(x.work for x in parts),
        group=min(max(x.group for x in parts), block),
        chances=chances,
        parts=parts,
    )
