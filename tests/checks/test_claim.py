import sympy as sp

from checks.claim import Claim
from checks.kinds import measured
from checks.kinds.relation import positive
from checks.verdicts import Evidence, Outcome
from theory import Task, single_head
from theory.symbols import D

x = sp.Symbol("x", positive=True)


def test_one_refutation_decides_and_no_evidence_confirms_nothing():
    def verdict(*verdicts):
        return Outcome("", tuple(Evidence("identity", x, "") for x in verdicts), 0).verdict

    assert verdict("confirmed", "inconclusive", "refuted") == "refuted"
    assert verdict("confirmed", "inconclusive") == verdict() == "inconclusive"


def test_a_claim_is_proved_only_if_every_part_is():
    proved, tested = positive("", x), measured.exact_loss_tends_to(single_head(4), Task(2, D), 0)
    assert Claim("", "", "", [proved], cross_checks=[tested]).judge().proved
    assert not Claim("", "", "", [proved, tested]).judge().proved
    assert not Claim("", "", "", [tested], cross_checks=[proved]).judge().proved
