"""Choose how to simulate: by the first kernel that claims the predictors and the task, or else plainly."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

from montecarlo import direct, plain, reduced, sparse
from montecarlo.sampler import DIVERGED, Sampler
from montecarlo.source import source
from theory.models import OLS, AnyTask, Attention, GradientDescent, Lasso, Ridge, SparseTask, Task, Unsupported, values
from theory.models.description import require_numbers
from theory.models.isotropy import ISOTROPIC
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.models.rules import Rule

Method: TypeAlias = Literal["auto", "reduced", "direct", "plain"]

_HEADS = "activation attend_to_self b u"
_FITS = (OLS, Ridge, Lasso, GradientDescent)
DIRECT_OPTIONS = "noise_std prior_mean prior_scale prior_covariance covariance local_std"
SPARSE_OPTIONS = "noise_std weights covariance"

# The fastest first. Each computes from (models, task, prompts).
_KERNELS: list[tuple[Method, Rule[Sampler]]] = [
    ("reduced", Rule((Attention,), (Task,), f"{_HEADS} {DIRECT_OPTIONS} query_covariance", reduced.sampler)),
    ("reduced", Rule(_FITS, (SparseTask,), f"preprocess {SPARSE_OPTIONS}", sparse.reduced_sampler)),
    ("direct", Rule((Attention,), (Task,), f"{_HEADS} {DIRECT_OPTIONS}", direct.sampler)),
    ("direct", Rule(_FITS, (SparseTask,), f"preprocess {SPARSE_OPTIONS}", sparse.direct_sampler)),
]
_NOT_REDUCIBLE = (
    f"the reduced method needs {ISOTROPIC} on a Task with Gaussian features, or least squares, ridge, lasso or "
    "descent on a SparseTask with n > d + 1; use method='direct'"
)


def sampler(given: Sequence[PredictorLike], task: AnyTask, method: str, prompts: int) -> Sampler:
    """With one output for each model. They all see the same prompts."""
    values.choice("method", method, get_args(Method))
    models = [check_pair(model, task) for model in given]
    require_numbers("simulation", task, *models)
    for name, rule in _KERNELS:
        if method in ("auto", name) and rule.is_for(models, task) and not rule.unknown(*models, task):
            with suppress(Unsupported):
                return rule.compute(models, task, prompts)
    if method == "reduced":
        raise Unsupported(_NOT_REDUCIBLE)
    return plain.sampler(models, task, prompts)


def sampler_with_quantiles(models: Sequence[PredictorLike], task: AnyTask, prompts: int) -> Sampler:
    chosen = sampler(models, task, "auto", prompts)
    if chosen.diverged_above is not None:
        return chosen
    if chosen.method == "reduced":  # its losses are weighted, so only their mean is the task's
        chosen = sampler(models, task, "direct", prompts)
    return replace(chosen, diverged_above=DIVERGED * source(task).labels)
