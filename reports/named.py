"""This module gives several models by name, as tables and plots take them."""

from collections.abc import Collection, Mapping
from typing import TypeAlias

from theory.models import AnyTask, values
from theory.models.errors import BadInput
from theory.models.grid import settable_names
from theory.models.pairs import check_task
from theory.models.predictor import Predictor, PredictorLike, as_predictor

Models: TypeAlias = PredictorLike | Mapping[str, PredictorLike]


def by_name(models: Mapping[str, PredictorLike]) -> dict[str, Predictor]:
    if not models:
        raise BadInput("models must be a model, or a dict of at least one by name")
    return {str(name): as_predictor(model, f"the model {values.shown(name)}") for name, model in models.items()}


def require_free(names: Collection[str], columns: Collection[str]) -> None:
    """Refuse a symbol whose values a column of results would replace."""
    if clash := set(names) & set(columns):
        raise BadInput(f"the symbol {clash.pop()!r} has the name of a result column; rename it")


def names_by_model(models: Mapping[str, Predictor], task: AnyTask, names: Collection[str]) -> dict[str, list[str]]:
    """Return the names of a grid that each model or the task has. A name that none has is refused."""
    known = {name: settable_names(model, check_task(task)) for name, model in models.items()}
    values.require_known("symbol in the grid:", names, set().union(*known.values()))
    return {model: [name for name in names if name in own] for model, own in known.items()}
