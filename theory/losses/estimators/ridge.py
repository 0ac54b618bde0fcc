"""Ridge has no closed form at finite n. This module derives its limit as d and n grow, and its best penalty."""

from typing import NamedTuple

import sympy as sp

from theory.losses.estimators import geometry
from theory.losses.exact import TASKS, weighted_loss
from theory.models import AnyTask, Bayes, Predictor, Ridge, SparseTask, Task, Unsupported, values
from theory.models.errors import BadInput
from theory.models.mixture import components
from theory.models.moments import noise_in_loss, signal, with_gaussian_prior
from theory.models.pairs import check_pair
from theory.models.rules import LAW, Rule, first_answer


class Proportional(NamedTuple):
    """This is ridge's excess risk while d/D stays bounded, and the penalty stays away from 0 or d/D from 1."""

    limit: sp.Expr
    correction: sp.Expr  # of order 1/D, where that is known
    remainder: sp.Expr  # what is left after both is small beside this
    ratio: sp.Expr  # d/D
    penalty: sp.Expr  # for features of variance 1


def _penalty_of(model: Ridge | Bayes, task: Task) -> sp.Expr:
    if isinstance(model, Ridge):
        return model.penalty
    if not isinstance(model.task, Task) or model.task.prior_mean:
        raise Unsupported("Bayes has a limit in closed form only for one isotropic prior with the mean 0")
    return best_penalty(model.task) * model.task.D / task.D


def _marchenko_pastur(model: Ridge | Bayes, given_task: Task | SparseTask) -> Proportional:
    task = with_gaussian_prior(given_task)
    variance, _, rank, seen, unseen, noise, _ = geometry.isotropic_sphere("ridge's limit", task)
    ratio, penalty = rank / task.D, _penalty_of(model, task) / variance
    root, middle = sp.sqrt((1 - ratio + penalty) ** 2 + 4 * ratio * penalty), 1 + ratio + penalty
    # With m(λ) = E 1/(x + λ) over the law, the bias is −λ²m′ and the variance σ²γ(m + λm′).
    bias = (ratio - 1 + ((1 - ratio) ** 2 + penalty * (1 + ratio)) / root) / (2 * ratio)
    limit = unseen + seen * bias + noise * (middle / root - 1) / 2 if root != 0 else sp.oo if noise != 0 else unseen
    if task.features != "gaussian" or root == 0:
        return Proportional(limit, sp.S.Zero, seen + noise, ratio, penalty)
    # For real Gaussian features E tr (S + λ)⁻¹ = d·m(λ) + δ(λ) + o(1), by Bai and Silverstein's formula for the mean.
    delta, slope = (middle - root) / (2 * root**2), (root**2 + middle * root - 2 * middle**2) / (2 * root**4)
    correction = noise * (delta + penalty * slope) / task.D - seen * penalty**2 * slope / rank
    return Proportional(limit, correction, (seen + noise) / task.D, ratio, penalty)


def proportional_risk(model: Predictor, task: AnyTask) -> Proportional:
    rule = Rule((Ridge, Bayes), TASKS, LAW.replace("local_std", ""), _marchenko_pastur)
    return first_answer("ridge_limit", [rule], model, task)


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
    if not isinstance(check_pair(model, task), Ridge):
        raise BadInput(f"model must be a Ridge, got {values.shown(model)}")
    return weighted_loss([(w, proportional_risk(model, x).limit) for w, x in components(task)]) + noise_in_loss(task)


def best_penalty(given_task: Task | SparseTask) -> sp.Expr:
    """Return the penalty with which ridge is the posterior mean for an isotropic prior. It is the best at every n."""
    task = with_gaussian_prior(given_task)
    if not geometry.has_isotropic_prior(task) or (length := signal(task, sp.S.One)) == 0:
        raise Unsupported("the best penalty is known only for an isotropic prior; use tune")
    return task.noise_std**2 * task.d / (task.D * length)
