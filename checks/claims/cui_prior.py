"""Cui et al., Section 5.1: prior knowledge."""

from collections.abc import Iterator
from typing import Any

import sympy as sp

from checks.claim import OFF, Claim, misprint
from checks.claims.common import exactly, loss_formula, matrix, off, one_head, square_norm
from checks.judges.algebra import identity
from checks.judges.numerical import rounds_to
from checks.judges.routes import expand
from checks.judges.statistical import better, extrapolation, limit_extrapolation
from checks.verdicts import Evidence
from theory import Attention, Task, published, single_head, two_head
from theory.published import prior_mean, prior_scale
from theory.symbols import D, c, d, v

_LOSSES = (published.single_head_prior_loss.expr, published.two_head_prior_loss.expr)
_A, _B, _U, _MEAN, _EYE = matrix("A", 2, 2), matrix("b", 2), matrix("u", 2), matrix("m", 2), sp.eye(2)
_UNIT = exactly(0.6, 0.8)


def _limit(model: Attention, mean: sp.Matrix, scale: Any) -> sp.Expr:
    return expand(model, Task(2, D, prior_mean=mean, prior_scale=scale)).limit


def _losses(formulas: tuple[sp.Expr, ...], seed: int) -> Iterator[Evidence]:
    task = Task(d, D, prior_mean=prior_mean, prior_scale=prior_scale)
    point = {"d": 3, "c": 0.6, "v": 3, "theta_0": 1.5, "sigma_theta": 0.5}
    for formula, model in zip(formulas, (single_head(v), two_head(c, v)), strict=True):
        yield from loss_formula(formula, model, task, point, seed)


def _weak_prior(best: int, seed: int) -> Iterator[Evidence]:
    """`best` is the multiple of θ₀ that u is said to tend to."""
    # The squares of θ's Hermite components. The last forces b = 0, the second vA = I, and the first u = 0.
    u, spread = _U - best * _MEAN, prior_scale**2
    gain = u + v * _MEAN
    squares = (
        square_norm(_A.T * gain + (gain.dot(_MEAN) + v * spread) * _B - _MEAN)
        + spread / 2 * square_norm(v * _A + (gain + v * _MEAN) * _B.T - _EYE)
        + v**2 * spread**2 * square_norm(_B)
    )
    limit = _limit(one_head(_A, v, b=_B, u=_U), _MEAN, prior_scale)
    yield identity("the limit is a sum of squares that vanish only there", squares, limit, "all A, b, u and θ₀ at d=2")
    # One Newton step from the limit's minimum, with A free too, gives the best u to first order.
    start = {c: sp.S.Zero, _A[0, 0]: sp.Rational(1, 4), _A[1, 1]: sp.Rational(1, 4)}
    loss = expand(one_head(sp.diag(_A[0, 0], _A[1, 1]), 4, u=[c, 0]), Task(2, D, prior_mean=1))
    gradient = sp.Matrix([loss.coefficient.diff(x).xreplace(start).evalf() for x in start])
    drift = -sp.hessian(loss.limit, list(start)).xreplace(start).solve(gradient)[0]
    yield rounds_to("D times the best c in u = c·θ₀", float(drift), "-195", "d=2, v=4, ‖θ₀‖=σ=1, b=0, A free")
    for side in (-1, 1):
        ours, other = (one_head(0.25, 4, u=multiple * _UNIT) for multiple in (best, best + side))
        yield better(ours, other, Task(2, 1000, prior_mean=_UNIT), seed, 20_000)


def _family(multiple: Any, value: Any, mean: sp.Matrix, factor: Any = 1) -> tuple[sp.Matrix, sp.Matrix, sp.Matrix]:
    """A, b and u."""
    return (
        _EYE / value,
        -factor * multiple * mean / (value * (multiple + value) * mean.dot(mean)),
        multiple * mean,
    )


def _strong_prior(factor: sp.Expr, seed: int) -> Iterator[Evidence]:
    A, b, u = _family(c, v, _MEAN, factor)
    yield identity("the limit", 0, _limit(one_head(A, v, b=b, u=u), _MEAN, 0), "all c, v and θ₀ at d=2")
    # For a fixed θ and no noise, b only adds θ₀bᵀ to A, and that head has a coefficient.
    (A, b, u), task = _family(1, 5, _UNIT), Task(2, D, prior_mean=_UNIT, prior_scale=0)
    folded = expand(one_head(A + _UNIT * b.T, 5, u=u), task)
    yield extrapolation(one_head(A, 5, b=b, u=u), task, 0, folded.coefficient, seed, prompts=200_000)


def _sufficient(needs_gain: bool, seed: int) -> Iterator[Evidence]:
    gain = _MEAN.dot(_U + v * _MEAN)
    left = published.strong_prior_condition(_A, _B, _U, v, _MEAN)
    limit = _limit(one_head(_A, v, b=_B, u=_U), _MEAN, 0)
    what = "its left side has the squared norm 4·(θ₀ᵀ(u + vθ₀))²·limit"
    yield identity(what, square_norm(left), 4 * gain**2 * limit, "all A, b, u and θ₀ at d=2")
    A, b, u = _family(1, 5, _UNIT) if needs_gain else (_EYE / 5, sp.zeros(2, 1), -5 * _UNIT)
    model = one_head(A, 5, b=b, u=u)
    yield identity("Eq. (10) at a test point", published.strong_prior_condition(A, b, u, 5, _UNIT), sp.zeros(2, 1))
    yield identity(f"the limit at u = {u.dot(_UNIT)}·θ₀, v = 5, A = I/v, ‖θ₀‖ = 1", 0, _limit(model, _UNIT, 0))
    yield limit_extrapolation(model, Task(2, D, prior_mean=_UNIT, prior_scale=0), 0, seed)


CLAIMS = [
    Claim(
        "cui/thm5.1/loss",
        "Theorem 5.1",
        "A prior scales the losses of one and of two heads by ‖θ₀‖² + σ².",
        _losses,
        _LOSSES,
        tuple(map(off, _LOSSES)),
    ),
    Claim(
        "cui/thm5.1/weak-prior",
        "Theorem 5.1, Figure 11",
        "Under a weak prior the best u and b vanish as D grows.",
        _weak_prior,
        0,
        1,
    ),
    Claim(
        "cui/thm5.1/strong-prior",
        "Theorem 5.1",
        "Under a strong prior, A = I/v, u = cθ₀ and b = −cθ₀/(v(c + v)‖θ₀‖²) reach O(1/D) with ‖u‖ of order 1.",
        _strong_prior,
        sp.S.One,
        OFF,
        note="Judged for a fixed θ = θ₀.",
    ),
    *misprint(
        Claim(
            "cui/eq10",
            "Eq. (10)",
            "Under a strong prior, Eq. (10) is enough for a loss of O(1/D).",
            _sufficient,
            False,
            flaw="slip",
            note="u = −vθ₀ satisfies it and predicts nothing. The theorem survives: other solutions work.",
        ),
        "It is enough if also θ₀ᵀ(u + vθ₀) ≠ 0 and ‖A + θ₀bᵀ‖₂² < 1/2.",
        True,
    ),
]
