"""Claims chosen to provoke a wrong verdict."""

import math

import pytest
import sympy as sp

from checks import beats, optimal, verify
from checks.algebra.signs import Undecided, sign_at, substituted
from theory import Attention, Head, Task, single_head, two_head
from theory.sparse import OLS, GradientDescent, Lasso, Ridge, SparseTask
from theory.symbols import D, c, d, v

K = "(v^2-1)*(1-2/v^2)^(-d/2-1)"
a, sigma, alpha, n = sp.symbols("a sigma alpha n", real=True)
NOISY = Task(d, D, noise_std=sigma)


def linear(step):
    return Attention([Head(step, 1)], activation="linear")


def one_head(formula, grid=None, **options):
    return verify(formula.replace("K", K), single_head(v), Task(d, D), grid or {d: 2, v: 4}, **options)


@pytest.mark.parametrize(
    ("formula", "point", "verdict"),
    [
        ("1 + K/D", (200, 1.5), "refuted"),
        ("1e-200 + K/D", (2000, 1.5), "refuted"),
        ("(K + 1000)/D", (100, 2), "refuted"),
        ("(K + 1e-100)/D", (10**6, 2), "refuted"),
        ("K/D", (10**7, 300), "confirmed"),
        ("K/D + 1e300/D^1.001", (3, 4), "confirmed"),
        ("K/D + 1e-300/D^0.999", (3, 4), "refuted"),
        ("(-1)^D*K/D", (2, 4), "refuted"),
        ("K/D + (-1)^D/D^2", (2, 4), "confirmed"),
        ("K/D + (1 + (-1)^D)/D", (2, 4), "refuted"),
        ("K/D + (-1/2)^D", (2, 4), "confirmed"),
        ("K*D^2*log(1 + 1/D^3)", (2, 4), "confirmed"),
        ("K*(exp(1/D) - 1)", (3, 4), "confirmed"),
        ("K*(sqrt(D^2 + 2) - D)", (3, 4), "confirmed"),
        ("K*(sqrt(D^2 + 2*D) - D - 1)", (3, 4), "refuted"),
        ("K/D + 1/(D*log(D))", (2, 4), "confirmed"),
        ("K/D + 1/(D*log(log(D)))", (2, 4), "confirmed"),
        ("K/D + 1e-50*log(log(D))/D", (2, 4), "refuted"),
        ("K/D * D/(D + 1e200)", (2, 4), "confirmed"),
        ("K/D + D/(D + 1e200)", (2, 4), "refuted"),
        ("K/D + 1e-100*exp(D/1000)", (2, 4), "refuted"),
        ("K/D * (1 + 1/D)^D / exp(1)", (2, 4), "confirmed"),
        ("K/D + abs(D - 1e100)/D^3", (2, 4), "confirmed"),
        ("K/D + sqrt(1e100 - D)/D^3", (2, 4), "refuted"),
        ("K/D + (log(4) - 2*log(2))*D", (2, 4), "confirmed"),
        ("K/D + D^(-v/2)", (2, 2), "refuted"),
        ("K/D + D^(-v/2)", (2, 4), "confirmed"),
    ],
)
def test_exact_limits_at_exact_points(formula, point, verdict):
    outcome = one_head(formula, dict(zip("dv", point, strict=True)))
    assert outcome.verdict == verdict, outcome


@pytest.mark.parametrize(
    ("extra", "verdict"),
    [
        (sp.sin(D) / D**2, "confirmed"),
        (sp.sin(D) / D, "inconclusive"),
        (sp.cos(sp.pi * D) / D, "refuted"),
        (sp.floor(D / 3) / D**3, "confirmed"),
        (sp.Piecewise((0, sp.Lt(D, 10**200)), (1, True)), "refuted"),
        (sp.Min(1, 1 / D**2), "confirmed"),
        (1 / sp.factorial(D), "confirmed"),
    ],
)
def test_waves_and_cases(extra, verdict):
    right = (v**2 - 1) * (1 - 2 / v**2) ** (-d / 2 - 1) / D
    assert verify(right + extra, single_head(v), Task(d, D), {d: 2, v: 4}).verdict == verdict


@pytest.mark.parametrize(
    ("formula", "miss"),
    [
        ("(v^2-1)*(1-2/v^2)^(-d)/D", "d=3"),
        ("K/D + 1/((d - 3)*D^2)", "d=3"),
        ("K/D + sqrt(4.5 - v)/D^2", "v=5.48"),
        ("K/D * abs(v)/v", "v=-4.52"),
        ("(-1)^d*K/D", "d=3"),
        ("K/D + 1/(D + (d - 1)*D^2)", "d=1"),
    ],
)
def test_what_holds_on_the_grid_alone_is_not_proved_and_a_miss_is_named(formula, miss):
    outcome = one_head(formula)
    assert (outcome.verdict, outcome.proved) == ("confirmed", False)
    assert miss in " ".join(outcome.warnings), outcome


def test_a_hypothesis_earns_the_proof_and_is_printed_with_it():
    claim = "sigma^2 + 1/(1 + sigma^2*D)", single_head(3), Task(2, D, noise_std=sigma), {sigma: [0.5, 1]}
    loose, careful = verify(*claim, kind="limit"), verify(*claim, kind="limit", where="sigma > 0")
    assert (loose.verdict, loose.proved, loose.scope) == ("confirmed", False, "the grid alone: sigma = 0.5, 1")
    assert "sigma=0:" in loose.warnings[0]
    assert (careful.proved, careful.scope) == (True, "all values with sigma > 0, at d = 2")
    assert not one_head("K/D * abs(v)/v", where="v > 0").warnings


def test_a_symbols_assumptions_bind_the_grid_and_the_scope():
    positive = sp.Symbol("v", positive=True)
    with pytest.raises(ValueError, match="declared positive"):
        verify(f"{K}/D", single_head(positive), Task(d, D), {"d": 2, "v": -4})
    with pytest.raises(ValueError, match="declared positive"):
        verify(sp.sqrt(positive**2) / D, single_head(v), Task(d, D), {"d": 2, "v": -4})
    assert "v > 0" in verify(f"{K}/D", single_head(positive), Task(d, D), {"d": 2, "v": 4}).scope


def test_rounding_never_refutes_but_forgives_nothing_else():
    coefficient = 8 * (9 / 7) ** 3.5
    assert verify(coefficient / D, single_head(3), Task(5, D))
    assert not verify(coefficient / D, single_head(3), Task(5, D)).proved
    assert verify(coefficient * (1 + 1e-9) / D, single_head(3), Task(5, D)).verdict == "refuted"
    assert verify("7*(4/3)^2/D", single_head(math.sqrt(8)), Task(2, D))
    assert verify("7*(4/3)^2/D", Attention([Head(1 / math.sqrt(8), math.sqrt(8))]), Task(2, D))
    huge = (v**2 - 1) * (1 - 2 / v**2) ** (-d / 2 - 1)
    assert verify((huge + math.pi) / D, single_head(v), Task(d, D), {d: 100, v: 2}).verdict == "refuted"


def test_a_sample_without_spread():
    idle = Lasso(1000), SparseTask(4, 3, 8, weights="sign")
    verdicts = [verify(x, *idle, kind="exact").verdict for x in ("1", "1.0001", "1.02")]
    assert verdicts == ["confirmed", "inconclusive", "refuted"]


def test_heads_without_a_coefficient():
    fixed = Task(2, D, prior_mean=[1, 0], prior_scale=0)
    assert verify("1", Attention([Head(1, 1, u=[-1, 0])], attend_to_self=False), fixed)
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


def test_sizes_that_grow_together_in_closed_form():
    claim = linear(a), Task(d, 2 * d), {a: 0.5, d: 10}
    with pytest.raises(ValueError, match="growing='d'"):
        verify("(a-1)^2", *claim, kind="limit")
    assert verify("(a-1)^2", *claim, kind="limit", growing="d").verdict == "refuted"
    assert verify("(a-1)^2 + a^2/2", *claim, kind="limit", growing="d").proved
    assert verify("(a-1)^2 + a^2/2 + a^2/(2*d)", *claim, growing=d).proved
    assert verify("(d + 1)/D", linear(D / (D + d + 1)), Task(d, D), {d: 3}).proved
    sparse = SparseTask(d, 1, 3 * d, noise_std=1, weights="sign")
    assert [verify(x, OLS(), sparse, kind="limit", growing="d").verdict for x in ("1/2", "1/3")] == [
        "confirmed",
        "refuted",
    ]
    square = SparseTask(d, 1, d, noise_std=1, weights="sign")
    assert verify("1", OLS(), square, kind="limit", growing="d").verdict == "refuted"
    assert verify("(sqrt(5) - 1)/2", Ridge(1), square, kind="limit", growing="d")


def test_sizes_that_grow_together_by_extrapolation():
    # At a = 1/√d the weights keep a variance of e − 1, and the loss tends to e·d/D.
    model, task = Attention([Head(1 / sp.sqrt(d), sp.sqrt(d))], attend_to_self=False), Task(d, 2 * d)
    verdicts = [verify(x, model, task, kind="limit", growing="d").verdict for x in ("exp(1)/2", "1.02*exp(1)/2")]
    assert verdicts == ["confirmed", "refuted"]
    # With its own token the query takes all the weight, but at this small a only far beyond any size in reach.
    slow = Attention([Head(1 / (100 * sp.sqrt(d)), sp.sqrt(d))])
    assert verify("1", slow, task, kind="limit", growing="d").verdict == "inconclusive"


def test_bounds_and_approximations():
    grid = {d: [2, 5], D: [10, 40], a: [0.5, 1], sigma: [0, 0.5]}
    floor = "sigma^2 + (d + 1)/(D + d + 1)"
    assert verify(floor, linear(a), NOISY, grid, kind="lower").proved
    assert verify(floor, linear(a), NOISY, grid, kind="upper").verdict == "refuted"
    assert verify("(d + 1)/D", linear(1), Task(d, D), {d: 2, D: 5}, kind="upper").proved
    point = {d: 5, v: 3, D: 1000}
    assert [one_head("K/D", point, kind="exact", rtol=x).verdict for x in (0.04, 0.03)] == ["confirmed", "refuted"]
    assert [one_head("K/D", point, kind=x).verdict for x in ("lower", "upper")] == ["confirmed", "refuted"]
    ridge = Ridge(0.1), SparseTask(4, 2, 8)
    assert [verify("1", *ridge, kind=x).verdict for x in ("upper", "lower")] == ["confirmed", "refuted"]
    wild = OLS(), SparseTask(4, 2, 4, noise_std=1)
    assert [verify("1e9", *wild, kind=x).verdict for x in ("lower", "upper")] == ["confirmed", "refuted"]
    with pytest.raises(ValueError, match="rtol"):
        one_head("K/D", rtol=0.1)


def test_comparisons_that_need_no_simulation():
    for task in (Task(d, D), Task(d, 20)):
        assert beats(two_head(1, v), single_head(v), task, {d: 2, v: 3}).verdict == "refuted"
    square = SparseTask(4, 2, 4, noise_std=0.5)
    assert [beats(*pair, square).verdict for pair in ((Ridge(0.1), OLS()), (OLS(), Ridge(0.1)))] == [
        "confirmed",
        "refuted",
    ]
    assert beats(single_head(3), single_head(1), Task(5, D))
    assert beats(single_head(1), single_head(3), Task(5, D)).verdict == "refuted"
    assert beats(single_head(1), single_head(1.2), Task(5, D)).verdict == "inconclusive"
    assert beats(linear(D / (D + d + 1)), linear(1), Task(d, D), {d: 2}).proved
    assert beats(linear(1), single_head(3), Task(5, D))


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
        optimal({"a": "D/(D + d + 1)"}, linear(a), Task(d, D), {d: 2, D: 5})


def test_a_slope_refutes_only_where_a_parameter_can_follow_it():
    whole = sp.Symbol("k", integer=True)
    for at, step in (({whole: 1}, whole), ({a: 0}, sp.sqrt(a) + 1), ({a: 1}, sp.Max(a, 1)), ({a: 0}, 1 + a + a**1.5)):
        assert optimal(at, linear(step), Task(5, 10), exact=True).verdict != "refuted"


def test_a_loss_that_grows_unseen_is_not_extrapolated():
    head = single_head(sp.sqrt(d))
    assert verify("1", head, Task(d, d), kind="limit", growing="d")
    assert not verify("1", head, Task(d, 2 * d, noise_std=sp.sqrt(d) / 10**6), kind="limit", growing="d")
    miss = verify("5", linear(1), Task(d, 3), kind="limit", growing="d").evidence[0]
    assert (miss.verdict, miss.claimed, miss.found) == ("refuted", 5, math.inf)


def test_a_huge_multiple_of_a_logarithm_is_not_turned_into_a_power():
    huge = sp.Integer(10**400)
    assert sign_at(huge**3 * sp.log(1 + huge**-3) - 1, {}) == -1
    with pytest.raises(Undecided):
        substituted(sp.exp(D * sp.log(2)), {D: huge})
