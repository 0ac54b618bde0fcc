"""Orders past the first, against reference values and the exact loss."""

import math

import numpy as np
import pytest
import sympy as sp

from theory import (
    Attention,
    Head,
    Lasso,
    Layer,
    LinearStack,
    Mixture,
    SparseTask,
    Task,
    Unsupported,
    exact_loss,
    examples_needed,
    expand,
    single_head,
)
from theory.symbols import D, d, v

TWO = Attention([Head(1 / 10, 6), Head(-1 / 8, -2)])


def without_own_token(v):
    return Attention(single_head(v).heads, attend_to_self=False)


def remainder(loss, size):
    return float(exact_loss(loss.model, loss.task.subs({D: size}))) - float(loss.expr.subs(D, size))


@pytest.mark.parametrize(
    ("model", "task", "expected"),
    [
        (single_head(5), Task(5, D), [0, 32.1331902981, -131.544019874]),
        (single_head(8), Task(5, D), [0, 70.4043584108, -270.427546884, 863.546337809]),
        (without_own_token(4), Task(5, D), [0, 23.9366336780, -45.8386963666]),
        (TWO, Task(3, D, noise_std=0.5), [0.2725, 24.0645973016, -77.9739048320]),
    ],
)
def test_reference_coefficients(model, task, expected):
    assert list(map(float, expand(model, task, len(expected) - 1).coefficients)) == pytest.approx(expected, rel=1e-10)


def test_one_head_has_a_second_order_except_near_the_papers_v():
    loss = expand(single_head(v), Task(d, D), 2)
    assert list(loss.evaluate(v=[-2.45, -2.44, 0.5, 3, 3.41, 3.42], d=2, D=9).mask) == [0, 1, 1, 1, 1, 0]
    assert float(loss.coefficients[2].subs({v: 5, d: 5})) == pytest.approx(-131.544019874)
    first = expand(single_head(v), Task(d, D))
    assert (loss._up_to(1), loss.coefficient) == (first, first.coefficient)
    assert expand(without_own_token(v), Task(2, D), 3).conditions == (v**2 > 12)


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (TWO, Task(2, D, noise_std=0.5, prior_mean=1, covariance=0.5, query_covariance=0.75)),
        (Attention([Head(1 / 5, 2)]), Task(2, D, local_std=0.5, noise_std=0.3)),
        (without_own_token(-8), SparseTask(3, 2, D, noise_std=0.5)),
        (Attention([Head(1 / 12, 5)]), Mixture([Task(2, D), Task(2, 2 * D, noise_std=1)], [1, 3])),
    ],
)
def test_the_exact_loss_less_two_orders_tends_to_the_third(model, task):
    loss = expand(model, task, 3)
    near, far = (remainder(loss._up_to(2), size) * size**3 for size in (100, 200))
    assert 2 * far - near == pytest.approx(float(loss.coefficients[3]), rel=0.01)  # Richardson, to drop order 4


@pytest.mark.parametrize(("v", "exists"), [(3, False), (3.6, True)])
def test_the_edge_of_the_second_order_is_that_of_the_exact_loss(v, exists):
    """The query's own token adds D^−p with p = v²/(2v − 1), which is 2 at the edge."""
    loss = expand(single_head(v), Task(1, D), 2)
    assert (loss._known, loss._diverges) == ((2, False) if exists else (1, True))
    near, far = (remainder(loss._up_to(loss._known), size) for size in (10**4, 10**5))
    assert (math.log10(near / far) > 2) == exists


def by_cumulants(heads, task, query, theta):
    """D²·(second-order term) of one head given the query and θ, from the moments of X and Y written out."""
    (A, value, u), spread = heads, np.array(task.covariance, float)
    kappa, nu, noise = A @ query, u + value * theta, (value * float(task.noise_std)) ** 2
    E, V, N = np.exp(kappa @ spread @ kappa), nu @ spread @ kappa, nu @ spread @ nu + noise
    q, own, miss = np.exp(query @ kappa) / np.sqrt(E), u @ query - V, V - theta @ query
    xx, xy, yy = E * (N + V**2), E * V, E - 1
    xxy, xyy = E**3 * (N + 4 * V**2) - xx, 2 * E**3 * V - 2 * xy
    square = (q * own) ** 2 - 2 * (xxy + q * xx + 2 * q * own * xy) + 3 * (xx * yy + 2 * xy**2)
    return square + 2 * miss * (-q * q * own + xyy + q * own * yy + 2 * q * xy - 3 * xy * yy)


def test_matrices_that_do_not_commute_against_numerical_integration():
    A, u, theta = np.array([[0.08, 0.05], [-0.02, 0.04]]), np.array([0.5, -1]), np.array([1, 2])
    query = np.array([[1, -0.25], [-0.25, 0.5]])
    task = Task(
        2, D, noise_std=0.5, covariance=[[2, 0.5], [0.5, 1]], query_covariance=query, prior_mean=theta, prior_scale=0
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    points = [
        (np.linalg.cholesky(query) @ [x, y], p * q)
        for x, p in zip(nodes, weights, strict=True)
        for y, q in zip(nodes, weights, strict=True)
    ]
    expected = sum(weight * by_cumulants((A, 3, u), task, x, theta) for x, weight in points) / (2 * np.pi)
    assert float(expand(Attention([Head(A, 3, u=u)]), task, 2).coefficients[2]) == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
def test_a_rotation_of_diagonal_heads_changes_nothing():
    R = sp.Matrix([[3, -4], [4, 3]]) / 5
    A, B, spread, u = sp.diag(1, 2) / 20, sp.diag(-1, 1) / 10, sp.diag(2, 1) / 2, sp.Matrix([1, 2])

    def second(R):
        model = Attention([Head(R * A * R.T, 6, u=R * u), Head(R * B * R.T, -2)])
        return float(expand(model, Task(2, D, covariance=R * spread * R.T, noise_std=1), 2).coefficients[2])

    assert second(R) == pytest.approx(second(sp.eye(2)), rel=1e-12)


def test_label_scores_with_a_fixed_theta_and_no_noise_are_feature_scores():
    task = Task(2, D, prior_mean=[1, 2], prior_scale=0)
    heads = Head(0.1, 2, b=[0.05, 0]), Head([[0.15, 0], [0.1, 0.1]], 2)
    ours, theirs = (expand(Attention([x], attend_to_self=False), task, 2).coefficients[2] for x in heads)
    assert float(ours) == pytest.approx(float(theirs))


def test_a_missing_order_says_why_and_leaves_the_lower_ones():
    loss = expand(single_head(3), Mixture([Task(5, D), Task(5, D, covariance=0.5)]), 3)
    assert (loss.order, len(loss.coefficients), loss._known, loss.conditions) == (3, 4, 1, sp.false)
    assert loss.coefficients[:2] == expand(loss.model, loss.task).coefficients
    assert loss._up_to(1).conditions == sp.true
    for ask in (lambda: loss.coefficients[2], lambda: loss.coefficients[-1], lambda: loss.expr):
        with pytest.raises(Unsupported, match=r"no 1/D\^2 coefficient.*own token.*order=1"):
            ask()
    assert "moment of degree 3" in expand(without_own_token(2), Task(2, D), 2)._missing


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (Attention([Head(1, v)], activation="linear"), Task(d, D, features="uniform")),
        (LinearStack([Layer(v), Layer(0.5)]), Task(d, D, noise_std=0.5)),
        (LinearStack([Layer([[1, 0.5], [0, 1]]), Layer(0.5)]), Task(2, D, noise_std=0.5)),
    ],
)
def test_a_closed_form_is_its_own_series(model, task):
    assert sp.expand(expand(model, task, 4).expr - exact_loss(model, task).expr) == 0


def test_a_higher_order_needs_fewer_examples():
    model, task = single_head(8), Task(2, D)
    size, loss = examples_needed(model, task, 0.01, order=2), expand(model, task, 2)
    assert abs(remainder(loss, size)) * size <= 0.01 * loss.coefficient < abs(remainder(loss, size - 1)) * (size - 1)


def test_limits_on_the_order():
    for order in (-1, 7, 1.5, "2"):
        with pytest.raises(ValueError, match="order must be a whole number from 0 to 6"):
            expand(TWO, Task(2, D), order)
    with pytest.raises(Unsupported, match="at order 5 the number of softmax heads is limited to 1"):
        expand(TWO, Task(2, D), 5)


def test_the_remedy_names_exact_loss_only_where_it_has_a_rule():
    with pytest.raises(Unsupported, match=r"; use simulate$"):
        expand(Lasso(0.1), Task(5, 20))
