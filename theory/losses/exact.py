"""This module computes the loss at finite D."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from theory.losses import formulas, scalar_layers
from theory.losses.estimators import risks
from theory.losses.exact_result import ExactLoss, from_closed_form
from theory.losses.quadrature import close_heads
from theory.losses.quadrature import integral as quadrature
from theory.losses.typed_heads import as_heads
from theory.models import (
    OLS,
    AnyTask,
    Attention,
    Bayes,
    GradientDescent,
    LinearStack,
    Model,
    Ridge,
    SparseTask,
    Task,
    Unsupported,
)
from theory.models.description import require_numbers
from theory.models.isotropy import ISOTROPIC, Isotropic, as_floats, isotropic_pair
from theory.models.mixture import components
from theory.models.moments import noise_in_loss, with_gaussian_prior
from theory.models.pairs import check_pair
from theory.models.predictor import Predictor, PredictorLike
from theory.models.rules import LAW, Rule, first_answer
from theory.plumbing import digits
from theory.plumbing.progress import each

_NEGLIGIBLE = 1e-12  # of the labels' variance: a loss within this of 0 needs no leading digit


def _attention(model: Attention, task: Task | SparseTask) -> sp.Expr | None:
    if model.activation == "linear":
        return formulas.excess_risk(model, task)
    if with_gaussian_prior(task).features != "gaussian" or with_gaussian_prior(task).link is not None:
        raise Unsupported("the exact loss of softmax heads needs Gaussian features and linear labels; use simulate")
    return None


def _layers(model: LinearStack | GradientDescent, task: Task | SparseTask) -> sp.Expr:
    if getattr(model, "preprocess", False) and model.steps != 0:  # type: ignore[union-attr]
        return first_answer("exact_loss", "use simulate", [_PREPROCESSED], [model], task)
    return formulas.excess_risk(model, task)


# Each gives the loss less the noise of the query's label, or None to leave it to quadrature.
TASKS = (Task, SparseTask)
HEADS = "b u activation attend_to_self"
_PREPROCESSED = Rule((GradientDescent,), TASKS, f"preprocess {LAW}", risks.preprocessed_step)
RULES: list[Rule[sp.Expr | None]] = [
    Rule((Attention,), TASKS, f"{HEADS} abstract link {LAW}", _attention),
    Rule((LinearStack, GradientDescent), TASKS, f"B abstract {LAW}", scalar_layers.excess_risk),
    Rule((LinearStack, GradientDescent), TASKS, f"B preprocess abstract link {LAW}", _layers),
    Rule((Model,), TASKS, f"abstract link {LAW}", formulas.excess_risk),
    Rule((OLS,), TASKS, LAW, risks.least_squares),
    Rule((Ridge,), TASKS, LAW, risks.ridge),
    Rule((Bayes,), TASKS, LAW, risks.bayes),
]


def _closed_parts(model: Predictor, task: AnyTask) -> list[tuple[sp.Expr, AnyTask, sp.Expr | None]]:
    """List each component's weight, task and loss. One infinite loss settles the sum, whatever the others are."""
    parts, refusal = [], None
    for weight, part in each(components(task), "tasks", "exact_loss"):
        try:
            excess = first_answer("exact_loss", "use simulate", RULES, [as_heads(model, part.d)], part)
        except Unsupported as error:
            refusal = refusal or error
            continue
        if excess == sp.oo and weight.is_positive:
            return [(weight, part, sp.oo)]
        parts.append((weight, part, None if excess is None else noise_in_loss(part) + excess))
    if refusal:
        raise refusal
    return parts


def closed_form(model: PredictorLike, task: AnyTask) -> sp.Expr | None:
    """Return the exact loss as a formula, or None for softmax heads: if anything gives their loss, it is quadrature."""
    parts = _closed_parts(check_pair(model, task), task)
    if any(loss is None for _, _, loss in parts):
        return None
    return risks.weighted_loss([(weight, loss) for weight, _, loss in parts])


def quadrature_pair(model: Predictor, task: Task | SparseTask) -> tuple[Attention, Task]:
    """Return the `isotropic_pair`.

    Its heads have b = 0, so the second moments of a sparse prior are all that counts.
    """
    pair = isotropic_pair(as_heads(model, task.d), with_gaussian_prior(task))
    if pair is None:
        raise Unsupported(
            f"exact_loss needs {ISOTROPIC}, and a query whose covariance is a multiple of the examples'; "
            "use simulate, or expand for large D"
        )
    return pair


def merged_problems(
    parts: Sequence[tuple[float, Attention, Isotropic]],
) -> list[tuple[Attention, Isotropic]]:
    """List problems whose losses add up to the weighted sum. A loss is linear in the signal and the noise together."""
    sums: dict[tuple[Attention, Isotropic], np.ndarray] = {}
    for weight, model, problem in parts:
        key = model, replace(problem, signal=0.0, noise=0.0)
        sums[key] = sums.get(key, 0.0) + weight * np.array([problem.signal, problem.noise])
    return [(model, replace(shape, signal=float(x[0]), noise=float(x[1]))) for (model, shape), x in sums.items()]


def _by_quadrature(model: Predictor, parts: Sequence[tuple[sp.Expr, Task | SparseTask]]) -> ExactLoss:
    weighted = []
    for weight, task in each(parts, "tasks", "exact_loss"):
        heads, plain_task = quadrature_pair(model, task)
        problem = replace(as_floats(heads, plain_task), includes_noise=task.includes_noise)
        weighted.append((float(weight), heads, problem))
    problems = merged_problems(weighted)
    quadrature.check_size(*(problem for _, problem in problems))
    losses = [
        close_heads.loss(heads, problem) or quadrature.loss(problem)
        for heads, problem in each(problems, "tasks", "exact_loss")
    ]
    value, error = map(math.fsum, zip(*losses, strict=True))
    labels = sum(problem.signal + problem.noise for _, problem in problems)
    if not (digits.significant(value, error, 1) or error <= _NEGLIGIBLE * labels):
        raise Unsupported(
            f"the heads' values cancel, and the quadrature's error of {error:.1g} leaves no digit of the loss; "
            "use expand for large D"
        )
    return ExactLoss(value, error + (len(parts) - 1) * float(np.spacing(value)))


def exact_loss(model: PredictorLike, task: AnyTask) -> ExactLoss:
    """Derive the loss at the task's own D: by quadrature for isotropic softmax heads, else in closed form.

    Parameters
    ----------
    model : Model, Attention, LinearStack, OLS, GradientDescent or Bayes
    task : Task, SparseTask or Mixture
        Closed forms may hold symbols. Quadrature needs numbers.

    Returns
    -------
    ExactLoss

    Raises
    ------
    Unsupported
        Where neither applies. `simulate` takes every pair.

    Examples
    --------
    >>> from theory import OLS, Task, single_head
    >>> exact_loss(OLS(), Task(3, 10, noise_std=1, query_covariance=2))
    2 (closed form)
    >>> round(float(exact_loss(single_head(3), Task(5, 1000))), 3)
    0.02
    """
    model = check_pair(model, task)
    parts = _closed_parts(model, task)
    closed = risks.weighted_loss([(weight, loss) for weight, _, loss in parts if loss is not None])
    open_parts = [(weight, part) for weight, part, loss in parts if loss is None and isinstance(part, TASKS)]
    if not open_parts:
        return from_closed_form(closed, task)
    require_numbers("exact_loss of softmax attention", model, task)
    known, integrated = from_closed_form(closed), _by_quadrature(model, open_parts)
    return ExactLoss(float(known) + float(integrated), known.error + integrated.error)
