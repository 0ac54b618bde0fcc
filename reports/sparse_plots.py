"""This module draws plots of sparse estimators. Steps and penalties are tuned on separate prompts."""

from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd
import sympy as sp
from matplotlib.colors import LogNorm

from montecarlo import tune
from reports.curves import heat_map, plot_curves
from reports.style import Plot, panels
from theory.losses.estimators.ridge import best_penalty
from theory.sparse import OLS, GradientDescent, Lasso, Ridge, SparseTask

_SETTING, _STEPS = sp.symbols("setting steps")
_DOUBLING = [2**k for k in range(9)]


def _tuned(
    model: Any, task: SparseTask, grid: dict[Any, Any], by: Literal["mean", "median"], prompts: int, seed: int
) -> dict[str, Any]:
    own = {name: axis for name, axis in grid.items() if name in model.free_symbols}
    best = tune(model, task, own, by=by, prompts=prompts, seed=seed)
    return best.at | {
        name: getattr(best.estimate, name) for name in ("mean", "stderr", "reliable", "median", "diverged")
    }


def descent(prompts: int = 2000, seed: int = 0) -> Plot:
    grid, rows = {_SETTING: [10.0**-k for k in range(7)]}, []
    for std, preprocess, steps in product((0.1, 0.4, 0.8), (False, True), _DOUBLING[:-1]):
        model, task = GradientDescent(_SETTING, steps, preprocess=preprocess), SparseTask(16, 4, 64, noise_std=std)
        labels = {"noise_std": std, "preprocess": preprocess, "steps": steps}
        rows.append(labels | _tuned(model, task, grid, "median", prompts, seed))
    data = pd.DataFrame(rows)
    data["descent"] = np.where(data.preprocess, "preprocessed", "plain")
    return plot_curves("steps", ["descent", "noise_std"], data, "median", ylabel="median excess risk")


def baselines(prompts: int = 5000, seed: int = 0) -> Plot:
    models = {"least squares": OLS(), "ridge": Ridge(_SETTING), "lasso": Lasso(_SETTING)}
    grid = {_SETTING: [10.0**-k for k in range(5)]}
    data = pd.DataFrame(
        {"estimator": name, "n": n} | _tuned(model, SparseTask(16, 4, n, noise_std=0.1), grid, "mean", prompts, seed)
        for name, model in models.items()
        for n in range(2, 31, 2)
    )
    return plot_curves("n", ["estimator"], data, "mean", xscale="linear", ylabel="mean excess risk")


def regimes(prompts: int = 500, seed: int = 0) -> Plot:
    d, rows = 32, []
    for s, n in product(_DOUBLING[:6], (16, 32, 64, 128, 256, 512, 2048)):
        task = SparseTask(d, s, n, noise_std=0.4, weights="sign")
        steps = {_SETTING: [s / x for x in _DOUBLING[:5]], _STEPS: _DOUBLING}
        cases: dict[str, tuple[Any, Any]] = {
            "preprocessed": (GradientDescent(_SETTING, _STEPS, preprocess=True), steps),
            "ridge": (Ridge(best_penalty(task)), {}),
            "lasso": (Lasso(_SETTING), {_SETTING: np.geomspace(1e-4, 1, 17)}),
        }
        risks = {name: _tuned(x, task, grid, "median", prompts, seed)["median"] for name, (x, grid) in cases.items()}
        rows.append({"n": n, "s/d": s / d} | risks)
    data = pd.DataFrame(rows)
    table = data.pivot(index="s/d", columns="n")[::-1]
    with panels(2, 2.1) as axes:
        for ax, rival in zip(axes, ("ridge", "lasso"), strict=True):
            label = f"median risk over that of {rival}"
            heat_map(ax, table.preprocessed / table[rival], label, cmap="RdBu_r", norm=LogNorm(1 / 30, 30))
    return Plot(axes[0], data)
