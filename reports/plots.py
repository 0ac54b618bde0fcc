"""This module gives the loss of any models, as curves over a grid."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from montecarlo import limits
from reports import losses
from reports.cells import labelled
from reports.curves import Look, axis_label, curves, estimates
from reports.named import Models, by_name, names_by_model, require_free
from reports.style import Plot, canvas, explain, legend, literal, scale
from theory import AnyTask
from theory.models import grid as grids
from theory.models import values
from theory.models.description import among, plain
from theory.models.errors import BadInput, inside
from theory.models.grid import Grid

PROMPTS = 25_000
_FAR = 3  # times the largest loss. Near its pole a formula is left out, as it would flatten all else


class _Curve(Line2D):
    """This line stands for one setting in the legend. Through it the axes remember what earlier calls drew."""


def _drawn(ax: Axes) -> list[Any]:
    return [line.get_xydata() for line in ax.lines if isinstance(line, _Curve)]


def _table_of_models(given: Any, task: AnyTask, grid: Grid, **options: Any) -> pd.DataFrame:
    """Join the models' loss tables, each over those names of the grid that it or the task has."""
    models, axes = by_name(given), grids.axes(grids.points(grid, limits.GRID))
    require_free(axes, ["model"])
    known, x, tables = names_by_model(models, task, axes), list(axes)[-1], []
    notes: dict[str, str] = {}
    for name, model in models.items():
        with inside(f"for the model {values.shown(name)}"):
            table = losses.loss_table(model, task, among(axes, known[name]), **options)
        notes |= table.attrs["notes"]
        level = table if x in table else table.merge(pd.DataFrame({x: list(map(plain, axes[x]))}), how="cross")
        tables.append(level.assign(model=name))
    keys, joined = ["model", *axes], pd.concat(tables, ignore_index=True)
    data = labelled(joined[[*keys, *joined.columns.drop(keys)]], keys)
    data.attrs |= {"bounds": table.attrs["bounds"], "notes": notes}
    return data


def _draw(ax: Axes, rows: pd.DataFrame, x: str, order: int, name: str, look: Look) -> None:
    """Draw one setting by all three routes."""
    formula = rows.formula.mask(rows.formula > _FAR * rows.simulated.max())
    routes = {losses.formula_name(order): (formula, "--" if order == 1 else "-."), "exact": (rows.exact, "-")}
    for route, (loss, line) in routes.items():
        if np.isfinite(loss).any():
            ax.plot(rows[x], loss, line, color=look["color"])
            explain(ax, route, linestyle=line)
    joining: Any = ":" if rows.exact.isna().any() else "-"
    ax.add_line(_Curve(rows[x], rows.exact.fillna(rows.simulated), linestyle=joining, markevery=[], label=name, **look))
    explain(ax, "simulated", marker="o", linestyle="")
    estimates(ax, rows, x, "simulated", look)


def plot_loss(
    model: Models,
    task: AnyTask,
    grid: Grid,
    *,
    label: str | None = None,
    order: int = 1,
    ax: Axes | None = None,
    prompts: int = PROMPTS,
    seed: int = 0,
) -> Plot:
    """Draw the formula, the exact loss and the simulated loss with 95% error bars, wherever each route answers.

    Parameters
    ----------
    model : predictor or function, or a dict of them by name
        Each curve gets its own colour and marker. Names are plain text.
    task : task
    grid : dict
        Values for symbols, fields or a function's further arguments. The last name is the horizontal axis, and the
        others give one curve for each value. A model ignores the names that only other models have.
    label : str, optional
        The name in the legend, as plain text. With several models it stands before each one's name.
    order : int
        Of the formula, as for `expand`. The legend names any order but the first.
    ax : Matplotlib axes, optional
        By default a new figure, one journal column wide. Further calls on the same axes take further colours and
        markers, and share the legend.
    prompts, seed : int
        Of each simulation.

    Returns
    -------
    Plot
        The axes, and the data as `loss_table` gives it. With several models its first column is "model".

    Examples
    --------
    >>> from theory import OLS, Task, single_head
    >>> ax, data = plot_loss({"one head": single_head(3), "OLS": OLS()}, Task(3, 10, noise_std=1), {"D": [10, 16]})
    >>> data[data.model == "OLS"].exact.tolist()
    [1.5, 1.25]
    """
    with canvas(ax) as ax:
        if not isinstance(grid, Mapping) or not grid:
            raise BadInput(f"grid must give values for at least one symbol, got {values.shown(grid)}")
        tabulate: Any = _table_of_models if isinstance(model, Mapping) else losses.loss_table
        data = tabulate(model, task, grid, order=order, prompts=prompts, seed=seed)
        *others, x = data.attrs["keys"]
        for name, rows, look in curves(data, others, start=len(_drawn(ax))):
            _draw(ax, rows.sort_values(x), x, order, ", ".join(filter(None, [literal(label or ""), name])), look)
        across, heights = np.concatenate(_drawn(ax)).T
        scale(ax, "x", across)
        scale(ax, "y", heights, span=5)
        ax.set(xlabel=axis_label(x), ylabel="loss")
        legend(ax)
        return Plot(ax, data)
