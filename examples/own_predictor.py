"""Your own predictor against two heads, ridge and Bayes, with and without a shift. Writes own_predictor.png."""

import numpy as np
from matplotlib.figure import Figure

from reports import plot_loss
from theory import Bayes, Ridge, Task, two_head
from theory.symbols import D


def nearest_three(x, y, query):
    """The mean label of the three nearest examples. Shapes: (prompts, D, d), (prompts, D) and (prompts, d)."""
    distances = np.linalg.norm(x - query[:, None], axis=-1)
    return np.take_along_axis(y, distances.argsort()[:, :3], axis=1).mean(axis=1)


usual, shifted = Task(3, D, noise_std=0.5), Task(3, D, noise_std=0.5, query_covariance=4)
models = {
    "3 nearest neighbours": nearest_three,
    "two heads": two_head(0.4, 3),
    "ridge, penalty 0.3": Ridge(0.3),
    "Bayes": Bayes(usual),
}
panels = {"no shift": usual, "shift: queries twice as large": shifted}
sizes = [8, 16, 32, 64]

figure = Figure(figsize=(10, 4), layout="constrained")
for ax, (title, task) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
    plot_loss(models, task, {D: sizes}, ax=ax, prompts=40_000)
    handles = ax.get_legend().legend_handles
    ax.get_legend().remove()  # one legend serves both panels
    ax.set(title=title, xlabel="examples in the prompt, $D$", xscale="log", xticks=sizes, xticklabels=sizes)
    ax.set(ylabel="loss (the label noise is 0.25)", ylim=(0.2, 5))
    ax.set_xticks([], minor=True)
    ax.label_outer()
figure.legend(handles=handles, loc="outside right center", frameon=False)
figure.savefig("own_predictor.png", dpi=150)
