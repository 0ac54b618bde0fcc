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
        raise values.wrong("task", "a Task, a SparseTask, a Mixture or a CustomTask", task)
    return task


def _with_sizes(model: Model, task: AnyTask) -> Model:
    """Give a formula's d×d or D×D symbols the task's numbers, so that they are the symbols that its loss holds."""
    counts = {example_count(x) for _, x in components(task) if isinstance(x, Task | SparseTask)}
    sizes = {"d": {task.d} - {None}, "D": counts}
    numbers = {name: x for name, found in sizes.items() for x in found if len(found) == 1 and x.is_number}
    if sized := {x: y for x in model.free_symbols if x.is_Matrix and (y := substitute(x, numbers)) != x}:
        model = Model(sp.S(model.prediction).xreplace(sized))._made_from(model)
    for D in sorted(counts, key=str):
        model._check_sizes(D, task.d)
    return model


def check_pair(model: object, task: object, name: str = "model") -> Predictor:
    """Return the model as a `Predictor`. It refuses one that does not belong with the task."""
    predictor, task = as_predictor(model, name), check_task(task)
    if isinstance(predictor, Model):
        predictor = _with_sizes(predictor, task)
    symbols_of(predictor, task)
    if task.d is not None and (size := predictor._size) not in (None, task.d):
        raise BadInput(f"the {name} has size {size}, so the task's d must be {size}, not {task.d}")
    return predictor
