import pytest
import sympy as sp

from checks import verify
from theory import Attention, Head, Model, Task, Unsupported, exact_loss, expand, optimize
from theory.symbols import D, X, d, x_q, y

a, s = sp.symbols("a s", real=True)


def linear(score):
    return Attention([Head(score, 1)], activation="linear")


def test_an_optimum_that_is_real_for_one_sign_alone_needs_that_sign():
    with pytest.raises(Unsupported, match="sign of s"):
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
