"""Draw the loss along a gradient flow, and a training run over it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from reports.curves import curves
from reports.style import Plot, canvas, legend, scale
from theory import Flow
from theory.models import values
from theory.models.errors import BadInput


def plot_flow(
    flow: Flow | Mapping[str, Flow],
    *,
    run: Sequence[tuple[int, float]] | None = None,
    time_per_step: float = 1,
    levels: Sequence[float] = (),
    ax: Axes | None = None,
) -> Plot:
    """Draw the loss over time.

    Parameters
    ----------
    flow : Flow, or a dict of them by name
        The time axis is logarithmic if the times are positive and span more than a decade.
    run : list of (step, loss), optional
        Such as a trained network's `learning_curve`.
    time_per_step : float
        For plain gradient descent on the squared error, that is the rate. Adam keeps no such clock, so there only the
        heights compare.
    levels : list of float
        Losses to mark with dotted lines, such as the optimum or the plateaus that a theory predicts.
    ax : Matplotlib axes, optional

    Returns
    -------
    Plot
        The axes, and the data with the columns "curve", "time" and "loss".

    Examples
    --------
    >>> from theory import GradientDescent, Task, gradient_flow
    >>> from theory.symbols import v
    >>> flow = gradient_flow(GradientDescent(v, 1), Task(4, 20), {v: 0}, [0, 1, 2])
    >>> plot_flow(flow, run=[(100, 0.3), (200, 0.2)], time_per_step=0.01).data.time.tolist()
    [0.0, 1.0, 2.0, 1.0, 2.0]
    """
    flows = flow if isinstance(flow, Mapping) else {"gradient flow": flow}
    if not flows or not all(isinstance(x, Flow) for x in flows.values()):
        raise values.wrong("flow", "a result of gradient_flow, or a dict of them by name", flow)
    parts = [pd.DataFrame({"curve": str(name), "time": x.times, "loss": x.loss}) for name, x in flows.items()]
    if run is not None:
        points, pace = values.finite_array("run", run), values.between("time_per_step", time_per_step, 0, np.inf)
        if points.shape[1:] != (2,):
            raise BadInput(f"run must list pairs (step, loss), as a learning_curve does, got {values.shown(run)}")
        parts.append(pd.DataFrame({"curve": "training", "time": pace * points[:, 0], "loss": points[:, 1]}))
    data = pd.concat(parts, ignore_index=True)
    with canvas(ax) as ax:
        for name, rows, look in curves(data, ["curve"]):
            ax.plot(rows.time, rows.loss, "o" if name == "training" else "-", color=look["color"], label=name)
        for height in values.finite_array("levels", levels).ravel():
            ax.axhline(height, color="0.5", linestyle=":")
        ax.set(xlabel="time", ylabel="loss")
        scale(ax, "x", data.time)
        legend(ax)
    return Plot(ax, data)
