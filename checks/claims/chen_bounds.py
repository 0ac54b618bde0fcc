"""Chen et al.: the bounds, and the comparisons that they are meant to explain."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from checks.claim import Claim, misprint
from checks.claims.common import number
from checks.judges.numerical import trend
from checks.judges.rates import DELTA, quantile_interval, rate
from checks.judges.statistical import better
from checks.verdicts import INCONCLUSIVE, Evidence, decided
from montecarlo import sparse, tune
from theory import optimize, published
from theory.models.values import Array
from theory.sparse import GradientDescent, Ridge, SparseTask
from theory.sparse.risks import best_penalty

_TASK = SparseTask(64, 4, 2**14, noise_std=0.4, weights="sign")
_SIZES = [2**8, 2**11, 2**14]
_STEP = sp.Symbol("step", positive=True)


def _at(formula: sp.Expr, task: SparseTask, **others: Any) -> float:
    """For Σ = I and weights ±1/√s, unless told otherwise."""
    point = {"d": task.d, "s": task.s, "n": task.n, "sigma": task.noise_std, "delta": DELTA, "K": 1}
    return number(formula, point | {"T": task.d, "T_R": 1, "beta": float(task.s) ** -0.5} | others)


@cache
def _risks(model: Any, task: SparseTask, seed: int, prompts: int = 1000, fixed: tuple[float, ...] = ()) -> Array:
    return sparse.sampler([model], task, "auto", prompts, fixed).losses(seed, 0, prompts)[0]


@cache
def _correlation_errors(task: SparseTask, seed: int) -> Array:
    x, y, weights = sparse.prompts(sparse.law(task, triangular=True), seed, 0, 1000)
    return np.abs(np.einsum("pji,pi->pj", x, y) / int(task.n) - weights).max(axis=1)


def _correlations(bound: sp.Expr, seed: int) -> Iterator[Evidence]:
    for name, sizes in (("n", _SIZES), ("s", [1, 8, 64]), ("d", [4, 16, 64])):
        tasks = [_TASK.subs({name: size}) for size in sizes]
        draws = [_correlation_errors(task, seed) for task in tasks]
        yield rate(name, sizes, draws, [_at(bound, task) for task in tasks], f"around {_TASK}")


def _preprocessed(preprocess: bool, seed: int) -> Iterator[Evidence]:
    for name, sizes in (("n", _SIZES), ("d", [8, 32, 96])):
        tasks = [_TASK.subs({name: size}) for size in sizes]
        steps = [round(_at(published.preprocessed_time.expr, task)) for task in tasks]
        pairs = list(zip(steps, tasks, strict=True))
        draws = [_risks(GradientDescent(1, t, preprocess=preprocess), task, seed) for t, task in pairs]
        bounds = [_at(published.preprocessed_bound.expr, task, t=t) for t, task in pairs]
        yield rate(name, sizes, draws, bounds, f"η=1 and the theorem's t, around {_TASK}")


def _plain(bound: sp.Expr, seed: int) -> Iterator[Evidence]:
    # Σ = I is too easy. The hardest w lies along the feature that t steps are just starting to fit.
    spectrum = [sp.Rational(1, j * j) for j in range(1, 65)]
    trace, draws, bounds = float(sum(spectrum)), [], []
    for n in _SIZES:
        task = replace(_TASK, n=n, s=1, covariance=spectrum)
        t = round(_at(published.descent_time.expr, task, T=trace))
        weights = tuple(np.eye(64)[round(math.sqrt(t)) - 1])
        draws.append(_risks(GradientDescent(1, t), task, seed, fixed=weights))
        bounds.append(_at(bound, task, T=trace, t=t))
    yield rate("n", _SIZES, draws, bounds, "d=64, σ=0.4, Σ_jj = 1/j², η=1, the theorem's t, and w = e_j with j² ≈ t")


def _upper(preprocess: bool, seed: int) -> Iterator[Evidence]:
    start = replace(_TASK, d=16, n=2**20)  # large enough for n ≥ t²s³d^(2/3)
    for name, sizes in (("n", [2**20, 2**23, 2**26]), ("d", [16, 64, 256])):
        tasks = [start.subs({name: size}) for size in sizes]
        steps = [math.ceil(math.log(task.n * task.s / task.noise_std**2)) for task in tasks]
        # The control, plain descent, would diverge at the same step.
        models = [GradientDescent(2 if preprocess else 0.5, t, preprocess=preprocess) for t in steps]
        draws = [_risks(model, task, seed, 500) for model, task in zip(models, tasks, strict=True)]
        bounds = [_at(published.sparse_bound.expr, task) for task in tasks]
        yield rate(name, sizes, draws, bounds, f"η=2, t=⌈log(ns/σ²)⌉, around {start}")


def _lower(bound: sp.Expr, seed: int) -> Iterator[Evidence]:
    # On average no linear estimator beats the best ridge, so it stands for all three.
    start = replace(_TASK, d=32, n=128)
    axes: list[tuple[str, list[Any]]] = [
        ("n", [128, 2048, 32768]),
        ("d", [8, 32, 96]),
        ("noise_std", [1, 10, 100]),
    ]
    for name, sizes in [*axes, ("n", [24, 8, 2])]:
        tasks = [start.subs({name: size}) for size in sizes]
        draws = [_risks(Ridge(best_penalty(task)), task, seed) for task in tasks]
        bounds = [_at(bound, task) for task in tasks]
        yield rate(name, sizes, draws, bounds, f"the best ridge, around {start}", lower=True)

    def ratio(std: int) -> float:
        task = start.subs(noise_std=std)
        return _at(bound, task) / float(optimize(GradientDescent(_STEP, 1), task).loss)

    yield trend(
        "over σ, the bound over the exact risk of one best step",
        ratio,
        "settles",
        "d=32, n=128",
        [100, 1000, 10000],
    )


def _beats_ridge(order: int, seed: int) -> Iterator[Evidence]:
    task = replace(_TASK, d=128, n=512)
    first, second = [GradientDescent(1, 32, preprocess=True), Ridge(best_penalty(task))][::order]
    yield better(first, second, task, seed, 2000, "auto")


def _figure(settings: list[tuple[int, float]], seed: int) -> Iterator[Evidence]:
    wins, losses, parts = 0, 0, []
    for n, std in settings:
        task, grid = SparseTask(16, 4, n, noise_std=std), {_STEP: [10.0**-k for k in range(7)]}
        models = [GradientDescent(_STEP, 64, preprocess=preprocess) for preprocess in (True, False)]
        tuned = [tune(model, task, grid, by="median", prompts=4000, seed=seed).model for model in models]
        ours, plain = (quantile_interval(_risks(model, task, seed, 20_000), 0.5) for model in tuned)
        wins, losses = wins + (ours[2] < plain[0]), losses + (plain[2] < ours[0])
        parts.append(f"{ours[1]:.3g} against {plain[1]:.3g} at n={n}, σ={std}")
    verdict = decided(refuted=losses == len(settings), confirmed=wins == len(settings))
    summary = f"median risk with and without preprocessing: {'; '.join(parts)}"
    scope = "d=16, s=4, 64 steps, η tuned over 1 to 1e-6"
    yield Evidence("simulation", verdict, summary, scope, {"wins": wins, "losses": losses}, tests=2 * len(settings))


_ROOT_N = sp.sqrt(published.n)

CLAIMS = [
    Claim(
        "chen/lemF.1",
        "Lemma F.1",
        "‖R̂ − R‖ ≲ √(s·log(d/δ)/n).",
        _correlations,
        published.correlation_bound.expr,
        published.correlation_bound.expr / _ROOT_N,
        note="At ‖w‖ = 1 the error does not grow with s.",
    ),
    Claim(
        "chen/thmB.1",
        "Theorem B.1",
        "With preprocessing, the risk is at most of order (log t/β)·√(σ²Tr(RΣR)·log(d/δ)/n), plus a 1/n² term.",
        _preprocessed,
        True,
        False,
        note="Consistent but loose: the risk falls far faster. By Appendix F.4 the root should cover both terms. "
        "The hypothesis n ≳ t² is hard to meet at the theorem's t, and is not met here.",
    ),
    Claim(
        "chen/thmB.2",
        "Theorem B.2",
        "Plain descent has a risk at most of order log t·√(σ²Tr(Σ)·log(d/δ)/n).",
        _plain,
        published.descent_bound.expr,
        published.descent_bound.expr / _ROOT_N,
    ),
    Claim(
        "chen/thm5.1/upper",
        "Theorem 5.1",
        "For n ≳ t²s³d^(2/3), preprocessed descent has a risk of σ²(s/n + ds²/n²), up to logarithms.",
        _upper,
        True,
        False,
        note="At fixed σ > 0. At σ = 0 the bound is 0, which no finite number of steps reaches.",
    ),
    *misprint(
        Claim(
            "chen/thm5.1/lower",
            "Theorem 5.1",
            "Ridge, least squares and descent have a risk ≳ σ²d/n for n ≳ d, and ≳ 1 − n/d + σ²n/d for d ≳ n.",
            _lower,
            published.linear_lower_bound.expr,
            flaw="slip",
            note="Heavy ridge has risk 1 whatever σ is. For bounded noise, the paper's case, the conclusion survives.",
        ),
        "The same bound, capped at 1: it needs σ²·min(d/n, n/d) ≲ 1.",
        sp.Min(published.linear_lower_bound.expr, 1, evaluate=False),
    ),
    Claim(
        "chen/sec5/beats-ridge",
        "Section 5",
        "For small s, preprocessed descent beats the best ridge.",
        _beats_ridge,
        1,
        -1,
        note="An illustration at one point. The figure `regimes` maps the rest.",
    ),
    Claim(
        "chen/fig2c",
        "Figure 2c",
        "Preprocessing also beats plain descent at d = 16 and s = 4, with Gaussian weights.",
        _figure,
        [(32, 0.1), (32, 0.8), (64, 0.1), (64, 0.8)],
        expected=INCONCLUSIVE,
        note="The paper gives neither n nor σ, and the answer depends on them. Rare diverging prompts decide "
        "the mean, so medians are compared.",
    ),
]
