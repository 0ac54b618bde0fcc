"""Powers of a size, and extrapolated simulations."""

import math

import pytest
from checks.kinds.extrapolates import Extrapolates, simulated_coefficient, simulated_limit
from checks.kinds.scaling import Scaling

from checks.budget import Trial
from montecarlo.estimate import Estimate
from theory import Task, single_head
from theory.symbols import D


def judged(assertion):
    (evidence,) = assertion.evidence(Trial(0))
    return evidence


@pytest.mark.parametrize(
    ("measure", "right", "wrong"),
    [
        (lambda size: size**-0.5, ["falls", -0.5], ["grows", "settles", -0.4, -1]),
        (lambda size: 3 + 1 / size, ["settles", 0], ["falls", "grows", 0.1]),
        (lambda size: math.log(size) ** 3, ["grows"], ["falls", "settles"]),
    ],
)
def test_a_scaling_is_confirmed_and_its_control_and_rivals_are_refuted(measure, right, wrong):
    for claimed in right:
        scaling = Scaling("x", measure, claimed, "")
        assert (judged(scaling).verdict, judged(scaling.control()).verdict) == ("confirmed", "refuted")
    assert {judged(Scaling("x", measure, claimed, "")).verdict for claimed in wrong} == {"refuted"}


@pytest.mark.parametrize("measure", [lambda size: size**0.03, lambda size: 0.0, lambda size: (1 / size, 1e-8)])
def test_a_faint_or_rounded_trend_is_inconclusive(measure):
    for claimed in ("settles", "grows"):
        assert judged(Scaling("x", measure, claimed, "")).verdict == "inconclusive"


def test_sizes_lost_in_rounding_are_left_out():
    evidence = judged(Scaling("the loss", lambda size: (max(1 / size, 1e-7), 1e-9), -1, ""))
    assert evidence.summary == "the loss falls like D^−1.00: it is 0.0001 at D = 10000, and 1e-06 at 1e+06"


def test_an_unknown_word_is_refused():
    with pytest.raises(ValueError, match="falls, settles, grows"):
        Scaling("x", float, "shrinks", "")


@pytest.mark.parametrize(
    ("stderr", "reliable", "claimed", "verdict"),
    [(1e-3, True, 2, "confirmed"), (1e-3, True, 2.2, "refuted"), (1, True, 2, "inconclusive")]
    + [(1e-3, False, claimed, "inconclusive") for claimed in (2, 3)],
)
def test_an_extrapolation_needs_precise_and_reliable_estimates(stderr, reliable, claimed, verdict):
    def estimate(size, seed):
        return Estimate(2 + 30 / size, stderr, 1000, "direct", reliable)

    assert judged(Extrapolates("x", estimate, claimed, "")).verdict == verdict


def test_each_size_has_its_own_seed():
    seeds = []
    judged(Extrapolates("x", lambda size, seed: seeds.append(seed) or Estimate(1, 1, 1, "direct", True), 1, ""))
    assert len(set(seeds)) == 4


def test_a_simulated_limit_and_coefficient_agree_with_the_derived_ones():
    model, task = single_head(6), Task(2, D)
    for assertion in (simulated_limit(model, task, 0), simulated_coefficient(model, task, prompts=200_000)):
        assert (judged(assertion).verdict, judged(assertion.control()).verdict) == ("confirmed", "refuted")
