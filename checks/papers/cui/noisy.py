"""Section 5.2 adds noise of variance σ² to the labels."""

import sympy as sp

from checks.claim import Claim, misprint
from checks.judge import Kind
from checks.kinds.beats import Beats
from checks.kinds.formula import Formula
from checks.kinds.measured import simulated_limit
from checks.kinds.optimal import Optimal
from checks.kinds.relation import positive
from checks.papers.cui.common import (
    GENERAL,
    NOISY,
    SLOPE_HAS_ITS_SIGN,
    SMALL,
    SQUARES,
    STEP_COST,
    A,
    a,
    b,
    best_matrix_rate,
    exactly,
    frobenius_limit,
    head,
    least_in_the_plane,
    other_routes,
    q,
    r,
    reaches_floor,
    slope_quadratic,
)
from checks.papers.cui.two_heads import INDUCTION, SMALLER_TERM_BY_TERM, TWO_HEAD_SUM, TWO_HEADS
from theory import Task, published, single_head, two_head
from theory.published import noise
from theory.symbols import D, c, v
from theory.traces import evaluated

_PLANE, _FIVE = Task(2, D, noise_std=0.5), Task(5, D, noise_std=0.5)
_POINT = {"d": 4, "v": 4, "sigma": 0.5}
_LOSSES = [
    (published.single_head_noisy_loss.expr, single_head(v), NOISY, _POINT),
    (published.two_head_noisy_loss.expr, two_head(c, v), NOISY, _POINT | {"c": 0.3}),
]
_AT = {"A": sp.eye(2) / 8, "b": exactly(0.0625, 0), "v": 8, "sigma": 0.5}
_PRINTED_LIMIT = noise**2 + published.noisy_limit(A, b, v).expr  # granting σ², which no minimiser depends on
_LIMIT = Formula(frobenius_limit(A, b, v, noise), GENERAL, NOISY, _AT, kind="limit")


def _simulated(limit: sp.Expr) -> Kind:
    return simulated_limit(GENERAL.subs(A=_AT["A"], b=_AT["b"], v=8), _PLANE, evaluated(limit, _AT), prompts=600_000)


CLAIMS = [
    *misprint(
        Claim(
            "cui/thm5.2/condition",
            "Theorem 5.2",
            "With label noise, the best A at a fixed v has tr((I − A/v)²) = O(1/D).",
            [Optimal({"a": v}, head(a, v), _FIVE, {"v": 2})],
            cross_checks=[reaches_floor(head(2, 2), _FIVE)],
            flaw="slip",
            change=("I − A/v", "I − vA"),
            note="It has A/v for vA. The proof has it right, so the theorem survives. We take A = aI.",
        ),
        "With label noise, the limit of the loss at a fixed v is least at vA = I and b = 0.",
        [_LIMIT],
        [least_in_the_plane(_PLANE), reaches_floor(single_head(2), _FIVE)],
        scope="all d, v ≠ 0 and σ",
        by_hand=SQUARES,
    ),
    Claim(
        "cui/thm5.2/rates",
        "Theorem 5.2, Appendix A.5",
        "With label noise, at a fixed v with v² > 2, the best A and b have ‖I − vA‖² = O(1/D) and ‖b‖² = O(1/D).",
        [_LIMIT, best_matrix_rate(_FIVE)],
        note="We read vA for A/v, as the proof does. The measured rate for A is faster: 1/D².",
        scope="the limit's minimum for all d; the rate for the best multiple of I, at d = 5, v = 4, σ = 1/2 and b = 0",
        by_hand=STEP_COST,
    ),
    *misprint(
        Claim(
            "cui/eq11",
            "Eq. (11)",
            "With label noise, one head's loss tends to σ² + tr((I − vA)²)/d + (E‖θ‖⁴ + σ²)‖b‖².",
            [Formula(_PRINTED_LIMIT, GENERAL, NOISY, _AT, kind="limit")],
            cross_checks=[_simulated(_PRINTED_LIMIT)],
            flaw="error",
            change=("(E‖θ‖⁴ + σ²)‖b‖²", "v²‖b‖²·E(‖θ‖² + σ²)²"),
            note="We grant the constant σ², which Eq. (11) leaves out. The minimiser survives.",
        ),
        "With label noise, one head's loss tends to σ² + ‖vA − I‖²/d + v²‖b‖²·E(‖θ‖² + σ²)², in the Frobenius norm.",
        [_LIMIT],
        [_simulated(_LIMIT.formula)],
        scope="all d, A, b, v and σ",
    ),
    Claim(
        "cui/thm5.2/loss",
        "Theorem 5.2",
        "With label noise, one head with A = I/v and b = 0 has the loss σ² + F(1)/D + o(1/D), and the two heads of "
        f"Theorem 4.2 have σ² + ({TWO_HEAD_SUM})/D + o(1/D), "
        "where F(t) = (1 + σ²)v²ρ^(d/2) + tρ^(d/2+1) and ρ = v²/(v² − 2t).",
        [Formula(*case) for case in _LOSSES],
        cross_checks=[check for case in _LOSSES for check in other_routes(*case)],
        scope="all d, σ and c, with v² > 2 for one head and v² > max(2c², 2(2c − 1)²) for two",
    ),
    Claim(
        "cui/sec5.2/smaller-v",
        "Section 5.2",
        "For one head with A = I/v and large D, more label noise makes the best v² smaller.",
        [
            SLOPE_HAS_ITS_SIGN,
            positive(
                "the slope in σ of that quadratic, made monic",
                lambda: sp.cancel(slope_quadratic() / slope_quadratic().coeff(r, 2)).diff(noise),
                "σ > 0",
                {noise: q},
            ),
        ],
        cross_checks=[
            Beats(single_head(2.85), single_head(2.7), Task(5, 10**8)),
            Beats(single_head(2.7), single_head(2.85), Task(5, 10**8, noise_std=3)),
        ],
        scope="all d and σ > 0",
        by_hand="the best v² is the quadratic's larger root, which falls as the quadratic rises",
    ),
    Claim(
        "cui/sec5.2/better",
        "Section 5.2",
        f"With label noise, at equal v² > 2 and for every 0 < c < 1, two heads with {TWO_HEADS} "
        "have a smaller coefficient of 1/D than one head with A = I/v.",
        SMALLER_TERM_BY_TERM,
        cross_checks=[
            Beats(two_head(0.9, 2), single_head(2), Task(5, 10**8, noise_std=3)),
            Beats(two_head(0.5, 3), single_head(3), Task(5, SMALL, noise_std=0.5), method="direct", prompts=100_000),
        ],
        scope="all d, σ, v² > 2 and 0 < c < 1",
        by_hand=INDUCTION,
    ),
]
