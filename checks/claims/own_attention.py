"""What this project adds to Cui et al."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import sympy as sp

from checks.claim import OFF, Claim
from checks.claims.common import (
    NOISY,
    PLAIN,
    a,
    exactly,
    loss_formula,
    number,
    off,
    one_head,
    pair_term,
    r,
    series,
    stationary_polynomial,
    w,
)
from checks.claims.cui_local import LOCAL
from checks.judges.algebra import identity, inequality
from checks.judges.numerical import at_size, convergence, exactly_better, less, rounds_to
from checks.judges.routes import exact_loss, expand
from checks.judges.statistical import better, extrapolation, simulation
from checks.verdicts import Evidence
from theory import Attention, Head, Task, examples_needed, optimize, published, single_head
from theory.published import local, noise
from theory.symbols import D, d, v

_SOURCE = "this project"
_BEST_SQUARE = (d + 4 + sp.sqrt(d**2 + 4 * (d + 2) / (1 + noise**2))) / 2
_FLOOR = d * (1 + noise**2) + 1

# Nothing here is symmetric or commutes, so that a misplaced transpose shows.
_COVARIANCE = exactly([2, 0.6], [0.6, 0.5])
_GENERAL_TASK = Task(2, D, noise_std=0.3, prior_mean=[0.8, -0.4], prior_scale=0.7, covariance=_COVARIANCE)
_TWIST = exactly([0.02, 0.1], [-0.04, 0.05])
_GENERAL = Attention(
    [
        Head(_COVARIANCE.inv() / 8 + _TWIST, 8, u=[0.3, -0.5]),
        Head(_TWIST, -5),
    ]
)


def _best_v(square: sp.Expr, seed: int) -> Iterator[Evidence]:
    quadratic, sign = stationary_polynomial()
    yield sign
    yield identity("the quadratic there", 0, quadratic.subs(r, square), "all d and σ", {"d": 5, "sigma": 0})
    best, task = number(square, {"d": 5, "sigma": 0.5}) ** 0.5, Task(5, 10**8, noise_std=0.5)
    for side in (0.995, 1.005):
        yield exactly_better(single_head(best), single_head(best * side), task)


def _floor(floor: sp.Expr, seed: int) -> Iterator[Evidence]:
    """The lemma sums over pairs of heads, so the series has this form for any number. Its term 1 is f₁·G²."""
    (a1, a2, a3, w1, w2), t = sp.symbols("a1 a2 a3 w1 w2", real=True), sp.Symbol("t")
    three = Attention([Head(a1, w1), Head(a2, w2), Head(a3, (1 - a1 * w1 - a2 * w2) / a3)])
    opposite = Attention([Head(a, 1 / (2 * a)), Head(-a, -1 / (2 * a))])
    yield from series([three, opposite])
    # For opposite heads the sum is (F(a²) − F(−a²))/(2a²), which tends to F′(0) = f₁.
    yield identity("term 1 of the series", floor, pair_term(t).diff(t).subs(t, 0), "all d and σ")
    linear = Attention([Head(1, 1)], activation="linear")
    yield identity("linear attention", floor, expand(linear, NOISY).coefficient, "all d and σ")
    yield convergence(opposite.subs(a=0.02), Task(5, 1), 0, number(floor, {"d": 5, "sigma": 0}))


@cache
def _best_local() -> Any:
    return optimize(one_head(a, w), Task(5, D, local_std=1))


def _local_constant(constant: str, seed: int) -> Iterator[Evidence]:
    unbiased = expand(one_head(a, 1 / (1 + local**2 * a)), LOCAL)
    yield inequality("the coefficient falls as a leaves 0", -unbiased.derivative(a).subs(a, 0), "all d and σ_x")
    yield rounds_to("the least coefficient", float(_best_local().coefficient), constant, "d=5, σ_x=1")
    yield convergence(_best_local().model, Task(5, 1, local_std=1), 0, float(constant))


@cache
def _best_with_sign(sign: int) -> Any:
    interval = sorted((sign * 0.05, sign * 10))
    return optimize(one_head(a, w), Task(5, 40), bounds={a: interval, w: interval}, exact=True).model


def _sign(sign: int, seed: int) -> Iterator[Evidence]:
    coefficient = expand(single_head(v), PLAIN).coefficient
    yield identity("the coefficient is even in v", coefficient.subs(v, -v), coefficient, "v² > 2")
    best, other = _best_with_sign(sign), _best_with_sign(-sign)
    yield exactly_better(best, other, Task(5, 40))
    yield better(best, other, Task(5, 40), seed, 100_000)


@cache
def _needed() -> int:
    return examples_needed(single_head(3), Task(5, D), 0.01)


def _examples_needed(size: int, seed: int) -> Iterator[Evidence]:
    coefficient = number(published.single_head_loss.expr, {"d": 5, "v": 3, "D": 1})

    def error(examples: int) -> tuple[float, float]:
        value, bound = at_size(single_head(3), Task(5, 1), examples)
        return abs(examples * value / coefficient - 1), examples * bound / coefficient

    yield rounds_to("examples_needed, in thousands,", _needed() / 1000, str(size // 1000), "d=5, v=3")
    yield less("1% is less than the error a thousand below", (0.01, 0), error(size - 1000), f"D={size - 1000}")
    largest = max(error((size + 1000) * 3**k) for k in range(9))
    yield less("the largest error from a thousand above is under 1%", largest, (0.01, 0), "D up to 5e8")


def _no_own_token(formula: sp.Expr, seed: int) -> Iterator[Evidence]:
    return loss_formula(formula, replace(single_head(v), attend_to_self=False), PLAIN, {"d": 5, "v": 4}, seed)


def _general_heads(transposed: bool, seed: int) -> Iterator[Evidence]:
    heads = [replace(head, A=head.A.T) if transposed else head for head in _GENERAL.heads]
    for attends in (True, False):
        loss = expand(Attention(heads, attend_to_self=attends), _GENERAL_TASK)
        model = replace(_GENERAL, attend_to_self=attends)
        yield extrapolation(model, _GENERAL_TASK, loss.limit, loss.coefficient, seed, first=16, prompts=800_000)


def _linear(factor: sp.Expr, seed: int) -> Iterator[Evidence]:
    model = Attention([Head([[0.5, 0.4], [-0.2, 0.9]], 1, b=[0.05, -0.05], u=[0.2, 0.3])], activation="linear")
    task = _GENERAL_TASK.subs(D=2, prior_scale=0.2, noise_std=1)
    limit = float(expand(model, task).limit)
    yield simulation(model, task, seed, claimed=limit + float(factor) * (float(exact_loss(model, task)) - limit))


CLAIMS = [
    Claim(
        "iclverify/best-v",
        _SOURCE,
        "One head is best at v² = (d + 4 + √(d² + 4(d + 2)/(1 + σ²)))/2.",
        _best_v,
        _BEST_SQUARE,
        OFF * _BEST_SQUARE,
    ),
    Claim(
        "iclverify/floor",
        _SOURCE,
        "No number of unbiased isotropic heads has a coefficient below d(1 + σ²) + 1, that of linear attention. "
        "Two opposite heads approach it.",
        _floor,
        _FLOOR,
        OFF * _FLOOR,
    ),
    Claim(
        "iclverify/local-constant",
        _SOURCE,
        "On local examples some a > 0 always beats A = 0. At d = 5 and σ_x = 1 the best coefficient is 0.867717.",
        _local_constant,
        "0.867717",
        "0.885071",
        provable=False,
    ),
    Claim(
        "iclverify/sign-of-v",
        _SOURCE,
        "The coefficient is even in v, but the loss is not: at d = 5 and D = 40 the best negative head beats "
        "the best positive one.",
        _sign,
        -1,
        1,
        provable=False,
    ),
    Claim(
        "iclverify/examples-needed",
        _SOURCE,
        "At d = 5 and v = 3, Eq. (5) is within 1% for good only from D = 72,000 on.",
        _examples_needed,
        72_000,
        74_000,
    ),
    Claim(
        "iclverify/no-own-token",
        _SOURCE,
        "Eq. (5) also holds when the query does not attend to itself.",
        _no_own_token,
        published.single_head_loss.expr,
        off(published.single_head_loss.expr),
    ),
    Claim(
        "iclverify/general-heads",
        _SOURCE,
        "The derived expansion holds for non-symmetric A with u, a covariance, a prior and noise together.",
        _general_heads,
        False,
        True,
    ),
    Claim(
        "iclverify/linear",
        _SOURCE,
        "For linear attention the derived formula is the exact loss at every D.",
        _linear,
        sp.S.One,
        OFF,
    ),
]
