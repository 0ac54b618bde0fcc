"""This module draws figures of training results, ours beside the papers'."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from reports.style import Plot, axis_scale, canvas, legend_below, literal, looks, panels, plain_log_ticks

_SHORT = {"noise_std": r"$\sigma$", "local_std": r"$\sigma_x$", "descent_steps": "descent steps", "layers": "depth"}


def _varying(data: pd.DataFrame, names: list[str]) -> list[str]:
    return [name for name in names if name in data and data[name].nunique(dropna=False) > 1]


def _label(names: list[str], key: Iterable[Any]) -> str:
    pairs = [(name, k) for name, k in zip(names, key, strict=True) if not pd.isna(k)]
    return ", ".join(literal(k) if isinstance(k, str) else f"{_SHORT.get(name, name)} {k:g}" for name, k in pairs)


def lines(x: str, by: list[str], y: str, data: pd.DataFrame) -> Plot:
    """Draw y over x. Over several seeds, a point is their median and its bar their range.

    With one seed, a mean has its 95% error bar.
    """
    by = _varying(data, by)
    with panels(1, 2.1) as (ax,):
        for (key, curve), look in zip(
            data.groupby(by, dropna=False, sort=False) if by else [((), data)], looks(), strict=False
        ):
            points = curve.groupby(x)
            middle = points[y].median()
            bars = 1.96 * points.stderr.first() if y == "loss" else None
            if len(curve) > len(middle):
                bars = [middle - points[y].min(), points[y].max() - middle]
            with np.errstate(invalid="ignore"):  # a mean may be infinite
                ax.errorbar(list(middle.index), middle, bars, label=_label(by, key) or None, **look)
            if "paper" in curve and curve.paper.notna().any():
                ax.plot(list(middle.index), points.paper.first(), ":", markerfacecolor="white", **look)
        ticks = sorted(data[x].unique())
        ax.set(xscale=axis_scale(data[x]), yscale="log", xlabel=_SHORT.get(x, x))
        plain_log_ticks(ax)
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


def key_query(data: pd.DataFrame) -> Plot:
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


def shares(data: pd.DataFrame) -> Plot:
    with canvas() as ax:
        table = pd.DataFrame(map(pd.Series, data.shares))
        image = ax.imshow(table, aspect="auto", cmap="cividis", vmin=0, vmax=1)
        ax.figure.colorbar(image, ax=ax, label="share of the layer's importance")
        by = [*_varying(data, ["recipe", "noise_std", "layers", "width", "heads", "seed"]), "layer"]
        labels = [_label(by, key) for key in data[by].itertuples(index=False)]
        step = -(-len(labels) // 16)
        ax.set_yticks(range(0, len(labels), step), labels[::step])
        ax.set_xticks(range(table.shape[1]), map(str, range(1, table.shape[1] + 1)))
        ax.set_xlabel("heads, by importance")
    return Plot(ax, data)


def tails(data: pd.DataFrame) -> Plot:
    """Draw each run's mean and median risk. A run that diverged has no point."""
    places, recipes = pd.factorize(data.recipe)
    with canvas() as ax:
        for (column, name), look in zip({"median": "median", "loss": "mean"}.items(), looks(), strict=False):
            ax.plot(np.log10(data[column].replace(np.inf, np.nan)), places, linestyle="", label=name, **look)
        ax.set_yticks(range(len(recipes)), map(literal, recipes))
        ax.set_xlabel(r"$\log_{10}$ of the excess risk")
        legend_below(ax, 2)
    return Plot(ax, data)
