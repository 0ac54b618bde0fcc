"""Tables that can be \\input as they are. Their first comment names the packages that they need."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from reports import cells, fitting
from reports.cells import DIGITS, MAX_DIGITS, Column
from reports.escaping import latex_label, latex_source, latex_text
from reports.fitting import PADDING, Block
from reports.typesetting import LINE, SIZE, Phrase
from theory.models import values
from theory.models.errors import BadInput

_UNITS = {"pt": 1, "bp": 72.27 / 72, "pc": 12, "in": 72.27, "cm": 72.27 / 2.54, "mm": 72.27 / 25.4}
# In points: the article class's text in one column and in two, and a height that leaves room for a caption.
_TEXT, _WIDE_TEXT, _HEIGHT = 345, 469, 520
_WAITING = 12  # floats, after which LaTeX is made to place them: it can hold only a few dozen
_NARROWEST, _WIDEST = 144, 2000
_PACKAGES = {
    "amsmath": r"begin\{(?:[pbvV]?matrix|smallmatrix|cases|aligned)\}|text|operatorname|[dt]frac|[dt]?binom|boldsymbol"
    r"|substack|eqref|[lr][vV]ert|i{2,3}nt|(?:over|under)set|implies|dots[a-z]",
    "amssymb": r"mathbb|mathfrak|lesssim|gtrsim|[lg]eqslant|n[lg]eq|varnothing|intercal|triangleq|checkmark|square",
    "bm": "bm",
    "xcolor": "textcolor|color",
    "url": "url",
}


def _points(width: object) -> float:
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*", width) if isinstance(width, str) else None
    if not found or found[2] not in _UNITS:
        raise BadInput(
            f"width must be a length in {', '.join(_UNITS)}, such as '3.25in', got {values.shown(width)}; "
            r"\the\columnwidth in your document prints its column's"
        )
    if not _NARROWEST <= (points := float(found[1]) * _UNITS[found[2]]) <= _WIDEST:
        raise BadInput(f"width must be from {_NARROWEST}pt (2in) to {_WIDEST}pt, got {width}")
    return points


@dataclass(frozen=True)
class Style:
    """See `to_latex`. `headers` gives columns and groups other names."""

    escape: bool = True
    digits: int = DIGITS
    width: str | None = None
    wide: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        values.flag("escape", self.escape), values.flag("wide", self.wide)
        values.whole("digits", self.digits, 1, MAX_DIGITS)
        if self.width is not None:
            _points(self.width)

    @property
    def points(self) -> float:
        return _points(self.width) if self.width is not None else _WIDE_TEXT if self.wide else _TEXT

    def length(self, points: float) -> str:
        """Without a given width, wrapped columns follow that of the page."""
        if self.width is None:
            return rf"{math.floor(1000 * points / self.points) / 1000}\linewidth"
        return f"{math.floor(10 * points) / 10}pt"

    def caption(self, caption: str | None) -> str | None:
        """The user's caption, as LaTeX."""
        if caption is not None and not isinstance(caption, str):
            raise BadInput(f"caption must be text, got {values.shown(caption)}")
        return caption and (latex_text(caption) if self.escape else latex_source("the caption", caption))

    def columns(self, frame: pd.DataFrame) -> list[Column]:
        return cells.with_headers(cells.columns(frame, self.digits, self.escape), self.headers, self.escape)


PLAIN = Style()


def _titles(block: Block, style: Style) -> list[str]:
    """The groups' line, and the rules under it."""
    titles, rules, at = [], [], 1
    for group, span, width in block.spans():
        title, last = Phrase((group,) if group else ()), at + span - 1
        left, right = "@{}" * (at == 1), "@{}" * (last == len(block.strips))
        if title.width <= width:
            titles.append(rf"\multicolumn{{{span}}}{{{left}c{right}}}{{{title.source()}}}")
        else:
            kind = f"{left}p{{{style.length(width)}}}{right}"
            titles.append(rf"\multicolumn{{{span}}}{{{kind}}}{{\centering {title.source(width)}}}")
        rules += [rf"\cmidrule({'l' * (not left)}{'r' * (not right)}){{{at}-{last}}}"] if group else []
        at += span
    return [" & ".join(titles) + r" \\", " ".join(rules)] if rules else []


def _tabular(block: Block, rows: range, style: Style) -> list[str]:
    pairs = list(zip(block.strips, block.rooms, strict=True))

    def line(phrases: Sequence[Phrase]) -> str:
        parts = [
            x.source() if room == math.inf else rf"\ragged{'left' if strip.numeric else 'right'} {x.source(room)}"
            for x, (strip, room) in zip(phrases, pairs, strict=True)
        ]
        return " & ".join(parts) + (r" \\" if block.rooms[-1] == math.inf else r" \tabularnewline")

    kinds = "".join(f"p{{{style.length(room)}}}" if room < math.inf else "lr"[x.numeric] for x, room in pairs)
    space = r" \addlinespace[3pt]" * block.is_tall
    return [
        rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}",
        r"\toprule",
        *_titles(block, style),
        *map(line, block.head),
        r"\midrule",
        *(line([x.cells[k] for x in block.strips]) + space * (k != rows[-1]) for k in rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]


def floats(frame: pd.DataFrame, caption: str | None, label: str | None, style: Style) -> str:
    """The table without its comment. The caption is LaTeX."""
    every, name, lines = style.columns(frame), "table*" if style.wide else "table", []
    label = None if label is None or (isinstance(label, str) and not label) else latex_label(label)
    blocks = fitting.fit(every, min(cells.key_count(frame), len(every)), style.points)
    caption_height = 12 * math.ceil(5 * len(caption or "") / style.points)
    for number, page in enumerate(fitting.pages(blocks, max(_HEIGHT - caption_height, _HEIGHT / 2))):
        lines += [r"\clearpage"] * (number > 0 == number % _WAITING)
        lines += [rf"\begin{{{name}}}[{'tp' if style.wide else 'htbp'}]", r"\centering"]
        if number and (caption or label):
            lines += [r"\addtocounter{table}{-1}", r"\caption[]{(continued)}"]
        elif caption or label:
            lines += [rf"\caption{{{caption or ''}}}", *[rf"\label{{{label}}}"] * bool(label)]
        # Not \footnotesize, which grows with the document's type, and the table with it.
        lines.append(rf"\smallskip\fontsize{{{SIZE}}}{{{LINE}}}\selectfont\setlength{{\tabcolsep}}{{{PADDING}pt}}")
        for k, (block, rows) in enumerate(page):
            lines += [r"\par\medskip"] * bool(k) + _tabular(block, rows, style)
        lines.append(rf"\end{{{name}}}")
    return "\n".join(lines) + "\n"


def with_packages(source: str) -> str:
    needed = [name for name, commands in _PACKAGES.items() if re.search(rf"\\(?:{commands})(?![A-Za-z])", source)]
    return "% Needs " + " ".join(rf"\usepackage{{{name}}}" for name in ["booktabs", *needed]) + f"\n{source}"


def to_latex(
    frame: pd.DataFrame,
    caption: str | None = None,
    label: str | None = None,
    *,
    escape: bool = True,
    digits: int = DIGITS,
    width: str | None = None,
    wide: bool = False,
) -> str:
    r"""A booktabs table in 8 pt type, whose first comment names the packages that it needs.

    SymPy expressions are typeset, in cells and as headers. Strings in cells are always plain text.

    Parameters
    ----------
    frame : DataFrame
        A column whose name ends in "stderr" is shown as the error bar of the column before it. Columns that are
        named "group: name" stand under their group.
    caption, label : str, optional
    escape : bool
        If false, the caption, the headers and the index are LaTeX of your own, and not plain text.
    digits : int
        Significant digits, from 1 to 15. A number with an error bar has the digits that go with its bar.
    width : str, optional
        A length such as "3.25in", "8cm" or "234pt", into which the table is wrapped, split or turned. The default
        is the article class's text: 345pt, or 469pt with `wide`.
    wide : bool
        Make a `table*`, which spans both columns of a page.

    Returns
    -------
    str

    Examples
    --------
    >>> frame = pd.DataFrame({r"$v^\star$": [2.85308], "loss": [0.5], "stderr": [0.02]})
    >>> print(to_latex(frame, r"Best $v^\star$", escape=False, digits=3, width="3.25in"))  # doctest: +ELLIPSIS
    % Needs \usepackage{booktabs}
    ...
    $v^\star$ & loss \\
    \midrule
    $2.85$ & $0.500 \pm 0.020$ \\
    ...
    """
    style = Style(escape, digits, width, wide)
    return with_packages(floats(frame, style.caption(caption), label, style))
