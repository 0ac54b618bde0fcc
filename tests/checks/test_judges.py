import numpy as np
import pytest
import sympy as sp

from checks import budget, suite
from checks.judges import algebra, numerical, rates, statistical
from checks.verdicts import Evidence, Outcome
from montecarlo.estimate import Estimate
from theory import Task, exact_loss, expand, single_head
from theory.symbols import D, d, v

x = sp.Symbol("x", positive=True)


@pytest.mark.parametrize(
    ("expression", "zero"),
    [
        ((v**2 / (v**2 - 2)) ** (d / 2 + 1) - (1 - 2 / v**2) ** (-d / 2) * v**2 / (v**2 - 2), True),
        ((4 - 4 * x) ** (d / 2) - 2**d * (1 - x) ** (d / 2), True),
        ((1 + sp.sqrt(x + 1)) ** 2 - x - 2 - 2 * sp.sqrt(x + 1), True),
        ((1 - x) ** (d / 2) - (1 + x) ** (d / 2), False),
        ((1 - x) ** (d / 2) - (1 - x) ** (d / 2 + 1), False),
        (sp.sqrt(v**2) - v, False),
        (sp.sqrt(v**2 * (1 + x)) - v * sp.sqrt(1 + x), False),
        (sp.exp(x) - sp.exp(2 * x), False),
        (x / 10**40, False),
    ],
)
def test_only_what_is_zero_vanishes(expression, zero):
    assert algebra.vanishes(expression) == zero


def test_an_inequality_is_proved_refuted_or_left_open():
    verdicts = [algebra.inequality("", e, "").verdict for e in (x / (1 + x), x - 5, x**2 - x + 1 + sp.sin(x) / 9)]
    assert verdicts == ["confirmed", "refuted", "inconclusive"]


@pytest.mark.parametrize("method", ["direct", "reduced"])
def test_simulation_shows_an_error_of_two_percent_either_way(method):
    model, task = single_head(3), Task(5, 20)
    exact = float(exact_loss(model, task))
    verdicts = [statistical.simulation(model, task, 0, method, claimed=exact * k).verdict for k in (0.98, 1, 1.02)]
    assert verdicts == ["refuted", "confirmed", "refuted"]


def test_too_noisy_or_unreliable_is_inconclusive():
    for estimate in (
        Estimate(1, 0.01, 10**6, "direct", True),
        Estimate(1, 1e-6, 10, "direct", False),
        Estimate(9, 1e-6, 10, "direct", False),
    ):
        assert statistical.agrees(1, 1, estimate, "").verdict == "inconclusive"


@pytest.mark.parametrize(
    ("value", "factor", "verdict"),
    [(4, 1, "confirmed"), (4, 0.98, "refuted"), (2, 1, "inconclusive"), (1.5, 1, "inconclusive")],
)
def test_slow_convergence_is_no_refutation(value, factor, verdict):
    model, task = single_head(value), Task(5, D)
    assert numerical.convergence(model, task, 0, factor * float(expand(model, task).coefficient)).verdict == verdict


def test_a_rate_needs_enough_draws():
    sizes, generator = [10, 100, 1000], np.random.default_rng(0)
    for count, power, verdict in ((2000, 1, "confirmed"), (2000, 1.5, "refuted"), (10, 1, "inconclusive")):
        draws = [generator.exponential(1 / n, count) for n in sizes]
        assert rates.rate("n", sizes, draws, [n**-power for n in sizes], "").verdict == verdict


def test_one_refutation_decides_and_no_evidence_confirms_nothing():
    def verdict(*verdicts):
        return Outcome("", tuple(Evidence("identity", x, "") for x in verdicts), 0).verdict

    assert verdict("confirmed", "inconclusive", "refuted") == "refuted"
    assert verdict("confirmed", "inconclusive") == verdict() == "inconclusive"


def test_every_confirmed_claim_has_a_control_and_every_refuted_one_a_correction():
    by_id = {claim.id: claim for claim in suite.CLAIMS}
    assert len(by_id) == len(suite.CLAIMS)
    for claim in suite.CLAIMS:
        assert (claim.control is not None) == (claim.expected == "confirmed")
        if claim.expected == "refuted":
            assert by_id[f"{claim.id}/corrected"].expected == "confirmed"
            assert claim.flaw in ("slip", "error")
            assert "survives" in claim.note


def test_the_seed_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("ICLVERIFY_SEED", "7")
    assert (budget.chosen_seed(), budget.chosen_seed(3)) == (7, 3)
    monkeypatch.setenv("ICLVERIFY_SEED", "lucky")
    with pytest.raises(ValueError, match="ICLVERIFY_SEED"):
        budget.chosen_seed()
