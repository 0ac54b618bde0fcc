"""This module says where a task's examples lie, and how much of the query's signal they can show."""

from typing import NamedTuple

import sympy as sp

from theory.algebra import explicit
from theory.models import Task, Unsupported, abstract, values
from theory.models.moments import rank, ratio_of, signal, trace
from theory.models.task import feature_covariance, prior_covariance, query_covariance
from theory.models.values import MatrixLike

_EXACT_SIZE = 6


class Sphere(NamedTuple):
    """These examples have the covariance `variance`·P, for a projector P of this rank."""

    variance: sp.Expr
    rank: sp.Expr
    projector: MatrixLike


def require_independent_gaussians(what: str, task: Task) -> None:
    if task.features != "gaussian":
        raise Unsupported(f"{what} has a closed form for Gaussian features, not {task.features}; use simulate")
    require_no_local_examples(what, task)


def require_no_local_examples(what: str, task: Task) -> None:
    if task.local_std is not None:
        raise Unsupported(f"{what} has no closed form for local examples; use simulate")


def rank_of(task: Task) -> sp.Expr:
    covariance = feature_covariance(task)
    result = rank(covariance, task.d)
    if covariance.free_symbols and covariance.is_Matrix and not covariance.is_diagonal():
        result = result if covariance.rows <= _EXACT_SIZE and sp.cancel(covariance.det()) != 0 else None
    if result is None:
        raise Unsupported("the rank of this covariance is hard to tell; give its symbols numbers with .subs")
    return result


def sphere_of(task: Task) -> Sphere | None:
    """Return the examples' sphere, or None unless they have one variance in every direction in which they vary."""
    covariance = feature_covariance(task)
    if (variance := ratio_of(covariance, sp.S.One)) is not None:
        return Sphere(variance, task.d, sp.S.One)
    size = rank_of(task)
    if size == task.d or (variance := ratio_of(covariance * covariance, covariance)) is None:
        return None
    return Sphere(variance, size, covariance / variance)


def pseudo_inverse(covariance: MatrixLike, size: sp.Expr, d: sp.Expr) -> MatrixLike:
    """Invert a covariance of the rank `size` on its range."""
    if not covariance.is_Matrix or values.is_abstract(covariance):
        return covariance**-1
    if covariance.is_diagonal():
        return covariance.applyfunc(lambda x: x if x == 0 else 1 / x)
    if covariance.rows <= _EXACT_SIZE and (covariance.free_symbols or size < d) and covariance.rank() == size:
        return covariance.inv() if size == d else covariance.pinv()
    if size == d:
        return explicit.put(sp.MatrixSymbol("H", d, d) ** -1, {"H": covariance})
    if covariance.rows > 32:
        raise Unsupported("this closed form inverts full singular covariances up to 32×32; use simulate")
    return abstract.of_spectrum(covariance, lambda x, k: 1 / x if k >= d - size else 0, abstract.DIGITS + 10)


def has_isotropic_prior(task: Task) -> bool:
    """Say whether E θθᵀ is a multiple of I."""
    is_centred = task.prior_mean is None or values.is_zero(task.prior_mean)
    return task.d == 1 or (is_centred and ratio_of(prior_covariance(task), sp.S.One) is not None)


class Shares(NamedTuple):
    """This is all that a rotation-invariant fit needs of the prior and the query."""

    seen: sp.Expr  # the query's signal within the examples' span
    unseen: sp.Expr  # the rest of it
    gain: sp.Expr  # the query's mean variance within that span, over the examples'


def shares_of(task: Task, sphere: Sphere) -> Shares | None:
    """Return the shares, or None where both the prior and the query prefer some directions."""
    query, projector = query_covariance(task), sphere.projector
    if not has_isotropic_prior(task) and all(ratio_of(query, x) is None for x in (sp.S.One, projector)):
        return None
    seen = signal(task, query * projector)
    gain = sp.cancel(trace(query * projector, task.d) / (sphere.variance * sphere.rank))
    return Shares(seen, signal(task, query) - seen, gain)


def isotropic_shares(what: str, task: Task) -> tuple[Sphere, Shares]:
    if (sphere := sphere_of(task)) is None:
        raise Unsupported(f"{what} has a closed form only when the covariance is a multiple of I; use simulate")
    if (shares := shares_of(task, sphere)) is None:
        raise Unsupported(
            f"{what} has a closed form only when the prior or the query's covariance is isotropic; use simulate"
        )
    return sphere, shares
