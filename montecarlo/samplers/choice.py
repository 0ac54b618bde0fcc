"""Choose how to simulate: by the first rule that claims the predictors and the task, or else plainly."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, TypeAlias, get_args

from montecarlo.samplers import batched, direct, linear, mixtures, reduced
from montecarlo.samplers.base import Sampler
from montecarlo.source import GAUSSIAN, TASK_OPTIONS
from theory.models import (
    OLS,
    AnyTask,
    Attention,
    GradientDescent,
    Lasso,
    Mixture,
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
from theory.models.rules import Rule

Method: TypeAlias = Literal["auto", "reduced", "direct", "plain"]

_HEADS = "activation attend_to_self b u"
_FITS = (OLS, Ridge, Lasso, GradientDescent)
DIRECT = Rule((Attention,), (Task,), f"{_HEADS} {TASK_OPTIONS}", direct.sampler)
_QUICK = 2**16  # normals: so little work for a reduced prompt is always worth it
_TOO_SLOW = 8  # times the work of a whole prompt


def _mixed_attention(models: Sequence[Attention], task: Mixture, prompts: int) -> Sampler:
    return mixtures.sampler(task, lambda part: _first_claim(_REDUCED_ATTENTION, models, part, "reduced", prompts))


# Each computes from (models, task, prompts).
_Rules: TypeAlias = list[tuple[Method, Rule[Sampler]]]
_REDUCED_ATTENTION: _Rules = [
    ("reduced", Rule((Attention,), (Task, SparseTask), f"attend_to_self b u {GAUSSIAN}", reduced.sampler)),
    ("reduced", Rule((Attention,), (Task, SparseTask), f"{_HEADS} {GAUSSIAN}", linear.sampler)),
]
# The fastest first.
_RULES: _Rules = [
    *_REDUCED_ATTENTION,
    ("reduced", Rule((Attention,), (Mixture,), f"{_HEADS} weights", _mixed_attention)),
    ("direct", DIRECT),
    ("reduced", Rule((Predictor,), (AnyTask,), f"{_HEADS} B preprocess abstract {GAUSSIAN}", batched.from_gram)),
    ("direct", Rule(_FITS, (SparseTask,), f"preprocess {GAUSSIAN}", partial(batched.sampler, method="direct"))),
]
_NOT_REDUCIBLE = (
    "the reduced method needs Gaussian features without a link, and either softmax heads alone (without b on a "
    f"SparseTask, and on a Mixture of at most {mixtures.MAX_TASKS} tasks), or predictors that see only the Gram "
    "matrix, such as linear layers and built-in estimators; use method='direct'"
)


def _first_claim(
    rules: _Rules, models: Sequence[Predictor], task: AnyTask, method: str, prompts: int
) -> Sampler | None:
    for name, rule in rules:
        if method in ("auto", name) and rule.is_for(models, task) and not rule.unknown(*models, task):
            with suppress(Unsupported):
                return rule.compute(models, task, prompts)
    return None


def _by_default(models: Sequence[Predictor], task: AnyTask, prompts: int) -> Sampler | None:
    """Take the first that applies, unless the direct kernel is far quicker: for hundreds of heads, or d far above D."""

    def direct_kernel() -> Sampler | None:
        with suppress(BadInput):
            return _first_claim([("direct", DIRECT)], models, task, "direct", prompts)
        return None

    try:
        first = _first_claim(_RULES, models, task, "auto", prompts)
    except BadInput:  # past its limits
        if whole := direct_kernel():
            return whole
        raise
    whole = direct_kernel() if first and first.method == "reduced" and first.work > _QUICK else None
    return whole if first and whole and _TOO_SLOW * whole.work < first.work else first


def sampler(given: Sequence[PredictorLike], task: AnyTask, method: str, prompts: int) -> Sampler:
    """Make a sampler with one output for each model. They all see the same prompts."""
    values.choice("method", method, get_args(Method))
    models = [check_pair(model, task) for model in given]
    require_numbers("simulation", task, *models)
    if method == "auto":
        chosen = _by_default(models, task, prompts)
    else:
        chosen = _first_claim(_RULES, models, task, method, prompts)
    if chosen is None and method == "reduced":
        raise Unsupported(_NOT_REDUCIBLE)
    return chosen or batched.sampler(models, task, prompts)
