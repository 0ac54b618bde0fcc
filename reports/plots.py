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
from reports.named import Models, by_name, is_several, names_by_model
from reports.style import Plot, canvas, explain, legend, literal, scale
from theory import AnyTask, Predictor
from theory.models import grid as grids
from theory.models import values
from theory.models.description import plain
from theory.models.errors import BadInput
from theory.models.grid import Grid

PROMPTS = 25_000
_FAR = 3  # times the largest loss. Near its pole a formula is left out, as it would flatten all else


class _Curve(Line2D):
    """This line stands for one setting in the legend. Through it the axes remember what earlier calls drew."""

    axis: str  # the label of its horizontal axis


def _table_of_models(models: Mapping[str, Predictor], task: AnyTask, grid: Grid, **options: Any) -> pd.DataFrame:
    """Join the models' loss tables, each over those names of the grid that it or the task has."""
    axes = grids.axes(grids.points(grid, limits.GRID))
    if "model" in axes:
        raise BadInput("the symbol 'model' has the name of a result column; rename it")
    known = names_by_model(models, task, axes)
    x, rows = list(axes)[-1], []
    notes: dict[str, str] = {}
    for name, model in models.items():
        try:
            table = losses.loss_table(model, task, {key: axes[key] for key in known[name]}, **options)
        except BadInput as error:
            raise type(error)(f"for the model {values.shown(name)}: {error}") from None
        notes |= {route: f"for {name}, {why}" for route, why in table.attrs["notes"].items()}
        level = [{}] if x in table else [{x: plain(value)} for value in axes[x]]  # it does not depend on x
        rows += [
            {"model": name} | dict.fromkeys(axes, np.nan) | row | at for row in table.to_dict("records") for at in level
        ]
    data = labelled(rows, ["model", *axes])
    data.attrs |= {"bounds": table.attrs["bounds"], "notes": notes}
    return data


def _draw(ax: Axes, rows: pd.DataFrame, x: str, order: int, name: str, look: Look) -> _Curve:
    """Draw one setting by all three routes."""
    formula = rows.formula.mask(rows.formula > _FAR * rows.simulated.max())
    routes = {losses.formula_name(order): (formula, "--" if order == 1 else "-."), "exact": (rows.exact, "-")}
    for route, (loss, line) in routes.items():
        if np.isfinite(loss).any():
            ax.plot(rows[x], loss, line, color=look["color"])
            explain(ax, route, linestyle=line)
    joining: Any = ":" if rows.exact.isna().any() else "-"
    curve = _Curve(rows[x], rows.exact.fillna(rows.simulated), linestyle=joining, markevery=[], label=name, **look)
    ax.add_line(curve)
    explain(ax, "simulated", marker="o", linestyle="")
    estimates(ax, rows, x, "simulated", look)
    curve.axis = axis_label(x)
    return curve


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
        if is_several(model):
            data = _table_of_models(by_name(model), task, grid, order=order, prompts=prompts, seed=seed)
        else:
            data = losses.loss_table(model, task, grid, order=order, prompts=prompts, seed=seed)  # type: ignore[arg-type]
        *others, x = data.attrs["keys"]
        drawn = [line for line in ax.lines if isinstance(line, _Curve)]
        for name, rows, look in curves(data, others, start=len(drawn)):
            name = ", ".join(filter(None, [literal(label or ""), name]))
            drawn.append(_draw(ax, rows.sort_values(x), x, order, name, look))
        across, heights = np.concatenate([curve.get_xydata() for curve in drawn]).T
        scale(ax, "x", across)
        scale(ax, "y", heights, span=5)
        ax.set(xlabel=" or ".join(dict.fromkeys(curve.axis for curve in drawn)), ylabel="loss")
        legend(ax)
        return Plot(ax, data)
