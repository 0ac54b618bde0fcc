"""A model and a task at a point of a grid."""

import inspect
from collections.abc import Iterable, Mapping
from functools import partial, update_wrapper
from typing import Any, TypeAlias

import sympy as sp

from theory.models import AnyTask, Predictor
from theory.models import grid as grids
from theory.models.predictor import Function
from theory.models.values import Scalar

Grid: TypeAlias = Mapping[str | sp.Symbol, Scalar | Iterable[Scalar] | Mapping[str, Scalar]]


def _parameters(model: Predictor) -> list[str]:
    """The names of a function's arguments after x, y and query."""
    if not isinstance(model, Function):
        return []
    try:
        return list(inspect.signature(model.function).parameters)[3:]
    except ValueError:  # compiled functions may have no signature
        return []


def grid_names(model: Predictor, *tasks: AnyTask) -> set[str]:
    """Those that `at_point` takes."""
    return {*grids.settable_names(model, *tasks), *_parameters(model)}


def at_point(point: grids.Point, model: Predictor, *tasks: AnyTask) -> list[Any]:
    """The model, then the tasks. A name is a symbol's, a field's, or that of a function's further argument."""
    keywords = {name: grids.plain(point[name]) for name in _parameters(model) if name in point}
    if keywords and isinstance(model, Function):
        model = Function(update_wrapper(partial(model.function, **keywords), model.function, updated=()))
    shared = grids.settable_names(*tasks)
    return grids.placed(
        {name: x for name, x in point.items() if name in shared or name not in keywords}, [model, *tasks]
    )
