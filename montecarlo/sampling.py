"""Prompts to look at, or to give to your own code."""

from contextlib import suppress
from typing import Literal, NamedTuple, overload

import numpy as np

from montecarlo import direct, limits, sparse
from montecarlo.laws import Batch
from montecarlo.methods import DIRECT_OPTIONS, SPARSE_OPTIONS
from montecarlo.source import source
from theory.models import AnyTask, SparseTask, Task, Unsupported, values
from theory.models.description import require_numbers
from theory.models.pairs import check_task
from theory.models.rules import Rule
from theory.models.values import Array

_KERNELS: list[Rule[Batch]] = [
    Rule((), (Task,), DIRECT_OPTIONS, direct.draw),
    Rule((), (SparseTask,), SPARSE_OPTIONS, sparse.draw),
]


class Prompts(NamedTuple):
    """What `sample` gives. `model.predict(x, y, query)` estimates `target`.

    Attributes
    ----------
    x : array, (prompts, D, d)
    y : array, (prompts, D)
    query : array, (prompts, d)
    target : array, (prompts,)

    Examples
    --------
    >>> x, y, query, target = sample(Task(2, 5), 10)
    >>> x.shape, target.shape
    ((10, 5, 2), (10,))
    """

    x: Array
    y: Array
    query: Array
    target: Array


class _Examples(NamedTuple):
    x: Array
    y: Array
    weights: Array


class SparsePrompts(_Examples):
    """What `sample` gives for a `SparseTask`. It unpacks as (x, y, weights).

    Attributes
    ----------
    x : array, (prompts, n, d)
    y : array, (prompts, n)
    weights : array, (prompts, d)
    query : array, (prompts, d)
    target : array, (prompts,)
        weightsᵀ·query, without noise.

    Examples
    --------
    >>> x, y, weights = prompts = sample(SparseTask(4, 2, 6), 10)
    >>> np.allclose(prompts.target, (weights * prompts.query).sum(axis=1))
    True
    """

    query: Array
    target: Array


def _draw_plainly(task: AnyTask, count: int, seed: int) -> Batch:
    drawn = source(task)
    drawn.check_size()
    if len(lengths := sorted({law.D for law in drawn.laws})) > 1:
        raise Unsupported(
            f"sample gives arrays of one length D, but the Mixture's tasks have {values.shown(lengths)}; "
            "sample each of its tasks"
        )
    D, d = lengths[0], drawn.laws[0].d
    limits.at_most("prompts·(D + 1)·(d + 1)", count * (D + 1) * (d + 1), limits.SAMPLED, "sample")
    whole = Batch(*(np.empty((count, *shape)) for shape in [(D, d), (D,), (d,), (), (d,)]))
    for places, _, batch in drawn.batches(seed, 0, count):
        for name, array in vars(batch).items():
            if array is not None:
                getattr(whole, name)[places] = array
    return whole


def _draw(task: AnyTask, count: int, seed: int, method: str) -> Batch:
    for rule in _KERNELS:
        if method == "direct" and rule.is_for([], task) and not rule.unknown(task):
            with suppress(Unsupported):
                return rule.compute(task, count, seed)
    return _draw_plainly(task, count, seed)


_Whole = Literal["direct", "plain"]


@overload
def sample(task: SparseTask, prompts: int = ..., seed: int = ..., method: _Whole = ...) -> SparsePrompts: ...  # type: ignore[overload-overlap]
@overload
def sample(task: AnyTask, prompts: int = ..., seed: int = ..., method: _Whole = ...) -> Prompts: ...
def sample(task: AnyTask, prompts: int = 1000, seed: int = 0, method: _Whole = "direct") -> Prompts | SparsePrompts:
    """Draw prompts of a task.

    Parameters
    ----------
    task : Task, SparseTask, Mixture or CustomTask
        A mixture's tasks have to share D, since the prompts come as one array.
    prompts, seed : int
    method : {"direct", "plain"}
        These are the prompts behind an estimate with that `method` and seed. A task that no kernel draws has
        only the plain ones.

    Returns
    -------
    Prompts, or SparsePrompts for a SparseTask

    Examples
    --------
    >>> from montecarlo import simulate
    >>> x, y, query, target = sample(Task(2, 5), 100, method="plain")
    >>> estimate = simulate(lambda x, y, query: y.mean(axis=1), Task(2, 5), 100)
    >>> np.allclose(estimate.mean, np.mean((y.mean(axis=1) - target) ** 2))
    True
    """
    require_numbers("sample", check_task(task))
    count, seed = values.whole("prompts", prompts, 1, limits.PROMPTS), limits.seed(seed)
    batch = _draw(task, count, seed, values.choice("method", method, ["direct", "plain"]))
    if not isinstance(task, SparseTask) or batch.weights is None:
        return Prompts(batch.x, batch.y, batch.query, batch.target)
    result = SparsePrompts(batch.x, batch.y, batch.weights)
    result.query, result.target = batch.query, batch.target
    return result
