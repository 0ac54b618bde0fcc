"""This module holds training results as tables and figures.

`reports.experiments` gives the verdicts in their captions.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reports.cells import FIELDS
from reports.curves import plot_curves
from reports.experiments import kept
from reports.experiments.cui import TABLE_1, TABLE_2
from reports.experiments.table import judge
from reports.style import Plot
from reports.training_plots import key_query, shares, tails
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing import results
from theory.plumbing.results import Result

_STACK = ["model", "noise_std", "layers", "width", "heads"]
_COUNTS = ["layers", "width", "heads", "seed"]
_MEASURES = ["loss", "stderr", "median", "diverged"]


_BY_HEADS = partial(plot_curves, "heads", ["noise_std", "width", "examples"])
_BY_LENGTH = partial(plot_curves, "examples", ["test", "width", "heads"])
_RISKS = partial(plot_curves, "examples", _STACK, y="median")
PLOTS: dict[str, Callable[[pd.DataFrame], Plot]] = {
    "heads": _BY_HEADS,
    "narrow": _BY_HEADS,
    "wide": _BY_HEADS,
    "head-size": partial(plot_curves, "heads", []),
    "key-query": key_query,
    "examples": _BY_LENGTH,
    "prior": _BY_LENGTH,
    "noise": _BY_HEADS,
    "correlated": _BY_HEADS,
    "local": partial(plot_curves, "local_std", ["training", "width", "heads", "basin"]),
    "risk": _RISKS,
    "importance": shares,
    "pattern": shares,
    "construction": shares,
    "clipping": tails,
    "pruning": partial(plot_curves, "layer", _STACK, y="median"),
    "p-probing": partial(plot_curves, "descent_steps", _STACK, y="median"),
    "dense": _RISKS,
    "decoder": shares,
}


def _published(row: dict[str, Any]) -> float:
    printed = TABLE_2.get((row["training"], row["local_std"])) if "training" in row else TABLE_1.get(row["width"])
    return (printed or {}).get(row["heads"], np.nan)


def _data(result: Result) -> pd.DataFrame:
    frame = pd.DataFrame(result.rows)
    frame = frame[sorted(frame, key=lambda name: name in _MEASURES)]  # a label that some rows lack would stand last
    if result.experiment in ("heads", "narrow", "wide", "local"):
        frame["paper"] = [_published(row) for row in result.rows]
        frame["ours/paper"] = frame.loss / frame.paper
    return frame


def table(result: Result) -> pd.DataFrame:
    frame = _data(result).drop(columns=["matrix", "scores", "shares"], errors="ignore")
    frame = frame.astype({name: "Int64" for name in _COUNTS if name in frame})  # which a baseline's row lacks
    frame.attrs["math"] = FIELDS
    return frame


def figure(result: Result) -> Plot:
    return PLOTS[result.experiment](_data(result))


def budget(result: Result) -> str:
    seeds = len({row["seed"] for row in result.rows if "seed" in row})
    runs = f"{result.settings['steps']:,} steps" + (f", {seeds} seeds" if seeds > 1 else "")
    return f"{runs}, {result.seconds:,.0f} seconds on {' and '.join(result.hardware)}"


def caption(result: Result) -> str:
    opening = " ".join(
        f"{x.verdict.capitalize() if x.seeds else 'Further evidence, and no verdict'}: "
        f"{x.finding.paper}, {x.finding.statement}"
        for x in judge([result])
        if x.seeds or x.variants
    )
    return f"{opening or 'These runs decide no finding of the papers.'} Ours: {budget(result)}, by `{result.command}`"


def best() -> dict[str, Result]:
    """Give each experiment's kept result, by the name of its table and figure."""
    found = kept.results()
    return {f"train-{name}": found[name] for name in PLOTS if name in found}


def built(build: Callable[[Result], Any], name: str) -> tuple[Any, str]:
    """Build the table or the figure of a kept result or of a file, and its caption."""
    result = best().get(name) or results.read(Path(name))
    values.choice(f"the experiment in {name}", result.experiment, PLOTS)
    try:
        return build(result), caption(result)
    except (KeyError, TypeError, AttributeError, IndexError, ValueError):  # a file may hold anything in any place
        raise BadInput(f"{name} is damaged: it lacks settings or columns of {result.experiment}") from None
