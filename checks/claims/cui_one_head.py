"""Cui et al., Section 4.2: one head."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import sympy as sp
from scipy.optimize import minimize_scalar

from checks.claim import OFF, Claim, misprint
from checks.claims.common import (
    PLAIN,
    exactly,
    loss_formula,
    matrix,
    off,
    one_head,
    p,
    r,
    square_norm,
    stationary_polynomial,
)
from checks.judges.algebra import identity, inequality
from checks.judges.numerical import at_size, trend
from checks.judges.routes import exact_loss, expand, setting, simulate
from checks.judges.statistical import agrees, extrapolation, limit_extrapolation, simulation
from checks.verdicts import Evidence, decided
from theory import Task, published, single_head
from theory.symbols import D, d, v

_TURN = exactly([0.25, 0.25], [-0.25, 0.25])  # a rotation, as far from symmetric as it is from antisymmetric
_AT_TURN = {"A11": 0.25, "A12": 0.25, "A21": -0.25, "A22": 0.25}


def frobenius_limit(A: sp.Matrix, b: sp.Matrix, value: sp.Expr, noise: Any = 0) -> sp.Expr:
    fourth = (1 + noise**2) ** 2 + sp.Rational(2, A.rows)  # E(‖θ‖² + σ²)²
    return noise**2 + square_norm(value * A - sp.eye(A.rows)) / A.rows + value**2 * b.dot(b) * fourth


def _limit(formula: Callable[..., sp.Expr], seed: int) -> Iterator[Evidence]:
    for size in (2, 3):
        A, b = matrix("A", size, size), matrix("b", size)
        derived = expand(one_head(A, v, b=b), Task(size, D)).limit
        yield identity(
            "the limit",
            formula(A, b, v),
            derived,
            f"all A, b and v at d={size}",
            _AT_TURN | {"v": 4, "b1": 0, "b2": 0},
        )
    A, b = _TURN / 2, exactly(0.025, 0)  # small scores keep the tails light
    yield limit_extrapolation(one_head(A, 8, b=b), Task(2, D), formula(A, b, 8), seed, 400_000)


def _loss(formula: sp.Expr, seed: int) -> Iterator[Evidence]:
    yield from loss_formula(formula, single_head(v), PLAIN, {"d": 5, "v": 3}, seed)
    # The paper's own run. Its tails are heavy, so it has its own share of the budget and shows only gross errors.
    model, task = single_head(3), Task(5, 1000)
    exact, run = float(exact_loss(model, task)), simulate(model, task, 200_000, seed, "direct")
    yield agrees(exact, exact, replace(run, reliable=True), f"the paper's run: {setting(model, task)}", resolution=0.5)


@cache
def _best_at_fixed_value(size: int) -> float:
    def loss(gain: float) -> float:
        return at_size(one_head(gain / 4, 4), Task(5, 1), size)[0]

    return float(minimize_scalar(loss, bounds=(0.5, 1.1), options={"xatol": 0.02 / size}).fun)


def _near_optimal(gain: sp.Expr, seed: int) -> Iterator[Evidence]:
    # A step δ from the limit's minimum costs δ² and gains at most δ/D, so the best gain is O(1/D²).
    A, b = matrix("A", 2, 2), matrix("b", 2)
    limit = expand(one_head(A, v, b=b), Task(2, D)).limit
    bowl = v**2 * (square_norm(A - gain * sp.eye(2) / v) / 2 + 2 * square_norm(b))
    yield identity("the limit is a round bowl about that A", bowl, limit, "all A, b and v at d=2")

    def excess(size: int) -> float:
        return size * (at_size(one_head(gain / 4, 4), Task(5, 1), size)[0] - _best_at_fixed_value(size))

    yield trend("D·(loss − best over a·I)", excess, "falls", "d=5, v=4", [10**3, 10**4, 10**5])


def _first_order_term(twice: Callable[[sp.Matrix], sp.Matrix], seed: int) -> Iterator[Evidence]:
    A = matrix("A", 2, 2)
    claimed = D * published.general_term(A, v, twice(A)).expr
    yield identity(
        "the coefficient",
        claimed,
        expand(one_head(A, v), Task(2, D)).coefficient,
        "all A and v at d=2",
        _AT_TURN | {"v": 1},
    )
    # Σ₂ comes from the query's token alone. Dropping that token on shared prompts isolates it.
    # At a larger v its two parts nearly cancel, which leaves the same noise on less signal.
    A, value, task = exactly([0.125, 0.25], [-0.25, 0.125]), sp.Rational(1, 4), Task(2, D)
    model, without = one_head(A, value), replace(one_head(A, value), attend_to_self=False)
    term = published.general_term(A, value, twice(A)).expr * D - expand(without, task).coefficient
    yield extrapolation(model, task, 0, term, seed, rival=without, first=16, prompts=1_000_000)


def _symmetric_term(factor: sp.Expr, seed: int) -> Iterator[Evidence]:
    A = matrix("A", 2, 2)
    A[1, 0] = A[0, 1]
    derived = expand(one_head(A, v), Task(2, D)).coefficient
    claimed = factor * D * published.general_term(A, v).expr
    yield identity("the coefficient", claimed, derived, "all symmetric A and v at d=2", _AT_TURN | {"v": 1})


def _shape(direction: int, seed: int) -> Iterator[Evidence]:
    quadratic, sign = stationary_polynomial()
    yield sign
    yield inequality("it opens upward", quadratic.coeff(r, 2), "all d and σ")
    yield inequality("it is negative at v² = 2, so one root lies beyond", -quadratic.subs(r, 2), "all d and σ")
    yield inequality("that root moves so with d", -direction * quadratic.diff(d), "v² > 2", {r: 2 + p})


def _scaled_loss(model: Any, claimed: str) -> Evidence:
    scope = setting(model, Task(5, D), without="D")
    return trend("D·loss", lambda size: size * at_size(model, Task(5, 1), size)[0], claimed, scope)


def _domain(edge: sp.Expr, seed: int) -> Iterator[Evidence]:
    condition = expand(single_head(v), PLAIN).conditions
    yield identity("the edge of the derived condition", v**2 - edge, condition.gts - condition.lts, "all d")
    yield _scaled_loss(single_head(4), "settles")
    yield _scaled_loss(single_head(1.4), "grows")
    yield trend("the loss", lambda size: at_size(single_head(1), Task(5, 1), size)[0], "falls", "d=5, v=1")


def _cause(claimed: str, seed: int) -> Iterator[Evidence]:
    model = replace(single_head(v), attend_to_self=False)
    condition = expand(model, PLAIN).conditions
    converges = bool(condition.subs(v, sp.Rational(6, 5)))
    verdict = decided(refuted=converges != (claimed == "settles"), confirmed=True)
    summary = f"without the query's token the coefficient's integral is finite only if {condition}"
    yield Evidence("inequality", verdict, summary, "v=1.2", proved=True)
    yield _scaled_loss(model.subs(v=1.2), claimed)
    yield simulation(model.subs(v=1.2), Task(5, 20), seed)


CLAIMS = [
    *misprint(
        Claim(
            "cui/thm4.1/limit",
            "Theorem 4.1",
            "The loss tends to tr((vA − I)²)/d + v²‖b‖²·E‖θ‖⁴.",
            _limit,
            lambda *parts: published.general_limit(*parts).expr,
            flaw="slip",
            note="Right for symmetric A, but negative for some others. The minimiser survives. "
            "The O(1/D) remainder needs ‖A‖₂² < 1/2.",
        ),
        "The same with the squared Frobenius norm of vA − I in place of the trace.",
        frobenius_limit,
    ),
    Claim(
        "cui/thm4.1/loss",
        "Eq. (5)",
        "One head with A = I/v has the loss (v²ρ^(d/2) + ρ^(d/2+1))/D + o(1/D), where ρ = v²/(v² − 2).",
        _loss,
        published.single_head_loss.expr,
        off(published.single_head_loss.expr),
    ),
    Claim(
        "cui/thm4.1/near-optimal",
        "Theorem 4.1",
        "At fixed v, A = I/v and b = 0 are within o(1/D) of the best.",
        _near_optimal,
        sp.S.One,
        OFF,
        note="The approach is slow below v = 3.",
        provable=False,
    ),
    *misprint(
        Claim(
            "cui/eq7",
            "Eq. (7)",
            "The 1/D term for any A, at b = 0, has Σ₂ = (I + AᵀA − 2A)⁻¹.",
            _first_order_term,
            lambda A: 2 * A,
            flaw="slip",
            note="Right for symmetric A, which is all that the theorem uses. It survives.",
        ),
        "The same with A + Aᵀ in place of 2A.",
        lambda A: A + A.T,
    ),
    Claim(
        "cui/eq7/symmetric",
        "Eq. (7)",
        "It holds as printed for symmetric A and b = 0.",
        _symmetric_term,
        1,
        OFF,
    ),
    Claim(
        "cui/sec4.2/shape",
        "Section 4.2",
        "The coefficient is U-shaped in v, and the best v grows with d.",
        _shape,
        1,
        -1,
    ),
    Claim(
        "cui/sec4.2/domain",
        "Section 4.2",
        "The 1/D rate needs v² > 2.",
        _domain,
        2,
        2 * OFF,
        note="At v = 1 the loss still falls, more slowly.",
    ),
    *misprint(
        Claim(
            "cui/sec4.2/cause",
            "Section 4.2",
            "v² > 2 is needed because the query attends to itself: without its token the 1/D rate would return.",
            _cause,
            "settles",
            flaw="error",
            note="The condition itself survives. The paper also mentions the remainder of its Taylor expansion.",
        ),
        "The examples' weights have no second moment for v² ≤ 2, so D·loss grows without the query's token too.",
        "grows",
    ),
]
