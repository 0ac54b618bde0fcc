import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special

from reports.cells import columns
from tests.support import COVARIANCE, GENERAL_HEADS, GENERAL_TASK, REFERENCE, described
from theory import Attention, Head, Task, Unsupported, exact_loss, single_head, two_head
from theory.losses.exact import ExactLoss, from_closed_form
from theory.losses.quadrature import integral as quadrature
from theory.symbols import D, d, v


@pytest.mark.parametrize("case", REFERENCE["isotropic"])
def test_reference_losses(case):
    exact = exact_loss(*described(case))
    assert float(exact) == pytest.approx(case["exact"], rel=1e-8)
    assert exact.expr is None


@pytest.mark.parametrize("size", [1, 7, 10**4, 10**9])
@pytest.mark.parametrize("dimension", [1, 5, 200])
def test_the_error_covers_the_distance_from_a_closed_form(size, dimension):
    exact = exact_loss(Attention([Head(0, 1)]), Task(dimension, size, local_std=0.5))
    truth = (1 + size / 4) / (size + 1) ** 2
    assert abs(float(exact) - truth) <= exact.error <= max(1e-8 * truth, 1e-14)


def test_one_example_against_a_double_integral():
    a, w, dimension = 0.9, 1.3, 3

    def loss(z, r):
        k = w * special.expit(a * r * z - a * r * r)
        return ((k * z - r) ** 2 + (dimension - 1) * k**2) / dimension * np.exp(-(z * z + r * r) / 2) * r * r / np.pi

    truth = integrate.dblquad(loss, 0, 10, -10, 10, epsabs=1e-11)[0]
    assert float(exact_loss(Attention([Head(a, w)]), Task(dimension, 1))) == pytest.approx(truth, rel=1e-8)


@settings(max_examples=5)
@given(st.floats(0.1, 0.9), st.floats(1, 4), st.integers(1, 10**4))
def test_order_nearly_split_heads_and_scale(c, v, size):
    (first, second), task = two_head(c, v).heads, Task(3, size)
    loss = float(exact_loss(two_head(c, v), task))
    nearly = [second, Head(first.A, first.v / 2), Head(first.A * (1 + 1e-9), first.v / 2)]
    assert float(exact_loss(Attention(nearly), task)) == pytest.approx(loss, rel=1e-6)
    assert float(exact_loss(two_head(c, v), task.subs(prior_scale=3))) == pytest.approx(9 * loss, rel=1e-8)


def test_whitening_scales_the_loss_by_the_mean_variance():
    whitened = exact_loss(single_head(3).whitened(COVARIANCE), Task(3, 20, covariance=COVARIANCE))
    assert float(whitened) == pytest.approx(np.trace(COVARIANCE) / 3 * float(exact_loss(single_head(3), Task(3, 20))))


def test_linear_attention_has_a_closed_form_even_when_it_depends_on_size():
    assert exact_loss(Attention([Head(1, 1)], activation="linear"), Task(d, D)).expr == (d + 1) / D
    best = Attention([Head(1, D / (D + 6))], activation="linear")
    assert float(exact_loss(best, Task(5, D)).expr.subs(D, 30)) == pytest.approx(6 / 36)


def test_what_has_no_exact_loss_names_another_route():
    with pytest.raises(Unsupported, match="use simulate"):
        exact_loss(Attention(GENERAL_HEADS), GENERAL_TASK)
    with pytest.raises(Unsupported, match="symbols: v"):
        exact_loss(single_head(v), Task(5, 10))


def test_heads_that_cancel_keep_their_digits():
    centre = sp.Rational(1, 3)

    def opposite(gap):
        return exact_loss(
            Attention([Head(centre + gap, 1 / (2 * gap)), Head(centre - gap, -1 / (2 * gap))]), Task(2, 5)
        )

    # The loss is even in the gap, so two wide gaps give its limit.
    wide, wider = (float(opposite(sp.Rational(k, 500))) for k in (1, 2))
    close = opposite(sp.Rational(1, 10**30))
    assert float(close) == pytest.approx((4 * wide - wider) / 3, rel=1e-7)
    assert close.error < 1e-6 * float(close)


def test_no_digit_is_printed_that_the_error_does_not_support():
    loss = ExactLoss(0.11480088, 3e-4)
    assert repr(loss) == "0.115 ± 0.0005"
    specs = (".8f", ".2f", ".8e", ".8g", ">7", ".3%")
    assert [format(loss, spec) for spec in specs] == ["0.115", "0.11", "1.15e-01", "0.115", "  0.115", "11.5%"]
    assert f"{ExactLoss(12345.6, 30):.2f}" == "1.23e+04"
    frame = pd.DataFrame({"exact": [0.11480088], "exact_error": [3e-3]})
    frame.attrs["bounds"] = {"exact": "exact_error"}
    assert [column.cells[0].text for column in columns(frame)] == ["0.11 ± 0.008"]


@pytest.mark.parametrize(
    ("heads", "task"),
    [
        ([Head(1 / 3, 3)], Task(5, 1000)),
        ([Head(-0.02, -50)], Task(200, 10**9, noise_std=1)),
        ([Head(0.2, 7), Head(-0.1, 4)], Task(2, 150, local_std=2)),
        ([Head(3, 1)], Task(1, 2)),
    ],
)
def test_the_error_covers_the_distance_from_a_far_deeper_rule(heads, task, monkeypatch):
    loss = exact_loss(Attention(heads), task)
    monkeypatch.setattr(quadrature, "_DEPTHS", (34.0,))
    assert abs(float(loss) - float(exact_loss(Attention(heads), task))) <= loss.error <= 1e-8 * float(loss)


def test_a_finite_loss_past_the_floats_is_not_shown_as_infinite():
    assert repr(from_closed_form(sp.Integer(10) ** 400)) == "1.000000000E+400 (closed form)"
