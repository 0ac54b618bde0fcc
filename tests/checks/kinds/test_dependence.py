"""Gaussians that depend on each other, and examples that may be the same one, get no false verdict."""

import pytest
import sympy as sp

from checks import holds
from theory import BadInput, Gaussian, Model, Task, exact_loss
from theory.symbols import d

z, w, x, theta = Gaussian("z"), Gaussian("w", mean=1), Gaussian("x", d), Gaussian("theta", d)
g = Gaussian("g", mean=z)
k = Gaussian("k", mean=g)


@pytest.mark.parametrize(
    ("left", "true", "false"),
    [
        (r"\mathbb{E}[z \mid g]", "g/2", "0"),
        (r"\mathrm{Var}(z \mid g)", "1/2", "1"),
        (r"\mathbb{E}[\mathbb{E}[z \mid g] g]", "1", "0"),
        (r"\mathbb{E}[g \mid z, k]", "(z + k)/2", "z"),
        (r"\sum_{i,j=1}^n \mathbb{E}[z_i z_j \mid z_i]", r"\sum_{i=1}^n z_i^2", "0"),
        (r"\mathbb{E}[\sum_{i=1}^n \mathbb{E}[z_i \sum_{j=1}^n z_j \mid z_i]]", "n", "0"),
        (r"\sum_{i,j=1}^n w_i w_j \mathbb{E}[z_i z_j]", r"\sum_{i=1}^n w_i^2", "0"),
        (r"\sum_{i=1}^n w_i \mathbb{E}[z_i z_1]", "w_1", "0"),
        (r"\sum_{i=1}^m \sum_{j=1}^n \mathbb{E}[z_i z_j]", r"\min\{m, n\}", "m"),
        (r"\sum_{i=1}^m \sum_{j=1}^n \mathbb{E}[z_i z_j]", r"\min\{m, n\}", "n"),
    ],
)
def test_what_is_not_worked_out_is_not_misjudged(left, true, false):
    assert holds(f"{left} = {true}", [k, w]).verdict != "refuted"
    assert holds(f"{left} = {false}", [k, w]).verdict != "confirmed"


@pytest.mark.parametrize(
    "statement",
    [
        r"\mathbb{E}[k \mid z] = z",
        r"\mathbb{E}[k g \mid z] = z^2 + 1",
        r"\sum_{i=1}^n \mathbb{E}[z_i w_i \mid z_i] = \sum_{i=1}^n z_i",
        r"\sum_{i=1}^m \sum_{j=1}^n \mathbb{E}[z_i^2 w_j] = m n",
        r"\mathbb{E}[\sum_{i=1}^n w_i \sum_{i \ne j} w_j] = n(n - 1)",
    ],
)
def test_what_needs_no_posterior_and_no_meeting_is_proved(statement):
    assert holds(statement, [k, w]).proved


def test_copies_of_a_label_have_to_say_what_they_share():
    statement = r"\mathbb{E}[\frac1n \sum_{i=1}^n y_i x_i \mid \theta] = \theta"
    with pytest.raises(BadInput, match="declare y_i"):
        holds(statement, [Gaussian("y", mean=theta.T * x)])
    assert holds(statement, [Gaussian("y_i", mean=theta.T * Gaussian("x_i", d))]).proved


def test_the_index_of_an_outer_sum_is_the_fixed_one():
    model = Model(r"\frac{1}{D^2}\sum_i x_i^\top x_q \sum_{i \ne j} y_j")
    assert exact_loss(model, Task(2, 4)).expr == 1 + sp.Rational(36, 256)
    with pytest.raises(BadInput, match="with k fixed"):
        holds(r"\mathbb{E}[w_k \sum_{i \ne k} w_i] = n - 1", [w])


@pytest.mark.parametrize(
    "statement", [r"\mathbb{E}[\sum_{i=1}^n z_i z_3] = 1", r"\sum_{i=1}^n \mathbb{E}[z_i z_3] = 1"]
)
def test_a_numbered_example_lies_in_a_sum_that_is_long_enough(statement):
    assert "n ≥ 3" in holds(statement, [z]).scope
    with pytest.raises(BadInput, match="n=2"):
        holds(statement, [z], grid={"n": 2})


def test_a_point_of_the_grid_with_an_infinite_mean_is_not_dropped():
    bound = r"\mathbb{E}[\frac{1}{x^\top x}] \le 1"
    with pytest.raises(BadInput, match="d=1"):
        holds(bound, [x], grid={d: [1, 2, 3]})
    assert holds(bound, [x], grid={d: [1, 2, 3]}, where="d > 2")


@pytest.mark.parametrize("body", ["e^{z^4/10000}", "e^{z^3/1000}", r"\frac{1}{(z+8)^2}"])
def test_draws_confirm_no_bound_on_a_mean_that_may_be_infinite(body):
    assert holds(rf"\mathbb{{E}}[{body}] \le 2", [z]).verdict == "inconclusive"
