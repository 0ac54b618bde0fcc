"""A `Model` is simulated like any other predictor, and a task's link like any other option."""

import json
import tracemalloc

import numpy as np
import pytest
import sympy as sp

from montecarlo import compare, sample, simulate, sweep, tune
from theory import (
    OLS,
    Attention,
    BadInput,
    Bayes,
    CustomTask,
    GradientDescent,
    Head,
    Layer,
    LinearStack,
    Mixture,
    Model,
    Ridge,
    SparseTask,
    Task,
    Unsupported,
    exact_loss,
    expand,
    single_head,
)
from theory.models.description import record
from theory.models.formula import on_prompts
from theory.models.structure import sees_only_gram, weights
from theory.symbols import D, X, d, x_q, y

a, z, i, j = sp.symbols("a z i j", real=True)
G, W = sp.MatrixSymbol("G", d, d), sp.MatrixSymbol("W", D, D)
STEP, FIT = x_q.T * X.T * y / D, x_q.T * (X.T * X) ** -1 * X.T * y
DUAL = x_q.T * X.T * (X * X.T + D * sp.Identity(D) / 10) ** -1 * y
SCORE, LABEL, RELU = sp.Trace(X[i, :] * x_q), y[i, 0], sp.Max(z, 0)


def summed(term, *indices):
    return sp.Sum(term, *((k, 0, D - 1) for k in indices or [i])) / D


def prompts(scale=1.0, examples=6):
    rng = np.random.default_rng(0)
    return scale * rng.normal(size=(5, 3, examples, 2)), rng.normal(size=(5, 3, examples)), rng.normal(size=(5, 3, 2))


def assert_near(estimate, truth):
    assert estimate.reliable
    assert abs(estimate.mean - float(truth)) < 4 * estimate.stderr < 0.1 * abs(float(truth))


@pytest.mark.parametrize(
    "model",
    [
        Attention([Head([[1, 2], [0, 1]], 2, b=[1, 0], u=[0, 1]), Head(-1, 1)], activation=activation)
        for activation in ("linear", "softmax")
    ]
    + [GradientDescent(0.1, 3), LinearStack([Layer([[1, 2], [0, 1]], 0.1), Layer(0.5)])],
)
@pytest.mark.parametrize("scale", [1, 1000])  # the second overflows a softmax that is taken as it is typed
def test_a_built_in_predictor_equals_its_formula(model, scale):
    np.testing.assert_allclose(Model(model.prediction).predict(*prompts(scale)), model.predict(*prompts(scale)), 1e-8)


@pytest.mark.parametrize("matrix", [STEP, y.T * y + (X * x_q).T * y, (X * x_q).applyfunc(sp.exp).T * y])
def test_the_entry_of_a_product_is_refused_with_the_remedy(matrix):
    with pytest.raises(BadInput, match=r"for M\[0, 0\] of a 1×1 product write M itself"):
        Model(matrix[0, 0])


def test_a_softmax_in_matrices_does_not_overflow():
    scores = (X * x_q).applyfunc(sp.exp)
    model = Model(sp.Trace(scores.T * y) / sp.Trace(scores.T * sp.OneMatrix(D, 1)))
    head = Attention([Head(1, 1)], attend_to_self=False)
    np.testing.assert_allclose(model.predict(*prompts(1000)), head.predict(*prompts(1000)))


def test_no_product_forms_a_matrix_of_all_pairs():
    arrays, model = prompts(examples=2000), Model(sp.Trace((X * X.T) ** 2) * y.T * X * X.T * X * x_q)
    tracemalloc.start()
    model.predict(*arrays)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2000**2


@pytest.mark.parametrize(
    ("formula", "is_gram"),
    [
        (STEP, True),
        (DUAL, True),
        (sp.tanh(sp.Trace(STEP)) * sp.Trace(X * X.T) / sp.Determinant(X.T * X), True),
        (summed(SCORE * LABEL + sp.exp(x_q[0, 0]) * LABEL**2), True),
        (summed(SCORE * sp.Trace(X[i, :] * X[j, :].T) * y[j, 0], i, j), True),
        (summed(LABEL), False),
        (summed(SCORE * LABEL + 1), False),
        (summed(SCORE**3 * LABEL), False),
        (summed(sp.Abs(SCORE) * LABEL), False),
        (sp.Trace(sp.Identity(D) + X * X.T), False),
        (sp.Determinant(2 * sp.Identity(D) + X * X.T), False),
        (x_q.T * X.T * sp.OneMatrix(D, D) * y, False),
        (x_q.T * X.T * y.applyfunc(sp.tanh), False),
        (x_q.T * X.T * sp.ImmutableMatrix(sp.diag(*range(6))) * y, False),
        (y[0, 0], False),
    ],
)
def test_the_structure_tells_whether_only_the_gram_matrix_is_seen(formula, is_gram):
    prediction, (x, labels, query) = Model(formula).prediction, (part[0] for part in prompts())
    assert sees_only_gram(prediction) == is_gram
    whole = on_prompts(prediction, x, labels, query, 6)
    if is_gram:
        short = np.linalg.qr(np.dstack([x, labels]), mode="r")
        np.testing.assert_allclose(on_prompts(prediction, short[..., :2], short[..., 2], query, 6), whole)
    if (fit := weights(prediction)) is not None:
        np.testing.assert_allclose((on_prompts(fit, x, labels, query, 6) * query).sum(axis=1), whole[:, 0])


@pytest.mark.parametrize(
    "task",
    [
        Task(2, 10**9, noise_std=0.5, covariance=[[2, 0.5], [0.5, 1]]),
        SparseTask(4, 2, 3, noise_std=0.5),
        Mixture([Task(2, 5), Task(2, 50, prior_mean=1)]),
    ],
)
def test_a_model_of_the_gram_matrix_is_reduced(task):
    estimate = simulate(Model(summed(SCORE * LABEL) / 2), task, 100_000)
    assert estimate.method == "reduced"
    assert_near(estimate, exact_loss(GradientDescent(0.5, 1), task))


@pytest.mark.parametrize("local_std", [None, 0.5])
def test_equal_predictors_tie(local_std):
    assert abs(compare(Model(DUAL), Ridge(0.1), Task(3, 30, noise_std=0.5, local_std=local_std), 2000).mean) < 1e-12


def test_a_kernel_of_relus():
    estimate = simulate(Model(summed(sp.Max(SCORE, 0) * LABEL)), Task(3, 10, noise_std=0.5), 50_000)
    assert_near(estimate, 0.25 + 0.25 + (9 + 1.5) / 40)


def test_what_hides_in_rare_prompts_is_flagged():
    descent = x_q.T * (sp.Identity(d) - (sp.Identity(d) - 0.7 * X.T * X / D) ** 59) * (X.T * X) ** -1 * X.T * y
    assert "too rare" in simulate(Model(descent), Task(1, 100, noise_std=0.3), 20_000).note
    assert "infinite mean" in simulate(Model(FIT), Task(3, 4, noise_std=0.3), 20_000).note
    assert_near(simulate(Model(FIT), Task(3, 20, noise_std=0.5), 20_000), 0.25 * 19 / 16)


def test_sweeps_stores_and_tuning(tmp_path):
    store, grid = tmp_path / "store.sqlite", {"a": [0.5, 1], "D": [10**6]}
    first = sweep(Model(a * STEP), Task(2, D), grid, prompts=2000, store=store)
    assert list(first.method) == ["reduced"] * 2
    assert first.equals(sweep(Model(a * STEP), Task(2, D), grid, prompts=2000, store=store))
    assert sweep(Model(2 * a * STEP), Task(2, D), grid, prompts=2000, store=store)["mean"][1] > 0.9
    assert tune(Model(a * STEP), Task(4, 5), {"a": [0.1, 0.5, 1]}, prompts=5000).at == {"a": 0.5}


def test_records_are_stable_and_tell_models_apart():
    scaled = [
        Model(sp.Trace(matrix) * sp.Trace(STEP)) for matrix in (sp.Identity(d), sp.Identity(D), sp.OneMatrix(d, d))
    ]
    assert len({json.dumps(record(model)) for model in scaled}) == 3
    assert record(Model(y.T * y))["prediction"] == [
        "Trace",
        ["MatMul", ["Transpose", ["MatrixSymbol", "y", "D", "1"]], ["MatrixSymbol", "y", "D", "1"]],
    ]
    assert record(Task(1, 2, link=RELU))["link"] == "Lambda(z, Max(0, z))"


@pytest.mark.parametrize(
    "model",
    [
        Model(x_q.T * G * X.T * y).subs(G=np.eye(3)),
        Model(x_q.T * X.T * W * y).subs(W=np.eye(3)),
        Model(x_q.T * X.T * sp.ImmutableMatrix(sp.diag(1, 2, 3)) * y),
        Model(x_q.T * y),
    ],
)
def test_shapes_that_do_not_fit_are_refused_on_every_route(model):
    custom = CustomTask(lambda rng, count: sample(Task(2, 6), count, int(rng.integers(99)), "plain"))
    routes = [lambda route=route: route(model, Task(2, 6)) for route in (simulate, exact_loss, expand)]
    for route in [*routes, lambda: model.predict(*prompts()), lambda: simulate(model, custom)]:
        with pytest.raises(BadInput, match="do not fit a prompt with D = 6 and d = 2"):
            route()


@pytest.mark.parametrize(
    ("formula", "message"), [(sp.log(y[0, 0]), "not a real number"), (FIT, "singular"), (y[2, 0], "outside its matrix")]
)
def test_a_prediction_without_a_value_is_refused(formula, message):
    with pytest.raises(BadInput, match=message):
        simulate(Model(formula), Task(3, 2), 2000)


@pytest.mark.parametrize("model", [Model(STEP), GradientDescent(1, 1), Attention([Head(1, 1)], activation="linear")])
def test_labels_through_a_relu(model):
    estimate = simulate(model, Task(3, 10, noise_std=0.5, link=RELU))
    assert estimate.method == "plain"
    assert_near(estimate, 0.25 + 0.25 + (9 + 3) / 40)


def test_a_link_in_samples_and_sweeps():
    assert sample(Task(2, 5, link=RELU), 50).y.min() == 0
    table = sweep(Model(0), Task(2, 5, link=a * sp.sign(z)), {"a": [1, 3]}, prompts=1000)
    assert list(table["mean"]) == [1, 9]
    with pytest.raises(BadInput, match="the link log"):
        sample(Task(2, 5, link=sp.log(z)))


def test_a_link_acts_as_noise_on_a_fit():
    assert "infinite mean" in simulate(OLS(), Task(3, 4, link=RELU), 2000).note


@pytest.mark.parametrize(
    "route",
    [
        Bayes,
        lambda task: simulate(Ridge(1), task, method="reduced"),
        lambda task: simulate(single_head(3), task, method="reduced"),
        lambda task: exact_loss(OLS(), task),
        lambda task: exact_loss(single_head(3), task),
        lambda task: expand(Ridge(1), task),
    ],
)
def test_routes_that_cannot_take_a_link_decline_it(route):
    with pytest.raises(Unsupported):
        route(Task(2, 9, link=RELU))
