"""A claim beside its verdict, as a row of the verdict table."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from checks.claim import Claim
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, VERDICTS, Outcome


@dataclass(frozen=True)
class Checked:
    claim: Claim
    outcome: Outcome
    controls: tuple[Outcome, ...] = ()

    @property
    def control(self) -> Outcome | None:
        """The first control that was not refuted, else the first."""
        return min(self.controls, key=lambda x: x.verdict == REFUTED, default=None)

    @property
    def problem(self) -> str:
        """Why the check fails, with the points, the values and the seed."""
        if self.outcome.verdict != self.claim.expected:
            return f"the expected verdict is {self.claim.expected}, but it is\n{self.outcome}"
        if self.control is not None and self.control.verdict != REFUTED:
            return f"the judge did not refute a wrong variant\n{self.control}"
        return ""

    @property
    def status(self) -> str:
        """The verdict on the check itself: a refuted misprint passes."""
        if not self.problem:
            return CONFIRMED
        unexpected = self.outcome if self.outcome.verdict != self.claim.expected else self.control
        return INCONCLUSIVE if unexpected is not None and unexpected.verdict == INCONCLUSIVE else REFUTED

    @property
    def basis(self) -> str:
        """What the verdict rests on."""
        outcome = self.outcome
        if outcome.verdict == REFUTED:
            how = "exact counterexample" if any(x.proved for x in outcome.deciding) else "numerical"
            return ", ".join(filter(None, [how, self.claim.flaw]))
        return outcome.basis + (", with a step by hand" if self.claim.by_hand else "")

    @property
    def label(self) -> str:
        return f"{self.outcome.verdict} ({self.basis})"

    @property
    def scope(self) -> str:
        claim, outcome = self.claim, self.outcome
        scope = (claim.scope if outcome.verdict != REFUTED else "") or outcome.scope
        return scope + (f". By hand: {claim.by_hand}" if claim.by_hand else "")

    @property
    def headline(self) -> str:
        return "; warning: ".join([self.outcome.headline, *self.outcome.warnings])

    def as_dict(self) -> dict[str, Any]:
        record = {name: getattr(self.claim, name) for name in ("expected", "source", "flaw", "note", "by_hand")}
        control = None if self.control is None else self.control.verdict
        return self.outcome.as_dict() | record | {"scope": self.scope, "control": control, "passed": not self.problem}


def counts(results: Iterable[Checked]) -> str:
    """Such as "3 claims: 2 confirmed (1 proved), 1 refuted, 0 inconclusive"."""
    outcomes = [each.outcome for each in results]
    tally, proved = Counter(x.verdict for x in outcomes), sum(x.proved for x in outcomes)
    parts = [f"{tally[verdict]} {verdict}" + f" ({proved} proved)" * (verdict == CONFIRMED) for verdict in VERDICTS]
    return f"{len(outcomes)} claim{'s' * (len(outcomes) != 1)}: {', '.join(parts)}"
