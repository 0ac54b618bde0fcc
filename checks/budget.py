"""One budget of false alarms for the whole suite, from which every random threshold follows."""

import os
from statistics import NormalDist

from montecarlo import limits

BUDGET = 1e-3  # the share of seeds for which the suite may fail
SKEWED = 3e-4  # set aside for the paper's own run, whose errors are far from normal
TESTS = 280
RESOLUTION = 0.02  # the relative error that a confirmation has to be able to show


def chance(tests: int = 0) -> float:
    """Of a false alarm in one test. A user's grid may hold more tests than the suite does."""
    return (BUDGET - SKEWED) / max(tests, TESTS)


def threshold(tests: int = 0) -> float:
    """In standard errors, on both sides."""
    return -NormalDist().inv_cdf(chance(tests) / 2)


def chosen_seed(seed: int | None = None) -> int:
    """The given seed, else ICLVERIFY_SEED, else 0."""
    if seed is not None:
        return limits.seed(seed)
    text = os.environ.get("ICLVERIFY_SEED", "").strip() or "0"
    try:
        return limits.seed(int(text))
    except ValueError:
        raise ValueError(f"ICLVERIFY_SEED must be a whole number from 0 to 2⁶⁴ − 1, got {text[:40]!r}") from None
