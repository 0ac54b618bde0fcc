"""Simulate a model over a grid."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from montecarlo import limits, methods
from montecarlo import store as stores
from montecarlo.cluster import dask_workers
from montecarlo.estimate import COLUMNS, TOO_SMALL, columns, estimate, near_floor
from montecarlo.progress import progress
from montecarlo.runner import Job, local_threads, run
from montecarlo.simulation import PROMPTS
from theory.models import grid as grids
from theory.models.description import record

if TYPE_CHECKING:
    import pandas as pd

# Raise this when a seed's result changes: stored rows then stay, but are no longer taken for new ones.
_REVISION = 1


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class _Point:
    model: Any
    task: Any
    seed: int  # of its own stream
    key: str
    floor: float  # see `Sampler.floors`


def _point(values: grids.Point, model: Any, task: Any, prompts: int, seed: int, method: str) -> _Point:
    model, task = grids.placed(values, [model, task])
    try:
        chosen = methods.sampler([model], task, method, prompts)
    except ValueError as error:
        raise type(error)(f"at {grids.point_text(values)}: {error}" if values else error) from None
    stream = _digest(record(model), record(task), seed)
    key = _digest(stream, prompts, chosen.method, _REVISION)
    return _Point(model, task, int(stream[:16], 16), key, sum(chosen.floors))


def _row(point: _Point, stored: dict[str, Any]) -> dict[str, Any]:
    """An earlier release may have stored a risk at the level of rounding as reliable."""
    if stored.get("reliable") and near_floor(point.floor, stored["mean"], stored["stderr"], stored["prompts"]):
        stored = stored | {"reliable": False, "note": TOO_SMALL}
    return columns(stored)


def sweep(
    model: Any,
    task: Any,
    grid: Mapping[Any, Any],
    *,
    prompts: int = PROMPTS,
    seed: int = 0,
    method: str = "auto",
    threads: int | None = None,
    store: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
) -> "pd.DataFrame":
    """One row for each combination of the grid's values: those values, then the estimate's fields.

    Finished points are committed to the SQLite file `store`, and a rerun does only the missing ones.
    `scheduler` is a Dask Client or its scheduler's address; the result is the same as on local threads.
    """
    import pandas as pd  # slow to import, and `simulate` does without it

    prompts, seed, table = limits.prompts(prompts), limits.seed(seed), grids.points(grid, limits.GRID)
    if clash := [name for name in table[0] if name in COLUMNS]:
        raise ValueError(f"the symbol {clash[0]!r} has the name of a result column; rename it")
    points = [_point(values, model, task, prompts, seed, method) for values in table]  # refuse before any work
    unique = {point.key: point for point in points}
    with (
        local_threads(threads) if scheduler is None else dask_workers(scheduler) as workers,
        stores.opened(store) as saved,
    ):
        missing = [point for point in unique.values() if saved.get(point.key) is None]

        def jobs() -> Iterator[Job]:
            for point in missing:
                if saved.get(point.key) is None:  # another process may have got there first
                    yield Job(
                        methods.sampler([point.model], point.task, method, prompts),
                        point.seed,
                        prompts,
                        tag=point,
                    )

        with progress(len(unique) * prompts, "prompts", initial=(len(unique) - len(missing)) * prompts) as bar:
            for job, summary in run(jobs(), workers, bar.update):
                result = asdict(estimate(job.sampler, summary))
                saved.put(job.tag.key, record(job.tag.model), record(job.tag.task), seed, result)
        rows = [
            {name: grids.plain(x) for name, x in values.items()} | _row(point, saved.get(point.key) or {})
            for values, point in zip(table, points, strict=True)
        ]
    return pd.DataFrame(rows)
