"""Check what `optimize` is asked to vary."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.description import Description, named, symbols_of
from theory.models.errors import BadInput
from theory.models.predictor import Estimator
from theory.optima.numeric import Bounds

MAX_VARIABLES = 12

Names: TypeAlias = sp.Symbol | str | Iterable[sp.Symbol | str]
Interval: TypeAlias = sp.Interval | Sequence[sp.Expr | float | None]


def listed(over: Names) -> list[str]:
    return [str(over)] if isinstance(over, str | sp.Expr) or not np.iterable(over) else list(map(str, over))


def _variables(model: Description, task: Description, over: Names | None) -> dict[str, sp.Symbol]:
    own = {name: x for name, x in symbols_of(model).items() if x not in task.free_symbols}
    if over is not None:
        names = listed(over)
        for name in names:
            if name in symbols_of(task):
                raise BadInput(f"over names {name!r}, which belongs to the task; only the model is optimised")
            if name not in own:
                raise values.unknown("symbol", name, own)
        own = {name: own[name] for name in names}
    if not 1 <= len(own) <= MAX_VARIABLES:
        raise BadInput(f"optimize needs a model with 1 to {MAX_VARIABLES} free symbols to vary, got {len(own)}")
    return own


def _interval(name: str, given: Interval) -> tuple[sp.Expr, sp.Expr]:
    if isinstance(given, sp.Interval):
        given = (given.start, given.end)
    if not values.is_array(given) or len(given) != 2:
        raise BadInput(f"bounds[{name!r}] must be a pair (low, high), got {values.shown(given)}")
    ends = []
    for end, open_end in zip(given, (-sp.oo, sp.oo), strict=True):
        infinite = isinstance(end, numbers.Real | sp.Number) and end in (
            open_end,
            math.copysign(math.inf, open_end),
        )
        ends.append(open_end if end is None or infinite else values.scalar(f"bounds[{name!r}]", end))
    if not all(end.is_number for end in ends) or ends[0] >= ends[1]:
        raise BadInput(f"bounds[{name!r}] must be two numbers, the lower first, got {values.shown(given)}")
    return ends[0], ends[1]


def domain(
    model: Description, task: Description, over: Names | None, bounds: Mapping[sp.Symbol | str, Interval] | None
) -> Bounds:
    """Each variable's interval. A symbol's own sign narrows it."""
    variables, given = _variables(model, task, over), named({} if bounds is None else bounds, "bounds")
    for name in given:
        if name not in variables:
            raise values.unknown("symbol in bounds", name, variables)
    result = {}
    for name, x in variables.items():
        if x.is_integer:
            raise values.Unsupported(f"optimize varies real symbols, but {name} is an integer; use sweep")
        low, high = _interval(name, given.get(name, (None, None)))
        if x.is_nonnegative or (isinstance(model, Estimator) and x in model._fields().values()):
            low = sp.Max(low, 0)
        result[x] = _interval(name, (low, sp.Min(high, 0) if x.is_nonpositive else high))
    return result


def open_ends(
    model: Description, domain: Bounds, bounds: Mapping[sp.Symbol | str, Interval] | None
) -> list[tuple[bool, bool]]:
    """For each variable, whether its lower and its upper end are excluded: by an open Interval, or by its sign."""
    given, result = named(bounds or {}), []
    for x, (low, high) in domain.items():
        interval = given.get(x.name)
        excluded = [0] if x.is_nonzero and not isinstance(model, Estimator) else []
        if isinstance(interval, sp.Interval):
            ends = zip(_interval(x.name, interval), (interval.left_open, interval.right_open), strict=True)
            excluded += [end for end, is_open in ends if is_open]
        result.append((low in excluded, high in excluded))
    return result
