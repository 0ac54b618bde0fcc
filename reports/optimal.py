"""This module gives the best parameters of any models, over a grid of tasks."""

from collections.abc import Collection, Mapping
from itertools import combinations_with_replacement
from typing import TypeAlias

import numpy as np
import pandas as pd
import sympy as sp

from montecarlo import simulate
from montecarlo.simulation import PROMPTS
from reports.cells import labelled
from reports.escaping import latex_symbol
from reports.losses import attempted
from reports.named import Models, by_name, names_by_model, require_free
from theory import AnyTask, Optimum, Predictor, Unsupported, exact_loss, expand, optimize
from theory.models import grid as grids
from theory.models.description import among, named, plain, symbols_of
from theory.models.grid import Grid
from theory.models.moments import noise_in_loss
from theory.models.predictor import PredictorLike
from theory.optima.arguments import Interval
from theory.plumbing.progress import each

MAX_POINTS = 1000
_ROUNDING = 1e-9  # of the limit at an optimum that a search found
_HEADERS = {"limit": r"L_\infty", "loss": "L", "true loss": r"L_{\mathrm{true}}"}
_EXPLAINED = {  # what the caption says of a column
    "coefficient": "A header with the factor {0} marks the coefficient of 1/{0}.",
    "true loss": "L is to first order, and the true loss is that of the same parameters at {1}.",
    "ratio": "Each ratio is to the first model.",
    "attained": "Where the least loss is not attained, the parameters are a point on the way.",
}

Value: TypeAlias = float | sp.Expr | None


def value(number: sp.Expr) -> Value:
    """Return a float, unless there are symbols or several entries."""
    return number if number.free_symbols or number.is_Matrix else float(number)


def _optimum_entries(best: Optimum, model: Predictor, task: AnyTask, hessian: bool) -> dict[str, Value]:
    found = dict(best.at)
    if best.coefficient is not None:
        limit = expand(model, task, 0).limit.subs(best.solution).doit()
        excess = sp.simplify(limit - noise_in_loss(task))
        if excess.free_symbols or abs(excess) > _ROUNDING:
            found["limit"] = limit
        found["coefficient"] = best.coefficient
    if best.coefficient is None or not best.loss.free_symbols:
        found["loss"] = best.loss
    if true := best._true_loss(best.at):
        found["true loss"] = sp.Float(true._as_data()[0])
    if hessian and best.hessian is not None:
        for (i, x), (j, y) in combinations_with_replacement(enumerate(best.at), 2):
            found[f"d2/d{x}d{y}"] = best.hessian[i, j]
    return {name: value(x) for name, x in found.items()} | ({} if best.attained else {"attained": False})


def _caption(optima: list[Optimum], task: AnyTask, size: str, columns: Collection[str]) -> str:
    """Say what was optimised, and whether that is for large D."""
    loss, count = "loss" if task.includes_noise else "excess risk", getattr(task, size, None)
    given = f"{size} = {count}" if isinstance(count, sp.Integer) and size not in columns else f"finite {size}"
    clauses = dict.fromkeys(
        f"over {' and '.join(best.at)}, "
        + (f"exactly at {given}" if best._for_large_D is None else f"for large {size}")
        for best in optima
    )
    opening = f"The {loss} L is minimised {'; and '.join(clauses)}." if optima else f"The {loss} L of each model."
    return " ".join([opening, *(text.format(size, given) for column, text in _EXPLAINED.items() if column in columns)])


def _fixed_entries(model: Predictor, task: AnyTask, prompts: int, seed: int) -> dict[str, Value]:
    """A model with nothing to vary has only its loss."""
    try:
        loss = exact_loss(model, task)
        return {"loss": loss._as_data()[0] if loss.expr is None else value(loss.expr)}
    except Unsupported:
        found = simulate(model, task, prompts, seed)
    return {"loss": found.mean, "stderr": found.stderr, "reliable": found.reliable}


def _ratio(own: Mapping[str, Value], first: Mapping[str, Value]) -> Value:
    if "coefficient" in own and "coefficient" in first and own.get("limit") == first.get("limit"):
        above, below = own["coefficient"], first["coefficient"]
    else:  # a formula's loss is never set against a true one
        above, below = (x.get("true loss" if "coefficient" in x else "loss") for x in (own, first))
    return None if above is None or below is None or below == 0 else value(sp.S(above) / below)


def optimal_table(
    models: Models | list[PredictorLike],
    task: AnyTask,
    grid: Grid | None = None,
    *,
    exact: bool | None = None,
    bounds: Mapping[sp.Symbol | str, Interval] | None = None,
    hessian: bool = False,
    prompts: int = PROMPTS,
    seed: int = 0,
) -> pd.DataFrame:
    """Tabulate each model's best parameters and its loss, with one row for each point of the grid.

    Parameters
    ----------
    models : predictor or function, or a list of them, or a dict by name
        A model's own symbols are optimised. One that has none, such as `OLS()` or a function, is a baseline: it gets
        its exact loss, or else its simulated one.
    task : task
    grid : dict, optional
        Values for symbols or fields.
    exact, bounds
        As for `optimize`. A model ignores the bounds of symbols that it lacks.
    hessian : bool
        Add the second derivatives at each optimum.
    prompts, seed : int
        Of each simulation, if there are any.

    Returns
    -------
    DataFrame
        Each model has the columns "name: symbol", "name: coefficient" (of 1/D), and "name: loss" if D has a value.
        "name: limit" is the loss for large D, where that is more than the label noise.
        For large D that loss is the first-order formula's, and "name: true loss" follows it.
        "name: ratio" is its coefficient over the first model's if their limits agree, and else the same of their true
        losses. Where no route answers for a model its cells are empty, and `attrs["notes"][name]` says why. If all
        would be, it raises `Unsupported`. `attrs["caption"]`, which `to_latex` uses, says what was optimised.
        The models of a list are "model 1", "model 2", and so on. A single one has these columns without "name: ".

    Examples
    --------
    >>> from theory import OLS, Task, single_head
    >>> from theory.symbols import v
    >>> frame = optimal_table({"one": single_head(v), "OLS": OLS()}, Task(5, 16), exact=False)
    >>> frame[["one: v", "OLS: loss"]].round(3).values.tolist()
    [[2.853, 0.0]]
    """
    if isinstance(models, list | tuple):
        models = {f"model {k}": model for k, model in enumerate(models, 1)}
    listed, points = by_name(models if isinstance(models, Mapping) else {"": models}), grids.points(grid, MAX_POINTS)
    known, limits = names_by_model(listed, task, points[0]), named({} if bounds is None else bounds, "bounds")
    require_free([*symbols_of(*listed.values()), *known.get("", [])], _HEADERS | _EXPLAINED)  # a prefix frees the grid
    notes: dict[str, str] = {}
    optima: list[Optimum] = []

    def entries(model: Predictor, task: AnyTask) -> dict[str, Value]:
        if symbols_of(model).keys() <= symbols_of(task).keys():
            return _fixed_entries(model, task, prompts, seed)
        optima.append(optimize(model, task, bounds=among(limits, symbols_of(model)), exact=exact))
        return _optimum_entries(optima[-1], model, task, hessian)

    rows = []
    for point in each(points, "rows", "optima"):
        found: list[dict[str, Value]] = []
        row: dict[str, Value] = {name: plain(x) for name, x in point.items()}
        for name, model in listed.items():
            own, reason = attempted(entries, *grids.placed(among(point, known[name]), [model, task]))
            if own is None:
                own, notes[name] = {"loss": None}, reason
            if found:
                own["ratio"] = _ratio(own, found[0])
            found.append(own)
            row |= {f"{name}: {column}" if name else column: x for column, x in own.items()}
        rows.append(row)
    frame = labelled(rows, list(points[0]))
    if frame.iloc[:, len(points[0]) :].isna().all(axis=None):
        raise Unsupported(reason)
    size, columns = "D" if task.includes_noise else "n", {name.rpartition(": ")[2] for name in frame}
    has_limit = "limit" in columns or noise_in_loss(task) != 0 or np.any(frame.get("noise_std", 0))
    frame.attrs["math"] |= _HEADERS | {name: f"{latex_symbol(name)}^*" for best in optima for name in best.at}
    frame.attrs["math"]["coefficient"] = rf"{size} \cdot " + (r"(L - L_\infty)" if has_limit else "L")
    frame.attrs |= {"notes": notes, "caption": _caption(optima, task, size, columns)}
    return frame
