"""The prompts of any task, in blocks that depend only on the task, the seed and the block's index."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from montecarlo import laws, limits
from montecarlo.laws import Batch, Law
from theory.models import AnyTask, CustomTask, SparseTask, Task, Unsupported
from theory.models.errors import BadInput
from theory.models.mixture import components
from theory.models.rules import Rule
from theory.models.values import Array

_BLOCK_NUMBERS = 2**18  # 2 MB, which stays in the cache and hides Python's overhead
_BLOCK_PROMPTS = 2**12

_TASK_OPTIONS = "noise_std prior_mean prior_scale prior_covariance covariance query_covariance local_std features"
# The options of a Task, a SparseTask or a Mixture that leave its features Gaussian.
GAUSSIAN = "noise_std prior_mean prior_scale prior_covariance covariance query_covariance local_std weights"
_LAWS: list[Rule[Law]] = [
    Rule((), (Task,), _TASK_OPTIONS, laws.regression),
    Rule((), (SparseTask,), "noise_std weights covariance", laws.sparse),
    Rule((), (CustomTask,), "", laws.custom),
]


def block_size(numbers: int) -> int:
    """For prompts of so many numbers: a power of 2."""
    return 1 << (min(max(_BLOCK_NUMBERS // numbers, 1), _BLOCK_PROMPTS).bit_length() - 1)


def block_generators(seed: int, start: int, count: int, size: int) -> Iterator[tuple[int, np.random.Generator]]:
    """The index and the generator of each block that holds one of these prompts."""
    for index in range(start // size, -(-(start + count) // size)):
        yield index, np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index,)))


@dataclass(frozen=True, eq=False)
class Source:
    laws: tuple[Law, ...]
    chances: Array
    rarest: float  # the least chance of one of a mixture's tasks

    @property
    def labels(self) -> float:
        """Their mean square."""
        return float(self.chances @ [law.labels for law in self.laws])

    @property
    def block(self) -> int:
        """Prompts drawn at a time. It leaves room for an estimator's d×d matrices."""
        return block_size(max((law.rows + 1) * (law.d + 1) + law.d**2 // 16 for law in self.laws))

    def check_size(self) -> None:
        for law in self.laws:
            limits.at_most("D·d", law.rows * law.d, limits.PLAIN_NUMBERS, "the plain simulator")

    def batches(self, seed: int, start: int, count: int) -> Iterator[tuple[np.ndarray, Law, Batch]]:
        """The prompts from `start` on, by block and by law. Each batch comes with its places, from 0 to `count`."""
        size, cumulative = self.block, np.cumsum(self.chances)
        for index, rng in block_generators(seed, start, count, size):
            picks = laws.pick(rng, cumulative, size) if len(self.laws) > 1 else np.zeros(size, int)
            for k in np.flatnonzero(np.bincount(picks)):
                places = np.flatnonzero(picks == k) + (index * size - start)
                batch, wanted = self.laws[k].draw(rng, len(places)), slice(*np.searchsorted(places, [0, count]))
                if wanted.start < wanted.stop:
                    arrays = (x[wanted] for x in vars(batch).values() if x is not None)
                    yield places[wanted], self.laws[k], Batch(*arrays)


def _rule(task: AnyTask) -> Rule[Law]:
    rule = next((rule for rule in _LAWS if rule.is_for([], task)), None)
    if rule is None or rule.unknown(task):
        cause = rule.unknown(task) if rule else f"your own class {type(task).__name__}"
        raise Unsupported(f"simulation has no rule for a task with {cause}; write it as a CustomTask")
    return rule


def _group(task: AnyTask) -> Hashable:
    """Equal for tasks that one `Law` can draw."""
    if isinstance(task, Task):
        return tuple(value for name, value in task._fields().items() if name != "prior_mean")
    return id(task)


def source(task: AnyTask) -> Source:
    parts = [(float(chance), part, _rule(part)) for chance, part in components(task)]
    groups: dict[Hashable, list[tuple[float, AnyTask, Rule[Law]]]] = {}
    for part in parts:
        groups.setdefault(_group(part[1]), []).append(part)
    found, totals = [], []
    for members in groups.values():
        chances, tasks, rules = zip(*members, strict=True)
        found.append(rules[0].compute(tasks, np.maximum(chances, np.finfo(float).tiny)))
        totals.append(sum(chances))
    if len(sizes := {law.d for law in found}) > 1:
        raise BadInput(f"the tasks of a Mixture must have one d, got {', '.join(map(str, sorted(sizes)))}")
    limits.magnitudes(labels=max(law.labels for law in found) ** 0.5)
    return Source(tuple(found), np.array(totals), min(chance for chance, _, _ in parts))
