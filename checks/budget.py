"""This module holds the budget of false alarms, from which every random threshold follows."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any

import sympy as sp

from montecarlo import limits
from theory.models.description import Description, holds_own_code
from theory.models.errors import BadInput

BUDGET = 1e-3  # the share of seeds for which the whole suite may fail; the papers' shares add up to less
RESOLUTION = 0.02  # the relative error that a confirmation has to be able to show
TWO_PERCENT_OFF = 1 + sp.Rational(str(RESOLUTION))


def two_percent_off(formula: sp.Expr) -> sp.Expr:
    if isinstance(formula, sp.MatrixBase):
        return formula.applyfunc(two_percent_off)
    return formula * TWO_PERCENT_OFF if formula != 0 else TWO_PERCENT_OFF - 1


@dataclass(frozen=True)
class Share:
    """This is a chance of a false alarm, spread evenly over at most `tests` random thresholds."""

    false_alarms: float = 2.5e-4
    tests: int = 100


USERS_SHARE = Share()


@dataclass(frozen=True)
class Trial:
    """One judging has a seed, a share of the budget to draw on, and an amount that it has to find out."""

    seed: int
    share: Share = USERS_SHARE
    seeks_second_route: bool = True
    seeks_help: bool = True
    effort: float = 1.0  # the share of its planned prompts that a single simulation takes
    memory: dict[Hashable, Any] = field(default_factory=dict, compare=False)

    @property
    def chance(self) -> float:
        """Return the chance of a false alarm in one test."""
        return self.share.false_alarms / self.share.tests

    def threshold(self, looks: int = 1) -> float:
        """Return the standard errors, on both sides, from which a test refutes if it looks that often."""
        return -NormalDist().inv_cdf(self.chance / looks / 2)

    def with_room_for(self, tests: int) -> "Trial":
        """A user's grid may hold more tests than the share was planned for."""
        return replace(self, share=replace(self.share, tests=max(tests, self.share.tests)))

    def briefly(self) -> "Trial":
        """Return a trial that asks only for the verdict."""
        return replace(self, seeks_second_route=False, seeks_help=False)

    def remembering(self, route: Callable[..., Any], *arguments: Any) -> Any:
        """Ask a route once. A user's code can change unseen, so nothing is remembered beyond this judging."""
        key = route, *(id(x) if isinstance(x, Description) and holds_own_code(x) else x for x in arguments)
        if key not in self.memory:
            self.memory[key] = route(*arguments), arguments  # which keeps their ids in use
        return self.memory[key][0]


def chosen_seed(seed: int | None = None) -> int:
    """Return the given seed, else ICLVERIFY_SEED, else 0."""
    if seed is not None:
        return limits.seed(seed)
    text = os.environ.get("ICLVERIFY_SEED", "").strip() or "0"
    try:
        return limits.seed(int(text))
    except ValueError:
        raise BadInput(f"ICLVERIFY_SEED must be a whole number from 0 to 2⁶⁴ − 1, got {text[:40]!r}") from None
