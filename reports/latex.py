"""These tables can be \\input as they are. Their first comment names the packages that they need."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from reports import cells, fitting, prose
from reports.cells import DIGITS, MAX_DIGITS, Column
from reports.escaping import latex_label, latex_source, latex_text
from theory.models import values
from theory.models.errors import BadInput
from theory.printing import lines

_UNITS = {"pt": 1, "bp": 72.27 / 72, "pc": 12, "in": 72.27, "cm": 72.27 / 2.54, "mm": 72.27 / 25.4}
# In points: the article class's text in one column and in two, and a height that leaves room for a caption.
_TEXT, _WIDE_TEXT, _HEIGHT = 345, 469, 520
_PER_LETTER = 60  # square points that a letter of a caption takes
_WAITING = 12  # floats, after which LaTeX is made to place them: it can hold only a few dozen
_CONTINUED = r"\addtocounter{table}{-1}\caption[]{(continued)}"
_NARROWEST, _WIDEST = 144, 2000
_PACKAGES = {
    "amsmath": r"begin\{(?:[pbvV]?matrix|smallmatrix|cases|aligned)\}|text|operatorname|[dt]frac|[dt]?binom|boldsymbol"
    r"|substack|eqref|[lr][vV]ert|i{2,3}nt|(?:over|under)set|implies|dots[a-z]",
    "amssymb": r"mathbb|mathfrak|lesssim|gtrsim|[lg]eqslant|n[lg]eq|varnothing|intercal|triangleq|checkmark|square",
    "bm": "bm",
    "xcolor": "textcolor|color",
    "url": "url",
}


@dataclass(frozen=True)
class Style:
    """These are the options of `to_latex`, and `headers` gives columns and groups other names."""

    escape: bool = True
    digits: int = DIGITS
    width: str | None = None
    wide: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        values.flag("escape", self.escape)
        values.flag("wide", self.wide)
        values.whole("digits", self.digits, 1, MAX_DIGITS)
        if not _NARROWEST <= self.points <= _WIDEST:
            raise BadInput(
                f"width must be a length from {_NARROWEST}pt (2in) to {_WIDEST}pt, such as '3.25in' or '8cm', "
                rf"got {values.shown(self.width)}; \the\columnwidth in your document prints its column's"
            )

    @property
    def points(self) -> float:
        """Return the width in points, or 0 if it is no length."""
        if self.width is None:
            return _WIDE_TEXT if self.wide else _TEXT
        found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*", str(self.width))
        return float(found[1]) * _UNITS.get(found[2], 0) if found else 0

    def caption(self, caption: str | None) -> str | None:
        """Return the user's caption as LaTeX."""
        if caption is not None and not isinstance(caption, str):
            raise values.wrong("caption", "text", caption)
        return caption and (latex_text(caption) if self.escape else latex_source("the caption", caption))

    def columns(self, frame: pd.DataFrame) -> list[Column]:
        return cells.with_headers(cells.columns(frame, self.digits, self.escape), self.headers, self.escape)


PLAIN = Style()


def floats(frame: pd.DataFrame, caption: str | None, label: str | None, style: Style) -> str:
    """Set a table, without the comment that names its packages. The caption is LaTeX.

    A float cannot break, so a long table goes on in further ones.
    """
    name, place = ("table*", "tp") if style.wide else ("table", "htbp")
    mark = "" if label is None else rf"\label{{{latex_label(label)}}}"
    height = max(_HEIGHT - _PER_LETTER * len(caption or "") / style.points, _HEIGHT / 2)
    tabulars, found = fitting.tabulars(style.columns(frame), style.points, height), []
    for number, page in enumerate(lines.packed(tabulars, lambda x: x.height, height)):
        if number and number % _WAITING == 0:
            found.append(r"\clearpage")
        found += [rf"\begin{{{name}}}[{place}]", r"\centering"]
        if caption or mark:
            found.append(_CONTINUED if number else rf"\caption{{{caption or ''}}}{mark}")
        body = "\n\\par\\medskip\n".join(x.source for x in page)
        found += [rf"\smallskip{fitting.TYPE}", body, rf"\end{{{name}}}"]
    return "\n".join(found) + "\n"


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
    r"""Make a booktabs table in 8 pt type, whose first comment names the packages that it needs.

    SymPy expressions are typeset, in cells and as headers. Strings in cells are always plain text.

    Parameters
    ----------
    frame : DataFrame
        A column "x_stderr" is shown as the error bar of "x". One named "stderr" is that of "simulated", "mean" or
        "loss". Columns that are named "group: name" stand under their group.
    caption, label : str, optional
        The table of `optimal_table` has a caption of its own, which `caption=""` leaves out.
    escape : bool
        If false, the caption, the headers and the index are LaTeX of your own, and not plain text.
    digits : int
        Significant digits, from 1 to 15. A number with an error bar has the digits that go with its bar.
    width : str, optional
        A length such as "3.25in", "8cm" or "234pt", into which the table is wrapped or split. The default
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
    own = prose.to_latex(getattr(frame, "attrs", {}).get("caption", ""))
    return with_packages(floats(frame, own if caption is None else style.caption(caption), label, style))
