"""This module says what the report says of each claim and each paper."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from checks.claim import Paper
from checks.results import Checked, Judged
from checks.verdicts import CONFIRMED, REFUTED
from reports import markup, prose


@dataclass(frozen=True)
class Finding:
    checked: Checked
    anchor: str
    statement: Markup
    note: Markup


@dataclass(frozen=True)
class Correction:
    """This is a refuted claim, and what holds in its place."""

    refuted: Finding
    printed: Markup
    corrected: Markup | None  # if one is known
    brief: tuple[Markup, Markup]  # the same two, for the first screen
    where: str = ""  # that the correction holds


@dataclass(frozen=True)
class Summary:
    paper: Paper
    findings: list[Finding]
    corrections: list[Correction]

    @property
    def tally(self) -> Counter[str]:
        outcomes = [x.checked.outcome for x in self.findings]
        return Counter([*(x.verdict for x in outcomes), *("proved" for x in outcomes if x.proved)])


def _as_read(checked: Checked) -> Markup:
    return markup.reading(checked.outcome.reading)


def _finding(checked: Checked, anchor: str) -> Finding:
    claim = checked.claim
    if claim.wording is None:
        return Finding(checked, anchor, markup.typeset(claim.statement), markup.typeset(claim.note))
    own = markup.text(claim.wording) + Markup("<br>") if claim.wording else Markup()
    return Finding(checked, anchor, own + _as_read(checked), markup.text(claim.note))


def _of_users(refuted: Finding) -> Correction:
    """The correction is the derived formula. Without one there is only the counterexample."""
    checked, printed = refuted.checked, _as_read(refuted.checked)
    if (right := checked.outcome.correction) is None:
        return Correction(refuted, printed, None, (printed, markup.reading(checked.finding)))
    corrected, scope = markup.reading(right.reading), right.scope
    limits = Markup(' <span class="aside">Scope: {}.</span>').format(markup.text(prose.with_raised_powers(scope)))
    return Correction(
        refuted, printed, corrected, (printed, corrected if scope == "all values" else corrected + limits), scope
    )


def _of_ours(refuted: Finding, results: Sequence[Checked]) -> Correction:
    """A correction is shown only if this run confirmed it."""
    claim = refuted.checked.claim
    right = next((x for x in results if x.claim.id == f"{claim.id}/corrected"), None)
    if right is None or right.outcome.verdict != CONFIRMED:
        return Correction(refuted, refuted.statement, None, (refuted.statement, markup.text(refuted.checked.headline)))
    printed, corrected = markup.compared(claim.statement, right.claim.statement)
    before, after = map(markup.typeset, claim.change or (claim.statement, right.claim.statement))
    return Correction(refuted, printed, corrected, (before, after), right.scope)


def summaries(judged: Judged) -> list[Summary]:
    found = []
    for number, (paper, results) in enumerate(judged, 1):
        findings = [_finding(each, f"claim-{number}-{k}") for k, each in enumerate(results, 1)]
        refuted = (x for x in findings if x.checked.outcome.verdict == REFUTED)
        corrections = [_of_ours(x, results) if x.checked.claim.wording is None else _of_users(x) for x in refuted]
        found.append(Summary(paper, findings, corrections))
    return found
