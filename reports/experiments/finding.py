"""For each finding of a paper's experiments, a rule says what one seed has to show, and the seeds vote."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import Any

import pandas as pd

from theory.plumbing.results import Result

Figures = Mapping[str, float]  # of one seed, by name
Labels = Mapping[str, Any]  # the values that some columns must have

GAIN = 0.9  # a loss beats another if it is below this share of it
_NEARLY_ALL = 0.8  # of the seeds: all of four, seven of eight, or eight of ten
_FEWEST_SEEDS = 3  # with fewer, "most seeds" and "nearly all" are the same thing


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    PARTLY = "partly"
    NOT_AT_THIS_SCALE = "not at this scale"
    TOO_FEW_SEEDS = "too few seeds"
    NOT_RUN = "not run"


class NotRun(LookupError):
    """The result lacks rows that a finding needs."""


def where(rows: pd.DataFrame, **labels: object) -> pd.DataFrame:
    for name, wanted in labels.items():
        rows = rows[rows[name] == wanted] if name in rows else rows[:0]
    if rows.empty:
        raise NotRun
    return rows


def value(rows: pd.DataFrame, column: str = "loss", **labels: object) -> float:
    """Look a figure up. Rows that the labels do not tell apart, such as those of several depths, give their median."""
    if column not in rows:
        raise NotRun
    return float(where(rows, **labels)[column].median())


def verdict(whole: int, part: int, seeds: int) -> Verdict:
    """Judge by the seeds that show the whole finding, and the others that show its part."""
    if seeds < _FEWEST_SEEDS:
        return Verdict.TOO_FEW_SEEDS
    if whole >= _NEARLY_ALL * seeds:
        return Verdict.REPRODUCED
    return Verdict.PARTLY if 2 * (whole + part) > seeds else Verdict.NOT_AT_THIS_SCALE


@dataclass(frozen=True)
class Rule:
    """A rule says what one seed has to show: the whole finding, or its stated part."""

    wording: str
    whole: Callable[[Figures], bool]
    part: Callable[[Figures], bool]


@dataclass(frozen=True)
class Finding:
    id: str
    experiment: str
    statement: str  # the paper's, in one short line
    measure: Callable[[pd.DataFrame], Figures]  # from one seed's rows, with those of the baselines
    rule: Rule
    labels: Labels = field(default_factory=dict)  # of the rows that decide it
    variants: Mapping[str, tuple[str, Labels]] = field(default_factory=dict)  # further evidence: experiment and labels
    note: str = ""  # what the paper prints, and how to read our runs

    @property
    def paper(self) -> str:
        return f"{self.id.partition('/')[0].capitalize()} et al."

    def figures(self, result: Result, labels: Labels) -> list[Figures]:
        """Measure each seed that has the rows. Unless the labels say otherwise, they are at the trained length."""
        settings, found = result.settings, []
        usual = {"seed": 0, "examples": settings["examples"], "s": settings.get("sparsity") or settings.get("d", 16)}
        rows = pd.DataFrame(result.rows)
        rows = rows.assign(**{name: x for name, x in usual.items() if name not in rows})
        for seed in rows.seed.dropna().unique():
            with suppress(NotRun):
                own = rows[rows.seed.isna() | (rows.seed == seed)]
                found.append(self.measure(where(own, **{"examples": settings["examples"], **labels})))
        return found


def beats(*pairs: tuple[str, str]) -> Rule:
    """Ask that in each pair of figures the first beats the second."""

    def gains(figures: Figures, factor: float = GAIN, share: float = 1) -> bool:
        return sum(figures[low] < factor * figures[high] for low, high in pairs) >= share * len(pairs)

    wording = "; ".join(f"{low} < {GAIN} × {high}" for low, high in pairs)
    if len(pairs) == 1:
        return Rule(f"{wording}. In part: lower at all.", gains, partial(gains, factor=1))
    return Rule(f"{wording}. In part: half of these.", gains, partial(gains, share=0.5))
