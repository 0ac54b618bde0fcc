"""Simulate a model over a grid."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from montecarlo import limits
from montecarlo import store as stores
from montecarlo.cluster import dask_workers
from montecarlo.estimate import COLUMNS, columns
from montecarlo.reliability.verdict import estimate, known_doubt
from montecarlo.runner import Job, local_threads, run
from montecarlo.samplers import choice
from montecarlo.samplers.base import Sampler
from montecarlo.samplers.batched import Batched
from montecarlo.samplers.choice import Method
from montecarlo.simulation import PROMPTS
from montecarlo.source import generator
from theory.models import AnyTask, Predictor
from theory.models import grid as grids
from theory.models.description import Description, holds_own_code, plain, record
from theory.models.errors import BadInput
from theory.models.grid import Grid
from theory.models.pairs import check_task
from theory.models.predictor import PredictorLike, as_predictor
from theory.plumbing.destinations import check_state_file
from theory.plumbing.progress import progress

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

# Raise this when a seed's result changes, and keep finding the earlier rows that are still right estimates.
_REVISION = 3
# Earlier rows are keyed by the method that answered, and these can have answered each request.
_ANSWERS = {"auto": ("reduced", "direct", "plain"), "direct": ("direct", "plain")}
# So many points are checked for each one that is begun. A bad one then shows before 1% of the work is done.
_AHEAD = 100
_CUT_OFF = 1e7  # before revision 3, a fit could drop features that were so much smaller than others


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class _Point:
    values: grids.Point
    model: Predictor
    task: AnyTask
    stream: str  # a digest of all that its random numbers depend on

    def sampler(self, method: str, prompts: int) -> Sampler:
        try:
            return choice.sampler([self.model], self.task, method, prompts)
        except BadInput as error:
            where = f"at {grids.point_text(self.values)}: " if self.values else ""
            raise type(error)(f"{where}{error}") from error.__cause__


def _identity(description: Description, values: grids.Point) -> object:
    """A user's code has no record, so the point's values stand for it."""
    return {name: str(x) for name, x in values.items()} if holds_own_code(description) else record(description)


def _point(values: grids.Point, model: Predictor, task: AnyTask, seed: int) -> _Point:
    model, task = grids.placed(values, [model, task])
    return _Point(values, model, task, _digest(_identity(model, values), _identity(task, values), seed))


def _require_repeatable(sampler: Sampler) -> None:
    """Each piece of work on a cluster has its own copy of a function, and would repeat that function's own noise."""
    first, again = (sampler.losses(generator(0), sampler.block) for _ in range(2))
    if not np.allclose(first, again, rtol=1e-4, atol=0):
        raise BadInput(
            "the predictor gives different results for the same prompts, and workers would each copy its random "
            "generator; sweep it without a scheduler"
        )


def _earlier_row(saved: stores.Store, point: _Point, prompts: int, method: str) -> dict[str, Any] | None:
    """Find a row of an earlier revision, unless it calls an estimate reliable that is now known to be in doubt."""
    keys = (_digest(point.stream, prompts, x, k) for x in _ANSWERS.get(method, [method]) for k in range(1, _REVISION))
    row = next(filter(None, map(saved.get, keys)), None)
    if row is None or not row["reliable"]:
        return row
    sampler = point.sampler(method, prompts)
    laws = sampler.source.laws if isinstance(sampler, Batched) else ()
    was_cut = "median" in row and any(law.condition > _CUT_OFF for law in laws)
    if any(law.tilted for law in laws):  # earlier revisions missed as many rare prompts as the plain method does
        sampler = point.sampler("plain", prompts)
    doubt = known_doubt(replace(sampler.cautions[0], fewest=0), row["mean"], row["stderr"], prompts)
    return None if was_cut or doubt else row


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
    if store is not None and (holds_own_code(model) or holds_own_code(task)):
        raise BadInput(
            "a store cannot hold the results of a function, a CustomTask or your own class, since it cannot tell "
            "whether their code has changed; sweep without a store, and save the table"
        )
    if clash := [name for name in table[0] if name in COLUMNS]:
        raise BadInput(f"the symbol {clash[0]!r} has the name of a result column; rename it")
    unchecked = (_point(values, model, task, seed) for values in table)
    points, rows = list(islice(unchecked, _AHEAD)), {}
    # Limits are on sizes, so the corners of the grid's ends show before any work whether a point is past one.
    for end in (min, max):
        corner = {name: end(axis) for name, axis in grids.axes(table[:_AHEAD] + table[-_AHEAD:]).items()}
        _point(corner, model, task, seed).sampler(method, prompts)
    with (
        local_threads(threads) if scheduler is None else dask_workers(scheduler) as workers,
        nullcontext() if store is None else stores.opened(store) as saved,
        progress(len(table) * prompts, "prompts") as bar,
    ):

        def jobs() -> Iterator[Job]:
            for point in points:
                points.extend(islice(unchecked, _AHEAD))
                key = _digest(point.stream, prompts, method, _REVISION)
                if row := saved and (saved.get(key) or _earlier_row(saved, point, prompts, method)):
                    rows[point.stream] = row
                    bar.update(prompts)
                    continue
                if saved:  # a store that cannot take a point is refused before that point's work
                    check_state_file(saved.path, "store")
                sampler = point.sampler(method, prompts)
                if scheduler is not None and holds_own_code(model):
                    _require_repeatable(sampler)
                yield Job(sampler, int(point.stream[:16], 16), prompts, tag=(point, key))

        for job, summary in run(jobs(), workers, bar.update):
            point, key = job.tag
            rows[point.stream] = asdict(estimate(job.sampler, summary))
            if saved:
                saved.put(key, record(point.model), record(point.task), seed, rows[point.stream])
    return pd.DataFrame([{name: plain(x) for name, x in p.values.items()} | columns(rows[p.stream]) for p in points])
