"""Every plot draws a frame: as a curve for each setting, as estimates with their bars, or as a map of cells."""

import re
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from reports.cells import symbol
from reports.style import Plot, canvas, explain, legend, literal, scale

Look = dict[str, Any]  # Matplotlib's keywords for a colour and a marker

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito
_MOST_TICKS = 12


def axis_label(name: str) -> str:
    """Typeset a name if it is a letter, with or without a subscript. A word stays text."""
    tex = symbol(name)
    return literal(name) if re.match(r"\\mbox|\\mathit|[a-z]{2}", tex) else f"${tex}$"


def settings(data: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """Name each row by its words in these columns, and by those of its numbers that vary."""
    varying = [x for x in names if x in data and (data[x].dtype.kind == "O" or data[x].nunique(dropna=False) > 1)]

    def words(row: pd.Series) -> str:
        given = row[varying].dropna().items()
        return ", ".join(literal(x) if isinstance(x, str) else f"{axis_label(name)} = {x:.8g}" for name, x in given)

    return data.apply(words, axis="columns")


def curves(data: pd.DataFrame, by: Sequence[str], start: int = 0) -> Iterator[tuple[str, pd.DataFrame, Look]]:
    """Yield each setting's name, its rows and its look. Markers differ as well as colours."""
    looks = islice(zip(cycle(_COLOURS), cycle("os^Dv<>P")), start, None)
    for (name, rows), (colour, marker) in zip(data.groupby(settings(data, by), sort=False), looks, strict=False):
        yield name, rows, {"color": colour, "marker": marker}


def estimates(ax: Axes, rows: pd.DataFrame, x: str, y: str, look: Look) -> None:
    """Draw simulated means with their 95% error bars. A marker is hollow if its bar is unreliable."""
    for reliable, part in rows.groupby(rows.get("reliable", lambda _: True)):
        face = look["color"] if reliable else "white"
        ax.errorbar(part[x], part[y], 1.96 * part.stderr, linestyle="", markerfacecolor=face, **look)
        if not reliable:
            explain(ax, "error bar unreliable", marker="o", linestyle="", markerfacecolor=face)


def plot_curves(x: str, by: Sequence[str], data: pd.DataFrame, y: str = "loss", **axes: Any) -> Plot:
    """Draw y over x. The keywords are for `Axes.set`.

    Over several seeds, a point is their median and its bar their range. With one seed, a mean has its error bar.
    """
    with canvas() as ax, np.errstate(invalid="ignore"):  # a mean may be infinite
        for name, rows, look in curves(data, by):
            points = rows.groupby(x)
            middle = points[y].median()
            ax.plot(middle, label=name, **look)
            ax.vlines(middle.index, points[y].min(), points[y].max(), look["color"])
            if y != "median" and len(rows) == len(middle):
                estimates(ax, rows, x, y, look)
        scale(ax, "x", data[x]).set(ticks=data[x].unique(), major_formatter="{x:g}", minor_locator=NullLocator())
        scale(ax, "y", data[y], span=1)
        ax.set(**{"xlabel": axis_label(x), "ylabel": y} | axes)
        legend(ax)
    return Plot(ax, data)


def heat_map(ax: Axes, table: pd.DataFrame, label: str, **colours: Any) -> None:
    """Draw a cell for each number. The table's index and columns label the axes."""
    ax.figure.colorbar(ax.imshow(table, aspect="auto", **colours), ax=ax, label=label)
    for axis, names in ((ax.xaxis, table.columns), (ax.yaxis, table.index)):
        places = np.arange(0, len(names), len(names) // _MOST_TICKS + 1)
        axis.set_ticks(places, names[places])
        axis.set_label_text(names.name)
