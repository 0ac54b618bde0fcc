import math

import pytest
import sympy as sp

from checks import verify
from montecarlo import average, pretrained
from theory import (
    Attention,
    Gaussian,
    Head,
    Mixture,
    Model,
    Task,
    Unsupported,
    exact_loss,
    expand,
    expect,
    gradient_flow,
    optimize,
)
from theory.symbols import D, X, d, x_q, y
from theory.traces import evaluated

a, s = sp.symbols("a s", real=True)


def linear(score):
    return Attention([Head(score, 1)], activation="linear")


def test_an_optimum_that_is_real_for_one_sign_alone_needs_that_sign():
    with pytest.raises(Unsupported, match="sign of 1/s"):
        optimize(linear(s * a**2), Task(3, 10), over=[a])
    positive = sp.Symbol("s", positive=True)
    assert optimize(linear(positive * a**2), Task(3, 10), over=[a]).loss == sp.Rational(2, 7)


def test_a_ratio_whose_loss_is_infinite_at_every_length_has_no_limit():
    ratio = Model(r"\frac{\sum_i y_i}{\sum_i y_i^2}")  # its mean square is E[1/‖θ‖²]/(D − 2)
    with pytest.raises(Unsupported, match="diverges"):
        expand(ratio, Task(2, D), order=0)
    assert expand(ratio, Task(3, D)).limit == 1


def test_a_prediction_that_divides_by_zero_is_refused():
    with pytest.raises(ValueError, match="divides by zero"):
        exact_loss(Model(x_q.T * X.T * y / (D - 1)), Task(3, 1))


@pytest.mark.slow
def test_a_bound_is_tried_in_many_dimensions():
    A = sp.MatrixSymbol("A", d, d)
    assert verify("4*tr(A^T*A)/d + 4", linear(A), Task(d, D), {D: 10}, kind="upper").verdict == "refuted"


@pytest.mark.parametrize("entries", [(0, 0), (3, 0), (0, 1, 2)])
def test_a_diagonal_matrix_with_a_zero_is_singular(entries):
    A = sp.MatrixSymbol("A", d, d)
    assert evaluated(sp.Determinant(A), {A: sp.diag(*entries)}) == 0
    with pytest.raises(ValueError, match="singular"):
        evaluated(sp.Trace(A**-1), {A: sp.diag(*entries)})


def test_a_function_of_a_gaussian_whose_mean_is_random():
    m = sp.MatrixSymbol("m", d, 1)
    nested, flat = Gaussian("w", d, mean=Gaussian("u", d)), Gaussian("w", d, covariance=2)
    first, second = (expect(sp.Abs(1 + sp.Trace(m.T * w)) * w).evaluate(m=[1, 2]) for w in (nested, flat))
    assert first == pytest.approx(second)


def test_a_flow_takes_a_plain_symbol_for_real():
    plain = sp.Symbol("a")
    flow = gradient_flow(Model(sp.Abs(plain) * x_q.T * X.T * y / D), Task(2, 3), {plain: -1}, [0.25])
    assert flow.at["a"][0] == pytest.approx(-(1 + math.exp(-1)) / 2)  # the loss is 1 − 2|a| + 2a²


def test_estimates_that_cannot_see_their_mean_say_so():
    rare = Mixture([Task(2, 3), Task(2, 3, prior_scale=1000)], [1 - 1e-6, 1e-6])
    assert not pretrained(Model(a * x_q.T * X.T * y / D), rare, 100, runs=40).reliable
    assert not average(sp.exp(-(10**13) * Gaussian("u") ** 2), seed=2).reliable


def test_a_model_may_call_the_number_of_examples_n_but_sums_over_them_all():
    assert Model(r"\frac{a}{n} \sum_{i=1}^n x_i^\top x_q y_i") == Model(r"\frac{a}{D} \sum_i x_i^\top x_q y_i")
    for text, cause in [(r"\sum_{i=1}^5 y_i", "their number"), (r"\sum_i x_i^\top x_{query} y_i", "x_q")]:
        with pytest.raises(ValueError, match=cause):
            Model(text)
