"""This module gives a DataFrame as columns of cells, ready for any format.

A column named "group: name" stands under its group. Our own frames say more in their `attrs`:

- "math" maps the names of columns, without their groups, to LaTeX headers;
- "keys" lists the columns that say which row this is;
- "hidden" lists the columns that only CSV and JSON hold;
- "appendix" is Markdown that follows the table in that format;
- "bounds" maps a column to the one that bounds its error, which is not shown but limits its digits.
"""

import numbers
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
import sympy as sp

from montecarlo.estimate import with_error
from reports.escaping import is_balanced, latex_source, latex_symbol
from reports.markup import Math, Source, Text
from theory.models import values
from theory.plumbing import digits
from theory.printing import layout, printers
from theory.printing.formula import Formula

DIGITS, MAX_DIGITS = 4, 15
_ESTIMATES = ("simulated", "mean", "loss")  # a column named only "stderr" belongs to one of these
FIELDS = {
    "noise_std": r"\sigma",
    "prior_mean": r"\|\theta_0\|",
    "prior_scale": r"\sigma_\theta",
    "local_std": r"\sigma_x",
}


@dataclass(frozen=True)
class Cell:
    text: str
    parts: Text  # the same, typeset


def plain(text: str) -> Cell:
    return Cell(text, [text])


@dataclass(frozen=True)
class Column:
    title: Cell  # of its group, if it has one
    header: Cell
    cells: list[Cell]
    numeric: bool

    @property
    def name(self) -> str:
        return _joined(self.title, self.header)


def formula_cell(formula: sp.Basic | Formula) -> Cell:
    whole = formula.restored() if isinstance(formula, Formula) else formula
    names = {x: latex_symbol(x.name) for x in whole.free_symbols}
    if not isinstance(formula, Formula):
        return Cell(printers.text(formula), [Math(printers.latex(formula, names))])
    paragraphs = layout.latex_paragraphs(formula, names=names)
    return Cell(str(formula), [Math(r",\ ".join(" ".join(x) for x in paragraphs))])


def _number(value: float, stderr: Any, bound: Any, as_typed: bool, count: int) -> str:
    if pd.notna(stderr):
        return with_error(float(value), float(stderr))
    if pd.notna(bound) and digits.significant(value, bound, count) < count:
        return digits.with_bound(value, bound, count)
    if isinstance(value, numbers.Integral):
        return str(value)
    value = float(value) + 0.0  # which has no negative zero
    return f"{value:.{max(10, count)}g}" if as_typed else f"{value:#.{count}g}".replace(".e", "e").rstrip(".")


def _cell(value: Any, stderr: Any, bound: Any, as_typed: bool, count: int) -> Cell:
    if isinstance(value, Cell):
        return value
    if pd.isna(value) is True:
        return plain("–")
    if isinstance(value, bool | np.bool_):
        return plain("yes" if value else "no")
    if isinstance(value, numbers.Real | sp.Float) and not isinstance(value, sp.Rational):
        text = _number(value, stderr, bound, as_typed, count)  # type: ignore[arg-type]
        return Cell(text, [Math(layout.latex_number(text))])
    if isinstance(value, sp.Basic | sp.MatrixBase):
        return formula_cell(value.xreplace({x: sp.Float(x, count) for x in value.atoms(sp.Float)}))
    return formula_cell(value) if isinstance(value, Formula) else plain(str(value))


def _shown_levels(frame: pd.DataFrame) -> int:
    """An index is shown unless it only counts the rows: from 0 on, or in a choice of rows that have their keys."""
    index, keys = frame.index, frame.attrs.get("keys")
    has_keys = keys and set(keys) <= set(frame) and index.dtype.kind == "i"
    is_count = index.names == [None] and (has_keys or index.equals(pd.RangeIndex(len(index))))
    return 0 if is_count else index.nlevels


def _label(name: object, escape: bool) -> Cell:
    """Without a backslash or a dollar sign a header is text in any case, as a name such as noise_std has to be."""
    if isinstance(name, sp.Basic):
        return formula_cell(name)
    text = str(name)
    if not escape and re.search(r"[\\$]", text):
        return Cell(text, [Source(latex_source("a header", text))])
    return plain(text)


def _heading(name: object, escape: bool) -> tuple[Cell, Cell]:
    """Return a column's group and its header."""
    groups: list[Any] = []
    if isinstance(name, tuple):
        *groups, name = [x for x in name if str(x)] or [""]
    elif isinstance(name, str) and (escape or is_balanced(name.rpartition(": ")[2])):
        *groups, name = name.split(": ")
    return _label(": ".join(map(str, groups)), escape), _label(name, escape)


def _joined(title: Cell, header: Cell) -> str:
    return ": ".join(filter(None, [title.text, header.text]))


def _error_columns(names: Collection[str]) -> dict[str, str]:
    """Match these numeric columns with their standard errors, by name and never by position."""
    found = {}
    for name in names:
        if stem := re.fullmatch(r"(.*?)[_: ]*stderr", name):
            owners = {stem[1], *(name.removesuffix("stderr") + x for x in _ESTIMATES)} & set(names)
            if len(owners) == 1:
                found[owners.pop()] = name
    return found


def columns(frame: pd.DataFrame, count: int = DIGITS, escape: bool = True) -> list[Column]:
    """Format a frame's cells, with `count` digits. Without `escape`, the names of columns and rows are LaTeX."""
    if not isinstance(frame, pd.DataFrame) or frame.columns.empty:
        raise values.wrong("frame", "a DataFrame with columns", frame)
    levels, attrs = _shown_levels(frame), frame.attrs
    is_summary = {"count", "std"} <= set(frame.index)  # a statistic of errors is not the error of that statistic
    if frame.columns.name:  # the headers of a pivoted frame are values of this
        frame = pd.concat({frame.columns.name: frame}, axis="columns")
    if levels:
        frame = frame.reset_index(allow_duplicates=True, names=["" if x is None else x for x in frame.index.names])
    measured: dict[Any, pd.Series] = {
        _joined(*_heading(name, escape)): series for name, series in frame.select_dtypes("number").items()
    }
    errors, bounds = ({}, {}) if is_summary else (_error_columns(measured), attrs.get("bounds", {}))
    found = []
    for k, (label, series) in enumerate(frame.items()):
        title, header = _heading(label, escape)
        if (name := _joined(title, header)) in (*errors.values(), *bounds.values(), *attrs.get("hidden", ())):
            continue
        numeric = series.dtype.kind in "iuf"
        is_short = numeric and all(float(f"{x:.{count}g}") == x for x in series.dropna())
        as_typed = is_short or k < levels or name in attrs.get("keys", ())  # as a grid's values were
        beside = (measured.get(x.get(name), repeat(None)) for x in (errors, bounds))
        cells = [
            _label(x, escape) if k < levels and isinstance(x, str) else _cell(x, stderr, bound, as_typed, count)
            for x, stderr, bound in zip(series, *beside, strict=False)
        ]
        if tex := attrs.get("math", {}).get(header.text):
            header = Cell(header.text, [Math(tex)])
        found.append(Column(title, header, cells, numeric))
    return found


def with_headers(every: list[Column], headers: Mapping[str, str], escape: bool) -> list[Column]:
    """Give columns or groups new names. "v" stands for each group's v, and "one head: v" for one."""
    known = {name for x in every for name in (x.name, x.header.text, x.title.text) if name}
    values.require_known("header", headers, known)

    def renamed(cell: Cell, *names: str) -> Cell:
        return next((_label(headers[name], escape) for name in (*names, cell.text) if name in headers), cell)

    return [replace(x, title=renamed(x.title), header=renamed(x.header, x.name)) for x in every]


def symbol(name: str) -> str:
    """Return the LaTeX for a name in a grid, which is a field's or a symbol's."""
    return FIELDS.get(name) or latex_symbol(name)


def labelled(rows: list[dict[str, Any]] | pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Make a frame whose first columns are the symbols `keys`."""
    frame = pd.DataFrame(rows)
    frame.attrs = {"keys": keys, "math": {key: symbol(key) for key in keys}}
    return frame
