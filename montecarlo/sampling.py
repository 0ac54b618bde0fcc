"""Draw prompts to look at, or to give to your own code."""

from collections.abc import Iterator
from itertools import product
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from montecarlo import limits
from montecarlo.samplers import direct
from montecarlo.samplers.choice import DIRECT
from montecarlo.source import Block, blocks, source
from theory.models import AnyTask, SparseTask, Unsupported, values
from theory.models.description import require_numbers
from theory.models.pairs import check_task
from theory.models.values import Array


class Prompts(NamedTuple):
    """`sample` gives these. `model.predict(x, y, query)` estimates `target`.

    Attributes
    ----------
    x : array, (prompts, D, d)
    y : array, (prompts, D)
    query : array, (prompts, d)
    target : array, (prompts,)

    Examples
    --------
    >>> from theory import Task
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
    """`sample` gives these for a `SparseTask`. They unpack as (x, y, weights).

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


def _plain_blocks(task: AnyTask, prompts: int, seed: int) -> Iterator[Block]:
    drawn = source(task)
    if len(lengths := sorted({law.D for law in drawn.laws})) > 1:
        raise Unsupported(
            f"sample gives arrays of one length D, but the Mixture's tasks have {values.shown(lengths)}; "
            "sample each of its tasks"
        )
    limits.sampled(prompts, lengths[0], drawn.laws[0].d)
    return (drawn.batches(*block) for block in blocks(seed, prompts, drawn.block))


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
        These are the prompts behind an estimate with that `method`, seed and number of prompts. A task that no
        kernel draws has only the plain ones.

    Returns
    -------
    Prompts, or SparsePrompts for a SparseTask

    Examples
    --------
    >>> from montecarlo import simulate
    >>> from theory import Task
    >>> x, y, query, target = sample(Task(2, 5), 100, method="plain")
    >>> estimate = simulate(lambda x, y, query: y.mean(axis=1), Task(2, 5), 100)
    >>> np.allclose(estimate.mean, np.mean((y.mean(axis=1) - target) ** 2))
    True
    """
    require_numbers("sample", check_task(task))
    count, seed = values.whole("prompts", prompts, 1, limits.PROMPTS), limits.seed(seed)
    is_direct = values.choice("method", method, ["direct", "plain"]) == "direct" and DIRECT.is_for([], task)
    draw: Any = direct.whole_blocks if is_direct and not DIRECT.unknown(task) else _plain_blocks
    names = ["x", "y", "query", "target"] + (["weights"] if isinstance(task, SparseTask) else [])
    whole, done = {}, 0
    for block in draw(task, count, seed):
        for (places, _, batch), name in product(block, names):
            if name not in whole:
                whole[name] = np.empty((count, *getattr(batch, name).shape[1:]))
            whole[name][done:][places] = getattr(batch, name)
        done += sum(len(batch.x) for _, _, batch in block)
    if "weights" not in whole:
        return Prompts(**whole)
    result = SparsePrompts(whole["x"], whole["y"], whole["weights"])
    result.query, result.target = whole["query"], whole["target"]
    return result
