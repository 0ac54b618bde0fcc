"""This module holds the term of order 1/D² in the loss of one head, and where there is none."""

from functools import partial

import sympy as sp

from checks.claim import Claim
from checks.kinds.formula import Formula
from checks.kinds.measured import at_size, converges, scales
from checks.kinds.relation import identity
from checks.measure import Figure
from checks.routes import expand
from theory import Task, published, single_head
from theory.symbols import D, d, v

_SOURCE = "this project"
_FIRST = published.single_head_loss.expr


def _power(t: sp.Expr) -> sp.Expr:
    return (1 - 2 * t) ** (-d / 2 - 1)


_SECOND = (
    3 * (v**2 - 1) * _power(2 / v**2)
    - 2 * (v**2 - 2) * _power(3 / v**2)
    - (v**2 - 1) * _power(1 / v**2)
    - 2 * (v**2 - 2 * v - 2) * _power((2 * v + 1) / (2 * v**2))
    + _power((2 * v - 1) / v**2)
)


def _scaled_rest(value: int, size: int) -> Figure:
    """Return D² times what Eq. (5) leaves of the exact loss, at d = 5."""
    return at_size(single_head(value), Task(5, D), size).scaled(size**2, float(_FIRST.subs({d: 5, v: value, D: size})))


CLAIMS = [
    Claim(
        "iclverify/second-order",
        _SOURCE,
        "For v > 2 + √2 or v < −√6, one head with A = I/v has the loss of Eq. (5) of Cui et al., plus C/D² + o(1/D²). "
        "Here C = 3(v² − 1)R(2/v²) − 2(v² − 2)R(3/v²) − (v² − 1)R(1/v²) − 2(v² − 2v − 2)R((2v + 1)/(2v²)) + "
        "R((2v − 1)/v²), and R(t) = (1 − 2t)^(−d/2−1).",
        [Formula(_FIRST + _SECOND / D**2, single_head(v), Task(d, D), {d: 5, v: [5, -4]}, order=2)],
        cross_checks=[
            converges(
                "D²·(exact loss − Eq. (5))",
                partial(_scaled_rest, 8),
                _SECOND.subs({d: 5, v: 8}),
                "d = 5, v = 8",
                sizes=(10**4, 3 * 10**4, 10**5),
            )
        ],
    ),
    Claim(
        "iclverify/no-second-order",
        _SOURCE,
        "At v = 3, the value in the figures of Cui et al., one head with A = I/v has no term of order 1/D²: "
        "its loss exceeds their Eq. (5) by more than any multiple of 1/D². That is why Eq. (5) is approached slowly.",
        [
            identity(
                "the product of all that has to be positive for that term, which is negative at v = 3",
                (v**2 - 6) * (v**2 - 4 * v + 2),
                lambda: sp.Mul(*(x.gts - x.lts for x in expand(single_head(v), Task(d, D), order=2).conditions.args)),
                "all d",
            ),
            scales(
                "D²·(exact loss − Eq. (5))",
                partial(_scaled_rest, 3),
                "grows",
                "d = 5, v = 3",
                sizes=(10**4, 10**5, 10**6, 10**7, 10**8),
            ),
        ],
        scope="the conditions are proved for all d; the growth is measured at d = 5, for D from 10⁴ to 10⁸",
    ),
]
