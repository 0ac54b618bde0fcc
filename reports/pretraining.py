"""Plot a pretrained layer's loss over the number of prompts."""

import numpy as np
import pandas as pd

from checks.papers import lu
from reports.style import Plot, canvas, legend_below, looks

_SHARES = (0.125, 0.25, 0.5, 0.75, 1.5, 2, 3)
_RUNS = 30


def double_descent(seed: int = 0) -> Plot:
    found = {(size, tau): lu.simulated(tau, size, _RUNS, seed) for size in (8, 16) for tau in _SHARES}
    data = pd.DataFrame(
        {"d": size, "tau": tau, "limit": lu.limit(tau), "mean": x.mean, "stderr": x.stderr, "reliable": x.reliable}
        for (size, tau), x in found.items()
    )
    shares = np.linspace(0.01, 3.1, 310)
    with canvas() as ax:
        ax.plot(shares, [min(lu.limit(tau), 100) for tau in shares], color="0.3", label="Lu et al.")
        for (size, rows), look in zip(data.groupby("d"), looks(), strict=False):
            sure, unsure = rows[rows.reliable], rows[~rows.reliable]
            ax.errorbar(sure.tau, sure["mean"], 1.96 * sure.stderr, linestyle="", label=f"d = {size}", **look)
            ax.plot(unsure.tau, unsure["mean"], linestyle="", markerfacecolor="none", **look)
        ax.set(xlabel="prompts over $d^2$", ylabel="loss", ylim=(0, 5))
        legend_below(ax)
    return Plot(ax, data)
