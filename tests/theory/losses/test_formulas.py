"""Models that are formulas: reference values, equal answers for equal predictors, and the fast rules."""

import random

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from sympy import Trace

from theory import (
    OLS,
    Attention,
    BadInput,
    GradientDescent,
    Head,
    Layer,
    LinearStack,
    Mixture,
    Model,
    SparseTask,
    Task,
    Unsupported,
    exact_loss,
    expand,
    optimize,
    single_head,
    two_head,
)
from theory.losses import formulas, ratio_of_sums, scalar_layers, softmax
from theory.losses.series import summed
from theory.losses.typed_heads import as_heads
from theory.symbols import D, X, c, d, v, x_q, y

a, i, z = sp.symbols("a i z", real=True)
sigma = sp.Symbol("sigma", nonnegative=True)
A, B, H = (sp.MatrixSymbol(name, d, d) for name in "ABH")
b, u = sp.MatrixSymbol("b", d, 1), sp.MatrixSymbol("u", d, 1)
G, GUESS = sp.ImmutableMatrix([[4, 1], [-2, 6]]) / 10, sp.ImmutableMatrix([1, 0]) / 2
M = {"noise_std": 0.5, "covariance": [[2, 0.5], [0.5, 1]], "prior_covariance": [[1, -0.25], [-0.25, 0.5]]}
SCORE, LABEL = Trace(X[i, :] * x_q), y[i, 0]


def over_examples(term):
    return sp.Sum(term, (i, 0, D - 1))


def linear(A):
    return Attention([Head(A, 1)], activation="linear")


def heavy_ball():
    before = weights = sp.ZeroMatrix(d, 1)
    for _ in range(3):
        before, weights = weights, weights + X.T * (y - X * weights) / (2 * D) + (weights - before) / 4
    return x_q.T * weights


@pytest.mark.parametrize(
    ("prediction", "task", "loss"),
    [
        (x_q.T * G * X.T * sp.ImmutableMatrix.diag(1, 2, 3, 4) * y / (2 * D), Task(2, 4, **M), "2.2548828125"),
        (x_q.T * (GUESS + G * X.T * (y - X * GUESS) / D), Task(2, 10, prior_mean=[1, -0.5], **M), "1.035"),
        (heavy_ball(), Task(3, 20, noise_std=0.5), "66142403/204800000"),
        (
            a / D * over_examples(sp.Max(SCORE, 0) * LABEL),
            Task(d, D, noise_std=sigma),
            sigma**2 + (a / 2 - 1) ** 2 + a**2 * (2 * d + 3 + 2 * d * sigma**2) / (4 * D),
        ),
        (
            a * x_q.T * X.T * y / D,
            Task(d, D, noise_std=sigma, link=sp.Max(z, 0)),
            sigma**2 + (1 - a) / 2 + a**2 / 4 + a**2 * (2 * d + 3 + 4 * d * sigma**2) / (4 * D),
        ),
    ],
    ids=["weighted examples", "a first guess", "heavy ball", "ReLU scores", "ReLU labels"],
)
def test_reference_losses(prediction, task, loss):
    expected = sp.Rational(loss) if isinstance(loss, str) else loss
    assert sp.simplify(exact_loss(Model(prediction), task).expr - expected) == 0


def test_a_loss_may_hold_integrals():
    """With θ = 1 in one dimension, the prediction is x_q times the mean of x·tanh(x) over the examples."""
    slope, spread, square = (
        stats.norm.expect(lambda x, k=k: x ** k[0] * np.tanh(x) ** k[1]) for k in [(1, 1), (2, 2), (0, 2)]
    )
    loss = exact_loss(linear(1), Task(1, 5, prior_mean=1, prior_scale=0, link=sp.tanh(z)))
    assert float(loss) == pytest.approx(square - slope**2 + (spread - slope**2) / 5)


def test_a_ratio_of_gammas_stays_in_its_own_term():
    """With sign scores the prediction tends to a·√(2/π)·θᵀx_q/‖x_q‖, so one term holds the mean of ‖x_q‖."""
    loss = exact_loss(Model(a / D * over_examples(sp.sign(SCORE) * LABEL)), Task(d, D)).expr
    rest, term = loss.as_independent(sp.gamma)
    assert term == -4 * a * sp.gamma((d + 1) / 2) / (sp.sqrt(sp.pi) * d * sp.gamma(d / 2))
    assert sp.cancel(rest - (1 + 2 * a**2 / (sp.pi * d) * (1 - 1 / D) + a**2 / D)) == 0


def outcome(route, model, task):
    try:
        return route(model, task)
    except Unsupported:
        return None


ROUTES = {
    "exact": lambda model, task: [float(exact_loss(model, task))],
    "series": lambda model, task: list(map(float, expand(model, task, 2).coefficients)),
    "best": lambda model, task: [float(optimize(model, task).loss)],
}


def random_task(rng):
    size, count = rng.choice([1, 2]), rng.choice([1, 2, 7])
    if rng.random() < 0.15:
        return SparseTask(2, 1, count, noise_std=0.5, covariance=rng.choice([None, [1, 2]]))
    options = {
        "noise_std": [0, 0.5],
        "covariance": [None, 2, sp.diag(1, 2)[:size, :size], sp.ones(size)],
        "query_covariance": [None, None, 3],
        "prior_mean": [None, None, 1, [1, -2][:size]],
        "local_std": [None, None, None, 0.5],
        "features": ["gaussian", "gaussian", "uniform", "rademacher"],
        "link": [None] * 5 + [z**2, sp.Max(z, 0)],
    }
    task = Task(size, count, **{name: rng.choice(x) for name, x in options.items()})
    return Mixture([task, Task(size, count)]) if rng.random() < 0.15 else task


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_equal_predictors_get_equal_answers_and_equal_refusals(seed):
    rng = random.Random(seed)
    task, steps = random_task(rng), 1 + (seed % 4 == 0)
    spellings = [GradientDescent(a, steps), LinearStack([Layer(a)] * steps)]
    spellings += [Model(spellings[0].prediction), LinearStack([Layer(0), *[Layer(a * sp.eye(task.d))] * steps])]
    if steps == 1:
        spellings += [linear(a), Model(a / D * over_examples(SCORE * LABEL))]
    for name, route in ROUTES.items():
        first, *others = (outcome(route, x if name == "best" else x.subs(a=0.25), task) for x in spellings)
        assert others == [first and pytest.approx(first, rel=1e-9)] * len(others), (name, task)


def test_descent_takes_any_covariance_and_least_squares_has_a_series():
    task = Task(d, D, covariance=H)
    assert exact_loss(GradientDescent(a, 2), task) == exact_loss(LinearStack([Layer(a)] * 2), task)
    typed = Model(x_q.T * (X.T * X) ** -1 * X.T * y)
    for model in (OLS(), typed):
        assert list(map(sp.factor, expand(model, Task(d, D, noise_std=1), 2).coefficients)) == [1, d, d * (d + 1)]
    assert exact_loss(typed, Task(3, 3)) == 0
    for task in (Task(3, 2), Task(3, 4, noise_std=1)):
        with pytest.raises(Unsupported):
            exact_loss(typed, task)


@pytest.mark.parametrize(
    ("heads", "task"),
    [
        (single_head(v), Task(d, D, noise_std=sigma)),
        (two_head(c, v), Task(d, D)),
        (two_head(0.5, 3), Task(3, D)),
        (Attention([Head(A, v, u=u)], attend_to_self=False), Task(d, D, covariance=H)),
        (Attention([Head(A, v, b=b)]), Task(d, D)),
        (Attention([Head(G / 4, 3, u=[1, 2])]), Task(2, D)),
        (single_head(1), SparseTask(3, 1, D)),
    ],
)
def test_heads_typed_as_a_formula_have_the_same_expansion(heads, task):
    assert repr(expand(Model(heads.prediction), task)) == repr(expand(heads, task))


def test_heads_in_another_spelling_have_the_same_quadrature_and_optimum():
    weight = sp.exp(SCORE / v)
    typed = Model(v * (over_examples(LABEL * weight) / D) / over_examples(weight / D))
    heads, task = Attention(single_head(v).heads, attend_to_self=False), Task(3, 20)
    assert exact_loss(typed.subs(v=3), task) == exact_loss(heads.subs(v=3), task)
    assert optimize(typed, task).solution == optimize(heads, task).solution


@pytest.mark.parametrize(
    "prediction",
    [
        over_examples(LABEL * sp.exp(SCORE / 4)) / (over_examples(sp.exp(SCORE / 4)) + 1),
        over_examples(LABEL * sp.exp(SCORE / 4)) / over_examples(sp.exp(SCORE / 5)),
        over_examples(LABEL * sp.exp(SCORE / 4)) / D,
        over_examples(LABEL**2 * sp.exp(SCORE / 4)) / over_examples(sp.exp(SCORE / 4)),
        over_examples(LABEL * sp.exp(SCORE / D)) / over_examples(sp.exp(SCORE / D)),
        over_examples(LABEL * sp.exp(SCORE**2)) / over_examples(sp.exp(SCORE**2)),
        over_examples(SCORE**2 * sp.exp(SCORE / 4)) / over_examples(sp.exp(SCORE / 4)),
        single_head(3).prediction + 1,
    ],
)
def test_what_only_looks_like_heads_is_not_taken_for_them(prediction):
    assert as_heads(Model(prediction), d) == Model(prediction)


@pytest.mark.parametrize(
    ("heads", "task", "order"),
    [
        (single_head(5), Task(3, D, noise_std=0.5, local_std=0.5), 2),
        (Attention([Head(G / 4, 3, u=[1, 2])]), Task(2, D, prior_mean=[1, 0], **M), 1),
        (Attention([Head(0.1, 6), Head(-0.125, -2)], attend_to_self=False), Task(2, D), 1),
    ],
)
def test_the_fast_rule_for_softmax_is_the_general_one(heads, task, order):
    fast, general = (
        [float(summed(each.terms)) for each in x]
        for x in (softmax.series(heads, task, order), ratio_of_sums.series(Model(heads.prediction), task, order))
    )
    assert len(fast) == order + 1
    assert fast == pytest.approx(general, rel=1e-12)


@pytest.mark.parametrize("layers", [[Layer(a), Layer(c), Layer(0.5)], [Layer(a, c), Layer(0.5)]])
@pytest.mark.slow
def test_the_fast_rule_for_scalar_layers_is_the_general_one(layers):
    model, task = LinearStack(layers), Task(d, D, noise_std=sigma, covariance=2, query_covariance=3, prior_mean=1)
    assert sp.expand(scalar_layers.excess_risk(model, task) - formulas.excess_risk(model, task)) == 0


@pytest.mark.parametrize(
    "model",
    [
        linear((A + B) ** 7),
        linear((A + B) ** 16),
        linear((A + B) ** 1000),
        Model(Trace(x_q.T * X.T * y) ** 1000),
        Model(x_q.T * (X.T * X) ** 1000 * X.T * y),
        Model(over_examples(SCORE**1000 * LABEL)),
        Model(over_examples(sp.Max(SCORE, 0) ** 1000 * LABEL)),
    ],
)
def test_what_would_explode_is_refused(model):
    with pytest.raises(Unsupported, match=r"limit|up to"):
        expand(model, Task(d, D))


def test_the_prompt_may_stand_in_the_entries_of_a_matrix():
    energy, first, second = sp.Trace(y.T * y) / D, sp.ImmutableMatrix([1, 0]), sp.ImmutableMatrix([0, 1])
    entries, apart = x_q.T * sp.ImmutableMatrix([energy, 1]), energy * x_q.T * first + x_q.T * second
    assert (
        exact_loss(Model(entries), Task(2, 5)).expr == exact_loss(Model(apart), Task(2, 5)).expr == sp.Rational(24, 5)
    )


def test_a_relu_link_takes_weights_that_are_a_multiple_of_an_axis():
    def loss(mean):
        return exact_loss(Model(x_q.T * X.T * y / D), Task(3, 10, prior_mean=mean, prior_scale=0, link="relu(z)"))

    assert float(loss(2)) == pytest.approx(4 * float(loss([1, 0, 0])))


def test_a_link_may_be_a_lambda_of_one_number():
    p, q = sp.symbols("p q")
    assert Task(2, 3, link=sp.Lambda(p, p**2)) == Task(2, 3, link="z^2")
    with pytest.raises(BadInput, match="a function of one number"):
        Task(2, 3, link=sp.Lambda((p, q), p * q))
