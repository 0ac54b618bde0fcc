"""All claims, and running some of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from checks.claim import Claim
from checks.claims import (
    chen_bounds,
    chen_constructions,
    cui_data,
    cui_local,
    cui_one_head,
    cui_prior,
    cui_two_heads,
    own_attention,
    own_sparse,
)
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Outcome
from montecarlo.progress import progress
from theory.models import values

_MODULES = (cui_one_head, cui_two_heads, cui_prior, cui_data, cui_local, own_attention)
CLAIMS = [claim for module in (*_MODULES, chen_constructions, chen_bounds, own_sparse) for claim in module.CLAIMS]


@dataclass(frozen=True)
class Checked:
    claim: Claim
    outcome: Outcome
    control: Outcome | None

    @property
    def problem(self) -> str:
        """Why the check fails, with the points, the values and the seed."""
        if self.outcome.verdict != self.claim.expected:
            return f"the verdict on record is {self.claim.expected}, but now it is\n{self.outcome}"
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
    def label(self) -> str:
        return f"{self.outcome.verdict} ({self.claim.flaw or self.outcome.basis})"

    @property
    def headline(self) -> str:
        """The deciding figures: for a refutation the first counterexample, else the last numerical evidence."""
        deciding = self.outcome.deciding
        numerical = [x for x in deciding if not x.proved]
        return (numerical[-1] if numerical and self.outcome.verdict != REFUTED else deciding[0]).summary

    def as_dict(self) -> dict[str, Any]:
        record = {name: getattr(self.claim, name) for name in ("expected", "source", "statement", "flaw", "note")}
        control = None if self.control is None else self.control.verdict
        return self.outcome.as_dict() | record | {"control": control, "passed": not self.problem}


def selected(pattern: str = "") -> list[Claim]:
    """The claims whose id contains the pattern, or matches it with * and ?."""
    found = [claim for claim in CLAIMS if pattern in claim.id or fnmatchcase(claim.id, pattern)]
    if not found:
        raise values.unknown("claim", pattern, [claim.id for claim in CLAIMS])
    return found


@lru_cache(maxsize=256)
def check(claim: Claim, seed: int) -> Checked:
    return Checked(claim, claim.outcome(seed), None if claim.control is None else claim.control_outcome(seed))


def run(claims: Sequence[Claim], seed: int) -> list[Checked]:
    results = []
    with progress(len(claims), "claims") as bar:
        for claim in claims:
            results.append(check(claim, seed))
            bar.update()
    return results
