"""A table and three plots compare sparse estimators. Steps and penalties are tuned on separate prompts."""

from collections.abc import Mapping
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd
import sympy as sp
from matplotlib.colors import LogNorm

from montecarlo import limits, tune
from reports.curves import heat_map, plot_curves
from reports.losses import attempted, exact
from reports.style import Plot, canvas
from theory.losses.estimators.ridge import best_penalty
from theory.models import grid as grids
from theory.models.description import plain
from theory.plumbing.progress import each
from theory.sparse import OLS, GradientDescent, Lasso, Ridge, SparseTask

_SETTING, _STEPS = sp.symbols("setting steps")
_N, _S = sp.symbols("n s", positive=True, integer=True)
_DOUBLING, _DECADES = [2**k for k in range(9)], [10.0**-k for k in range(7)]
_BASELINES = {"least squares": OLS(), "ridge": Ridge(_SETTING), "lasso": Lasso(_SETTING)}


def _tuned(
    models: Mapping[str, Any],
    task: SparseTask,
    grid: grids.Grid,
    levels: Mapping[sp.Symbol, Any],
    by: Literal["mean", "median"],
    prompts: int,
    seed: int,
) -> pd.DataFrame:
    """Tune each model at each point of the grid, over the `levels` of its symbols. A mean comes with any exact one."""
    rows = []
    for point, (name, family) in each(list(product(grids.points(grid, limits.GRID), models.items())), "rows", "tuning"):
        model, case = grids.placed(point, [family, task])
        own = {x: axis for x, axis in levels.items() if x in model.free_symbols}
        best = tune(model, case, own, by=by, prompts=prompts, seed=seed)
        row: dict[str, Any] = {key: plain(x) for key, x in point.items()} | {"estimator": name} | best.at
        if by == "mean":
            row["exact"] = attempted(exact, best.model, case)[0]
        rows.append(row | {x: getattr(best.estimate, x) for x in ("mean", "stderr", "median", "reliable", "diverged")})
    return pd.DataFrame(rows)


def table(prompts: int = 10_000, seed: int = 0) -> pd.DataFrame:
    models = _BASELINES | {
        "32 steps": GradientDescent(_SETTING, 32),
        "1 preproc.": GradientDescent(_SETTING, 1, preprocess=True),
        "32 preproc.": GradientDescent(_SETTING, 32, preprocess=True),
    }
    task = SparseTask(16, 4, _N, noise_std=0.4, weights="sign")
    levels = {_SETTING: [0.001, 0.003, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.5, 1]}
    frame = _tuned(models, task, {_N: (12, 16, 64)}, levels, "mean", prompts, seed)
    return frame[["n", "estimator", "setting", "exact", "mean", "stderr", "median", "reliable"]]


def descent(prompts: int = 2000, seed: int = 0) -> Plot:
    models = {name: GradientDescent(_SETTING, _STEPS, preprocess=name != "plain") for name in ("plain", "preprocessed")}
    grid: grids.Grid = {"noise_std": (0.1, 0.4, 0.8), _STEPS: _DOUBLING[:8]}
    data = _tuned(models, SparseTask(16, 4, 64), grid, {_SETTING: _DECADES}, "median", prompts, seed)
    return plot_curves("steps", ["estimator", "noise_std"], data, "median", ylabel="median excess risk")


def baselines(prompts: int = 5000, seed: int = 0) -> Plot:
    task = SparseTask(16, 4, _N, noise_std=0.1)
    data = _tuned(_BASELINES, task, {_N: range(2, 31, 2)}, {_SETTING: _DECADES[:5]}, "mean", prompts, seed)
    return plot_curves("n", ["estimator"], data, "mean", xscale="linear", ylim=(1e-3, 10), ylabel="mean excess risk")


def regimes(prompts: int = 500, seed: int = 0) -> Plot:
    task, share = SparseTask(32, _S, _N, noise_std=0.4, weights="sign"), sp.Symbol("share")
    models = {
        "preprocessed": GradientDescent(share * _S, _STEPS, preprocess=True),
        "ridge": Ridge(best_penalty(task)),
        "lasso": Lasso(_SETTING),
    }
    grid: grids.Grid = {_S: _DOUBLING[:6], _N: (16, 32, 64, 128, 256, 512, 2048)}
    levels = {share: 0.5 ** np.arange(5), _STEPS: _DOUBLING, _SETTING: np.geomspace(1e-4, 1, 17)}
    data = _tuned(models, task, grid, levels, "median", prompts, seed)
    risks = data.pivot(index="s", columns=["estimator", "n"], values="median")[::-1]
    with canvas(rows=2) as top:
        for ax, rival in zip(top.figure.axes, ("ridge", "lasso"), strict=True):
            label = f"median risk, preprocessed over {rival}"
            heat_map(ax, risks.preprocessed / risks[rival], label, cmap="RdBu_r", norm=LogNorm(1 / 30, 30))
    return Plot(top, data)
