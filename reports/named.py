"""This module gives several models by name, as tables and plots take them."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

from theory.models import AnyTask, values
from theory.models.errors import BadInput
from theory.models.grid import settable_names
from theory.models.pairs import check_task
from theory.models.predictor import Predictor, PredictorLike, as_predictor

Models: TypeAlias = PredictorLike | Sequence[PredictorLike] | Mapping[str, PredictorLike]


def is_several(models: Models) -> bool:
    return isinstance(models, list | tuple | Mapping)


def by_name(models: Models) -> dict[str, Predictor]:
    """Models without a name are "model 1", "model 2", and so on."""
    if not isinstance(models, Mapping):
        models = {f"model {k}": x for k, x in enumerate(models if is_several(models) else [models], 1)}  # type: ignore[arg-type, misc]
    named = {str(name): as_predictor(model, f"the model {values.shown(name)}") for name, model in models.items()}
    if not named:
        raise BadInput(f"models must be a model, a list of them, or a dict by name, got {values.shown(models)}")
    return named


def names_by_model(models: Mapping[str, Predictor], task: AnyTask, names: Collection[str]) -> dict[str, list[str]]:
    """Return the names of a grid that each model or the task has. A name that none has is refused."""
    known = {name: settable_names(model, check_task(task)) for name, model in models.items()}
    for name in names:
        if not any(name in own for own in known.values()):
            raise values.unknown("symbol in the grid:", name, set().union(*known.values()))
    return {model: [name for name in names if name in own] for model, own in known.items()}
