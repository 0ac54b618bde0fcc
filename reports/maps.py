"""The loss of any model, and the error of its formula, as maps over two symbols."""

import textwrap
from functools import partial

import numpy as np
import pandas as pd
import sympy as sp
from matplotlib import colors, ticker
from matplotlib.axes import Axes

from montecarlo import sweep
from reports import losses
from reports.cells import labelled
from reports.plots import PROMPTS, note_missing_order
from reports.style import Plot, axis_label, axis_scale, canvas, legend_below, literal, plain_log_ticks
from theory import AnyTask, Predictor, Unsupported, expand, optimize
from theory.losses.expansion import check_order
from theory.models import grid as grids
from theory.models.description import plain, symbols_of
from theory.models.errors import BadInput
from theory.models.grid import Grid
from theory.models.pairs import check_task
from theory.models.predictor import PredictorLike, as_predictor
from theory.models.values import Array

MAX_POINTS = 10**5


def _plane(grid: Grid) -> tuple[list[grids.Point], str, str]:
    points = grids.points(grid, MAX_POINTS)
    varying = [name for name, axis in grids.axes(points).items() if len(axis) > 1]
    if len(varying) != 2:
        raise BadInput(f"grid must vary two symbols, the horizontal one first, but it varies {len(varying)}")
    return points, varying[0], varying[1]


def _rows(points: list[grids.Point]) -> pd.DataFrame:
    return labelled([{name: plain(x) for name, x in point.items()} for point in points], list(points[0]))


def _mesh(ax: Axes, data: pd.DataFrame, x: str, y: str, z: str) -> tuple[pd.Index, pd.Index, np.ma.MaskedArray]:
    table = data.pivot(index=y, columns=x, values=z)
    ax.set(xlabel=axis_label(data, x), ylabel=axis_label(data, y))
    return table.columns, table.index, np.ma.masked_invalid(table.to_numpy(float))


def _add_true_loss(
    data: pd.DataFrame, model: Predictor, task: AnyTask, points: list[grids.Point], prompts: int, seed: int
) -> str:
    """Add the column "exact" if that route answers at every point, or else "simulated". Give its name."""
    try:
        data["exact"] = [losses.exact(*grids.placed(point, [model, task])) for point in points]
    except Unsupported:
        found = sweep(model, task, grids.axes(points), prompts=prompts, seed=seed)
        data["simulated"], data["stderr"], data["reliable"] = found["mean"], found.stderr, found.reliable
        return "simulated"
    return "exact"


def _mark(ax: Axes, rows: pd.DataFrame, x: str, y: str, label: str) -> None:
    if len(rows):
        ax.plot(rows[x], rows[y], "o", color="white", markeredgecolor="black", markeredgewidth=0.4, label=label)


def _lowest(
    data: pd.DataFrame, route: str, model: Predictor, task: AnyTask, names: list[str], order: int
) -> tuple[str, list[float]]:
    """The optimum within the grid's range where `optimize` finds one, or else the best point of the grid."""
    is_optimisable = route == "exact" or (route == "formula" and order == 1)
    if is_optimisable and set(names) <= symbols_of(model).keys() - symbols_of(task).keys():
        bounds = {name: (data[name].min(), data[name].max()) for name in names}
        best, _ = losses.attempted(partial(optimize, over=names, bounds=bounds, exact=route == "exact"), model, task)
        if best is not None:
            return "optimum" if best.attained else "toward the infimum", [float(best.at[name]) for name in names]
    return "least on the grid", [float(data[name][data[route].idxmin()]) for name in names]


def _formula_over(axes: dict[str, Array], order: int, model: Predictor, task: AnyTask) -> tuple[Array, str]:
    """Its values, and why some are missing."""
    loss = expand(model, task, order)
    found = np.ma.filled(loss.evaluate(axes), np.nan)
    reasons = [f"order {order} needs {loss.conditions}"] if np.isnan(found).any() else []
    if order > 1 and (found < 0).any():
        found = np.where(found < 0, np.nan, found)
        reasons.append("where it is negative, D is too small for it")
    return found, "; ".join(reasons)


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
        points, x, y = _plane(grid)
        pair, order = (as_predictor(model), check_task(task)), check_order(order)
        known, data = symbols_of(*pair), _rows(points)
        free = {name: known.get(name, sp.Symbol(name, real=True)) for name in (x, y)}
        settable = grids.settable_names(*pair)  # the rest are a function's arguments, which no formula has
        family = grids.placed({name: value for name, value in (points[0] | free).items() if name in settable}, pair)
        grids.placed(points[0], pair)  # refuses a name that is neither
        axes = {name: data[name].to_numpy() for name in (x, y)}
        found, reason = losses.attempted(partial(_formula_over, axes, order), *family)
        formula, reason = found or (None, reason)
        data.attrs["notes"] = {"formula": reason} if reason else {}
        if formula is not None and np.isfinite(formula).any():
            route, data["formula"] = "formula", formula
        else:
            route = _add_true_loss(data, *pair, points, prompts, seed)
        *mesh, loss = _mesh(ax, data, x, y, route)
        if not loss.count():
            raise BadInput("the loss is infinite at every point of the grid")
        low = max(loss.min(), 1e-12 * loss.max(), 1e-300)
        levels = np.geomspace(low, max(min(loss.max(), 6 * low), 1.001 * low), 13)
        filled = ax.contourf(*mesh, np.maximum(loss, low), levels, norm=colors.LogNorm(), cmap="cividis", extend="max")
        source = losses.formula_name(order) if route == "formula" else route
        ax.figure.colorbar(filled, ax=ax, label=f"loss ({source})", format="%.3g").minorticks_off()
        if route == "simulated":
            _mark(ax, data[~data.reliable], x, y, "unreliable")
        name, at = _lowest(data, route, family[0], family[1], [x, y], order)
        label = f"{name}: {at[0]:.3f}, {at[1]:.3f}"
        ax.plot(*at, "*", color="white", markeredgecolor="black", markeredgewidth=0.5, markersize=9, label=label)
        note_missing_order(ax, data, order)
        legend_below(ax)
        return Plot(ax, data)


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
        points, x, y = _plane(grid)
        pair, data = (as_predictor(model), check_task(task)), _rows(points)
        formula = partial(losses.formula, order=check_order(order))
        formulas, reasons = zip(*(losses.attempted(formula, *grids.placed(p, pair)) for p in points), strict=True)
        data["formula"] = np.array(formulas, float)
        data.attrs["notes"] = {"formula": next(filter(None, reasons))} if any(reasons) else {}
        route = _add_true_loss(data, *pair, points, prompts, seed)
        data["error"] = data[route] / data.formula - 1
        columns, rows, error = _mesh(ax, data, x, y, "error")
        ax.set(xscale=axis_scale(data[x]), yscale=axis_scale(data[y]))
        plain_log_ticks(ax)
        edges = [_edges(centres.to_numpy(float), axis_scale(centres) == "log") for centres in (columns, rows)]
        mesh = ax.pcolormesh(
            *edges, error, cmap="RdBu_r", norm=colors.SymLogNorm(0.01, vmin=-1, vmax=1), rasterized=True
        )
        ticks = [-1, -0.1, -0.01, 0, 0.01, 0.1, 1]
        label = f"{route} / {losses.formula_name(order)} − 1"
        bar = ax.figure.colorbar(mesh, ax=ax, label=label, ticks=ticks, format=ticker.PercentFormatter(1, 0))
        bar.minorticks_off()
        if all(reasons):
            note = literal(f"No formula: {reasons[0]}")
            ax.text(0.5, 0.5, textwrap.fill(note, 32), ha="center", va="center", transform=ax.transAxes)
        else:
            note_missing_order(ax, data, order)
        if route == "simulated":
            is_noise = ~data.reliable | ((data.simulated - data.formula).abs() < 1.96 * data.stderr)
            if len(unsure := data[is_noise & data.formula.notna()]):
                _mark(ax, unsure, x, y, "may be noise")
                legend_below(ax)
        return Plot(ax, data)


def _edges(centres: Array, log: bool) -> Array:
    x = np.log(centres) if log else centres
    edges = np.concatenate([[1.5 * x[0] - 0.5 * x[1]], (x[1:] + x[:-1]) / 2, [1.5 * x[-1] - 0.5 * x[-2]]])
    return np.exp(edges) if log else edges
