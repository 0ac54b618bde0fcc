"""Any predictor runs on any task, as long as their sizes and symbols agree."""

from theory.models import values
from theory.models.description import symbols_of
from theory.models.errors import BadInput
from theory.models.predictor import Predictor, as_predictor
from theory.models.task import AnyTask


def check_task(task: object) -> AnyTask:
    if not isinstance(task, AnyTask):
        raise BadInput(f"task must be a Task, a SparseTask, a Mixture or a CustomTask, got {values.shown(task)}")
    return task


def check_pair(model: object, task: object, name: str = "model") -> Predictor:
    """The model as a `Predictor`. It refuses one that does not belong with the task."""
    predictor, d = as_predictor(model, name), check_task(task).d
    symbols_of(predictor, check_task(task))
    if d is not None and predictor._size not in (None, d):
        raise BadInput(f"the {name} has size {predictor._size}, so the task's d must be {predictor._size}, not {d}")
    return predictor
