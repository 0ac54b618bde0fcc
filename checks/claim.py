"""A claim is data: what is said, where, the assertions that it comes down to, and the verdict that is expected."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

from checks.budget import USERS_SHARE, Share, Trial, chosen_seed
from checks.judge import Kind, judge
from checks.verdicts import CONFIRMED, REFUTED, Outcome
from checks.words import Reading


@dataclass(frozen=True, eq=False)
class Claim:
    """A claim is a statement that can be judged. `checks.load` gives those of a file.

    Attributes
    ----------
    id, source, statement : str
        Its name, where it is printed, and what it says.
    parts : sequence
        The assertions that together make up the statement. It is proved only if each of them is.
    cross_checks : sequence
        The same statement by other routes. They have to agree, but a proof does not need them.
    expected : str
        The verdict on record.
    flaw : str
        Of a refuted claim: a "slip" of the pen, or an "error" in the working.
    note : str
        For a refuted claim, whether the paper's conclusion survives.
    scope : str
        Where a confirmation holds, if the parts' own scopes would not say it plainly.
    by_hand : str
        The step from the parts to the statement, if one is argued and not computed.
    change : pair of str
        Of a refuted claim: the part that is wrong as it is printed, and what has to stand in its place.
    wording : str, optional
        Of a claim from a file: its author's own sentence, which may be empty. `statement` adds how it was read.

    Examples
    --------
    >>> from checks import load
    >>> claim = load("examples/paper.toml")[0]
    >>> claim.id, claim.source, claim.expected, claim.judge().verdict
    ('loss', 'Eq. (1)', 'confirmed', 'confirmed')
    """

    id: str
    source: str
    statement: str
    parts: Sequence[Kind]
    _: KW_ONLY
    cross_checks: Sequence[Kind] = ()
    expected: str = CONFIRMED
    flaw: str = ""
    note: str = ""
    scope: str = ""
    by_hand: str = ""
    change: tuple[str, str] | None = None
    wording: str | None = None
    seed: int | None = None
    share: Share = USERS_SHARE

    def trial(self, seed: int | None = None) -> Trial:
        """Start a judging. A claim that has a verdict on record has its correction too, and needs no help."""
        return Trial(chosen_seed(self.seed if seed is None else seed), self.share, seeks_help=self.wording is not None)

    def judge(self, seed: int | None = None) -> Outcome:
        """Return the verdict. The seed defaults to the claim's own, then to ICLVERIFY_SEED, then to 0."""
        return self.outcome(self.trial(seed))

    def outcome(self, trial: Trial) -> Outcome:
        kinds = [part.settled(trial) for part in self.parts]
        parts = [list(judge(kind, trial)) for kind in kinds]
        provable = all(any(x.covers for x in part) for part in parts)
        others = [replace(x, covers=False) for kind in self.cross_checks for x in judge(kind.settled(trial), trial)]
        evidence = (*(x for part in parts for x in part), *others)
        reading: Reading = (self.statement,)
        if self.wording is not None:
            read = (kind.reading() or part.reading() for part, kind in zip(self.parts, kinds, strict=True))
            reading = tuple(x for each in read for x in ("; ", *each))[1:]
        return Outcome(self.id, evidence, trial.seed, provable, reading, bool(self.by_hand))

    def controls(self, trial: Trial) -> list[Outcome]:
        """Return the verdict on a wrong variant of each assertion, one at a time."""
        return [
            Outcome(f"{self.id} (control {k})", tuple(judge(part.control(), trial.briefly())), trial.seed)
            for k, part in enumerate((*self.parts, *self.cross_checks), 1)
        ]


def misprint(
    printed: Claim, statement: str, parts: Sequence[Kind], cross_checks: Sequence[Kind] = (), **options: str
) -> list[Claim]:
    """Return a refuted claim, and its correction. The options are the correction's `note`, `scope` and `by_hand`."""
    corrected = Claim(f"{printed.id}/corrected", printed.source, statement, parts, cross_checks=cross_checks)
    return [replace(printed, expected=REFUTED), replace(corrected, **options)]  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Paper:
    """A paper has a citation, claims and its own share of the false alarms, so other papers move no threshold."""

    title: str
    claims: Sequence[Claim]
    _: KW_ONLY
    authors: str = ""  # as a table's heading has them: "Cui et al."
    version: str = ""  # the one that was read, and later ones that were not
    share: Share = USERS_SHARE

    def __post_init__(self) -> None:
        object.__setattr__(self, "claims", tuple(replace(claim, share=self.share) for claim in self.claims))

    @property
    def name(self) -> str:
        return self.authors or self.title

    @property
    def citation(self) -> str:
        return ", ".join(filter(None, [self.authors, self.title]))
