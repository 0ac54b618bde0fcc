"""The loss by all routes, side by side."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from montecarlo import limits, sweep
from montecarlo.progress import progress
from montecarlo.simulation import PROMPTS, simulate
from reports.cells import labelled
from theory import Task, Unsupported, exact_loss, expand
from theory.models import grid as grids
from theory.models.description import require_numbers

FAR = 0.05  # of the exact loss's excess over the limit


def formula(model: Any, task: Any) -> float:
    if not isinstance(task, Task):
        raise Unsupported("a sparse estimator has no expansion in 1/D")
    return float(expand(model, task).expr)


def exact(model: Any, task: Any) -> float:
    return float(exact_loss(model, task))


def attempted(route: Callable[[Any, Any], float], model: Any, task: Any) -> tuple[float | None, str]:
    """A route's value, or why it has none."""
    try:
        return route(model, task), ""
    except Unsupported as error:
        return None, str(error)


def one_setting(model: Any, task: Any, **options: Any) -> dict[str, Any]:
    """Options are those of `simulate`. A route that cannot answer gives None, and a note."""
    require_numbers("the loss", model, task)
    estimate = simulate(model, task, **options)
    (first, why_no_formula), (true, why_no_exact) = (
        attempted(formula, model, task),
        attempted(exact, model, task),
    )
    limit = attempted(lambda *pair: float(expand(*pair).limit), model, task)[0] if isinstance(task, Task) else None
    warnings = [f"the simulation: {estimate.note}"] if estimate.note else []
    best, slack = (true, 0.0) if true is not None else (estimate.mean, 3 * estimate.stderr)
    if first is not None and limit is not None and abs(first - best) > FAR * abs(best - limit) + slack + 1e-13 * best:
        warnings.append(
            f"the formula is far from the {'simulated' if true is None else 'exact'} loss: it gives "
            f"{first - limit:.4g} for an excess over the limit of {best - limit:.4g}. It holds only up to o(1/D)"
        )
    routes = {
        "limit": limit,
        "formula": first,
        "exact": true,
        "simulated": estimate.mean,
        "stderr": estimate.stderr,
    }
    details = {
        name: getattr(estimate, name) for name in ("prompts", "method", "reliable", "median") if hasattr(estimate, name)
    }
    notes = {"formula": why_no_formula, "exact": why_no_exact}
    return routes | details | {"notes": {name: note for name, note in notes.items() if note}, "warnings": warnings}


def loss_table(
    model: Any, task: Any, grid: Mapping[Any, Any], *, prompts: int = PROMPTS, seed: int = 0, **options: Any
) -> pd.DataFrame:
    """The formula, the exact loss and the simulated loss at each point of a grid.

    A route that cannot answer leaves its cell empty. Other options are those of `montecarlo.sweep`.
    """
    points = grids.points(grid, limits.GRID)
    if clash := {"formula", "exact", "simulated"} & set(points[0]):
        raise ValueError(f"the symbol {clash.pop()!r} has the name of a result column; rename it")
    axes = {name: list(dict.fromkeys(point[name] for point in points)) for name in points[0]}
    simulated = sweep(model, task, axes, prompts=prompts, seed=seed, **options).rename(columns={"mean": "simulated"})
    rows = []
    with progress(len(points), "exact losses") as bar:
        for point, row in zip(points, simulated.to_dict("records"), strict=True):
            pair = grids.placed(point, [model, task])
            routes = {"formula": attempted(formula, *pair)[0], "exact": attempted(exact, *pair)[0]}
            rows.append({name: row[name] for name in point} | routes | row)
            bar.update()
    frame = labelled(rows, list(axes))
    return frame.astype({"formula": float, "exact": float})
