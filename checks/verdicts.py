"""This module holds evidence, and the verdict that follows from it."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, fields
from enum import StrEnum
from typing import Any

from checks.words import Reading, sentence

CONFIRMED, REFUTED, INCONCLUSIVE = "confirmed", "refuted", "inconclusive"
VERDICTS = (CONFIRMED, REFUTED, INCONCLUSIVE)
_HELP = ("hint", "correction")


class Route(StrEnum):
    """A route is how a figure was found."""

    ALGEBRA = "algebra"
    EXACT_LOSS = "exact loss"  # by quadrature, or a closed form in floats
    SIMULATION = "simulation"
    SEARCH = "search"


@dataclass(frozen=True)
class Evidence:
    """This is one finding about a claim.

    Attributes
    ----------
    kind : str
        The sort of test, such as "identity", "counterexample" or "simulation".
    verdict : str
        "confirmed", "refuted" or "inconclusive".
    summary : str
        One plain sentence with the deciding figures.
    scope : str
        The point or the range that it speaks of.
    proved : bool
        Whether it was reached by exact algebra.
    tests : int
        How many random thresholds it used. Each spends a share of the budget of false alarms.
    supporting : bool
        Whether it may be inconclusive without making the claim so.
    quantity, route : str
        What was compared, and how its true value was found.
    claimed, found : float or None
        The two sides of the comparison.
    point : dict
        The values of the symbols at which they were compared.
    covers : bool
        Whether it holds over the whole of `scope`, and not only at the points that were tried.

    Examples
    --------
    >>> from checks import verify
    >>> from theory import OLS, Task
    >>> miss = verify("2", OLS(), Task(3, 10, noise_std=1), kind="exact").evidence[0]
    >>> miss.verdict, miss.quantity, miss.claimed, miss.found
    ('refuted', 'the loss', 2.0, 1.5)
    """

    kind: str
    verdict: str
    summary: str
    scope: str = ""
    proved: bool = False
    tests: int = 0
    supporting: bool = False
    _: KW_ONLY
    quantity: str = ""
    route: Route = Route.ALGEBRA
    claimed: float | None = None
    found: float | None = None
    point: dict[str, float] = field(default_factory=dict)
    covers: bool = False
    reading: Reading = ()  # in words and formulas: the point, or of a correction the summary

    @property
    def is_warning(self) -> bool:
        """Tell whether this is a miss outside the points that the claim is about."""
        return self.kind == "warning"

    def __str__(self) -> str:
        if self.is_warning:
            return f"warning: {self.summary}"
        head = self.kind if self.kind in _HELP else f"{self.kind}, {self.verdict}"
        return f"{head}: {self.summary}" + (f" [{self.scope}]" if self.scope else "")


@dataclass(frozen=True, repr=False)
class Outcome:
    """An outcome is the verdict on one claim. It is true only if the verdict is "confirmed".

    Attributes
    ----------
    id : str
        The claim's name.
    evidence : tuple of Evidence
        All that was found.
    seed : int
        Of the simulations.
    provable : bool
        Whether every part of the claim has a proof.
    reading : tuple
        The claim as it was read, in words and formulas. `statement` is the same as text.
    by_hand : bool
        Whether a step from the evidence to the claim is argued, and not computed.

    Examples
    --------
    >>> from checks import verify
    >>> from theory import Attention, Head, Task
    >>> from theory.symbols import D, d
    >>> outcome = verify("(d + 1)/D", Attention([Head(1, 1)], activation="linear"), Task(d, D), {d: 3})
    >>> outcome.verdict, outcome.proved, outcome.scope, outcome.warnings
    ('confirmed', True, 'all values', [])
    """

    id: str
    evidence: tuple[Evidence, ...]
    seed: int
    provable: bool = True
    reading: Reading = ()
    by_hand: bool = False

    @property
    def statement(self) -> str:
        return sentence(self.reading)

    @property
    def verdict(self) -> str:
        needed = {x.verdict for x in self.evidence if not x.supporting}
        return REFUTED if REFUTED in needed else CONFIRMED if needed == {CONFIRMED} else INCONCLUSIVE

    @property
    def deciding(self) -> list[Evidence]:
        return [x for x in self.evidence if x.verdict == self.verdict and x.kind not in _HELP]

    @property
    def proved(self) -> bool:
        """Tell whether exact algebra shows the claim to be true over the whole of `scope`."""
        return self.verdict == CONFIRMED and self.provable and any(x.covers for x in self.evidence)

    @property
    def basis(self) -> str:
        """Return what the verdict rests on."""
        if self.verdict == REFUTED:
            return "exact counterexample" if any(x.proved for x in self.deciding) else "numerical"
        how = "proved" if self.proved else "numerical"
        return "" if self.verdict == INCONCLUSIVE else f"{how}, with a step by hand" if self.by_hand else how

    @property
    def label(self) -> str:
        """Return the verdict and its basis, as they are printed everywhere."""
        return f"{self.verdict} ({self.basis})" if self.basis else self.verdict

    @property
    def hint(self) -> str:
        """Return the common slip that would explain a refutation, if one does."""
        return next((x.summary for x in self.evidence if x.kind == "hint"), "")

    @property
    def correction(self) -> Evidence | None:
        """Return what holds in place of a refuted claim, if that can be derived."""
        return next((x for x in self.evidence if x.kind == "correction"), None)

    @property
    def scope(self) -> str:
        """Return the range of a proof, the points of a confirmation without one, or the point that decided."""
        if self.verdict != CONFIRMED:
            return self.deciding[0].scope if self.deciding else ""
        proofs = [x for x in self.deciding if x.covers]
        speaking = proofs if self.proved else [x for x in self.deciding if not x.covers and not x.supporting] or proofs
        return "; ".join(dict.fromkeys(x.scope for x in speaking if x.scope))

    @property
    def warnings(self) -> list[str]:
        """Return where a claim that holds on its grid fails off it."""
        return [x.summary for x in self.evidence if x.is_warning]

    @property
    def headline(self) -> str:
        """Return the deciding figure. For a confirmation it is what was measured, else a comparison, else the first."""

        def rank(x: Evidence) -> tuple[bool, ...]:
            if self.verdict != CONFIRMED:
                return (x.supporting,)
            measured = not self.proved and x.route in (Route.EXACT_LOSS, Route.SIMULATION)
            return x.found is None, x.supporting, not measured, x.claimed is not None

        return min(self.deciding, key=rank).summary if self.deciding else ""

    def __bool__(self) -> bool:
        return self.verdict == CONFIRMED

    @property
    def title(self) -> str:
        """Return the name and the label, with the seed if anything was random."""
        return f"{self.id}: {self.label}" + (f", seed {self.seed}" if any(x.tests for x in self.evidence) else "")

    def __repr__(self) -> str:
        read = [f"read as: {self.statement}"] if self.reading else []
        return "\n  ".join([self.title, *read, *map(str, self.evidence)])

    def as_dict(self) -> dict[str, Any]:
        shown = [x.name for x in fields(Evidence) if x.name not in ("tests", "supporting", "reading")]
        return {
            "id": self.id,
            "verdict": self.verdict,
            "proved": self.proved,
            "label": self.label,
            "seed": self.seed,
            "statement": self.statement,
            "scope": self.scope,
            "warnings": self.warnings,
            "hint": self.hint,
            "correction": self.correction and self.correction.summary,
            "evidence": [{name: getattr(each, name) for name in shown} for each in self.evidence],
        }


def worst(evidence: Iterable[Evidence]) -> Evidence:
    """Return the first refutation, else the first inconclusive piece, else the first."""
    return min(evidence, key=lambda x: [REFUTED, INCONCLUSIVE, CONFIRMED].index(x.verdict))
