"""This module derives the excess risk of least squares, and of `Ridge` and `Bayes` where they are least squares."""

from dataclasses import replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.algebra import explicit
from theory.losses.estimators import geometry
from theory.models import OLS, Bayes, Ridge, SparseTask, Task, Unsupported, abstract, values
from theory.models.moments import plain_components, ratio_of, signal, trace, with_gaussian_prior
from theory.models.task import feature_covariance, prior_covariance, query_covariance
from theory.models.values import MatrixLike


def _missed_by_few_examples(task: Task, sphere: geometry.Sphere) -> sp.Expr:
    """Return the bias for n below the rank r. The fit is Πθ, for the projector Π on a random span of n dimensions."""
    n, r, P, query = task.D, sphere.rank, sphere.projector, query_covariance(task)
    if sphere.is_isotropic:
        return sphere.unseen + sphere.seen * (1 - n / r)
    # By invariance E ΠBΠ = (n/r − b·r)·B + b·tr(B)·I, and tr Π = tr Π² = n fixes b.
    b = n * (r - n) / (r * (r - 1) * (r + 2)) if r != 1 else 0
    fit = (n / r - b * r) * signal(task, P * query * P) + b * signal(task, P) * trace(P * query, task.d)
    return sphere.unseen + sphere.seen * (1 - 2 * n / r) + fit


def _pseudo_inverse(covariance: MatrixLike, nullity: sp.Expr) -> MatrixLike:
    if not covariance.is_Matrix:
        return 1 / covariance
    if covariance.is_diagonal():
        return covariance.applyfunc(lambda x: x and 1 / x)
    if covariance.rows <= geometry.EXACT_SIZE and covariance.rank() + nullity == covariance.rows:
        return covariance.pinv() if nullity else covariance.inv()
    if not nullity:
        return explicit.put(sp.MatrixSymbol("H", *covariance.shape) ** -1, {"H": covariance})
    if covariance.rows > 32:
        raise Unsupported("this closed form inverts full singular covariances up to 32×32; use simulate")
    return abstract.of_spectrum(covariance, lambda x, k: 1 / x if k >= nullity else 0, abstract.DIGITS + 10)


def _gain_and_unseen(task: Task, r: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return tr(Σ_q·Σ⁺), and the query's signal outside the span of Σ."""
    covariance, query = feature_covariance(task), query_covariance(task)
    if (ratio := ratio_of(query, covariance)) is not None:
        return ratio * r, sp.S.Zero
    inverse = _pseudo_inverse(covariance, task.d - r)
    gain = trace(query * inverse, task.d)
    if r == task.d:
        return gain, sp.S.Zero
    outside = sp.eye(task.d) - covariance * inverse
    unseen = signal(task, outside * query * outside)
    if inverse.has(sp.Float) and gain.is_number and gain < 1e-12 * trace(query, task.d) * inverse.trace():
        raise Unsupported("rounding hides whether the query varies where the examples do; use simulate")
    return gain, sp.Max(unseen, 0) if unseen.is_number else unseen  # a rounded covariance can be a little negative


def _is_determined(task: Task) -> bool:
    """Say whether the examples surely span all d directions."""
    is_spread = task.features in ("gaussian", "uniform") and (task.local_std is None or task.local_std.is_positive)
    return bool(is_spread and (task.D - task.d).is_nonnegative and geometry.rank_of(task) == task.d)


def _at_least(size: sp.Expr, other: sp.Expr) -> Boolean | bool:
    """SymPy would not compare d + 1 with d for a symbol that it does not know to be real."""
    return size >= other if (known := (size - other).is_nonnegative) is None else known


def _risk_at_general_rank(task: Task) -> sp.Expr:
    if task.noise_std == 0 and _is_determined(task):
        return sp.S.Zero
    geometry.require_independent_gaussians("least squares", task)
    n, r = task.D, geometry.rank_of(task)
    gain, unseen = _gain_and_unseen(task, r)
    noise = gain * task.noise_std**2  # as much of it as reaches the prediction
    is_quiet = sp.Eq(noise, 0)
    many = unseen + noise / (n - r - 1), _at_least(n, r + 2)
    if (n - r).is_nonnegative or (n - r == -1 and noise.is_positive):
        return sp.Piecewise(many, (unseen, is_quiet), (sp.oo, True))
    if (sphere := geometry.sphere_of(task)) is None:
        raise Unsupported(
            "unless the covariance is a multiple of I, least squares has a closed form only where there are surely "
            "as many examples as dimensions; give numbers for both, or use simulate"
        )
    missed = _missed_by_few_examples(task, sphere)
    few = missed + noise / r * n / (r - n - 1), _at_least(r, n + 2)
    return sp.Piecewise(many, few, (unseen, is_quiet & (n >= r)), (missed, is_quiet), (sp.oo, True))


def excess_risk(model: OLS | Ridge, given_task: Task | SparseTask) -> sp.Expr:
    """The risk jumps where symbols make a covariance lose rank, so the formula is undefined there."""
    if isinstance(model, Ridge) and model.penalty != 0:
        raise Unsupported(
            "Ridge has no closed form at finite n; use simulate, or theory.sparse.ridge_limit for large n and d"
        )
    task = with_gaussian_prior(given_task)
    risk, covariance = _risk_at_general_rank(task), feature_covariance(task)
    if not (covariance.is_Matrix and covariance.free_symbols):
        return risk
    volume = sp.Mul(*covariance.values()) if covariance.is_diagonal() else covariance.det()
    return sp.Piecewise((risk, sp.Ne(volume, 0)))


def bayes_risk(model: Bayes, given_task: Task | SparseTask) -> sp.Expr:
    """The posterior mean starts from its prior's mean, and fits what is left of the labels."""
    believed, *others = {with_gaussian_prior(part) for _, part in plain_components(model.task)}
    if others:
        raise Unsupported("Bayes for a Mixture has no closed form; use simulate")
    task, prior = with_gaussian_prior(given_task), prior_covariance(believed)
    true, guess = map(geometry.prior_mean, (task, believed))
    if true.is_Matrix or guess.is_Matrix:
        true, guess = (geometry.as_column(x, task.d) for x in (true, guess))
    task = replace(task, prior_mean=true - guess)
    if values.is_zero(prior):
        return signal(task, query_covariance(task))
    variance = ratio_of(prior, sp.S.One)
    is_own_prior = prior == prior_covariance(task) and true == guess and task.noise_std == 0  # so it may be 0
    if variance is None:  # the prior does not count where it rules nothing out, and only one θ fits the examples
        is_least_squares = not prior.free_symbols and not values.is_singular(prior) and _is_determined(task)
    else:
        is_least_squares = variance.is_positive or is_own_prior
    if believed.noise_std != 0 or not is_least_squares:
        raise Unsupported(
            "Bayes has a closed form only for a fixed θ, or without noise for a prior of full rank, which has to be "
            "isotropic unless there are at least d examples; use simulate"
        )
    return excess_risk(OLS(), task)
