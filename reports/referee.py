"""This module writes a referee's note on an audit, in LaTeX or HTML.

The manuscript's text stays text, or is `standard` mathematics.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from checks import Finding
from checks.budget import chosen_seed
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED
from reports import audits, markup, prose
from reports.markup import Code, Math, Text
from reports.standard_math import standard
from theory.models.description import package_version
from theory.models.errors import BadInput
from theory.plumbing.destinations import Permit, permit

_SECTIONS = {
    REFUTED: "Steps that do not hold as they are written, under the listed assumptions",
    INCONCLUSIVE: "Steps that could not be decided, and may well hold",
    CONFIRMED: "Steps that hold",
    "skipped": "Steps that were not checked",
}
_WORD = re.compile(r"(?<!\S)((?:[A-Za-z]{2}[^\s\\]*|[^\s\\]*(?:\*\*|~)[^\s\\]*)(?:\s+|$))")
_LONGEST = 3000  # characters of one text, which is about a page


def _formula(source: str) -> str:
    formula = standard(source)
    return Math(formula) if formula else Code(source)


def _text(typed: str, *, has_words: bool = True) -> Text:
    """Among words, a formula is what lies between them and holds a command."""
    if len(typed) > _LONGEST:
        return [Code(f"{typed[:_LONGEST]} …")]
    if not has_words:
        return [_formula(typed)]
    found = []
    for piece in _WORD.split(typed):
        if "\\" in piece:
            core = piece.rstrip(" ,;:")
            found += [_formula(core), piece.removeprefix(core)]
        else:
            found.append(prose.with_raised_powers(piece).replace("~", "∼"))
    return found


def _rows(finding: Finding) -> list[tuple[str, Text]]:
    rows = [(label, _text(typed, has_words=label == "assuming")) for label, typed in audits.details(finding)]
    return [*rows, ("reason", _text(f"{finding.reason}."))]


def note_permit(path: Path, inputs: Sequence[Path | None]) -> Permit:
    """Check the path before the audit. A file is replaced only if it is our note, as it may be the author's."""
    if path.suffix.lower() not in (".tex", ".html"):
        raise BadInput(f"cannot write a note as {path.name}; name a file that ends in .html or .tex")
    return permit(unnamed=[path], inputs=inputs)


def note(path: Path, manuscript: Path, findings: Sequence[Finding], everything: bool, seed: int | None) -> str:
    """Write a whole document, in the format that the suffix of `path` names."""
    listed = audits.listed(findings, everything)
    return markup.filled(
        f"note{path.suffix.lower()}",
        title=f"Note on the calculations in {manuscript.name}",
        summary=f"{audits.total(findings)} Each step was compared with the expression before it, so a mistake is "
        "reported once, and a later step that holds may still carry it along. Skipped steps were not checked.",
        sections={
            heading: [(audits.place(x)[-_LONGEST:], _rows(x)) for x in listed if x.verdict == verdict]
            for verdict, heading in _SECTIONS.items()
        },
        made=f"Made by iclverify {package_version()} with seed {chosen_seed(seed)}.",
    )
