"""Section 4.3 is about two heads."""

import sympy as sp

from checks.claim import Claim, misprint
from checks.judge import Kind
from checks.kinds.beats import Beats
from checks.kinds.formula import Formula
from checks.kinds.measured import at_size, converges, simulated_limit
from checks.kinds.optimal import Optimal
from checks.kinds.relation import identity, positive
from checks.measure import Figure
from checks.papers.cui.common import (
    EYE,
    IN_DOMAIN,
    NOISY,
    PLAIN,
    SMALL,
    A,
    a,
    b,
    exactly,
    number,
    other_routes,
    p,
    q,
    r,
    reaches_floor,
    square_norm,
)
from checks.routes import expand
from theory import Attention, Head, Task, published, single_head, two_head
from theory.published import noise
from theory.symbols import D, c, d, v

_m, _n, _x, _y = sp.symbols("m n x y", real=True)
_t = sp.Symbol("t", nonnegative=True)
_k = sp.Symbol("k", nonnegative=True, integer=True)
_B, _E = sp.MatrixSymbol("B", d, d), sp.MatrixSymbol("e", d, 1)  # A₂ and b₂
_ANY_HEADS = Attention([Head(A, v * _m, b=b), Head(_B, -v * _n, b=_E)])
_LIMIT = Formula(
    square_norm(v * _m * A - v * _n * _B - EYE) / d + (1 + 2 / d) * v**2 * square_norm(_m * b - _n * _E),
    _ANY_HEADS,
    PLAIN,
    {"v": 4, "m": 2, "n": 1},
    kind="limit",
)
_LOSS, _POINT = published.two_head_loss.expr, {"d": 5, "c": 0.4, "v": 2}
_CURVATURE = -4 * v**2 * (d + 2) * ((d + 2) * v**2 - d) * (v**2 / (v**2 - 2)) ** (d / 2) / (D * (v**2 - 2) ** 3)


def _pair(first: float | sp.Expr, second: float | sp.Expr, **vectors: sp.Matrix) -> Attention:
    """Make two heads that are multiples of I, with m = 2, n = 1 and v = 3."""
    return Attention([Head(first, 6, b=vectors.get("b1")), Head(second, -3, b=vectors.get("b2"))])


def _pair_term(t: sp.Expr) -> sp.Expr:
    """Return F(t) = Σ f_k·t^k."""
    return (1 + noise**2) * (1 - 2 * t) ** (-d / 2) + t * (1 - 2 * t) ** (-d / 2 - 1)


def _sum_over_pairs(model: Attention) -> Formula:
    pairs = sum(g.v * h.v * _pair_term(g.A * h.A) for g in model.heads for h in model.heads)
    point = {"d": 5, "v": 4, "sigma": 0.5} | ({"c": 0.4} if c in model.free_symbols else {})
    return Formula(noise**2 + pairs / D, model, NOISY, point)


def _smaller_term_by_term() -> list[Kind]:
    """Unbiased heads have the coefficient Σ_k f_k·(Σ_h w_h·a_h^k)², with every f_k positive.

    So term k of two heads is g_k² times one head's, with g_k = 2c^k − e^k and e = 2c − 1. It is enough that
    |g_k| ≤ 1, by induction on x = c^k and y = |e|^k from g_0 = g_1 = 1.
    """
    x, y, e, power = _x, _y, 2 * c - 1, (1 - 2 * a) ** -p
    upper, lower = {c: (1 + 2 * _t) / (2 + 2 * _t)}, {c: 1 / (2 + 2 * _t)}
    ordered, any_sizes = upper | {x: q + r, y: q}, lower | {x: q, y: r}
    high, low = "1/2 ≤ c < 1", "0 < c ≤ 1/2"
    return [
        _sum_over_pairs(single_head(v)),
        _sum_over_pairs(two_head(c, v)),
        # F is a positive mix of such powers and t times them. This equation gives their Taylor coefficients.
        identity("(1 − 2a)·y′ for y = (1 − 2a)^(−p)", 2 * p * power, (1 - 2 * a) * power.diff(a), "all p > 0"),
        positive("the ratio of each Taylor coefficient of y to the last", 2 * (_k + p) / (_k + 1), "all k"),
        positive("the next x − y, given x > y", c * x - e * y, high, ordered, strict=False),
        positive("the fall of 2x − y in a step", (2 * x - y) - (2 * c * x - e * y), high, ordered, strict=False),
        positive("the fall of 2x + y in a step", (2 * x + y) - (2 * c * x - e * y), low, any_sizes, strict=False),
        positive("1 − g₂²", 1 - (2 * c**2 - e**2) ** 2, high, upper),
        positive("1 − g₂²", 1 - (2 * c**2 - e**2) ** 2, low, lower),
    ]


SMALLER_TERM_BY_TERM = _smaller_term_by_term()
INDUCTION = "term k of the series in 1/v² is (2c^k − (2c − 1)^k)² times one head's, and an induction bounds that by 1"
TWO_HEADS = "A₁ = (c/v)I, A₂ = ((2c − 1)/v)I, b₁ = b₂ = 0 and the values 2v and −v"
TWO_HEAD_SUM = "4F(c²) − 4F(c(2c − 1)) + F((2c − 1)²)"


def _derivative_at_one(order: int) -> sp.Expr:
    return expand(two_head(c, v), PLAIN).derivative(*[c] * order).subs(c, 1)


def _differences(size: int) -> Figure:
    step = sp.Rational(1, 100)
    left, middle, right = (at_size(two_head(1 + k * step, 4), Task(5, D), size) for k in (-1, 0, 1))
    scale = size / float(step) ** 2
    return Figure(left.value - 2 * middle.value + right.value, left.error + 2 * middle.error + right.error).scaled(
        scale
    )


def _curvature(formula: sp.Expr) -> tuple[list[Kind], list[Kind]]:
    """Return the part and the cross-check of a formula for the second derivative."""
    claimed = number(formula, {"d": 5, "v": 4, "D": 1})
    return (
        [identity("D·L″", formula.subs(D, 1), lambda: _derivative_at_one(2), "all d and v² > 2", at={"d": 5, "v": 4})],
        [converges("D·L″ by differences of the exact loss", _differences, claimed, "d = 5, v = 4")],
    )


_PRINTED_CURVATURE = _curvature(published.second_derivative.expr)
_RATE = "granting the paper's O(1/D) remainder, each square in the limit is at most the best loss, which is O(1/D)"

CLAIMS = [
    *misprint(
        Claim(
            "cui/thm4.2/condition",
            "Theorem 4.2",
            "The best two heads with the values vm and −vn have ‖vmA₁ − vnA₂‖² = O(1/D).",
            [Optimal({"a": 0.2}, _pair(sp.Symbol("a_1", real=True), a), Task(5, D), {"a_1": 0.1})],
            cross_checks=[reaches_floor(_pair(0.1, 0.2), Task(5, D))],
            flaw="slip",
            change=("vmA₁ − vnA₂", "vmA₁ − vnA₂ − I"),
            note="The term − I is missing. The theorem's own example has it right, so the theorem survives. "
            "We take A₁ = a₁I, A₂ = aI, vm = 6 and vn = 3.",
        ),
        "The best two heads with the values vm and −vn have ‖vmA₁ − vnA₂ − I‖² = O(1/D), "
        "as the loss tends to ‖vmA₁ − vnA₂ − I‖²/d + v²‖mb₁ − nb₂‖²·E‖θ‖⁴.",
        [_LIMIT],
        [reaches_floor(_pair(0.1, sp.Rational(-2, 15)), Task(5, D))],
        scope="the limit for all d, A₁, A₂, b₁, b₂, m, n and v",
        by_hand=_RATE,
    ),
    Claim(
        "cui/thm4.2/condition-on-b",
        "Theorem 4.2",
        "The best two heads with the values vm and −vn have ‖mb₁ − nb₂‖² = O(1/D).",
        [_LIMIT],
        cross_checks=[
            simulated_limit(
                _pair(0.1, sp.Rational(-2, 15), b1=exactly(0.05, 0), b2=exactly(0.1, 0)), Task(2, D), 0, prompts=50_000
            )
        ],
        scope="the limit for all d, A₁, A₂, b₁, b₂, m, n and v",
        by_hand=_RATE,
    ),
    Claim(
        "cui/thm4.2/loss",
        "Theorem 4.2",
        f"For v² > max(2c², 2(2c − 1)²), two heads with {TWO_HEADS} have the loss ({TWO_HEAD_SUM})/D + o(1/D), "
        "where F(t) = v²ρ^(d/2) + tρ^(d/2+1) and ρ = v²/(v² − 2t).",
        [Formula(_LOSS, two_head(c, v), PLAIN, _POINT)],
        cross_checks=other_routes(_LOSS, two_head(c, v), PLAIN, _POINT),
    ),
    Claim(
        "cui/thm4.2/better",
        "Section 4.3, Figure 3",
        f"At equal v² > 2 and for every 0 < c < 1, two heads with {TWO_HEADS} "
        "have a smaller coefficient of 1/D than one head with A = I/v.",
        SMALLER_TERM_BY_TERM,
        cross_checks=[
            *(Beats(two_head(x, 3), single_head(3), Task(5, 10**8)) for x in (0.01, 0.99)),
            Beats(two_head(0.5, 3), single_head(3), Task(5, SMALL), method="direct", prompts=100_000),
        ],
        note="The paper proves it for some c, and simulates others.",
        scope="all d, v² > 2 and 0 < c < 1",
        by_hand=INDUCTION,
    ),
    Claim(
        "cui/prop4.1/maximum",
        "Proposition 4.1",
        "At c = 1 the two heads of Theorem 4.2 have the loss of one, and their coefficient of 1/D has a local "
        "maximum in c there.",
        [
            Formula(published.single_head_loss.expr, two_head(1, v), PLAIN, {"d": 5, "v": 4}),
            identity("the slope in c at c = 1", 0, lambda: _derivative_at_one(1), "v² > 2", at={"d": 5, "v": 3}),
            positive("minus the second derivative in c", lambda: -_derivative_at_one(2), "v² > 2", IN_DOMAIN),
        ],
        cross_checks=[Beats(two_head(x, 4), two_head(1, 4), Task(5, 10**7)) for x in (0.99, 1.01)],
        scope="all d and v² > 2",
    ),
    *misprint(
        Claim(
            "cui/prop4.1/second-derivative",
            "Appendix A.3",
            "At c = 1 the second derivative in c of the two heads' loss is, to first order, "
            "−4v²(d + 2)ρ^(d/2)·((d + 2)/w² + 4/w³ + 2dv²/w⁴)/D, where w = v² − 2 and ρ = v²/w.",
            _PRINTED_CURVATURE[0],
            cross_checks=_PRINTED_CURVATURE[1],
            flaw="error",
            change=("(d + 2)/w² + 4/w³ + 2dv²/w⁴", "((d + 2)v² − d)/w³"),
            note="Its third term is wrong. The sign, and so the proposition, survives.",
        ),
        "At c = 1 the second derivative in c of the two heads' loss is, to first order, "
        "−4v²(d + 2)ρ^(d/2)·((d + 2)v² − d)/(w³D), where w = v² − 2 and ρ = v²/w.",
        *_curvature(_CURVATURE),
    ),
]
