"""Sections 5 and 6 make the comparisons that the bounds are meant to explain."""

import math
from dataclasses import replace

import sympy as sp

from checks.budget import Trial
from checks.claim import Claim
from checks.judge import Kind
from checks.kinds.beats import Beats
from checks.kinds.measured import OneOf, negative, quantile
from checks.measure import Figure
from checks.papers.chen.draws import risks
from checks.papers.chen.settings import LOG, SIGNS, Bound, Setting
from checks.papers.chen.theorems import (
    ALL_SPARSITIES,
    D_SIZES,
    MANY,
    N_SIZES,
    SPARSE_NEEDS,
    preprocessed_risks,
    steps_of_proof,
)
from checks.verdicts import INCONCLUSIVE
from montecarlo import tune
from theory.models.values import Array
from theory.published import n
from theory.sparse import GradientDescent, Lasso, Ridge, SparseTask
from theory.symbols import d


def _beats_ridge(dimension: int, sparsity: int, examples: int) -> Beats:
    """The best penalty is σ²d/n."""
    noise = sp.Rational(2, 5)
    task = SparseTask(dimension, sparsity, examples, noise_std=noise, weights="sign")
    rival = Ridge(noise**2 * dimension / examples)
    return Beats(GradientDescent(1, 32, preprocess=True), rival, task, method="auto", prompts=2000)


def _times_lasso(at: Setting, seed: int) -> Array:
    lasso = Lasso(at.sigma * math.sqrt(math.log(at.d / at.s + 1) / at.n))
    ours = preprocessed_risks(at, seed)
    return ours / risks(lasso, at.task, seed, len(ours))


def _preprocessing_wins(examples: int, sigma: float) -> Kind:
    def median(trial: Trial, preprocess: bool) -> Figure:
        step, task = sp.Symbol("step", positive=True), SparseTask(16, 4, examples, noise_std=sigma)
        model, grid = GradientDescent(step, 64, preprocess=preprocess), {step: [10.0**-k for k in range(7)]}
        tuned = tune(model, task, grid, by="median", prompts=500, seed=trial.seed).model
        return quantile(risks(tuned, task, (trial.seed + 1) % 2**64, 10_000), 0.5, trial)

    what = "the median risk with preprocessing less that without"
    return negative(what, lambda trial: [median(trial, x) for x in (True, False)], f"n = {examples}, σ = {sigma}")


_lasso = Bound("the risk over lasso's", _times_lasso, LOG, SPARSE_NEEDS & (n >= d), steps_of_proof)

CLAIMS = [
    Claim(
        "chen/sec5/beats-ridge",
        "Section 5",
        "For Σ = I, weights ±1/√s, and s small beside d and n, preprocessed descent has a lower mean risk than ridge "
        "with its best penalty.",
        [_beats_ridge(64, 4, 512), _beats_ridge(32, 2, 2**20)],
        note="No linear estimator beats the best ridge, so least squares and plain descent lose too. "
        "The figure `regimes` maps more sizes.",
        scope="σ = 0.4, η = 1, t = 32, at (d, s, n) = (64, 4, 512) and (32, 2, 2²⁰)",
    ),
    Claim(
        "chen/sec5/lasso",
        "Section 5",
        "In the setting of Theorem 5.1 and for d ≲ n, the risk of preprocessed descent is within logarithmic factors "
        "of lasso's.",
        [
            _lasso.along("n", N_SIZES, MANY),
            _lasso.along("d", D_SIZES, MANY, tighter=1.25),
            _lasso.along("s", (2, 8, 16), ALL_SPARSITIES, tighter=1.25),
            _lasso.along("σ", (1, 0.1, 0.01), MANY),
            replace(_lasso, where=n >= d).along("d", (8, 16, 48), Setting(8, 2, 64, 0.4), n_power=1, tighter=3),
        ],
        note="We allow one factor log(d/δ), and compare the two risks prompt by prompt. "
        "The theorem's bound alone would need ds ≲ n.",
        scope=f"{SIGNS}, lasso's λ = σ√(log(1 + d/s)/n); n from 2²⁰ to 2³⁰, d from 4 to 64, s from 2 to 16, "
        "σ from 0.01 to 1; also n = 8d for d from 8 to 48, which is below the theorem's n",
    ),
    Claim(
        "chen/fig2c",
        "Figure 2c",
        "At d = 16 and s = 4, with Gaussian weights and a tuned η, preprocessed descent reaches a lower risk than "
        "plain descent.",
        [OneOf([_preprocessing_wins(size, sigma) for size in (32, 64) for sigma in (0.1, 0.8)])],
        expected=INCONCLUSIVE,
        scope="d = 16, s = 4, 64 steps, and η tuned over the powers of ten from 1 to 10⁻⁶",
        note="The text gives neither n nor σ, and the answer depends on them. Rare diverging prompts decide "
        "the mean, so we tune and compare medians.",
    ),
]
