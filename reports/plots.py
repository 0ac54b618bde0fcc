"""This module gives the loss of any models, as curves over a grid."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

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


class _Key(Line2D):
    """An empty line stands for each curve in the legend. Through it the axes remember what earlier calls drew."""

    rows: pd.DataFrame  # with the horizontal axis as "x"
    axis: str  # its label
    order: int
    call: str  # the name of the call that drew it, which shows unless that is the only one and has no label
    words: list[str]
    place: int  # of its look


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
        along = [{}] if x in known[name] else [{x: plain(value)} for value in axes[x]]  # a level line
        rows += [
            {"model": name} | dict.fromkeys(axes, np.nan) | row | at for row in table.to_dict("records") for at in along
        ]
    data = labelled(rows, list(axes))
    data.attrs |= {"keys": ["model", *axes], "bounds": table.attrs["bounds"], "notes": notes}
    return data


def _curves(data: pd.DataFrame, names: list[str]) -> Iterator[tuple[int, float, list[str], pd.DataFrame]]:
    """Yield each curve's look by number, how pale it is, the words of its label, and its rows.

    Each curve of a single model has its own look. Of several models each keeps one, and further curves are paler.
    """
    is_several = "model" in data
    for number, (model, own) in enumerate(data.groupby("model", sort=False) if is_several else [("", data)]):
        varying = [name for name in names if own[name].nunique() > 1]
        curves = own.groupby(varying) if varying else [((), own)]
        for k, (key, rows) in enumerate(curves):
            words = [f"{axis_label(data, name)} = {value:g}" for name, value in zip(varying, key, strict=True)]
            yield (number, 0.8 * k / len(curves), [literal(model), *words], rows) if is_several else (k, 0, words, rows)


def _draw(ax: Axes, rows: pd.DataFrame, look: Look) -> None:
    colour = look["color"]
    ax.plot(rows.x, rows.formula, color=colour, **_FORMULA)
    ax.plot(rows.x, rows.exact, color=colour)
    if rows.exact.isna().any():
        ax.plot(rows.x, rows.simulated, color=colour, **_GUIDE)
    for reliable, part in rows.groupby("reliable"):
        face = colour if reliable else "white"
        ax.errorbar(part.x, part.simulated, 1.96 * part.stderr, linestyle="", markerfacecolor=face, **look)


def _has_line(rows: pd.DataFrame, route: str) -> bool:
    return bool(np.isfinite(rows[route]).sum() > 1)


def _finish(ax: Axes, keys: list[_Key]) -> None:
    """Set the labels, the scales and the legend, for all that is on the axes."""
    data = pd.concat([key.rows for key in keys])
    finite = data.simulated[np.isfinite(data.simulated)]
    ax.set(xlabel=" or ".join(dict.fromkeys(key.axis for key in keys)), ylabel="loss")
    ax.set(xscale=axis_scale(data.x), yscale=axis_scale(finite, 5))
    are_several_calls = len({key.call for key in keys}) > 1
    if data.formula.max() > 3 * finite.max():  # near its pole the formula would flatten all else
        ax.set_ylim(finite.min() / 1.5, finite.max() * 2.5)
    elif are_several_calls:
        ax.autoscale(axis="y")
    plain_log_ticks(ax)

    orders = {key.order for key in keys if _has_line(key.rows, "formula")}
    for key in keys:
        words = [key.call if are_several_calls else "", *key.words, f"order {key.order}" if len(orders) > 1 else ""]
        key.set_label(", ".join(dict.fromkeys(filter(None, words))))
    routes: dict[str, Look] = {}
    if orders:
        routes[losses.formula_name(*orders) if len(orders) == 1 else "formula"] = _FORMULA
    if any(_has_line(key.rows, "exact") for key in keys):
        routes["exact"] = {}
    routes["simulated"] = {"marker": "o"} | (_GUIDE if data.exact.isna().any() else {"linestyle": ""})
    if not data.reliable.all():
        routes["error bar unreliable"] = {"marker": "o", "linestyle": "", "markerfacecolor": "white"}
    others = [handle for handle in ax.get_legend_handles_labels()[0] if handle not in keys]
    explained = [Line2D([], [], color="0.3", label=name, **look) for name, look in routes.items()]
    legend_below(ax, handles=[*(key for key in keys if key.get_label()), *others, *explained])


def note_missing_formula(ax: Axes, data: pd.DataFrame) -> None:
    if reason := data.attrs["notes"].get("formula"):
        where = " at some points" if data.formula.notna().any() else ""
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
        options: dict[str, Any] = {"order": check_order(order), "prompts": prompts, "seed": seed}
        if is_several(model):
            data = _table_of_models(by_name(model), task, grid, **options)
        else:
            data = losses.loss_table(model, task, grid, **options)  # type: ignore[arg-type]
        *others, x = data.attrs["keys"]
        keys = [line for line in ax.lines if isinstance(line, _Key)]
        start, calls = max((key.place + 1 for key in keys), default=0), {key.call for key in keys}
        call = "" if is_several(model) else literal(getattr(model, "__name__", model))
        if len(call) > _LONGEST_NAME or call in calls:
            call = f"model {len(calls) + 1}"
        for place, paleness, words, rows in _curves(data, others):
            look = next(looks(start + place))
            look["color"] = tuple(1 - (1 - np.array(colors.to_rgb(look["color"]))) * (1 - paleness))
            key = _Key([], [], **look, **({} if _has_line(rows, "exact") else _GUIDE))
            key.rows, key.axis, key.order = rows.assign(x=rows[x]).sort_values(x), axis_label(data, x), order
            key.call, key.words, key.place = literal(label or "") or call, [literal(label or ""), *words], start + place
            _draw(ax, key.rows, look)
            keys.append(key)
            ax.add_line(key)
        if order > 1:  # many predictors have no formula at all, so only one that was asked for is missed
            note_missing_formula(ax, data)
        _finish(ax, keys)
        return Plot(ax, data)
