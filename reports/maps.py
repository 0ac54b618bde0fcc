"""This module gives the loss of any model, and the error of its formula, as maps over two symbols."""

from typing import Any

import numpy as np
import pandas as pd
import sympy as sp
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm

from montecarlo import sweep
from reports import losses
from reports.cells import labelled
from reports.curves import axis_label
from reports.plots import PROMPTS
from reports.style import Plot, canvas, legend, scale
from theory import AnyTask, Unsupported, expand
from theory.losses.exact import closed_form
from theory.losses.expansion import check_order
from theory.models import Attention, LinearStack
from theory.models import grid as grids
from theory.models.description import plain, symbols_of
from theory.models.errors import BadInput
from theory.models.grid import Grid
from theory.models.pairs import check_task
from theory.models.predictor import PredictorLike, as_predictor
from theory.models.values import Array

MAX_POINTS = 10**5
_RANGE = 6  # times the least loss. Larger ones share the last colour, as a pole would flatten all else


class _Plane:
    """This is a model and a task over a grid that varies two names. Each route adds its columns to `data`."""

    def __init__(self, model: PredictorLike, task: AnyTask, grid: Grid, order: int) -> None:
        self.pair, self.points = (as_predictor(model), check_task(task)), grids.points(grid, MAX_POINTS)
        self.names = [name for name, axis in grids.axes(self.points).items() if len(axis) > 1]
        if len(self.names) != 2:
            raise BadInput(f"grid must vary two symbols, the horizontal one first, but it varies {len(self.names)}")
        free = {name: symbols_of(*self.pair).get(name, sp.Symbol(name, real=True)) for name in self.names}
        self.family = grids.placed(self.points[0] | free, self.pair)  # with all but those two names put in
        self.data = data = labelled(self.points, list(self.points[0])).map(plain)
        loss, reason = losses.attempted(expand, *self.family, check_order(order))
        data["formula"] = np.nan
        if loss is not None:
            found = np.ma.filled(loss.evaluate({name: data[name].to_numpy() for name in self.names}), np.nan)
            data["formula"] = np.where(found < 0, np.nan, found)
            reason = f"order {order} needs {loss.conditions}, and a D at which it is not negative"
        data.attrs["notes"] = {"formula": reason} if data.formula.isna().any() else {}

    def add_true_loss(self, prompts: int, seed: int) -> str:
        """Add the column "exact" if that route answers at every point, or else "simulated". Return its name."""
        try:
            self.data["exact"] = [losses.exact(*grids.placed(point, self.pair)) for point in self.points]
        except Unsupported:
            found = sweep(*self.pair, grids.axes(self.points), prompts=prompts, seed=seed)
            self.data[["simulated", "stderr", "reliable"]] = found[["mean", "stderr", "reliable"]]
            return "simulated"
        return "exact"

    def draw(self, ax: Axes, column: str, label: str, **colours: Any) -> None:
        """Colour a cell round each point by its value in this column."""
        x, y = self.names
        table = self.data.pivot(index=y, columns=x, values=column)
        edges = _edges(ax, "x", table.columns), _edges(ax, "y", table.index)
        cells = ax.pcolormesh(*edges, table, rasterized=True, **colours)
        ax.figure.colorbar(cells, ax=ax, label=label, format="%.3g", extend="max")
        ax.set(xlabel=axis_label(x), ylabel=axis_label(y))

    def mark(self, ax: Axes, chosen: pd.Series, marker: str, label: str) -> None:
        if chosen.any():
            ax.plot(*self.data.loc[chosen, self.names].T.values, marker, color="w", markeredgecolor="k", label=label)
            legend(ax)


def _edges(ax: Axes, name: str, centres: pd.Index) -> Array:
    """Scale the axis "x" or "y", and return the edges of cells that meet halfway between their centres."""
    drawn = scale(ax, name, centres).get_transform()
    padded = np.pad(drawn.transform(centres.to_numpy(float)), 1, "reflect", reflect_type="odd")
    return drawn.inverted().transform((padded[1:] + padded[:-1]) / 2)


def plot_landscape(
    model: PredictorLike,
    task: AnyTask,
    grid: Grid,
    *,
    order: int = 1,
    ax: Axes | None = None,
    prompts: int = PROMPTS,
    seed: int = 0,
) -> Plot:
    """Draw the loss over two symbols, and mark the grid's best point.

    It is the formula where there is one, or else the exact loss, or else the simulated one.

    Parameters
    ----------
    model : predictor or function
    task : task
    grid : dict
        Several values for two symbols or fields, the horizontal one first, and one value for any other.
    order : int
        Of the formula, as for `expand`.
    ax : Matplotlib axes, optional
    prompts, seed : int
        Of each simulation, if there are any.

    Returns
    -------
    Plot
        The data's column "formula", "exact" or "simulated" holds the loss, and so names the route.

    Examples
    --------
    >>> from theory import OLS, Task
    >>> plot_landscape(OLS(), Task(3, 10), {"D": [10, 16], "noise_std": [1, 2]}).data.exact.tolist()
    [1.5, 6.0, 1.25, 5.0]
    """
    with canvas(ax) as ax:
        plane = _Plane(model, task, grid, order)
        data, (model, task) = plane.data, plane.family
        # Attention is drawn by its formula, as papers draw it. Any other closed form is as quick, and exact.
        is_closed = (
            not isinstance(model, Attention | LinearStack) and losses.attempted(closed_form, model, task)[0] is not None
        )
        route = "formula" if data.formula.count() and not is_closed else plane.add_true_loss(prompts, seed)
        least = data[route].min()
        source = losses.formula_name(order) if route == "formula" else route
        plane.draw(ax, route, f"loss ({source})", cmap="cividis", vmax=min(data[route].max(), _RANGE * least) or None)
        if route == "simulated":
            plane.mark(ax, ~data.reliable, ".", "unreliable")
        plane.mark(ax, data[route] == least, "D", "least on the grid")
        return Plot(ax, data.dropna(axis="columns", how="all"))


def plot_error_map(
    model: PredictorLike,
    task: AnyTask,
    grid: Grid,
    *,
    order: int = 1,
    ax: Axes | None = None,
    prompts: int = PROMPTS,
    seed: int = 0,
) -> Plot:
    """Draw loss/formula − 1 over two symbols. It is blank where there is no formula, and the data's notes say why.

    The loss is the exact one, or else the simulated one. Dots then mark the cells whose colour may be noise.

    Parameters
    ----------
    model : predictor or function
    task : task
    grid : dict
        Several values for two symbols or fields, the horizontal one first, and one value for any other.
    order : int
        Of the formula, as for `expand`.
    ax : Matplotlib axes, optional
    prompts, seed : int
        Of each simulation, if there are any.

    Returns
    -------
    Plot
        The data has the columns "formula", "exact" or "simulated", and "error".

    Examples
    --------
    >>> from theory import Task, single_head
    >>> from theory.symbols import D, v
    >>> plot_error_map(single_head(v), Task(5, D), {v: [4, 5], D: [100, 1000]}).data.error.round(3).tolist()[2:]
    [-0.051, -0.005]
    """
    with canvas(ax) as ax:
        plane = _Plane(model, task, grid, order)
        data, route = plane.data, plane.add_true_loss(prompts, seed)
        data["error"] = data[route] / data.formula - 1
        label = f"{route} / {losses.formula_name(order)} − 1"
        plane.draw(ax, "error", label, cmap="RdBu_r", norm=SymLogNorm(0.01, vmin=-1, vmax=1))
        if route == "simulated":
            is_noise = ~data.reliable | ((data.simulated - data.formula).abs() < 1.96 * data.stderr)
            plane.mark(ax, is_noise & data.formula.notna(), ".", "may be noise")
        return Plot(ax, data)
