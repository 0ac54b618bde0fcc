"""This module holds one look for all figures: a journal column wide, and safe for colour-blind readers."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from theory.models import values
from theory.plumbing.text import printable

FORMATS = ("pdf", "svg", "png")
COLUMN, _HEIGHT = 3.4, 2.3  # inches, of a plot without its legend
_UNDER_AXES = 0.38  # inches, for the ticks and the label
_LETTERS = 56  # that fit on a line of the legend, where a key takes the room of six
_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 1.6,
    "axes.formatter.min_exponent": 4,  # 0.02, and not 2×10⁻²
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "svg.hashsalt": "iclverify",
}
_TRUE_TYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}  # Matplotlib's default is Type 3, which conferences refuse


class Plot(NamedTuple):
    """Every plot returns its axes and its data. It unpacks as `ax, data`.

    Attributes
    ----------
    ax : Matplotlib axes
        `ax.figure.savefig(path)` saves the figure, without Type 3 fonts.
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


class _Column(Figure):
    """A figure of ours grows by the height of its legend."""


class _Explanation(Line2D):
    """This line is drawn only in the legend."""


def literal(text: object) -> str:
    """Escape a text, so that Matplotlib neither reads it as mathematics nor hides it for a leading underscore."""
    return re.sub("^_", " _", printable(text).replace("$", r"\$"))


def scale(ax: Axes, name: str, numbers: ArrayLike, span: float = 10) -> Axis:
    """Make the axis "x" or "y" logarithmic if the numbers are positive, and the largest is `span` times the least."""
    finite = np.ma.masked_invalid(numbers)
    ax.set(**{f"{name}scale": "log" if 0 < span * finite.min() < finite.max() else "linear"})
    return getattr(ax, f"{name}axis")


def _savefig(figure: Figure, settings: Any, fname: Any, **options: Any) -> None:
    if not isinstance(fname, PdfPages):
        with mpl.rc_context(settings | _TRUE_TYPE):
            return type(figure).savefig(figure, fname, **options)
    # Such a file embeds its fonts when it is closed, by the settings of that moment. So the letters become outlines.
    figure.draw_without_rendering()  # which makes the ticks
    texts = [x for x in figure.findobj(Text) if not x.get_path_effects() and mpl.rcParams["pdf.fonttype"] == 3]
    for text in texts:
        text.set_path_effects([patheffects.Normal()])
    try:
        return type(figure).savefig(figure, fname, **options)  # type: ignore[arg-type]
    finally:
        for text in texts:
            text.set_path_effects([])


@contextmanager
def canvas(ax: Axes | None = None, rows: int = 1) -> Iterator[Axes]:
    """Give the caller's axes in the caller's style, or in ours the first axes of a new figure with that many rows."""
    if ax is not None and not isinstance(ax, Axes):
        raise values.wrong("ax", "Matplotlib axes", ax)
    settings = _SETTINGS if ax is None or isinstance(ax.figure, _Column) else {}
    with mpl.rc_context(settings):
        if ax is None:
            ax = _Column(figsize=(COLUMN, _HEIGHT * rows), layout="constrained").subplots(rows, squeeze=False)[0, 0]
        # Matplotlib picks the type of font as it saves. So this figure's `savefig` picks, and nothing global changes.
        figure = ax.figure.figure  # the whole one, if the axes are in a part of it
        vars(figure).setdefault("savefig", partial(_savefig, figure, settings))
        yield ax


def explain(ax: Axes, label: str, **look: Any) -> None:
    """Say once in the legend, in grey, what a kind of line or marker stands for."""
    if label not in ax.get_legend_handles_labels()[1]:
        ax.add_line(_Explanation([], [], color="0.3", label=label, **look))


def legend(ax: Axes) -> None:
    """List the curves, and then the explanations. In a figure of ours they stand under the axes, and hide no data."""
    figure, handles = ax.figure, sorted(ax.get_legend_handles_labels()[0], key=lambda x: isinstance(x, _Explanation))
    if handles and isinstance(figure, _Column):
        below = ax.transAxes + ScaledTranslation(0, -_UNDER_AXES, figure.dpi_scale_trans)
        count = max(1, _LETTERS // max(len(str(x.get_label())) + 6 for x in handles))
        box = ax.legend(
            handles=handles, ncols=count, loc="upper center", bbox_to_anchor=(0.45, 0), bbox_transform=below
        )
        figure.set_figheight(_HEIGHT + box.get_window_extent().height / figure.dpi)
    elif handles:
        ax.legend(handles=handles)


def saved(ax: Axes, kind: str) -> bytes:
    buffer = io.BytesIO()
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
    ax.figure.figure.savefig(buffer, format=kind, dpi=300, metadata=undated)
    return buffer.getvalue()
