"""Eq. (7) gives the 1/D term of one head with any A and b."""

from dataclasses import replace

import sympy as sp

from checks.budget import Trial
from checks.cases import Grid
from checks.claim import Claim, misprint
from checks.judge import Kind, later
from checks.kinds.formula import Formula
from checks.kinds.measured import simulated_coefficient, within
from checks.kinds.relation import positive
from checks.measure import Figure, simulated
from checks.papers.cui.common import (
    EYE,
    PLAIN,
    A,
    a,
    b,
    exactly,
    head,
    r,
    square_norm,
)
from checks.routes import expand, setting
from checks.trend import power_of
from theory import Attention, Task, published
from theory.symbols import D, d, v

_PLANE = Task(2, D)
_TURN = exactly([0.25, 0.25], [-0.25, 0.25])
_SYMMETRIC = (A + A.T) / 2


def _remainder_falls(model: Attention, task: Task) -> Kind:
    """The simulated loss's distance from its limit falls like 1/D, to within a factor of 2 over 16 times D."""

    def power(trial: Trial) -> list[Figure]:
        limit = float(expand(model, task).limit)
        rests = {D: simulated([model], replace(task, D=D), trial, 100_000).scaled(1, limit) for D in (32, 128, 512)}
        return [power_of({D: replace(x, value=abs(x.value)) for D, x in rests.items()})]

    return within("the power of D in the distance from the limit", power, -1, 0.25, setting(model, task))


@later
def _has_loss(A: published.Matrix, task: Task, grid: Grid, twice: published.Matrix | None = None) -> Formula:
    """Claim the printed loss, granting the right limit, which has a claim of its own."""
    loss = square_norm(v * A - A**0) / A.rows + published.general_term(A, v, twice).expr
    return Formula(loss, head(A, v), task, grid)


@later
def _given_theta() -> Formula:
    theta = sp.MatrixSymbol("theta", d, 1)
    limit = square_norm((v * (_SYMMETRIC + theta * b.T) - EYE).T * theta)
    loss = limit + published.general_term_given(theta, _SYMMETRIC, b, v).expr
    return Formula(loss, head(_SYMMETRIC, v, b=b), Task(d, D, prior_mean=theta, prior_scale=0), {"d": 2, "v": 2})


def _own_token(*, symmetrised: bool) -> Kind:
    """Σ₂ comes from the query's token alone. Dropping that token on shared prompts isolates it."""
    # At a larger v its two parts nearly cancel, which leaves the same noise on less signal.
    A, value = exactly([0.125, 0.25], [-0.25, 0.125]), sp.Rational(1, 4)
    without = replace(head(A, value), attend_to_self=False)

    def term() -> float:
        whole = published.general_term(A, value, A + A.T if symmetrised else None).expr
        return float(D * whole - expand(without, _PLANE).coefficient)

    return simulated_coefficient(head(A, value), _PLANE, term, rival=without, first=8, prompts=500_000)


@later
def _label_scores() -> Kind:
    theta, A, b, value = exactly(0.6, 0.8), exactly([0.125, 0.0625], [0.0625, 0.25]), exactly(0.125, -0.25), sp.S(2)
    task = Task(2, D, prior_mean=theta, prior_scale=0)
    term = D * published.general_term_given(theta, A, b, value).expr
    return simulated_coefficient(head(A, value, b=b), task, term, first=8, prompts=3_000_000)


_TERM = (
    "√det Σ₁·θᵀ(v²I + 2vMΣ₁ − v²MΣ₁Mᵀ)θ + 2v·√det Σ₂·θᵀ(MΣ₂ − vMΣ₂Mᵀ)θ, "
    "where M = A + θbᵀ, Σ₁ = (I − 2MᵀM)⁻¹ and Σ₂ = (I + MᵀM − {})⁻¹"
)
_DEFINITE = "Σ₁ and Σ₂ positive definite"
_FAR = sp.eye(2) / 4 + sp.Matrix([a, 0]) * exactly(1, 0).T

CLAIMS = [
    *misprint(
        Claim(
            "cui/eq7",
            "Eq. (7)",
            f"For any A, at b = 0, one head's coefficient of 1/D is the mean over θ of {_TERM.format('2A')}.",
            [_has_loss(_TURN, _PLANE, {"v": 1})],
            cross_checks=[_own_token(symmetrised=False)],
            flaw="slip",
            change=("2A in Σ₂", "A + Aᵀ"),
            note="It fails at A = [1 1; −1 1]/4. It is right for symmetric A, which is all that Theorem 4.1 uses. "
            "The theorem survives.",
        ),
        f"For any A, at b = 0, one head's coefficient of 1/D is the mean over θ of {_TERM.format('A − Aᵀ')}.",
        [_has_loss(A, PLAIN, {"A": _TURN, "v": 1}, A + A.T)],
        [_own_token(symmetrised=True)],
        scope=f"all d, A and v with {_DEFINITE}",
    ),
    Claim(
        "cui/eq7/symmetric",
        "Eq. (7)",
        "For symmetric A and b = 0, Eq. (7) gives one head's coefficient of 1/D as it is printed.",
        [_has_loss(_SYMMETRIC, PLAIN, {"v": 2})],
        scope=f"all d, symmetric A and v with {_DEFINITE}",
    ),
    *misprint(
        Claim(
            "cui/eq7/any-b",
            "Eq. (7)",
            "For b ≠ 0 and θ ~ N(0, I/d), one head's loss exceeds its limit by a multiple of 1/D, which is a mean over "
            "θ of terms in √det Σ₁, where Σ₁ = (I − 2MᵀM)⁻¹ and M = A + θbᵀ.",
            [
                positive(
                    "det(I − 2MᵀM) at A = I/4, b = (1, 0) and θ = (a, 0), whose root Eq. (7) takes",
                    (sp.eye(2) - 2 * _FAR.T * _FAR).det(),
                    "a > 0",
                    {a: r},
                )
            ],
            cross_checks=[_remainder_falls(head(0.25, 4, b=exactly(1, 0)), _PLANE)],
            flaw="error",
            change=("a mean over θ, for b ≠ 0", "a fixed θ"),
            note="For any b ≠ 0, Σ₁ is not positive definite at a large enough θ, so that mean does not exist. "
            "Such θ are very rare when b is small, and Theorem 4.1's optimum, at b = 0, survives.",
        ),
        f"For symmetric A, any b, and a fixed θ with {_DEFINITE}, one head's coefficient of 1/D is "
        f"{_TERM.format('2A')}.",
        [_given_theta()],
        [_label_scores()],
        scope="all d and v, and all such A, b and θ",
    ),
]
