"""The experimental findings of Cui et al."""

from functools import partial
from itertools import pairwise
from typing import Any

from reports.experiments.finding import Figures, Finding, Rule, Seed, beats

TABLE_1 = {
    6: {1: 0.41878, 2: 0.29825, 3: 0.58036, 6: 0.56292},
    64: {1: 0.18983, 8: 0.00769, 16: 0.01724, 64: 0.04899},
    128: {1: 0.16619, 8: 0.00577, 16: 0.00244, 64: 0.00611, 128: 0.01254},
    256: {1: 0.16141, 8: 0.00587, 16: 0.00144, 64: 0.00134, 128: 0.00159, 256: 0.00549},
}
TABLE_2 = {
    ("local", 1.0): {1: 0.01464, 16: 0.00285},
    ("local", 0.1): {1: 0.00049, 16: 0.00096},
    ("local", 0.01): {1: 2.5e-5, 16: 9.79e-6},
    ("ordinary", 1.0): {1: 0.29317, 16: 0.60400},
    ("ordinary", 0.1): {1: 0.39023, 16: 1.23142},
    ("ordinary", 0.01): {1: 0.41253, 16: 1.12165},
}
_SPREADS = (1.0, 0.1, 0.01)


def _heads(seed: Seed, counts: tuple[int, ...] = (1, 16), **labels: Any) -> Figures:
    return {f"h={count}": seed.value(heads=count, **labels) for count in counts}


def _excess(seed: Seed) -> Figures:
    """No predictor removes the label noise, so it is left out of the comparison."""
    return {f"σ={std}, h={h}": seed.value(heads=h, noise_std=std) - std**2 for std in (0.5, 1) for h in (1, 16)}


def _key_query(seed: Seed) -> Figures:
    own = seed.value("own_weight") * len(seed.rows.scores.iloc[0])
    return {
        "residual": seed.value("residual"),
        "a·v": seed.value("a") * seed.value("v"),
        "own token": own ** (1 if seed.value("v") > 0 else -1),
    }


def _prior(tests: tuple[str, str], seed: Seed) -> Figures:
    return {f"{test}, h={h}": seed.as_trained().value(test=test, heads=h) for h in (1, 16) for test in tests}


def _spreads(seed: Seed, counts: tuple[int, ...] = (1, 16), **labels: Any) -> Figures:
    return {f"σx={std:g}, h={h}": seed.value(local_std=std, heads=h, **labels) for h in counts for std in _SPREADS}


def _table_1(width: int, counts: tuple[int, ...], statement: str) -> Finding:
    one, best, most = (f"h={count}" for count in counts)
    measure, rule = partial(_heads, counts=tuple(TABLE_1[width]), width=width), beats((best, one), (best, most))
    experiment = "heads" if width == 64 else "wide"
    return Finding(f"cui/table1/width-{width}", experiment, statement, measure, rule, {"widths": [width]})


def _width_6(D: int) -> Finding:
    statement = "Table 1: at width 6, two heads beat one, and three or six do worse than one (0.42, 0.30, 0.58, 0.56)."
    rule = beats(("h=2", "h=1"), ("h=1", "h=3"), ("h=1", "h=6"))
    rule = Rule(rule.wording.replace("half of these", "the first of these"), rule.whole, beats(("h=2", "h=1")).whole)
    measure = partial(_heads, counts=(1, 2, 3, 6), examples=D)
    return Finding(f"cui/table1/width-6/D={D}", "narrow", statement, measure, rule, {"examples": D})


def _table_2(name: str, heads: int, **labels: Any) -> Finding:
    printed = {f"σx={std:g}, h={heads}": TABLE_2["ordinary", std][heads] for std in _SPREADS}
    listed = ", ".join(f"{loss:.2f}" for loss in printed.values())

    def within(factor: float, figures: Figures) -> bool:
        return all(1 / factor < figures[key] / loss < factor for key, loss in printed.items())

    return Finding(
        f"cui/table2/{name}",
        "local",
        f"Table 2: under the shift, the losses of h={heads} are {listed}.",
        partial(_spreads, counts=(heads,), training="ordinary", **labels),
        Rule("Each is within a factor of 1.5 of the paper's. In part: of 3.", partial(within, 1.5), partial(within, 3)),
    )


def _stays(figures: Figures) -> list[bool]:
    return [figures[f"σx=0.01, h={h}"] > 0.1 for h in (1, 16)]


_MORE_HEADS = beats(("h=16", "h=1"))
_FALLING = [(f"σx={b:g}, h={h}", f"σx={a:g}, h={h}") for h in (1, 16) for a, b in pairwise(_SPREADS)]

FINDINGS = [
    Finding(
        "cui/more-heads",
        "examples",
        "Figure 4: several heads beat one.",
        lambda seed: _heads(seed.as_trained()),
        _MORE_HEADS,
    ),
    *map(_width_6, (10, 30, 40)),
    _table_1(
        64, (1, 8, 64), "Table 1: at width 64, eight heads beat one, and 64 are too narrow (0.19, 0.0077, 0.049)."
    ),
    _table_1(
        128, (1, 16, 128), "Table 1: at width 128, 16 heads beat one, and 128 are too narrow (0.17, 0.0024, 0.013)."
    ),
    _table_1(
        256, (1, 64, 256), "Table 1: at width 256, 64 heads beat one, and 256 are too narrow (0.16, 0.0013, 0.0055)."
    ),
    Finding(
        "cui/head-size",
        "head-size",
        "Figure 7: with 8 dimensions to a head, more heads lower the loss.",
        partial(_heads, counts=(1, 2, 4, 8)),
        beats(("h=2", "h=1"), ("h=4", "h=2"), ("h=8", "h=4")),
    ),
    Finding(
        "cui/key-query",
        "key-query",
        "Figures 5, 6 and 15: A becomes a multiple of I with the sign of v, "
        "which decides if the query attends to itself.",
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
        lambda seed: _heads(seed.as_trained(), test="as trained"),
        _MORE_HEADS,
    ),
    Finding(
        "cui/prior/shorter",
        "prior",
        "Figures 8 and 9: along the prior's mean, a shorter θ has the lower loss.",
        partial(_prior, ("shorter", "parallel")),
        beats(("shorter, h=1", "parallel, h=1"), ("shorter, h=16", "parallel, h=16")),
    ),
    Finding(
        "cui/prior/direction",
        "prior",
        "Figures 8 and 9: a step along the prior's mean costs less than one across it.",
        partial(_prior, ("parallel", "perpendicular")),
        beats(("parallel, h=1", "perpendicular, h=1"), ("parallel, h=16", "perpendicular, h=16")),
    ),
    Finding(
        "cui/noise",
        "noise",
        "Figure 16: with noisy labels, several heads beat one. (Our figures leave out σ².)",
        _excess,
        beats(("σ=0.5, h=16", "σ=0.5, h=1"), ("σ=1, h=16", "σ=1, h=1")),
    ),
    Finding(
        "cui/correlated",
        "correlated",
        "Figure 17: with correlated features, several heads beat one.",
        _heads,
        _MORE_HEADS,
    ),
    Finding(
        "cui/local",
        "local",
        "Table 2: after training on local examples, the loss falls with σx.",
        partial(_spreads, training="local"),
        beats(*_FALLING),
    ),
    Finding(
        "cui/shift",
        "local",
        "Table 2: after training on ordinary examples, the loss on local ones does not vanish with σx.",
        partial(_spreads, training="ordinary"),
        Rule(
            "At σx=0.01 both losses exceed 0.1. In part: one does.", lambda x: all(_stays(x)), lambda x: any(_stays(x))
        ),
    ),
    _table_2("one-head/v-positive", 1, basin="v > 0"),
    _table_2("one-head/v-negative", 1, basin="v < 0"),
    _table_2("16-heads", 16),
]
