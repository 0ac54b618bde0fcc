"""This module gives the loss by all routes, side by side."""

import math
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from montecarlo import limits, sweep
from montecarlo.samplers.choice import Method
from montecarlo.simulation import PROMPTS
from reports.named import require_free
from theory import AnyTask, Predictor, Unsupported, exact_loss, expand, symbols
from theory.algebra.evaluation import precise
from theory.losses.expansion import check_order
from theory.models import grid as grids
from theory.models import values
from theory.models.grid import Grid
from theory.models.predictor import PredictorLike, as_predictor
from theory.plumbing.progress import each

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

Value = TypeVar("Value")
FAR = 0.05  # of the exact loss's excess over the limit


def formula(model: Predictor, task: AnyTask, order: int = 1) -> float:
    point = {}
    # A fraction to the power of a large d would take too long in exact arithmetic.
    if "d" in task._settable() and model._size is None and task.d > values.MAX_MATRIX:
        point, task = {symbols.d: task.d}, task.subs(d=symbols.d)
    value = precise(expand(model, task, order).expr, point, 17)
    if value is None or not math.isfinite(float(value)):
        raise Unsupported("the formula's value is too large for a float; it holds only for a far larger D")
    return float(value)


def formula_name(order: int) -> str:
    """Unless a message or a legend says otherwise, a formula is of the first order."""
    return "formula" if order == 1 else f"formula of order {order}"


def exact(model: Predictor, task: AnyTask) -> float:
    return exact_loss(model, task)._as_data()[0]


def attempted(route: Callable[..., Value], *arguments: Any, **options: Any) -> tuple[Value | None, str]:
    """Return a route's value, or why it has none."""
    try:
        return route(*arguments, **options), ""
    except Unsupported as error:
        return None, str(error)


def derived(model: Predictor, task: AnyTask, order: int) -> dict[str, Any]:
    """Return the limit, the formula and the exact loss. A route that cannot answer gives None, and a note."""
    first, why_no_formula = attempted(formula, model, task, check_order(order))
    loss, why_no_exact = attempted(exact_loss, model, task)
    true, error = (None, None) if loss is None else loss._as_data()
    notes = {"formula": why_no_formula, "exact": why_no_exact}
    return {
        "order": order,
        "limit": attempted(formula, model, task, 0)[0],
        "formula": first,
        "exact": true,
        "exact_error": error,
        "notes": {route: note for route, note in notes.items() if note},
    }


def is_far_off(found: Mapping[str, Any]) -> bool:
    """Tell whether the formula misses the loss's excess over its limit. `found` has all three routes."""
    first, limit, best, slack = found["formula"], found["limit"], found["exact"], found["exact_error"]
    if best is None:
        best, slack = found["simulated"], 3 * found["stderr"]
    return None not in (first, limit) and bool(abs(first - best) > FAR * abs(best - limit) + slack + 1e-13 * best)


def loss_table(
    model: PredictorLike,
    task: AnyTask,
    grid: Grid,
    *,
    order: int = 1,
    prompts: int = PROMPTS,
    seed: int = 0,
    method: Method = "auto",
    threads: int | None = None,
    store: str | os.PathLike[str] | None = None,
    scheduler: "str | Client | None" = None,
) -> "pd.DataFrame":
    """Tabulate the formula, the exact loss and the simulated loss at each point of a grid.

    Parameters
    ----------
    model : predictor or function
    task : task
    grid : dict
        For each symbol or field a value, a list, or a range `{"start", "stop", "count"}`.
    order : int
        Of the formula, as for `expand`.
    prompts, seed, method, threads, store, scheduler
        As for `montecarlo.sweep`.

    Returns
    -------
    DataFrame
        The grid's values, "formula", "exact", "simulated", the estimate's other fields, and "exact_error", which bounds
        the error of "exact". A route that cannot answer leaves its cell empty, and `attrs["notes"][route]` says why.
        "formula_far" is true where the formula misses the loss's excess over its limit by more than 5%.

    Examples
    --------
    >>> from theory import Task, single_head
    >>> frame = loss_table(single_head(5), Task(5, 10), {"D": [10, 1000]}, prompts=5000)
    >>> frame.formula.round(3).tolist(), frame.formula_far.tolist()
    ([3.213, 0.032], [True, False])
    """
    from reports.cells import labelled  # `iclverify loss` does not wait for pandas

    model, points, order = as_predictor(model), grids.points(grid, limits.GRID), check_order(order)
    require_free(points[0], ["formula", "exact", "exact_error", "simulated", "formula_far"])
    axes = grids.axes(points)
    simulated = sweep(
        model, task, axes, prompts=prompts, seed=seed, method=method, threads=threads, store=store, scheduler=scheduler
    ).rename(columns={"mean": "simulated"})
    rows = []
    notes: dict[str, str] = {}
    for point, row in zip(each(points, "points", "exact losses"), simulated.to_dict("records"), strict=True):
        found = derived(*grids.placed(point, [model, task]), order) | row  # type: ignore[call-arg]
        notes |= found["notes"]
        shown = (*point, "formula", "exact", *row, "exact_error")
        rows.append({name: found[name] for name in shown} | {"formula_far": is_far_off(found)})
    frame = labelled(rows, list(axes))
    frame.attrs |= {"bounds": {"exact": "exact_error"}, "notes": notes}
    return frame.astype({"formula": float, "exact": float, "exact_error": float})
