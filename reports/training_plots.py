"""This module draws figures of training results, ours beside the papers'."""

import numpy as np
import pandas as pd
from matplotlib.colors import CenteredNorm

from reports.curves import heat_map, settings
from reports.style import Plot, canvas, legend, literal


def key_query(data: pd.DataFrame) -> Plot:
    with canvas(rows=2) as top:
        matrices = np.hstack([np.pad(matrix, (0, 1), constant_values=np.nan) for matrix in data.matrix])
        top.figure.colorbar(top.imshow(matrices, cmap="RdBu_r", norm=CenteredNorm()), ax=top, location="bottom")
        top.set(title="key-query matrix, one for each seed", xticks=[], yticks=[], frame_on=False)
        scores = pd.DataFrame(list(data.scores)).rename_axis(index="trial", columns="token (the query is last)")
        heat_map(top.figure.axes[1], scores, "attention on one prompt", cmap="cividis")
    return Plot(top, data)


def shares(data: pd.DataFrame) -> Plot:
    names = settings(data, ["recipe", "noise_std", "layers", "width", "heads", "seed", "layer"])
    table = pd.DataFrame(map(pd.Series, data.shares)).set_index(names).rename_axis(columns="heads, by importance")
    with canvas() as ax:
        heat_map(ax, table.rename(columns=lambda k: k + 1), "share of importance", cmap="cividis", vmin=0, vmax=1)
    return Plot(ax, data)


def tails(data: pd.DataFrame) -> Plot:
    """Draw each run's mean and median risk. A run that diverged has no point."""
    with canvas() as ax:
        for column, marker, name in (("median", "o", "median"), ("loss", "s", "mean")):
            ax.plot(np.log10(data[column]), data.recipe.map(literal), marker, label=name)
        ax.set_xlabel(r"$\log_{10}$ of the excess risk")
        legend(ax)
    return Plot(ax, data)
