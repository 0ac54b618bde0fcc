"""Simulate a model over a grid."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from montecarlo import limits, methods
from montecarlo import store as stores
from montecarlo.cluster import dask_workers
from montecarlo.estimate import COLUMNS, TOO_SMALL, columns, estimate, near_floor
from montecarlo.methods import Method
from montecarlo.runner import Job, local_threads, run
from montecarlo.simulation import PROMPTS
from theory.models import AnyTask, Predictor, SparseTask
from theory.models import grid as grids
from theory.models.description import Description, holds_own_code, plain, record
from theory.models.errors import BadInput
from theory.models.grid import Grid
from theory.models.isotropy import isotropic_problem
from theory.models.pairs import check_task
from theory.models.predictor import PredictorLike, as_predictor
from theory.plumbing.progress import progress

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

# Raise this when a seed's result changes, and keep finding the earlier rows that are still right estimates.
_REVISION = 2


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class _Point:
    model: Predictor
    task: AnyTask
    seed: int  # of its own stream
    keys: tuple[str, ...]  # the oldest first, so that a table stays the same when a newer release shares the store
    floor: float  # see `Sampler.floors`


def _identity(description: Description, values: grids.Point) -> object:
    """A user's code has no record, so the point's values stand for it."""
    return {name: str(x) for name, x in values.items()} if holds_own_code(description) else record(description)


def _require_repeatable(point: _Point, method: str) -> None:
    """Each piece of work on a cluster has its own copy of a function, and would repeat that function's own noise."""
    chosen = methods.sampler([point.model], point.task, method, 2)
    first, again = (chosen.losses(point.seed, 0, chosen.chunk) for _ in range(2))
    if not np.allclose(first, again, rtol=1e-4, atol=0):
        raise BadInput(
            "the predictor gives different results for the same prompts, and workers would each copy its random "
            "generator; sweep it without a scheduler"
        )


def _methods_of_revision_1(model: Predictor, task: AnyTask, asked: str) -> tuple[str, ...]:
    """Those with which it answered the same request. It had another generator, and fewer reduced methods."""
    if asked != "auto":
        return (asked,)
    if isinstance(task, SparseTask):
        return ("reduced",) if task.n > task.d + 1 else ("direct",)
    return ("reduced",) if isotropic_problem(model, task) else ("reduced", "direct")


def _point(values: grids.Point, model: Predictor, task: AnyTask, prompts: int, seed: int, method: str) -> _Point:
    model, task = grids.placed(values, [model, task])
    try:
        chosen = methods.sampler([model], task, method, prompts)
    except BadInput as error:
        raise type(error)(f"at {grids.point_text(values)}: {error}" if values else error) from error.__cause__
    stream = _digest(_identity(model, values), _identity(task, values), seed)
    versions = [*((x, 1) for x in _methods_of_revision_1(model, task, method)), (chosen.method, _REVISION)]
    keys = tuple(_digest(stream, prompts, *version) for version in versions)
    return _Point(model, task, int(stream[:16], 16), keys, sum(chosen.floors))


def _row(point: _Point, stored: dict[str, Any]) -> dict[str, Any]:
    """An earlier release may have stored a risk at the level of rounding as reliable."""
    if stored.get("reliable") and near_floor(point.floor, stored["mean"], stored["stderr"], stored["prompts"]):
        stored = stored | {"reliable": False, "note": TOO_SMALL}
    return columns(stored)


def sweep(
    model: PredictorLike,
    task: AnyTask,
    grid: Grid,
    *,
    prompts: int = PROMPTS,
    seed: int = 0,
    method: Method = "auto",
    threads: int | None = None,
    store: str | os.PathLike[str] | None = None,
    scheduler: "Client | str | None" = None,
) -> "pd.DataFrame":
    """Simulate a model on a task at every point of a grid.

    Parameters
    ----------
    model : Predictor or function
    task : Task, SparseTask, Mixture or CustomTask
    grid : dict
        Maps a symbol, a field such as "noise_std", or a function's further argument to a value, a list, or
        {"start": …, "stop": …, "count": …} with an optional "log".
    prompts, seed, method, threads
        As in `simulate`, for each point.
    store : path, optional
        An SQLite file. Finished points are committed to it, and a rerun does only the missing ones. It refuses
        your own functions and classes, since it cannot tell whether they have changed.
    scheduler : Dask Client or address, optional
        The result is the same as on local threads.

    Returns
    -------
    DataFrame
        One row for each combination of the grid's values: those values, then the estimate's fields.

    Examples
    --------
    >>> from theory import Task, single_head
    >>> sweep(single_head(3), Task(5, 10), {"D": [10, 20]}, prompts=5000)[["D", "method"]]
        D   method
    0  10  reduced
    1  20  reduced
    """
    import pandas as pd  # slow to import, and `simulate` does without it

    prompts, seed, table = limits.prompts(prompts), limits.seed(seed), grids.points(grid, limits.GRID)
    model, task = as_predictor(model), check_task(task)
    own_code = holds_own_code(model) or holds_own_code(task)
    if own_code and store is not None:
        raise BadInput(
            "a store cannot hold the results of a function, a CustomTask or your own class, since it cannot tell "
            "whether their code has changed; sweep without a store, and save the table"
        )
    if clash := [name for name in table[0] if name in COLUMNS]:
        raise BadInput(f"the symbol {clash[0]!r} has the name of a result column; rename it")
    points = [_point(values, model, task, prompts, seed, method) for values in table]  # refuse before any work
    unique = {point.keys: point for point in points}
    if scheduler is not None and holds_own_code(model):
        for point in unique.values():
            _require_repeatable(point, method)
    with (
        local_threads(threads, own_code) if scheduler is None else dask_workers(scheduler) as workers,
        stores.opened(store) as saved,
    ):
        missing = [point for point in unique.values() if saved.get(*point.keys) is None]

        def jobs() -> Iterator[Job]:
            for point in missing:
                if saved.get(*point.keys) is None:  # another process may have got there first
                    yield Job(
                        methods.sampler([point.model], point.task, method, prompts),
                        point.seed,
                        prompts,
                        tag=point,
                    )

        with progress(len(unique) * prompts, "prompts", initial=(len(unique) - len(missing)) * prompts) as bar:
            for job, summary in run(jobs(), workers, bar.update):
                result = asdict(estimate(job.sampler, summary))
                records = [None if own_code else record(x) for x in (job.tag.model, job.tag.task)]
                saved.put(job.tag.keys[-1], records[0], records[1], seed, result)
        rows = [
            {name: plain(x) for name, x in values.items()} | _row(point, saved.get(*point.keys) or {})
            for values, point in zip(table, points, strict=True)
        ]
    return pd.DataFrame(rows)
