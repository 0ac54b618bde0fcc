"""This module draws plots of sparse estimators. Steps and penalties are tuned on separate prompts."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import sympy as sp
from matplotlib import colors
from matplotlib.lines import Line2D

from montecarlo import tune
from reports.style import Plot, canvas, legend_below, looks, panels
from theory.losses.estimators.risks import best_penalty
from theory.sparse import OLS, GradientDescent, Lasso, Ridge, SparseTask

_SETTING, _STEPS = sp.symbols("setting steps")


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
    for std in (0.1, 0.4, 0.8):
        for preprocess in (False, True):
            for steps in (2**k for k in range(8)):
                model, task = (
                    GradientDescent(_SETTING, steps, preprocess=preprocess),
                    SparseTask(16, 4, 64, noise_std=std),
                )
                labels = {"noise_std": std, "preprocess": preprocess, "steps": steps}
                rows.append(labels | _tuned(model, task, grid, "median", prompts, seed))
    data, handles = pd.DataFrame(rows), []
    with canvas() as ax:
        for (std, curves), look in zip(data.groupby("noise_std"), looks(), strict=False):
            for preprocess, curve in curves.groupby("preprocess"):
                ax.plot(curve.steps, curve["median"], linestyle="-" if preprocess else "--", **look)
            handles.append(Line2D([], [], label=f"$\\sigma$ = {std}", **look))
        lines: dict[str, Any] = {"preprocessed": "-", "plain": "--"}
        handles += [Line2D([], [], color="0.3", linestyle=x, label=name) for name, x in lines.items()]
        ax.set(xscale="log", yscale="log", xlabel="steps", ylabel="median excess risk")
        legend_below(ax, handles=handles)
    return Plot(ax, data)


def baselines(prompts: int = 5000, seed: int = 0) -> Plot:
    models = {"least squares": OLS(), "ridge": Ridge(_SETTING), "lasso": Lasso(_SETTING)}
    grid = {_SETTING: [10.0**-k for k in range(5)]}
    data = pd.DataFrame(
        {"estimator": name, "n": n} | _tuned(model, SparseTask(16, 4, n, noise_std=0.1), grid, "mean", prompts, seed)
        for name, model in models.items()
        for n in range(2, 31, 2)
    )
    with canvas() as ax:
        for (name, curve), look in zip(data.groupby("estimator", sort=False), looks(), strict=False):
            ax.plot(curve.n, curve["mean"], markerfacecolor="white", **look)
            ax.plot([], [], label=name, **look)
            sure = curve[curve.reliable]
            ax.errorbar(sure.n, sure["mean"], 1.96 * sure.stderr, linestyle="", **look)
        if not data.reliable.all():
            ax.plot([], [], "o", color="0.3", markerfacecolor="white", label="error bar unreliable")
        ax.set(yscale="log", xlabel="$n$", ylabel="mean excess risk", ylim=(None, 10))
        legend_below(ax, 2)
    return Plot(ax, data)


def regimes(prompts: int = 500, seed: int = 0) -> Plot:
    d, rows = 32, []
    for s in (1, 2, 4, 8, 16, 32):
        for n in (16, 32, 64, 128, 256, 512, 2048):
            task = SparseTask(d, s, n, noise_std=0.4, weights="sign")
            steps = {_SETTING: [s * 2.0**-k for k in range(5)], _STEPS: [2**k for k in range(9)]}
            cases: dict[str, tuple[Any, dict[Any, Any]]] = {
                "preprocessed": (GradientDescent(_SETTING, _STEPS, preprocess=True), steps),
                "ridge": (Ridge(best_penalty(task)), {}),
                "lasso": (Lasso(_SETTING), {_SETTING: np.geomspace(1e-4, 1, 17)}),
            }
            risks = {
                name: _tuned(model, task, grid, "median", prompts, seed)["median"]
                for name, (model, grid) in cases.items()
            }
            rows.append({"n": n, "s/d": s / d} | risks)
    data = pd.DataFrame(rows)
    with panels(2, 2.1) as axes:
        for ax, rival in zip(axes, ("ridge", "lasso"), strict=True):
            table = data.assign(ratio=data.preprocessed / data[rival]).pivot(index="s/d", columns="n", values="ratio")
            ax.imshow(table, origin="lower", aspect="auto", cmap="RdBu_r", norm=colors.LogNorm(1 / 30, 30))
            for (i, j), ratio in np.ndenumerate(table.to_numpy()):
                colour = "black" if 1 / 6 < ratio < 6 else "white"
                ax.text(j, i, f"{ratio:.2g}", ha="center", va="center", color=colour, fontsize=7)
            ax.set_xticks(range(table.shape[1]), table.columns)
            ax.set_yticks(range(len(table)), [str(sp.Rational(x)) for x in table.index])
            ax.set(xlabel="$n$", ylabel="$s/d$", title=f"median risk: preprocessed descent over {rival}")
    return Plot(axes[0], data)
