"""This module holds a claim beside its verdict, and the summary of many."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from checks.claim import Claim, Paper
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, VERDICTS, Outcome
from checks.words import Reading, sentence

_COLUMNS = 120


@dataclass(frozen=True)
class Checked:
    claim: Claim
    outcome: Outcome
    controls: tuple[Outcome, ...] = ()

    @property
    def control(self) -> Outcome | None:
        """Return the first control that was not refuted, else the first."""
        return min(self.controls, key=lambda x: x.verdict == REFUTED, default=None)

    @property
    def problem(self) -> str:
        """Say why the check fails, with the points, the values and the seed."""
        if self.outcome.verdict != self.claim.expected:
            return f"the expected verdict is {self.claim.expected}, but it is\n{self.outcome}"
        if self.control is not None and self.control.verdict != REFUTED:
            return f"the judge did not refute a wrong variant\n{self.control}"
        return ""

    @property
    def status(self) -> str:
        """Return the verdict on the check itself: a refuted misprint passes."""
        if not self.problem:
            return CONFIRMED
        unexpected = self.outcome if self.outcome.verdict != self.claim.expected else self.control
        return INCONCLUSIVE if unexpected is not None and unexpected.verdict == INCONCLUSIVE else REFUTED

    @property
    def scope(self) -> str:
        claim, outcome = self.claim, self.outcome
        scope = (claim.scope if outcome.verdict != REFUTED else "") or outcome.scope
        return scope + (f". By hand: {claim.by_hand}" if claim.by_hand else "")

    @property
    def with_note(self) -> str:
        """Return the claim in its author's words and as it was read, and then its note."""
        read, said = self.outcome.statement, self.claim.wording
        statement = f"{said} ({read})" if said else read
        return f"{statement} {self.claim.note}".strip()

    @property
    def headline(self) -> str:
        return "; but ".join([self.outcome.headline, *(x for x in self.outcome.warnings if x != self.outcome.headline)])

    @property
    def correction(self) -> Reading:
        """Return what was derived in place of a refuted claim, with its scope."""
        right = self.outcome.correction
        return (*right.reading, f". Scope: {right.scope}." if right.scope else ".") if right else ()

    @property
    def finding(self) -> Reading:
        """Return the evidence in whole sentences, as a referee would give it."""
        outcome, found = self.outcome, self.headline
        if outcome.proved:
            return (f"Proved for {self.scope}: {next(x.summary for x in outcome.evidence if x.covers)}.",)
        if outcome.verdict == CONFIRMED:
            return (f"Tested on {self.scope}: {found}.",)
        where: Reading = (found[:1].upper() + found[1:],)
        if outcome.scope not in found:  # an empty one is
            where = ("At ", *(outcome.deciding[0].reading or [outcome.scope]), f", {found}")
        hint = f". However, {outcome.hint}." if outcome.hint else "."
        return (*where, hint, " Correction: ", *self.correction) if self.correction else (*where, hint)

    def as_dict(self) -> dict[str, Any]:
        record = {name: getattr(self.claim, name) for name in ("expected", "source", "flaw", "note", "by_hand")}
        control = None if self.control is None else self.control.verdict
        return self.outcome.as_dict() | record | {"scope": self.scope, "control": control, "passed": not self.problem}


Judged: TypeAlias = Sequence[tuple[Paper, Sequence[Checked]]]


def all_results(judged: Judged) -> list[Checked]:
    return [each for _, results in judged for each in results]


def counts(results: Iterable[Checked]) -> str:
    """Count the verdicts, as in "3 claims: 2 confirmed (1 proved), 1 refuted, 0 inconclusive"."""
    outcomes = [each.outcome for each in results]
    tally, proved = Counter(x.verdict for x in outcomes), sum(x.proved for x in outcomes)
    parts = [f"{tally[verdict]} {verdict}" for verdict in VERDICTS]
    parts[0] += f" ({proved} proved)"
    return f"{len(outcomes)} claim{'' if len(outcomes) == 1 else 's'}: {', '.join(parts)}"


def _line(text: str, indent: int = 0) -> str:
    return " " * indent + textwrap.shorten(text, _COLUMNS - indent, placeholder=" …")


def summary(judged: Judged) -> Iterator[str]:
    """Yield one screen: the counts by paper, each refutation beside its correction, and anything unexpected."""
    for paper, results in judged:
        yield _line(f"{paper.name}: {counts(results)}")
        for each in results:
            claim, head = each.claim, f"{each.claim.id}: {each.outcome.label}"
            if claim.change and each.outcome.verdict == REFUTED and not each.problem:
                yield _line(f"{head}, {claim.flaw}: {claim.change[0]}", 2)
                yield _line(f"should be: {claim.change[1]}", 4)
            elif each.problem or each.outcome.verdict != CONFIRMED:
                # A user's claim is on record only if the file names a verdict that is not the default.
                is_on_record = claim.wording is None or claim.expected != CONFIRMED
                yield _line(f"UNEXPECTED {head}" if each.problem and is_on_record else head, 2)
                yield from (f"    {line}" for line in textwrap.wrap(sentence(each.finding), _COLUMNS - 4))
    every = all_results(judged)
    seeds = ", ".join(map(str, sorted({each.outcome.seed for each in every})))
    expected = sum(not each.problem for each in every)
    yield f"{counts(every)}. {expected} of {len(every)} verdicts are as expected (seed {seeds})."
