"""The loss by all routes, side by side."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from montecarlo import limits, sweep
from montecarlo.progress import progress
from montecarlo.simulation import PROMPTS, simulate
from reports.cells import labelled
from theory import Task, Unsupported, exact_loss, expand, symbols
from theory.evaluation import precise
from theory.models import grid as grids
from theory.models import values
from theory.models.description import require_numbers
from theory.plumbing import digits

Value = TypeVar("Value")
FAR = 0.05  # of the exact loss's excess over the limit


def _first_order(model: Any, task: Any, part: str) -> float:
    """The expansion's "limit" or "expr"."""
    if not isinstance(task, Task):
        raise Unsupported("a sparse estimator has no expansion in 1/D")
    point = {}
    if task.d > values.MAX_MATRIX:  # a fraction to the power d would take too long in exact arithmetic
        point = {symbols.d: task.d}
        task = replace(task, d=symbols.d)
    value = precise(getattr(expand(model, task), part), point, 17)
    if value is None or not math.isfinite(float(value)):
        raise Unsupported("the formula's value is too large for a float; it holds only for a far larger D")
    return float(value)


def formula(model: Any, task: Any) -> float:
    return _first_order(model, task, "expr")


def _limit(model: Any, task: Any) -> float:
    return _first_order(model, task, "limit")


def exact(model: Any, task: Any) -> float:
    return exact_loss(model, task)._as_data()[0]


def attempted(route: Callable[[Any, Any], Value], model: Any, task: Any) -> tuple[Value | None, str]:
    """A route's value, or why it has none."""
    try:
        return route(model, task), ""
    except Unsupported as error:
        return None, str(error)


def _exact_with_error(model: Any, task: Any) -> tuple[float | None, float | None, str]:
    loss, reason = attempted(exact_loss, model, task)
    return (None, None, reason) if loss is None else (*loss._as_data(), "")


def one_setting(model: Any, task: Any, **options: Any) -> dict[str, Any]:
    """Options are those of `simulate`. A route that cannot answer gives None, and a note."""
    require_numbers("the loss", model, task)
    estimate = simulate(model, task, **options)
    first, why_no_formula = attempted(formula, model, task)
    true, error, why_no_exact = _exact_with_error(model, task)
    limit = attempted(_limit, model, task)[0]
    warnings = [f"the simulation: {estimate.note}"] if estimate.note else []
    best, slack = (true, error or 0.0) if true is not None else (estimate.mean, 3 * estimate.stderr)
    if first is not None and limit is not None and abs(first - best) > FAR * abs(best - limit) + slack + 1e-13 * best:
        excess = digits.supported(best - limit, slack, 4)
        warnings.append(
            f"the formula is far from the {'simulated' if true is None else 'exact'} loss: it gives "
            f"{first - limit:.4g} for an excess over the limit of {excess}. It holds only up to o(1/D)"
        )
    routes = {
        "limit": limit,
        "formula": first,
        "exact": true,
        "exact_error": error,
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

    A route that cannot answer leaves its cell empty. The last column, "exact_error", bounds the error of "exact".
    Other options are those of `montecarlo.sweep`.
    """
    points = grids.points(grid, limits.GRID)
    if clash := {"formula", "exact", "exact_error", "simulated"} & set(points[0]):
        raise ValueError(f"the symbol {clash.pop()!r} has the name of a result column; rename it")
    axes = {name: list(dict.fromkeys(point[name] for point in points)) for name in points[0]}
    simulated = sweep(model, task, axes, prompts=prompts, seed=seed, **options).rename(columns={"mean": "simulated"})
    rows = []
    with progress(len(points), "exact losses") as bar:
        for point, row in zip(points, simulated.to_dict("records"), strict=True):
            pair = grids.placed(point, [model, task])
            true, error, _ = _exact_with_error(*pair)
            routes = {"formula": attempted(formula, *pair)[0], "exact": true}
            rows.append({name: row[name] for name in point} | routes | row | {"exact_error": error})
            bar.update()
    frame = labelled(rows, list(axes))
    frame.attrs["bounds"] = {"exact": "exact_error"}
    return frame.astype({"formula": float, "exact": float, "exact_error": float})
