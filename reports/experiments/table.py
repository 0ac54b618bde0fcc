"""The verdict on each experimental finding, computed from training results."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from reports.experiments import chen, cui, kept
from reports.experiments.finding import Figures, Finding, Verdict
from theory.plumbing.results import Result

FINDINGS = [*cui.FINDINGS, *chen.FINDINGS]
CAPTION = (
    "The papers' experimental findings, judged from the kept training results. A figure is the median over seeds, "
    "with the lowest and the highest in brackets."
)


@dataclass(frozen=True)
class Judged:
    finding: Finding
    verdict: Verdict
    figures: str
    seeds: int
    scale: str


def spread(numbers: list[float]) -> str:
    low, middle, high = (f"{x:.3g}" for x in (min(numbers), statistics.median(numbers), max(numbers)))
    return middle if low == high else f"{middle} ({low} to {high})"


def _figures(finding: Finding, seeds: list[Figures]) -> str:
    whole, part = finding.counts(seeds)
    listed = "; ".join(f"{name}: {spread([seed[name] for seed in seeds])}" for name in seeds[0])
    return f"{listed}. Seeds that show it: {whole}{f', and {part} in part' if part else ''}."


def _scale(finding: Finding, result: Result) -> str:
    settings = result.settings | dict(finding.scale)
    widths = settings.get("widths") or sorted({width for width, _ in settings["shapes"]})
    sizes = [f"width {' and '.join(map(str, widths))}", f"{settings['steps'] * settings.get('times', 1):,} steps"]
    if finding in cui.FINDINGS:
        return ", ".join([f"D={settings['examples']}", *sizes])
    d, layers = settings.get("d", 16), " and ".join(map(str, settings["layers"]))  # the first release had only d = 16
    return ", ".join([f"d={d}", f"n={settings['examples']}", f"{layers} layers", *sizes])


def _judged(finding: Finding, result: Result | None) -> Judged:
    if result is None or not (seeds := finding.figures(result)):
        return Judged(finding, Verdict.NOT_RUN, "", 0, "")
    return Judged(finding, finding.verdict(seeds), _figures(finding, seeds), len(seeds), _scale(finding, result))


def judge(results: Iterable[Result]) -> list[Judged]:
    """Every finding, by the result of its experiment."""
    by_name = {result.experiment: result for result in results}
    return [_judged(finding, by_name.get(finding.experiment)) for finding in FINDINGS]


def findings_of(result: Result) -> list[Judged]:
    """Those that this result's rows decide."""
    return [x for x in judge([result]) if x.verdict != Verdict.NOT_RUN]


def experiments() -> pd.DataFrame:
    rows = [
        (x.finding.id, x.finding.statement, x.finding.rule.wording, x.figures, x.seeds, x.scale, str(x.verdict))
        for x in judge(kept.results().values())
    ]
    frame = pd.DataFrame(rows, columns=["id", "statement", "rule", "figures", "seeds", "scale", "verdict"])
    frame.attrs["keys"] = 1
    return frame
