"""This module holds the built-in tables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import sympy as sp

from reports import sparse
from reports.experiments import table as findings
from reports.losses import loss_table
from reports.optimal import MAX_POINTS, optimal_table
from theory import AnyTask, Attention, Head, Predictor, Task, expand, published, single_head, two_head
from theory.inputs import documents
from theory.inputs.setting import with_explicit_matrices
from theory.models import grid as grids
from theory.models.description import symbols_of
from theory.plumbing.progress import each
from theory.published import local, prior_mean, prior_scale
from theory.symbols import D, c, d, v

_ONE, _TWO, _LINEAR = single_head(v), two_head(c, v), Attention([Head(1, 1)], activation="linear")
_PLAIN, _NOISY, _LOCAL = Task(d, D), Task(d, D, noise_std=published.noise), Task(d, D, local_std=local)
_A = sp.Symbol("a", real=True)
_MODELS = {"one head": _ONE, "two heads": _TWO}
_SETTINGS = {
    "one head": (_ONE, _PLAIN),
    "two heads": (_TWO, _PLAIN),
    "noise": (_ONE, _NOISY),
    "prior": (_ONE, Task(d, D, prior_mean=prior_mean, prior_scale=prior_scale)),
    "local": (Attention([Head(_A, 1 / (1 + local**2 * _A))]), _LOCAL),
    "shift": (_ONE, _LOCAL),
    "linear": (_LINEAR, _NOISY),
}
_VALUES = {"d": 5, "D": [20, 1000], "v": 3, "a": 0}  # any other symbol is 1/2
_DIMENSIONS = (5, 10, 20)


def _setting(file: Path, flags: dict[str, Any]) -> tuple[Predictor, AnyTask, dict[str, Any]]:
    """As for `iclverify optimum`, a symbol of the model is free unless the file's grid gives it one value."""
    document = with_explicit_matrices(documents.read(file, flags=dict.fromkeys(flags, "")), flags)
    model, task, grid = document.model, document.task, dict(document.grid)
    for name in symbols_of(model).keys() - symbols_of(task).keys():
        if name in grid and (name in document.matrices or len(grids.points({name: grid[name]}, MAX_POINTS)) > 1):
            del grid[name]
    for name, axis in flags.items():
        field = getattr(task, name, None)
        grid[field.name if isinstance(field, sp.Symbol) else name] = axis
    return model, task, ({"d": _DIMENSIONS} if "d" in symbols_of(task) else {}) | grid


def optimal(
    dims: Sequence[Any] | None = None,
    noise: Sequence[Any] | None = None,
    prior: Sequence[Any] | None = None,
    examples: int | None = None,
    model: Path | None = None,
    hessian: bool = False,
) -> pd.DataFrame:
    given = {"d": dims, "noise_std": noise, "prior_mean": prior}
    flags = {name: axis for name, axis in given.items() if axis is not None}
    if model is not None:
        own, task, grid = _setting(model, flags)
        sizes = {} if examples is None else {"D" if task.includes_noise else "n": examples}
        return optimal_table(own, task, grid | sizes, hessian=hessian)
    grid = {"d": _DIMENSIONS, "noise_std": (0,), "prior_mean": (0,)} | flags
    frame = optimal_table(_MODELS, _PLAIN, grid, hessian=hessian)
    frame["floor"] = [
        float(expand(*grids.placed(point, [_LINEAR, _PLAIN])).coefficient) for point in grids.points(grid, MAX_POINTS)
    ]
    frame.attrs["caption"] += " The floor holds for any number of unbiased isotropic heads."
    if examples is not None:
        finite = optimal_table({f"{name}, D = {examples}": x for name, x in _MODELS.items()}, Task(d, examples), grid)
        frame[finite.columns] = finite
        frame.attrs["caption"] += f" The columns for D = {examples} minimise the exact loss there."
    return frame


def formulas() -> pd.DataFrame:
    rows = []
    for name, pair in _SETTINGS.items():
        loss = expand(*pair)
        conditions = loss.conditions if loss.conditions != sp.true else None
        formula = loss._formula
        rows.append({"setting": name, "loss": formula, "conditions": conditions, "written": str(formula)})
    frame = pd.DataFrame(rows)
    frame.attrs["hidden"] = ["written"]
    return frame


def agreement(prompts: int = 200_000, seed: int = 0) -> pd.DataFrame:
    tables = []
    for name, pair in each((_SETTINGS | {"v = 1.5": (single_head(1.5), _PLAIN)}).items(), "settings", ""):
        grid = {x: _VALUES.get(x, 0.5) for x in symbols_of(*pair)}
        tables.append(loss_table(*pair, grid, prompts=prompts, seed=seed).assign(setting=name))
    frame = pd.concat(tables, ignore_index=True)[["setting", "D", "formula", "exact", "simulated", "stderr"]]
    frame["z"] = ((frame.simulated - frame.exact) / frame.stderr).round(1)
    frame["exact/formula"] = frame.exact / frame.formula
    return frame


# Each has a function, whose arguments are its options, and a caption for a frame that has none in its `attrs`.
TABLES: dict[str, tuple[Callable[..., pd.DataFrame], str]] = {
    "optimal": (optimal, "The best parameters."),
    "formulas": (formulas, "The derived loss, up to o(1/D). Unless a row says otherwise it is of one head."),
    "agreement": (
        agreement,
        "The settings of the derived formulas by three routes, at d = 5, v = 3 and a = 0, and with 0.5 for any other "
        "symbol. z is the simulation's distance from the exact loss, in standard errors.",
    ),
    "experiments": (findings.experiments, findings.CAPTION),
    "sparse": (
        sparse.table,
        "Excess risk at d = 16, s = 4 and σ = 0.4, with weights ±1/2. The setting is the penalty or the step size, "
        "tuned on separate prompts.",
    ),
}
