"""One look for all figures: a journal column wide, and safe for colour-blind readers."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing.text import printable

FORMATS = ("pdf", "svg", "png")
COLUMN = 3.4  # inches
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito
_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 1.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "pdf.fonttype": 42,
    "svg.hashsalt": "iclverify",
}

Look = dict[str, Any]  # Matplotlib's keywords for a colour and a marker


class Plot(NamedTuple):
    """What a plot returns. It unpacks as `ax, data`.

    Attributes
    ----------
    ax : Matplotlib axes
        `ax.figure.savefig(path)` saves the figure.
    data : DataFrame
        The numbers that are drawn.

    Examples
    --------
    >>> from reports import plot_loss
    >>> from theory import Task, single_head
    >>> plot = plot_loss(single_head(3), Task(5, 10), {"D": [10, 20]})
    >>> plot.ax.get_ylabel(), plot.data.D.tolist()
    ('loss', [10, 20])
    """

    ax: Axes
    data: pd.DataFrame


def literal(text: object) -> str:
    """Text that Matplotlib shows as it is, and never as mathematics."""
    return printable(text).replace("$", r"\$")


def axis_label(frame: pd.DataFrame, name: str) -> str:
    tex = frame.attrs["math"][name]
    return literal(name) if r"\mbox" in tex else f"${tex}$"


def axis_scale(numbers: pd.Series | pd.Index, span: float = 10) -> str:
    return "log" if numbers.min() > 0 and numbers.max() > span * numbers.min() else "linear"


def looks() -> Iterator[Look]:
    """Markers differ as well as colours."""
    return ({"color": colour, "marker": marker} for colour, marker in zip(cycle(_COLOURS), cycle("os^Dv<>P")))


@contextmanager
def canvas(ax: Axes | None = None) -> Iterator[Axes]:
    """The caller's axes, in the caller's style, or new ones in ours."""
    if ax is None:
        with panels(1) as (own,):
            yield own
    elif isinstance(ax, Axes):
        yield ax
    else:
        raise BadInput(f"ax must be Matplotlib axes, got {values.shown(ax)}")


@contextmanager
def panels(count: int, height: float = 2.7) -> Iterator[list[Axes]]:
    with mpl.rc_context(_SETTINGS):
        figure = Figure(figsize=(COLUMN, height * count), layout="constrained")
        yield list(figure.subplots(count, squeeze=False)[:, 0])


def legend_below(ax: Axes, columns: int = 3, **options: Any) -> None:
    """Outside the axes, where it hides no data."""
    ax.legend(loc="upper center", bbox_to_anchor=(0.45, -0.22), ncols=columns, borderaxespad=0, **options)


def saved(ax: Axes, kind: str) -> bytes:
    buffer, figure = io.BytesIO(), ax.figure
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(values.choice("format", kind, FORMATS))
    assert isinstance(figure, Figure)
    with mpl.rc_context(_SETTINGS):
        figure.savefig(buffer, format=kind, dpi=300, metadata=undated)
    return buffer.getvalue()
