"""This module reads models and tasks from their TOML tables. A file names one of our classes, and never Python code.

A table's keys are the fields of its class, and each field's type says how it is read:

- a `Literal` is a word, in any case;
- a type that admits `str` gets its text as it stands, for the class to read;
- a `Sequence` of descriptions is a list of tables;
- a type that admits `MatrixSymbol` gets the vectors and matrices that the file declares;
- anything else is a number, a formula, or lists of them.

So a new field needs no edit here, and a new predictor needs only its line in `PREDICTORS`.
"""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin, get_type_hints

import sympy as sp

from theory.inputs.keys import Matrices, Table, checked_table, read_formulas
from theory.models import (
    OLS,
    AnyTask,
    Attention,
    Bayes,
    GradientDescent,
    Lasso,
    LinearStack,
    Mixture,
    Model,
    Predictor,
    Ridge,
    SparseTask,
    Task,
    values,
)
from theory.models.bayes import MatchedBayes
from theory.models.errors import BadInput, inside
from theory.models.moments import example_count, plain_components, with_gaussian_prior

PREDICTORS: dict[str, type] = {
    "ols": OLS,
    "least_squares": OLS,
    "ridge": Ridge,
    "lasso": Lasso,
    "descent": GradientDescent,
    "bayes": Bayes,
    "attention": Attention,
    "stack": LinearStack,
    "formula": Model,
}
TASKS: dict[str, type] = {"dense": Task, "sparse": SparseTask, "mixture": Mixture}
_NAME_KEYS = ("estimator", "kind", "type")


def field_types(*kinds: type) -> dict[str, Any]:
    return {x.name: get_type_hints(kind)[x.name] for kind in kinds for x in dataclasses.fields(kind)}


def _required(kind: type) -> list[str]:
    return [x.name for x in dataclasses.fields(kind) if x.default is dataclasses.MISSING]


def _admits(hint: Any, kind: type) -> bool:
    return hint is kind or any(_admits(x, kind) for x in get_args(hint))


def read_field(name: str, hint: Any, given: object, matrices: Matrices) -> Any:
    if get_origin(hint) is Literal:
        return str(given).strip().lower()
    if _admits(hint, str):
        return given
    part: Any = next(filter(dataclasses.is_dataclass, get_args(hint)), None)
    if part is None:
        return read_formulas(name, given, matrices)
    if not isinstance(given, list) or not given:
        raise BadInput(f"{name} must be a list of tables, each with the keys {', '.join(field_types(part))}")
    return [_built(part, f"{name[:-1]} {k}", table, matrices) for k, table in enumerate(given, 1)]


def _built(kind: Any, where: str, given: object, matrices: Matrices, **ready: object) -> Any:
    """Make a description from its table, and from fields that are `ready` made."""
    hints = field_types(kind)
    table = checked_table(where, given, hints)
    ready |= {key: tuple(matrices.values()) for key, hint in hints.items() if _admits(hint, sp.MatrixSymbol)}
    if missing := [key for key in _required(kind) if key not in table | ready]:
        raise BadInput(f"{where} needs the key {missing[0]}")
    with inside(f"in {where}"):
        return kind(**ready | {key: read_field(key, hints[key], x, matrices) for key, x in table.items()})


def _squeezed(name: object) -> str:
    return re.sub("[-_ ]", "", str(name).lower())


def split_kind(where: str, given: object, kinds: Mapping[str, type]) -> tuple[type | None, Table]:
    """Return the class that a table names, by its name in `kinds` or by its own, and the table's other keys."""
    table = checked_table(where, given)
    known = {_squeezed(x): kind for name, kind in kinds.items() for x in (name, kind.__name__)}
    for key in _NAME_KEYS:
        if (name := table.pop(key, None)) is not None:
            return known.get(_squeezed(name)) or kinds[values.choice(f"the kind of {where}", name, kinds)], table
    return None, table


def _mixture(where: str, table: Table, kind: type, around: Table, matrices: Matrices) -> Mixture:
    parts = table.pop("tasks", None)
    if not isinstance(parts, list) or not parts:
        raise BadInput(f"{where} is a mixture, so it needs a list such as tasks = [{{ D = 10 }}, {{ D = 20 }}]")
    # As a word, `weights` is the law of a sparse task's weights.
    own = {} if isinstance(table.get("weights", ""), str) else {"weights": table.pop("weights")}
    parts = [checked_table(f"each task of {where}", x) for x in parts]
    if weights := [x.pop("weight") for x in parts if "weight" in x]:
        if own or len(weights) < len(parts):
            raise BadInput(f"{where} needs either one list of weights, or a weight in each of its tasks")
        own = {"weights": weights}
    tasks = [read_task(f"task {k} of {where}", x, kind, around | table, matrices) for k, x in enumerate(parts, 1)]
    return _built(Mixture, where, own, matrices, tasks=tasks)


def read_task(where: str, given: object, kind: type, around: Table, matrices: Matrices) -> AnyTask:
    """Make a task of this `kind`, unless it names another. It takes the keys that it lacks from those `around` it."""
    named, table = split_kind(where, given, TASKS)
    if named not in (None, Mixture):
        kind = named
    if kind is Task and "n" in table:
        if "D" in table:
            raise BadInput(f"{where} gives its number of examples twice, as D and as n; keep one")
        table["D"] = table.pop("n")
    if named is Mixture or "tasks" in table:
        return _mixture(where, table, kind, around, matrices)
    table = {size: size for size in _required(kind)} | around | table  # a size that is left out is a symbol
    if foreign := sorted(table.keys() & (field_types(Task, SparseTask).keys() - field_types(kind))):
        raise BadInput(
            f"{where} is a {kind.__name__}, which takes no {foreign[0]}; "
            'a task is sparse if it has s or kind = "sparse"'
        )
    return _built(kind, where, table, matrices)


def model_table(where: str, given: object) -> tuple[type, Table]:
    """Return the class that a table names, or else the one whose required keys it has, and its other keys."""
    kind, table = split_kind(where, {"estimator": given} if isinstance(given, str) else given, PREDICTORS)
    checked_table(where, table, [*field_types(*PREDICTORS.values()), *_NAME_KEYS, "whitened"])
    implied = [kind] if kind else [x for x in PREDICTORS.values() if set() < set(_required(x)) <= table.keys()]
    if len(implied) != 1:
        raise BadInput(
            f"{where} needs either an estimator, or one list such as "
            'heads = [{ A = "1/v", v = "v" }] or layers = [{ A = 0.5, B = 0.1 }]'
        )
    return implied[0], table


def _covariance_to_whiten(where: str, task: AnyTask) -> values.MatrixLike:
    covariance, *others = {with_gaussian_prior(part).covariance for _, part in plain_components(task)}
    if others or covariance is None:
        raise BadInput(f"{where} is whitened, so [task] needs one covariance")
    return covariance


def read_model(where: str, given: object, task: AnyTask, matrices: Matrices) -> Predictor:
    """Make a predictor for the file's `task`. A task of its own takes only the sizes that it lacks from that one."""
    kind, table = model_table(where, given)
    if kind is Bayes and "task" in table:
        sizes = {"d": task.d, "D": example_count(plain_components(task)[0][1])}
        own = read_task(f"the task of {where}", table.pop("task"), Task, sizes, matrices)
        return _built(Bayes, where, table, matrices, task=own)
    if kind is Bayes:
        return _built(MatchedBayes, where, table, matrices, task=task)
    if kind is Attention and values.flag("whitened", read_formulas("whitened", table.pop("whitened", False))):
        return _built(kind, where, table, matrices).whitened(_covariance_to_whiten(where, task))
    return _built(kind, where, table, matrices)
