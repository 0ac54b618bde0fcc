"""This module holds the experimental findings of Cui et al."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from reports.experiments.finding import Figures, Finding, Rule, beats, value

TABLE_1 = {  # the losses by width and heads
    6: {1: 0.41878, 2: 0.29825, 3: 0.58036, 6: 0.56292},
    64: {1: 0.18983, 8: 0.00769, 16: 0.01724, 64: 0.04899},
    128: {1: 0.16619, 8: 0.00577, 16: 0.00244, 64: 0.00611, 128: 0.01254},
    256: {1: 0.16141, 8: 0.00587, 16: 0.00144, 64: 0.00134, 128: 0.00159, 256: 0.00549},
}
TABLE_2 = {  # by the examples of the training and the spread in the test, and by heads
    ("local", 1.0): {1: 0.01464, 16: 0.00285},
    ("local", 0.1): {1: 0.00049, 16: 0.00096},
    ("local", 0.01): {1: 2.5e-5, 16: 9.79e-6},
    ("ordinary", 1.0): {1: 0.29317, 16: 0.60400},
    ("ordinary", 0.1): {1: 0.39023, 16: 1.23142},
    ("ordinary", 0.01): {1: 0.41253, 16: 1.12165},
}
_SPREADS = (1.0, 0.1, 0.01)
_NAMES = {"heads": "h={}", "noise_std": "σ={}", "local_std": "σx={:g}", "test": "{}"}


def _losses(heads: tuple[int, ...] = (1, 16), **axes: tuple[Any, ...]) -> Callable[[pd.DataFrame], Figures]:
    """Measure the loss at each combination of these labels, less the label noise, which no predictor removes."""
    axes["heads"] = heads
    points = [dict(zip(axes, point, strict=True)) for point in product(*axes.values())]
    named = {", ".join(_NAMES[key].format(x) for key, x in point.items()): point for point in points}
    return lambda rows: {name: value(rows, **point) - point.get("noise_std", 0) ** 2 for name, point in named.items()}


def _key_query(rows: pd.DataFrame) -> Figures:
    own, v = value(rows, "own_weight") * len(rows.scores.iloc[0]), value(rows, "v")
    return {"residual": value(rows, "residual"), "a·v": value(rows, "a") * v, "own token": own if v > 0 else 1 / own}


def _table_1(experiment: str, width: int, best: int, **more: Any) -> Finding:
    printed = TABLE_1[width]
    return Finding(
        f"cui/table1/width-{width}",
        experiment,
        f"Table 1: at width {width}, {best} heads beat one, and {width} are too narrow.",
        _losses(tuple(printed)),
        beats((f"h={best}", "h=1"), (f"h={best}", f"h={width}")),
        {"width": width},
        note=f"The paper has {printed[1]:.2g}, {printed[best]:.2g} and {printed[width]:.2g}, after 500,000 steps.",
        **more,
    )


def _table_2(name: str, heads: int, **more: Any) -> Finding:
    printed = [TABLE_2["ordinary", std][heads] for std in _SPREADS]

    def within(factor: float, figures: Figures) -> bool:
        return all(1 / factor < ours / loss < factor for ours, loss in zip(figures.values(), printed, strict=True))

    return Finding(
        f"cui/table2/{name}",
        "local",
        f"Table 2: under the shift, the losses of h={heads} are {', '.join(f'{loss:.2f}' for loss in printed)}.",
        _losses((heads,), local_std=_SPREADS),
        Rule("Each is within a factor of 1.5 of the paper's. In part: of 3.", partial(within, 1.5), partial(within, 3)),
        {"training": "ordinary"},
        **more,
    )


def _for_both(first: str, second: str) -> list[tuple[str, str]]:
    return [(f"{first}, h={h}", f"{second}, h={h}") for h in (1, 16)]


_MORE_HEADS = beats(("h=16", "h=1"))
_WIDTH_6 = beats(("h=2", "h=1"), ("h=1", "h=3"), ("h=1", "h=6"))

FINDINGS = [
    Finding("cui/more-heads", "examples", "Figure 4: several heads beat one.", _losses(), _MORE_HEADS),
    Finding(
        "cui/table1/width-6",
        "narrow",
        "Table 1: at width 6, two heads beat one, and three or six do worse than one.",
        _losses((1, 2, 3, 6)),
        Rule(_WIDTH_6.wording.replace("half", "the first"), _WIDTH_6.whole, beats(("h=2", "h=1")).whole),
        variants={"At D=10": ("narrow", {"examples": 10}), "At D=40": ("narrow", {"examples": 40})},
        note="The paper has 0.42, 0.30, 0.58 and 0.56, and does not give D. The seed matters more than the heads: "
        "one head ends on either side of 0.42, and no seed or D gives 0.30 for two. "
        "One seed of 250,000 steps (train-heads) ends where most of these do.",
    ),
    _table_1("medium", 64, 8, variants={"After 250,000 steps": ("heads", {"width": 64})}),
    _table_1("wide", 128, 16),
    _table_1("wide", 256, 64),
    Finding(
        "cui/head-size",
        "head-size",
        "Figure 7: with 8 dimensions to a head, more heads lower the loss.",
        _losses((1, 2, 4, 8)),
        beats(("h=2", "h=1"), ("h=4", "h=2"), ("h=8", "h=4")),
        note="Every seed goes the paper's way, but from two heads to four by less than a tenth.",
    ),
    Finding(
        "cui/key-query",
        "key-query",
        "Figures 5, 6 and 15: A tends to a multiple of I with the sign of v, which sets the query's own weight.",
        _key_query,
        Rule(
            "Residual < 0.1; a·v > 0; the own token's weight over the mean one, inverted if v < 0, exceeds 1. "
            "In part: residual < 0.3.",
            lambda x: x["residual"] < 0.1 and x["a·v"] > 0 and x["own token"] > 1,
            lambda x: x["residual"] < 0.3,
        ),
    ),
    Finding(
        "cui/prior/more-heads",
        "prior",
        "Figures 8 and 9: with a prior, several heads beat one.",
        _losses(),
        _MORE_HEADS,
        {"test": "as trained"},
    ),
    Finding(
        "cui/prior/shorter",
        "prior",
        "Figures 8 and 9: along the prior's mean, a shorter θ has the lower loss.",
        _losses(test=("shorter", "parallel")),
        beats(*_for_both("shorter", "parallel")),
    ),
    Finding(
        "cui/prior/direction",
        "prior",
        "Figures 8 and 9: a step along the prior's mean costs less than one across it.",
        _losses(test=("parallel", "perpendicular")),
        beats(*_for_both("parallel", "perpendicular")),
    ),
    Finding(
        "cui/noise",
        "noise",
        "Figure 16: with noisy labels, several heads beat one. (Our figures leave out σ².)",
        _losses(noise_std=(0.5, 1)),
        beats(("σ=0.5, h=16", "σ=0.5, h=1"), ("σ=1, h=16", "σ=1, h=1")),
    ),
    Finding(
        "cui/correlated",
        "correlated",
        "Figure 17: with correlated features, several heads beat one.",
        _losses(),
        _MORE_HEADS,
    ),
    Finding(
        "cui/local",
        "local",
        "Table 2: after training on local examples, the loss falls with σx.",
        _losses(local_std=_SPREADS),
        beats(*_for_both("σx=0.1", "σx=1"), *_for_both("σx=0.01", "σx=0.1")),
        {"training": "local"},
        note="Where the loss is already tiny, 16 heads are no better than one.",
    ),
    Finding(
        "cui/shift",
        "local",
        "Table 2: after training on ordinary examples, the loss on local ones does not vanish with σx.",
        _losses(local_std=(0.01,)),
        Rule(
            "At σx=0.01 both losses exceed 0.1. In part: one does.",
            lambda x: min(x.values()) > 0.1,
            lambda x: max(x.values()) > 0.1,
        ),
        {"training": "ordinary"},
    ),
    _table_2(
        "one-head",
        1,
        variants={f"In the basin {x}": ("local", {"basin": x}) for x in ("v > 0", "v < 0")},
        note="One head has two basins, which differ in the sign of v. The paper does not say which its run was in, "
        "and only v > 0 comes near its figures.",
    ),
    _table_2("16-heads", 16),
]
