import numpy as np
import pandas as pd
import pytest
import sympy as sp

from checks import beats, verify
from tests.checks.support import LINEAR_LOSS, A, H, K, Q, linear
from theory import Attention, BadInput, Head, Ridge, Task, expand, single_head
from theory.symbols import D, d, v


def test_a_symbols_assumptions_bind_the_grid_and_the_scope():
    positive = sp.Symbol("v", positive=True)
    with pytest.raises(ValueError, match="declared positive"):
        verify(f"{K}/D", single_head(positive), Task(d, D), {"d": 2, "v": -4})
    with pytest.raises(ValueError, match="declared positive"):
        verify(sp.sqrt(positive**2) / D, single_head(v), Task(d, D), {"d": 2, "v": -4})
    assert "v > 0" in verify(f"{K}/D", single_head(positive), Task(d, D), {"d": 2, "v": 4}).scope


def test_a_missing_transpose_is_refuted_by_a_matrix():
    outcome = verify(LINEAR_LOSS.replace(r"A^\top A", "A^2"), linear(A), Task(d, D), {D: 10}, kind="exact")
    assert outcome.verdict == "refuted"
    assert "A=[[" in outcome.scope


def test_what_holds_at_one_size_only_is_not_proved():
    two_by_two = LINEAR_LOSS + r" + \operatorname{tr}(A^2) - \operatorname{tr}(A) \operatorname{tr}(A) + 2 \det(A)"
    outcome = verify(two_by_two, linear(A), Task(d, D), {d: 2, D: 10}, kind="exact")
    assert outcome.verdict == "inconclusive"
    assert "d=3" in outcome.warnings[0]
    symmetric = {A: [[1, 2], [2, 3]], D: 10}
    outcome = verify(LINEAR_LOSS.replace(r"A^\top A", "A^2"), linear(A), Task(d, D), symmetric, kind="exact")
    assert (outcome.verdict, outcome.evidence[0].verdict) == ("inconclusive", "confirmed")


@pytest.mark.parametrize("covariance", [H**-1, H + Q, H + sp.Identity(d), Q * H * Q.T, Q + Q.T + 9 * sp.Identity(d)])
def test_a_covariance_may_be_an_expression(covariance):
    step, task = Attention([Head(1, 1)], activation="linear"), Task(d, D, covariance=covariance, prior_covariance=1)
    limit = sp.Trace(covariance**3) - 2 * sp.Trace(covariance**2) + sp.Trace(covariance)
    outcome = verify(limit, step, task, {d: 2}, kind="limit")
    assert outcome.proved
    assert ("H positive definite" in outcome.scope) == covariance.has(H)
    assert verify(2 * limit, step, task, {d: 2}, kind="limit").verdict == "refuted"


def test_what_is_no_covariance_is_refused():
    with pytest.raises(ValueError, match="no trial point suits the task"):
        verify("1", linear(A), Task(d, D, covariance=H - H.T), {d: 2}, kind="limit")
    loss = expand(linear(A), Task(d, D, covariance=H + Q))
    with pytest.raises(ValueError, match="must be symmetric"):
        loss.evaluate(A=[[1, 0], [0, 1]], H=[[1, 1], [0, 1]], Q=[[1, 0], [1, 1]], D=5)


def test_a_grid_sets_a_functions_arguments_but_not_a_field_in_which_two_models_differ():
    def shrunk(x, y, query, rate=1):
        return rate * (y * (x @ query[:, :, None])[:, :, 0]).mean(axis=1)

    outcome = beats(shrunk, Ridge(100), Task(2, 10), {"rate": [0.5, 3]})
    assert (outcome.verdict, outcome.evidence[0].point) == ("refuted", {"rate": 3})
    with pytest.raises(BadInput, match="penalty in both models"):
        beats(Ridge(0.1), Ridge(1), Task(2, 10), {"penalty": 0.1})


def test_trial_matrices_reach_far_from_the_identity():
    assert verify("tr(H)/d", linear(0.5), Task(d, 20, covariance=H), kind="upper").verdict == "refuted"


def test_trial_matrices_may_be_badly_conditioned():
    # A bound that holds for every multiple of I, and fails only where the eigenvalues lie far apart.
    outcome = verify("tr(H)*30*d/(tr(H)*tr(H^-1))", linear(0), Task(d, 20, covariance=H), kind="upper")
    assert outcome.verdict == "refuted"


def test_a_narrow_float_and_pandas_are_read_as_the_numbers_that_they_hold():
    assert Task(2, 9, noise_std=np.float16(100.25)).noise_std == sp.Rational(401, 4)
    frame = pd.DataFrame({"height": [1, 2, 3, 6], "weight": [2, 1, 5, 4]}, index=list("wxyz"))
    task = Task(2, 9, covariance=frame.cov(), prior_mean=frame.mean())
    assert task == Task(2, 9, covariance=frame.cov().to_numpy(), prior_mean=[3, 3])
    assert verify("tr(H)/d", linear(0), Task(d, 9, covariance=H), {H: frame.cov()}, kind="exact")


@pytest.mark.parametrize("grid", [{"d": 2, "A": [sp.eye(2), sp.eye(3)]}, {"d": [2, 3], "A": sp.eye(2)}])
def test_no_value_of_a_grid_is_dropped_for_its_size(grid):
    with pytest.raises(ValueError, match="no size of the grid's other values fits"):
        verify("0", linear(A), Task(d, D), grid, kind="limit")


def test_each_value_of_the_grid_is_tested_beside_trial_matrices():
    model = Attention([Head(1 / v, v), Head(A, 0)])
    assert verify(f"{K}/D", model, Task(d, D), {d: 2, v: [4, 5]}).proved
    assert verify(f"{K}/D", model, Task(d, D), {d: 2, v: [4, 5, 1]}).verdict == "refuted"
