"""Lu et al. derive the loss of a linear layer after finitely many prompts, as all sizes grow together."""

import math
from dataclasses import replace
from functools import partial

import sympy as sp

from checks import measure
from checks.budget import Share, Trial
from checks.claim import Claim, Paper
from checks.judge import Kind
from checks.kinds.measured import extrapolates
from montecarlo import Estimate, pretrained
from theory import Model, Task
from theory.symbols import D, X, d, x_q, y

ALPHA, KAPPA, RHO = 2, 2, 0.1  # D/d, the pool's size over d, and the variance of the noise
_RESOLUTION = 0.25  # of the loss
_FEWEST = 32  # runs; `pretrained` gives no error bar for far fewer

# Their layer, for features of variance 1. The vector g is the column that multiplies the labels' mean square.
_G, _g = sp.MatrixSymbol("G", d, d), sp.MatrixSymbol("g", d, 1)
_LAYER = Model(x_q.T * (_G * X.T * y + _g * y.T * y / sp.sqrt(d)) / D)


def _stieltjes(x: float, kappa: float) -> float:
    shifted = x + 1 - 1 / kappa
    return 2 / (shifted + math.sqrt(shifted**2 + 4 * x / kappa))


def limit(tau: float) -> float:
    """Give their limit of the loss after τd² prompts. It is infinite at τ = 1."""
    x = (1 + RHO) / ALPHA
    if tau < 1:
        mu = x * _stieltjes(x, KAPPA / tau)
        return tau * (1 + x) / (1 - tau) * (1 - tau * (1 - mu) ** 2 - (x - RHO) * mu / x) - 2 * tau * (1 - mu) + 1 + RHO
    m, excess = _stieltjes(x, KAPPA), tau - 1
    k = 1 / (1 - KAPPA * m**2 / (KAPPA + m) ** 2)
    variance = (1 + RHO) * m * x + RHO * m + (3 - 2 * tau) * m * x**2 - (1 + x) * (x * m) ** 2
    return k * (1 + x) * (x * m) ** 2 + x + RHO + (variance / excess if excess else math.inf)


def simulated(tau: float, size: int, runs: int, seed: int) -> Estimate:
    """Fit their layer at d = `size`, and test it on fresh weights."""
    task = Task(size, ALPHA * size, noise_std=math.sqrt(RHO))
    return pretrained(_LAYER, task, round(tau * size**2), KAPPA * size, runs=runs, seed=seed)


def _reciprocal(tau: float, runs: dict[int, int], size: int, trial: Trial) -> measure.Figure:
    """The loss bends upwards at small sizes, where its fit has heavy tails. Its reciprocal is nearly linear in 1/d."""
    loss = measure.until_reliable(
        lambda n: trial.remembering(simulated, tau, size, max(n, _FEWEST), trial.seed), runs[size], trial
    )
    return replace(loss, value=1 / loss.value, error=loss.error / loss.value**2)


def _tends_to_limit(tau: float, runs: dict[int, int]) -> Kind:
    """`runs` has the most at each size. A quarter of them usually decides."""
    sizes = list(runs)
    scope = f"τ = {tau:g}, α = {ALPHA}, κ = {KAPPA} and ρ = {RHO}, from d = {sizes[0]} to {sizes[-1]}"
    at = partial(_reciprocal, tau, runs)
    return extrapolates("1/loss", at, 1 / limit(tau), scope, sizes, _RESOLUTION / (1 + _RESOLUTION))


_SETTING = (
    "One linear layer is fitted by least squares on τd² prompts of length αd, from a pool of κd weight vectors, with "
    "noise of variance ρ. As d grows, its loss on fresh weights tends to their formula for"
)

PAPER = Paper(
    "Asymptotic theory of in-context learning by linear attention",
    [
        Claim(
            f"lu/result1/{name}",
            "Result 1",
            f"{_SETTING} τ {'<' if tau < 1 else '>'} 1.",
            [_tends_to_limit(tau, runs)],
            note=f"Small sizes are far from the limit, so this test resolves only an error of {_RESOLUTION:.0%}.",
        )
        for name, tau, runs in [("few", 0.5, {8: 480, 16: 640, 32: 160}), ("many", 3, {6: 120, 12: 200, 24: 64})]
    ],
    authors="Lu et al.",
    version="We did not read the paper, arXiv 2405.11751. The formula, its name and the layer are from the authors' "
    "code: Linear/Fig1_Linear_Double_Descent/common.py in Pehlevan-Group/icl-asymptotic on GitHub, at commit 40ef19c. "
    "That code gives all weight vectors one length, and ours are Gaussian.",
    share=Share(5e-5, 4),
)
