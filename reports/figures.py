"""This module holds the built-in figures."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from checks.papers import yedi_zhang, zhang
from reports import pretraining, sparse
from reports.flows import plot_flow
from reports.formats import to_csv
from reports.maps import plot_error_map, plot_landscape
from reports.plots import plot_loss
from reports.style import FORMATS, Plot, saved
from theory import Attention, Head, Task, single_head, two_head
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing.destinations import Permit, is_folder, permit
from theory.plumbing.files import is_stream
from theory.symbols import D, c, d, v

_ONE, _TWO = single_head(v), two_head(c, v)
_VALUES = [1.5, 1.75, 2, 2.25, 2.5, 2.75, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8]
_SHARES = {"start": 0.1, "stop": 1, "count": 10}
_BY_D, _BY_SIZE = {"d": [2, 5, 10], "D": 1000, "v": _VALUES}, {"d": 5, "D": [100, 300, 1000], "v": _VALUES}
_BY_V = {"d": 5, "D": 1000, "c": [0.2, 0.5, 1], "v": _VALUES}
_PLAIN, _PRIOR = Task(d, D), Task(d, D, prior_mean=1)

# Each has a function, whose arguments are its options, and a caption.
FIGURES: dict[str, tuple[Callable[..., Plot], str]] = {
    "cui-1": (partial(plot_loss, _ONE, _PLAIN, _BY_D), "Figure 1 of Cui et al.: one head at D = 1000."),
    "cui-2": (partial(plot_loss, _ONE, _PLAIN, _BY_SIZE), "Figure 2 of Cui et al.: one head at d = 5."),
    "cui-3": (
        partial(plot_loss, _TWO, _PLAIN, _BY_V),
        "Figure 3 of Cui et al.: two heads at d = 5 and D = 1000. c = 1 is one head.",
    ),
    "cui-10": (
        partial(plot_loss, _TWO, Task(5, 1000), {"v": [2, 3, 4], "c": _SHARES}),
        "Figure 10 of Cui et al.: two heads over c, at d = 5 and D = 1000.",
    ),
    "cui-11": (
        partial(
            plot_loss,
            Attention([Head(1 / v, v, u=[c, 0, 0, 0, 0])]),
            Task(5, 1000, prior_mean=1),
            {"v": [5, 8], "c": {"start": -1, "stop": 1, "count": 11}},
        ),
        "Figure 11 of Cui et al.: the best c in u = c·θ₀ is of order 1/D. "
        "Here b = 0, d = 5, D = 1000 and ‖θ₀‖ = σ = 1.",
    ),
    "cui-12": (
        partial(plot_loss, _ONE, _PRIOR, _BY_SIZE),
        "Figure 12 of Cui et al.: one head with ‖θ₀‖ = σ = 1, at d = 5.",
    ),
    "cui-13": (
        partial(plot_loss, _ONE, _PRIOR, _BY_D),
        "Figure 13 of Cui et al.: one head with ‖θ₀‖ = σ = 1, at D = 1000.",
    ),
    "cui-14": (
        partial(plot_loss, _TWO, _PRIOR, _BY_V),
        "Figure 14 of Cui et al.: two heads with ‖θ₀‖ = σ = 1, at d = 5 and D = 1000.",
    ),
    "landscape": (
        partial(plot_landscape, _TWO, Task(5, 1000), {"c": np.linspace(0, 1, 81), "v": np.linspace(0.5, 4, 71)}),
        "The loss of two heads at d = 5 and D = 1000. Where it is blank the formula does not hold.",
    ),
    "error-map": (
        partial(
            plot_error_map,
            _ONE,
            Task(5, D),
            {"v": np.linspace(1.5, 6, 19), "D": np.logspace(1, 7, 13).round()},
        ),
        "Where Eq. (5) of Cui et al. can be trusted, at d = 5.",
    ),
    "flow-zhang": (
        lambda: plot_flow({name: zhang.flow_from(*start) for name, start in zhang.STARTS.items()}),
        "Theorem 4.1 of Zhang, Frei and Bartlett: a whole layer of linear attention reaches the same loss from three "
        "starts, at d = 3 and N = 10.",
    ),
    "flow-merged": (
        lambda: plot_flow(yedi_zhang.merged_flow(), levels=yedi_zhang.LEVELS[-1:]),
        "With key and query merged the loss drops once, as Y. Zhang et al. say. Two heads start from weights of "
        "size 1e-6, at d = 4 with 31 examples.",
    ),
    "flow-plateaus": (
        lambda: plot_flow(yedi_zhang.separate_flow(), levels=yedi_zhang.LEVELS),
        "Four heads with keys and queries of rank one learn one eigenvector at a time, at d = 4 with 31 examples. "
        "The dotted lines are Eq. (19) of Y. Zhang et al.",
    ),
    "chen-2c": (
        sparse.descent,
        "Figure 2c of Chen et al., at d = 16 and s = 4. The paper gives no n; here it is 64. The step size is "
        "tuned over 1, 0.1, …, 1e-6 for each number of steps.",
    ),
    "chen-1b": (
        sparse.baselines,
        "The baselines of Figure 1b of Chen et al., at d = 16, s = 4 and σ = 0.1.",
    ),
    "double-descent": (
        pretraining.double_descent,
        "The loss of a linear layer after τd² prompts, beside the limit of Lu et al. in grey. Here D = 2d and "
        "σ² = 0.1, and the pool has 2d weight vectors. A hollow point has no reliable error bar.",
    ),
    "regimes": (
        sparse.regimes,
        "Preprocessing wins where the ratio is below 1. Here d = 32, σ = 0.4 and the weights are ±1/√s. Every "
        "method is tuned, and descent takes up to 256 steps.",
    ),
}


def destination(name: str, output: str | None, kind: str | None, source: Path | None = None) -> tuple[Path, Permit]:
    """Return the file for a figure, and a permit for it and its data. `output` may be a folder, or lack a suffix."""
    given = values.path("--output", "." if output is None else output)
    in_folder = output is None or is_folder(output)
    suffix = "" if in_folder else given.suffix[1:].lower()
    chosen = values.choice("the figure's format", kind or suffix or "pdf", FORMATS)
    if suffix and suffix != chosen:
        raise BadInput(f"the format is {chosen}, but the file is {given.name}")
    if suffix or (not in_folder and is_stream(given)):
        return given, permit(named=[given], unnamed=files(given)[1:], inputs=[source])
    path = Path(f"{given / name if in_folder else given}.{chosen}")
    return path, permit(unnamed=files(path), inputs=[source])


def files(path: Path) -> list[Path]:
    """A figure has its data beside it. A pipe or a device has nothing beside it."""
    return [path] if is_stream(path) else [path, path.with_suffix(".csv")]


def write(plot: Plot, path: Path, leave: Permit, kind: str | None = None) -> list[Path]:
    """Write the figure, by default in the format of the path's suffix, and its data as CSV."""
    paths = files(path)
    contents: list[bytes | str] = [saved(plot.ax, kind or path.suffix[1:].lower() or "pdf"), to_csv(plot.data)]
    for file, content in zip(paths, contents, strict=False):
        leave.write(file, content)
    return paths
