"""Evidence, and the verdict that follows from it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

CONFIRMED, REFUTED, INCONCLUSIVE = "confirmed", "refuted", "inconclusive"


def decided(*, refuted: Any, confirmed: Any) -> str:
    return REFUTED if refuted else CONFIRMED if confirmed else INCONCLUSIVE


@dataclass(frozen=True)
class Evidence:
    kind: str
    verdict: str
    summary: str  # with the deciding figures
    scope: str = ""  # the point or the range
    figures: dict[str, Any] = field(default_factory=dict)
    proved: bool = False  # by exact algebra
    tests: int = 0  # random thresholds, each of which spends a share of the suite's budget
    supporting: bool = False  # may be inconclusive without making the claim so

    def __str__(self) -> str:
        return f"{self.kind}, {self.verdict}: {self.summary}" + (f" [{self.scope}]" if self.scope else "")


@dataclass(frozen=True, repr=False)
class Outcome:
    """True only if the verdict is "confirmed"."""

    id: str
    evidence: tuple[Evidence, ...]
    seed: int
    provable: bool = True  # whether the algebra in the evidence covers the whole statement

    @property
    def verdict(self) -> str:
        needed = {x.verdict for x in self.evidence if not x.supporting}
        return decided(refuted=any(x.verdict == REFUTED for x in self.evidence), confirmed=needed == {CONFIRMED})

    @property
    def deciding(self) -> list[Evidence]:
        return [x for x in self.evidence if x.verdict == self.verdict]

    @property
    def proved(self) -> bool:
        return self.provable and any(x.proved for x in self.deciding)

    @property
    def basis(self) -> str:
        return "proved" if self.proved else "numerical"

    def __bool__(self) -> bool:
        return self.verdict == CONFIRMED

    def __repr__(self) -> str:
        head = f"{self.id}: {self.verdict} ({self.basis}, seed {self.seed})"
        return "\n".join([head, *(f"  {x}" for x in self.evidence)])

    def as_dict(self) -> dict[str, Any]:
        shown = ("kind", "verdict", "summary", "scope", "figures", "proved")
        evidence = [{key: x for key, x in asdict(each).items() if key in shown} for each in self.evidence]
        return {
            "id": self.id,
            "verdict": self.verdict,
            "proved": self.proved,
            "seed": self.seed,
            "evidence": evidence,
        }


def worst(evidence: Iterable[Evidence]) -> Evidence:
    """The first refutation, else the first inconclusive piece, else the first."""
    return min(evidence, key=lambda x: [REFUTED, INCONCLUSIVE, CONFIRMED].index(x.verdict))
