"""Tables and figures that join the routes to the loss, for any model."""

from reports.latex import to_latex
from reports.losses import loss_table
from reports.maps import plot_error_map, plot_landscape
from reports.optimal import optimal_table
from reports.plots import plot_loss
from reports.style import Plot

__all__ = ["Plot", "loss_table", "optimal_table", "plot_error_map", "plot_landscape", "plot_loss", "to_latex"]
