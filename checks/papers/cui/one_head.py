"""Theorem 4.1 and Remark 4.1 are about one head at a fixed v."""

from functools import cache

import sympy as sp

from checks.claim import Claim, misprint
from checks.kinds.formula import Formula
from checks.kinds.measured import below, scales, simulated_limit, simulates_to
from checks.papers.cui.common import (
    GENERAL,
    LARGE,
    PLAIN,
    STEP_COST,
    A,
    b,
    best_gain,
    best_matrix_rate,
    exactly,
    frobenius_limit,
    head,
    least_in_the_plane,
    loss_at_gain,
    other_routes,
)
from theory import Task, published, single_head
from theory.symbols import D, v

_PLANE, _FIVE = Task(2, D), Task(5, D)
_TURN = exactly([0.25, 0.25], [-0.25, 0.25])  # a rotation, as far from symmetric as it is from antisymmetric
_AT_TURN = {"A": _TURN, "b": [0, 0], "v": 4}
_SIMULATED = _TURN / 2, exactly(0.025, 0), sp.S(8)  # A, b and v. Small scores keep the tails light.
_SIMULATED_HEAD = head(_SIMULATED[0], _SIMULATED[2], b=_SIMULATED[1])

_LOSS, _POINT = published.single_head_loss.expr, {"d": 5, "v": 3}
_LIMIT = Formula(frobenius_limit(A, b, v), GENERAL, PLAIN, {"v": 4}, kind="limit")


def _excess(size: int) -> float:
    return size * best_gain(_FIVE, size)[1]


@cache
def _descent(steps: int) -> float:
    """Return the gain vA/I after steps of gradient descent on the exact loss, from A = 0."""
    if steps == 0:
        return 0.0
    gain, width = _descent(steps - 1), 1e-3
    slope = (loss_at_gain(gain + width, _FIVE, 10**4) - loss_at_gain(gain - width, _FIVE, 10**4)) / (2 * width)
    return gain - 0.35 * slope


CLAIMS = [
    *misprint(
        Claim(
            "cui/thm4.1/limit",
            "Theorem 4.1",
            "For any A, b and v, the loss of one head tends to tr((vA − I)²)/d + v²‖b‖²·E‖θ‖⁴.",
            [Formula(published.general_limit(A, b, v).expr, GENERAL, PLAIN, _AT_TURN, kind="limit")],
            cross_checks=[
                simulated_limit(_SIMULATED_HEAD, _PLANE, published.general_limit(*_SIMULATED).expr, prompts=200_000)
            ],
            flaw="slip",
            change=("tr((vA − I)²)", "‖vA − I‖²"),
            note="It is right for symmetric A, but negative for some others. The minimiser survives.",
        ),
        "For any A, b and v, the loss of one head tends to ‖vA − I‖²/d + v²‖b‖²·E‖θ‖⁴, in the Frobenius norm.",
        [_LIMIT],
        [simulated_limit(_SIMULATED_HEAD, _PLANE, frobenius_limit(*_SIMULATED), prompts=200_000)],
        scope="all d, A, b and v",
        note="This is the limit alone. The theorem's O(1/D) remainder needs b = 0, ‖A‖₂² < 1/2 and I − A invertible.",
    ),
    Claim(
        "cui/thm4.1/loss",
        "Eq. (5)",
        "For v² > 2, one head with A = I/v and b = 0 has the loss (v²ρ^(d/2) + ρ^(d/2+1))/D + o(1/D), "
        "where ρ = v²/(v² − 2).",
        [Formula(_LOSS, single_head(v), PLAIN, _POINT)],
        cross_checks=[
            *other_routes(_LOSS, single_head(v), PLAIN, _POINT),
            simulates_to(single_head(3), Task(5, 1000), "reduced"),  # the setting of the paper's figures
        ],
    ),
    Claim(
        "cui/thm4.1/rates",
        "Theorem 4.1",
        "At a fixed v with v² > 2, the best A and b have ‖vA − I‖² = O(1/D) and ‖vb‖² = O(1/D).",
        [_LIMIT, best_matrix_rate(_FIVE)],
        cross_checks=[least_in_the_plane(_PLANE)],
        note="The measured rate for A is faster: 1/D².",
        scope="the limit's minimum for all d; the rate for the best multiple of I, at d = 5, v = 4 and b = 0",
        by_hand=STEP_COST,
    ),
    Claim(
        "cui/thm4.1/near-optimal",
        "Theorem 4.1",
        "At a fixed v with v² > 2, the loss at A = I/v and b = 0 is within o(1/D) of the least.",
        [
            _LIMIT,
            scales("D times the excess over the least exact loss", _excess, -1, "d = 5, v = 4", sizes=LARGE),
        ],
        scope="the limit's minimum for all d; the excess over the best multiple of I, at d = 5, v = 4 and b = 0",
        by_hand=STEP_COST,
    ),
    Claim(
        "cui/remark4.1",
        "Remark 4.1",
        "At a fixed v the loss is nearly convex in A and b, as its limit for large D is a strictly convex quadratic, "
        "and gradient descent approaches the best solution.",
        [
            _LIMIT,
            below(
                "after 8 steps of gradient descent on the exact loss, the distance of vA from the best",
                lambda: abs(_descent(8) - best_gain(_FIVE, 10**4)[0]),
                "that of I",
                lambda: abs(1 - best_gain(_FIVE, 10**4)[0]),
                "d = 5, v = 4, D = 10⁴",
            ),
        ],
        scope="convexity for all d; descent over multiples of I from A = 0, at d = 5, v = 4, b = 0 and D = 10⁴",
        by_hand="that limit is a sum of squares of all the entries of vA − I and vb",
    ),
]
