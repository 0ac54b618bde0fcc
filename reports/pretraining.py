"""Plot a pretrained layer's loss over the number of prompts."""

import numpy as np
import pandas as pd

from checks.papers import lu
from reports.curves import curves, estimates
from reports.style import Plot, canvas, legend

_SHARES = (0.125, 0.25, 0.5, 0.75, 1.5, 2, 3)
_RUNS = 30


def double_descent(seed: int = 0) -> Plot:
    data = pd.DataFrame(
        {"d": size, "tau": tau, "limit": lu.limit(tau), "mean": x.mean, "stderr": x.stderr, "reliable": x.reliable}
        for size in (8, 16)
        for tau in _SHARES
        for x in [lu.simulated(tau, size, _RUNS, seed)]
    )
    shares = np.linspace(0.015, 3.1, 200)  # which miss the pole at 1
    with canvas() as ax:
        ax.plot(shares, list(map(lu.limit, shares)), color="0.3", label="Lu et al.")
        for name, rows, look in curves(data, ["d"]):
            estimates(ax, rows, "tau", "mean", look)
            ax.plot([], label=name, linestyle="", **look)
        ax.set(xlabel="prompts over $d^2$", ylabel="loss", ylim=(0, 5))
        legend(ax)
    return Plot(ax, data)
