"""The loss of a LinearStack, against reference values, descent, one layer and simulation."""

import numpy as np
import pytest
import sympy as sp

from montecarlo import simulate
from theory import (
    Attention,
    GradientDescent,
    Head,
    Layer,
    LinearStack,
    Mixture,
    SparseTask,
    Task,
    Unsupported,
    exact_loss,
    expand,
)
from theory.symbols import D, d

a, b, c = sp.symbols("a b c")
H, QUERY, PRIOR = [[2, 0.5], [0.5, 1]], [[1, 0], [0, 3]], [[1, -0.25], [-0.25, 0.5]]
SKEWED = {"noise_std": 0.5, "covariance": H, "query_covariance": QUERY, "prior_covariance": PRIOR}
STEPS = [[0.4, 0.1], [-0.2, 0.6]], [[0.1, -0.3], [0.2, 0.3]], [[0.2, 0.25], [0, 0.1]]


def stack(*layers):
    return LinearStack([Layer(*x) if isinstance(x, tuple) else Layer(x) for x in layers])


@pytest.mark.parametrize(
    ("layers", "loss"),
    [
        ([0.5, 0.5], 0.39984765625),
        ([(0.5, 0.2), 0.6], 12685699049189 / 32000000000000),
        ([(0.5, 0.2), (0.5, 0.1), 0.6], 0.348098118242),
    ],
)
def test_reference_values_with_numbers_and_with_symbols(layers, loss):
    assert float(exact_loss(stack(*layers), Task(3, 20, noise_std=0.5))) == pytest.approx(loss, abs=1e-12)
    formula = exact_loss(stack(*layers), Task(d, D, noise_std=0.5)).expr
    assert float(formula.xreplace({d: 3, D: sp.Integer(20)})) == pytest.approx(loss, abs=1e-12)


@pytest.mark.parametrize(
    "task",
    [
        Task(d, D, noise_std=c, covariance=2, query_covariance=3, prior_mean=1),
        Task(2, 7, noise_std=1, query_covariance=QUERY),
        SparseTask(6, 2, 9, noise_std=1),
        Mixture([Task(3, 5), Task(3, 8, noise_std=1)], [1, 3]),
    ],
)
def test_equal_steps_are_gradient_descent(task):
    assert sp.expand(exact_loss(stack(a, a, a), task).expr - exact_loss(GradientDescent(a, 3), task).expr) == 0


def test_the_series_of_many_steps_is_factored():
    assert expand(GradientDescent(a, 100), Task(d, D)).coefficients == (
        (a - 1) ** 200,
        19900 * a**2 * (a - 1) ** 198 * (d + 1),
    )


def test_one_layer_is_linear_attention():
    task = Task(2, D, prior_mean=[1, -2], **SKEWED)
    layer = Attention([Head(STEPS[0], 1)], activation="linear")
    assert sp.expand(exact_loss(stack(STEPS[0]), task).expr - exact_loss(layer, task).expr) == 0


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (stack(*STEPS), Task(2, 6, prior_mean=[0.5, -1], **SKEWED)),
        (stack(STEPS[0], 0.3, STEPS[1]), SparseTask(2, 1, 12, noise_std=0.5, covariance=[2, 0.5])),
        (stack((0.3, STEPS[1]), 0.4), Task(2, 12)),
        (stack(0.2, 0.3), Task(2, 5, local_std=0.5, features="uniform")),
    ],
)
@pytest.mark.slow
def test_against_simulation(model, task):
    estimate = simulate(model, task, 400_000)
    assert abs(estimate.mean - float(exact_loss(model, task))) < 4 * estimate.stderr < 0.05 * estimate.mean


@pytest.mark.slow
def test_symbols_in_matrices_give_the_same_loss_as_numbers():
    model, task = stack([[a, 0.1], [0, b]], sp.diag(b, c), STEPS[1]), Task(2, D, **SKEWED)
    point = {a: sp.Rational(1, 3), b: sp.Rational(1, 5), c: sp.Rational(-1, 2)}
    numbers = exact_loss(model.subs(point), task.subs(D=7)).expr
    assert exact_loss(model, task).expr.xreplace(point | {D: sp.Integer(7)}) == numbers


def test_floats_keep_their_digits_where_the_terms_cancel():
    x = np.random.default_rng(0).normal(size=(4, 12))
    covariance = x @ x.T / 12
    inverse = np.linalg.inv(covariance)
    loss = exact_loss(stack(*[inverse] * 3), Task(4, 10**6, covariance=covariance, prior_covariance=inverse))
    whitened = exact_loss(stack(1, 1, 1), Task(4, 10**6, prior_covariance=1))
    assert loss.expr.is_Float
    assert float(loss) == pytest.approx(float(whitened), rel=1e-9, abs=0)


def test_matrix_symbols_give_traces():
    first, second, covariance = (sp.MatrixSymbol(name, d, d) for name in "ABH")
    loss = exact_loss(stack(first, second), Task(d, 5, noise_std=1, covariance=covariance))
    explicit = exact_loss(stack(*STEPS[:2]), Task(2, 5, noise_std=1, covariance=H))
    assert loss.subs(A=STEPS[0], B=STEPS[1], H=H) == explicit.expr


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (stack((a, 0.2), b), Task(d, D, noise_std=c, covariance=2)),
        (stack(*STEPS), Task(2, D, **SKEWED)),
        (stack(a, 0.5), Mixture([SparseTask(4, 2, D, noise_std=1), SparseTask(4, 1, 2 * D)])),
    ],
)
@pytest.mark.slow
def test_the_expansion_is_the_start_of_the_exact_loss(model, task):
    exact, loss = sp.expand(exact_loss(model, task).expr), expand(model, task, order=2)
    assert [sp.expand(x) for x in loss.coefficients] == [exact.coeff(D, -k) for k in range(3)]
    assert sp.expand(expand(model, task).expr) == sp.expand(exact.coeff(D, 0) + exact.coeff(D, -1) / D)


@pytest.mark.parametrize("route", [exact_loss, expand])
@pytest.mark.parametrize(
    ("model", "task", "cause"),
    [
        (stack((1, 1), (1, 1), 1), Task(2, 5, covariance=H), "degree 13 in XᵀX.*limit is 5"),
        (stack(*[(1, 1)] * 200), Task(2, 5), "it is 512"),
        (stack(*sp.symbols("a:10")), Task(2, 5), "513 terms"),
    ],
)
def test_what_is_not_derived_is_declined(route, model, task, cause):
    with pytest.raises(Unsupported, match=f"{cause}.*simulate"):
        route(model, task)


@pytest.mark.slow
def test_too_many_symbols_in_matrices_are_refused():
    with pytest.raises(Unsupported, match="too many symbols"):
        exact_loss(stack(*(sp.Matrix(5, 5, sp.symbols(f"{x}:25")) for x in "abc")), Task(5, 5))
