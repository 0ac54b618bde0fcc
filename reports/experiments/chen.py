"""These are the experimental findings of Chen et al. A risk is the median over prompts, unless it says otherwise."""

from functools import partial

import pandas as pd

from reports.experiments.finding import GAIN, Figures, Finding, NotRun, Rule, beats, value, where

_DOMINANT = 0.6  # of a layer's importance
_EVEN = 1.6  # times the share of a head among equals
_LEARNED = 0.25  # of the risk of predicting 0. The shares in a network that has learned less are noise.
_ALIKE = 1.25


def _many_heads(rows: pd.DataFrame) -> pd.DataFrame:
    if not (most := rows.heads.max()) > 1:
        raise NotRun
    return where(rows, heads=most)


def _risks(rows: pd.DataFrame, column: str = "median", baselines: tuple[str, ...] = ()) -> Figures:
    ours = {"one head": value(rows, column, heads=1), "many heads": value(_many_heads(rows), column)}
    return ours | {name: value(rows, column, model=name) for name in baselines}


def _means(rows: pd.DataFrame) -> Figures:
    return {**_risks(rows, "loss", ("ridge",)), "share diverged": value(_many_heads(rows), "diverged")}


def _shares(rows: pd.DataFrame) -> Figures:
    rows = where(_many_heads(rows), layers=rows.layers.max())
    shares = {f"layer {k}": value(rows, "largest_share", layer=k) for k in sorted(set(rows.layer))}
    return {**shares, "heads": value(rows, "heads"), "risk/s": value(rows, "median") / value(rows, "s")}


def _dominant(figures: Figures) -> list[bool]:
    return [share >= _DOMINANT for name, share in figures.items() if name.startswith("layer")]


_PATTERN = Rule(
    f"The largest share is at most {_EVEN}/heads in layer 1, and at least {_DOMINANT} in every later one. In part: it "
    f"reaches {_DOMINANT} in some later layer, and not in the first. Either needs a risk below {_LEARNED}·s.",
    lambda x: x["risk/s"] < _LEARNED and x["layer 1"] <= _EVEN / x["heads"] and all(_dominant(x)[1:]),
    lambda x: x["risk/s"] < _LEARNED and not _dominant(x)[0] and any(_dominant(x)[1:]),
)


def _pruning(rows: pd.DataFrame) -> Figures:
    last = where(rows, layer=rows.layer.max())
    risks = {name: value(_many_heads(last), "median", model=name) for name in ("whole", "pruned")}
    return risks | {"one head": value(last, "median", heads=1)}


def _probed(rows: pd.DataFrame) -> Figures:
    risks = {k: _risks(where(rows, descent_steps=k), "loss") for k in (8, 128)}
    return {f"{name}, {k} steps": risk for k, own in risks.items() for name, risk in own.items()}


def _alike(factor: float, figures: Figures) -> bool:
    return factor * max(figures.values()) < min(figures.values())


FINDINGS = [
    Finding(
        "chen/more-heads",
        "risk",
        "Figures 1b and 3: more heads lower the risk. (We take its median.)",
        _risks,
        beats(("many heads", "one head")),
    ),
    Finding(
        "chen/beats-ridge",
        "risk",
        "Figure 1b: the transformer beats least squares and ridge. (We take median risks.)",
        partial(_risks, baselines=("least squares", "ridge", "lasso")),
        beats(("many heads", "least squares"), ("many heads", "ridge")),
        note="There are fewer examples than features. One head does as ridge does, and four stay well above lasso.",
    ),
    Finding(
        "chen/mean-risk",
        "risk",
        "Figure 1b: both hold for the mean risk, which is what the paper draws.",
        _means,
        beats(("many heads", "one head"), ("many heads", "ridge")),
        note="The stack is a polynomial of high degree, so rare prompts decide its mean. "
        "A prompt has diverged if its risk exceeds 100 times the labels' variance.",
    ),
    Finding(
        "chen/head-importance",
        "importance",
        "Figures 1c and 4: all heads matter in the first layer, and one in each later layer.",
        _shares,
        _PATTERN,
        variants={
            "From smaller weights": ("pattern", {"recipe": "small weights"}),
            "At the paper's constant rate": ("pattern", {"recipe": "paper's rate"}),
            "With twice the heads": ("pattern", {"recipe": "twice the heads"}),
            "After three times the steps": ("pattern", {"recipe": "thrice the steps"}),
            "Fine-tuned from Propositions C.1 and C.2": ("construction", {"recipe": "fine-tuned"}),
        },
        note="From random weights, one to three heads carry the first layer. Fine-tuned from the paper's construction, "
        "the network keeps even heads there, and a leading head in each later layer. "
        "So it can hold the pattern, but our training does not find it.",
    ),
    Finding(
        "chen/pruning",
        "pruning",
        "Figures 1d and 5 to 8: one head in each later layer does as well as all, and beats one in every layer.",
        _pruning,
        Rule(
            f"At the last layer's probe, pruned < {_ALIKE} × whole; pruned < {GAIN} × one head. In part: either.",
            lambda x: x["pruned"] < min(_ALIKE * x["whole"], GAIN * x["one head"]),
            lambda x: x["pruned"] < max(_ALIKE * x["whole"], GAIN * x["one head"]),
        ),
    ),
    Finding(
        "chen/p-probing",
        "p-probing",
        "Figure 2b: with more heads, descent on the first layer's output reaches a lower mean risk, and sooner.",
        _probed,
        beats(("many heads, 8 steps", "one head, 8 steps"), ("many heads, 128 steps", "one head, 128 steps")),
        note="Every seed goes the paper's way, but most by less than a tenth.",
    ),
    Finding(
        "chen/dense",
        "dense",
        "Figure 10: at s = d, more heads make no clear difference.",
        _risks,
        Rule(
            f"Neither risk is below {GAIN} × the other. In part: neither is below 0.8 ×.",
            partial(_alike, GAIN),
            partial(_alike, 0.8),
        ),
        note="One head already does as ridge does, which is the best predictor for dense Gaussian weights.",
    ),
    Finding(
        "chen/decoder",
        "decoder",
        "Figure 9: in a decoder too, all heads matter in the first layer, and one in each later layer.",
        _shares,
        _PATTERN,
    ),
]
