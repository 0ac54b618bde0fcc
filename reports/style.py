"""This module holds one look for all figures: a journal column wide, and safe for colour-blind readers."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
from matplotlib import patheffects, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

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
    "svg.hashsalt": "iclverify",
}
_TRUE_TYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}  # Matplotlib's default is Type 3, which conferences refuse

Look = dict[str, Any]  # Matplotlib's keywords for a colour and a marker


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

    bare_height: float


def literal(text: object) -> str:
    """Escape a text, so that Matplotlib shows it as it is, and never as mathematics."""
    return printable(text).replace("$", r"\$")


def axis_label(frame: pd.DataFrame, name: str) -> str:
    tex = frame.attrs["math"][name]
    return literal(name) if r"\mbox" in tex else f"${tex}$"


def axis_scale(numbers: pd.Series | pd.Index, span: float = 10) -> str:
    return "log" if numbers.min() > 0 and numbers.max() > span * numbers.min() else "linear"


class _PlainOnShortAxes(ticker.LogFormatterSciNotation):
    """This writes 0.02, 0.05 and 0.1, where Matplotlib would give a single label, or 6×10⁻²."""

    def __init__(self, axis: Axis, *, is_minor: bool) -> None:
        super().__init__()
        self._axis, self._is_minor = axis, is_minor

    def __call__(self, x: float, pos: int | None = None) -> str:
        low, high = sorted(self._axis.get_view_interval())
        if not 1e-4 < low < high < 1e5:
            return super().__call__(x, pos)
        leading = "3" if isinstance(self._axis, XAxis) and high > 30 * low else "25"  # side by side they need more room
        is_crowded = high > 100 * low or (high > 4 * low and f"{x:e}"[0] not in leading)
        return "" if self._is_minor and is_crowded else f"{x:g}"


def plain_log_ticks(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log":
            axis.set_major_formatter(_PlainOnShortAxes(axis, is_minor=False))
            axis.set_minor_formatter(_PlainOnShortAxes(axis, is_minor=True))


def looks(start: int = 0) -> Iterator[Look]:
    """Markers differ as well as colours."""
    pairs = islice(zip(cycle(_COLOURS), cycle("os^Dv<>P")), start, None)
    return ({"color": colour, "marker": marker} for colour, marker in pairs)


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


def _whole_figure(ax: Axes) -> Figure:
    figure = ax.figure.figure  # that of a subfigure too
    assert isinstance(figure, Figure)
    return figure


def _avoid_type_3(figure: Figure, settings: Any) -> None:
    """Matplotlib picks the type of font as it saves. So this figure's `savefig` picks, and nothing global changes."""
    vars(figure).setdefault("savefig", partial(_savefig, figure, settings))


@contextmanager
def canvas(ax: Axes | None = None) -> Iterator[Axes]:
    """Give the caller's axes in the caller's style, or new ones in ours."""
    if ax is None:
        with panels(1) as (own,):
            yield own
    elif isinstance(ax, Axes):
        _avoid_type_3(_whole_figure(ax), {})
        with mpl.rc_context(_SETTINGS if isinstance(ax.figure, _Column) else {}):
            yield ax
    else:
        raise BadInput(f"ax must be Matplotlib axes, got {values.shown(ax)}")


@contextmanager
def panels(count: int, height: float = 2.3) -> Iterator[list[Axes]]:
    """The height is in inches, of each panel without a legend."""
    with mpl.rc_context(_SETTINGS):
        figure = _Column(figsize=(COLUMN, height * count), layout="constrained")
        figure.bare_height = height * count
        _avoid_type_3(figure, _SETTINGS)
        yield list(figure.subplots(count, squeeze=False)[:, 0])


def _points(size: str) -> float:
    return FontProperties(size=mpl.rcParams[size]).get_size_in_points()  # type: ignore[index]


def legend_below(ax: Axes, columns: int = 3, **options: Any) -> None:
    """Put the legend under the axes, where it hides no data, or inside if the figure would not make room there."""
    figure = _whole_figure(ax)
    if figure.get_layout_engine() is None:
        ax.legend(**options)
        return
    drop = 1.25 * (_points("xtick.labelsize") + ax.xaxis.label.get_fontproperties().get_size_in_points()) + 13
    anchor = ax.transAxes + ScaledTranslation(0, -drop / 72, figure.dpi_scale_trans)
    options |= {"loc": "upper center", "bbox_to_anchor": (0.45, 0), "bbox_transform": anchor, "borderaxespad": 0}
    for count in range(columns, 0, -1):
        size = ax.legend(ncols=count, **options).get_window_extent()
        if size.width < 1.1 * ax.get_position(original=True).width * figure.bbox.width:
            break
    if isinstance(figure, _Column):
        figure.set_figheight(figure.bare_height + size.height / figure.dpi)


def saved(ax: Axes, kind: str) -> bytes:
    buffer = io.BytesIO()
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(values.choice("format", kind, FORMATS))
    _whole_figure(ax).savefig(buffer, format=kind, dpi=300, metadata=undated)
    return buffer.getvalue()
