"""Appendices F and G give the lemmas behind Theorems B.1 and B.2."""

import math
from dataclasses import replace

import sympy as sp

from checks.claim import Claim
from checks.judge import Kind
from checks.kinds.measured import DELTA, usually_below
from checks.papers.chen import proof_terms as terms
from checks.papers.chen.settings import LOG, SIGNS, Bound, Setting, eta
from theory import published
from theory.published import beta, delta, n, noise, s, t, trace, weighted_trace

# Every setting has ‖Σ‖ = 1, so the effective rank r(Σ) is the trace. For Σ = I and these weights, r(RΣR) is s.
_SURE = sp.log(1 / delta)
_COVARIANCE_BOUND = sp.Max(sp.sqrt(trace / n), trace / n, sp.sqrt(_SURE / n), _SURE / n, evaluate=False)
_ALPHA = sp.sqrt((trace + _SURE) / n) + (trace + _SURE) / n
_REWEIGHTED_BOUND = sp.sqrt(s) * LOG * (sp.sqrt(s / n) + (sp.sqrt(trace) + s) / n + trace / n ** sp.Rational(3, 2))
_NOISE_BOUND = noise**2 * weighted_trace * LOG / n + noise**2 * s * trace * LOG**2 / n**2
# For the events of Lemmas F.2 and F.4.
_EVENTS_NEED = s * LOG * sp.Max(1 / beta**2, t**2 * (trace ** sp.Rational(2, 3) + s), evaluate=False)

_START = Setting(d=16, s=4, n=4096, sigma=0.4)
_WIDE, _FEW = replace(_START, d=32), replace(_START, s=1, n=8)
_N, _D, _S, _SIGMA = (2**8, 2**12, 2**16), (4, 16, 64), (2, 8, 32), (0.01, 0.1, 1)
_RANGES = f"{SIGNS}; n from 256 to 65,536, d from 4 to 64, s from 2 to 32"
_BOUNDED_NOISE = "The constant may depend on σ, as that of Lemma F.1 does."

_correlations = Bound("‖R̂ − R‖", terms.correlation_error, published.correlation_bound.expr, n >= LOG)
_reweighted = Bound("‖R̂Σ̂R̂ − RΣR‖", terms.reweighted_error, _REWEIGHTED_BOUND, n >= LOG)
_noise = Bound("‖R̂Xᵀε/n‖²", terms.noise_size, _NOISE_BOUND, n >= LOG)


def _keeps_half(dimension: int, sparsity: int, sigma: float) -> Kind:
    examples = math.ceil(16 * sparsity**2 * math.log(dimension / DELTA))
    what = "the largest 1 − |r̂_j|/|r_j| on the support"
    setting = Setting(dimension, sparsity, examples, sigma)
    return usually_below(what, lambda seed: terms.shortfall(setting, seed), 0.5, str(setting))


def _covariance(formula: sp.Expr) -> list[Kind]:
    bound = Bound("‖Σ̂ − Σ‖", terms.covariance_error, formula)
    return [
        bound.along("n", _N, _START),
        bound.along("d", _D, _START),
        bound.along("d", (8, 32, 128), replace(_FEW, n=2), tighter=1),
        bound.along("d", _D, replace(_START, decaying=True)),
    ]


def _on_both_events(setting: Setting) -> Setting:
    """Return the least n that the events allow. The bias bound is tightest where ηt is near 1/β² = s."""
    return replace(setting, n=math.ceil(setting.value(_EVENTS_NEED)), eta=setting.s / (2 * setting.t))


def _over_steps(bound: Bound, looseness_in_s: float) -> list[Kind]:
    bound, start = replace(bound, where=n >= _EVENTS_NEED, complete=_on_both_events), replace(_START, n=0, t=8)
    return [
        bound.along("t", (4, 16, 64), start, tighter=1),
        bound.along("s", _S, replace(start, d=32), tighter=0.5 + looseness_in_s),
        bound.along("d", _D, start, tighter=1),
        bound.along("σ", _SIGMA, start),
    ]


_STEPS_SCOPE = (
    f"{SIGNS}, ηt = s/2, and the least n that Lemmas F.2 and F.4 allow; "
    "t from 4 to 64, s from 2 to 32, d from 4 to 64, σ from 0.01 to 1"
)
_STEPS_NOTE = "We read the matrix in (I − ηΣ̂)^t as R̂Σ̂R̂, the covariance of the reweighted examples."
_COVARIANCE_SCOPE = "Σ = I and Σ_jj = 1/j², δ = 0.1; n from 2 to 65,536, d from 4 to 128"

CLAIMS = [
    Claim(
        "chen/lemF.1",
        "Lemma F.1",
        "For n ≳ log(d/δ) and ‖w‖ ≲ 1, with probability 1 − δ, ‖R̂ − R‖ ≲ (max Σ_jj + σ²)·√(s·log(d/δ)/n).",
        [
            _correlations.along("n", _N, _START),
            _correlations.along("d", _D, _START),
            _correlations.along("s", _S, _WIDE, tighter=1),
            _correlations.along("σ", (0.1, 1, 10), _START, tighter=1.5),
        ],
        note="At ‖w‖ = 1 the error does not grow with s.",
        scope=f"{_RANGES}, σ from 0.1 to 10",
    ),
    Claim(
        "chen/lemF.2",
        "Lemma F.2",
        "For n ≳ s·log(d/δ)/β², with probability 1 − δ, every |r̂_j| on the support is at least |r_j|/2.",
        [_keeps_half(*sizes) for sizes in ((4, 1, 1), (64, 1, 1), (16, 4, 0.4), (32, 32, 0.1), (64, 16, 1))],
        note=_BOUNDED_NOISE,
        scope=f"{SIGNS}, with the constant 16; five points with d from 4 to 64, s from 1 to 32, σ from 0.1 to 1",
    ),
    Claim(
        "chen/lemF.3",
        "Lemma F.3",
        "With probability 1 − δ, ‖Σ̂ − Σ‖ ≲ ‖Σ‖·max(√(r/n), r/n, √(log(1/δ)/n), log(1/δ)/n), where r = Tr(Σ)/‖Σ‖.",
        _covariance(_COVARIANCE_BOUND),
        scope=_COVARIANCE_SCOPE,
    ),
    Claim(
        "chen/lemF.4",
        "Lemma F.4",
        "With probability 1 − δ, ‖R̂Σ̂R̂ − RΣR‖ ≲ √s·poly(log(d/δ))·(√(r′/n) + (√r + r′)/n + r/n^(3/2)), "
        "where r and r′ are the effective ranks of Σ and RΣR.",
        [
            _reweighted.along("n", _N, _START),
            _reweighted.along("d", _D, _START, tighter=0.75),
            _reweighted.along("s", _S, _WIDE, tighter=2),
            _reweighted.along("σ", _SIGMA, _START),
        ],
        note=f"We take log(d/δ) for the polynomial. The bound is loose in s. {_BOUNDED_NOISE}",
        scope=f"{_RANGES}, σ from 0.01 to 1",
    ),
    Claim(
        "chen/lemF.5",
        "Lemma F.5",
        "On the events of Lemmas F.2 and F.4, with probability 1 − δ, the terms of the bias in Eq. (F.4) are "
        "I ≲ 1/(tβ²) and II ≲ 1/(ηtβ²).",
        [
            *_over_steps(Bound("term II", lambda *at: terms.bias_terms(*at).second, 1 / (eta * t * beta**2)), 0),
            *_over_steps(Bound("term I", lambda *at: terms.bias_terms(*at).first, 1 / (t * beta**2)), 2),
        ],
        note=_STEPS_NOTE,
        scope=_STEPS_SCOPE,
    ),
    Claim(
        "chen/lemF.6",
        "Lemma F.6",
        "On the events of Lemmas F.2 and F.4, with probability 1 − δ, the terms of the variance in Eq. (F.6) are "
        "I ≲ η²t·V and II ≲ ηt·log(t)·V, where V = ‖R̂Xᵀε/n‖².",
        [
            *_over_steps(Bound("II/V", lambda *at: terms.variance_terms(*at).second, eta * t * sp.log(t)), 0),
            *_over_steps(Bound("I/V", lambda *at: terms.variance_terms(*at).first, eta**2 * t), 2),
        ],
        note=_STEPS_NOTE,
        scope=_STEPS_SCOPE,
    ),
    Claim(
        "chen/lemF.7",
        "Lemma F.7",
        "With probability 1 − δ, ‖R̂Xᵀε/n‖² ≲ σ²·Tr(RΣR)·log(d/δ)/n + σ²s·Tr(Σ)·log²(d/δ)/n².",
        [
            _noise.along("n", (2**12, 2**16, 2**20), _START),  # from where the loose second term has faded
            _noise.along("d", _D, _START, tighter=1),
            _noise.along("d", _D, _FEW, tighter=1.5),
            _noise.along("s", _S, _WIDE, tighter=1.25),
            _noise.along("σ", _SIGMA, _START),
        ],
        note=_BOUNDED_NOISE,
        scope=f"{SIGNS}; n from 8 to 2²⁰, d from 4 to 64, s from 1 to 32, σ from 0.01 to 1",
    ),
    Claim(
        "chen/lemG.1",
        "Lemma G.1",
        "For ‖Σ‖ ≲ 1, with probability 1 − δ, ‖Σ̂ − Σ‖ ≲ √(m/n) + m/n, where m = Tr(Σ) + log(1/δ).",
        _covariance(_ALPHA),
        scope=_COVARIANCE_SCOPE,
    ),
]
