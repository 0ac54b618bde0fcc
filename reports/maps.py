"""This module gives the loss of any model, and the error of its formula, as maps over two symbols."""

import textwrap

import numpy as np
import pandas as pd
import sympy as sp
from matplotlib import colors
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from montecarlo import sweep
from reports import losses
from reports.cells import labelled
from reports.curves import axis_label
from reports.plots import PROMPTS
from reports.style import Plot, canvas, legend, literal, scale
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


class _Plane:
    """This is a model and a task over a grid that varies two names. Each route adds its columns to `data`."""

    def __init__(self, model: PredictorLike, task: AnyTask, grid: Grid, order: int) -> None:
        self.pair, self.points = (as_predictor(model), check_task(task)), grids.points(grid, MAX_POINTS)
        self.names = [name for name, axis in grids.axes(self.points).items() if len(axis) > 1]
        if len(self.names) != 2:
            raise BadInput(f"grid must vary two symbols, the horizontal one first, but it varies {len(self.names)}")
        grids.placed(self.points[0], self.pair)  # refuses a name that they lack
        free = {name: symbols_of(*self.pair).get(name, sp.Symbol(name, real=True)) for name in self.names}
        self.model, self.task = grids.placed(self.points[0] | free, self.pair)  # with all but those two names put in
        self.data = data = labelled(self.points, list(self.points[0])).map(plain)
        try:
            loss = expand(self.model, self.task, check_order(order))
            found = np.ma.filled(loss.evaluate({name: data[name].to_numpy() for name in self.names}), np.nan)
            data["formula"] = np.where(found < 0, np.nan, found) if order > 1 else found
            self.reason = f"order {order} needs {loss.conditions}, and a D at which it is not negative"
        except Unsupported as error:
            data["formula"], self.reason = np.nan, str(error)
        data.attrs["notes"] = {"formula": self.reason} if data.formula.isna().any() else {}

    def add_true_loss(self, prompts: int, seed: int) -> str:
        """Add the column "exact" if that route answers at every point, or else "simulated". Return its name."""
        try:
            self.data["exact"] = [losses.exact(*grids.placed(point, self.pair)) for point in self.points]
        except Unsupported:
            found = sweep(*self.pair, grids.axes(self.points), prompts=prompts, seed=seed)
            self.data[["simulated", "stderr", "reliable"]] = found[["mean", "stderr", "reliable"]]
            return "simulated"
        return "exact"

    def mesh(self, ax: Axes, column: str) -> tuple[pd.Index, pd.Index, np.ma.MaskedArray]:
        x, y = self.names
        table = self.data.pivot(index=y, columns=x, values=column)
        ax.set(xlabel=axis_label(x), ylabel=axis_label(y))
        return table.columns, table.index, np.ma.masked_invalid(table.to_numpy(float))


def _mark(ax: Axes, points: ArrayLike, marker: str, label: str) -> None:
    if np.size(points):
        ax.plot(*np.transpose(points), marker, color="white", markeredgecolor="black", markersize=7, label=label)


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
        data = plane.data
        # Attention is drawn by its formula, as papers draw it. Any other closed form is as quick, and exact.
        is_attention = isinstance(plane.model, Attention | LinearStack)
        is_closed = not is_attention and losses.attempted(closed_form, plane.model, plane.task)[0] is not None
        route = "formula" if np.isfinite(data.formula).any() and not is_closed else plane.add_true_loss(prompts, seed)
        *mesh, loss = plane.mesh(ax, route)
        if not loss.count():
            raise BadInput("the loss is infinite at every point of the grid")
        low = max(loss.min(), 1e-12 * loss.max(), 1e-300)
        levels = np.geomspace(low, np.clip(loss.max(), 1.001 * low, 6 * low), 13)
        filled = ax.contourf(*mesh, np.maximum(loss, low), levels, norm="log", cmap="cividis", extend="max")
        source = losses.formula_name(order) if route == "formula" else route
        ax.figure.colorbar(filled, ax=ax, label=f"loss ({source})", format="%.3g").minorticks_off()
        if route == "simulated":
            _mark(ax, data.loc[~data.reliable, plane.names], ".", "unreliable")
        x, y = data.loc[data[route].idxmin(), plane.names]
        _mark(ax, [(x, y)], "*", f"least on the grid: {x:.4g}, {y:.4g}")
        legend(ax)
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
    """Draw loss/formula − 1 over two symbols. It is blank where there is no formula, and says why if there is none.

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
        columns, rows, error = plane.mesh(ax, "error")
        edges, norm = (_edges(ax, "x", columns), _edges(ax, "y", rows)), colors.SymLogNorm(0.01, vmin=-1, vmax=1)
        mesh = ax.pcolormesh(*edges, error, cmap="RdBu_r", norm=norm, rasterized=True)
        label = f"{route} / {losses.formula_name(order)} − 1"
        ax.figure.colorbar(mesh, ax=ax, label=label, format="{x:.0%}")
        if not error.count():
            ax.set_title(textwrap.fill(literal(f"No formula: {plane.reason}"), 60), loc="left", fontsize="x-small")
        if route == "simulated":
            is_noise = ~data.reliable | ((data.simulated - data.formula).abs() < 1.96 * data.stderr)
            _mark(ax, data.loc[is_noise & data.formula.notna(), plane.names], ".", "may be noise")
        legend(ax)
        return Plot(ax, data)


def _edges(ax: Axes, name: str, centres: pd.Index) -> Array:
    """Scale the axis "x" or "y", and return the edges of cells that meet halfway between their centres."""
    drawn = scale(ax, name, centres).get_transform()
    padded = np.pad(drawn.transform(centres.to_numpy(float)), 1, "reflect", reflect_type="odd")
    return drawn.inverted().transform((padded[1:] + padded[:-1]) / 2)
