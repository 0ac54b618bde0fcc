"""Tables and figures of training results, ours beside the papers'."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reports.style import Plot, canvas, legend_below, looks, panels
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing import results
from theory.plumbing.results import Result

_KEPT = Path(__file__).parent / "results"

# Tables 1 and 2 of Cui et al.
_BY_WIDTH = {
    6: {1: 0.41878, 2: 0.29825, 3: 0.58036, 6: 0.56292},
    64: {1: 0.18983, 8: 0.00769, 16: 0.01724, 64: 0.04899},
    128: {1: 0.16619, 8: 0.00577, 16: 0.00244, 64: 0.00611, 128: 0.01254},
    256: {1: 0.16141, 8: 0.00587, 16: 0.00144, 64: 0.00134, 128: 0.00159, 256: 0.00549},
}
_BY_SPREAD = {
    ("local", 1.0): {1: 0.01464, 16: 0.00285},
    ("local", 0.1): {1: 0.00049, 16: 0.00096},
    ("local", 0.01): {1: 2.5e-5, 16: 9.79e-6},
    ("ordinary", 1.0): {1: 0.29317, 16: 0.60400},
    ("ordinary", 0.1): {1: 0.39023, 16: 1.23142},
    ("ordinary", 0.01): {1: 0.41253, 16: 1.12165},
}
_SHORT = {"noise_std": "σ", "local_std": "σx", "descent_steps": "descent steps", "layers": "depth"}


def _lines(x: str, by: list[str], y: str, data: pd.DataFrame) -> Plot:
    by = [name for name in by if data[name].nunique(dropna=False) > 1]
    with panels(1, 2.5 + 0.08 * (len(data[by].drop_duplicates()) if by else 0)) as (ax,):
        for (key, curve), look in zip(
            data.groupby(by, dropna=False, sort=False) if by else [((), data)], looks(), strict=False
        ):
            pairs = [(name, k) for name, k in zip(by, key, strict=True) if not pd.isna(k)]
            label = ", ".join(k if isinstance(k, str) else f"{_SHORT.get(name, name)} {k:g}" for name, k in pairs)
            curve = curve.sort_values(x)
            bars = 1.96 * curve.stderr if y == "loss" else None
            ax.errorbar(curve[x], curve[y], bars, label=label.replace("$", r"\$") or None, **look)
            if "paper" in curve and curve.paper.notna().any():
                ax.plot(curve[x], curve.paper, ":", markerfacecolor="white", **look)
        ticks = sorted(data[x].unique())
        ax.set(xscale="log" if ticks[-1] > 10 * ticks[0] else "linear", yscale="log", xlabel=_SHORT.get(x, x))
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.set_xticks([], minor=True)
        ax.set_ylabel("loss" if y == "loss" else "median excess risk" if x == "examples" else "median squared error")
        if y == "median" and data[y].max() > 30:  # far from its training length a deep polynomial explodes
            ax.set_ylim(max(data[y].min(), 1e-6) / 2, 30)
        if "paper" in data and data.paper.notna().any():
            ax.plot([], [], ":o", color="0.3", markerfacecolor="white", label="paper")
        if ax.get_legend_handles_labels()[0]:
            legend_below(ax, 2)
    return Plot(ax, data)


def _key_query(data: pd.DataFrame) -> Plot:
    with panels(2, 1.8) as (top, bottom):
        blocks = [np.pad(matrix, (0, 1), constant_values=np.nan) for matrix in data.matrix]
        blocks += [np.nan * blocks[0]] * (-len(blocks) % 5)
        tiles = np.block([blocks[k : k + 5] for k in range(0, len(blocks), 5)])
        reach = np.nanmax(np.abs(tiles))
        top.figure.colorbar(top.imshow(tiles, cmap="RdBu_r", vmin=-reach, vmax=reach), ax=top, shrink=0.7)
        top.set_title("key-query matrix, one for each seed")
        top.set_axis_off()
        image = bottom.imshow(np.array(list(data.scores)), aspect="auto", cmap="cividis")
        bottom.figure.colorbar(image, ax=bottom)
        bottom.set(title="attention on one prompt", xlabel="token (the query is last)", ylabel="trial")
    return Plot(top, data)


def _shares(data: pd.DataFrame) -> Plot:
    with canvas() as ax:
        table = pd.DataFrame(list(data.shares))
        image = ax.imshow(table, aspect="auto", cmap="cividis", vmin=0, vmax=1)
        ax.figure.colorbar(image, ax=ax, label="share of the layer's importance")
        labels = [f"{row.heads} heads, layer {row.layer}/{row.layers}" for row in data.itertuples()]
        step = -(-len(labels) // 16)
        ax.set_yticks(range(0, len(labels), step), labels[::step])
        ax.set_xticks(range(table.shape[1]), map(str, range(1, table.shape[1] + 1)))
        ax.set_xlabel("heads, by importance")
    return Plot(ax, data)


@dataclass(frozen=True)
class View:
    finding: str  # the paper's
    plot: Callable[[pd.DataFrame], Plot]


_STACK = ["noise_std", "layers", "width", "heads"]
VIEWS = {
    "heads": View(
        "Cui et al., Table 1 and Figures 4 and 7: more heads help, until each head is too narrow.",
        partial(_lines, "heads", ["width"], "loss"),
    ),
    "key-query": View("Cui et al., Figures 5, 6 and 15: A becomes a multiple of I, of either sign.", _key_query),
    "examples": View(
        "Cui et al.: the loss falls with the number of examples.",
        partial(_lines, "examples", ["width", "heads"], "loss"),
    ),
    "prior": View(
        "Cui et al., Figures 8 and 9: training learns the prior.",
        partial(_lines, "examples", ["test", "width", "heads"], "loss"),
    ),
    "noise": View(
        "Cui et al., Figure 16: more heads help with noisy labels.",
        partial(_lines, "heads", ["noise_std", "width"], "loss"),
    ),
    "correlated": View(
        "Cui et al., Figure 17: more heads help with correlated features.",
        partial(_lines, "heads", ["width"], "loss"),
    ),
    "local": View(
        "Cui et al., Table 2: local examples help, unless training used ordinary ones.",
        partial(_lines, "local_std", ["training", "width", "heads"], "loss"),
    ),
    "risk": View(
        "Chen et al.: more heads lower the risk, toward lasso's.",
        partial(_lines, "examples", ["model", *_STACK], "median"),
    ),
    "importance": View("Chen et al.: all heads matter in the first layer, and one in each later layer.", _shares),
    "pruning": View(
        "Chen et al.: one head in each later layer does nearly as well as all.",
        partial(_lines, "layer", ["model", *_STACK], "median"),
    ),
    "p-probing": View(
        "Chen et al.: descent does better on the first layer's output when it has more heads.",
        partial(_lines, "descent_steps", _STACK, "median"),
    ),
    "dense": View(
        "Chen et al., Figure 10: at s = d more heads bring no clear gain.",
        partial(_lines, "examples", ["model", *_STACK], "median"),
    ),
    "decoder": View("Chen et al., Figure 9: a decoder has the same pattern of head importance.", _shares),
}


def _published(row: dict[str, Any]) -> dict[int, float]:
    return (
        _BY_SPREAD.get((row["training"], row["local_std"]), {})
        if "training" in row
        else _BY_WIDTH.get(row["width"], {})
    )


def _data(result: Result) -> pd.DataFrame:
    frame = pd.DataFrame(result.rows)
    labels = [name for name in frame if name not in ("loss", "stderr", "median")]
    if result.experiment in ("risk", "dense"):  # the baselines have no width, heads or depth
        frame = frame[[*labels, "loss", "stderr", "median"]].astype(dict.fromkeys(_STACK[1:], "Int64"))
    if result.experiment in ("heads", "local"):
        frame["paper"] = [_published(row).get(row["heads"], np.nan) for row in result.rows]
        frame["ours/paper"] = frame.loss / frame.paper
    return frame


def table(result: Result) -> pd.DataFrame:
    frame = _data(result).drop(columns=["matrix", "scores", "shares"], errors="ignore")
    frame.attrs["keys"] = min(k for k, name in enumerate(frame) if name in ("a", "loss", "largest_share"))
    return frame


def figure(result: Result) -> Plot:
    return VIEWS[result.experiment].plot(_data(result))


def caption(result: Result) -> str:
    budget = f"{result.settings['steps']:,} steps, {result.seconds:,.0f} s on {' and '.join(result.hardware)}"
    return f"The finding of {VIEWS[result.experiment].finding} Ours: {budget}, by {result.command}"


def read(path: Path) -> Result:
    result = results.read(path)
    if result.experiment not in VIEWS:
        raise values.unknown(f"experiment in {path}:", result.experiment, VIEWS)
    try:
        caption(result), table(result)
    except (KeyError, TypeError, AttributeError, ValueError):
        raise BadInput(f"{path} is damaged: it lacks settings or columns of {result.experiment}") from None
    return result


def kept() -> dict[str, Path]:
    """The results that come with the package, by table or figure name."""
    order = list(VIEWS)
    paths = sorted(
        _KEPT.glob("*.json"),
        key=lambda x: (min(k for k, name in enumerate(order) if x.stem.startswith(name)), x.stem),
    )
    return {f"train-{path.stem}": path for path in paths}
