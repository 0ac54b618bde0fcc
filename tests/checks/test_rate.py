"""Bounds with unnamed constants, and claims about measured numbers, on cases whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from checks.kinds.rate import Rate, quantile_interval

from checks.budget import Share, Trial
from checks.kinds.measured import Below, RoundsTo
from checks.papers.chen import proof_terms
from checks.papers.chen.draws import moments, risks
from checks.papers.chen.settings import Setting
from theory.sparse import GradientDescent

n = sp.Symbol("n", positive=True)


def verdict(assertion):
    (evidence,) = assertion.evidence(Trial(0))
    return evidence.verdict


def rate(bound, count=4000, scale=lambda size: 1 / size, sizes=(10, 1000, 100_000), **options):
    def draws(size, seed):
        return np.random.default_rng([seed, size]).chisquare(4, count) * scale(size)

    return Rate("the error", bound, "n", sizes, lambda size: {"n": size}, draws, "", **options)


@pytest.mark.parametrize(
    ("bound", "upper", "lower"),
    [
        (1 / n, "confirmed", "confirmed"),
        (1000 / n, "confirmed", "confirmed"),
        (n**-0.5, "confirmed", "refuted"),
        (n**-1.5, "refuted", "confirmed"),
    ],
)
def test_a_rate_is_judged_by_its_power_and_not_its_constant(bound, upper, lower):
    assert (verdict(rate(bound)), verdict(rate(bound, lower=True))) == (upper, lower)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("sizes", [(10, 1000, 100_000), (100_000, 1000, 10)])
@pytest.mark.parametrize("constant", [1e-9, 1e9])
def test_the_control_of_a_tight_bound_is_refuted(lower, sizes, constant):
    assert verdict(rate(constant / n, sizes=sizes, lower=lower).control()) == "refuted"


def test_a_rate_needs_enough_draws():
    assert {verdict(rate(bound, count=20)) for bound in (1 / n, n**-1.5)} == {"inconclusive"}


def test_a_loose_bound_that_is_catching_up_is_not_refuted():
    assert verdict(rate(1 / n + 10**9 / n**2)) == "inconclusive"


def test_a_constant_that_falls_and_rises_again_is_not_confirmed():
    assert verdict(rate(sp.S.One, scale=lambda size: 0.01 if size == 1000 else 1)) == "inconclusive"


@pytest.mark.parametrize("value", [0.0, np.inf])
@pytest.mark.parametrize("lower", [False, True])
def test_draws_without_a_rate_decide_nothing(value, lower):
    assert verdict(rate(1 / n, scale=lambda size: value, lower=lower)) == "inconclusive"


@pytest.mark.parametrize("bound", [1 / n, n**-1.5])
def test_nothing_is_judged_outside_the_hypothesis(bound):
    (evidence,) = rate(bound, where=n >= 100).evidence(Trial(0))
    assert evidence.verdict == "inconclusive"
    assert "n = 10" in evidence.summary


@pytest.mark.parametrize("sizes", [(1, 10), (1, 100, 10), (0, 1, 2), (1, 1, 2)])
def test_a_path_needs_three_sizes_in_order(sizes):
    with pytest.raises(ValueError, match="three positive sizes"):
        rate(1 / n, sizes=sizes)


def test_a_quantile_interval_misses_as_rarely_as_planned():
    generator, trial = np.random.default_rng(0), Trial(0, Share(0.1, 1))
    intervals = np.array([quantile_interval(generator.random(500), 0.9, trial) for _ in range(1000)])
    assert 0.04 < np.mean((intervals[:, 0] > 0.9) | (intervals[:, 2] < 0.9)) < 0.13


@pytest.mark.parametrize(
    ("measure", "claimed", "expected"),
    [
        (0.86771, "0.8677", "confirmed"),
        (0.86776, "0.8677", "refuted"),
        ((0.86774, 1e-4), "0.8677", "inconclusive"),
        (lambda: -194.7, "-195", "confirmed"),
        (71_600, "7.2e4", "confirmed"),
        (float("nan"), "1", "inconclusive"),
    ],
)
def test_a_quoted_decimal_is_right_to_its_last_digit(measure, claimed, expected):
    quoted = RoundsTo("it", measure, claimed, "")
    assert verdict(quoted) == expected
    assert expected != "confirmed" or verdict(quoted.control()) == "refuted"


def test_one_number_is_below_another_only_beyond_their_errors():
    below = Below("one", (1, 0.1), "the other", lambda: 2, "")
    assert (verdict(below), verdict(below.control())) == ("confirmed", "refuted")
    assert verdict(replace(below, larger=(1.15, 0.1))) == "inconclusive"
    assert verdict(replace(below, smaller=2)) == "refuted"


def test_the_bias_terms_add_up_to_the_risk_without_noise():
    setting = Setting(d=6, s=2, n=200, sigma=0, t=5, eta=0.3)
    first, second = proof_terms.bias_terms(setting, 0)
    risk = risks(GradientDescent(0.3, 5, preprocess=True), setting.task, 0, setting.prompts)
    np.testing.assert_allclose(np.abs(risk - second), first, atol=1e-9)


def test_the_variance_terms_match_a_matrix_power():
    setting = Setting(d=6, s=2, n=200, sigma=0.5, t=5, eta=0.3)
    gram, r, weights = (x[0] for x in moments(setting.task, 0, 1))
    reweighted, noise = np.diag(r) @ gram @ np.diag(r), r * (r - gram @ weights)
    error = 0.3 * sum(np.linalg.matrix_power(np.eye(6) - 0.3 * reweighted, i) for i in range(5)) @ noise
    wanted = [abs(error @ (np.diag(r**2) - reweighted) @ error), error @ reweighted @ error]
    found = [term[0] * proof_terms.noise_size(setting, 0)[0] for term in proof_terms.variance_terms(setting, 0)]
    np.testing.assert_allclose(found, wanted, rtol=1e-9)
