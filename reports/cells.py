"""A DataFrame as columns of cells, ready for any format.

`frame.attrs["math"]` maps column names to LaTeX headers, and `frame.attrs["keys"]` counts the leading
columns that say which row this is. Attrs outlive a user's choice of columns, so `frame.attrs["columns"]` has the names
that were counted. A column named "group: name" stands under its group.
"""

import math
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
from theory.printing import layout, printers
from theory.printing.formula import Formula

DIGITS, MAX_DIGITS = 4, 15
MISSING = "–"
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
    return (
        value is None
        or value is pd.NA
        or value is pd.NaT
        or (isinstance(value, float | np.floating) and value != value)
    )


def _numeric(text: str) -> Cell:
    return Cell(text, (layout.latex_number(text),))


def _rounded(value: float, count: int) -> str:
    return f"{value:#.{count}g}".replace(".e", "e").rstrip(".")


def _written(formula: Formula) -> Cell:
    names = {x: latex_symbol(x.name) for x in formula.restored().atoms(sp.Symbol)}
    *first, last = layout.latex_terms(formula, names) or ["0"]
    where = layout.latex_definitions(formula.definitions, names)
    return Cell(str(formula), (*first, last + r",\ " * bool(where), *where))


def formula_cell(expression: sp.Basic | Formula) -> Cell:
    if isinstance(expression, Formula):
        return _written(expression)
    names = {x: latex_symbol(x.name) for x in expression.free_symbols}
    if expression.is_Add and not expression.is_Matrix:
        first, *rest = (printers.latex(x, names) for x in printers.positive_first(expression.as_ordered_terms()))
        return Cell(printers.text(expression), (first, *(x if x.startswith("-") else f"+ {x}" for x in rest)))
    parts = layout.each_condition(expression) if isinstance(expression, sp.And) else [expression]
    *others, last = (printers.latex(x, names) for x in parts)
    return Cell(printers.text(expression), (*(f"{x}," for x in others), last))


def _cell(value: Any, error: Any, exact: bool, count: int) -> Cell:
    if is_missing(value):
        return Cell(MISSING)
    if isinstance(value, Cell):
        return value
    if isinstance(value, Formula):
        return formula_cell(value)
    if isinstance(value, bool | np.bool_):
        return Cell("yes" if value else "no")
    if isinstance(value, numbers.Real | sp.Float) and not isinstance(value, sp.Rational):
        if not is_missing(error):
            return _numeric(with_error(float(value), float(error)))
        if isinstance(value, numbers.Integral):
            return _numeric(str(value))
        number = float(value) + 0.0  # which has no negative zero
        return _numeric(f"{number:.{max(10, count)}g}" if exact else _rounded(number, count))
    value = sp.ImmutableMatrix(value) if isinstance(value, sp.MatrixBase) else value
    if isinstance(value, sp.Basic):
        return formula_cell(value.xreplace({x: sp.Float(x, count) for x in value.atoms(sp.Float)}))
    return Cell(str(value))


def _within(cell: Cell, value: Any, bound: Any, count: int) -> Cell:
    """The cell, or where it shows more digits than hold, those that do and the bound."""
    if is_missing(value) or is_missing(bound) or digits.significant(value, bound, count) == count:
        return cell
    return _numeric(digits.with_bound(value, bound, count))


def _has_named_rows(frame: pd.DataFrame) -> bool:
    return frame.index.names != [None] or not (frame.index.empty or pd.api.types.is_integer_dtype(frame.index))


def _key_names(frame: pd.DataFrame) -> list[Any]:
    return list(frame.attrs.get("columns", frame.columns)[: frame.attrs.get("keys", 0)])


def key_count(frame: pd.DataFrame) -> int:
    """How many leading columns say which row this is. Unless the frame tells, it is the fewest that do, up to 3."""
    if _has_named_rows(frame):
        return int(frame.index.nlevels)
    keys = _key_names(frame)
    if "keys" in frame.attrs and keys == list(frame.columns[: len(keys)]):
        return len(keys)
    return next((k for k in (1, 2, 3) if not frame.iloc[:, :k].map(str).duplicated().any()), 1)


def _label(name: object, escape: bool) -> Cell:
    """A header. Without a backslash or a dollar sign it is text in any case, as a name such as noise_std has to be."""
    if isinstance(name, sp.Basic):
        return formula_cell(name)
    text = str(name)
    if not escape and re.search(r"[\\$]", text):
        return Cell(text, source=latex_source("a header", text))
    return Cell(text, (latex_symbol(text),) if len(text) == 1 and text.isalpha() else ())


def _heading(name: object, escape: bool) -> tuple[Cell | None, Cell]:
    """The group and the header."""
    if isinstance(name, tuple):
        *groups, name = [x for x in name if str(x)] or [""]
    elif isinstance(name, str):
        group, _, label = name.rpartition(": ")
        groups, name = ([group], label) if group and (escape or is_balanced(label)) else ([], name)
    else:
        groups = []
    joined = groups[0] if len(groups) == 1 else ": ".join(map(str, groups))
    return _label(joined, escape) if groups else None, _label(name, escape)


def columns(frame: pd.DataFrame, count: int = DIGITS, escape: bool = True) -> list[Column]:
    """Numbers get `count` digits. Without `escape`, the names of columns and rows are LaTeX.

    A column whose name ends in "stderr" joins the one before it, whose digits then match the error bar.
    One that `frame.attrs["bounds"]` names as another's error bound is not shown, but limits that one's digits.
    One that `frame.attrs["written"]` names as another's readable form is shown in that one's place.
    """
    if not isinstance(frame, pd.DataFrame) or frame.columns.empty:
        raise BadInput(f"frame must be a DataFrame with columns, got {values.shown(frame)}")
    count, result = values.whole("digits", count, 1, MAX_DIGITS), []
    levels, keys = frame.index.nlevels if _has_named_rows(frame) else 0, _key_names(frame)
    across = frame.columns.name  # what the headers of a pivoted frame are values of
    frame = frame.reset_index(allow_duplicates=True) if levels else frame
    names = [": ".join(filter(None, map(str, x))) if isinstance(x, tuple) else str(x) for x in frame.columns]
    numeric = [pd.api.types.is_numeric_dtype(x) and not pd.api.types.is_bool_dtype(x) for x in frame.dtypes]
    errors = {k for k in range(1, len(names)) if names[k].endswith("stderr") and numeric[k] and numeric[k - 1]}
    bounds = {x: y for x, y in frame.attrs.get("bounds", {}).items() if x in names and y in names}
    written = {x: y for x, y in frame.attrs.get("written", {}).items() if x in names and y in names}
    for k, name in enumerate(names):
        if k in errors or name in bounds.values() or name in written.values():
            continue
        data = frame.iloc[:, names.index(written[name]) if name in written else k].tolist()
        bars = frame.iloc[:, k + 1].tolist() if k + 1 in errors else [None] * len(data)
        # Values that were typed, such as a grid's, are shown as typed.
        exact = numeric[k] and all(is_missing(x) or not math.isfinite(x) or float(f"{x:.{count}g}") == x for x in data)
        exact = exact or k < levels or name in keys
        group, header = _heading(frame.columns[k], escape)
        if group is None and across is not None and k >= levels:
            group = _label(across, escape)
        if tex := frame.attrs.get("math", {}).get(name):
            header = Cell(header.text, (tex,))
        cells = [_cell(x, bar, exact, count) for x, bar in zip(data, bars, strict=True)]
        if name in bounds:
            limits = frame.iloc[:, names.index(bounds[name])].tolist()
            cells = [_within(*each, count) for each in zip(cells, data, limits, strict=True)]
        if k < levels and not escape:
            cells = [_label(x, escape) if isinstance(x, str) else cell for x, cell in zip(data, cells, strict=True)]
        result.append(Column(group, header, cells, numeric[k]))
    return result


def with_headers(every: list[Column], headers: Mapping[str, str], escape: bool) -> list[Column]:
    """`headers` gives new names for columns or groups. "v" stands for each group's v, and "one head: v" for one."""
    known = {name for x in every for name in (x.name, x.header.text, x.group) if name}
    if unknown := [name for name in headers if name not in known]:
        raise values.unknown("header", unknown[0], known)

    def renamed(cell: Cell, *names: str) -> Cell:
        return next((_label(headers[name], escape) for name in (*names, cell.text) if name in headers), cell)

    return [replace(x, title=x.title and renamed(x.title), header=renamed(x.header, x.name)) for x in every]


def labelled(rows: list[dict[str, Any]], keys: list[str], math: dict[str, str] | None = None) -> pd.DataFrame:
    """A frame whose first columns are the symbols `keys`."""
    frame = pd.DataFrame(rows)
    frame.attrs = {
        "keys": len(keys),
        "columns": list(frame.columns),
        "math": {key: _FIELDS.get(key) or latex_symbol(key) for key in keys} | (math or {}),
    }
    return frame
