"""Every claim gets its recorded verdict, and every control is refuted."""

import pytest

from checks.budget import BUDGET
from checks.suite import CLAIMS, PAPERS, by_paper, check, judging_ahead
from checks.verdicts import REFUTED


@pytest.fixture(scope="module", autouse=True)
def on_all_cores(request, seed):
    """Share the selected claims among processes, unless pytest-xdist does so already."""
    claims = [x.callspec.params["claim"] for x in request.session.items if getattr(x, "function", None) is test_claim]
    with judging_ahead([] if hasattr(request.config, "workerinput") else claims, seed):
        yield


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.id)
def test_claim(claim, seed, results):
    checked = check(claim, seed)
    results.append(checked)
    if checked.problem:
        pytest.fail(checked.problem, pytrace=False)
    if claim.expected == REFUTED:
        routes = {x.route for x in checked.outcome.deciding}
        assert len(routes) >= 2, f"a refutation needs two routes\n{checked.outcome}"


def test_each_paper_stays_within_its_share_of_false_alarms(seed, results):
    assert sum(paper.share.false_alarms for paper in PAPERS) <= BUDGET
    for paper, checked in by_paper(results or [check(claim, seed) for claim in CLAIMS]):
        outcomes = [x for each in checked for x in (each.outcome, *each.controls)]
        assert sum(x.tests for outcome in outcomes for x in outcome.evidence) <= paper.share.tests, paper.name
