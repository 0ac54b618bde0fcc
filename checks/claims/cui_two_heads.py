"""Cui et al., Section 4.3: two heads."""

from collections.abc import Iterator

import sympy as sp

from checks.claim import OFF, Claim, misprint
from checks.claims.common import (
    IN_DOMAIN,
    PLAIN,
    SMALL,
    loss_formula,
    matrix,
    number,
    off,
    p,
    q,
    r,
    reaches_floor,
    series,
    square_norm,
)
from checks.judges.algebra import identity, inequality
from checks.judges.numerical import Measured, at_size, converges, exactly_better
from checks.judges.routes import expand
from checks.judges.statistical import better
from checks.verdicts import Evidence
from theory import Attention, Head, Task, published, single_head, two_head
from theory.symbols import D, c, d, v

_CURVATURE = -4 * v**2 * (d + 2) * ((d + 2) * v**2 - d) * (v**2 / (v**2 - 2)) ** (d / 2) / (D * (v**2 - 2) ** 3)


def _condition(target: int, seed: int) -> Iterator[Evidence]:
    (m, n), A, B = sp.symbols("m n", real=True), matrix("A", 2, 2), matrix("B", 2, 2)
    limit = expand(Attention([Head(A, v * m, b=[p, 0]), Head(B, -v * n)]), Task(2, D)).limit.subs(p, 0)
    point = {x.name: int(x not in (A[0, 1], A[1, 0], B[0, 1], B[1, 0])) for x in limit.free_symbols}
    distance = square_norm(v * m * A - v * n * B - target * sp.eye(2)) / 2
    yield identity("the limit is the squared distance from that matrix", distance, limit, "all A₁ and A₂ at d=2", point)
    yield reaches_floor(Attention([Head(0.1, 6), Head((0.6 - target) / 3, -3)]), Task(5, D))


def _loss(formula: sp.Expr, seed: int) -> Iterator[Evidence]:
    return loss_formula(formula, two_head(c, v), PLAIN, {"d": 5, "c": 0.4, "v": 2}, seed)


def _better(lowest: sp.Expr, seed: int) -> Iterator[Evidence]:
    """Term k of the series is g_k² times one head's, with g_k = 2c^k − e^k and e = 2c − 1.

    So it is enough that |g_k| ≤ 1, by induction on x = c^k and y = |e|^k from g_0 = g_1 = 1.
    """
    yield from series([single_head(v), two_head(c, v)])
    (x, y), e, t = sp.symbols("x y", real=True), 2 * c - 1, sp.Symbol("t", nonnegative=True)
    upper, lower = {c: (1 + 2 * t) / (2 + 2 * t)}, {c: lowest + (sp.S.Half - lowest) / (1 + t)}
    ordered = upper | {x: q + r, y: q}
    yield inequality("x ≥ y is kept", c * x - e * y, "1/2 ≤ c < 1", ordered, strict=False)
    yield inequality("2x − y does not grow", (2 * x - y) - (2 * c * x - e * y), "1/2 ≤ c < 1", ordered, strict=False)
    shrinks = (2 * x + y) - (2 * c * x - e * y)
    yield inequality("2x + y does not grow", shrinks, "0 < c ≤ 1/2", lower | {x: q, y: r}, strict=False)
    for chart, scope in ((upper, "1/2 ≤ c < 1"), (lower, "0 < c ≤ 1/2")):
        yield inequality("term 2 is strictly smaller", 1 - (2 * c**2 - e**2) ** 2, scope, chart)
    yield exactly_better(two_head(lowest + 0.01, 3), single_head(3), Task(5, 10**8))
    yield better(two_head(0.5, 3), single_head(3), Task(5, SMALL), seed, 100_000)


def _maximum(place: sp.Expr, seed: int) -> Iterator[Evidence]:
    loss, one, point = expand(two_head(c, v), PLAIN), expand(single_head(v), PLAIN), {"d": 5, "v": 3}
    yield identity("it is one head there", loss.coefficient.subs(c, place), one.coefficient, "v² > 2", point)
    yield identity("the slope in c", 0, loss.derivative(c).subs(c, place), "v² > 2", point)
    yield inequality("the second derivative is negative", -loss.derivative(c, c).subs(c, place), "v² > 2", IN_DOMAIN)
    for side in (-1, 1):
        yield exactly_better(two_head(place + sp.Rational(side, 100), 4), two_head(place, 4), Task(5, 10**7))


def _second_derivative(formula: sp.Expr, seed: int) -> Iterator[Evidence]:
    derived = expand(two_head(c, v), PLAIN).derivative(c, c).subs(c, 1)
    yield identity("D·L″", D * formula, derived, "v² > 2", {"d": 5, "v": 3})
    step = sp.Rational(1, 100)

    def differences(size: int) -> Measured:
        left, middle, right = (at_size(two_head(1 + k * step, 4), Task(5, 1), size) for k in (-1, 0, 1))
        scale = size / float(step) ** 2
        return scale * (left[0] - 2 * middle[0] + right[0]), scale * (left[1] + 2 * middle[1] + right[1])

    claimed = number(formula, {"d": 5, "v": 4, "D": 1})
    yield converges("D·L″ by differences of the exact loss", differences, claimed, "d=5, v=4")


CLAIMS = [
    *misprint(
        Claim(
            "cui/thm4.2/condition",
            "Theorem 4.2",
            "At the optimum vmA₁ − vnA₂ tends to 0.",
            _condition,
            0,
            flaw="slip",
            note="The proof has it right, so the theorem survives.",
        ),
        "At the optimum vmA₁ − vnA₂ tends to I.",
        1,
    ),
    Claim(
        "cui/thm4.2/loss",
        "Theorem 4.2",
        "Two heads with A = c/v and (2c − 1)/v, and values 2v and −v, have the printed loss.",
        _loss,
        published.two_head_loss.expr,
        off(published.two_head_loss.expr),
    ),
    Claim(
        "cui/thm4.2/better",
        "Theorem 4.2",
        "At equal v² > 2, two heads have a smaller coefficient than one for every 0 < c < 1.",
        _better,
        sp.S.Zero,
        1 - OFF,
    ),
    Claim(
        "cui/prop4.1/maximum",
        "Proposition 4.1",
        "c = 1 is the single head, is stationary, and is a local maximum.",
        _maximum,
        sp.S.One,
        1 / OFF,
    ),
    *misprint(
        Claim(
            "cui/prop4.1/second-derivative",
            "Appendix A.3",
            "The second derivative in c at c = 1 is the printed sum of three terms.",
            _second_derivative,
            published.second_derivative.expr,
            flaw="error",
            note="Its third term is wrong. The sign, and so the proposition, survives.",
        ),
        "D·L″ = −4v²(d + 2)((d + 2)v² − d)·ρ^(d/2)/(v² − 2)³, where ρ = v²/(v² − 2).",
        _CURVATURE,
        off(_CURVATURE),
    ),
]
