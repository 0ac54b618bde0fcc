"""Any predictor runs on any task, as long as their sizes and symbols agree."""

import sympy as sp

from theory.models import values
from theory.models.description import substitute, symbols_of
from theory.models.errors import BadInput
from theory.models.formula import Model
from theory.models.mixture import components
from theory.models.moments import example_count
from theory.models.predictor import Predictor, as_predictor
from theory.models.sparse import SparseTask
from theory.models.task import AnyTask, Task


def check_task(task: object) -> AnyTask:
    if not isinstance(task, AnyTask):
        raise BadInput(f"task must be a Task, a SparseTask, a Mixture or a CustomTask, got {values.shown(task)}")
    return task


def _example_counts(task: AnyTask) -> list[sp.Expr]:
    return list(dict.fromkeys(example_count(x) for _, x in components(task) if isinstance(x, Task | SparseTask)))


def _with_sizes(model: Predictor, task: AnyTask) -> Predictor:
    """Give a formula's d×d or D×D symbols the task's numbers, so that they are the symbols that its loss holds."""
    if not isinstance(model, Model):
        return model
    counts = _example_counts(task)
    sizes = {"d": task.d, "D": counts[0] if len(counts) == 1 else None}
    numbers = {name: x for name, x in sizes.items() if x is not None and x.is_number}
    sized = {x: y for x in model.free_symbols if x.is_Matrix and (y := substitute(x, numbers)) != x}
    return Model(sp.S(model.prediction).xreplace(sized))._made_from(model) if sized else model


def check_pair(model: object, task: object, name: str = "model") -> Predictor:
    """Return the model as a `Predictor`. It refuses one that does not belong with the task."""
    predictor, task = as_predictor(model, name), check_task(task)
    predictor, d = _with_sizes(predictor, task), task.d
    symbols_of(predictor, task)
    if d is not None and predictor._size not in (None, d):
        raise BadInput(f"the {name} has size {predictor._size}, so the task's d must be {predictor._size}, not {d}")
    if isinstance(predictor, Model):
        for D in _example_counts(task):
            predictor._check_sizes(D, d)
    return predictor
