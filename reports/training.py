"""Training results: the one place that decides what reproduces, and their tables, figures and captions.

Each experiment has a judge, which turns its rows into observations. Each observation agrees with the paper, disagrees,
or tells nothing. Error bars cover the test prompts and not the training, so a verdict speaks of these runs alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import hypot
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reports.style import Plot
from reports.training_plots import key_query, lines, shares
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing import results
from theory.plumbing.results import Result

REPRODUCED, PARTLY, NOT_REPRODUCED, INCONCLUSIVE = "reproduced", "partly reproduced", "not reproduced", "inconclusive"
_ERRORS = 3  # standard errors by which two means have to differ
_CLEARLY = 1.1  # the least ratio of two medians that counts, as they have no error bars
_SAME_SIZE = 10  # the largest ratio to a paper's value that is the same order of magnitude
_DOMINANT = 0.5  # a head's share, when it matters more than all others together
_ISOTROPIC = 0.1  # the largest relative distance from a multiple of I

_KEPT = Path(__file__).parent / "results"

# Tables 1 and 2 of Cui et al.
_BY_WIDTH = {
    6: {1: 0.41878, 2: 0.29825, 3: 0.58036, 6: 0.56292},
    64: {1: 0.18983, 8: 0.00769, 16: 0.01724, 64: 0.04899},
    128: {1: 0.16619, 8: 0.00577, 16: 0.00244, 64: 0.00611, 128: 0.01254},
    256: {1: 0.16141, 8: 0.00587, 16: 0.00144, 64: 0.00134, 128: 0.00159, 256: 0.00549},
}
_BY_SPREAD = {
    ("local", 1.0): {1: 0.01464, 16: 0.00285},
    ("local", 0.1): {1: 0.00049, 16: 0.00096},
    ("local", 0.01): {1: 2.5e-5, 16: 9.79e-6},
    ("ordinary", 1.0): {1: 0.29317, 16: 0.60400},
    ("ordinary", 0.1): {1: 0.39023, 16: 1.23142},
    ("ordinary", 0.01): {1: 0.41253, 16: 1.12165},
}
_STACK = ["noise_std", "layers", "width", "heads"]
_HEADERS = {"noise_std": r"\sigma", "local_std": r"\sigma_x"} | {
    name: rf"\mbox{{{name.replace('_', ' ')}}}"
    for name in ("largest_share", "descent_steps", "isotropic_loss", "own_weight")
}

Observations = Iterator[tuple[bool | None, str]]  # whether each agrees with the paper, and its figures in a sentence


def _groups(data: pd.DataFrame, *names: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows for each value of these settings. The opening of a sentence names those that vary."""
    varying = [name for name in names if name in data and data[name].nunique() > 1]
    words = {"noise_std": "σ = {:g}", "width": "width {:g}", "layers": "depth {:g}", "heads": "{:g} heads"}
    for key, rows in data.groupby(varying) if varying else [((), data)]:
        said = ", ".join(words[name].format(x) for name, x in zip(varying, key, strict=True))
        opening = "With" if varying == ["heads"] else "At"
        yield f"{opening} {said}, ".replace(" 1 heads", " one head") * bool(said), rows


def _fewest_and_most(data: pd.DataFrame) -> Iterator[tuple[str, pd.Series, pd.Series]]:
    """For networks that differ only in their heads."""
    for at, rows in _groups(data, *_STACK[:3]):
        if rows.heads.nunique() > 1:
            yield at, rows.sort_values("heads").iloc[0], rows.sort_values("heads").iloc[-1]


def _is_below(low: Any, high: Any) -> bool:
    return bool(high.loss - low.loss > _ERRORS * hypot(low.stderr, high.stderr))


def _falls(rows: pd.DataFrame) -> bool:
    return all(_is_below(after, before) for before, after in pairwise(rows.itertuples()))


def _by_heads(few: pd.Series, many: pd.Series, column: str) -> str:
    heads = "one head" if few.heads == 1 else f"{few.heads:g} heads"
    return f"{few[column]:.3g} with {heads} and {many[column]:.3g} with {many.heads:g}"


def _more_heads(data: pd.DataFrame, _: Result) -> Observations:
    for at, few, many in _fewest_and_most(data):
        yield _is_below(many, few), f"{at}the loss is {_by_heads(few, many, 'loss')}."


def _heads(data: pd.DataFrame, result: Result) -> Observations:
    """Where the paper prints values, the rows have to come in its order."""
    for width, rows in data.groupby("width"):
        if len(printed := rows.dropna(subset="paper")) < 2:
            yield from ((x, f"At width {width}, {text}") for x, text in _more_heads(rows, result))
            continue
        ours, theirs = (", ".join(map(str, printed.sort_values(by).heads)) for by in ("loss", "paper"))
        beside = "as in the paper" if ours == theirs else f"where the paper has {theirs}"
        yield ours == theirs, f"At width {width} the order, best first, is {ours} heads, {beside}."


def _key_query(data: pd.DataFrame, _: Result) -> Observations:
    worst, negative = data.residual.max(), (data.v < 0).sum()
    yield worst < _ISOTROPIC, f"In {len(data)} seeds, A is a multiple of I to within {worst:.0%}."
    yield 0 < negative < len(data), f"{negative} of them end with v < 0."


def _examples(data: pd.DataFrame, _: Result) -> Observations:
    for at, rows in _groups(data.sort_values("examples"), *_STACK):
        first, last = rows.iloc[0], rows.iloc[-1]
        span = f"{first.loss:.3g} at D = {first.examples:g} to {last.loss:.3g} at D = {last.examples:g}"
        yield _falls(rows) if len(rows) > 1 else None, f"{at}the loss goes from {span}."


def _as_trained(data: pd.DataFrame, result: Result) -> pd.DataFrame:
    """The rows at the number of examples that training used."""
    return data[data.examples == result.settings["examples"]]


def _prior(data: pd.DataFrame, result: Result) -> Observations:
    """Without the prior mean θ is shorter, so a network that had not learnt it would do better there."""
    for at, rows in _groups(_as_trained(data, result), *_STACK):
        own, other = (rows[rows.test == test].iloc[0] for test in ("as trained", "no prior"))
        yield _is_below(own, other), f"{at}the loss is {own.loss:.3g} on the prior and {other.loss:.3g} without it."


def _local(data: pd.DataFrame, _: Result) -> Observations:
    local, shifted = (data[data.training == kind] for kind in ("local", "ordinary"))
    pairs = local.merge(shifted, on=["local_std", "width", "heads"])
    helps = all(_falls(rows.sort_values("local_std", ascending=False)) for _, rows in _groups(local, *_STACK))
    yield helps, f"As examples come closer, the loss goes from {local.loss.max():.2g} to {local.loss.min():.2g}."
    least = (pairs.loss_y / pairs.loss_x).min()
    yield least > _CLEARLY, f"After ordinary training it is at least {least:.3g} times as high."
    for at, rows in _groups(shifted.dropna(subset="paper"), *_STACK):
        low, high = rows["ours/paper"].min(), rows["ours/paper"].max()
        if len(rows):
            is_near = low > 1 / _SAME_SIZE and high < _SAME_SIZE
            yield is_near, f"{at}that loss is {low:.2g} to {high:.2g} times the paper's."


def _risk(data: pd.DataFrame, result: Result) -> Observations:
    rows = _as_trained(data, result)
    for at, few, many in _fewest_and_most(rows[rows.model == "transformer"]):
        others = rows[(rows.noise_std == few.noise_std) & rows.model.isin(["ridge", "lasso"])]
        beside = " and ".join(f"{x.median:.3g} for {x.model}" for x in others.itertuples())
        found = f"{at}the median risk at n = {few.examples:g} is {_by_heads(few, many, 'median')}, beside {beside}."
        yield few["median"] > _CLEARLY * many["median"], found


def _dense(data: pd.DataFrame, result: Result) -> Observations:
    """The lack of a gain says something only at a budget that could show one."""
    sparse = next(x for x in best().values() if x.experiment == "risk")
    is_blind = result.settings["steps"] <= sparse.settings["steps"] and judge(sparse).verdict == NOT_REPRODUCED
    for gains, found in _risk(data, result):
        yield False if gains else None if is_blind else True, found
    if is_blind:
        yield None, "At this budget more heads bring no gain on sparse tasks either."


def _importance(data: pd.DataFrame, _: Result) -> Observations:
    for at, rows in _groups(data[(data.heads > 1) & (data.layers > 1)].sort_values("layer"), *_STACK):
        if len(rows):
            first, *later = rows.largest_share
            listed = ", ".join(f"{x:.2f}" for x in rows.largest_share)
            yield first <= _DOMINANT < min(later), f"{at}the largest head's share, layer by layer, is {listed}."


def _pruning(data: pd.DataFrame, _: Result) -> Observations:
    for at, rows in _groups(data[(data.layer == data.layers) & (data.heads > 1)], *_STACK):
        if len(rows):
            whole, pruned = (rows[rows.model == kind]["median"].iloc[0] for kind in ("whole", "pruned"))
            found = f"{at}pruning takes the last layer's median risk from {whole:.3g} to {pruned:.3g}."
            yield pruned < _CLEARLY * whole, found


def _probing(data: pd.DataFrame, _: Result) -> Observations:
    """More heads have to be clearly better after the fewest steps, and never clearly worse."""
    by_steps = [_fewest_and_most(rows) for _, rows in data.groupby("descent_steps")]
    for pairs in zip(*by_steps, strict=True):
        ratios = [few["median"] / many["median"] for _, few, many in pairs]
        ends = [f"{_by_heads(few, many, 'median')} at step {few.descent_steps:g}" for _, few, many in pairs]
        found = f"{pairs[0][0]}the median risk is {ends[0]}, and {ends[-1]}."
        yield ratios[0] > _CLEARLY and min(ratios) > 1 / _CLEARLY, found


@dataclass(frozen=True)
class View:
    source: str
    finding: str  # the paper's
    judge: Callable[[pd.DataFrame, Result], Observations]
    plot: Callable[[pd.DataFrame], Plot]


def _over(x: str, *by: str, y: str = "loss") -> Callable[[pd.DataFrame], Plot]:
    return partial(lines, x, list(by), y)


_RISKS = _over("examples", "model", *_STACK, y="median")
VIEWS = {
    "heads": View(
        "Cui et al., Table 1 and Figures 4 and 7",
        "more heads help, until each is too narrow",
        _heads,
        _over("heads", "width"),
    ),
    "key-query": View(
        "Cui et al., Figures 5, 6 and 15", "A becomes a multiple of I, of either sign", _key_query, key_query
    ),
    "examples": View("Cui et al.", "more examples lower the loss", _examples, _over("examples", "width", "heads")),
    "prior": View(
        "Cui et al., Figures 8 and 9", "training learns the prior", _prior, _over("examples", "test", "width", "heads")
    ),
    "noise": View(
        "Cui et al., Figure 16", "more heads help with noisy labels", _more_heads, _over("heads", "noise_std", "width")
    ),
    "correlated": View(
        "Cui et al., Figure 17", "more heads help with correlated features", _more_heads, _over("heads", "width")
    ),
    "local": View(
        "Cui et al., Table 2",
        "local examples help, if training had them",
        _local,
        _over("local_std", "training", "width", "heads"),
    ),
    "risk": View("Chen et al.", "more heads lower the risk", _risk, _RISKS),
    "importance": View("Chen et al.", "after the first layer, one head dominates", _importance, shares),
    "pruning": View(
        "Chen et al.", "one head suffices in each later layer", _pruning, _over("layer", "model", *_STACK, y="median")
    ),
    "p-probing": View(
        "Chen et al.", "more heads preprocess better for descent", _probing, _over("descent_steps", *_STACK, y="median")
    ),
    "dense": View("Chen et al., Figure 10", "at s = d more heads bring no clear gain", _dense, _RISKS),
    "decoder": View("Chen et al., Figure 9", "one head dominates in a decoder too", _importance, shares),
}


def _published(row: dict[str, Any]) -> dict[int, float]:
    return (
        _BY_SPREAD.get((row["training"], row["local_std"]), {})
        if "training" in row
        else _BY_WIDTH.get(row["width"], {})
    )


def _data(result: Result) -> pd.DataFrame:
    frame = pd.DataFrame(result.rows)
    labels = [name for name in frame if name not in ("loss", "stderr", "median")]
    if result.experiment in ("risk", "dense"):  # the baselines have no width, heads or depth
        frame = frame[[*labels, "loss", "stderr", "median"]].astype(dict.fromkeys(_STACK[1:], "Int64"))
    if result.experiment in ("heads", "local"):
        frame["paper"] = [_published(row).get(row["heads"], np.nan) for row in result.rows]
        frame["ours/paper"] = frame.loss / frame.paper
    return frame


def table(result: Result) -> pd.DataFrame:
    frame = _data(result).drop(columns=["matrix", "scores", "shares"], errors="ignore")
    frame.attrs["keys"] = min(k for k, name in enumerate(frame) if name in ("a", "loss", "largest_share"))
    frame.attrs["math"] = _HEADERS
    return frame


def figure(result: Result) -> Plot:
    return VIEWS[result.experiment].plot(_data(result))


@dataclass(frozen=True)
class Judgement:
    verdict: str
    reasons: str


def judge(result: Result) -> Judgement:
    """Whether these runs show the paper's finding."""
    seen = list(VIEWS[result.experiment].judge(_data(result), result))
    telling = {bool(agrees) for agrees, _ in seen if agrees is not None}
    verdict = (
        PARTLY
        if len(telling) == 2
        else INCONCLUSIVE
        if not telling
        else REPRODUCED
        if telling.pop()
        else NOT_REPRODUCED
    )
    reasons = " ".join(text[0].upper() + text[1:] for _, text in seen)
    return Judgement(verdict, reasons or "These runs lack the networks that would have to be compared.")


def budget(result: Result) -> str:
    return f"{result.settings['steps']:,} steps, {result.seconds:,.0f} s on {' and '.join(result.hardware)}"


def caption(result: Result) -> str:
    view, found = VIEWS[result.experiment], judge(result)
    claim = f"that {view.finding} ({view.source})"
    opening = (
        f"Inconclusive on the claim {claim}"
        if found.verdict == INCONCLUSIVE
        else f"{found.verdict.capitalize()}: the claim {claim}"
    )
    return f"{opening}. {found.reasons} Ours: {budget(result)}, by {result.command}"


def read(path: Path) -> Result:
    result = results.read(path)
    if result.experiment not in VIEWS:
        raise values.unknown(f"experiment in {path}:", result.experiment, VIEWS)
    try:
        caption(result), table(result)
    except (KeyError, TypeError, AttributeError, IndexError, ValueError):
        raise BadInput(f"{path} is damaged: it lacks settings or columns of {result.experiment}") from None
    return result


def kept() -> dict[str, Path]:
    """The results that come with the package, by table or figure name."""
    order = list(VIEWS)
    paths = sorted(
        _KEPT.glob("*.json"),
        key=lambda x: (min(k for k, name in enumerate(order) if x.stem.startswith(name)), x.stem),
    )
    return {f"train-{path.stem}": path for path in paths}


def best() -> dict[str, Result]:
    """Each experiment once, at its most steps. Runs that share those steps are joined, as train-NAME-long."""
    every = {name: results.read(path) for name, path in kept().items()}
    found = {}
    for experiment in VIEWS:
        own = {name: x for name, x in every.items() if x.experiment == experiment}
        most = max((x.settings["steps"] for x in own.values()), default=0)
        longest = {name: x for name, x in own.items() if x.settings["steps"] == most}
        if len(runs := list(longest.values())) > 1:
            whole = replace(
                runs[0],
                command=" and ".join(x.command for x in runs),
                hardware=list(dict.fromkeys(name for x in runs for name in x.hardware)),
                seconds=sum(x.seconds for x in runs),
                rows=[row for x in runs for row in x.rows],
            )
            longest = {f"train-{experiment}-long": whole}
        found |= longest
    return found


def names() -> list[str]:
    return list(kept() | best())


def named(name: str) -> Result:
    """A kept result, or that of a file."""
    return best().get(name) or read(kept().get(name, Path(name)))
