"""A mixture of a few tasks is the weighted sum of their losses: each prompt stands for one of every task."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from montecarlo.reliability.cautions import summed
from montecarlo.samplers.base import Sampler
from theory.models import Mixture, Predictor, Unsupported
from theory.models.mixture import components
from theory.models.rules import Rule
from theory.models.values import Array

MAX_TASKS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class _WeightedSum(Sampler):
    chances: Sequence[float]
    parts: Sequence[Sampler]

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return np.tensordot(self.chances, [part.losses(rng, count) for part in self.parts], 1)


def sampler(rule: Rule[Sampler], models: Sequence[Predictor], task: Mixture, prompts: int) -> Sampler:
    """Simulate each of the tasks by this rule."""
    weights, tasks = zip(*components(task), strict=True)
    if len(tasks) > MAX_TASKS or not all(rule.is_for(models, x) and not rule.unknown(x) for x in tasks):
        raise Unsupported(f"the Mixture has more than {MAX_TASKS} tasks, or one that cannot be reduced")
    chances, parts = list(map(float, weights)), [rule.compute(models, x, prompts) for x in tasks]
    block = min(x.block for x in parts)
    return _WeightedSum(
        method=parts[0].method,
        cautions=[summed(each, chances) for each in zip(*(x.cautions for x in parts), strict=True)],
        block=block,
        work=max(x.work for x in parts),
        group=min(max(x.group for x in parts), block),
        chances=chances,
        parts=parts,
    )
