from unittest.mock import MagicMock

import pytest

from checks import suite
from checks.budget import BUDGET
from checks.results import summary
from montecarlo.runner import cores
from tests.support import ROOT

RELEASED = dict(line.split(" ", 1) for line in (ROOT / "tests/checks/released_verdicts.txt").read_text().splitlines())
CHANGED = {
    "cui/eq10": "confirmed proved",  # the paper divides by a₁, so the counterexample at a₁ = 0 was none
    "cui/eq10/corrected": None,
}


@pytest.fixture(scope="module")
def results():
    return suite.run(suite.CLAIMS, 0)


@pytest.mark.slow
def test_every_released_verdict_stays_but_for_the_named_changes(results):
    now = {x.claim.id: f"{x.outcome.verdict} proved" if x.outcome.proved else x.outcome.verdict for x in results}
    assert len(RELEASED) == 97
    assert {name: now.get(name) for name, verdict in RELEASED.items() if now.get(name) != verdict} == CHANGED


@pytest.mark.slow
def test_the_summary_fits_one_screen_with_what_pytest_adds(results):
    lines = list(summary(suite.by_paper(results)))
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 120
    assert sum("should be:" in line for line in lines) == sum(x.outcome.verdict == "refuted" for x in results)


@pytest.mark.slow
def test_each_paper_stays_within_its_share_of_false_alarms(results):
    assert sum(paper.share.false_alarms for paper in suite.PAPERS) <= BUDGET
    for paper, checked in suite.by_paper(results):
        outcomes = [x for each in checked for x in (each.outcome, *each.controls)]
        assert sum(x.tests for outcome in outcomes for x in outcome.evidence) <= paper.share.tests, paper.name


def test_every_refuted_claim_has_a_correction():
    by_id = {claim.id: claim for claim in suite.CLAIMS}
    assert len(by_id) == len(suite.CLAIMS)
    for claim in (claim for claim in suite.CLAIMS if claim.expected == "refuted"):
        assert by_id[f"{claim.id}/corrected"].expected == "confirmed"
        assert claim.flaw in ("slip", "error")
        assert "survives" in claim.note


def test_a_process_that_shares_the_claims_keeps_to_one_core_and_gets_the_others_back(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr(suite, "processes", MagicMock())
    with suite.judging_ahead(suite.CLAIMS, 0):
        assert cores() == 1
    assert cores() == 2
