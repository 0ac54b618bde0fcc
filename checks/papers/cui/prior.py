"""Section 5.1 adds prior knowledge, with θ ~ θ₀ + N(0, σ²I/d)."""

from dataclasses import replace
from functools import cache

import sympy as sp

from checks.budget import Trial
from checks.claim import Claim
from checks.kinds.beats import Beats
from checks.kinds.formula import Formula
from checks.kinds.measured import extrapolates, rounds_to, simulated_coefficient
from checks.kinds.relation import identity
from checks.measure import Figure, simulated
from checks.papers.cui.common import (
    EYE,
    A,
    b,
    best_matrix_rate,
    exactly,
    head,
    number,
    other_routes,
    r,
    square_norm,
)
from checks.papers.cui.two_heads import TWO_HEADS
from checks.routes import expand
from checks.verdicts import Route
from theory import Attention, Task, published, single_head, two_head
from theory.published import prior_mean, prior_scale
from theory.symbols import D, c, d, v

_U, _MEAN, _UNIT = sp.MatrixSymbol("u", d, 1), sp.MatrixSymbol("m", d, 1), exactly(0.6, 0.8)
_A11, _A22 = sp.symbols("A11 A22", real=True)
_ZERO = sp.zeros(2, 1)
_ANY_HEAD = head(A, v, b=b, u=_U)
_PRIOR = Task(d, D, prior_mean=prior_mean, prior_scale=prior_scale)
_POINT = {"d": 3, "v": 3, "theta_0": 1.5, "sigma_theta": 0.5}
_LOSSES = [
    (published.single_head_prior_loss.expr, single_head(v), _PRIOR, _POINT),
    (published.two_head_prior_loss.expr, two_head(c, v), _PRIOR, _POINT | {"c": 0.6}),
]


def _task(mean: published.Matrix, scale: float | sp.Expr = 0) -> Task:
    return Task(mean.rows, D, prior_mean=mean, prior_scale=scale)


def _squares() -> sp.Expr:
    """Return the squares of θ's Hermite components. The last forces b = 0, the second vA = I, and the first u = 0."""
    gain, spread = _U + v * _MEAN, prior_scale**2
    return (
        square_norm(A.T * gain + (sp.trace(gain.T * _MEAN) + v * spread) * b - _MEAN)
        + spread / d * square_norm(v * A + (gain + v * _MEAN) * b.T - EYE)
        + 2 / d * v**2 * spread**2 * square_norm(b)
    )


_SUM_OF_SQUARES = identity(
    "the limit as a sum of squares that all vanish only at u = b = 0 and vA = I",
    _squares,
    lambda: expand(_ANY_HEAD, _task(_MEAN, prior_scale)).limit,
    "all d, A, b, u, v, θ₀ and σ",
)


@cache
def _drift() -> sp.Matrix:
    """Return D times the best u₁, A₁₁ − 1/v and A₂₂ − 1/v: one Newton step from the limit's minimum."""
    start = {c: sp.S.Zero, _A11: sp.Rational(1, 4), _A22: sp.Rational(1, 4)}
    loss = expand(head(sp.diag(_A11, _A22), 4, u=sp.Matrix([c, 0])), Task(2, D, prior_mean=1))
    gradient = sp.Matrix([loss.coefficient.diff(x).xreplace(start).evalf() for x in start])
    return -sp.hessian(loss.limit, list(start)).xreplace(start).solve(gradient)


def _family(multiple: sp.Expr | int, value: sp.Expr | int, mean: sp.Matrix) -> Attention:
    return head(
        1 / sp.S(value), value, b=-multiple * mean / (value * (multiple + value) * mean.dot(mean)), u=multiple * mean
    )


def _rho(x: sp.Expr) -> sp.Expr:
    return x**2 / (x**2 - 2)


_FAMILY_LOSS = r**2 * _rho(v) ** ((d - 1) / 2) * sp.sqrt(_rho(c + v)) * ((c + v) ** 2 + _rho(c + v)) / D
_MEMBER, _AT_MEMBER = _family(1, 5, _UNIT), {"c": 1, "v": 5, "r": 1, "d": 2, "D": 1}


def _family_along_first_axis(size: int) -> Formula:
    mean = r * sp.eye(size, 1)
    return Formula(_FAMILY_LOSS.subs(d, size), _family(c, v, mean), _task(mean), {"c": 1, "v": 5, "r": 1})


def _narrowing_prior(size: int, trial: Trial) -> Figure:
    """Measure D times the loss at σ² = 1/D."""
    return simulated([_MEMBER], replace(_task(_UNIT, size**-0.5), D=size), trial, 200_000, "direct").scaled(size)


def _narrowing_coefficient() -> float:
    limit = expand(_MEMBER, _task(_UNIT, prior_scale)).limit
    return number(_FAMILY_LOSS, _AT_MEMBER) + float(sp.expand(limit).coeff(prior_scale, 2))


def _solution_of_eq10() -> Formula:
    """Eq. (10) is linear in b. For a diagonal A and u = (c, 0) its solution leaves no bias, and this variance."""
    model = head(sp.diag(_A11, _A22), v, b=sp.Matrix([1 / (c + v) - _A11, 0]), u=sp.Matrix([c, 0]))
    variance = sp.sqrt(_rho(c + v) / (1 - 2 * _A22**2)) * ((c + v) ** 2 + _rho(c + v))
    return Formula(variance / D, model, _task(exactly(1, 0)), {"A11": 0.25, "A22": 0.125, "c": 1, "v": 4})


_EQ10 = "Eq. (10), 2a₁b + Aᵀb₁ + (vA − I)ᵀb₂ = 0 in the notation of Appendix A.4,"

CLAIMS = [
    Claim(
        "cui/thm5.1/loss",
        "Theorem 5.1",
        "With θ ~ θ₀ + N(0, σ²I/d) and u = 0, the losses of one head (Eq. (5)) and of two (Theorem 4.2) "
        "are multiplied by ‖θ₀‖² + σ².",
        [Formula(*case) for case in _LOSSES],
        cross_checks=[check for case in _LOSSES for check in other_routes(*case)],
        scope="all d, θ₀, σ and c, with v² > 2 for one head and v² > max(2c², 2(2c − 1)²) for two",
    ),
    Claim(
        "cui/thm5.1/weak-prior",
        "Theorem 5.1, Figure 11",
        "Under a weak prior, whose σ > 0 stays fixed as D grows, the best head at a fixed v has u → 0, b → 0 "
        "and vA → I: it does not learn θ₀.",
        [_SUM_OF_SQUARES],
        cross_checks=[
            Beats(
                head(0.25, 4),
                head(0.25, 4, u=side * _UNIT),
                Task(2, 1000, prior_mean=_UNIT),
                method="direct",
                prompts=20_000,
            )
            for side in (-1, 1)
        ],
        scope="the limit for all d, A, b, u, v, θ₀ and σ > 0",
        by_hand="the best head at a large D is near the limit's only minimum",
    ),
    Claim(
        "cui/thm5.1/rates",
        "Theorem 5.1",
        "Under a weak prior, at a fixed v with v² > 2, the best head has ‖u‖² = O(1/D), ‖b‖² = O(1/D) "
        "and ‖vA − I‖ = O(1/D), where this last norm is not squared.",
        [
            _SUM_OF_SQUARES,
            best_matrix_rate(Task(5, D, prior_mean=1)),
            rounds_to(
                "D·u₁ at the best u and A, for θ₀ = (1, 0)",
                lambda: float(_drift()[0]),
                "-195",
                "d = 2, v = 4, σ = 1, b = 0",
                route=Route.ALGEBRA,
            ),
        ],
        note="The rate for A is sharp, and that for u is not: ‖u‖² falls like 1/D². "
        "We read the theorem's later v² > 2 as holding here too.",
        scope="the limit's minimum for all d; "
        "the rates at v = 4, b = 0 and ‖θ₀‖ = σ = 1, for A at d = 5 and u at d = 2",
        by_hand="a step δ from the limit's minimum costs a multiple of δ², and gains at most a multiple of δ/D, "
        "so the best step is O(1/D) in all of A, b and u",
    ),
    Claim(
        "cui/thm5.1/strong-prior",
        "Theorem 5.1",
        "Under a strong prior, σ² = O(1/D), infinitely many u with a norm of order 1 give a loss of O(1/D). "
        "Such heads are A = I/v, u = cθ₀ and b = −cθ₀/(v(c + v)‖θ₀‖²), for v ≥ 2 and (c + v)² > 2.",
        [_family_along_first_axis(size) for size in (2, 3)],
        cross_checks=[
            extrapolates(
                "D times the loss at σ² = 1/D", _narrowing_prior, _narrowing_coefficient, "d = 2, c = 1, v = 5"
            )
        ],
        note="The family and its two conditions are ours.",
        scope="all such c and v, at σ = 0, for d = 2 and 3 with θ₀ along the first axis; "
        "σ² = 1/D is simulated at one point",
        by_hand="σ² = O(1/D) adds O(σ²) to the limit",
    ),
    Claim(
        "cui/eq10",
        "Eq. (10)",
        f"For a fixed θ = θ₀, {_EQ10} gives a loss of O(1/D), where a₁ ≠ 0, and I − 2MᵀM and "
        "I + MᵀM − A − Aᵀ are positive definite for M = A + θ₀bᵀ.",
        [
            identity(
                "the squared norm of the left side of Eq. (10), which is 4(θ₀ᵀ(u + vθ₀))² times the limit",
                lambda: square_norm(published.strong_prior_condition(A, b, _U, v, _MEAN)),
                lambda: 4 * sp.trace(_MEAN.T * (_U + v * _MEAN)) ** 2 * expand(_ANY_HEAD, _task(_MEAN)).limit,
                "all d, A, b, u, v and θ₀",
            ),
            _solution_of_eq10(),
        ],
        note="The paper divides by a₁ to get there, and takes its Gaussian integrals to converge throughout.",
        cross_checks=[simulated_coefficient(_MEMBER, _task(_UNIT), number(_FAMILY_LOSS, _AT_MEMBER), prompts=200_000)],
        scope="the limit for all d, A, b, u, v and θ₀; the 1/D term at d = 2, for diagonal A, and u along θ₀ = (1, 0)",
        by_hand="for other A and u too, the two matrices make the integrals in the 1/D term converge",
    ),
    Claim(
        "cui/sec5.1/better",
        "Section 5.1",
        f"With prior knowledge, two heads with {TWO_HEADS} can still beat one with A = I/v, for large D.",
        [Beats(two_head(0.5, x), single_head(x), Task(3, D, prior_mean=1.5, prior_scale=0.5)) for x in (2, 4)],
        scope="c = 1/2, v = 2 and 4, at d = 3, ‖θ₀‖ = 3/2 and σ = 1/2",
    ),
]
