"""Derive the excess risk of least squares, and of `Bayes` where that is least squares in other coordinates."""

from dataclasses import replace

import sympy as sp

from theory.losses.estimators import geometry
from theory.models import Task, Unsupported, values
from theory.models.moments import ratio_of, signal, trace
from theory.models.task import feature_covariance, prior_covariance, query_covariance
from theory.models.values import MatrixLike


def _missed_by_few_examples(task: Task, sphere: geometry.Sphere) -> sp.Expr:
    """Return the bias for n below the rank r. The fit is Πθ, for the projector Π on a random span of n dimensions."""
    n, r, P, query = task.D, sphere.rank, sphere.projector, query_covariance(task)
    if shares := geometry.shares_of(task, sphere):
        return shares.unseen + shares.seen * (1 - n / r)
    # By invariance E ΠBΠ = (a + b)·B + b·tr(B)·I, and tr Π = tr Π² = n fix a and b.
    b = n * (r - n) / (r * (r - 1) * (r + 2)) if r != 1 else sp.S.Zero
    a = (n**2 - 2 * b * r) / r**2
    fit = (a + b) * signal(task, P * query * P) + b * signal(task, P) * trace(P * query, task.d)
    return signal(task, query) - 2 * n / r * signal(task, query * P) + fit


def _gain_and_unseen(task: Task, r: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return tr(Σ_q·Σ⁺), and the query's signal outside the span of Σ."""
    covariance, query = feature_covariance(task), query_covariance(task)
    if (ratio := ratio_of(query, covariance)) is not None:
        return ratio * r, sp.S.Zero
    inverse = geometry.pseudo_inverse(covariance, r, task.d)
    gain = trace(query * inverse, task.d)
    if r == task.d:
        return gain, sp.S.Zero
    outside = sp.eye(task.d) - covariance * inverse
    unseen = signal(task, outside * query * outside)
    if inverse.has(sp.Float) and gain.is_number and gain < 1e-12 * trace(query, task.d) * trace(inverse, task.d):
        raise Unsupported("rounding hides whether the query varies where the examples do; use simulate")
    return gain, sp.Max(unseen, 0) if unseen.is_number else unseen  # a rounded covariance can be a little negative


def excess_risk(task: Task) -> sp.Expr:
    """The risk jumps where symbols make a covariance lose rank, so the formula is undefined there."""
    risk, covariance = _risk_at_general_rank(task), feature_covariance(task)
    if not (covariance.is_Matrix and covariance.free_symbols):
        return risk
    volume = sp.Mul(*(x for x in covariance.diagonal() if x != 0)) if covariance.is_diagonal() else covariance.det()
    return sp.Piecewise((risk, sp.Ne(volume, 0)))


def _is_determined(task: Task) -> bool:
    """Say whether the examples surely span all d directions."""
    is_spread = task.features in ("gaussian", "uniform") and (task.local_std is None or task.local_std.is_positive)
    return bool(is_spread and (task.D - task.d).is_nonnegative and geometry.rank_of(task) == task.d)


def _risk_at_general_rank(task: Task) -> sp.Expr:
    n, noise = task.D, task.noise_std**2
    if noise == 0 and _is_determined(task):
        return sp.S.Zero
    geometry.require_independent_gaussians("least squares", task)
    r = geometry.rank_of(task)
    gain, unseen = _gain_and_unseen(task, r)
    many = unseen + noise * gain / (n - r - 1) if n - r != 1 else sp.oo
    if (n - r - 2).is_nonnegative:
        return many
    is_quiet = sp.Eq(noise * gain, 0)  # no noise reaches the prediction
    if (n - r).is_nonnegative:
        return sp.Piecewise((many, n >= r + 2), (unseen, is_quiet), (sp.oo, True))
    if (sphere := geometry.sphere_of(task)) is None:
        if n - r == -1 and (noise * gain).is_positive:
            return sp.oo
        raise Unsupported(
            "unless the covariance is a multiple of I, least squares has a closed form only where there are surely "
            "as many examples as dimensions; give numbers for both, or use simulate"
        )
    missed = _missed_by_few_examples(task, sphere)
    few = missed + noise * (gain / r) * n / (r - n - 1) if r - n != 1 else sp.oo
    is_linear = r == task.d and geometry.shares_of(task, sphere)  # in n, and so negative past the rank
    noiseless = sp.Max(missed, 0) if is_linear else sp.Piecewise((unseen, n >= r), (missed, True))
    return sp.Piecewise((many, n >= r + 2), (few, r >= n + 2), (noiseless, is_quiet), (sp.oo, True))


def _difference(first: MatrixLike | None, second: MatrixLike | None) -> MatrixLike:
    """Return the difference of two prior means."""
    means = [sp.S.Zero if x is None else x for x in (first, second)]
    if size := next((x.rows for x in means if x.is_Matrix), 0):
        means = [x if x.is_Matrix else x * sp.eye(size)[:, 0] for x in means]
    return means[0] - means[1]


def bayes_risk(believed: Task, task: Task) -> sp.Expr:
    """Return the risk of the posterior mean for `believed`.

    It starts from that prior's mean, and fits what is left of the labels.
    """
    prior = prior_covariance(believed)
    is_own_prior = prior == prior_covariance(task) and believed.prior_mean == task.prior_mean
    task = replace(task, prior_mean=_difference(task.prior_mean, believed.prior_mean))
    if values.is_zero(prior):
        return signal(task, query_covariance(task))
    if believed.noise_std != 0:
        raise Unsupported("Bayes has a closed form only for a fixed θ, or without noise; use simulate")
    variances = list(prior.diagonal()) if prior.is_Matrix else [prior]
    is_sure = all(x.is_positive or x == 0 for x in variances) or (is_own_prior and task.noise_std == 0)
    if ratio_of(prior, sp.S.One) is not None and is_sure:
        return excess_risk(task)
    if prior.free_symbols:
        raise Unsupported("Bayes depends on where its prior's variance is 0; give numbers for it with .subs")
    if not values.is_singular(prior) and _is_determined(task):
        return excess_risk(task)
    if prior.is_diagonal() and task.features == "gaussian":  # least squares on the features root·x
        root = prior.applyfunc(sp.sqrt)
        inverse = root.applyfunc(lambda x: x if x == 0 else 1 / x)
        examples = root * feature_covariance(task) * root
        is_within = signal(task, sp.eye(root.rows) - root * inverse) == 0
        if is_within and not values.is_zero(examples):
            return excess_risk(
                replace(
                    task,
                    covariance=examples,
                    query_covariance=root * query_covariance(task) * root,
                    prior_mean=inverse * _difference(task.prior_mean, sp.zeros(root.rows, 1)),
                    prior_covariance=inverse * prior_covariance(task) * inverse,
                    prior_scale=1,
                )
            )
    raise Unsupported("Bayes has no closed form for this prior_covariance on this task; use simulate")
