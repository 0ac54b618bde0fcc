"""The prompts of any task come in blocks, which depend only on the task, the seed and the block's index."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from montecarlo import laws, limits
from montecarlo.laws import Batch, Law
from theory.models import AnyTask, CustomTask, SparseTask, Task, Unsupported
from theory.models.errors import BadInput
from theory.models.mixture import components
from theory.models.rules import Rule
from theory.models.values import Array

_BLOCK_NUMBERS = 2**18  # 2 MB, which stays in the cache and hides Python's overhead
_BLOCK_WORK = 2**25  # about 10 ms, so that Ctrl-C is answered and threads stay even
_BLOCK_LOSSES = 2**19
_BLOCK_PROMPTS = 2**13

# Once it has freed a large array, glibc keeps smaller ones for reuse. Otherwise every block pays for fresh pages.
np.empty(8 * _BLOCK_NUMBERS)

TASK_OPTIONS = "noise_std prior_mean prior_scale prior_covariance covariance query_covariance local_std features"
# The options of a Task, a SparseTask or a Mixture that leave its features Gaussian.
GAUSSIAN = "noise_std prior_mean prior_scale prior_covariance covariance query_covariance local_std weights"
_LAWS: list[Rule[Law]] = [
    Rule((), (Task,), f"{TASK_OPTIONS} link", laws.regression),
    Rule((), (SparseTask,), "noise_std weights covariance", laws.sparse),
    Rule((), (CustomTask,), "", laws.custom),
]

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
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))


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

    def batches(self, rng: np.random.Generator, count: int) -> Block:
        if len(self.laws) == 1:
            return [(slice(count), self.laws[0], self.laws[0].draw(rng, count))]
        picks = rng.choice(len(self.laws), count, p=self.chances)
        parts = [(np.flatnonzero(picks == k), self.laws[k]) for k in np.unique(picks)]
        return [(places, law, law.draw(rng, len(places))) for places, law in parts]


def _rule(task: AnyTask) -> Rule[Law]:
    cause = f"your own class {type(task).__name__}"
    for rule in _LAWS:
        if rule.is_for([], task) and not (cause := rule.unknown(task)):
            return rule
    raise Unsupported(f"simulation has no rule for a task with {cause}; write it as a CustomTask")


def _group(task: AnyTask) -> Hashable:
    """Make a key that is equal for tasks that one `Law` can draw."""
    if isinstance(task, Task):
        return tuple(value for name, value in task._fields().items() if name != "prior_mean")
    return id(task)


def source(task: AnyTask, *, short: bool = False) -> Source:
    """Make a task's laws. Short ones draw only as many examples as the Gram matrix of all needs."""
    where = "the reduced method" if short else "the plain simulator"
    limits.at_most("d", int(task.d or 0), limits.PLAIN_DIMENSION, where)
    parts = [(float(chance), part, _rule(part)) for chance, part in components(task)]
    groups: dict[Hashable, list[tuple[float, AnyTask, Rule[Law]]]] = {}
    for part in parts:
        groups.setdefault(_group(part[1]), []).append(part)
    found, totals = [], []
    for members in groups.values():
        chances, tasks, rules = zip(*members, strict=True)
        law = replace(rules[0].compute(tasks, np.maximum(chances, np.finfo(float).tiny)), short=short)
        limits.at_most("D", law.D, limits.GRAM_EXAMPLES, where)
        limits.at_most("D·d", law.rows * law.d, limits.PLAIN_NUMBERS, where)
        found.append(law)
        totals.append(sum(chances))
    if len(sizes := {law.d for law in found}) > 1:
        raise BadInput(f"the tasks of a Mixture must have one d, got {', '.join(map(str, sorted(sizes)))}")
    limits.magnitudes(labels=max(law.labels for law in found) ** 0.5)
    return Source(tuple(found), np.array(totals), min(chance for chance, _, _ in parts))
