"""This module gives the verdict on each experimental finding, computed from training results."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from reports import markup
from reports.experiments import chen, cui, kept
from reports.experiments.finding import Figures, Finding, Verdict, verdict
from theory.models.description import among
from theory.plumbing.results import Result

FINDINGS = [*cui.FINDINGS, *chen.FINDINGS]
CAPTION = "The papers' experimental findings, judged from the kept training results by the seeds that show each."
_SIZES = ("d", "examples", "layers", "steps")  # the settings that say at what scale an experiment ran


@dataclass(frozen=True)
class Reproduction:
    """This says how far our runs bear a finding out."""

    finding: Finding
    variants: list[str]  # a line for each variant that has run
    verdict: Verdict = Verdict.NOT_RUN
    shown: str = ""  # how many of the seeds show it
    figures: str = ""
    seeds: int = 0
    scale: str = ""


def _spread(numbers: list[float]) -> str:
    low, middle, high = (f"{x:.3g}" for x in (min(numbers), statistics.median(numbers), max(numbers)))
    return middle if low == high else f"{middle} ({low} to {high})"


def _summary(finding: Finding, seeds: list[Figures]) -> tuple[Verdict, str, str]:
    """Give the verdict, the count of the seeds that show the finding, and their figures."""
    whole = sum(map(finding.rule.whole, seeds))
    part = sum(finding.rule.part(seed) and not finding.rule.whole(seed) for seed in seeds)
    shown = f"{whole} of {len(seeds)}" + (f", and {part} in part" if part else "")
    listed = "; ".join(f"{name}: {_spread([seed[name] for seed in seeds])}" for name in seeds[0])
    return verdict(whole, part, len(seeds)), shown, f"{listed}. Seeds that show it: {shown}."


def _judged(finding: Finding, results: dict[str, Result]) -> Reproduction:
    variants = [
        f"{how}: {_summary(finding, seeds)[2]}"
        for how, (name, labels) in finding.variants.items()
        if name in results and (seeds := finding.figures(results[name], labels))
    ]
    result = results.get(finding.experiment)
    if not (result and (seeds := finding.figures(result, finding.labels))):
        return Reproduction(finding, variants)
    sizes = among(result.settings, _SIZES) | {"largest width": max(result.settings["shapes"])[0]}
    scale = ", ".join(f"{name} {size}" for name, size in sizes.items())
    return Reproduction(finding, variants, *_summary(finding, seeds), len(seeds), scale)


def judge(results: Iterable[Result]) -> list[Reproduction]:
    """Judge every finding by the result of its experiment."""
    by_name = {result.experiment: result for result in results}
    return [_judged(finding, by_name) for finding in FINDINGS]


def experiments() -> pd.DataFrame:
    judged = judge(kept.results().values())
    frame = pd.DataFrame(
        {"id": x.finding.id, "statement": x.finding.statement, "rule": x.finding.rule.wording}
        | vars(x)
        | {"variants": " ".join(x.variants)}
        for x in judged
    ).drop(columns="finding")
    frame.attrs["hidden"] = ["rule", "figures", "seeds", "scale", "variants"]
    frame.attrs["appendix"] = markup.filled("experiments.md", judged=judged)
    return frame
