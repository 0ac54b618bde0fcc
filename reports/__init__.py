"""Make tables and figures that join the routes to the loss, for any model."""

from typing import TYPE_CHECKING

from theory.plumbing.lazy import on_first_use

if TYPE_CHECKING:
    from reports.flows import plot_flow
    from reports.latex import to_latex
    from reports.losses import loss_table
    from reports.maps import plot_error_map, plot_landscape
    from reports.optimal import optimal_table
    from reports.plots import plot_loss
    from reports.style import Plot
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "plot_flow": "flows",
            "to_latex": "latex",
            "loss_table": "losses",
            "plot_error_map": "maps",
            "plot_landscape": "maps",
            "optimal_table": "optimal",
            "plot_loss": "plots",
            "Plot": "style",
        },
    )

__all__ = [
    "Plot",
    "loss_table",
    "optimal_table",
    "plot_error_map",
    "plot_flow",
    "plot_landscape",
    "plot_loss",
    "to_latex",
]
