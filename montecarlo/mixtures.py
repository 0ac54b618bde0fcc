"""A mixture of a few tasks, as the weighted sum of their losses: each prompt stands for one of every task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from montecarlo.sampler import Sampler, strictest
from theory.models import AnyTask, Mixture, Unsupported
from theory.models.mixture import components
from theory.models.values import Array

MAX_TASKS = 16
_SEED_STEP = 0x9E3779B97F4A7C15  # far from any difference of a user's seeds


@dataclass(frozen=True, eq=False)
class _WeightedSum(Sampler):
    parts: Sequence[tuple[float, Sampler]]

    def losses(self, seed: int, start: int, count: int) -> Array:
        first, *others = (
            chance * part.losses((seed + k * _SEED_STEP) % 2**64, start, count)
            for k, (chance, part) in enumerate(self.parts)
        )
        return sum(others, first)


def sampler(task: Mixture, for_part: Callable[[AnyTask], Sampler]) -> Sampler:
    tasks = components(task)
    if len(tasks) > MAX_TASKS:
        raise Unsupported(f"the Mixture has more than {MAX_TASKS} tasks")
    parts = [(float(chance), for_part(part)) for chance, part in tasks]
    samplers = [part for _, part in parts]
    return _WeightedSum(
        samplers[0].method,
        sum(x.work for x in samplers),
        parts,
        strata=samplers[0].strata,
        outputs=samplers[0].outputs,
        rounding=sum(chance * x.rounding for chance, x in parts),
        block=max(x.block for x in samplers),
        **strictest(samplers),
    )
