"""Check what `optimize` is asked to vary."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.description import Description, bind, named, symbols_of
from theory.models.errors import BadInput

MAX_VARIABLES = 40
REALS = sp.Interval(-sp.oo, sp.oo)

Bounds: TypeAlias = Mapping[sp.Symbol, sp.Interval]
Names: TypeAlias = sp.Symbol | str | Iterable[sp.Symbol | str]
Interval: TypeAlias = Sequence[sp.Expr | float | None]


def variables(model: Description, task: Description, over: Names | None) -> dict[str, sp.Symbol]:
    """The symbols to vary are those named, or else the model's symbols that the task lacks."""
    own = {name: x for name, x in symbols_of(model).items() if x not in task.free_symbols}
    if over is not None:
        names = [str(over)] if isinstance(over, str | sp.Expr) or not np.iterable(over) else list(map(str, over))
        for name in names:
            if name in symbols_of(task):
                raise BadInput(f"over names {name!r}, which belongs to the task; only the model is optimised")
            if name not in own:
                raise values.unknown("symbol", name, own)
        own = {name: own[name] for name in names}
    if not 1 <= len(own) <= MAX_VARIABLES:
        raise BadInput(f"optimize needs a model with 1 to {MAX_VARIABLES} free symbols to vary, got {len(own)}")
    return own


def _interval(name: str, given: Interval) -> sp.Interval:
    if not values.is_array(given) or len(given) != 2:
        raise BadInput(f"bounds[{name!r}] must be a pair (low, high), got {values.shown(given)}")
    ends = []
    for end, infinite in zip(given, (-sp.oo, sp.oo), strict=True):
        is_missing = end is None or np.array_equal(end, infinite)
        ends.append(infinite if is_missing else values.scalar(f"bounds[{name!r}]", end))
    if not all(end.is_number for end in ends) or ends[0] >= ends[1]:
        raise BadInput(f"bounds[{name!r}] must be two numbers, the lower first, got {values.shown(given)}")
    return sp.Interval(*ends)


def _own_range(model: Description, x: sp.Symbol) -> sp.Interval:
    """Return what a symbol's sign allows. A field that refuses negative numbers, such as a penalty, starts at 0."""
    try:
        if x in model._fields().values():
            bind(model, {x.name: -1})
    except BadInput:
        return sp.Interval(0, sp.oo)
    is_open = bool(x.is_nonzero)
    return sp.Interval(0 if x.is_nonnegative else -sp.oo, 0 if x.is_nonpositive else sp.oo, is_open, is_open)


def domain(
    model: Description, own: Mapping[str, sp.Symbol], bounds: Mapping[sp.Symbol | str, Interval] | None
) -> dict[sp.Symbol, sp.Interval]:
    """Return each scalar variable's interval."""
    given, result = named({} if bounds is None else bounds, "bounds"), {}
    for name in given:
        if name not in own:
            raise values.unknown("symbol in bounds", name, own)
        if own[name].is_Matrix:
            raise values.Unsupported(f"the matrix {name} takes no bounds; give it symbols as entries, and bound those")
    for name, x in own.items():
        if x.is_Matrix:
            continue
        if x.is_integer:
            raise values.Unsupported(f"optimize varies real symbols, but {name} is an integer; use sweep")
        result[x] = _interval(name, given.get(name, (None, None))) & _own_range(model, x)
        if not isinstance(result[x], sp.Interval):
            raise BadInput(f"bounds[{name!r}] leave no interval of the values that {name} can have")
    return result
