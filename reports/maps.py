"""This module gives the loss of any model, and the error of its formula, as maps over two symbols."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import sympy as sp
from matplotlib import colors, ticker
from matplotlib.axes import Axes

from montecarlo import sweep
from reports import losses
from reports.cells import labelled
from reports.plots import PROMPTS, note_missing_formula
from reports.style import Plot, axis_label, axis_scale, canvas, legend_below, plain_log_ticks
from theory import AnyTask, Predictor, Unsupported, expand, optimize
from theory.losses.exact import closed_form
from theory.losses.expansion import check_order
from theory.models import Attention, LinearStack
from theory.models import grid as grids
from theory.models.description import plain, symbols_of
from theory.models.errors import BadInput
from theory.models.grid import Grid
from theory.models.pairs import check_pair, check_task
from theory.models.predictor import PredictorLike, as_predictor
from theory.models.values import Array

MAX_POINTS = 10**5


@dataclass(frozen=True)
class _Plane:
    """This is a model and a task over a grid that varies two names."""

    pair: tuple[Predictor, AnyTask]
    family: list[Any]  # the same two, with all but those names put in
    points: list[grids.Point]
    names: list[str]
    data: pd.DataFrame  # a row for each point, to which the routes add their columns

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
        ax.set(xlabel=axis_label(self.data, x), ylabel=axis_label(self.data, y))
        return table.columns, table.index, np.ma.masked_invalid(table.to_numpy(float))


def _plane(model: PredictorLike, task: AnyTask, grid: Grid, order: int) -> _Plane:
    """Lay out the grid with the column "formula", and a note on why that is missing where it is."""
    pair, points = (as_predictor(model), check_task(task)), grids.points(grid, MAX_POINTS)
    names = [name for name, axis in grids.axes(points).items() if len(axis) > 1]
    if len(names) != 2:
        raise BadInput(f"grid must vary two symbols, the horizontal one first, but it varies {len(names)}")
    grids.placed(points[0], pair)  # refuses a name that they lack
    free = {name: symbols_of(*pair).get(name, sp.Symbol(name, real=True)) for name in names}
    family = grids.placed(points[0] | free, pair)
    data = labelled([{name: plain(x) for name, x in point.items()} for point in points], list(points[0]))
    try:
        loss = expand(*family, check_order(order))  # type: ignore[call-arg]
        found = np.ma.filled(loss.evaluate({name: data[name].to_numpy() for name in names}), np.nan)
        data["formula"] = np.where(found < 0, np.nan, found) if order > 1 else found
        reason = f"order {order} needs {loss.conditions}, and a D at which it is not negative"
    except Unsupported as error:
        data["formula"], reason = np.nan, str(error)
    data.attrs["notes"] = {"formula": reason} if data.formula.isna().any() else {}
    return _Plane(pair, family, points, names, data)


def _mark(ax: Axes, points: pd.DataFrame, label: str) -> None:
    if len(points):
        ax.plot(*points.to_numpy().T, "o", color="white", markeredgecolor="black", markeredgewidth=0.4, label=label)
        legend_below(ax)


def _lowest(plane: _Plane, route: str, order: int) -> tuple[str, list[float]]:
    """Return the optimum within the grid's range where `optimize` finds one, or else the best point of the grid."""
    data, names, (model, task) = plane.data, plane.names, plane.family
    is_optimisable = route == "exact" or (route == "formula" and order == 1)
    if is_optimisable and set(names) <= symbols_of(model).keys() - symbols_of(task).keys():
        bounds = {name: (data[name].min(), data[name].max()) for name in names}
        best, _ = losses.attempted(optimize, model, task, names, bounds, exact=route == "exact")
        if best is not None:
            return "optimum" if best.attained else "toward the infimum", [float(best.at[name]) for name in names]
    return "least on the grid", data.loc[data[route].idxmin(), names].tolist()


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
    """Draw the loss over two symbols, and mark its least value within the grid's range.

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
        plane = _plane(model, task, grid, order)
        data = plane.data
        # Attention is drawn by its formula, as papers draw it. Any other closed form is as quick, and exact.
        predictor = check_pair(model, task)
        is_closed = (
            not isinstance(predictor, Attention | LinearStack)
            and losses.attempted(closed_form, predictor, task)[0] is not None
        )
        route = "formula" if np.isfinite(data.formula).any() and not is_closed else plane.add_true_loss(prompts, seed)
        *mesh, loss = plane.mesh(ax, route)
        if not loss.count():
            raise BadInput("the loss is infinite at every point of the grid")
        low = max(loss.min(), 1e-12 * loss.max(), 1e-300)
        levels = np.geomspace(low, max(min(loss.max(), 6 * low), 1.001 * low), 13)
        filled = ax.contourf(*mesh, np.maximum(loss, low), levels, norm=colors.LogNorm(), cmap="cividis", extend="max")
        source = losses.formula_name(order) if route == "formula" else route
        ax.figure.colorbar(filled, ax=ax, label=f"loss ({source})", format="%.3g").minorticks_off()
        if route == "simulated":
            _mark(ax, data.loc[~data.reliable, plane.names], "unreliable")
        name, at = _lowest(plane, route, order)
        label = f"{name}: {at[0]:.3f}, {at[1]:.3f}"
        ax.plot(*at, "*", color="white", markeredgecolor="black", markeredgewidth=0.5, markersize=9, label=label)
        if order > 1:
            note_missing_formula(ax, data)
        legend_below(ax)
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
        plane = _plane(model, task, grid, order)
        data, route = plane.data, plane.add_true_loss(prompts, seed)
        data["error"] = data[route] / data.formula - 1
        columns, rows, error = plane.mesh(ax, "error")
        ax.set(xscale=axis_scale(columns), yscale=axis_scale(rows))
        plain_log_ticks(ax)
        edges = [_edges(centres.to_numpy(float), axis_scale(centres) == "log") for centres in (columns, rows)]
        mesh = ax.pcolormesh(
            *edges, error, cmap="RdBu_r", norm=colors.SymLogNorm(0.01, vmin=-1, vmax=1), rasterized=True
        )
        ticks = [-1, -0.1, -0.01, 0, 0.01, 0.1, 1]
        label = f"{route} / {losses.formula_name(order)} − 1"
        bar = ax.figure.colorbar(mesh, ax=ax, label=label, ticks=ticks, format=ticker.PercentFormatter(1, 0))
        bar.minorticks_off()
        if order > 1 or not error.count():
            note_missing_formula(ax, data)
        if route == "simulated":
            is_noise = ~data.reliable | ((data.simulated - data.formula).abs() < 1.96 * data.stderr)
            _mark(ax, data.loc[is_noise & data.formula.notna(), plane.names], "may be noise")
        return Plot(ax, data)


def _edges(centres: Array, log: bool) -> Array:
    x = np.log(centres) if log else centres
    edges = np.concatenate([[1.5 * x[0] - 0.5 * x[1]], (x[1:] + x[:-1]) / 2, [1.5 * x[-1] - 0.5 * x[-2]]])
    return np.exp(edges) if log else edges
