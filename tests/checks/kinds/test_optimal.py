import pytest
import sympy as sp

from checks import optimal
from tests.checks.support import NOISY, A, H, a, linear, n, sigma
from theory import GradientDescent, Lasso, Layer, LinearStack, Ridge, SparseTask, Task, single_head, two_head
from theory.symbols import D, c, d, v


@pytest.mark.slow
def test_best_parameters():
    grid = {d: [2, 5], D: [10, 40], sigma: [0, 0.5]}
    assert optimal({"a": "D/(D + d*(1 + sigma^2) + 1)"}, linear(a), NOISY, grid, exact=True).proved
    assert optimal({"a": "D/(D + d + 1)"}, linear(a), NOISY, grid, exact=True).verdict == "refuted"
    assert optimal({"a": "D/(D + d + 1) + 1e-60"}, linear(a), Task(2, D), {D: 9}, exact=True).verdict == "refuted"
    assert optimal({a: 1}, linear(a), Task(d, D), {d: 2}).proved
    root = "sqrt((d + 4 + sqrt(d^2 + 4*d + 8))/2)"
    verdicts = [optimal({v: x}, single_head(v), Task(d, D), {d: 5}).verdict for x in (root, f"-{root}", "2.853", "1")]
    assert verdicts == ["confirmed", "confirmed", "refuted", "refuted"]
    assert optimal({c: 1}, two_head(c, 3), Task(5, D)).verdict == "refuted"  # stationary, but a maximum
    sparse = SparseTask(4, 2, n, noise_std=1)
    assert optimal({a: "2/n"}, Ridge(a), sparse, {n: [3, 9]})
    assert optimal({a: "1/n"}, Ridge(a), sparse, {n: 3}).verdict == "refuted"
    assert optimal({a: "n/(n + 7)"}, GradientDescent(a, 1), sparse, {n: 3}).proved
    assert optimal({a: 0.1}, Lasso(a), sparse, {n: 3}).verdict == "inconclusive"
    with pytest.raises(ValueError, match="exact=True"):
        optimal({"a": "D/(D + d + 1)"}, linear(a), Task(d, D), {d: 2})


def test_a_slope_refutes_only_where_a_parameter_can_follow_it():
    whole = sp.Symbol("k", integer=True)
    for at, step in (({whole: 1}, whole), ({a: 0}, sp.sqrt(a) + 1), ({a: 1}, sp.Max(a, 1)), ({a: 0}, 1 + a + a**1.5)):
        assert optimal(at, linear(step), Task(5, 10), exact=True).verdict != "refuted"


def test_the_best_matrix():
    task = Task(d, D, covariance=H, prior_covariance=1)
    assert optimal({A: "((1 + 1/D)*H + tr(H)/D*I)^-1"}, linear(A), task, {d: 2, D: 5}, exact=True).proved
    assert optimal({A: "H^-1"}, linear(A), task, {d: 2, D: 5}, exact=True).verdict == "refuted"


def test_a_best_matrix_with_more_entries_than_a_search_takes():
    assert optimal({A: "I"}, linear(A), Task(d, D), {d: 4}).proved
    assert optimal({A: "1.01*I"}, linear(A), Task(d, D), {d: 4}).verdict == "refuted"


@pytest.mark.parametrize("model", [LinearStack([Layer(v)]), GradientDescent(v, 1), linear(v)])
def test_a_claim_is_about_large_D_only_where_D_has_no_value(model):
    assert optimal({v: 1}, model, Task(d, D), {d: 3})
    assert optimal({v: 1}, model, Task(3, 10)).verdict == "refuted"
    assert optimal({v: "D/(D + d + 1)"}, model, Task(d, D), {d: 3, D: 10}).proved


def test_a_later_order_decides_where_the_first_two_are_level():
    steps = sp.symbols("a b g", real=True)
    stack = LinearStack([Layer(x) for x in steps])
    assert optimal({"a": 1, "b": 1, "g": 100}, stack, Task(5, D)).verdict == "refuted"


def test_an_optimum_may_be_claimed_only_in_a_joint_limit():
    setting = linear(a), Task(d, 2 * d)
    assert optimal({a: "2/3"}, *setting, growing="d").proved
    assert optimal({a: "2/3"}, *setting, {d: 5}).verdict == "refuted"
    assert optimal({a: 1}, *setting, growing="d").verdict == "refuted"


@pytest.mark.slow
def test_a_limit_that_lacks_the_parameter_does_not_make_every_point_stationary():
    root = "sqrt(3 + sqrt(5))"
    verdicts = [optimal({v: x}, single_head(v), Task(2, D), stationary=True).verdict for x in (root, 7, 1)]
    assert verdicts == ["confirmed", "refuted", "inconclusive"]


def test_a_refutation_names_the_better_point_and_the_derived_optimum():
    outcome = optimal({a: 1}, linear(a), Task(d, D), {d: 2, D: 9})
    assert outcome.headline.startswith(
        "a search finds a = 0.75, where the loss is smaller by 0.0833 than at the claimed"
    )
    assert outcome.correction.summary == "the loss is least at a = D/(D + d + 1)"


def test_a_limit_that_holds_only_for_most_values_gives_no_slope_at_the_others():
    setting = linear(a + 1 / (1 + c**2 * D)), Task(2, D)  # the step tends to a, but at c = 0 it is a + 1
    assert optimal({a: 0}, *setting, {c: 0}).verdict == "confirmed"
    assert not optimal({a: 1}, *setting, {c: 1}, stationary=True).proved
    assert optimal({a: 1}, *setting, {c: 1}, stationary=True, where="c > 0").proved


def test_a_best_number_may_be_written_in_traces():
    task = Task(d, D, covariance=H, prior_covariance=1)
    assert optimal({a: "tr(H^2)/tr(H^3)"}, linear(a), task, {d: 2}).verdict == "confirmed"
