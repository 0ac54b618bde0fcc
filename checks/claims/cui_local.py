"""Cui et al., Section 5.4: examples near the query."""

from collections.abc import Iterator

import sympy as sp

from checks.claim import OFF, Claim, misprint
from checks.claims.common import (
    SMALL,
    a,
    loss_formula,
    matrix,
    number,
    off,
    one_head,
    reaches_floor,
    square_norm,
)
from checks.judges.algebra import identity
from checks.judges.numerical import at_size, convergence, converges
from checks.judges.routes import expand
from checks.judges.statistical import simulation
from checks.verdicts import Evidence
from theory import Task, published, single_head
from theory.published import local
from theory.symbols import D, d, v

LOCAL = Task(d, D, local_std=local)

_GAIN, _T = 1 + local**2 * a, local**2 * a**2
_TERM = (
    v**2 * local**2 * ((1 - 2 * _T) ** (-d / 2) + _T * (1 - 2 * _T) ** (-d / 2 - 1))
    - 2 * v * (v * _GAIN - 1) * (local**2 * a * (1 - 2 * _T) ** (-d / 2 - 1) + _GAIN * (1 + _T) ** (-d / 2 - 1))
) / D


def _condition(target: sp.Expr, seed: int) -> Iterator[Evidence]:
    A, b = matrix("A", 2, 2), matrix("b", 2)
    limit = expand(one_head(A, v, b=b), Task(2, D, local_std=local)).limit
    miss = v * (local**2 * A + sp.eye(2)) - target * sp.eye(2)
    distance = square_norm(miss) / 2 + 2 * v**2 * local**4 * square_norm(b)
    yield identity("the limit is the mean squared miss along θ", distance, limit, "all A, b and v at d=2")
    yield reaches_floor(one_head(0.25, target * sp.Rational(4, 5)), Task(5, D, local_std=1))


def _rate(formula: sp.Expr, seed: int) -> Iterator[Evidence]:
    return loss_formula(formula, one_head(0, 1), LOCAL, {"d": 5, "sigma_x": 0.7}, seed)


def _expansion(term: sp.Expr, seed: int) -> Iterator[Evidence]:
    point = {"d": 5, "sigma_x": 1, "v": sp.Rational(4, 5), "a": 0.25}
    yield identity("the coefficient", D * term, expand(one_head(a, v), LOCAL).coefficient, "2σ_x²a² < 1", point)
    model, task = one_head(0.25, 0.8), Task(5, SMALL, local_std=1)
    yield convergence(model, task, 0, number(D * term, point))
    yield simulation(model, task, seed)


def _at_zero(term: sp.Expr, seed: int) -> Iterator[Evidence]:
    yield identity("the coefficient", D * term, expand(one_head(0, v), LOCAL).coefficient, "all v and σ_x")


def _shift(limit: sp.Expr, seed: int) -> Iterator[Evidence]:
    derived, point = expand(single_head(v), LOCAL), {"d": 5, "v": 1.5, "sigma_x": 0.4}
    yield identity("the limit", limit, derived.limit, "all v and σ_x", point)
    model, task = single_head(1.5), Task(5, SMALL, local_std=0.4)
    yield converges(
        "the exact loss", lambda size: at_size(model, task, size), number(limit, point), "d=5, v=1.5, σ_x=0.4"
    )
    yield convergence(model, task, number(derived.limit, point), number(derived.coefficient, point))
    yield simulation(model, task, seed, "reduced")
    yield simulation(model, task.subs(D=3), seed)  # the limit is noisy, so its excess has to be large


CLAIMS = [
    Claim(
        "cui/thm5.4/condition",
        "Theorem 5.4",
        "On local examples the best head has v(σ_x²(A + θbᵀ) + I) → I.",
        _condition,
        sp.S.One,
        OFF,
    ),
    Claim(
        "cui/thm5.4/rate",
        "Theorem 5.4",
        "On local examples the best risk is O(σ_x²/D): A = 0 and v = 1 give σ_x²/D.",
        _rate,
        local**2 / D,
        off(local**2 / D),
        note="The paper gives no constant, and that point is not the best one.",
    ),
    *misprint(
        Claim(
            "cui/thm5.4/expansion",
            "Appendix A.7.1",
            "On local examples the 1/D term at A = aI is the printed one.",
            _expansion,
            published.local_term(a, v).expr,
            flaw="error",
            note="It is right at A = 0, the one point that the proof uses, so the theorem survives.",
        ),
        "With t = σ_x²a², g = 1 + σ_x²a and ρ = 1/(1 − 2t), the coefficient is v²σ_x²(1 + tρ)ρ^(d/2) "
        "− 2v(vg − 1)(σ_x²a·ρ^(d/2+1) + g(1 + t)^(−d/2−1)).",
        _TERM,
        off(_TERM),
    ),
    Claim(
        "cui/thm5.4/expansion/at-zero",
        "Appendix A.7.1",
        "The printed term holds at A = 0.",
        _at_zero,
        published.local_term(sp.S.Zero, v).expr,
        off(published.local_term(sp.S.Zero, v).expr),
    ),
    Claim(
        "cui/thm5.5/limit",
        "Theorem 5.5",
        "A head trained on ordinary examples has the limit (σ_x² + v − 1)² on local ones.",
        _shift,
        published.shifted_limit.expr,
        OFF * published.shifted_limit.expr,
        note="The O(1/D) remainder needs v² > 2σ_x².",
    ),
]
