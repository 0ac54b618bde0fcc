"""The table of verdicts, by paper: for our suite and for a user's file alike."""

from collections.abc import Sequence

import pandas as pd

from checks.claim import Paper
from checks.results import Checked, counts
from reports import formats
from reports.escaping import latex_text, markdown_text
from reports.latex import PLAIN, Style, floats, with_packages
from theory.models import values

Judged = Sequence[tuple[Paper, Sequence[Checked]]]


def _row(each: Checked) -> dict[str, str]:
    claim = each.claim
    unexpected = f", but {claim.expected} was expected" if each.outcome.verdict != claim.expected else ""
    return {
        "id": claim.id,
        "source": claim.source,
        "statement": f"{claim.statement} {claim.note}".strip(),
        "verdict": each.outcome.verdict,
        "basis": each.basis + unexpected,
        "scope": each.scope,
        "deciding figure": each.headline,
    }


def frame(judged: Judged) -> pd.DataFrame:
    return pd.DataFrame([_row(each) | {"paper": paper.name} for paper, results in judged for each in results])


def _compact(results: Sequence[Checked]) -> pd.DataFrame:
    """In four columns, which fit a page."""
    frame = pd.DataFrame(
        {
            "id": row["id"],
            "claim": ": ".join(filter(None, [row["source"], row["statement"]])),
            "verdict": f"{row['verdict']} ({row['basis']})",
            "scope and deciding figure": f"Scope: {row['scope']}. " * bool(row["scope"])
            + f"Found: {row['deciding figure']}",
        }
        for row in map(_row, results)
    )
    frame.attrs["prose"] = ["claim"] * all(each.claim.wording is None for each in results)
    return frame


def citation(paper: Paper) -> str:
    return ", ".join(filter(None, [paper.authors, paper.title]))


def total(judged: Judged) -> str:
    return f"{counts(each for _, results in judged for each in results)}."


def render(
    judged: Judged, kind: str, caption: str | None = None, label: str | None = None, style: Style = PLAIN
) -> str:
    """LaTeX and Markdown have a table for each paper, and end with the counts. The caption is LaTeX."""
    if values.choice("format", kind, formats.SUFFIXES) in ("csv", "json"):
        return formats.render(frame(judged), kind)
    parts = []
    for k, (paper, results) in enumerate(judged, 1):
        about = f"{paper.version} {counts(results)}.".strip()
        if kind == "markdown":
            heading = f"### {markdown_text(citation(paper))}\n\n{markdown_text(about)}"
            parts.append(f"{heading}\n\n{formats.to_markdown(_compact(results), style)}")
        else:
            last = f" In all, {total(judged)}" if 1 < k == len(judged) else ""
            text = " ".join(filter(None, [caption, latex_text(f"{citation(paper)}. {about}{last}")]))
            parts.append(floats(_compact(results), text, label if k == 1 or label is None else f"{label}-{k}", style))
    return "\n".join([*parts, f"In all, {total(judged)}\n"]) if kind == "markdown" else with_packages("\n".join(parts))
