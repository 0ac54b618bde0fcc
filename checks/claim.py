"""A claim is data: what is said, where, how to judge it, and the verdict on record."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from checks.budget import RESOLUTION
from checks.verdicts import CONFIRMED, REFUTED, Evidence, Outcome

Judge = Callable[[Any, int], Iterable[Evidence]]  # of a subject and a seed
OFF = 1 + sp.Rational(str(RESOLUTION))


@dataclass(frozen=True, eq=False)
class Claim:
    """The judge is handed `subject`, the part that could be wrong. It has to refute `control`."""

    id: str
    source: str
    statement: str
    judge: Judge
    subject: Any
    control: Any = None
    expected: str = CONFIRMED
    flaw: str = ""  # of a refuted claim: a "slip" of the pen, or an "error" in the working
    note: str = ""  # for a refuted claim, whether the paper's conclusion survives
    provable: bool = True

    def outcome(self, seed: int) -> Outcome:
        return Outcome(self.id, tuple(self.judge(self.subject, seed)), seed, self.provable)

    def control_outcome(self, seed: int) -> Outcome:
        return replace(self, id=f"{self.id} (control)", subject=self.control).outcome(seed)


def misprint(printed: Claim, statement: str, subject: Any, control: Any = None) -> list[Claim]:
    """A refuted claim and its correction, under one judge. The misprint is the default control."""
    control = printed.subject if control is None else control
    corrected = Claim(f"{printed.id}/corrected", printed.source, statement, printed.judge, subject, control)
    return [replace(printed, expected=REFUTED), replace(corrected, provable=printed.provable)]
