"""This module gives a DataFrame as columns of cells, ready for any format.

A column named "group: name" stands under its group. Our own frames say more in their `attrs`:

- "math" maps the names of columns to LaTeX headers;
- "keys" counts the leading columns that say which row this is;
- "columns" has the names that were counted, since attrs outlive a user's choice of columns;
- "hidden" lists the columns that only CSV and JSON hold;
- "titles" is false if the groups' titles say nothing, as for a single model without a name;
- "bounds" maps a column to the one that bounds its error, which is not shown but limits its digits.
"""

import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import sympy as sp

from montecarlo.estimate import with_error
from reports.escaping import is_balanced, latex_source, latex_symbol
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing import digits
from theory.printing import layout, lines, printers
from theory.printing.formula import Formula

DIGITS, MAX_DIGITS = 4, 15
MISSING = "–"
_ESTIMATES = ("simulated", "mean", "loss")  # a column named only "stderr" belongs to one of these
_FIELDS = {
    "noise_std": r"\sigma",
    "prior_mean": r"\|\theta_0\|",
    "prior_scale": r"\sigma_\theta",
    "local_std": r"\sigma_x",
}


@dataclass(frozen=True)
class Cell:
    text: str
    math: tuple[str, ...] = ()  # LaTeX, in pieces between which a line may break
    source: str = ""  # LaTeX for text with mathematics in it


@dataclass(frozen=True)
class Column:
    title: Cell | None  # of its group
    header: Cell
    cells: list[Cell]
    numeric: bool

    @property
    def group(self) -> str:
        return self.title.text if self.title else ""

    @property
    def name(self) -> str:
        return f"{self.group}: {self.header.text}" if self.group else self.header.text


def is_missing(value: Any) -> bool:
    return pd.isna(value) is True


def formula_cell(formula: sp.Basic | Formula) -> Cell:
    whole = formula.restored() if isinstance(formula, Formula) else formula
    names = {x: latex_symbol(x.name) for x in whole.free_symbols}
    if isinstance(formula, Formula):
        *first, last = layout.latex_terms(formula, names)
        where = layout.latex_definitions(formula.definitions, names)
        return Cell(str(formula), (*first, last + r",\ " if where else last, *where))
    if isinstance(formula, sp.And | sp.Rel):
        *first, last = (printers.latex(x, names) for x in layout.each_condition(formula))
        return Cell(printers.text(formula), (*(f"{x}," for x in first), last))
    return Cell(printers.text(formula), tuple(lines.terms(printers.latex(formula, names))))


def _number(value: float, stderr: Any, bound: Any, as_typed: bool, count: int) -> str:
    if not is_missing(stderr):
        return with_error(float(value), float(stderr))
    if not is_missing(bound) and digits.significant(value, bound, count) < count:
        return digits.with_bound(value, bound, count)
    if isinstance(value, numbers.Integral):
        return str(value)
    value = float(value) + 0.0  # which has no negative zero
    return f"{value:.{max(10, count)}g}" if as_typed else f"{value:#.{count}g}".replace(".e", "e").rstrip(".")


def _cell(value: Any, stderr: Any, bound: Any, as_typed: bool, count: int) -> Cell:
    if isinstance(value, sp.MatrixBase):
        value = sp.ImmutableMatrix(value)
    if isinstance(value, Cell):
        return value
    if is_missing(value):
        return Cell(MISSING)
    if isinstance(value, bool | np.bool_):
        return Cell("yes" if value else "no")
    if isinstance(value, numbers.Real | sp.Float) and not isinstance(value, sp.Rational):
        text = _number(value, stderr, bound, as_typed, count)  # type: ignore[arg-type]
        return Cell(text, (layout.latex_number(text),))
    if isinstance(value, sp.Basic):
        value = value.xreplace({x: sp.Float(x, count) for x in value.atoms(sp.Float)})
    return formula_cell(value) if isinstance(value, sp.Basic | Formula) else Cell(str(value))


def _key_names(frame: pd.DataFrame) -> list[Any]:
    return list(frame.attrs.get("columns", frame.columns)[: frame.attrs.get("keys", 0)])


def _shown_levels(frame: pd.DataFrame) -> int:
    """An index is shown unless it only counts the rows: from 0 on, or in a choice of rows that have their keys."""
    index, keys = frame.index, _key_names(frame)
    has_keys = keys and set(keys) <= set(frame.columns) and pd.api.types.is_integer_dtype(index)
    is_count = index.names == [None] and (has_keys or index.equals(pd.RangeIndex(len(index))))
    return 0 if is_count else int(index.nlevels)


def key_count(frame: pd.DataFrame) -> int:
    """Count the leading columns that say which row this is. Unless the frame tells, it is the fewest that do."""
    if levels := _shown_levels(frame):
        return levels
    keys = _key_names(frame)
    if "keys" in frame.attrs and keys == list(frame.columns[: len(keys)]):
        return len(keys)
    return next((k for k in (1, 2, 3) if not frame.iloc[:, :k].map(str).duplicated().any()), 1)


def _label(name: object, escape: bool) -> Cell:
    """Without a backslash or a dollar sign a header is text in any case, as a name such as noise_std has to be."""
    if isinstance(name, sp.Basic):
        return formula_cell(name)
    text = str(name)
    if not escape and re.search(r"[\\$]", text):
        return Cell(text, source=latex_source("a header", text))
    return Cell(text, (latex_symbol(text),) if len(text) == 1 and text.isalpha() else ())


def _heading(name: object, across: object, escape: bool) -> tuple[Cell | None, Cell]:
    """Return a column's group and its header. The headers of a pivoted frame are values of what goes `across`."""
    if isinstance(name, tuple):
        *groups, name = [x for x in name if str(x)] or [""]
        across = groups[0] if len(groups) == 1 else ": ".join(map(str, groups)) or None
    elif isinstance(name, str) and ": " in name and (escape or is_balanced(name.rpartition(": ")[2])):
        across, _, name = name.rpartition(": ")
    return None if across is None else _label(across, escape), _label(name, escape)


def _error_columns(names: list[str], is_ours: bool) -> dict[str, str]:
    """Match each of these numeric columns with its standard error, by name and never by position.

    A bare "stderr" may also belong to the only other column, but in a frame of ours its owner was then left out.
    """
    found = {}
    for name in names:
        if stem := re.fullmatch(r"(.*?)[_: ]*stderr", name):
            group = name.removesuffix("stderr")
            others = [x for x in names if x.startswith(group) and x != name and not is_ours]
            owners = [x for x in (stem[1], *(group + x for x in _ESTIMATES)) if x in names] or others
            if len(owners) == 1:
                found[owners[0]] = name
    return found


def columns(frame: pd.DataFrame, count: int = DIGITS, escape: bool = True) -> list[Column]:
    """Format a frame's cells, with `count` digits. Without `escape`, the names of columns and rows are LaTeX."""
    if not isinstance(frame, pd.DataFrame) or frame.columns.empty:
        raise BadInput(f"frame must be a DataFrame with columns, got {values.shown(frame)}")
    levels, keys, across = _shown_levels(frame), _key_names(frame), frame.columns.name
    is_summary = {"count", "std"} <= set(frame.index)  # a statistic of errors is not the error of that statistic
    if levels:
        frame = frame.reset_index(allow_duplicates=True, names=["" if x is None else x for x in frame.index.names])
    names = [": ".join(filter(None, map(str, x))) if isinstance(x, tuple) else str(x) for x in frame.columns]
    numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]
    measured = [x for k, x in enumerate(names) if numeric[k] and k >= levels and not is_summary]
    errors = _error_columns(measured, is_ours="keys" in frame.attrs)
    bounds = {x: bound for x, bound in frame.attrs.get("bounds", {}).items() if {x, bound} <= set(measured)}

    def beside(name: str | None) -> list[Any]:
        return [None] * len(frame) if name is None else frame.iloc[:, names.index(name)].tolist()

    found = []
    for k, name in enumerate(names):
        if name in (*errors.values(), *bounds.values(), *frame.attrs.get("hidden", ())):
            continue
        data = frame.iloc[:, k].tolist()
        is_short = numeric[k] and all(is_missing(x) or float(f"{x:.{count}g}") == x for x in data)
        as_typed = is_short or k < levels or name in keys  # as a grid's values were
        cells = [
            _label(x, escape)
            if k < levels and isinstance(x, str) and not escape
            else _cell(x, stderr, bound, as_typed, count)
            for x, stderr, bound in zip(data, beside(errors.get(name)), beside(bounds.get(name)), strict=True)
        ]
        group, header = _heading(frame.columns[k], None if k < levels else across, escape)
        if tex := frame.attrs.get("math", {}).get(name):
            header = Cell(header.text, (tex,))
        found.append(Column(group if frame.attrs.get("titles", True) else None, header, cells, numeric[k]))
    return found


def with_headers(every: list[Column], headers: Mapping[str, str], escape: bool) -> list[Column]:
    """Give columns or groups new names. "v" stands for each group's v, and "one head: v" for one."""
    known = {name for x in every for name in (x.name, x.header.text, x.group) if name}
    if unknown := [name for name in headers if name not in known]:
        raise values.unknown("header", unknown[0], known)

    def renamed(cell: Cell, *names: str) -> Cell:
        return next((_label(headers[name], escape) for name in (*names, cell.text) if name in headers), cell)

    return [replace(x, title=x.title and renamed(x.title), header=renamed(x.header, x.name)) for x in every]


def labelled(rows: list[dict[str, Any]], keys: list[str], math: dict[str, str] | None = None) -> pd.DataFrame:
    """Make a frame whose first columns are the symbols `keys`."""
    frame = pd.DataFrame(rows)
    frame.attrs = {
        "keys": len(keys),
        "columns": list(frame.columns),
        "math": {key: _FIELDS.get(key) or latex_symbol(key) for key in keys} | (math or {}),
    }
    return frame
