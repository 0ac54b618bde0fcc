"""Training results as tables and figures. `reports.experiments` gives the verdicts in their captions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reports.experiments import kept
from reports.experiments.cui import TABLE_1, TABLE_2
from reports.experiments.table import findings_of
from reports.style import Plot
from reports.training_plots import key_query, lines, shares, tails
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing import results
from theory.plumbing.results import Result

_STACK = ["noise_std", "layers", "width", "heads"]
_MEASURES = ["loss", "stderr", "median", "diverged"]
_HEADERS = {"noise_std": r"\sigma", "local_std": r"\sigma_x"} | {
    name: rf"\mbox{{{name.replace('_', ' ')}}}"
    for name in ("largest_share", "descent_steps", "isotropic_loss", "own_weight")
}

# The first release kept several results of an experiment. Their names give the one result, or its rows at one width.
_OLD_NAMES: dict[str, tuple[str, int | None]] = {f"train-heads-{width}": ("heads", width) for width in (6, 64)} | {
    f"train-{name}-long": (name, None) for name in ("local", "risk", "importance", "pruning", "p-probing")
}


def _over(x: str, *by: str, y: str = "loss") -> Callable[[pd.DataFrame], Plot]:
    return partial(lines, x, list(by), y)


_BY_HEADS, _RISKS = _over("heads", "width"), _over("examples", "model", *_STACK, y="median")
PLOTS: dict[str, Callable[[pd.DataFrame], Plot]] = {
    "heads": _BY_HEADS,
    "narrow": _over("heads", "width", "examples"),
    "wide": _BY_HEADS,
    "head-size": _over("heads"),
    "key-query": key_query,
    "examples": _over("examples", "width", "heads"),
    "prior": _over("examples", "test", "width", "heads"),
    "noise": _over("heads", "noise_std", "width"),
    "correlated": _BY_HEADS,
    "local": _over("local_std", "training", "width", "heads", "basin"),
    "risk": _RISKS,
    "importance": shares,
    "pattern": shares,
    "construction": shares,
    "clipping": tails,
    "pruning": _over("layer", "model", *_STACK, y="median"),
    "p-probing": _over("descent_steps", *_STACK, y="median"),
    "dense": _RISKS,
    "decoder": shares,
}


def _published(row: dict[str, Any]) -> float:
    printed = TABLE_2.get((row["training"], row["local_std"])) if "training" in row else TABLE_1.get(row["width"])
    return (printed or {}).get(row["heads"], np.nan)


def _data(result: Result) -> pd.DataFrame:
    frame = pd.DataFrame(result.rows)
    if result.experiment in ("risk", "dense", "local"):  # some rows lack labels, which then stand last
        frame = frame[sorted(frame, key=lambda name: name in _MEASURES)]
        frame = frame.astype({name: "Int64" for name in (*_STACK[1:], "seed") if name in frame})
    if result.experiment in ("heads", "narrow", "wide", "local"):
        frame["paper"] = [_published(row) for row in result.rows]
        frame["ours/paper"] = frame.loss / frame.paper
    return frame


def table(result: Result) -> pd.DataFrame:
    frame = _data(result).drop(columns=["matrix", "scores", "shares"], errors="ignore")
    frame.attrs["keys"] = min(k for k, name in enumerate(frame) if name in ("a", "loss", "largest_share"))
    frame.attrs["math"] = _HEADERS
    return frame


def figure(result: Result) -> Plot:
    return PLOTS[result.experiment](_data(result))


def budget(result: Result) -> str:
    seeds = len({row["seed"] for row in result.rows if "seed" in row})
    runs = f"{result.settings['steps']:,} steps" + (f", {seeds} seeds" if seeds > 1 else "")
    return f"{runs}, {result.seconds:,.0f} s on {' and '.join(result.hardware)}"


def caption(result: Result) -> str:
    said = [f"{x.verdict.capitalize()}: {x.finding.paper}, {x.finding.statement}" for x in findings_of(result)]
    opening = " ".join(said) or "These runs decide none of the papers' findings."
    return f"{opening} Ours: {budget(result)}, by {result.command}"


@contextmanager
def _blaming(path: Path, result: Result) -> Iterator[None]:
    """A user's file may lack anything, or hold anything in its place."""
    try:
        yield
    except BadInput:
        raise
    except (KeyError, TypeError, AttributeError, IndexError, ValueError):
        raise BadInput(f"{path} is damaged: it lacks settings or columns of {result.experiment}") from None


def read(path: Path) -> Result:
    result = results.read(path)
    if result.experiment not in PLOTS:
        raise values.unknown(f"experiment in {path}:", result.experiment, PLOTS)
    with _blaming(path, result):
        caption(result), table(result)
    return result


def best() -> dict[str, Result]:
    """Each experiment's kept result, by the name of its table and figure."""
    found = kept.results()
    return {f"train-{name}": found[name] for name in PLOTS if name in found}


def names() -> list[str]:
    return [*best(), *_OLD_NAMES]


def named(name: str) -> Result:
    """A kept result, or that of a file."""
    experiment, width = _OLD_NAMES.get(name, (None, None))
    result = best().get(f"train-{experiment}" if experiment else name) or read(Path(name))
    return replace(result, rows=[row for row in result.rows if row["width"] == width]) if width else result


def built(build: Callable[[Result], Any], name: str) -> tuple[Any, str]:
    """The table or the figure of `named(name)`, and its caption. A figure needs columns that `read` does not check."""
    result = named(name)
    with nullcontext() if name in names() else _blaming(Path(name), result):
        return build(result), caption(result)
