"""This module says where a task's examples lie, and how much of the query's signal they can show."""

from typing import NamedTuple

import sympy as sp

from theory.models import Task, Unsupported, values
from theory.models.moments import ratio_of, signal, trace
from theory.models.task import feature_covariance, prior_covariance, query_covariance
from theory.models.values import MatrixLike, rank

EXACT_SIZE = 6


def require_independent_gaussians(what: str, task: Task) -> None:
    if task.features != "gaussian" or task.local_std is not None:
        raise Unsupported(f"{what} has a closed form only for Gaussian examples that are not local; use simulate")


def prior_mean(task: Task) -> MatrixLike:
    """Return the mean of θ: a column, or a length along the first axis."""
    return sp.S.Zero if task.prior_mean is None else task.prior_mean


def as_column(mean: MatrixLike, d: int) -> sp.MatrixBase:
    return mean if mean.is_Matrix else mean * sp.eye(d, 1)


def has_isotropic_prior(task: Task) -> bool:
    """Say whether E θθᵀ is a multiple of I."""
    return task.d == 1 or (values.is_zero(prior_mean(task)) and ratio_of(prior_covariance(task), sp.S.One) is not None)


def rank_of(task: Task) -> sp.Expr:
    covariance = feature_covariance(task)
    result = rank(covariance, task.d)
    if covariance.free_symbols and covariance.is_Matrix and not covariance.is_diagonal():
        result = result if covariance.rows <= EXACT_SIZE and sp.cancel(covariance.det()) != 0 else None
    if result is None:
        raise Unsupported("the rank of this covariance is hard to tell; give its symbols numbers with .subs")
    return result


class Sphere(NamedTuple):
    """These examples have the covariance `variance`·`projector`. A fit that rotates with them needs only the rest."""

    variance: sp.Expr
    projector: MatrixLike
    rank: sp.Expr
    seen: sp.Expr  # the query's signal within the examples' span
    unseen: sp.Expr  # the rest of it
    noise: sp.Expr  # σ² times the query's mean variance within that span, over the examples'
    is_isotropic: bool  # whether the prior or the query prefers no direction. Only then are those three enough


def sphere_of(task: Task) -> Sphere | None:
    """Return the examples' sphere, or None unless they have one variance in every direction in which they vary."""
    covariance, query = feature_covariance(task), query_covariance(task)
    variance, projector, size = ratio_of(covariance, sp.S.One), sp.S.One, task.d
    if variance is None:
        if (size := rank_of(task)) == task.d or (variance := ratio_of(covariance * covariance, covariance)) is None:
            return None
        projector = covariance / variance
    seen, gain = signal(task, query * projector), sp.cancel(trace(query * projector, task.d) / (variance * size))
    is_isotropic = has_isotropic_prior(task) or any(ratio_of(query, x) is not None for x in (sp.S.One, projector))
    return Sphere(variance, projector, size, seen, signal(task, query) - seen, gain * task.noise_std**2, is_isotropic)


def isotropic_sphere(what: str, task: Task) -> Sphere:
    if (sphere := sphere_of(task)) is None or not sphere.is_isotropic:
        raise Unsupported(
            f"{what} has a closed form only when the covariance is a multiple of I, and the prior or the query's "
            "covariance is isotropic; use simulate"
        )
    return sphere
