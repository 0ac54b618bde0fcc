"""Theorems B.1, B.2 and 5.1 are each tested where their hypothesis on n holds with the constant 1."""

import math
from dataclasses import replace

import numpy as np
import sympy as sp

from checks.claim import Claim
from checks.papers.chen.draws import risks
from checks.papers.chen.settings import LOG, SIGNS, Bound, Setting
from theory import published
from theory.losses.estimators.ridge import best_penalty
from theory.models.values import Array
from theory.published import beta, delta, n, s, t, trace, weighted_trace
from theory.sparse import OLS, GradientDescent, Ridge
from theory.symbols import d

PROMPTS = 3000  # a preprocessed risk has only s degrees of freedom, so its quantiles are wide at every d
_SURE = sp.log(1 / delta)
# As in Theorem E.1, the restatement, which multiplies by the polynomial where Theorem B.1 adds it.
_PREPROCESSED_NEEDS = n >= t**2 * s * (trace ** sp.Rational(2, 3) + weighted_trace) * LOG / beta**2
_PLAIN_NEEDS = n >= t**2 * (trace + _SURE)
SPARSE_NEEDS = published.sparse_bound.conditions
_LOWER_NEEDS = SPARSE_NEEDS & (abs(n - d) >= _SURE)


def preprocessed_risks(at: Setting, seed: int) -> Array:
    return risks(GradientDescent(at.eta, at.t, preprocess=True), at.task, seed, round(at.effort * PROMPTS))


def _plain_risks(at: Setting, seed: int) -> Array:
    # Σ = I is too easy. The hardest w lies along the feature that t steps are just starting to fit.
    hardest = tuple(np.eye(at.d)[round(math.sqrt(at.t)) - 1]) if at.decaying else ()
    return risks(GradientDescent(at.eta, at.t), at.task, seed, at.prompts, hardest)


def _steps_of_b1(at: Setting) -> Setting:
    """η = 1/‖RΣR‖ is the largest step allowed, and so gives the least t."""
    return replace(at, eta=at.s, t=math.floor(at.value(published.preprocessed_time.expr) / at.s))


def _steps_of_b2(at: Setting) -> Setting:
    return replace(at, eta=1, t=math.floor(at.value(published.descent_time.expr)))


def steps_of_proof(at: Setting) -> Setting:
    """Appendix H.1 takes ηt of order s·log(ns/σ²)."""
    return replace(at, eta=at.s / 2, t=math.ceil(math.log(at.n * at.s / at.sigma**2)))


def _lower_bound_steps(at: Setting) -> Setting:
    """For d > n, the hypothesis would need d > t⁶s⁹, so only t = 1 is in reach."""
    if at.n < at.d:
        return replace(at, t=1, eta=at.n / (at.n + at.d))
    return replace(at, t=max(steps_of_proof(at).t, 1), eta=0.5)


_b1 = Bound("the risk", preprocessed_risks, published.preprocessed_bound.expr, _PREPROCESSED_NEEDS, _steps_of_b1)
_b2 = Bound("the risk", _plain_risks, published.descent_bound.expr, _PLAIN_NEEDS, _steps_of_b2)
_upper = Bound("the risk", preprocessed_risks, published.sparse_bound.expr, SPARSE_NEEDS, steps_of_proof)
_ridge = Bound(
    "the best ridge's risk",
    lambda at, seed: risks(Ridge(best_penalty(at.task)), at.task, seed, at.prompts),
    published.linear_lower_bound.expr,
    _LOWER_NEEDS,
    _lower_bound_steps,
    lower=True,
)
_least_squares = replace(
    _ridge, what="the risk of least squares", measure=lambda at, seed: risks(OLS(), at.task, seed, at.prompts)
)
_descent = replace(_ridge, what="the risk of plain descent", measure=_plain_risks)
_capped = replace(_ridge, formula=sp.Min(published.linear_lower_bound.expr, 1, evaluate=False))

_LOUD = Setting(d=16, s=2, n=2**24, sigma=20)
_DECAYING = Setting(d=32, s=1, n=2**22, sigma=0.8, decaying=True)
_FLAT = Setting(d=32, s=4, n=2**12, sigma=0.8)
MANY = Setting(d=16, s=4, n=2**22, sigma=0.4)
_FEW = Setting(d=64, s=1, n=16, sigma=0.4)
N_SIZES, D_SIZES, S_SIZES = (2**20, 2**24, 2**28), (4, 16, 64), (2, 8, 32)
ALL_SPARSITIES = replace(MANY, d=32, n=2**30)
_BEST_RIDGE = "other λ, η and t are covered in the mean, where no linear estimator beats the best ridge"
_LOWER_BOUND = "σ²d/n for n ≳ d + log(1/δ), and 1 − n/d + σ²n/d for d ≳ n + log(1/δ)"

CLAIMS = [
    Claim(
        "chen/thmB.1",
        "Theorem B.1",
        "Let ‖Σ‖ and ‖w‖ be bounded, |r_j| ≥ β on the support, V₁ = σ²Tr(RΣR)·log(d/δ)/n and "
        "V₂ = σ²s·Tr(Σ)·log²(d/δ)/n². For ηt ≃ 1/(β√(V₁ + V₂)), η ≲ 1/‖RΣR‖ and "
        "n ≳ t²s(Tr(Σ)^(2/3) + Tr(RΣR))·poly(log(d/δ))/β², preprocessed descent has a risk ≲ log(t)·√V₁/β + V₂, "
        "with probability 1 − δ.",
        [
            _b1.along("n", N_SIZES, _LOUD, tighter=1.25),
            _b1.along("d", D_SIZES, replace(_LOUD, n=2**28), tighter=0.75),
            _b1.along("s", S_SIZES, replace(_LOUD, d=32), n_power=1, tighter=0.75),
            _b1.along("σ", (4, 40, 400), replace(_LOUD, n=2**20), n_power=2),
        ],
        note="At this t, n cancels from the hypothesis. For Σ = I and weights ±1/√s what remains is σ² ≳ s·d^(2/3), "
        "up to logarithms, so it is tested under heavy noise. There the risk falls far faster than the bound. "
        "The working of Appendix F.4 would put V₂ under the root too.",
        scope=f"{SIGNS}, η = s; n from 10⁶ to 10¹⁰, d from 4 to 64, s from 2 to 32, σ from 4 to 400",
    ),
    Claim(
        "chen/thmB.2",
        "Theorem B.2",
        "Let ‖Σ‖ and ‖w‖ be bounded, and V = σ²Tr(Σ)·log(d/δ)/n. For ηt ≃ 1/√V, η ≲ 1/‖Σ‖ and "
        "n ≳ t²(Tr(Σ) + log(1/δ)), plain descent has a risk ≲ log(t)·√V, with probability 1 − δ.",
        [
            _b2.along("n", (2**10, 2**14, 2**18), _DECAYING, tighter=0.75),
            _b2.along("σ", (80, 8, 0.8), _DECAYING, tighter=1),
            _b2.along("d", D_SIZES, _FLAT, n_power=1, tighter=0.75),
            _b2.along("s", S_SIZES, replace(_FLAT, n=2**15)),
        ],
        note="It is tight, up to logarithms, when Σ_jj = 1/j² and w lies along the feature with j² ≈ t.",
        scope="Σ = I and Σ_jj = 1/j², δ = 0.1, η = 1; n from 2¹⁰ to 2²², d from 4 to 64, s from 1 to 32, "
        "σ from 0.8 to 80",
    ),
    Claim(
        "chen/thm5.1/upper",
        "Theorem 5.1",
        "For Σ = I, weights ±1/√s and n ≳ t²s³d^(2/3), some η and t give preprocessed descent a risk "
        "≲ σ²·log²(ns/σ²)·log²(d/δ)·(s/n + ds²/n²), with probability 1 − δ.",
        [
            _upper.along("n", N_SIZES, MANY),
            _upper.along("d", D_SIZES, MANY, tighter=1),
            _upper.along("s", S_SIZES, ALL_SPARSITIES, tighter=1),
            _upper.along("σ", (1, 0.1, 0.01), MANY, tighter=0.75),
            _upper.along("σ", (0.4, 4, 40), MANY, n_power=2),
        ],
        note="It needs σ > 0. Inside the hypothesis, the term ds²/n² is the smaller one at every size in reach.",
        scope="δ = 0.1, η = s/2, t = ⌈log(ns/σ²)⌉; n from 10⁶ to 4·10¹⁰, d from 4 to 64, s from 2 to 32, "
        "σ from 0.01 to 40",
    ),
    Claim(
        "chen/thm5.1/lower",
        "Theorem 5.1",
        "For Σ = I, weights ±1/√s, n ≳ t²s³d^(2/3) and bounded noise, with probability 1 − δ the risk of ridge, "
        f"of least squares and of plain descent is at least of order {_LOWER_BOUND}.",
        [
            *(bound.along("n", N_SIZES, MANY) for bound in (_ridge, _least_squares, _descent)),
            _ridge.along("d", D_SIZES, MANY, tighter=1.25),
            _ridge.along("s", S_SIZES, ALL_SPARSITIES),
            _ridge.along("σ", (0.01, 0.1, 1), MANY),
            *(
                bound.along("d", (16, 64, 256), replace(_FEW, n=8), n_power=0.75, tighter=0.75)
                for bound in (_ridge, _descent)
            ),
            _least_squares.along("σ", (0.01, 0.1, 1), replace(_FEW, n=20)),
            _ridge.along("σ", (0.01, 0.1, 1), replace(_FEW, n=20)),
        ],
        note="The theorem does not say that σ is bounded, but its proof treats σ as a constant. Without that, the "
        "bound needs a cap at 1. The theorem averages over w. We draw w with each prompt, which asks more.",
        scope="δ = 0.1, σ from 0.01 to 1; for n > d, n from 2²⁰ to 2³⁰, d from 4 to 64 and s from 2 to 32; "
        "for d > n, d from 16 to 256 and s = t = 1",
        by_hand=_BEST_RIDGE,
    ),
    Claim(
        "chen/thm5.1/lower/corrected",
        "Theorem 5.1",
        "For Σ = I, weights ±1/√s, n ≳ t²s³d^(2/3) and any σ, the risk of ridge, of least squares and of plain descent "
        f"is at least of the order of the smaller of 1 and the printed bound: {_LOWER_BOUND}.",
        [
            _capped.along("σ", (1, 100, 10_000), replace(MANY, s=1, n=2**12)),
            _capped.along("σ", (1, 10, 100), replace(_FEW, n=20)),
        ],
        note="This is our addition, and no fault in the paper's setting. The cap is needed because a very large "
        "penalty predicts 0, at a risk of 1 whatever σ is.",
        scope="δ = 0.1, s = 1; σ from 1 to 10,000 at d = 16 and n = 4,096, and from 1 to 100 at d = 64 and n = 20",
        by_hand=_BEST_RIDGE,
    ),
]
