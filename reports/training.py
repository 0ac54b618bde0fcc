"""This module holds training results as tables and figures.

`reports.experiments` gives the verdicts in their captions.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.colors import CenteredNorm

from reports.cells import FIELDS
from reports.curves import heat_map, plot_curves, settings
from reports.experiments import kept
from reports.experiments.cui import TABLE_1, TABLE_2
from reports.experiments.table import judge
from reports.style import Plot, canvas
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing import results
from theory.plumbing.results import Result

# Rows that differ in one of these lie on different curves.
_LABELS = ["model", "test", "recipe", "training", "basin", "noise_std", "examples", "layers", "width", "heads"]


def _over(x: str, y: str = "loss") -> Callable[[pd.DataFrame], Plot]:
    return partial(plot_curves, x, [name for name in _LABELS if name != x], y=y)


def _key_query(data: pd.DataFrame) -> Plot:
    with canvas() as ax:
        heat_map(ax, pd.DataFrame(data.matrix[0]), "first seed's key-query matrix", cmap="RdBu_r", norm=CenteredNorm())
    return Plot(ax, data)


def _shares(data: pd.DataFrame) -> Plot:
    table = pd.DataFrame(
        map(pd.Series, data.shares), index=settings(data, ["recipe", "noise_std", "layers", "width", "seed", "layer"])
    )
    with canvas() as ax:
        heat_map(ax, table, "each head's share, largest first", cmap="cividis", vmin=0, vmax=1)
    return Plot(ax, data)


PLOTS: dict[str, Callable[[pd.DataFrame], Plot]] = {
    **dict.fromkeys(["heads", "narrow", "medium", "wide", "noise", "correlated"], _over("heads")),
    "head-size": partial(plot_curves, "heads", []),
    "key-query": _key_query,
    **dict.fromkeys(["examples", "prior"], _over("examples")),
    "local": _over("local_std"),
    **dict.fromkeys(["risk", "dense"], _over("examples", "median")),
    **dict.fromkeys(["importance", "pattern", "construction", "decoder"], _shares),
    "clipping": _over("seed"),
    "pruning": _over("layer", "median"),
    "p-probing": _over("descent_steps", "median"),
}


def _published(row: dict[str, Any]) -> float | None:
    printed = TABLE_2.get((row["training"], row["local_std"])) if "training" in row else TABLE_1.get(row["width"])
    return (printed or {}).get(row["heads"])


def _data(result: Result) -> pd.DataFrame:
    frame = pd.DataFrame(result.rows)
    if result.experiment in ("heads", "narrow", "medium", "wide", "local"):
        frame["paper"] = pd.Series(map(_published, result.rows), dtype=float)
        frame["ours/paper"] = frame.loss / frame.paper
    return frame


def table(result: Result) -> pd.DataFrame:
    frame = _data(result).drop(columns=["matrix", "scores", "shares"], errors="ignore")
    frame.attrs["math"] = FIELDS
    return frame.convert_dtypes()  # a count stays whole, though a baseline has none


def figure(result: Result) -> Plot:
    return PLOTS[result.experiment](_data(result))


def budget(result: Result) -> str:
    return f"{result.settings['steps']:,} steps, {result.seconds:,.0f} seconds on {' and '.join(result.hardware)}"


def caption(result: Result) -> str:
    opening = " ".join(
        f"{x.verdict.capitalize()}: {x.finding.paper}, {x.finding.statement}" for x in judge([result]) if x.seeds
    )
    return f"{opening or 'Further evidence, and no verdict.'} Ours: {budget(result)}, by `{result.command}`"


def best() -> dict[str, Result]:
    """Give each experiment's kept result, by the name of its table and figure."""
    return {f"train-{name}": result for name, result in kept.results().items()}


def built(build: Callable[[Result], Any], name: str) -> tuple[Any, str]:
    """Build the table or the figure of a kept result or of a file, and its caption."""
    result = best().get(name) or results.read(Path(name))
    values.choice(f"the experiment in {name}", result.experiment, PLOTS)
    try:
        return build(result), caption(result)
    except (KeyError, TypeError, AttributeError, IndexError, ValueError):  # a file may hold anything in any place
        raise BadInput(f"{name} is damaged: it lacks settings or columns of {result.experiment}") from None
