"""This module derives the estimators' excess risks: their loss less the noise of the query's label."""

from collections.abc import Sequence

import sympy as sp

from theory.losses.estimators import geometry
from theory.losses.estimators.descent import preprocessed_on_sparse_task, preprocessed_on_task
from theory.losses.estimators.least_squares import bayes_risk, excess_risk
from theory.models import (
    OLS,
    AnyTask,
    Attention,
    Bayes,
    GradientDescent,
    Lasso,
    LinearStack,
    Ridge,
    SparseTask,
    Task,
    Unsupported,
    values,
)
from theory.models.errors import BadInput
from theory.models.mixture import components
from theory.models.moments import (
    example_count,
    noise_in_loss,
    plain_components,
    rank,
    ratio_of,
    signal,
    with_gaussian_prior,
)
from theory.models.pairs import check_pair
from theory.models.predictor import Predictor, PredictorLike
from theory.models.rules import LAW, Rule, first_answer
from theory.models.task import feature_covariance, prior_covariance, query_covariance

_TASKS = (Task, SparseTask)


def weighted_loss(parts: Sequence[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
    """Return Σ weight·loss. An infinite loss counts for nothing where its weight is 0."""
    return sp.Add(
        *(
            sp.Piecewise((weight * loss, sp.Ne(weight, 0)), (0, True)) if loss.has(sp.oo) else weight * loss
            for weight, loss in parts
        )
    )


def least_squares(_: OLS, task: Task | SparseTask) -> sp.Expr:
    return excess_risk(with_gaussian_prior(task))


def ridge(model: Ridge, task: Task | SparseTask) -> sp.Expr:
    if model.penalty != 0:
        raise Unsupported(
            "Ridge has no closed form at finite n; use simulate, or theory.sparse.ridge_limit for large n and d"
        )
    return least_squares(OLS(), task)


def preprocessed_step(model: GradientDescent, task: Task | SparseTask) -> sp.Expr:
    if not model.preprocess or model.steps != 1:
        raise Unsupported("preprocessed descent has a closed form for one step only; use simulate")
    if isinstance(task, SparseTask):  # the fit is cubic in the labels, so second moments do not suffice
        return preprocessed_on_sparse_task(model.step, task)
    return preprocessed_on_task(model.step, task)


def bayes(model: Bayes, task: Task | SparseTask) -> sp.Expr:
    believed = {with_gaussian_prior(part) for _, part in plain_components(model.task)}
    if len(believed) > 1:
        raise Unsupported("Bayes for a Mixture has no closed form; use simulate")
    return bayes_risk(believed.pop(), with_gaussian_prior(task))


def _marchenko_pastur(model: Ridge, task: Task | SparseTask, corrected: bool = False) -> sp.Expr:
    task = with_gaussian_prior(task)
    geometry.require_no_local_examples("ridge's limit", task)
    sphere, shares = geometry.isotropic_shares("ridge's limit", task)
    ratio, penalty, noise = sphere.rank / task.D, model.penalty / sphere.variance, task.noise_std**2 * shares.gain
    root = sp.sqrt((1 - ratio + penalty) ** 2 + 4 * ratio * penalty)
    if root == 0:
        return sp.oo if noise != 0 else shares.unseen
    # With m(λ) = E 1/(x + λ) over the law, the bias is −λ²m′ and the variance σ²γ(m + λm′).
    bias = (ratio - 1 + ((1 - ratio) ** 2 + penalty * (1 + ratio)) / root) / (2 * ratio)
    risk = shares.unseen + shares.seen * bias + noise * ((1 + ratio + penalty) / root - 1) / 2
    if not corrected:
        return risk
    # For real Gaussian features E tr (S + λ)⁻¹ = d·m(λ) + δ(λ) + o(1), by Bai and Silverstein's formula for the mean.
    middle = 1 + ratio + penalty
    delta, slope = (middle - root) / (2 * root**2), (root**2 + middle * root - 2 * middle**2) / (2 * root**4)
    return risk - shares.seen * penalty**2 * slope / sphere.rank + noise * (delta + penalty * slope) / task.D


def _as_ridge(model: Ridge | Bayes, task: Task | SparseTask) -> tuple[sp.Expr, sp.Expr, sp.Expr, sp.Expr]:
    if isinstance(model, Bayes):
        believed = model.task
        if not (isinstance(believed, Task) and geometry.has_isotropic_prior(believed) and not believed.prior_mean):
            raise Unsupported("Bayes has a limit in closed form only for one isotropic prior with the mean 0")
        model = Ridge(believed.noise_std**2 * task.d / (example_count(task) * signal(believed, sp.S.One)))
    twin = with_gaussian_prior(task)
    sphere, shares = geometry.isotropic_shares("ridge's limit", twin)
    is_gaussian, size = twin.features == "gaussian", shares.seen + twin.noise_std**2 * shares.gain
    risk = _marchenko_pastur(model, task, is_gaussian)
    return risk, size / twin.D if is_gaussian else size, sphere.rank / twin.D, model.penalty / sphere.variance


def proportional_risk(model: Predictor, task: AnyTask) -> tuple[sp.Expr, sp.Expr, sp.Expr, sp.Expr]:
    """Return ridge's excess risk for many examples, the r of its remainder o(r), the ratio d/D, and the penalty.

    It holds while d/D stays bounded, and the penalty stays away from 0 or d/D from 1.
    """
    return first_answer("a limit", "use simulate", [Rule((Ridge, Bayes), _TASKS, LAW, _as_ridge)], [model], task)


_LIMIT_RULES = [Rule((Ridge,), _TASKS, LAW, _marchenko_pastur)]


def ridge_limit(model: Ridge, task: AnyTask) -> sp.Expr:
    """Return ridge's loss as d and the number of examples grow at the task's ratio, by the Marchenko–Pastur law.

    Parameters
    ----------
    model : Ridge
    task : Task, SparseTask or Mixture
        The examples must be isotropic and not local. The prior or the query must be isotropic too.

    Returns
    -------
    SymPy expression
        It includes the label noise if the task's loss does.

    Examples
    --------
    >>> ridge_limit(Ridge(0), SparseTask(10, 2, 20, noise_std=1)), ridge_limit(Ridge(0), Task(10, 20, noise_std=1))
    (1, 2)
    """
    if not isinstance(model, Ridge) or not isinstance(task, AnyTask):
        raise BadInput(f"model and task must be a Ridge and a task, got {values.shown((model, task))}")
    check_pair(model, task)
    parts = [(w, first_answer("ridge_limit", "use simulate", _LIMIT_RULES, [model], x)) for w, x in components(task)]
    return noise_in_loss(task) + weighted_loss(parts)


def _variance_of_a_weight(_: Ridge, task: Task | SparseTask) -> sp.Expr:
    """Return the t for which the prior N(0, t·I) gives every ridge the same loss as this task's, but for a constant."""
    task = with_gaussian_prior(task)
    if geometry.has_isotropic_prior(task):
        return signal(task, sp.S.One) / task.d
    sphere = geometry.sphere_of(task)
    is_symmetric = sphere is not None and (sphere.rank == task.d or task.features == "gaussian")
    if sphere is None or not is_symmetric or ratio_of(query_covariance(task), sphere.projector) is None:
        raise Unsupported("the best penalty is known only for an isotropic prior, or isotropic features; use tune")
    return signal(task, sphere.projector) / sphere.rank


_PENALTY_RULES = [Rule((Ridge,), _TASKS, LAW, _variance_of_a_weight)]


def best_penalty(task: AnyTask) -> sp.Expr:
    """Return σ²/(n·t), with which ridge is the posterior mean for the prior N(0, t·I). It is the best at every n."""
    laws: dict[tuple[object, ...], tuple[sp.Expr, sp.Expr]] = {}
    for weight, part in plain_components(task):
        variance = first_answer("best_penalty", "use tune", _PENALTY_RULES, [Ridge(1)], part)
        x = with_gaussian_prior(part)
        law = x.D, feature_covariance(x), query_covariance(x), x.local_std, x.features
        noise, spread = laws.get(law, (0, 0))  # for one law of x, the loss is linear in σ² and t
        laws[law] = noise + weight * x.noise_std**2, spread + weight * x.D * variance
    if any(spread == 0 for _, spread in laws.values()):
        raise Unsupported("no penalty is best where θ is 0: a larger one is never worse; use tune")
    penalty, *others = (noise / spread for noise, spread in laws.values())
    if any(sp.cancel(other - penalty) != 0 for other in others):
        raise Unsupported("the tasks of this Mixture have different best penalties, and differ in x or D; use tune")
    return penalty


def _polynomially_bounded(_: Predictor, __: Task | SparseTask) -> bool:
    """The prediction is at most a polynomial of the prompt, which has every moment."""
    return True


def _finite_fit(model: OLS | Ridge | Lasso, task: Task | SparseTask) -> bool:
    """A penalty bounds the fit by the labels. Without noise θ bounds it; with noise, inverse Wishart moments do."""
    task = with_gaussian_prior(task)
    if task.noise_std == 0 or (not isinstance(model, OLS) and model.penalty.is_positive):
        return True
    covariance = feature_covariance(task)
    if task.local_std is not None or (covariance.is_Matrix and covariance.free_symbols):
        return False
    if task.features != "gaussian":
        return task.features == "rademacher"  # there are finitely many X
    size = rank(covariance, task.d)
    if isinstance(model, Lasso):
        return bool(size == task.d and (task.D - size - 2).is_nonnegative)
    return bool((abs(task.D - size) - 2).is_nonnegative)


def _finite_posterior(model: Bayes, task: Task | SparseTask) -> bool:
    """Each prior with noise gives a ridge, and on its own task Bayes does better than predicting 0."""
    believed = [(weight, with_gaussian_prior(part)) for weight, part in plain_components(model.task)]
    is_ridge = all(x.noise_std.is_positive or values.is_zero(prior_covariance(x)) for _, x in believed)
    return is_ridge or any(weight.is_positive and x == task for weight, x in believed)


_FINITE_RULES = [
    Rule((Attention,), _TASKS, f"b u activation attend_to_self {LAW}", _polynomially_bounded),
    Rule((GradientDescent, LinearStack), _TASKS, f"preprocess B {LAW}", _polynomially_bounded),
    Rule((OLS, Ridge, Lasso), _TASKS, LAW, _finite_fit),
    Rule((Bayes,), _TASKS, LAW, _finite_posterior),
]


def has_finite_loss(model: PredictorLike, task: AnyTask) -> bool:
    """Say whether the mean loss is certainly finite."""
    model = check_pair(model, task)
    try:
        return all(first_answer("has_finite_loss", "", _FINITE_RULES, [model], part) for _, part in components(task))
    except Unsupported:
        return False
