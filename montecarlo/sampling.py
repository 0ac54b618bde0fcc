"""Draw prompts to look at, or to give to your own code."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from montecarlo import limits
from montecarlo.laws import Law, regression
from montecarlo.samplers import direct
from montecarlo.samplers.choice import DIRECT
from montecarlo.source import Block, blocks, source
from theory.models import AnyTask, SparseTask, Task, Unsupported, values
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


def sample(
    task: AnyTask, prompts: int = 1000, seed: int = 0, method: Literal["direct", "plain"] = "direct"
) -> Prompts | SparsePrompts:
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
    values.choice("method", method, ["direct", "plain"])
    batches: Callable[[np.random.Generator, int], Block]
    if method == "direct" and isinstance(task, Task) and not DIRECT.unknown(task):
        law: Law = regression([task])
        size, batches = direct.block_for(law), partial(direct.whole_prompts, law)
    else:
        drawn = source(task)
        law, size, batches = drawn.laws[0], drawn.block, drawn.batches
        if any(x.D != law.D for x in drawn.laws):
            raise Unsupported(
                "sample gives arrays of one length D, but the Mixture has several; sample each of its tasks"
            )
    limits.at_most("prompts·(D + 1)·(d + 1)", count * (law.D + 1) * (law.d + 1), limits.SAMPLED, "sample")
    shapes = [(law.D, law.d), (law.D,), (law.d,), (), (law.d,)]
    x, y, query, target, weights = whole = [np.empty((count, *shape)) for shape in shapes]
    for k, block in enumerate(blocks(seed, count, size)):
        for places, _, batch in batches(*block):
            for array, part in zip(whole, batch, strict=False):
                array[k * size :][places] = part
    if not isinstance(task, SparseTask):
        return Prompts(x, y, query, target)
    result = SparsePrompts(x, y, weights)
    result.query, result.target = query, target
    return result
