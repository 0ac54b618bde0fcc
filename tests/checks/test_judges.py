import pytest
import sympy as sp
from checks.kinds.algebra import Identity, Positive
from checks.kinds.converges import exact_loss_tends_to
from checks.kinds.simulated import Simulated, agreement

from checks import budget, suite
from checks.algebra.domains import NONNEGATIVE, NONZERO, POSITIVE, Domain, stated
from checks.algebra.identities import vanishes
from checks.algebra.signs import NotReal, sign_at
from checks.budget import Share, Trial
from checks.claim import Claim, Paper
from checks.verdicts import Evidence, Outcome
from montecarlo.estimate import Estimate
from tests import known_truth
from tests.support import ROOT
from theory import Task, exact_loss, expand, single_head
from theory.symbols import D, c, d, v

x = sp.Symbol("x", positive=True)


def verdict(assertion):
    return Claim("", "", "", [assertion]).judge(0).verdict


@pytest.mark.parametrize("seed", range(30))
def test_claims_of_known_truth(seed):
    claim = known_truth.claim(seed)
    outcome = claim.judge()
    assert not claim.fault(outcome), outcome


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
    assert vanishes(expression) == zero


def test_a_sign_is_certain_however_much_cancels():
    point = {v: sp.Integer(3), d: sp.Integer(10**6 + 1)}
    same = (v**2 / (v**2 - 2)) ** (d / 2) - (1 - 2 / v**2) ** (-d / 2)
    assert [sign_at(same + k * sp.Rational(1, 10**300), point) for k in (-1, 0, 1)] == [-1, 0, 1]
    for undefined in (1 / (v - 3), sp.sqrt(2 - v), sp.log(v - 3), (v**2 - 9) / (v - 3)):
        with pytest.raises(NotReal):
            sign_at(undefined, point)


@pytest.mark.parametrize(
    ("facts", "expression", "signs"),
    [
        (v**2 > 4, v**2 - 2, POSITIVE),
        (v**2 > 4, 1 - 4 / v**2, POSITIVE),
        (v**2 > 4, v - 2, NONZERO),
        (v**2 > 2, v**2 - 4, {-1, 0, 1}),
        ((c > 0) & (c < 1), 2 - c**2, POSITIVE),
        (c >= 0, c * (1 + c), NONNEGATIVE),
        (v**2 > 2 * c**2, v**2 - c**2, POSITIVE),
        (v**2 > c**2, v**2 - 2 * c**2, {-1, 0, 1}),
        (sp.true, v**2 - 2 * v * c + 2 * c**2, NONNEGATIVE),
        (sp.true, v**2 - 3 * v * c + 2 * c**2, {-1, 0, 1}),
        (c * v >= 0, c, {-1, 0, 1}),
        ((c > 0) | (v > 0), c, {-1, 0, 1}),
    ],
)
def test_signs_over_a_domain(facts, expression, signs):
    assert Domain(stated(facts)).signs(expression) == signs


def test_identities_and_inequalities_are_proved_refuted_or_left_open():
    formulas = (x / (1 + x), x - 5, x**2 - x + 1 + sp.sin(x) / 9)
    assert [verdict(Positive("", e)) for e in formulas] == ["confirmed", "refuted", "inconclusive"]
    right = Identity("", (x + 1) ** 2, lambda: x**2 + 2 * x + 1)
    assert [verdict(right), verdict(right.control())] == ["confirmed", "refuted"]


@pytest.mark.parametrize("method", ["direct", "reduced"])
def test_simulation_shows_an_error_of_two_percent_either_way(method):
    model, task = single_head(3), Task(5, 20)
    exact = float(exact_loss(model, task))
    verdicts = [verdict(Simulated(model, task, method, claimed=exact * k)) for k in (0.98, 1, 1.02)]
    assert verdicts == ["refuted", "confirmed", "refuted"]


def test_too_noisy_or_unreliable_is_inconclusive():
    for estimate in (
        Estimate(1, 0.01, 10**6, "direct", True),
        Estimate(1, 1e-6, 10, "direct", False),
        Estimate(9, 1e-6, 10, "direct", False),
    ):
        assert agreement(1, 1, estimate, Trial(0)).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("value", "factor", "expected"),
    [(4, 1, "confirmed"), (4, 0.98, "refuted"), (2, 1, "inconclusive"), (1.5, 1, "inconclusive")],
)
def test_slow_convergence_is_no_refutation(value, factor, expected):
    model, task = single_head(value), Task(5, D)
    assert verdict(exact_loss_tends_to(model, task, 0, factor * float(expand(model, task).coefficient))) == expected


def test_one_refutation_decides_and_no_evidence_confirms_nothing():
    def verdict(*verdicts):
        return Outcome("", tuple(Evidence("identity", x, "") for x in verdicts), 0).verdict

    assert verdict("confirmed", "inconclusive", "refuted") == "refuted"
    assert verdict("confirmed", "inconclusive") == verdict() == "inconclusive"


def test_a_claim_is_proved_only_if_every_part_is():
    proved, measured = Positive("", x), exact_loss_tends_to(single_head(4), Task(2, D), 0)
    assert Claim("", "", "", [proved], cross_checks=[measured]).judge().proved
    assert not Claim("", "", "", [proved, measured]).judge().proved
    assert not Claim("", "", "", [measured], cross_checks=[proved]).judge().proved


def test_a_papers_threshold_is_its_own():
    paper = Paper("", [Claim("", "", "", [])], share=Share(1e-4, 10))
    assert Trial(0, paper.claims[0].share).threshold == pytest.approx(4.417, abs=1e-3)


def test_released_ids_stay_and_every_refuted_claim_has_a_correction():
    by_id = {claim.id: claim for claim in suite.CLAIMS}
    assert len(by_id) == len(suite.CLAIMS)
    assert set((ROOT / "tests" / "checks" / "released_ids.txt").read_text().split()) <= set(by_id)
    for claim in suite.CLAIMS:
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
