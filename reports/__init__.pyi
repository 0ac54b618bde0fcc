from .flows import plot_flow as plot_flow
from .latex import to_latex as to_latex
from .losses import loss_table as loss_table
from .maps import plot_error_map as plot_error_map
from .maps import plot_landscape as plot_landscape
from .optimal import optimal_table as optimal_table
from .plots import plot_loss as plot_loss
from .style import Plot as Plot
