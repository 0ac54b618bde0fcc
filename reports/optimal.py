"""The best parameters of any models, over a grid of tasks."""

from collections.abc import Iterator, Mapping
from itertools import combinations_with_replacement
from typing import Any

import pandas as pd
import sympy as sp

from montecarlo.progress import progress
from reports.cells import labelled
from reports.escaping import latex_symbol
from theory import optimize
from theory.models import grid as grids
from theory.models import values
from theory.models.description import Description
from theory.optima.result import Optimum

MAX_POINTS = 1000


def value(number: Any) -> Any:
    """A float, unless it still has symbols."""
    return number if number is None or number.free_symbols else float(number)


def _entries(best: Optimum) -> Iterator[tuple[str, str, Any]]:
    """Each column's name, mathematical header and value."""
    for name, x in best.at.items():
        yield name, f"{latex_symbol(name)}^*", value(x)
    if best.coefficient is not None:
        yield "coefficient", r"D \cdot L", value(best.coefficient)
    if best.coefficient is None or not best.loss.free_symbols:
        yield "loss", "L", value(best.loss)
    if true := best._true_loss(best.at):
        yield "true loss", r"L_{\mathrm{true}}", true._as_data()[0]
    for (i, x), (j, y) in combinations_with_replacement(enumerate(best.at), 2):
        if best.hessian is not None:
            yield (
                f"d2/d{x}d{y}",
                rf"\partial_{{{latex_symbol(x)} {latex_symbol(y)}}}",
                value(best.hessian[i, j]),
            )
    if not best.attained:
        yield "attained", "", False


def _by_name(models: Any) -> dict[str, Any]:
    if isinstance(models, Description):
        models = [models]
    if isinstance(models, list | tuple):
        models = {f"model {k}": model for k, model in enumerate(models, 1)}
    if not isinstance(models, Mapping) or not models:
        raise ValueError(f"models must be a model, a list of them, or a dict by name, got {values.shown(models)}")
    return {str(name): model for name, model in models.items()}


def optimal_table(
    models: Any, task: Any, grid: Mapping[Any, Any] | None = None, *, exact: bool = False, bounds: Any = None
) -> pd.DataFrame:
    """One row for each point of the grid. `models` maps names to models with free symbols.

    Each model has the columns "name: symbol", "name: coefficient", "name: loss" if D has a value, and its
    second derivatives. Without `exact` that loss is the first-order formula's, and "name: true loss" follows it.
    "name: ratio" is its coefficient, or else its loss, over the first model's.
    """
    named, points = _by_name(models), grids.points(grid, MAX_POINTS)
    cases = [grids.placed(point, [task, *named.values()]) for point in points]  # refuse before any work
    rows, math = [], {}
    with progress(len(points), "rows") as bar:
        for point, (placed_task, *placed) in zip(points, cases, strict=True):
            row: dict[str, Any] = {name: grids.plain(x) for name, x in point.items()}
            found = [optimize(x, placed_task, bounds=_own(bounds, x), exact=exact) for x in placed]
            for name, best in zip(named, found, strict=True):
                for column, header, entry in _entries(best):
                    if f"{name}: {column}" in row:
                        raise ValueError(f"the symbol {column!r} has the name of a result column; rename it")
                    row[f"{name}: {column}"], math[f"{name}: {column}"] = entry, header
                if best is not found[0]:
                    row[f"{name}: ratio"] = _ratio(best, found[0])
            rows.append(row)
            bar.update()
    return labelled(rows, list(points[0]), math)


def _own(bounds: Any, model: Any) -> Any:
    if not isinstance(bounds, Mapping):
        return bounds
    return {key: x for key, x in bounds.items() if str(key) in map(str, model.free_symbols)}


def _ratio(best: Optimum, first: Optimum) -> Any:
    by_coefficient = best.coefficient is not None and first.coefficient is not None
    above, below = (best.coefficient, first.coefficient) if by_coefficient else (best.loss, first.loss)
    return None if below == 0 else value(sp.S(above) / below)
