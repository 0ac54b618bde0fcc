import math

import numpy as np
import pytest
import sympy as sp

from checks import verify
from checks.algebra import identities
from checks.judge import compare
from checks.kinds.formula import Formula
from checks.measure import Figure
from tests.checks.support import NOISY, A, H, a, linear, one_head, sigma
from theory import (
    OLS,
    Attention,
    Head,
    Task,
    single_head,
)
from theory.symbols import D, d, v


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
def test_what_holds_on_the_grid_alone_is_inconclusive_and_a_miss_is_named(formula, miss):
    outcome = one_head(formula)
    assert (outcome.verdict, outcome.proved) == ("inconclusive", False)
    assert miss in " ".join(outcome.warnings), outcome


def test_a_hypothesis_earns_the_proof_and_is_printed_with_it():
    claim = "sigma^2 + 1/(1 + sigma^2*D)", single_head(3), Task(2, D, noise_std=sigma), {sigma: [0.5, 1]}
    loose, careful = verify(*claim, kind="limit"), verify(*claim, kind="limit", where="sigma > 0")
    assert (loose.verdict, loose.evidence[0].scope) == ("inconclusive", "the grid alone: sigma = 0.5, 1")
    assert "sigma=0:" in loose.warnings[0]
    assert (careful.proved, careful.scope) == (True, "all values with sigma > 0, at d = 2")
    assert not one_head("K/D * abs(v)/v", where="v > 0").warnings


def test_a_sign_that_the_grid_hides_is_not_proved_away():
    assert not one_head("(-1)^d * K/D", {"d": 2, "v": 4}).proved


def test_a_miss_counts_only_in_a_symbol_of_the_formula_and_in_the_grids_regime():
    at_one_size = one_head("(v^2-1)*(1-2/v^2)^(-2)/D")
    assert (at_one_size.verdict, at_one_size.proved) == ("confirmed", False)
    assert "d=3" in at_one_size.warnings[0]
    assert verify("1 + d/(D - d - 1)", OLS(), Task(d, D, noise_std=1), {d: 2, D: 9}, kind="exact")


def test_a_proof_that_runs_out_of_steps_leaves_the_numerical_verdict(monkeypatch):
    def endless(_):
        return identities.attempted(lambda: any(sp.expand((a + k) ** 2) == 0 for k in range(10**9)), 10**4) or None

    monkeypatch.setattr(Formula, "proof", endless)
    assert one_head("K/D").label == "confirmed (numerical)"


@pytest.mark.parametrize(
    ("figure", "verdict"),
    [
        (Figure(1, 0.001), "confirmed"),
        (Figure(1.1, 0.001), "refuted"),
        (Figure(1, 0.05), "inconclusive"),
        (Figure(1.002, 0.001, 0.01), "inconclusive"),
        (Figure(1, 1e-6, doubt="its tail is heavy"), "inconclusive"),
        (Figure(9, 1e-6, doubt="its tail is heavy"), "inconclusive"),
    ],
)
def test_a_figure_decides_only_if_it_is_precise_and_reliable(figure, verdict):
    assert compare("the loss", figure, "=", 1, resolution=0.02).verdict == verdict


def test_rounding_never_refutes_but_forgives_nothing_else():
    coefficient = 8 * (9 / 7) ** 3.5
    assert verify(coefficient / D, single_head(3), Task(5, D))
    assert not verify(coefficient / D, single_head(3), Task(5, D)).proved
    assert verify(coefficient * (1 + 1e-9) / D, single_head(3), Task(5, D)).verdict == "refuted"
    assert verify("7*(4/3)^2/D", single_head(math.sqrt(8)), Task(2, D))
    assert verify("7*(4/3)^2/D", Attention([Head(1 / math.sqrt(8), math.sqrt(8))]), Task(2, D))
    huge = (v**2 - 1) * (1 - 2 / v**2) ** (-d / 2 - 1)
    assert verify((huge + math.pi) / D, single_head(v), Task(d, D), {d: 100, v: 2}).verdict == "refuted"


@pytest.mark.parametrize("kind", ["limit", "asymptotic", "exact"])
@pytest.mark.slow
def test_the_rounding_of_an_irrational_root_never_refutes(kind):
    task, grid = Task(d, D, covariance=H), {H: [[2, 0.5], [0.5, 1]], D: 10}
    formula = r"\|H^{1/2}(A^\top H - I)\|_F^2/d"
    variance = r" + (\operatorname{tr}(H) \|H^{1/2} A H^{1/2}\|_F^2 + \|H^{1/2} A^\top H\|_F^2)/(d D)"
    formula += variance * (kind != "limit")
    assert verify(formula, linear(A), task, grid, kind=kind).verdict == "confirmed"
    assert verify(f"1.000001 {formula}", linear(A), task, grid, kind=kind).verdict == "refuted"


@pytest.mark.parametrize("width", [float, np.float32, np.float16])
def test_a_float_of_any_width_does_not_refute(width):
    formula, noise = "0.1*(D-1)/(D-d-1)", width(0.1**0.5)
    assert verify(formula, OLS(), Task(5, 20), {"noise_std": noise}, kind="exact")
    assert verify(formula, OLS(), Task(5, 20, noise_std=noise), kind="exact")
    assert verify(f"2*{formula}", OLS(), Task(5, 20, noise_std=noise), kind="exact").verdict == "refuted"


def test_a_float_is_printed_in_decimals():
    outcome = verify(48 * (49 / 47) ** 15 / D, single_head(7), Task(28, D))
    assert outcome.verdict == "confirmed"
    assert "= 89.6" in outcome.statement
    assert verify("1", OLS(), Task(5, 20), {"noise_std": 0.1**0.5}, kind="exact").scope == "noise_std=0.316228"


def test_a_case_of_the_loss_that_does_not_apply_marks_no_regime():
    # Whether σ = 0 matters only near D = d.
    assert verify("sigma", OLS(), NOISY, {d: 2, D: 9, sigma: 0}, kind="exact").verdict == "inconclusive"
