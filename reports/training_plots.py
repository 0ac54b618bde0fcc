"""Figures of training results, ours beside the papers'."""

import numpy as np
import pandas as pd

from reports.style import Plot, canvas, legend_below, literal, looks, panels

_SHORT = {"noise_std": r"$\sigma$", "local_std": r"$\sigma_x$", "descent_steps": "descent steps", "layers": "depth"}


def lines(x: str, by: list[str], y: str, data: pd.DataFrame) -> Plot:
    by = [name for name in by if data[name].nunique(dropna=False) > 1]
    with panels(1, 2.1) as (ax,):
        for (key, curve), look in zip(
            data.groupby(by, dropna=False, sort=False) if by else [((), data)], looks(), strict=False
        ):
            pairs = [(name, k) for name, k in zip(by, key, strict=True) if not pd.isna(k)]
            label = ", ".join(
                literal(k) if isinstance(k, str) else f"{_SHORT.get(name, name)} {k:g}" for name, k in pairs
            )
            curve = curve.sort_values(x)
            bars = 1.96 * curve.stderr if y == "loss" else None
            ax.errorbar(curve[x], curve[y], bars, label=label or None, **look)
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
        table = pd.DataFrame(list(data.shares))
        image = ax.imshow(table, aspect="auto", cmap="cividis", vmin=0, vmax=1)
        ax.figure.colorbar(image, ax=ax, label="share of the layer's importance")
        labels = [f"{row.heads} heads, layer {row.layer}/{row.layers}" for row in data.itertuples()]
        step = -(-len(labels) // 16)
        ax.set_yticks(range(0, len(labels), step), labels[::step])
        ax.set_xticks(range(table.shape[1]), map(str, range(1, table.shape[1] + 1)))
        ax.set_xlabel("heads, by importance")
    return Plot(ax, data)
