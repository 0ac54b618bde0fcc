"""This module holds the best heads for the tasks of Cui et al., and how far any heads can get."""

from functools import cache

import sympy as sp

from checks.claim import Claim
from checks.judge import Kind
from checks.kinds.beats import Beats
from checks.kinds.formula import Formula
from checks.kinds.measured import at_size, converges, exact_loss_tends_to, rounds_to
from checks.kinds.optimal import Optimal
from checks.kinds.relation import identity, positive
from checks.measure import Figure
from checks.routes import expand
from checks.verdicts import Route
from theory import Attention, Head, Task, optimize, single_head
from theory.optima.result import Optimum
from theory.published import local, noise
from theory.symbols import D, d, v

_SOURCE = "this project"
a, w, t = sp.symbols("a w t", real=True)
p, square = sp.symbols("p S", positive=True)

_NOISY, _FREE_HEAD = Task(d, D, noise_std=noise), Attention([Head(a, w)])
_BEST_SQUARE = (d + 4 + sp.sqrt(d**2 + 4 * (d + 2) / (1 + noise**2))) / 2
_QUADRATIC = square**2 - (d + 4) * square + (2 * d + 4) - (d + 2) / (1 + noise**2)

_FLOOR = d * (1 + noise**2) + 1
_PAIR = (1 + noise**2) * (1 - 2 * t) ** (-d / 2) + t * (1 - 2 * t) ** (-d / 2 - 1)  # F(t)
_OPPOSITE = Attention([Head(a, 1 / (2 * a)), Head(-a, -1 / (2 * a))])

_NEGATIVE, _POSITIVE = Attention([Head(-0.517468, -1.53878)]), Attention([Head(0.368799, 2.31104)])


def _three_unbiased() -> Attention:
    a1, a2, a3, w1, w2 = sp.symbols("a1 a2 a3 w1 w2", real=True)
    return Attention([Head(a1, w1), Head(a2, w2), Head(a3, (1 - a1 * w1 - a2 * w2) / a3)])


def _sums_over_pairs(model: Attention) -> Kind:
    return identity(
        f"the coefficient of {len(model.heads)} heads, and Σ v_g·v_h·F(a_g·a_h)",
        lambda: sum(g.v * h.v * _PAIR.subs(t, g.A * h.A) for g in model.heads for h in model.heads),
        lambda: expand(model, _NOISY).coefficient,
        "all d and σ",
        at={"a": 0.25, "a1": 0.25, "a2": 0.2, "a3": 0.1},
    )


def _slope_at_zero() -> sp.Expr:
    unbiased = Attention([Head(a, 1 / (1 + local**2 * a))])
    return expand(unbiased, Task(d, D, local_std=local)).derivative(a).subs(a, 0)


@cache
def _best_local() -> Optimum:
    return optimize(_FREE_HEAD, Task(5, D, local_std=1))


def _scaled_local_loss(size: int) -> Figure:
    return at_size(_best_local().model, Task(5, 1, local_std=1), size).scaled(size)


def _least_with_sign(sign: int, claimed: str) -> Kind:
    @cache
    def least() -> float:
        interval = sorted((sign * 0.05, sign * 10))
        return float(optimize(_FREE_HEAD, Task(5, 40), bounds={a: interval, w: interval}, exact=True).loss)

    what = f"the least loss of a {'positive' if sign > 0 else 'negative'} head"
    return rounds_to(what, least, claimed, "d = 5, D = 40", route=Route.SEARCH)


def _coefficient() -> sp.Expr:
    return expand(single_head(v), Task(d, D)).coefficient


_CLOSE = _OPPOSITE.subs(a=0.02)

CLAIMS = [
    Claim(
        "iclverify/best-v",
        _SOURCE,
        "For one head with A = I/v, on ordinary examples with noise σ, the 1/D coefficient is least at "
        "v² = (d + 4 + √(d² + 4(d + 2)/(1 + σ²)))/2.",
        [
            positive(
                "the slope in v over the quadratic q(v²)",
                lambda: expand(single_head(v), _NOISY).derivative(v) / _QUADRATIC.subs(square, v**2),
                "all d and σ, and v > √2",
                {v: sp.sqrt(2 + p)},
            ),
            positive("−q(2)", lambda: -_QUADRATIC.subs(square, 2), "all d and σ"),
            identity("0, and q at the claimed v²", 0, lambda: _QUADRATIC.subs(square, _BEST_SQUARE), "all d and σ"),
        ],
        cross_checks=[
            Optimal(
                {v: sp.sqrt(_BEST_SQUARE.subs({d: 5, noise: sp.S.Half}))},
                single_head(v),
                Task(5, D, noise_std=sp.S.Half),
            )
        ],
        scope="all d and σ, among v² > 2",
        by_hand="the slope has the sign of a quadratic in v² that is negative at 2, so its larger root is the minimum",
    ),
    Claim(
        "iclverify/floor",
        _SOURCE,
        "On ordinary examples (Σ = I, θ ~ N(0, I/d), noise σ), take softmax heads that are isotropic (A_h = a_h·I, "
        "a_h² < 1/2, b = u = 0) and together unbiased (Σ v_h·a_h = 1). However many they are, their 1/D coefficient "
        "is at least d(1 + σ²) + 1, that of linear attention. Two opposite heads approach it as a → 0.",
        [
            _sums_over_pairs(_three_unbiased()),
            _sums_over_pairs(_OPPOSITE),
            identity("d(1 + σ²) + 1, and F′(0)", _FLOOR, lambda: _PAIR.diff(t).subs(t, 0), "all d and σ"),
            Formula(noise**2 + _FLOOR / D, Attention([Head(1, 1)], activation="linear"), _NOISY, {d: 5, noise: 0.5}),
        ],
        cross_checks=[exact_loss_tends_to(_CLOSE, Task(5, 1), 0, lambda: expand(_CLOSE, Task(5, D)).coefficient)],
        scope="all d and σ, for up to three heads",
        by_hand="any number of heads gives the same sum over pairs, Σ v_g·v_h·F(a_g·a_h), with "
        "F(t) = (1 + σ²)(1 − 2t)^(−d/2) + t(1 − 2t)^(−d/2−1). F's Taylor coefficients f_k are positive, so the sum is "
        "Σ f_k·(Σ v_h·a_h^k)² ≥ f₁, and opposite heads leave only f₁ as a → 0",
    ),
    Claim(
        "iclverify/local-constant",
        _SOURCE,
        "On local examples, among unbiased heads with A = aI, a small a > 0 has a lower 1/D coefficient than A = 0. "
        "At d = 5 and σ_x = 1 the least coefficient is 0.867717, where A = 0 gives 1.",
        [
            positive("minus the coefficient's slope at a = 0", lambda: -_slope_at_zero(), "all d and σ_x"),
            rounds_to(
                "the least coefficient",
                lambda: float(expand(_best_local().model, Task(5, D, local_std=1)).coefficient),
                "0.867717",
                "d = 5, σ_x = 1",
                route=Route.SEARCH,
            ),
        ],
        cross_checks=[converges("D·(exact loss)", _scaled_local_loss, 0.867717, "d = 5, σ_x = 1")],
        scope="the slope at a = 0 is proved for all d and σ_x; the least value is from a search at d = 5 and σ_x = 1",
    ),
    Claim(
        "iclverify/sign-of-v",
        _SOURCE,
        "For one head with A = I/v the 1/D coefficient is even in v, but the loss is not. At d = 5 and D = 40, the "
        "best head with A = aI has the loss 0.2861 if a and v are negative, and 0.3614 if they are positive.",
        [
            _least_with_sign(-1, "0.2861"),
            _least_with_sign(1, "0.3614"),
            identity("the coefficient at −v and at v", lambda: _coefficient().subs(v, -v), _coefficient, at={v: 3}),
        ],
        cross_checks=[Beats(_NEGATIVE, _POSITIVE, Task(5, 40), method="direct", prompts=100_000)],
        scope="evenness is proved for all d and v² > 2; the losses are from a search over 0.05 ≤ |a|, |v| ≤ 10",
    ),
]
