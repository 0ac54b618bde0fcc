"""This module writes a referee's note on an audit, in LaTeX or HTML.

The manuscript's text stays text, or is `standard` mathematics.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from checks import Finding
from checks.budget import chosen_seed
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED
from reports import audits, markup, prose
from reports.escaping import latex_text
from reports.prose import Part
from reports.standard_math import standard
from theory.models.description import package_version
from theory.models.errors import BadInput
from theory.plumbing.destinations import Permit, permit

_SECTIONS = {
    REFUTED: ("Steps that do not hold", "Each fails as it is written, under the assumptions that are listed."),
    INCONCLUSIVE: ("Steps that could not be decided", "These are no errors as far as is known, but deserve a look."),
    CONFIRMED: ("Steps that hold", ""),
    "skipped": ("Steps that were not checked", ""),
}
_METHOD = (
    "Each step was compared with the expression before it, so a mistake is reported once, and a later step that holds "
    "may still carry it along. Skipped steps were not checked."
)
_WORD = re.compile(r"(?<!\S)((?:[A-Za-z]{2}[^\s\\]*|[^\s\\]*(?:\*\*|~)[^\s\\]*)(?:\s+|$))")
_LONGEST = 3000  # characters of one text, which is about a page
_OPENING = r"""\documentclass[11pt]{article}
\usepackage{amsmath,amssymb}
\usepackage[margin=1in]{geometry}
\raggedright
\setlength{\parskip}{0.5ex}
\setlength{\lineskiplimit}{3pt}
\setlength{\lineskip}{3pt}
\begin{document}"""


def _formula(text: str) -> Part:
    return Part(text, standard(text) or "", is_code=True)


def _parts(text: str, *, has_words: bool = True) -> list[Part]:
    """Among words, a formula is what lies between them and holds a command."""
    if len(text) > _LONGEST:
        return [Part(f"{text[:_LONGEST]} …", is_code=True)]
    if not has_words:
        return [_formula(text)]
    found = []
    for piece in _WORD.split(text):
        core = piece.rstrip(" ,;:")
        found += (
            [_formula(core), Part(piece[len(core) :])]
            if "\\" in piece
            else [Part(prose.with_raised_powers(piece).replace("~", "∼"))]
        )
    return found


def _rows(finding: Finding) -> list[tuple[str, list[Part]]]:
    rows = [(label, _parts(text, has_words=label == "assuming")) for label, text in audits.details(finding)]
    return [(label.capitalize(), parts) for label, parts in (*rows, ("reason", _parts(f"{finding.reason}.")))]


def _latex(part: Part) -> str:
    if part.latex:
        return rf"$\displaystyle {part.latex}$"
    text = latex_text(part.text)
    return rf"\texttt{{{text}}}".replace(r"\textbackslash", r"\allowbreak\textbackslash") if part.is_code else text


def _html(parts: list[Part]) -> Markup:
    return Markup().join(markup.formula(x.latex) if x.latex else markup.words(x) for x in parts)


def note_permit(path: Path, inputs: Sequence[Path | None]) -> Permit:
    """Check the path before the audit. A LaTeX file is replaced only if it is ours, as it may be the author's."""
    if path.suffix.lower() not in (".tex", ".html", ".htm"):
        raise BadInput(f"cannot write a note as {path.name}; name a file that ends in .html or .tex")
    return permit(unnamed=[path], inputs=inputs) if _is_latex(path) else permit(named=[path], inputs=inputs)


def _is_latex(path: Path) -> bool:
    return path.suffix.lower() == ".tex"


def note(path: Path, manuscript: Path, findings: Sequence[Finding], everything: bool, seed: int | None) -> str:
    """Write a whole document, in the format that the suffix of `path` names."""
    title, summary = f"Note on the calculations in {manuscript.name}", f"{audits.total(findings)} {_METHOD}"
    made = f"Made by iclverify {package_version()} with seed {chosen_seed(seed)}."
    sections = [
        (*heading, steps)
        for verdict, heading in _SECTIONS.items()
        if (steps := [(audits.place(x), _rows(x)) for x in audits.listed(findings, everything) if x.verdict == verdict])
    ]
    if not _is_latex(path):
        return markup.page("note.html", {"parts": _html}, title=title, summary=summary, sections=sections, made=made)
    blocks = [_OPENING, rf"\section*{{{latex_text(title)}}}", latex_text(summary)]
    for heading, meaning, steps in sections:
        blocks += [rf"\subsection*{{{heading}}}", meaning]
        for place, rows in steps:
            items = (rf"\item[\normalfont\itshape {latex_text(x)}:] {''.join(map(_latex, parts))}" for x, parts in rows)
            blocks += [
                rf"\subsubsection*{{{latex_text(place[-_LONGEST:])}}}",
                r"\begin{description}\itemsep0pt",
                *items,
                r"\end{description}",
            ]
    return "\n\n".join([*filter(None, blocks), rf"\bigskip{{\footnotesize {latex_text(made)}}}", "\\end{document}\n"])
