"""A finding of a paper's experiments, and how the figures of several seeds become its verdict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import pandas as pd

from theory.plumbing.results import Result

Figures = Mapping[str, float]  # of one seed, by name

GAIN = 0.9  # a loss beats another if it is below this share of it
_NEARLY_ALL = 0.8  # of the seeds: all of four, seven of eight, or eight of ten


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    PARTLY = "partly"
    NOT_AT_THIS_SCALE = "not at this scale"
    NOT_RUN = "not run"


class NotRun(LookupError):
    """The result lacks rows that a finding needs."""


@dataclass(frozen=True, eq=False)
class Seed:
    """One seed's rows of a result, with those of the baselines."""

    rows: pd.DataFrame
    settings: Mapping[str, Any]

    def where(self, **labels: object) -> "Seed":
        rows = self.rows
        for name, value in labels.items():
            rows = rows[rows[name] == value] if name in rows else rows[:0]
        if rows.empty:
            raise NotRun
        return Seed(rows, self.settings)

    def values(self, column: str, **labels: object) -> list[float]:
        rows = self.where(**labels).rows
        if column not in rows:
            raise NotRun
        return rows[column].tolist()

    def value(self, column: str = "loss", **labels: object) -> float:
        """Rows that the labels do not tell apart, such as those of several depths, give their median."""
        return float(pd.Series(self.values(column, **labels)).median())

    def as_trained(self) -> "Seed":
        return self.where(examples=self.settings["examples"])

    def most_heads(self) -> int:
        if (most := self.rows.heads.max()) > 1:
            return int(most)
        raise NotRun


@dataclass(frozen=True)
class Rule:
    """What one seed has to show."""

    wording: str
    whole: Callable[[Figures], bool]
    part: Callable[[Figures], bool]


@dataclass(frozen=True)
class Finding:
    id: str
    experiment: str
    statement: str  # the paper's
    measure: Callable[[Seed], Figures]
    rule: Rule
    scale: Mapping[str, Any] = field(default_factory=dict)  # where its rows differ from the result's settings

    @property
    def paper(self) -> str:
        return f"{self.id.partition('/')[0].capitalize()} et al."

    def figures(self, result: Result) -> list[Figures]:
        """Of each seed that has the rows."""
        rows, found = pd.DataFrame(result.rows), []
        seeds = rows["seed"] if "seed" in rows else pd.Series(0, rows.index)
        for seed in seeds.dropna().unique():
            try:
                found.append(self.measure(Seed(rows[seeds.isna() | (seeds == seed)], result.settings)))
            except NotRun:
                continue
        return found

    def counts(self, figures: list[Figures]) -> tuple[int, int]:
        """Of the seeds that show the whole finding, and of the others that show its part."""
        others = [seed for seed in figures if not self.rule.whole(seed)]
        return len(figures) - len(others), sum(map(self.rule.part, others))

    def verdict(self, figures: list[Figures]) -> Verdict:
        """Reproduced if nearly all seeds show the whole finding, and partly if most show at least its part."""
        if not figures:
            return Verdict.NOT_RUN
        whole, part = self.counts(figures)
        if whole >= _NEARLY_ALL * len(figures):
            return Verdict.REPRODUCED
        return Verdict.PARTLY if 2 * (whole + part) > len(figures) else Verdict.NOT_AT_THIS_SCALE


def beats(*pairs: tuple[str, str]) -> Rule:
    """In each pair of figures, the first beats the second."""
    wording = "; ".join(f"{low} < {GAIN} × {high}" for low, high in pairs)
    if len(pairs) == 1:
        ((low, high),) = pairs
        return Rule(f"{wording}. In part: lower at all.", lambda x: x[low] < GAIN * x[high], lambda x: x[low] < x[high])
    return Rule(
        f"{wording}. In part: half of these.",
        lambda x: all(x[low] < GAIN * x[high] for low, high in pairs),
        lambda x: 2 * sum(x[low] < GAIN * x[high] for low, high in pairs) >= len(pairs),
    )
