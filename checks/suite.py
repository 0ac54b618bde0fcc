"""This module lists all papers' claims, and runs some of them."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from checks.claim import Claim, Paper
from checks.papers import ahn, chen, cui, he, lu, own, von_oswald, yedi_zhang, zhang
from checks.results import Checked
from checks.verdicts import CONFIRMED
from theory.models import values
from theory.plumbing.progress import each

PAPERS = tuple(x.PAPER for x in (cui, chen, zhang, ahn, yedi_zhang, von_oswald, he, lu, own))
CLAIMS = [claim for paper in PAPERS for claim in paper.claims]


def selected(pattern: str = "") -> list[Claim]:
    """Return the claims whose id contains the pattern, or matches it with * and ?."""
    found = [claim for claim in CLAIMS if pattern in claim.id or fnmatchcase(claim.id, pattern)]
    if not found:
        raise values.unknown("claim", pattern, [claim.id for claim in CLAIMS])
    return found


@lru_cache(maxsize=256)
def check(claim: Claim, seed: int) -> Checked:
    trial = claim.trial(seed)  # a claim and its controls share their simulations
    return Checked(claim, claim.outcome(trial), tuple(claim.controls(trial)) if claim.expected == CONFIRMED else ())


def run(claims: Sequence[Claim], seed: int) -> list[Checked]:
    return [check(claim, seed) for claim in each(claims, "claims", "")]


def by_paper(results: Sequence[Checked]) -> list[tuple[Paper, list[Checked]]]:
    groups = [(paper, [x for x in results if x.claim in paper.claims]) for paper in PAPERS]
    return [(paper, own) for paper, own in groups if own]
