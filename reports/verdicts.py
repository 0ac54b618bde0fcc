"""This module words each judged claim once, for our suite and a user's file alike, and writes the table of verdicts."""

from collections.abc import Sequence
from typing import NamedTuple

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


class Entry(NamedTuple):
    """An entry is what every format says of one claim."""

    checked: Checked
    claim: Claim
    outcome: Outcome
    name: str
    is_refuted: bool
    statement: Text
    note: Text
    evidence: Text
    correction: Text  # with its scope, if one is known


class Section(NamedTuple):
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
        statement, note, correction = typeset(claim.statement), typeset(claim.note), []
        for x in results:
            if x.claim.id == f"{claim.id}/corrected" and x.outcome:
                correction = typeset(f"{x.with_note} This is {x.outcome.label}, for: {with_raised_powers(x.scope)}.")
    else:
        read, note, correction = _read(outcome.reading), [claim.note], _read(checked.correction)
        statement = [claim.wording, " (", *read, ")."] if claim.wording else [*read, "."]
    name, is_refuted = ", ".join(filter(None, [claim.id, claim.source])), outcome.verdict == REFUTED
    return Entry(checked, claim, outcome, name, is_refuted, statement, note, _read(checked.finding), correction)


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
    """Write a table for each paper, or in Markdown a page. The caption is LaTeX, and the first table has the label."""
    if kind in ("csv", "json"):
        return formats.render(pd.DataFrame(_record(paper, x) for paper, results in judged for x in results), kind)
    if kind == "markdown":
        return markup.filled("findings.md", papers=sections(judged), total=counts(all_results(judged)))
    tables: list[str] = []
    for each in sections(judged):
        about = latex_text(f"{each.paper.citation}: {each.counts}. {each.paper.version}")
        frame = pd.DataFrame(map(_row, each.entries))
        tables.append(floats(frame, f"{caption or ''} {about}".strip(), None if tables else label, style))
    return with_packages("\n".join(tables))
