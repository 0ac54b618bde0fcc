"""This module writes the table of verdicts, by paper: for our suite and for a user's file alike."""

from collections.abc import Sequence

import pandas as pd

from checks.claim import Paper
from checks.results import Checked, Judged, all_results, counts
from checks.verdicts import REFUTED
from checks.words import Reading, sentence
from reports import formats, prose
from reports.cells import Cell, formula_cell
from reports.escaping import latex_text, markdown_text
from reports.latex import PLAIN, Style, floats, with_packages
from theory.models import values

_THREE_COLUMNS = 320  # points, from which the verdict has a column of its own


def _row(each: Checked) -> dict[str, str]:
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
    }


def frame(judged: Judged) -> pd.DataFrame:
    return pd.DataFrame([_row(each) | {"paper": paper.name} for paper, results in judged for each in results])


def _compact(results: Sequence[Checked]) -> pd.DataFrame:
    """Put the verdicts into four columns, for Markdown."""
    return pd.DataFrame(
        {
            "id": each.claim.id,
            "claim": ": ".join(filter(None, [each.claim.source, each.with_note])),
            "verdict": each.outcome.label,
            "evidence": sentence(each.finding),
        }
        for each in results
    )


def typeset(reading: Reading) -> str:
    """Write words and formulas as LaTeX. A fraction in the style of running text would be too small in a table."""
    parts = (
        latex_text(prose.with_raised_powers(x))
        if isinstance(x, str)
        else rf"$\displaystyle {' '.join(formula_cell(x).math)}$"
        for x in reading
    )
    return "".join(parts)


def _statement(each: Checked) -> str:
    """Write a claim as LaTeX. A user's own sentences stay text."""
    claim, read = each.claim, typeset(each.outcome.reading)
    if claim.wording is None:
        return prose.to_latex(each.with_note)
    said = f"{latex_text(claim.wording)} ({read})" if claim.wording else read
    return f"{said}. {latex_text(claim.note)}"


def for_print(rows: Sequence[tuple[str, str, str]], header: str, style: Style) -> pd.DataFrame:
    """Lay out each id, its LaTeX and its verdict. All long text shares one column, as several would be too narrow."""
    cells = [(name, Cell("", source=source), verdict) for name, source, verdict in rows]
    if style.points < _THREE_COLUMNS:
        return pd.DataFrame([{"id and verdict": f"{name}: {verdict}", header: text} for name, text, verdict in cells])
    return pd.DataFrame(cells, columns=["id", header, "verdict"])


def _printed(each: Checked) -> tuple[str, str, str]:
    said = ": ".join(filter(None, [latex_text(each.claim.source), _statement(each).strip()]))
    return each.claim.id, f"{said} {typeset(each.finding)}", each.outcome.label


def total(judged: Judged) -> str:
    return f"{counts(all_results(judged))}."


def _ours(text: str) -> str:
    """Typeset a sentence of ours for Markdown."""
    return "".join(
        f"${x.latex.strip()}$" if x.latex else f"`{x.text}`" if x.is_code else markdown_text(x.text)
        for x in prose.parts(prose.with_raised_powers(text))
    )


def _correction(paper: Paper, each: Checked, right: Checked | None) -> str:
    claim = each.claim
    lines = [f"### {markdown_text(paper.name)}, {claim.source}", f"**Printed.** {_ours(claim.statement)}"]
    if right is not None and right.outcome:
        lines.append(f"**Corrected.** {_ours(right.with_note)}")
        lines[-1] += f" This is {right.outcome.label}, for: {_ours(right.scope)}."
    lines.append(f"{_ours(claim.note)} `{claim.id}` is {each.outcome.label}. {_ours(sentence(each.finding))}")
    return "\n\n".join(lines)


def _findings(judged: Judged) -> list[str]:
    """Give each correction of a paper a section, and each other claim a line."""
    corrections, others = ["## Corrections"], ["## The other claims"]
    for paper, results in judged:
        rest = {each.claim.id: each for each in results}
        for each in (each for each in results if each.outcome.verdict == REFUTED):
            corrections.append(
                _correction(paper, rest.pop(each.claim.id), rest.pop(f"{each.claim.id}/corrected", None))
            )
        lines = (
            f"- `{name}`, {x.claim.source}: {_ours(x.claim.statement)} *{x.outcome.label}*" for name, x in rest.items()
        )
        others += [_heading(paper, results), "\n".join(lines)]
    return [f"{part}\n" for part in (*corrections, *others)]


def _about(paper: Paper, results: Sequence[Checked]) -> str:
    return f"{paper.version} {counts(results)}.".strip()


def _heading(paper: Paper, results: Sequence[Checked]) -> str:
    return f"### {markdown_text(paper.citation)}\n\n{markdown_text(_about(paper, results))}"


def render(
    judged: Judged, kind: str, caption: str | None = None, label: str | None = None, style: Style = PLAIN
) -> str:
    """Write a table for each paper, and the counts. In Markdown our own suite is prose. The caption is LaTeX."""
    if values.choice("format", kind, formats.SUFFIXES) in ("csv", "json"):
        return formats.render(frame(judged), kind)
    if kind == "markdown":
        if all(each.claim.wording is None for each in all_results(judged)):
            parts = _findings(judged)
        else:
            parts = [f"{_heading(*x)}\n\n{formats.to_markdown(_compact(x[1]), style)}" for x in judged]
        return "\n".join([*parts, f"In all, {total(judged)}\n"])
    parts = []
    for k, (paper, results) in enumerate(judged, 1):
        last = f" In all, {total(judged)}" if 1 < k == len(judged) else ""
        text = " ".join(filter(None, [caption, latex_text(f"{paper.citation}. {_about(paper, results)}{last}")]))
        own_label = label if k == 1 or label is None else f"{label}-{k}"
        parts.append(floats(for_print(list(map(_printed, results)), "claim", style), text, own_label, style))
    return with_packages("\n".join(parts))
