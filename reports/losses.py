"""The loss by all routes, side by side."""

import math
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from montecarlo import limits, sweep
from montecarlo.methods import Method
from montecarlo.simulation import PROMPTS, simulate
from theory import AnyTask, Predictor, Unsupported, exact_loss, expand, symbols
from theory.algebra.evaluation import precise
from theory.losses.expansion import check_order
from theory.losses.series import inverse_power
from theory.models import grid as grids
from theory.models import values
from theory.models.description import require_numbers
from theory.models.errors import BadInput
from theory.models.grid import Grid
from theory.models.predictor import PredictorLike, as_predictor
from theory.plumbing import digits
from theory.plumbing.progress import progress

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
    """In messages and legends. Unless they say otherwise, a formula is of the first order."""
    return "formula" if order == 1 else f"formula of order {order}"


def exact(model: Predictor, task: AnyTask) -> float:
    return exact_loss(model, task)._as_data()[0]


def attempted(
    route: Callable[[Predictor, AnyTask], Value], model: Predictor, task: AnyTask
) -> tuple[Value | None, str]:
    """A route's value, or why it has none."""
    try:
        return route(model, task), ""
    except Unsupported as error:
        return None, str(error)


def _exact_with_error(model: Predictor, task: AnyTask) -> tuple[float | None, float | None, str]:
    loss, reason = attempted(exact_loss, model, task)
    return (None, None, reason) if loss is None else (*loss._as_data(), "")


def one_setting(model: Predictor, task: AnyTask, order: int = 1, **options: Any) -> dict[str, Any]:
    """Options are those of `simulate`. A route that cannot answer gives None, and a note."""
    require_numbers("the loss", model, task)
    order = check_order(order)
    estimate = simulate(model, task, **options)
    first, why_no_formula = attempted(partial(formula, order=order), model, task)
    true, error, why_no_exact = _exact_with_error(model, task)
    limit = attempted(partial(formula, order=0), model, task)[0]
    warnings = [f"the simulation: {estimate.note}"] if estimate.note else []
    best, slack = (true, error or 0.0) if true is not None else (estimate.mean, 3 * estimate.stderr)
    if first is not None and limit is not None and abs(first - best) > FAR * abs(best - limit) + slack + 1e-13 * best:
        excess = digits.supported(best - limit, slack, 4)
        warnings.append(
            f"the {formula_name(order)} is far from the {'simulated' if true is None else 'exact'} loss: it gives "
            f"{first - limit:.4g} for an excess over the limit of {excess}. "
            f"It holds only up to o({inverse_power(order)})"
        )
    routes = {
        "order": order,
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

    Examples
    --------
    >>> from theory import OLS, Task
    >>> frame = loss_table(OLS(), Task(3, 10, noise_std=1), {"D": [10, 16]}, prompts=5000)
    >>> frame.exact.tolist(), list(frame.attrs["notes"])
    ([1.5, 1.25], ['formula'])
    """
    from reports.cells import labelled  # `iclverify loss` does not wait for pandas

    model, points, order = as_predictor(model), grids.points(grid, limits.GRID), check_order(order)
    if clash := {"formula", "exact", "exact_error", "simulated"} & set(points[0]):
        raise BadInput(f"the symbol {clash.pop()!r} has the name of a result column; rename it")
    axes = grids.axes(points)
    simulated = sweep(
        model, task, axes, prompts=prompts, seed=seed, method=method, threads=threads, store=store, scheduler=scheduler
    ).rename(columns={"mean": "simulated"})
    rows = []
    notes: dict[str, str] = {}
    with progress(len(points), "exact losses") as bar:
        for point, row in zip(points, simulated.to_dict("records"), strict=True):
            pair = grids.placed(point, [model, task])
            first, why_no_formula = attempted(partial(formula, order=order), *pair)
            true, error, why_no_exact = _exact_with_error(*pair)
            notes |= {route: why for route, why in (("formula", why_no_formula), ("exact", why_no_exact)) if why}
            routes = {"formula": first, "exact": true}
            rows.append({name: row[name] for name in point} | routes | row | {"exact_error": error})
            bar.update()
    frame = labelled(rows, list(axes))
    frame.attrs |= {"bounds": {"exact": "exact_error"}, "notes": notes}
    return frame.astype({"formula": float, "exact": float, "exact_error": float})
