"""A predictor from its table in a TOML file. A file names one of ours, and never Python code."""

from dataclasses import dataclass

import sympy as sp

from theory.inputs.keys import Table, build_from_keys, checked_table, field_names, pop_kind
from theory.inputs.task_tables import TaskTable, build_task, kind_by_keys, read_task_table, stated_dimensions
from theory.models import (
    OLS,
    AnyTask,
    Attention,
    Bayes,
    GradientDescent,
    Head,
    Lasso,
    Layer,
    LinearStack,
    Predictor,
    Ridge,
    Task,
    values,
)
from theory.models.bayes import MatchedBayes
from theory.models.errors import BadInput
from theory.models.mixture import components

# A new estimator needs only its line here: its keys are its fields.
PREDICTORS: dict[str, type] = {
    "ols": OLS,
    "least_squares": OLS,
    "ridge": Ridge,
    "lasso": Lasso,
    "descent": GradientDescent,
    "bayes": Bayes,
    "attention": Attention,
    "stack": LinearStack,
}
_NAME_KEYS = ("estimator", "kind", "type")
_LISTS: dict[str, type] = {"heads": Head, "layers": Layer}  # keys that hold a list of tables, and so imply the kind
_LIST_EXAMPLES = 'heads = [{ A = "1/v", v = "v" }] or layers = [{ A = 0.5, B = 0.1 }]'


@dataclass(frozen=True)
class ModelTable:
    """A table that is not yet a predictor, as it may depend on the file's task."""

    where: str
    kind: type
    keys: Table  # with the heads or layers built
    whitened: bool
    own_task: TaskTable | None

    def dimensions(self) -> list[object]:
        """Each d that its matrices or its own task fix."""
        parts = [part for key in _LISTS for part in self.keys.get(key, ())]
        sizes = [x.rows for part in parts for x in part._fields().values() if getattr(x, "is_Matrix", False)]
        return [*sizes, *(stated_dimensions(self.own_task) if self.own_task else ())]


def read_model_table(where: str, given: object) -> ModelTable:
    table = checked_table(where, {"estimator": given} if isinstance(given, str) else given)
    lists = [key for key in _LISTS if key in table]
    kind = pop_kind(where, table, _NAME_KEYS, PREDICTORS)
    kind = kind or next((x for x in PREDICTORS.values() if lists and lists[0] in field_names(x)), None)
    if kind is None:
        checked_table(
            where, table, {*_NAME_KEYS, "whitened", *(y for x in PREDICTORS.values() for y in field_names(x))}
        )
        raise BadInput(f"{where} needs an estimator, or a list such as {_LIST_EXAMPLES}")
    if len(lists) > 1:
        raise BadInput(f"{where} has both {' and '.join(lists)}, which belong to different models; keep one")
    checked_table(where, table, [*field_names(kind), *(["whitened"] if hasattr(kind, "whitened") else [])])
    for key in lists:
        if not isinstance(table[key], list) or not table[key]:
            raise BadInput(f"{where} needs a list of {key}, such as {_LIST_EXAMPLES}")
        table[key] = [
            build_from_keys(_LISTS[key], f"{key[:-1]} {k} of {where}", part) for k, part in enumerate(table[key], 1)
        ]
    whitened = values.flag("whitened", table.pop("whitened", False))
    own_task = read_task_table(f"the task of {where}", table.pop("task")) if "task" in table else None
    return ModelTable(where, kind, table, whitened, own_task)


def _covariance_to_whiten(where: str, task: AnyTask) -> values.MatrixLike:
    covariance, *others = {getattr(part, "covariance", None) for _, part in components(task)}
    if others:
        raise BadInput(f"{where} is whitened, so the tasks of the mixture need one covariance")
    if covariance is None:
        raise BadInput(f"{where} is whitened, so [task] needs a covariance")
    is_diagonal = covariance.is_Matrix and not covariance.is_square  # as a SparseTask holds it
    return sp.diag(*covariance) if is_diagonal else covariance


def build_model(table: ModelTable, task: AnyTask) -> Predictor:
    """A model's own task takes the sizes that it leaves out from the file's `task`, and nothing else."""
    kind, keys = table.kind, table.keys
    if table.own_task is not None:
        first = components(task)[0][1]._fields()
        sizes = {"d": next(stated_dimensions(table.own_task), task.d), "D": first.get("D", first.get("n"))}
        keys = keys | {"task": build_task(table.own_task, kind_by_keys(table.own_task) or Task, sizes)}
    elif kind is Bayes:
        kind, keys = MatchedBayes, keys | {"task": task}
    model: Predictor = build_from_keys(kind, table.where, keys)
    if table.whitened:
        assert isinstance(model, Attention)
        return model.whitened(_covariance_to_whiten(table.where, task))
    return model
