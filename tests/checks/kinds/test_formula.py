import re

import pytest
import sympy as sp

from checks import verify
from tests.checks.support import (
    NOISY,
    A,
    K,
    a,
    linear,
    one_head,
    sigma,
)
from theory import OLS, Attention, Head, Lasso, Ridge, SparseTask, Task, exact_loss, expand, single_head
from theory.printing import printers
from theory.symbols import D, c, d, v


@pytest.mark.parametrize(
    ("formula", "verdict", "proved"),
    [
        ("K/D", "confirmed", True),
        ("K/D + 1000*d/D^2", "confirmed", True),
        ("K/D * D/(D + d)", "confirmed", True),
        ("K/D + log(D)/D^2 + 2^(-D)", "confirmed", True),
        ("(v^2 - 1) * exp(-(d/2 + 1) * log(1 - 2/v^2)) / D", "confirmed", True),
        ("K/D + (d - 2)*(d - 5)/D", "inconclusive", False),
        ("K/D + 1/(D*log(D))", "confirmed", True),
        ("1.02 * K/D", "refuted", False),
        ("1.000001 * K/D", "refuted", False),
        ("K/D + 1e-9", "refuted", False),
        ("K/D + 1e-25", "refuted", False),
        ("K/D + D^(-0.9)", "refuted", False),
        ("K/D * log(D)", "refuted", False),
        ("K/D + (d - 2)/D", "refuted", False),
        ("K/D + 2^D", "refuted", False),
        ("K/D + sqrt(4.5 - v)/D^2", "refuted", False),
        ("0", "refuted", False),
    ],
)
def test_asymptotic_verdicts(formula, verdict, proved):
    outcome = one_head(formula, {d: [2, 5], v: [4, 5]})
    assert (outcome.verdict, outcome.proved, bool(outcome)) == (verdict, proved, verdict == "confirmed"), outcome


def test_a_refutation_gives_a_point_both_values_a_second_route_and_the_derived_formula():
    outcome = one_head("1.02 * K/D")
    first, second = outcome.deciding
    assert (first.point, first.found) == ({"d": 2, "v": 4}, pytest.approx(15 * (8 / 7) ** 2))
    assert first.claimed == pytest.approx(1.02 * first.found)
    assert (second.kind, second.route) == ("convergence", "exact loss")
    assert outcome.correction.scope == "all values with v**2 > 2"


def test_a_formula_is_false_where_the_expansion_does_not_exist():
    grid = {"d": 2, "v": [1, 4]}
    assert one_head("K/D", grid).verdict == "refuted"
    assert one_head("K/D", grid, where="v^2 > 2")
    with pytest.raises(ValueError, match="nothing could be tested"):
        one_head("K/D", grid, where=v > 9)


def test_symbols_match_by_name_and_fields_may_be_symbols():
    own_v, own_D, noise = sp.symbols("v D noise_std")
    formula = noise**2 + (own_v**2 - 1 + noise**2 * (own_v**2 - 2)) * (1 - 2 / own_v**2) ** -2 / own_D
    assert verify(formula, single_head(v), Task(2, 1000), {"v": 4, "noise_std": [0, 0.5]}).proved
    with pytest.raises(ValueError, match="did you mean 'v'"):
        one_head("V/D")
    with pytest.raises(ValueError, match="needs values for v"):
        one_head("K/D", {"d": 2})


def test_limits():
    model, task, grid = Attention([Head(0.25, 4, b=[c, 0])]), Task(2, D), {"c": [0.1, 0.2]}
    assert verify("32*c^2", model, task, grid, kind="limit").proved
    assert verify("16*c^2", model, task, grid, kind="limit").verdict == "refuted"
    assert verify("32*c^2 + 1/D", model, task, grid).verdict == "inconclusive"


@pytest.mark.slow
def test_exact_claims_by_quadrature_closed_form_and_simulation():
    local = Attention([Head(0, 1)]), Task(3, D, local_std=2), {"D": [1, 50]}
    assert verify("(1 + 4*D)/(D + 1)^2", *local, kind="exact")
    assert verify("4/D", *local, kind="exact").verdict == "refuted"
    assert verify(
        "(d + 1)/D", Attention([Head(1, 1)], activation="linear"), Task(d, D), {"d": 2, "D": 3}, kind="exact"
    ).proved
    assert verify("d/(n - d - 1)", OLS(), SparseTask(4, 2, 9, noise_std=1), {"n": [9, 20]}, kind="exact")
    idle = Lasso(100), SparseTask(4, 2, 8)
    assert [verify(x, *idle, kind="exact").verdict for x in ("s", "1.02*s")] == ["confirmed", "refuted"]


def test_heads_without_a_coefficient():
    fixed = Task(2, D, prior_mean=[1, 0], prior_scale=0)
    assert verify("1", Attention([Head(1, 1, u=[-1, 0])]), fixed).verdict == "inconclusive"
    assert verify("0", single_head(1), Task(2, D, prior_scale=0))
    labels = Attention([Head(0.25, 4, b=[0.1, 0])])
    assert verify("7 + 1/D", labels, Task(2, D)).verdict == "refuted"
    assert verify("0.32 + 1/D", labels, Task(2, D)).verdict == "inconclusive"
    assert verify("1/D", single_head(1), Task(2, D)).verdict == "refuted"
    assert verify("1/sqrt(D)", single_head(1), Task(2, D)).verdict == "inconclusive"
    assert verify("0", single_head(1), Task(2, D), kind="limit").proved


def test_a_written_remainder_is_what_is_judged():
    assert one_head("K/D + o(1/D)").proved
    assert one_head("5/D + o(1)").proved
    assert one_head("O(1/D)").proved
    assert one_head("O(1/D)", {d: 2, v: 1}).verdict == "refuted"
    assert one_head("1/sqrt(D) + O(1/D)").verdict == "refuted"
    step = linear(D / (D + d + 1)), Task(d, D), {d: 2}
    assert verify("(d + 1)/D + O(1/D^2)", *step).proved
    assert verify("(d + 1)/D + o(1/D^2)", *step).verdict == "refuted"
    with pytest.raises(ValueError, match="remainder"):
        one_head("K/D + o(1/D)", {d: 2, v: 4, D: 10}, kind="exact")


@pytest.mark.slow
def test_the_second_order_is_judged_when_it_is_claimed():
    second = expand(single_head(v), Task(d, D), order=2).expr
    assert one_head(second, order=2).proved
    assert one_head(second + 1 / (10**9 * D**2), order=2).verdict == "refuted"
    assert one_head("K/D", order=2).verdict == "refuted"
    with pytest.raises(ValueError, match="own remainder"):
        one_head("K/D + o(1/D)", order=2)


@pytest.mark.slow
def test_a_remainder_of_the_next_order_is_a_stronger_claim():
    assert one_head("K/D + O(1/D^2)", {d: 5, v: 5}).proved
    assert one_head("K/D + D^(-3/2) + O(1/D^2)").verdict == "refuted"
    assert one_head("K/D + o(1/D)", {d: 5, v: 3})
    assert one_head("K/D + O(1/D^2)", {d: 5, v: 3}).verdict == "refuted"


def test_bounds_and_approximations():
    grid = {d: [2, 5], D: [10, 40], a: [0.5, 1], sigma: [0, 0.5]}
    floor = "sigma^2 + (d + 1)/(D + d + 1)"
    assert verify(floor, linear(a), NOISY, grid, kind="lower").proved
    assert verify(floor, linear(a), NOISY, grid, kind="upper").verdict == "refuted"
    assert verify("(d + 1)/D", linear(1), Task(d, D), {d: 2, D: 5}, kind="upper").proved
    point = f"({K})/D".replace("v", "3"), single_head(3), Task(5, 1000)
    assert [verify(*point, kind="exact", rtol=x).verdict for x in (0.04, 0.03)] == ["confirmed", "refuted"]
    assert [verify(*point, kind=x).verdict for x in ("lower", "upper")] == ["confirmed", "refuted"]
    ridge = Ridge(0.1), SparseTask(4, 2, 8)
    assert [verify("1", *ridge, kind=x).verdict for x in ("upper", "lower")] == ["confirmed", "refuted"]
    wild = OLS(), SparseTask(4, 2, 4, noise_std=1)
    assert [verify("1e9", *wild, kind=x).verdict for x in ("lower", "upper")] == ["confirmed", "refuted"]
    with pytest.raises(ValueError, match="rtol"):
        one_head("K/D", rtol=0.1)


def test_our_own_results_can_be_claimed():
    loss = expand(linear(A), Task(d, D))
    for formula in (loss, str(loss.expr), printers.latex(loss.expr), exact_loss(linear(A), Task(d, D))):
        assert verify(formula, linear(A), Task(d, D), {d: 2}).proved
    first = expand(single_head(v), Task(d, D)).expr
    assert [one_head(first + sp.O(D**-2, (D, sp.oo)), {d: 5, v: x}).verdict for x in (5, 3)] == ["confirmed", "refuted"]
    with pytest.raises(ValueError, match="swallowed"):
        one_head(first + sp.O(D**-2))


def test_a_formula_that_may_be_exact_or_an_expansion_is_not_given_the_reading_that_suits_it():
    setting = OLS(), NOISY, {d: 2, D: 10, sigma: 1}
    outcome = verify("sigma^2 + sigma^2*d/(D-d)", *setting)
    assert outcome.verdict == "inconclusive"
    assert re.search(r"two readings.*o\(1/D\) it holds.*exact loss it fails", outcome.headline)
    assert verify("sigma^2 + sigma^2*d/(D-d)", *setting, kind="asymptotic").proved
    right = verify("sigma^2 + sigma^2*d/(D-d-1)", *setting)
    assert (right.verdict, "exactly" in right.statement) == ("confirmed", True)
    assert verify("sigma^2 + sigma^2*d/D", OLS(), NOISY, {d: 2, sigma: 1}).proved


def test_no_term_in_one_over_D_does_not_mean_none_in_the_symbol_that_grows():
    size = sp.Symbol("n", positive=True, integer=True)
    assert verify("o(1/n)", single_head(1.3), Task(1, size**2), growing="n").verdict == "confirmed"


def test_a_limit_is_not_confirmed_as_the_loss_by_a_test_that_cannot_tell_them_apart():
    assert verify("24*(25/23)^2/D", single_head(5), Task(2, 10**9), kind="exact").verdict == "inconclusive"


@pytest.mark.slow
def test_a_limit_is_not_confirmed_as_the_loss_by_simulation():
    assert verify("1/4", Ridge(1), Task(5, 1000), kind="exact").verdict == "refuted"  # the loss is 0.25126


@pytest.mark.parametrize("task", [NOISY, Task(d, D, noise_std=sigma, covariance=4)])
def test_excess_says_whether_the_formula_has_the_label_noise(task):
    risk, setting = "sigma^2*d/(D - d - 1)", (OLS(), task, {d: 2, D: 11, sigma: 2})
    outcome = verify(risk, *setting, kind="exact", excess=True, where="D > d + 1")
    assert outcome.verdict == "confirmed"
    assert "The excess risk leaves out the label noise" in outcome.statement
    assert (outcome.evidence[0].quantity, outcome.evidence[0].found) == ("the excess risk", 1)
    assert verify(risk, *setting, kind="exact", excess=False).verdict == "refuted"
    limit = verify("1", *setting, kind="limit", excess=True).evidence[0]
    assert (limit.found, limit.claimed) == (0, 1)


def test_the_noise_is_added_to_a_task_that_leaves_it_out():
    outcome = verify("2", OLS(), SparseTask(4, 2, 9, noise_std=1), kind="exact", excess=False)
    assert (outcome.verdict, outcome.evidence[0].quantity) == ("confirmed", "the loss")


@pytest.mark.parametrize(("formula", "verdict"), [("101", "confirmed"), ("101.5", "refuted"), ("100.9", "refuted")])
def test_label_noise_hides_no_error_in_the_loss_of_a_function(formula, verdict):
    assert verify(formula, lambda x, y, query: 0 * y[:, 0], Task(1, 1, noise_std=10), kind="exact").verdict == verdict
