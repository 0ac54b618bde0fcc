"""The budget of false alarms, from which every random threshold follows."""

import os
from dataclasses import dataclass, replace
from statistics import NormalDist

import sympy as sp

from montecarlo import limits
from theory.models.errors import BadInput

BUDGET = 1e-3  # the share of seeds for which the whole suite may fail; the papers' shares add up to less
RESOLUTION = 0.02  # the relative error that a confirmation has to be able to show
TWO_PERCENT_OFF = 1 + sp.Rational(str(RESOLUTION))


@dataclass(frozen=True)
class Share:
    """A chance of a false alarm, spread evenly over at most `tests` random thresholds."""

    false_alarms: float = 2.5e-4
    tests: int = 100


USERS_SHARE = Share()


@dataclass(frozen=True)
class Trial:
    """One judging: its seed, and the share of the budget that it draws on."""

    seed: int
    share: Share = USERS_SHARE

    @property
    def chance(self) -> float:
        """Of a false alarm in one test."""
        return self.share.false_alarms / self.share.tests

    @property
    def threshold(self) -> float:
        """In standard errors, on both sides."""
        return -NormalDist().inv_cdf(self.chance / 2)

    def with_room_for(self, tests: int) -> "Trial":
        """A user's grid may hold more tests than the share was planned for."""
        return replace(self, share=replace(self.share, tests=max(tests, self.share.tests)))


def chosen_seed(seed: int | None = None) -> int:
    """The given seed, else ICLVERIFY_SEED, else 0."""
    if seed is not None:
        return limits.seed(seed)
    text = os.environ.get("ICLVERIFY_SEED", "").strip() or "0"
    try:
        return limits.seed(int(text))
    except ValueError:
        raise BadInput(f"ICLVERIFY_SEED must be a whole number from 0 to 2⁶⁴ − 1, got {text[:40]!r}") from None
