"""This module computes the loss at finite D."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from theory.losses import formulas, scalar_layers
from theory.losses.estimators import descent, least_squares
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
    Lasso,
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
from theory.models.moments import noise_in_loss, plain_components, with_gaussian_prior
from theory.models.pairs import check_pair
from theory.models.predictor import Predictor, PredictorLike
from theory.models.rules import LAW, Rule, first_answer
from theory.plumbing import digits
from theory.plumbing.progress import each

_NEGLIGIBLE = 1e-12  # of the labels' variance: a loss within this of 0 needs no leading digit


def _of_formula(model: Predictor, task: Task | SparseTask) -> sp.Expr | None:
    if not isinstance(model, Attention) or model.activation == "linear":
        return formulas.excess_risk(model, task)
    if isinstance(task, Task) and (task.features != "gaussian" or task.link is not None):
        raise Unsupported("the loss of softmax heads needs Gaussian features and linear labels; use simulate")
    return None


TASKS = (Task, SparseTask)
OPTIONS = f"b u activation attend_to_self B preprocess abstract link {LAW}"  # all that a formula takes
# Each gives the loss less the noise of the query's label, or None to leave it to quadrature.
RULES: list[Rule[sp.Expr | None]] = [
    Rule((LinearStack, GradientDescent), TASKS, f"B abstract {LAW}", scalar_layers.excess_risk),
    Rule((Attention, LinearStack, GradientDescent, Model), TASKS, OPTIONS, _of_formula),
    Rule((GradientDescent,), TASKS, f"preprocess {LAW}", descent.excess_risk),
    Rule((OLS, Ridge), TASKS, LAW, least_squares.excess_risk),
    Rule((Bayes,), TASKS, LAW, least_squares.bayes_risk),
]


def weighted_loss(parts: Sequence[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
    """Return Σ weight·loss. An infinite loss counts for nothing where its weight is 0."""
    return sp.Add(*(sp.Piecewise((w * x, sp.Ne(w, 0)), (0, True)) if x.has(sp.oo) else w * x for w, x in parts))


def closed_form(model: PredictorLike, task: AnyTask) -> sp.Expr | None:
    """Return the exact loss as a formula, or None for softmax heads: if anything gives their loss, it is quadrature."""
    predictor, parts, refusal = as_heads(check_pair(model, task), task.d), [], None
    for weight, part in each(components(task), "tasks", "exact_loss"):
        try:
            excess = first_answer("exact_loss", RULES, predictor, part)
        except Unsupported as error:
            refusal = refusal or error
            continue
        if excess == sp.oo and weight.is_positive:  # that settles the sum, whatever the others are
            return sp.oo
        if excess is not None:
            parts.append((weight, noise_in_loss(part) + excess))
    if refusal:
        raise refusal
    return weighted_loss(parts) if parts else None


def _is_bounded(model: Predictor) -> bool:
    """A penalty bounds a fit by the labels, and so does the noise that `Bayes` expects. The others are polynomials."""
    if isinstance(model, Bayes):
        return all(part.noise_std.is_positive for _, part in plain_components(model.task))
    return not isinstance(model, Ridge | Lasso) or bool(model.penalty.is_positive)


def has_finite_loss(model: Predictor, task: AnyTask) -> bool:
    """Say whether the mean loss is finite, as the prediction is at most a polynomial in the prompt."""
    kinds = Attention, LinearStack, GradientDescent, Ridge, Lasso, Bayes
    rule = Rule(kinds, TASKS, OPTIONS.replace("link", ""), _is_bounded)
    return all(
        rule.is_for([model], x) and not rule.unknown(model, x) and _is_bounded(model) for _, x in components(task)
    )


def quadrature_pair(model: Predictor, task: Task | SparseTask) -> tuple[Attention, Task]:
    """Return the `isotropic_pair`.

    Its heads have b = 0, so the second moments of a sparse prior are all that counts.
    """
    pair = isotropic_pair(as_heads(model, task.d), with_gaussian_prior(task))
    if pair is None:
        raise Unsupported(
            f"the exact loss needs {ISOTROPIC}, and a query whose covariance is a multiple of the examples'; "
            "use simulate or tune, or for large D expand or exact=False"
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


def _by_quadrature(model: Predictor, mixture: AnyTask) -> ExactLoss:
    require_numbers("exact_loss of softmax attention", model, mixture)
    weighted = []
    for weight, task in each(plain_components(mixture), "tasks", "exact_loss"):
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
    return ExactLoss(value, error + len(weighted) * math.ulp(1) * abs(value))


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
    closed = closed_form(model, task)
    return _by_quadrature(check_pair(model, task), task) if closed is None else from_closed_form(closed, task)
