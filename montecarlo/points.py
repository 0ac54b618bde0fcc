"""A model and a task at a point of a grid."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import sympy as sp

from theory.models import AnyTask, Predictor
from theory.models import grid as grids
from theory.models.values import Scalar

Grid: TypeAlias = Mapping[str | sp.Symbol, Scalar | Iterable[Scalar] | Mapping[str, Scalar]]


def grid_names(model: Predictor, *tasks: AnyTask) -> set[str]:
    """Those that `at_point` takes."""
    return grids.settable_names(model, *tasks)


def at_point(point: grids.Point, model: Predictor, *tasks: AnyTask) -> list[Any]:
    """The model, then the tasks."""
    return grids.placed(point, [model, *tasks])
