"""The experimental findings of Chen et al. A risk is the median over prompts, unless it says otherwise."""

import math
from functools import partial

from reports.experiments.finding import GAIN, Figures, Finding, Rule, Seed, beats

_DOMINANT = 0.6  # of a layer's importance
_EVEN = 1.6  # times the share of a head among equals
_LEARNED = 0.25  # of the risk of predicting 0. The shares in a network that has learned less are noise.
_ALIKE = 1.25


def _risks(column: str, baselines: tuple[str, ...], seed: Seed) -> Figures:
    seed = seed.as_trained()
    ours = {"one head": seed.value(column, heads=1), "many heads": seed.value(column, heads=seed.most_heads())}
    return ours | {name: seed.value(column, model=name) for name in baselines}


def _means(seed: Seed) -> Figures:
    diverged = seed.as_trained().value("diverged", heads=seed.most_heads())
    return {**_risks("loss", ("ridge",), seed), "share diverged": diverged}


def _shares(seed: Seed, **labels: object) -> Figures:
    seed = seed.where(**labels)
    heads = seed.most_heads()
    seed = seed.where(heads=heads, layers=seed.rows.layers.max())
    shares = {f"layer {k}": seed.value("largest_share", layer=k) for k in sorted(set(seed.rows.layer))}
    risk = seed.value("median")
    return {**shares, "heads": heads, "risk/s": risk / (seed.settings["sparsity"] or seed.settings["d"])}


def _dominant(figures: Figures) -> list[bool]:
    return [share >= _DOMINANT for name, share in figures.items() if name.startswith("layer")]


_PATTERN = Rule(
    f"The largest share is at most {_EVEN}/heads in layer 1, and at least {_DOMINANT} in every later one. In part: it "
    f"reaches {_DOMINANT} in some later layer, and not in the first. Either needs a risk below {_LEARNED}·s.",
    lambda x: x["risk/s"] < _LEARNED and x["layer 1"] <= _EVEN / x["heads"] and all(_dominant(x)[1:]),
    lambda x: x["risk/s"] < _LEARNED and not _dominant(x)[0] and any(_dominant(x)[1:]),
)
_IMPORTANCE = "All heads matter in the first layer, and one in each later layer."


def _pruning(seed: Seed) -> Figures:
    last, heads = seed.where(layer=seed.rows.layer.max()), seed.most_heads()
    risks = {name: last.value("median", heads=heads, model=name) for name in ("whole", "pruned")}
    return risks | {"one head": last.value("median", heads=1)}


def _probed(seed: Seed) -> Figures:
    counts = {"one head": 1, "many heads": seed.most_heads()}
    return {f"{name}, {k} steps": seed.value(heads=h, descent_steps=k) for k in (8, 128) for name, h in counts.items()}


def _gap(figures: Figures) -> float:
    return abs(math.log(figures["many heads"] / figures["one head"]))


def _recipe(name: str, experiment: str, recipe: str, how: str, times: int = 1) -> Finding:
    statement = f"Figure 4: {_IMPORTANCE.lower()} (We {how}.)"
    measure = partial(_shares, recipe=recipe)
    return Finding(f"chen/head-importance/{name}", experiment, statement, measure, _PATTERN, {"times": times})


FINDINGS = [
    Finding(
        "chen/more-heads",
        "risk",
        "Figures 1b and 3: more heads lower the risk. (We take its median.)",
        partial(_risks, "median", ()),
        beats(("many heads", "one head")),
    ),
    Finding(
        "chen/beats-ridge",
        "risk",
        "Figure 1b: with few examples, the transformer beats least squares and ridge. (We take median risks.)",
        partial(_risks, "median", ("least squares", "ridge", "lasso")),
        beats(("many heads", "least squares"), ("many heads", "ridge")),
    ),
    Finding(
        "chen/mean-risk",
        "risk",
        "Figure 1b: both hold for the mean risk, which is what the paper draws.",
        _means,
        beats(("many heads", "one head"), ("many heads", "ridge")),
    ),
    Finding("chen/head-importance", "importance", f"Figures 1c and 4: {_IMPORTANCE.lower()}", _shares, _PATTERN),
    _recipe("small-weights", "pattern", "small weights", "start from smaller weights"),
    _recipe("low-rate", "pattern", "paper's rate", "take the paper's constant rate"),
    _recipe("more-heads", "pattern", "twice the heads", "take twice the heads"),
    _recipe("longer", "pattern", "thrice the steps", "train three times as long", 3),
    _recipe("constructed", "construction", "fine-tuned", "start from Propositions C.1 and C.2"),
    Finding(
        "chen/pruning",
        "pruning",
        "Figures 1d and 5 to 8: pruned to one head in each later layer, the network does as before, "
        "unlike one with one head.",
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
        "Figure 2b: descent on the first layer's output is faster, and reaches a lower mean risk, with more heads.",
        _probed,
        beats(("many heads, 8 steps", "one head, 8 steps"), ("many heads, 128 steps", "one head, 128 steps")),
    ),
    Finding(
        "chen/dense",
        "dense",
        "Figure 10: at s = d, more heads make no clear difference.",
        partial(_risks, "median", ()),
        Rule(
            f"Neither risk is below {GAIN} × the other. In part: neither is below 0.8 ×.",
            lambda x: _gap(x) < -math.log(GAIN),
            lambda x: _gap(x) < -math.log(0.8),
        ),
    ),
    Finding("chen/decoder", "decoder", f"Figure 9: in a decoder too, {_IMPORTANCE.lower()}", _shares, _PATTERN),
]
