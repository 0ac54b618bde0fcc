import pytest

from checks import budget
from checks.budget import Share, Trial
from checks.claim import Claim, Paper


def test_a_papers_threshold_is_its_own():
    paper = Paper("", [Claim("", "", "", [])], share=Share(1e-4, 10))
    assert Trial(0, paper.claims[0].share).threshold() == pytest.approx(4.417, abs=1e-3)


def test_the_seed_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("ICLVERIFY_SEED", "7")
    assert (budget.chosen_seed(), budget.chosen_seed(3)) == (7, 3)
    monkeypatch.setenv("ICLVERIFY_SEED", "lucky")
    with pytest.raises(ValueError, match="ICLVERIFY_SEED"):
        budget.chosen_seed()
