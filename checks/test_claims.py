"""Every claim gets its recorded verdict, and every control is refuted."""

import pytest

from checks import budget
from checks.suite import CLAIMS, check
from checks.verdicts import REFUTED


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.id)
def test_claim(claim, seed, results):
    checked = check(claim, seed)
    results.append(checked)
    if checked.problem:
        pytest.fail(checked.problem, pytrace=False)
    if claim.expected == REFUTED:
        assert len({x.kind for x in checked.outcome.deciding}) >= 2, f"a refutation needs two routes\n{checked.outcome}"


def test_the_suite_stays_within_its_budget_of_false_alarms(seed, results):
    checked = results or [check(claim, seed) for claim in CLAIMS]
    outcomes = [x for each in checked for x in (each.outcome, each.control) if x is not None]
    assert sum(x.tests for outcome in outcomes for x in outcome.evidence) <= budget.TESTS
