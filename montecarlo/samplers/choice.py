"""Choose how to simulate: by the first rule that claims the predictors and the task, or else plainly."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, TypeAlias, get_args

from montecarlo import limits
from montecarlo.samplers import batched, direct, mixtures
from montecarlo.samplers.base import Sampler
from theory.models import (
    OLS,
    AnyTask,
    Attention,
    GradientDescent,
    Lasso,
    Predictor,
    Ridge,
    SparseTask,
    Task,
    Unsupported,
    values,
)
from theory.models.description import require_numbers
from theory.models.errors import BadInput
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.models.rules import GAUSSIAN_LAW, LAW, Rule

Method: TypeAlias = Literal["auto", "reduced", "direct", "plain", "denoised"]

_HEADS = "activation attend_to_self b u"
_FITS = (OLS, Ridge, Lasso, GradientDescent)
_QUICK = 2**16  # normals: so little work for a reduced prompt is always worth it
_TOO_SLOW = 8  # times the work of a whole prompt

# Each computes from (models, task, prompts). The fastest comes first.
DIRECT = Rule((Attention,), (Task,), f"{_HEADS} {LAW}", direct.sampler)
_RULES: list[tuple[Method, Rule[Sampler]]] = [
    ("reduced", Rule((Attention,), (AnyTask,), f"{_HEADS} {GAUSSIAN_LAW}", mixtures.sampler)),
    ("direct", DIRECT),
    ("reduced", Rule((Predictor,), (AnyTask,), f"{_HEADS} B preprocess abstract {GAUSSIAN_LAW}", batched.from_gram)),
    ("direct", Rule(_FITS, (SparseTask,), f"preprocess {GAUSSIAN_LAW}", partial(batched.sampler, method="direct"))),
]
_NOT_REDUCIBLE = (
    "the reduced method needs Gaussian features without a link, and either softmax heads alone (without b on a "
    f"SparseTask, and on a Mixture of at most {mixtures.MAX_TASKS} tasks), or predictors that see only the Gram "
    "matrix, such as linear layers and built-in estimators; use method='direct'"
)


def _first_claim(models: Sequence[Predictor], task: AnyTask, method: str, prompts: int) -> Sampler | None:
    for name, rule in _RULES:
        if method in ("auto", name) and rule.is_for(models, task) and not rule.unknown(*models, task):
            with suppress(Unsupported):
                return rule.compute(models, task, prompts)
    return None


def sampler(given: Sequence[PredictorLike], task: AnyTask, method: str, prompts: int) -> Sampler:
    """Make a sampler with one output for each model. They all see the same prompts."""
    values.choice("method", method, get_args(Method))
    models = [check_pair(model, task) for model in given]
    require_numbers("simulation", task, *models)
    chosen = _first_claim(models, task, method, prompts)
    if chosen is None:
        if method == "reduced":
            raise Unsupported(_NOT_REDUCIBLE)
        return batched.sampler(models, task, prompts, method if method == "denoised" else "plain")
    if method == "auto" and chosen.work > _QUICK:  # for hundreds of heads, the direct kernel is far quicker
        with suppress(BadInput):  # past its limits
            whole = _first_claim(models, task, "direct", prompts)
            chosen = whole if whole and _TOO_SLOW * whole.work < chosen.work else chosen
    if chosen.work > limits.PROMPT_WORK:
        raise BadInput(
            f"one prompt of this task is {chosen.work / limits.PROMPT_WORK:.2g} times too large for the "
            f"{chosen.method} method with these heads; use exact_loss or expand"
        )
    return chosen
