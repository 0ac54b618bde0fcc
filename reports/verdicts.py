"""This module words each judged claim once, for our suite and a user's file alike, and writes the table of verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from checks.claim import Claim, Paper
from checks.results import Checked, Judged, all_results, counts
from checks.verdicts import REFUTED, Outcome
from checks.words import Reading
from reports import formats, markup
from reports.cells import Cell, formula_cell
from reports.escaping import latex_text
from reports.latex import PLAIN, Style, floats, with_packages
from reports.markup import Text
from reports.prose import typeset, with_raised_powers
from theory.models import values


@dataclass(frozen=True)
class Entry:
    """An entry is what every format says of one claim."""

    checked: Checked
    claim: Claim
    outcome: Outcome
    statement: Text
    note: Text
    correction: Text  # with its scope, if one is known

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.claim.id, self.claim.source]))

    @property
    def is_refuted(self) -> bool:
        return self.outcome.verdict == REFUTED

    @property
    def evidence(self) -> Text:
        return _read(self.checked.finding)


@dataclass(frozen=True)
class Section:
    paper: Paper
    entries: list[Entry]
    counts: str


def _read(reading: Reading) -> Text:
    """Typeset the judge's words and formulas."""
    return [with_raised_powers(x) if isinstance(x, str) else formula_cell(x).parts[0] for x in reading]


def _entry(checked: Checked, results: Sequence[Checked]) -> Entry:
    """Our correction is shown only if this run confirmed it. A user's is derived, and their own sentences stay text."""
    claim, outcome = checked.claim, checked.outcome
    if claim.wording is None:
        right = next((x for x in results if x.claim.id == f"{claim.id}/corrected" and x.outcome), None)
        said = (
            f"{right.with_note} This is {right.outcome.label}, for: {with_raised_powers(right.scope)}." if right else ""
        )
        return Entry(checked, claim, outcome, typeset(claim.statement), typeset(claim.note), typeset(said))
    read, derived = _read(outcome.reading), outcome.correction
    statement = [claim.wording, " (", *read, ")."] if claim.wording else [*read, "."]
    correction = _read((*derived.reading, f". Scope: {derived.scope}." if derived.scope else ".")) if derived else []
    return Entry(checked, claim, outcome, statement, [claim.note], correction)


def sections(judged: Judged) -> list[Section]:
    return [Section(paper, [_entry(x, results) for x in results], counts(results)) for paper, results in judged]


def _record(paper: Paper, each: Checked) -> dict[str, str]:
    claim, outcome = each.claim, each.outcome
    return {
        "id": claim.id,
        "source": claim.source,
        "statement": each.with_note,
        "verdict": outcome.verdict,
        "basis": outcome.basis,
        "scope": each.scope,
        "deciding figure": each.headline,
        "hint": outcome.hint,
        "correction": outcome.correction.summary if outcome.correction else "",
        "paper": paper.name,
    }


def _row(x: Entry) -> dict[str, str | Cell]:
    """All long text shares one column, as several would be too narrow."""
    return {
        "verdict": x.outcome.label,
        "claim": Cell("", [f"{x.name}: ", *x.statement, " ", *x.note, " ", *x.evidence]),
    }


def render(
    judged: Judged, kind: str, caption: str | None = None, label: str | None = None, style: Style = PLAIN
) -> str:
    """Write a table for each paper, or in Markdown a page. The caption is LaTeX."""
    if values.choice("format", kind, formats.SUFFIXES) in ("csv", "json"):
        return formats.render(pd.DataFrame(_record(paper, x) for paper, results in judged for x in results), kind)
    if kind == "markdown":
        return markup.filled("findings.md", papers=sections(judged), total=counts(all_results(judged)))
    tables = []
    for k, each in enumerate(sections(judged), 1):
        about = latex_text(f"{each.paper.citation}: {each.counts}. {each.paper.version}")
        own_label = f"{label}-{k}" if label and k > 1 else label
        tables.append(
            floats(pd.DataFrame(map(_row, each.entries)), f"{caption or ''} {about}".strip(), own_label, style)
        )
    return with_packages("\n".join(tables))
