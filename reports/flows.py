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
    time_per_step: float | None = None,
    levels: Sequence[float] = (),
    ax: Axes | None = None,
) -> Plot:
    """Draw the loss over time.

    Parameters
    ----------
    flow : Flow, or a dict of them by name
        The time axis is logarithmic if the times are positive and span more than a decade.
    run : list of (step, loss), optional
        Such as a trained network's `learning_curve`. Its steps get an axis of their own.
    time_per_step : float, optional
        For plain gradient descent on the squared error, that is the rate. Adam keeps no such clock, so by default the
        run is stretched to end with the flow, and only the heights compare.
    levels : list of float
        Losses to mark with dotted lines, such as the optimum or the plateaus that a theory predicts.
    ax : Matplotlib axes, optional

    Returns
    -------
    Plot
        The axes, and the data with the columns "curve", "time" and "loss", and "step" if there is a run.

    Examples
    --------
    >>> from theory import GradientDescent, Task, gradient_flow
    >>> from theory.symbols import v
    >>> flow = gradient_flow(GradientDescent(v, 1), Task(4, 20), {v: 0}, [0, 1, 2])
    >>> plot_flow(flow, run=[(100, 0.3), (200, 0.2)], levels=[0.2]).data.time.tolist()
    [0.0, 1.0, 2.0, 1.0, 2.0]
    """
    flows = flow if isinstance(flow, Mapping) else {"gradient flow": flow}
    if not flows or not all(isinstance(x, Flow) for x in flows.values()):
        raise BadInput(f"flow must be a result of gradient_flow, or a dict of them by name, got {values.shown(flow)}")
    parts = [pd.DataFrame({"curve": str(name), "time": x.times, "loss": x.loss}) for name, x in flows.items()]
    with canvas(ax) as ax:
        if run is not None:
            points = values.finite_array("run", run)
            if points.shape[1:] != (2,) or not (points[:, 0] >= 0).all() or not points[:, 0].any():
                raise BadInput(f"run must list pairs (step, loss), as a learning_curve does, got {values.shown(run)}")
            (steps, losses), end = points.T, max(x.times[-1] for x in flows.values())
            pace = values.between(
                "time_per_step", end / steps.max() if time_per_step is None else time_per_step, 0, np.inf
            )
            parts.append(pd.DataFrame({"curve": "training", "time": pace * steps, "loss": losses, "step": steps}))
            top = ax.secondary_xaxis("top", functions=(lambda t: np.divide(t, pace), lambda n: np.multiply(n, pace)))
            top.set_xlabel("training step")
        data = pd.concat(parts, ignore_index=True)
        for name, rows, look in curves(data, ["curve"]):
            look |= {"linestyle": ""} if name == "training" and run is not None else {"marker": ""}
            ax.plot(rows.time, rows.loss, label=name, **look)
        for height in values.finite_array("levels", levels).ravel():
            ax.axhline(height, color="0.5", linestyle=":", linewidth=0.7, zorder=0)
        ax.set(xlabel="time", ylabel="loss")
        scale(ax, "x", data.time)
        legend(ax)
    return Plot(ax, data)
