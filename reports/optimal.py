"""This module gives the best parameters of any models, over a grid of tasks."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations_with_replacement, product
from typing import Any, TypeAlias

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
_EXPLAINED = {  # what the caption says of a column
    "coefficient": "A header with the factor {0} marks the coefficient of 1/{0}.",
    "true loss": "L is to first order, and the true loss is that of the same parameters at {1}.",
    "ratio": "Each ratio is to the first model.",
    "attained": "Where the least loss is not attained, the parameters are a point on the way.",
}

Value: TypeAlias = float | sp.Expr | None
Entry: TypeAlias = tuple[str, Value]  # a column's name, and the value


def value(number: sp.Expr | None) -> Value:
    """Return a float, unless there are symbols or several entries."""
    return number if number is None or number.free_symbols or number.is_Matrix else float(number)


def _is_zero(difference: sp.Expr) -> bool:
    """A number counts as 0 up to the rounding of an optimum that a search found."""
    return bool(abs(difference) < 1e-9 if difference.is_number else sp.simplify(difference) == 0)


def _optimum_entries(best: Optimum, model: Predictor, task: AnyTask, hessian: bool) -> Iterator[Entry]:
    yield from ((name, value(x)) for name, x in best.at.items())
    if best.coefficient is not None:
        limit = expand(model, task, 0).limit.subs(best.solution).doit()
        if not _is_zero(limit - noise_in_loss(task)):
            yield "limit", value(limit)
        yield "coefficient", value(best.coefficient)
    if best.coefficient is None or not best.loss.free_symbols:
        yield "loss", value(best.loss)
    if true := best._true_loss(best.at):
        yield "true loss", true._as_data()[0]
    if hessian and best.hessian is not None:
        for (i, x), (j, y) in combinations_with_replacement(enumerate(best.at), 2):
            yield f"d2/d{x}d{y}", value(best.hessian[i, j])
    if not best.attained:
        yield "attained", False


def _headers(names: Collection[str], size: str, excess: str) -> dict[str, str]:
    """Typeset the columns of these parameters. The coefficient is of `excess`, what the loss has above its limit."""
    letters = {name: latex_symbol(name) for name in names}
    return (
        {name: f"{x}^*" for name, x in letters.items()}
        | {f"d2/d{x}d{y}": rf"\partial_{{{letters[x]} {letters[y]}}}" for x, y in product(names, repeat=2)}
        | {
            "limit": r"L_\infty",
            "coefficient": rf"{size} \cdot {excess}",
            "loss": "L",
            "true loss": r"L_{\mathrm{true}}",
        }
    )


def _caption(optima: list[Optimum], task: AnyTask, size: str, columns: Collection[str]) -> str:
    """Say what was optimised, and whether that is for large D."""
    loss, count = "loss" if task.includes_noise else "excess risk", getattr(task, size, None)
    given = f"{size} = {count}" if isinstance(count, sp.Integer) and size not in columns else f"finite {size}"
    clauses = dict.fromkeys(
        f"over {' and '.join(sp.pretty(sp.Symbol(x), use_unicode=True) for x in best.at)}, "
        + (f"exactly at {given}" if best._for_large_D is None else f"for large {size}")
        for best in optima
    )
    opening = f"The {loss} L is minimised {'; and '.join(clauses)}." if optima else f"The {loss} L of each model."
    return " ".join([opening, *(text.format(size, given) for column, text in _EXPLAINED.items() if column in columns)])


def _fixed_entries(model: Predictor, task: AnyTask, prompts: int, seed: int) -> list[Entry]:
    """A model with nothing to vary has only its loss."""
    try:
        loss = exact_loss(model, task)
        return [("loss", loss._as_data()[0] if loss.expr is None else value(loss.expr))]
    except Unsupported:
        found = simulate(model, task, prompts, seed)
    return [("loss", found.mean), ("stderr", found.stderr), ("reliable", found.reliable)]


def _own_bounds(bounds: Any, model: Predictor) -> Any:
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
    bounds: Mapping[str | sp.Symbol, tuple[float | None, float | None] | sp.Interval] | None = None,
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
        if clash := symbols_of(model).keys() & {"limit", "loss", *_EXPLAINED}:
            raise BadInput(f"the symbol {clash.pop()!r} has the name of a result column; rename it")
        optima.append(optimize(model, task, bounds=_own_bounds(bounds, model), exact=exact))
        return list(_optimum_entries(optima[-1], model, task, hessian))

    rows = []
    for point, pairs in zip(points, each(cases, "rows", "optima"), strict=True):
        found: list[dict[str, Value]] = []
        row: dict[str, Value] = {name: plain(x) for name, x in point.items()}
        for name, pair in pairs.items():
            listed, reason = attempted(entries, *pair)
            if reason:
                notes.setdefault(name, reason)
            found.append(own := dict(listed or [("loss", None)]))
            if len(found) > 1:
                own["ratio"] = _ratio(own, found[0])
            row |= {f"{name}: {column}": x for column, x in own.items()}
        rows.append(row)
    frame = labelled(rows, list(points[0]))
    if frame.iloc[:, len(points[0]) :].isna().all(axis=None):
        raise Unsupported(next(iter(notes.values())))
    size, columns = "D" if task.includes_noise else "n", {name.rpartition(": ")[2] for name in frame}
    is_noisy = any(noise_in_loss(own) != 0 for pairs in cases for _, own in pairs.values())
    excess = r"(L - L_\infty)" if "limit" in columns else r"(L - \sigma^2)" if is_noisy else "L"
    frame.attrs["math"] |= _headers({name for best in optima for name in best.at}, size, excess)
    frame.attrs |= {"notes": notes, "caption": _caption(optima, task, size, columns), "titles": is_several(models)}
    return frame
