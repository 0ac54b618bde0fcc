"""This module holds grids of values for the symbols of a model and a task."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, product
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from theory.models import abstract, values
from theory.models.description import Description, among, named, symbols_of
from theory.models.errors import BadInput, inside
from theory.models.task import AnyTask
from theory.models.values import Scalar
from theory.plumbing.progress import each

Grid: TypeAlias = Mapping[str | sp.Symbol, Scalar | Iterable[Scalar] | Mapping[str, Scalar]]
Point = dict[str, sp.Expr]


def _number(name: str, value: Any) -> sp.Expr:
    if values.is_array(value):
        raise BadInput(
            f"this grid takes numbers, but {name} has a vector or a matrix; put that into the model or the task, "
            "with one model or task for each"
        )
    if not (number := values.scalar(name, value)).is_number:
        raise values.wrong(name, "a number", value)
    return number


def _range(name: str, given: Mapping[str, Any], most: int) -> list[Any]:
    if given.keys() - {"log"} != {"start", "stop", "count"}:
        raise values.wrong(f"the range of {name}", "start, stop and count, with an optional log", list(given))
    start, stop = _number(name, given["start"]), _number(name, given["stop"])
    count = values.whole(f"{name}.count", given["count"], 1, most)
    if not values.flag(f"{name}.log", given.get("log", False)):
        return [start + (stop - start) * k / max(count - 1, 1) for k in range(count)]
    if min(start, stop) <= 0:
        raise BadInput(f"the range of {name} has log = true, so start and stop must be positive")
    return [sp.Rational(f"{x:.12g}") for x in np.geomspace(float(start), float(stop), count)]


def _axis(name: str, given: Any, most: int) -> list[sp.Expr]:
    if isinstance(given, Mapping):
        given = _range(name, given, most)
    elif isinstance(given, str | bytes) or not np.iterable(given):
        given = [given]
    entries = list(islice(given, most + 1))
    if not 1 <= len(entries) <= most:
        raise BadInput(f"the grid needs 1 to {most:,} values for {name}")
    return list(dict.fromkeys(_number(name, x) for x in each(entries, "values", "reading")))


def matrix_axis(symbol: sp.MatrixSymbol, given: Any) -> list[sp.ImmutableMatrix]:
    """Read a grid's one value for a matrix or a vector, or its list of them."""

    def depth_of(value: Any) -> int:
        if isinstance(value, sp.MatrixBase):
            return depth
        return 1 + depth_of(value[0]) if values.is_array(value) and len(value) else 0

    name, given, depth = f"grid.{symbol}", values.without_tensor(given), 2
    if symbol.cols == 1 and (symbol.rows != 1 or depth_of(given) < 3):  # at d = 1 either form will do
        depth = 1
    if depth_of(given) < depth:
        raise values.wrong(name, f"a list of {'vectors' if depth == 1 else 'matrices, each a list of rows'}", given)
    listed = given if depth_of(given) > depth else [given]
    found = [abstract.checked_values({symbol.name: symbol}, {symbol.name: x})[symbol.name] for x in listed]
    if any(x.free_symbols for x in found):
        raise values.wrong(name, "only numbers", given)
    return found


def points(grid: Mapping[Any, Any] | None, most: int) -> list[Point]:
    """List every combination, the last name running fastest. A name has one value, a list, or a range
    {start, stop, count} with an optional `log`."""
    by_name = {name: _axis(name, given, most) for name, given in named({} if grid is None else grid, "grid").items()}
    if (size := math.prod(map(len, by_name.values()))) > most:
        raise BadInput(f"the grid may have up to {most:,} points, got {size:,}")
    return [dict(zip(by_name, row, strict=True)) for row in product(*by_name.values())]


def axes(points: Sequence[Point]) -> dict[str, list[sp.Expr]]:
    """Return each name's values, as a grid that can be read more than once."""
    return {name: list(dict.fromkeys(point[name] for point in points)) for name in points[0]}


def settable_names(*descriptions: Description) -> set[str]:
    """Return what a grid can give values: their symbols and their fields."""
    return set(symbols_of(*descriptions)).union(*(x._settable() for x in descriptions))


def placed(point: Mapping[str, Any], descriptions: Sequence[Description]) -> list[Any]:
    """Return the descriptions at a point. A name that no symbol has may name a field, such as noise_std.

    A field is set in every task of a `Mixture`, but not in the task that a `Bayes` was made for.
    """
    for description in descriptions:
        if not isinstance(description, Description):
            raise BadInput(f"expected a model or a task, got {values.shown(description)}")
    symbols, known = symbols_of(*descriptions), settable_names(*descriptions)
    values.require_known("symbol or field", point, known)
    given, fields = among(point, symbols), among(point, known - symbols.keys())
    with inside(f"at {point_text(point)}"):
        found = [x._replace(given, **among(fields, x._settable())) for x in descriptions]
        task = next((x for x in found if isinstance(x, AnyTask)), None)
        return found if task is None else [x._on_task(task) for x in found]


def point_text(point: Mapping[Any, Any]) -> str:
    """Write a point's values, with fractions as decimals."""
    decimals = {name: f"{float(x):.12g}" for name, x in point.items() if isinstance(x, sp.Rational)}
    return ", ".join(f"{name}={decimals.get(name, x)}" for name, x in point.items())
