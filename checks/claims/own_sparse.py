"""The closed-form risks that this project adds to Chen et al."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import sympy as sp

from checks.claim import OFF, Claim
from checks.judges.routes import exact_loss, simulate
from checks.judges.statistical import better, extrapolates, own_seed, simulation
from checks.verdicts import Evidence
from theory import optimize
from theory.sparse import OLS, GradientDescent, Ridge, SparseTask, ridge_limit

_SOURCE = "this project"
_SIGNS = SparseTask(16, 4, 32, noise_std=0.4, weights="sign")


def _risks(cases: list[tuple[Any, SparseTask]], factor: sp.Expr, seed: int) -> Iterator[Evidence]:
    for model, task in cases:
        yield simulation(model, task, seed, "auto", claimed=float(factor) * float(exact_loss(model, task)))


def _ridge_limit(factor: sp.Expr, seed: int) -> Iterator[Evidence]:
    sizes, model = (4, 8, 16, 32), Ridge(0.3)
    tasks = [SparseTask(size, 1, size * 3 // 4, noise_std=0.5, weights="sign") for size in sizes]
    estimates = [simulate(model, task, 4_000_000 // int(task.d), own_seed(seed, int(task.d))) for task in tasks]
    claimed = float(factor * ridge_limit(model, tasks[0]))
    yield extrapolates("the risk", sizes, estimates, claimed, "penalty=0.3, n=3d/4, σ=0.5", resolution=0.05)


def _best_settings(factor: float, seed: int) -> Iterator[Evidence]:
    x, task = sp.Symbol("x", positive=True), _SIGNS.subs(d=8)
    for model in (Ridge(x), GradientDescent(x, 2), GradientDescent(x, 1, preprocess=True)):
        best = factor * float(optimize(model, task).at["x"])
        for side in (0.85, 1.15):
            yield better(model.subs(x=best), model.subs(x=best * side), task, seed, 80_000, "auto")


def _closed_form(name: str, statement: str, *cases: tuple[Any, SparseTask]) -> Claim:
    return Claim(f"iclverify/sparse/{name}", _SOURCE, statement, partial(_risks, list(cases)), sp.S.One, OFF)


CLAIMS = [
    _closed_form(
        "least-squares",
        "Least squares has the risk σ²d/(n − d − 1) for n ≥ d + 2, and ‖w‖²(1 − n/d) + σ²n/(d − n − 1) for d ≥ n + 2.",
        (OLS(), SparseTask(8, 2, 24, noise_std=0.5)),
        (OLS(), SparseTask(16, 4, 6, noise_std=0.5)),
    ),
    _closed_form(
        "descent",
        "Descent's risk after any fixed number of steps follows from the Wishart trace moments.",
        (GradientDescent(0.3, 1), SparseTask(16, 4, 12, noise_std=0.5)),
        (GradientDescent(0.2, 6), _SIGNS),
    ),
    _closed_form(
        "preprocessed-step",
        "One preprocessed step gives η·r̂³, whose risk follows from six cumulants.",
        (GradientDescent(1, 1, preprocess=True), _SIGNS),
        (GradientDescent(0.02, 1, preprocess=True), SparseTask(6, 3, 64, noise_std=0.4)),
    ),
    Claim(
        "iclverify/sparse/ridge-limit",
        _SOURCE,
        "Ridge's risk tends to its Marchenko–Pastur limit as n and d grow together.",
        _ridge_limit,
        sp.S.One,
        OFF**3,
    ),
    Claim(
        "iclverify/sparse/best-settings",
        _SOURCE,
        "The derived best penalty and step sizes beat values 15% to either side.",
        _best_settings,
        1,
        1.25,
    ),
]
