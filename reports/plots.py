"""Plots of any model. Each takes `ax`, and returns the axes and the data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colors, ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from reports import losses
from reports.cells import labelled
from reports.style import Plot, canvas, legend_below, looks
from theory import expand, optimize
from theory.models import grid as grids
from theory.models import values

MAX_POINTS = 10**5


def _label(frame: pd.DataFrame, name: str) -> str:
    tex = frame.attrs["math"][name]
    return name.replace("$", r"\$") if r"\mbox" in tex else f"${tex}$"


def _scale(numbers: Any, span: float = 10) -> Any:
    return "log" if numbers.min() > 0 and numbers.max() > span * numbers.min() else "linear"


def plot_loss(
    model: Any,
    task: Any,
    grid: Mapping[Any, Any],
    *,
    ax: Axes | None = None,
    prompts: int = 25_000,
    seed: int = 0,
) -> Plot:
    """Formula, exact loss and 95% error bars against the grid's last name, with one curve for each of the rest."""
    with canvas(ax) as ax:
        if not isinstance(grid, Mapping) or not grid:
            raise ValueError(f"grid must give values for at least one symbol, got {values.shown(grid)}")
        data = losses.loss_table(model, task, grid, prompts=prompts, seed=seed)
        *others, x = data.columns[: data.attrs["keys"]]
        others, handles = [name for name in others if data[name].nunique() > 1], []
        for (key, curve), look in zip(data.groupby(others) if others else [((), data)], looks(), strict=False):
            curve, colour = curve.sort_values(x), look["color"]
            ax.plot(curve[x], curve.formula, "--", color=colour, linewidth=0.8)
            ax.plot(curve[x], curve.exact, color=colour)
            for reliable, part in curve.groupby("reliable"):
                face = colour if reliable else "white"
                ax.errorbar(part[x], part.simulated, 1.96 * part.stderr, linestyle="", markerfacecolor=face, **look)
            if label := ", ".join(f"{_label(data, name)} = {value:g}" for name, value in zip(others, key, strict=True)):
                handles.append(Line2D([], [], label=label, **look))
        routes: dict[str, Any] = {"formula": ("--", ""), "exact": ("-", ""), "simulated": ("", "o")}
        handles += [
            Line2D([], [], color="0.3", linestyle=line, marker=marker, label=name)
            for name, (line, marker) in routes.items()
            if data[name].count() > len(data) / 4
        ]
        if not data.reliable.all():
            handles.append(
                Line2D(
                    [],
                    [],
                    color="0.3",
                    linestyle="",
                    marker="o",
                    markerfacecolor="white",
                    label="bar unreliable",
                )
            )
        finite = data.simulated[np.isfinite(data.simulated)]
        ax.set(xlabel=_label(data, x), ylabel="loss", xscale=_scale(data[x]), yscale=_scale(finite, 5))
        if data.formula.max() > 3 * finite.max():  # near its pole the formula would flatten all else
            ax.set_ylim(finite.min() / 1.5, finite.max() * 2.5)
        legend_below(ax, handles=handles)
        return Plot(ax, data)


def _plane(grid: Mapping[Any, Any]) -> tuple[list[grids.Point], str, str]:
    points = grids.points(grid, MAX_POINTS)
    varying = [name for name in points[0] if len({point[name] for point in points}) > 1]
    if len(varying) != 2:
        raise ValueError(f"grid must vary two symbols, the horizontal one first, but it varies {len(varying)}")
    return points, varying[0], varying[1]


def _rows(points: list[grids.Point], **columns: Any) -> pd.DataFrame:
    frame = labelled([{name: grids.plain(x) for name, x in point.items()} for point in points], list(points[0]))
    return frame.assign(**columns)


def _axes(ax: Axes, data: pd.DataFrame, x: str, y: str, z: str) -> tuple[Any, Any, Any]:
    table = data.pivot(index=y, columns=x, values=z)
    if not np.isfinite(table.to_numpy(float)).any():
        raise ValueError("no point of the grid is within the formula's conditions")
    ax.set(xlabel=_label(data, x), ylabel=_label(data, y))
    return table.columns, table.index, np.ma.masked_invalid(table.to_numpy(float))


def plot_landscape(model: Any, task: Any, grid: Mapping[Any, Any], *, ax: Axes | None = None) -> Plot:
    """The first-order loss over two of the model's symbols, with its least value within the grid's range."""
    with canvas(ax) as ax:
        points, x, y = _plane(grid)
        model, task = grids.placed(
            {name: value for name, value in points[0].items() if name not in (x, y)}, [model, task]
        )
        data = _rows(points)
        data["formula"] = expand(model, task).evaluate({name: data[name].to_numpy() for name in (x, y)}).filled(np.nan)
        *mesh, loss = _axes(ax, data, x, y, "formula")
        best = optimize(model, task, [x, y], {name: (data[name].min(), data[name].max()) for name in (x, y)})
        low = max(loss.min(), 1e-12 * loss.max(), 1e-300)
        levels = np.geomspace(low, max(min(loss.max(), 6 * low), 1.001 * low), 13)
        filled = ax.contourf(*mesh, loss, levels, norm=colors.LogNorm(), cmap="cividis", extend="max")
        ax.figure.colorbar(filled, ax=ax, label="loss (formula)", format="%.3g").minorticks_off()
        at = [float(best.at[name]) for name in (x, y)]
        label = f"{'optimum' if best.attained else 'toward the infimum'}: {at[0]:.3f}, {at[1]:.3f}"
        ax.plot(*at, "*", color="white", markeredgecolor="black", markeredgewidth=0.5, markersize=9, label=label)
        legend_below(ax)
        return Plot(ax, data)


def plot_error_map(model: Any, task: Any, grid: Mapping[Any, Any], *, ax: Axes | None = None) -> Plot:
    """The exact loss over the formula, less 1, over two symbols. Blank where there is no formula."""
    with canvas(ax) as ax:
        points, x, y = _plane(grid)
        pairs = [grids.placed(point, [model, task]) for point in points]
        formula = np.array([losses.attempted(losses.formula, *pair)[0] for pair in pairs], float)
        data = _rows(points, formula=formula, exact=[losses.exact(*pair) for pair in pairs])
        data["error"] = data.exact / data.formula - 1
        columns, rows, error = _axes(ax, data, x, y, "error")
        ax.set(xscale=_scale(data[x]), yscale=_scale(data[y]))
        edges = [_edges(centres.to_numpy(float), _scale(centres) == "log") for centres in (columns, rows)]
        mesh = ax.pcolormesh(
            *edges, error, cmap="RdBu_r", norm=colors.SymLogNorm(0.01, vmin=-1, vmax=1), rasterized=True
        )
        ticks = [-1, -0.1, -0.01, 0, 0.01, 0.1, 1]
        bar = ax.figure.colorbar(
            mesh, ax=ax, label="exact / formula − 1", ticks=ticks, format=ticker.PercentFormatter(1, 0)
        )
        bar.minorticks_off()
        return Plot(ax, data)


def _edges(centres: Any, log: bool) -> Any:
    x = np.log(centres) if log else centres
    edges = np.concatenate([[1.5 * x[0] - 0.5 * x[1]], (x[1:] + x[:-1]) / 2, [1.5 * x[-1] - 0.5 * x[-2]]])
    return np.exp(edges) if log else edges
