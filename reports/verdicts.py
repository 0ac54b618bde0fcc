"""The table of verdicts, by paper: for our suite and for a user's file alike."""

from collections.abc import Sequence

import pandas as pd
import sympy as sp

from checks.claim import Claim, Paper
from checks.kinds.formula import Formula
from checks.kinds.optimal import Optimal
from checks.results import Checked, counts
from checks.wording import Reading
from reports import formats, prose
from reports.cells import Cell, formula_cell
from reports.escaping import latex_text, markdown_text
from reports.latex import PLAIN, Style, floats, with_packages
from theory.models import values

Judged = Sequence[tuple[Paper, Sequence[Checked]]]
_THREE_COLUMNS = 320  # points, from which the verdict has a column of its own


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
    """In four columns, for Markdown."""
    return pd.DataFrame(
        {
            "id": row["id"],
            "claim": ": ".join(filter(None, [row["source"], row["statement"]])),
            "verdict": f"{row['verdict']} ({row['basis']})",
            "scope and deciding figure": f"Scope: {row['scope']}. " * bool(row["scope"])
            + f"Found: {row['deciding figure']}",
        }
        for row in map(_row, results)
    )


def reading(claim: Claim) -> Reading:
    """Of a claim from a file: how it was read, in words and formulas."""
    (part,) = claim.parts
    return part.reading() if isinstance(part, Formula | Optimal) else [part.statement]  # type: ignore[attr-defined]


def _displayed(formula: sp.Basic) -> str:
    """A fraction in the style of running text would be too small to read in a table."""
    return rf"$\displaystyle {' '.join(formula_cell(formula).math)}$"


def _statement(claim: Claim) -> str:
    """As LaTeX. A user's own sentences stay text."""
    if claim.wording is None:
        return prose.to_latex(f"{claim.statement} {claim.note}".strip())
    read = "".join(latex_text(x) if isinstance(x, str) else _displayed(x) for x in reading(claim))
    said = f"{latex_text(claim.wording)} ({read})" if claim.wording else read
    return f"{said}. {latex_text(claim.note)}"


def _for_print(rows: Sequence[tuple[str, Cell, str]], header: str, style: Style) -> pd.DataFrame:
    """Each id, its text and its verdict. All long text shares one column, as several would be too narrow to read."""
    if style.points < _THREE_COLUMNS:
        return pd.DataFrame([{"id and verdict": f"{name}: {verdict}", header: text} for name, text, verdict in rows])
    return pd.DataFrame(rows, columns=["id", header, "verdict"])


def printed_experiments(frame: pd.DataFrame, style: Style) -> pd.DataFrame:
    """The table `experiments`, for LaTeX."""
    rows = []
    for x in frame.itertuples():
        ours = f" Ours: {x.figures} Seeds run: {x.seeds}, at {x.scale}. Rule: {x.rule} {x.variants}" if x.seeds else ""
        rows.append((x.id, Cell(x.statement + ours, source=prose.to_latex(x.statement) + latex_text(ours)), x.verdict))
    return _for_print(rows, "statement", style)


def _printed_claims(results: Sequence[Checked], style: Style) -> pd.DataFrame:
    rows = []
    for each, row in zip(results, _compact(results).to_dict("records"), strict=True):
        source, found = latex_text(each.claim.source), prose.with_raised_powers(row["scope and deciding figure"])
        said = ": ".join(filter(None, [source, _statement(each.claim).strip()]))
        text = Cell(f"{row['claim']} {found}", source=f"{said} {latex_text(found)}")
        rows.append((row["id"], text, row["verdict"]))
    return _for_print(rows, "claim", style)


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
            parts.append(
                floats(
                    _printed_claims(results, style), text, label if k == 1 or label is None else f"{label}-{k}", style
                )
            )
    return "\n".join([*parts, f"In all, {total(judged)}\n"]) if kind == "markdown" else with_packages("\n".join(parts))
