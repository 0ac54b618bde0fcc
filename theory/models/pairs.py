"""Any predictor runs on any task, as long as their sizes and symbols agree."""

import sympy as sp

from theory.models import values
from theory.models.description import substitute, symbols_of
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


def _with_sizes(model: Model, d: sp.Expr, counts: list[sp.Expr]) -> Model:
    """Give a formula's d×d or D×D symbols the task's numbers, so that they are the symbols that its loss holds."""
    sizes = {"d": d} if counts[1:] else {"d": d, "D": counts[0]}
    numbers = {name: x for name, x in sizes.items() if x.is_number}
    sized = {x: y for x in model.free_symbols if x.is_Matrix and (y := substitute(x, numbers)) != x}
    return Model(sp.S(model.prediction).xreplace(sized))._made_from(model) if sized else model


def check_pair(model: object, task: object, name: str = "model") -> Predictor:
    """Return the model as a `Predictor`. It refuses one that does not belong with the task."""
    predictor, task = as_predictor(model, name), check_task(task)
    counts = list(dict.fromkeys(example_count(x) for _, x in components(task) if isinstance(x, Task | SparseTask)))
    if counts and isinstance(predictor, Model):
        predictor = _with_sizes(predictor, task.d, counts)
    symbols_of(predictor, task)
    for D in counts:
        predictor._check_sizes(D, task.d)
    return predictor
