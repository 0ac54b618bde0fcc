import math

import numpy as np
import pytest
import sympy as sp

from checks.budget import Share, Trial
from checks.kinds import measured
from checks.measure import Figure
from checks.verdicts import Route
from tests.checks.support import (
    judged,
    n,
    verdict,
)
from theory import (
    Task,
    exact_loss,
    expand,
    single_head,
)
from theory.symbols import D


def rate(bound, count=4000, scale=lambda size: 1 / size, sizes=(10, 1000, 100_000), **options):
    def draws(size, seed):
        return np.random.default_rng([seed, size]).chisquare(4, count) * scale(size)

    bounds = {size: float(sp.S(bound).subs(n, size)) for size in sizes}
    return measured.rate("the error", "n", bounds, draws, "", **options)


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


def test_a_quantile_interval_misses_as_rarely_as_planned():
    generator, trial = np.random.default_rng(0), Trial(0, Share(0.1, 1))
    intervals = [measured.quantile(generator.random(500), 0.9, trial) for _ in range(1000)]
    assert 0.04 < np.mean([abs(x.value - 0.9) > x.error for x in intervals]) < 0.13


@pytest.mark.parametrize(
    ("measure", "claimed", "expected"),
    [
        (0.86771, "0.8677", "confirmed"),
        (0.86776, "0.8677", "refuted"),
        (Figure(0.86774, 1e-4), "0.8677", "inconclusive"),
        (lambda: -194.7, "-195", "confirmed"),
        (71_600, "7.2e4", "confirmed"),
        (float("nan"), "1", "inconclusive"),
    ],
)
def test_a_quoted_decimal_is_right_to_its_last_digit(measure, claimed, expected):
    quoted = measured.rounds_to("it", measure, claimed, "")
    assert verdict(quoted) == expected
    assert expected != "confirmed" or verdict(quoted.control()) == "refuted"


def test_one_number_is_below_another_only_beyond_their_errors():
    def below(smaller, larger):
        return measured.below("one", smaller, "the other", larger, "")

    clear = below(Figure(1, 0.1), lambda: 2)
    assert (verdict(clear), verdict(clear.control())) == ("confirmed", "refuted")
    assert verdict(below(Figure(1, 0.1), Figure(1.15, 0.1))) == "inconclusive"
    assert verdict(below(2, 2)) == "refuted"


@pytest.mark.parametrize("method", ["direct", "reduced"])
@pytest.mark.slow
def test_simulation_shows_an_error_of_two_percent_either_way(method):
    model, task = single_head(3), Task(5, 20)
    exact = float(exact_loss(model, task))
    verdicts = [verdict(measured.simulates_to(model, task, method, claimed=exact * k)) for k in (0.98, 1, 1.02)]
    assert verdicts == ["refuted", "confirmed", "refuted"]


@pytest.mark.parametrize(
    ("value", "factor", "expected"),
    [(4, 1, "confirmed"), (4, 0.98, "refuted"), (2, 1, "inconclusive"), (1.5, 1, "inconclusive")],
)
def test_slow_convergence_is_no_refutation(value, factor, expected):
    model, task = single_head(value), Task(5, D)
    assert (
        verdict(measured.exact_loss_tends_to(model, task, 0, factor * float(expand(model, task).coefficient)))
        == expected
    )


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
        scaling = measured.scales("x", measure, claimed, "")
        assert (verdict(scaling), verdict(scaling.control())) == ("confirmed", "refuted")
    assert {verdict(measured.scales("x", measure, claimed, "")) for claimed in wrong} == {"refuted"}


@pytest.mark.parametrize("measure", [lambda size: size**0.03, lambda size: 0.0, lambda size: Figure(1 / size, 1e-8)])
def test_a_faint_or_rounded_trend_is_inconclusive(measure):
    for claimed in ("settles", "grows"):
        assert verdict(measured.scales("x", measure, claimed, "")) == "inconclusive"


def test_sizes_lost_in_rounding_are_left_out():
    outcome = judged(measured.scales("the loss", lambda size: Figure(max(1 / size, 1e-7), 1e-9), -1, ""))
    assert outcome.verdict == "confirmed"
    assert "from 0.0001 at size 10,000 to 1e-06 at 1e+06" in outcome.headline


@pytest.mark.parametrize(
    ("error", "doubt", "claimed", "expected"),
    [(5e-3, "", 2, "confirmed"), (5e-3, "", 2.2, "refuted"), (5, "", 2, "inconclusive")]
    + [(5e-3, "its tail is heavy", claimed, "inconclusive") for claimed in (2, 3)],
)
def test_an_extrapolation_needs_precise_and_reliable_estimates(error, doubt, claimed, expected):
    def at(size, trial):
        return Figure(2 + 30 / size, error, route=Route.SIMULATION, doubt=doubt)

    assert verdict(measured.extrapolates("x", at, claimed, "")) == expected


def test_each_size_has_its_own_seed():
    seeds = set()
    judged(measured.extrapolates("x", lambda size, trial: seeds.add(trial.seed) or Figure(1, 1), 1, ""))
    assert len(seeds) == 4


def test_a_simulated_limit_and_coefficient_agree_with_the_derived_ones():
    setting = single_head(6), Task(2, D)
    for kind in (measured.simulated_limit(*setting, 0), measured.simulated_coefficient(*setting, prompts=200_000)):
        assert (verdict(kind), verdict(kind.control())) == ("confirmed", "refuted")


def test_an_unknown_word_is_refused():
    with pytest.raises(ValueError, match="settles"):
        measured.scales("x", float, "shrinks", "")
