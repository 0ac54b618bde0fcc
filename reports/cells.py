"""A DataFrame as columns of cells, ready for any format.

`frame.attrs["math"]` maps column names to LaTeX headers, and `frame.attrs["keys"]` counts the leading
columns that say which row this is. A column named "group: name" stands under its group.
"""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import sympy as sp

from montecarlo.estimate import with_error
from reports.escaping import latex_symbol
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing import digits
from theory.readable import layout, printers
from theory.readable.formula import Formula

DIGITS = 4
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


@dataclass(frozen=True)
class Column:
    group: str
    header: Cell
    cells: list[Cell]
    numeric: bool


def is_missing(value: Any) -> bool:
    return (
        value is None
        or value is pd.NA
        or value is pd.NaT
        or (isinstance(value, float | np.floating) and value != value)
    )


def _numeric(text: str) -> Cell:
    return Cell(text, (layout.latex_number(text),))


def _written(formula: Formula) -> Cell:
    names = {x: latex_symbol(x.name) for x in formula.restored().atoms(sp.Symbol)}
    *first, last = layout.latex_terms(formula, names)
    where = layout.latex_definitions(formula.definitions, names)
    return Cell(str(formula), (*first, last + r",\ " * bool(where), *where))


def _formula(expression: sp.Basic) -> Cell:
    names = {x: latex_symbol(x.name) for x in expression.free_symbols}
    if expression.is_Add and not expression.is_Matrix:
        first, *rest = (printers.latex(x, names) for x in printers.positive_first(expression.as_ordered_terms()))
        return Cell(printers.text(expression), (first, *(x if x.startswith("-") else f"+ {x}" for x in rest)))
    parts = layout.each_condition(expression) if isinstance(expression, sp.And) else [expression]
    *others, last = (printers.latex(x, names) for x in parts)
    return Cell(printers.text(expression), (*(f"{x}," for x in others), last))


def _cell(value: Any, error: Any, exact: bool) -> Cell:
    if is_missing(value):
        return Cell(MISSING)
    if isinstance(value, Formula):
        return _written(value)
    if isinstance(value, bool | np.bool_):
        return Cell("yes" if value else "no")
    if isinstance(value, numbers.Real | sp.Float) and not isinstance(value, sp.Rational):
        if not is_missing(error):
            return _numeric(with_error(float(value), float(error)))
        if isinstance(value, numbers.Integral):
            return _numeric(str(value))
        return _numeric(f"{float(value):.10g}" if exact else f"{float(value):#.{DIGITS}g}".rstrip("."))
    return _formula(value) if isinstance(value, sp.Basic | sp.MatrixBase) else Cell(str(value))


def _within(cell: Cell, value: Any, bound: Any) -> Cell:
    """The cell, or where it shows more digits than hold, those that do and the bound."""
    if is_missing(value) or is_missing(bound) or digits.significant(value, bound, DIGITS) == DIGITS:
        return cell
    return _numeric(digits.with_bound(value, bound, DIGITS))


def checked(frame: Any) -> pd.DataFrame:
    """With an index that says something as columns."""
    if not isinstance(frame, pd.DataFrame) or frame.columns.empty:
        raise BadInput(f"frame must be a DataFrame with columns, got {values.shown(frame)}")
    if frame.index.names != [None] or not (frame.index.empty or pd.api.types.is_integer_dtype(frame.index)):
        frame = frame.reset_index(allow_duplicates=True)
    return frame


def columns(frame: pd.DataFrame) -> list[Column]:
    """A column whose name ends in "stderr" joins the one before it, whose digits then match the error bar.

    One that `frame.attrs["bounds"]` names as another's error bound is not shown, but limits that one's digits.
    One that `frame.attrs["written"]` names as another's readable form is shown in that one's place.
    """
    frame, result = checked(frame), []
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
        exact = numeric[k] and all(is_missing(x) or not math.isfinite(x) or float(f"{x:.{DIGITS}g}") == x for x in data)
        exact = exact or k < frame.attrs.get("keys", 0)
        group, _, label = name.rpartition(": ")
        tex = frame.attrs.get("math", {}).get(name) or (
            latex_symbol(label) if len(label) == 1 and label.isalpha() else ""
        )
        cells = [_cell(x, bar, exact) for x, bar in zip(data, bars, strict=True)]
        if name in bounds:
            cells = list(map(_within, cells, data, frame.iloc[:, names.index(bounds[name])].tolist()))
        result.append(Column(group, Cell(label, (tex,) if tex else ()), cells, numeric[k]))
    return result


def labelled(rows: list[dict[str, Any]], keys: list[str], math: dict[str, str] | None = None) -> pd.DataFrame:
    """A frame whose first columns are the symbols `keys`."""
    frame = pd.DataFrame(rows)
    frame.attrs = {
        "keys": len(keys),
        "math": {key: _FIELDS.get(key) or latex_symbol(key) for key in keys} | (math or {}),
    }
    return frame
