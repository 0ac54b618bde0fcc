"""This module gives the best parameters of any models, over a grid of tasks."""

from collections.abc import Iterator, Mapping
from itertools import combinations_with_replacement
from typing import TypeAlias

import pandas as pd
import sympy as sp

from montecarlo import simulate
from montecarlo.simulation import PROMPTS
from reports.cells import labelled
from reports.escaping import latex_symbol
from reports.losses import attempted
from reports.named import Models, by_name, is_several, names_by_model
from theory import AnyTask, Optimum, Predictor, Unsupported, exact_loss, expand, optimize
from theory.models import grid as grids
from theory.models.description import plain, symbols_of
from theory.models.errors import BadInput
from theory.models.grid import Grid
from theory.models.moments import noise_in_loss
from theory.plumbing.progress import each

MAX_POINTS = 1000
_EXCESSES = ("L", r"(L - \sigma^2)", r"(L - L_\infty)")  # each also fits the rows that those before it fit
_EXPLAINED = {  # what the caption says of a column
    "coefficient": "A header with the factor {0} marks the coefficient of 1/{0}.",
    "true loss": "L is to first order, and the true loss is that of the same parameters at {1}.",
    "ratio": "Each ratio is to the first model.",
    "attained": "Where the least loss is not attained, the parameters are a point on the way.",
}

Value: TypeAlias = float | sp.Expr | None
Entry: TypeAlias = tuple[str, str, Value]  # a column's name, its mathematical header, and the value
Bounds: TypeAlias = Mapping[str | sp.Symbol, tuple[float | None, float | None] | sp.Interval]


def value(number: sp.Expr | None) -> Value:
    """Return a float, unless there are symbols or several entries."""
    return number if number is None or number.free_symbols or number.is_Matrix else float(number)


def _is_zero(difference: sp.Expr) -> bool:
    """A number counts as 0 up to the rounding of an optimum that a search found."""
    return bool(abs(difference) < 1e-9 if difference.is_number else sp.simplify(difference) == 0)


def _coefficient_entries(best: Optimum, model: Predictor, task: AnyTask) -> Iterator[Entry]:
    """The coefficient is of what the loss has above its limit, and its header says so."""
    limit, size = expand(model, task, 0).limit.subs(best.solution).doit(), "D" if task.includes_noise else "n"
    if _is_zero(limit):
        excess = _EXCESSES[0]
    elif _is_zero(limit - noise_in_loss(task)):
        excess = _EXCESSES[1]
    else:
        excess = _EXCESSES[2]
        yield "limit", r"L_\infty", value(limit)
    yield "coefficient", rf"{size} \cdot {excess}", value(best.coefficient)


def _generality(header: str) -> int:
    return max((k for k, excess in enumerate(_EXCESSES) if header.endswith(excess)), default=0)


def _optimum_entries(best: Optimum, model: Predictor, task: AnyTask, hessian: bool) -> Iterator[Entry]:
    for name, x in best.at.items():
        yield name, f"{latex_symbol(name)}^*", value(x)
    if best.coefficient is not None:
        yield from _coefficient_entries(best, model, task)
    if best.coefficient is None or not best.loss.free_symbols:
        yield "loss", "L", value(best.loss)
    if true := best._true_loss(best.at):
        yield "true loss", r"L_{\mathrm{true}}", true._as_data()[0]
    if hessian and best.hessian is not None:
        for (i, x), (j, y) in combinations_with_replacement(enumerate(best.at), 2):
            yield f"d2/d{x}d{y}", rf"\partial_{{{latex_symbol(x)} {latex_symbol(y)}}}", value(best.hessian[i, j])
    if not best.attained:
        yield "attained", "", False


def _caption(optima: list[Optimum], task: AnyTask, frame: pd.DataFrame) -> str:
    """Say what was optimised, and whether that is for large D."""
    loss, size = ("loss", "D") if task.includes_noise else ("excess risk", "n")
    count = getattr(task, size, None)
    given = f"{size} = {count}" if isinstance(count, sp.Integer) and size not in frame else f"finite {size}"
    varied: dict[str, dict[str, None]] = {}
    for best in optima:
        scope = f"exactly at {given}" if best._for_large_D is None else f"for large {size}"
        varied.setdefault(scope, {}).update(dict.fromkeys(sp.pretty(sp.Symbol(x), use_unicode=True) for x in best.at))
    clauses = "; and ".join(f"over {' and '.join(names)}, {scope}" for scope, names in varied.items())
    said = [
        text.format(size, given) for column, text in _EXPLAINED.items() if any(x.endswith(f": {column}") for x in frame)
    ]
    opening = f"The {loss} L is minimised {clauses}." if optima else f"The {loss} L of each model."
    return " ".join([opening, *said])


def _fixed_entries(model: Predictor, task: AnyTask, prompts: int, seed: int) -> list[Entry]:
    """A model with nothing to vary has only its loss."""
    try:
        loss = exact_loss(model, task)
        return [("loss", "L", loss._as_data()[0] if loss.expr is None else value(loss.expr))]
    except Unsupported:
        found = simulate(model, task, prompts, seed)
    return [("loss", "L", found.mean), ("stderr", "", found.stderr), ("reliable", "", found.reliable)]


def _own_bounds(bounds: Bounds | None, model: Predictor) -> Bounds | None:
    if not isinstance(bounds, Mapping):
        return bounds
    return {key: x for key, x in bounds.items() if str(key) in symbols_of(model)}


def _ratio(own: Mapping[str, Value], first: Mapping[str, Value]) -> Value:
    same_limit = _is_zero(sp.S(own.get("limit", 0)) - first.get("limit", 0))
    if "coefficient" in own and "coefficient" in first and same_limit:
        above, below = own["coefficient"], first["coefficient"]
    else:  # a formula's loss is never set against a true one
        above, below = (x.get("true loss" if "coefficient" in x else "loss") for x in (own, first))
    return None if above is None or below is None or below == 0 else value(sp.S(above) / below)


def optimal_table(
    models: Models,
    task: AnyTask,
    grid: Grid | None = None,
    *,
    exact: bool | None = None,
    bounds: Bounds | None = None,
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
        As for `optimize`.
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

    Examples
    --------
    >>> from theory import OLS, Task, single_head
    >>> from theory.symbols import v
    >>> frame = optimal_table({"one": single_head(v), "OLS": OLS()}, Task(5, 16), exact=False)
    >>> frame[["one: v", "OLS: loss"]].round(3).values.tolist()
    [[2.853, 0.0]]
    """
    named, points = by_name(models), grids.points(grid, MAX_POINTS)
    known = names_by_model(named, task, points[0])
    cases = [  # refuse before any work
        {name: grids.placed({x: point[x] for x in known[name]}, [model, task]) for name, model in named.items()}
        for point in points
    ]
    notes: dict[str, str] = {}
    optima: list[Optimum] = []

    def entries(model: Predictor, task: AnyTask) -> list[Entry]:
        if symbols_of(model).keys() <= symbols_of(task).keys():
            return _fixed_entries(model, task, prompts, seed)
        optima.append(optimize(model, task, bounds=_own_bounds(bounds, model), exact=exact))
        return list(_optimum_entries(optima[-1], model, task, hessian))

    rows = []
    math: dict[str, str] = {}
    for point, pairs in zip(points, each(cases, "rows", "optima"), strict=True):
        found: dict[str, dict[str, Value]] = {}
        for name, pair in pairs.items():
            listed, reason = attempted(entries, *pair)
            if reason:
                notes.setdefault(name, reason)
            own = found[name] = {}
            for column, header, entry in listed or [("loss", "L", None)]:
                if column in own:
                    raise BadInput(f"the symbol {column!r} has the name of a result column; rename it")
                own[column], key = entry, f"{name}: {column}"
                math[key] = max(header, math.get(key, header), key=_generality)
            if len(found) > 1:
                own["ratio"] = _ratio(own, next(iter(found.values())))
        results = {f"{name}: {column}": x for name, own in found.items() for column, x in own.items()}
        rows.append({name: plain(x) for name, x in point.items()} | results)
    frame = labelled(rows, list(points[0]), math)
    if frame.iloc[:, len(points[0]) :].isna().all(axis=None):
        raise Unsupported(next(iter(notes.values())))
    frame.attrs |= {"notes": notes, "caption": _caption(optima, task, frame), "titles": is_several(models)}
    return frame
