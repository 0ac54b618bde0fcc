"""The loss of any models, as curves over a grid."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from montecarlo import limits
from reports import losses
from reports.cells import labelled
from reports.named import Models, by_name, is_several, names_by_model
from reports.style import Look, Plot, axis_label, axis_scale, canvas, legend_below, literal, looks, plain_log_ticks
from theory import AnyTask, Predictor
from theory.losses.expansion import check_order
from theory.models import grid as grids
from theory.models import values
from theory.models.description import plain
from theory.models.errors import BadInput
from theory.models.grid import Grid

PROMPTS = 25_000
_LONGEST_NAME = 50  # characters that fit a column
_FORMULA: Look = {"linestyle": "--", "linewidth": 0.8}
_GUIDE: Look = {"linestyle": ":", "linewidth": 0.7}  # joins simulated points that have no exact loss

Curve = tuple[str, pd.DataFrame, Look]  # its label, rows and look


@dataclass(frozen=True, eq=False)
class _Call:
    """What one call of `plot_loss` drew."""

    label: str | None
    x: str  # the name along the horizontal axis
    facts: dict[str, str]  # its model, its task and its fixed values, which tell it from other calls
    curves: list[Curve]
    looks_used: int
    is_several: bool
    order: int


class _Key(Line2D):
    """An empty line that stands for a curve in the legend. Through it the axes remember their earlier calls."""

    call: _Call


def _table_of_models(
    models: Mapping[str, Predictor], task: AnyTask, grid: Grid, order: int, prompts: int, seed: int
) -> pd.DataFrame:
    """Each model's loss table, over those names of the grid that it or the task has."""
    axes = grids.axes(grids.points(grid, limits.GRID))
    if "model" in axes:
        raise BadInput("the symbol 'model' has the name of a result column; rename it")
    known = names_by_model(models, task, axes)
    x, rows = list(axes)[-1], []
    notes: dict[str, str] = {}
    for name, model in models.items():
        own = {key: axes[key] for key in known[name]}
        try:
            table = losses.loss_table(model, task, own, order=order, prompts=prompts, seed=seed)
        except BadInput as error:
            raise type(error)(f"for the model {values.shown(name)}: {error}") from None
        notes |= {route: f"for {name}, {why}" for route, why in table.attrs["notes"].items()}
        for row in table.to_dict("records"):
            along = [{}] if x in own else [{x: plain(value)} for value in axes[x]]  # a level line
            rows += [{"model": name} | dict.fromkeys(axes, np.nan) | row | place for place in along]
    data = labelled(rows, list(axes))
    data.attrs |= {"keys": 1 + len(axes), "bounds": table.attrs["bounds"], "notes": notes}
    return data


def _curves(data: pd.DataFrame, names: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows for each value of those names that vary, with a label."""
    varying = [name for name in names if data[name].nunique() > 1]
    for key, rows in data.groupby(varying) if varying else [((), data)]:
        yield ", ".join(f"{axis_label(data, name)} = {value:g}" for name, value in zip(varying, key, strict=True)), rows


def _curves_by_model(data: pd.DataFrame, names: list[str], start: int) -> Iterator[Curve]:
    """A model keeps its marker and its colour, which is paler for each further curve."""
    for (model, rows), look in zip(data.groupby("model", sort=False), looks(start), strict=False):
        rows.attrs = data.attrs
        curves = list(_curves(rows, names))
        for k, (label, curve) in enumerate(curves):
            colour = 1 - (1 - np.array(colors.to_rgb(look["color"]))) * (1 - 0.8 * k / len(curves))
            yield ", ".join(filter(None, [literal(model), label])), curve, look | {"color": tuple(colour)}


def _draw(ax: Axes, x: str, rows: pd.DataFrame, look: Look) -> None:
    rows, colour = rows.sort_values(x), look["color"]
    ax.plot(rows[x], rows.formula, color=colour, **_FORMULA)
    ax.plot(rows[x], rows.exact, color=colour)
    if rows.exact.isna().any():
        ax.plot(rows[x], rows.simulated, color=colour, **_GUIDE)
    for reliable, part in rows.groupby("reliable"):
        face = colour if reliable else "white"
        ax.errorbar(part[x], part.simulated, 1.96 * part.stderr, linestyle="", markerfacecolor=face, **look)


def _has_line(rows: pd.DataFrame, route: str) -> bool:
    return bool(np.isfinite(rows[route]).sum() > 1)


def _formula_orders(calls: list[_Call]) -> set[int]:
    return {call.order for call in calls if any(_has_line(rows, "formula") for _, rows, _ in call.curves)}


def _route_handles(calls: list[_Call]) -> list[Line2D]:
    """What each kind of line and marker on the axes stands for."""
    tables, orders = [rows for call in calls for _, rows, _ in call.curves], _formula_orders(calls)
    shown: dict[str, Look] = {}
    if orders:
        shown[losses.formula_name(*orders) if len(orders) == 1 else "formula"] = _FORMULA
    if any(_has_line(rows, "exact") for rows in tables):
        shown["exact"] = {}
    is_joined = any(rows.exact.isna().any() for rows in tables)
    shown["simulated"] = {"marker": "o"} | (_GUIDE if is_joined else {"linestyle": ""})
    if not all(rows.reliable.all() for rows in tables):
        shown["error bar unreliable"] = {"marker": "o", "linestyle": "", "markerfacecolor": "white"}
    return [Line2D([], [], color="0.3", label=name, **look) for name, look in shown.items()]


def _names(calls: list[_Call]) -> list[str]:
    """A call without a label is named by what sets it apart, or by its number if that is too much to say."""
    unnamed = [x for x in calls if x.label is None and not x.is_several] if len(calls) > 1 else []
    orders = {x: f"order {x.order}" for x in calls} if len(_formula_orders(calls)) > 1 else {}
    keys = dict.fromkeys(key for x in unnamed for key in x.facts)
    differing = [key for key in keys if len({x.facts.get(key) for x in unnamed}) > 1] or ["model"]
    said = {x: ", ".join(x.facts[key] for key in differing if key in x.facts) for x in unnamed}
    is_ambiguous = len({(name, orders.get(x)) for x, name in said.items()}) < len(said)
    if is_ambiguous or not all(0 < len(x) <= _LONGEST_NAME for x in said.values()):
        said = {x: f"model {k}" for k, x in enumerate(calls, 1) if x in said}
    return [", ".join(filter(None, [said.get(x, literal(x.label or "")), orders.get(x)])) for x in calls]


def _finish(ax: Axes, calls: list[_Call]) -> None:
    """The labels, the scales and the legend, for all that is on the axes."""
    tables = [(call.x, rows) for call in calls for _, rows, _ in call.curves]
    data = pd.concat([rows[["formula", "simulated"]].assign(x=rows[x]) for x, rows in tables])
    finite = data.simulated[np.isfinite(data.simulated)]
    ax.set(xlabel=" or ".join(dict.fromkeys(axis_label(rows, x) for x, rows in tables)), ylabel="loss")
    ax.set(xscale=axis_scale(data.x), yscale=axis_scale(finite, 5))
    if data.formula.max() > 3 * finite.max():  # near its pole the formula would flatten all else
        ax.set_ylim(finite.min() / 1.5, finite.max() * 2.5)
    elif len(calls) > 1:
        ax.autoscale(axis="y")
    plain_log_ticks(ax)
    keys = [line for line in ax.lines if isinstance(line, _Key)]
    for call, name in zip(calls, _names(calls), strict=True):
        for key, (label, _, _) in zip((key for key in keys if key.call is call), call.curves, strict=False):
            key.set_label(", ".join(filter(None, [name, label])))
    others = [handle for handle in ax.get_legend_handles_labels()[0] if not isinstance(handle, _Key)]
    legend_below(ax, handles=[*(key for key in keys if key.get_label()), *others, *_route_handles(calls)])


def note_missing_order(ax: Axes, data: pd.DataFrame, order: int) -> None:
    """Many predictors have no formula at all, so only one that was asked for by its order is missed."""
    if order > 1 and (reason := data.attrs["notes"].get("formula")):
        where = " at some points" if "formula" in data and data.formula.notna().any() else ""
        note = textwrap.fill(literal(f"No formula{where}: {reason}"), 60)
        ax.set_title(note, loc="left", fontsize="x-small")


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
        Each gets its own colour and marker. Names are plain text.
    task : task
    grid : dict
        Values for symbols, fields or a function's further arguments. The last name is the horizontal axis, and the
        others give one curve for each value. A model ignores the names that only other models have.
    label : str, optional
        The name in the legend, as plain text. With several models it stands before each one's name.
    order : int
        Of the formula, as for `expand`. The legend names any order but the first, and the plot says why one is missing.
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
        if label is not None and not isinstance(label, str):
            raise BadInput(f"label must be text, got {values.shown(label)}")
        models, order = by_name(model), check_order(order)
        calls = list(dict.fromkeys(line.call for line in ax.lines if isinstance(line, _Key)))
        start = sum(call.looks_used for call in calls)
        if is_several(model):
            data = _table_of_models(models, task, grid, order, prompts, seed)
            _, *others, x = data.columns[: data.attrs["keys"]]
            curves = list(_curves_by_model(data, others, start))
            call = _Call(label, x, {}, curves, len(models), is_several=True, order=order)
        else:
            data = losses.loss_table(models["model 1"], task, grid, order=order, prompts=prompts, seed=seed)
            *others, x = data.columns[: data.attrs["keys"]]
            curves = [(*curve, look) for curve, look in zip(_curves(data, others), looks(start), strict=False)]
            facts = {"model": literal(getattr(model, "__name__", model)), "task": literal(task)}
            facts |= {f"at {k}": f"{axis_label(data, k)} = {data[k][0]:g}" for k in others if data[k].nunique() == 1}
            call = _Call(label, x, facts, curves, len(curves), is_several=False, order=order)
        for _, rows, look in curves:
            _draw(ax, x, rows, look)
            key = _Key([], [], **look, **({} if _has_line(rows, "exact") else _GUIDE))
            key.call = call
            ax.add_line(key)
        note_missing_order(ax, data, order)
        _finish(ax, [*calls, call])
        return Plot(ax, data)
