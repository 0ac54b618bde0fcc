"""Plot a pretrained layer's loss over the number of prompts."""

import numpy as np
import pandas as pd

from checks.papers import lu
from reports.curves import plot_curves
from reports.style import Plot

_SHARES = (0.125, 0.25, 0.5, 0.75, 1.5, 2, 3)
_RUNS = 30


def double_descent(seed: int = 0) -> Plot:
    data = pd.DataFrame(
        {"d": size, "tau": tau, "limit": lu.limit(tau), "mean": x.mean, "stderr": x.stderr, "reliable": x.reliable}
        for size in (8, 16)
        for tau in _SHARES
        for x in [lu.simulated(tau, size, _RUNS, seed)]
    )
    plot = plot_curves("tau", ["d"], data, "mean", xlabel="prompts over $d^2$", ylabel="loss", ylim=(0.3, 30))
    shares = np.geomspace(_SHARES[0], _SHARES[-1], 200)  # which miss the pole at 1
    plot.ax.plot(shares, list(map(lu.limit, shares)), color="0.3")
    return plot
