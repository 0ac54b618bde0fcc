"""This module holds the closed-form risks that this project adds to Chen et al."""

from functools import cache

import sympy as sp

from checks.claim import Claim
from checks.judge import Kind
from checks.kinds.beats import Beats
from checks.kinds.measured import extrapolates, rounds_to, simulates_to
from checks.measure import simulated
from checks.verdicts import Route
from theory import optimize
from theory.sparse import OLS, GradientDescent, Ridge, SparseTask, ridge_limit

_SOURCE = "this project"
_SIGNS = SparseTask(16, 4, 32, noise_std=0.4, weights="sign")
_RIDGE, _FREE = Ridge(0.3), sp.Symbol("x", positive=True)


def _least_squares(d: int, s: int, n: int) -> Kind:
    """Claim the risk of least squares, for Gaussian weights with E‖w‖² = s."""
    noise = 0.5
    risk = noise**2 * d / (n - d - 1) if n > d else s * (1 - n / d) + noise**2 * n / (d - n - 1)
    return simulates_to(OLS(), SparseTask(d, s, n, noise_std=noise), "auto", claimed=risk, whole=True)


def _proportional(d: int) -> SparseTask:
    return SparseTask(d, 1, d * 3 // 4, noise_std=0.5, weights="sign")


def _is_best(
    what: str, model: Ridge | GradientDescent, claimed: str, method: str | None, prompts: int = 10_000
) -> list[Kind]:
    task, best = _SIGNS.subs(d=8), float(claimed)
    derived = cache(lambda: float(optimize(model, task).at["x"]))
    return [
        *(
            Beats(model.subs(x=best), model.subs(x=best * side), task, method=method, prompts=prompts)
            for side in (0.85, 1.15)
        ),
        rounds_to(what, derived, claimed, "d = 8, s = 4, n = 32, σ = 0.4", route=Route.SEARCH),
    ]


CLAIMS = [
    Claim(
        "iclverify/sparse/least-squares",
        _SOURCE,
        "For Σ = I, least squares has the mean risk σ²d/(n − d − 1) for n ≥ d + 2, and "
        "E‖w‖²·(1 − n/d) + σ²n/(d − n − 1) for d ≥ n + 2.",
        [_least_squares(8, 2, 24), _least_squares(16, 4, 6)],
        scope="Gaussian weights and σ = 0.5, at (d, s, n) = (8, 2, 24) and (16, 4, 6)",
    ),
    Claim(
        "iclverify/sparse/descent",
        _SOURCE,
        "For Σ = I, the mean risk of plain descent after t steps is the polynomial in η that `exact_loss` derives "
        "from the Wishart trace moments.",
        [
            simulates_to(GradientDescent(0.3, 1), SparseTask(16, 4, 12, noise_std=0.5), "auto", whole=True),
            simulates_to(GradientDescent(0.2, 6), _SIGNS, "auto", whole=True),
        ],
        scope="d = 16 and s = 4, at (n, σ, η, t) = (12, 0.5, 0.3, 1) and (32, 0.4, 0.2, 6)",
    ),
    Claim(
        "iclverify/sparse/preprocessed-step",
        _SOURCE,
        "One step of preprocessed descent gives ŵ_j = η·r̂_j³. For Σ = I its mean risk is what `exact_loss` derives "
        "from six cumulants of r̂_j.",
        [
            simulates_to(GradientDescent(1, 1, preprocess=True), _SIGNS, "auto", whole=True),
            simulates_to(
                GradientDescent(0.02, 1, preprocess=True), SparseTask(6, 3, 64, noise_std=0.4), "auto", whole=True
            ),
        ],
        scope="σ = 0.4, at (d, s, n, η) = (16, 4, 32, 1) with weights ±1/√s, and (6, 3, 64, 0.02) with Gaussian ones",
    ),
    Claim(
        "iclverify/sparse/ridge-limit",
        _SOURCE,
        "For Σ = I, ridge's mean risk tends to the Marchenko–Pastur limit of `ridge_limit` as n and d grow together.",
        [
            extrapolates(
                "the risk as d grows",
                lambda d, trial: simulated([_RIDGE], _proportional(d), trial, 800_000 // d),
                lambda: float(ridge_limit(_RIDGE, _proportional(4))),
                "λ = 0.3, n = 3d/4, s = 1 and σ = 0.5; the limit to 5%",
                sizes=(4, 8, 16, 32),
                resolution=0.05,
            )
        ],
    ),
    Claim(
        "iclverify/sparse/best-settings",
        _SOURCE,
        "The settings that `optimize` derives beat those 15% to either side: in simulation, ridge's λ = 0.0400 and "
        "η = 0.755 for two plain steps, and by the exact loss, η = 0.995 for one preprocessed step.",
        [
            *_is_best("the best penalty", Ridge(_FREE), "0.0400", "auto", 40_000),
            *_is_best("the best η for two plain steps", GradientDescent(_FREE, 2), "0.755", "direct"),
            *_is_best(
                "the best η for one preprocessed step", GradientDescent(_FREE, 1, preprocess=True), "0.995", None
            ),
        ],
        scope="d = 8, s = 4, n = 32 and σ = 0.4, with weights ±1/√s",
        note="A preprocessed step has rare large losses, which leave so small a difference in doubt in a simulation.",
    ),
]
