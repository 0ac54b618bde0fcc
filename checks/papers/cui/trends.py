"""Section 4.2 says how the loss of one head with A = I/v depends on v, d and D."""

import math
from itertools import pairwise

import sympy as sp
from scipy.special import chdtrc

from checks.claim import Claim, misprint
from checks.judge import Kind
from checks.kinds.measured import at_size, below, scales
from checks.kinds.relation import identity, positive
from checks.papers.cui.common import (
    IN_DOMAIN,
    PLAIN,
    SLOPE_HAS_ITS_SIGN,
    p,
    r,
    reaches_floor,
    scaled_loss,
    slope_quadratic,
    square_norm,
)
from checks.routes import expand
from theory import Task, single_head
from theory.symbols import D, d, v

_QUERY = sp.MatrixSymbol("x", d, 1)
_OWN_SCORE = sp.trace(_QUERY.T * (single_head(v).heads[0].A * _QUERY))


def _edge() -> sp.Expr:
    condition = expand(single_head(v), PLAIN).conditions
    return condition.gts - condition.lts


def _coefficient() -> sp.Expr:
    return expand(single_head(v), PLAIN).coefficient


def _own_weight(value: float, claimed: str) -> Kind:
    """A mean is finite if and only if the mean of the capped variable settles as the cap grows. ‖x‖² is χ²₅."""

    def capped_mean(cap: int) -> float:
        from scipy.integrate import quad  # slow to import

        a = float(single_head(value).heads[0].A)
        edge = math.log(cap) / a if a > 0 else math.inf
        below = quad(lambda square: math.exp((a - 0.5) * square) * square**1.5 / math.sqrt(18 * math.pi), 0, edge)[0]
        return float(below + cap * chdtrc(5, edge))

    what, sizes = "the mean of exp(x_qᵀAx_q), capped at M,", (10**10, 10**12, 10**14)
    return scales(what, capped_mean, claimed, f"d = 5, v = {value}", sizes=sizes, variable="M")


def _lower(value: int, first: tuple[int, int], second: tuple[int, int]) -> Kind:
    """The exact loss is lower at the first d and D than at the second."""
    model = single_head(value)
    return below(
        "the exact loss at d = {}, D = {}".format(*first),
        lambda: at_size(model, Task(first[0], D), first[1]),
        "that at d = {}, D = {}".format(*second),
        lambda: at_size(model, Task(second[0], D), second[1]),
        f"v = {value}",
    )


CLAIMS = [
    Claim(
        "cui/sec4.2/shape",
        "Section 4.2",
        "For A = I/v and v > √2, the coefficient of 1/D is U-shaped in v, and the best v grows with d.",
        [
            SLOPE_HAS_ITS_SIGN,
            positive("the quadratic's leading coefficient", lambda: slope_quadratic().coeff(r, 2), "all d"),
            positive("minus the quadratic at v² = 2", lambda: -slope_quadratic().subs(r, 2), "all d"),
            positive("minus the quadratic's slope in d", lambda: -slope_quadratic().diff(d), "v² > 2", {r: 2 + p}),
        ],
        scope="all d",
        by_hand="a quadratic with these signs has one root beyond v² = 2, which grows with d",
    ),
    Claim(
        "cui/sec4.2/rises-with-d",
        "Section 4.2, Figure 1",
        "For A = I/v with a fixed v² > 2, the loss rises with d when D is large.",
        [
            positive(
                "the squared ratio of the coefficients at d + 1 and at d, less 1",
                lambda: sp.powsimp(_coefficient().subs(d, d + 1) / _coefficient()) ** 2 - 1,
                "v² > 2",
                IN_DOMAIN,
            ),
            *(_lower(value, (x, 1000), (y, 1000)) for value in (2, 5) for x, y in pairwise((2, 5, 10, 20))),
        ],
        cross_checks=[_lower(10, (20, 10), (5, 10))],
        scope="the coefficient of 1/D for all d and v² > 2; the exact loss at D = 1000, v = 2 and 5, d = 2 to 20",
        note="The paper observes it at D = 1000. At D = 10 and v = 10 the loss is lower at d = 20 than at d = 5.",
    ),
    Claim(
        "cui/sec4.2/falls-with-D",
        "Section 4.2, Figure 2",
        "For A = I/v with a fixed v² > 2, the loss falls with D, except in the shortest prompts.",
        [
            positive("the coefficient of 1/D", _coefficient, "v² > 2", IN_DOMAIN),
            *(_lower(value, (5, y), (5, x)) for value in (2, 5) for x, y in pairwise((2, 10, 100, 1000))),
        ],
        cross_checks=[_lower(5, (5, 1), (5, 2))],
        scope="the coefficient of 1/D for all d and v² > 2; the exact loss at d = 5, v = 2 and 5, D = 2 to 1000",
        note="At v = 5 the loss is lower with one example than with two.",
    ),
    Claim(
        "cui/sec4.2/domain",
        "Section 4.2",
        "For A = I/v, the loss is of order 1/D only if v² > 2.",
        [
            scaled_loss(single_head(1.4), "grows"),
            scaled_loss(single_head(-1.2), "grows"),
            scaled_loss(single_head(3), "settles"),
            identity("the margin by which the coefficient's integral converges", v**2 - 2, _edge, "all d"),
        ],
        cross_checks=[reaches_floor(single_head(1), Task(5, D))],
        scope="the condition for all d; the exact loss at d = 5 and v = −1.2, 1.4 and 3",
        note="At v = 1 the loss still falls, more slowly.",
    ),
    *misprint(
        Claim(
            "cui/sec4.2/cause",
            "Section 4.2",
            "For A = I/v the query's weight on itself is exp(x_qᵀAx_q) = exp(‖x_q‖²/v²), "
            "which has no finite mean if v² ≤ 2.",
            [identity("x_qᵀAx_q", square_norm(_QUERY) / v**2, _OWN_SCORE, "", at={"v": 1.25})],
            cross_checks=[_own_weight(-1.2, "grows")],
            flaw="slip",
            change=("exp(‖x_q‖²/v²)", "exp(‖x_q‖²/v)"),
            note="The exponent has v² for v. The mean is indeed infinite for 0 < v ≤ √2, "
            "and the condition v² > 2 survives for either sign.",
        ),
        "For A = I/v the query's weight on itself is exp(x_qᵀAx_q) = exp(‖x_q‖²/v), "
        "which has no finite mean if 0 < v ≤ 2, and a finite one otherwise.",
        [
            identity("x_qᵀAx_q", square_norm(_QUERY) / v, _OWN_SCORE, "all d, v and x_q"),
            *(_own_weight(value, "grows") for value in (1.2, 2)),
            *(_own_weight(value, "settles") for value in (-1.2, 3)),
        ],
        scope="the exponent for all d; the mean at d = 5 and v = −1.2, 1.2, 2 and 3",
    ),
]
