"""`pretrained` against a plain script, and against losses that are known."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

from montecarlo import pretrained, sample
from montecarlo.pretraining import _least_squares, _sees_product
from montecarlo.samplers.batched import rotated
from montecarlo.source import source
from theory import OLS, Attention, BadInput, CustomTask, Head, Mixture, Model, SparseTask, Task, exact_loss, single_head
from theory.models.formula import on_prompts
from theory.models.structure import coefficients
from theory.symbols import D, X, d, x_q, y

a, b, i, z = sp.symbols("a b i z", real=True)
G, u = sp.MatrixSymbol("G", d, d), sp.MatrixSymbol("u", d, 1)
STEP, LAYER = x_q.T * X.T * y / D, Model(x_q.T * G * X.T * y / D)


def assert_near(estimate, truth, error=0.0):
    assert estimate.reliable
    assert abs(estimate.mean - float(truth)) < 4 * np.hypot(estimate.stderr, error) < 0.15 * float(truth)


def by_hand(prompts, penalty, runs=300):
    """Fit G on Task(3, 6, noise_std=0.5) and a pool of 4, and give its loss on Task(3, 12) in closed form."""
    rng, losses = np.random.default_rng(0), []
    for _ in range(runs):
        theta, x = rng.normal(size=(4, 3))[rng.integers(4, size=prompts)] / 3**0.5, rng.normal(size=(prompts, 7, 3))
        labels = np.einsum("pij,pj->pi", x, theta) + 0.5 * rng.normal(size=(prompts, 7))
        design = np.einsum("pj,pik,pi->pjk", x[:, 0], x[:, 1:], labels[:, 1:] / 6).reshape(prompts, 9)
        fit = np.linalg.solve(design.T @ design / prompts + penalty * np.eye(9), labels[:, 0] @ design / prompts)
        losses.append(1 - 2 * fit[::4].sum() / 3 + fit @ fit * (1 + 4 / 12) / 3)
    return np.mean(losses), np.std(losses) / runs**0.5


@pytest.mark.slow
@pytest.mark.parametrize(("prompts", "penalty"), [(6, 0.5), (60, 0)])
def test_a_pool_a_penalty_and_another_task(prompts, penalty):
    found = pretrained(LAYER, Task(3, 6, noise_std=0.5), prompts, 4, penalty, Task(3, 12), runs=300)
    assert_near(found, *by_hand(prompts, penalty))


def test_a_known_loss():
    assert_near(pretrained(LAYER, Task(8, 16, noise_std=0.1**0.5), 192, pool=16), 0.935, 0.008)


@pytest.mark.slow
@pytest.mark.parametrize(
    "task",
    [
        Task(2, 5, local_std=1),
        Task(2, 5, link=sp.Max(z, 0), noise_std=0.5),
        SparseTask(3, 1, 5, noise_std=0.5),
        Mixture([Task(2, 4), Task(2, 9, noise_std=1)]),
    ],
)
def test_many_prompts_reach_the_best_loss(task):
    model = Attention([Head(a, 1)], activation="linear")
    low, middle, high = (float(exact_loss(model.subs(a=x), task)) for x in (-1, 0, 1))
    best = middle - (high - low) ** 2 / (8 * (high + low - 2 * middle))
    assert_near(pretrained(model, task, 4000, pool=10**4, runs=40), best)


def test_a_task_of_the_users():
    task = CustomTask(lambda rng, count: sample(Task(2, 5), count, int(rng.integers(2**32)), "plain"))
    assert_near(pretrained(Model(a * STEP), task, 2000, runs=60), 3 / 8)


def test_double_descent_has_an_infinite_peak():
    few, near, peak, many = (pretrained(LAYER, Task(4, 8, noise_std=0.3), n, runs=30) for n in (4, 13, 16, 160))
    assert many.mean < few.mean < near.mean < peak.mean
    assert "infinite mean" in peak.note
    assert "infinite variance" in near.note
    assert "infinite" not in pretrained(LAYER, Task(4, 8), 16, penalty=0.1, runs=2).note
    assert "3 independent" in pretrained(Model(x_q.T * (G + G.T) * X.T * y), Task(2, 8), 3, runs=2).note
    assert "infinite" not in pretrained(Model(a * x_q.T * (X.T * X) ** -1 * X.T * y), Task(2, 8), 1, runs=2).note


@pytest.mark.parametrize(
    "formula",
    [
        x_q.T * (u + (G.T + a * X.T * X) * X.T * (y - sp.OneMatrix(D, 1)) + 3 * X.T * y),
        sp.Trace(x_q.T * sp.ImmutableMatrix([[a, 1], [2 * b, a]]) * X.T * y) + sp.Trace(G) + b,
        sp.Sum(sp.Trace(X[i, :] * G * x_q) * sp.tanh(y[i, 0]) + a, (i, 0, D - 1)) * sp.Sum(y[i, 0], (i, 0, D - 1)),
    ],
)
def test_the_coefficients_give_the_prediction(formula):
    model, rng, (x, labels, query, _) = Model(formula), np.random.default_rng(0), sample(Task(2, 5), 7, method="plain")
    given = {s.name: rng.normal(size=(2, int(s.cols.subs(d, 2))) if s.is_Matrix else ()) for s in model.free_symbols}
    terms = coefficients(model.prediction, tuple(given))
    total = sum(on_prompts(term, x, labels, query, 5) @ np.ravel(given.get(name, 1)) for name, term in terms.items())
    np.testing.assert_allclose(total, model.subs(given).predict(x, labels, query))


@pytest.mark.parametrize("rows", [2, 4, 30])
@pytest.mark.parametrize("penalty", [0, 1e-13, 0.3])
def test_ties_go_to_the_least_norm(rows, penalty):
    rng = np.random.default_rng(0)
    design, targets = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, 5)), rng.normal(size=(2, rows))
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    gains = np.where(singular > 1e-9, singular / (singular**2 + penalty), 0)
    np.testing.assert_allclose(_least_squares(design, targets, penalty), targets @ left * gains @ right, 1e-7)


def test_rounding_is_never_taken_for_a_direction():
    rng = np.random.default_rng(0)
    for _ in range(200):
        design, targets = rng.normal(size=(90, 39)) @ rng.normal(size=(39, 40)), rng.normal(size=(2, 90))
        found = _least_squares(design, targets, 0)
        np.testing.assert_allclose(found, targets @ np.linalg.pinv(design, 1e-10).T, atol=1e-9)


@pytest.mark.parametrize(
    "task",
    [
        Task(2, 5, noise_std=0.7, covariance=[[2, 0.5], [0.5, 1]], query_covariance=0.5, prior_mean=[1, -1]),
        SparseTask(3, 1, 4, noise_std=0.5),
        Task(2, 1, prior_scale=0, noise_std=1),
    ],
)
def test_one_example_stands_for_all(task):
    """Whole prompts must give Xᵀy and yᵀy the same means and the same products with each other and with θ."""
    (law,), rng, moments = source(task).laws, np.random.default_rng(0), []
    for batch in replace(law, short=True, brief=True).draw(rng, 10**5), law.draw(rng, 10**5):
        x, labels = rotated(batch, law.D)
        seen = np.c_[np.einsum("pij,pi->pj", x, labels), (labels**2).sum(axis=1), batch.weights, np.ones(10**5)]
        products = seen[:, :, None] * seen[:, None]
        moments.append((products.mean(axis=0), products.std(axis=0) / 10**2.5))
    (first, error), (second, other) = moments
    assert (np.abs(first - second) <= 4.5 * np.hypot(error, other)).all()


def test_the_examples_are_known_at_any_size():
    narrow = sp.MatrixSymbol("X", D, 2)
    deeper = [sp.Trace(y.T * x * x.T * x * x.T * y) for x in (X, narrow)]
    assert list(map(_sees_product, [LAYER.prediction, *deeper])) == [True, False, False]


@pytest.mark.parametrize("formula", [STEP + x_q.T * X.T * X * X.T * y / D**2 / 4, STEP * sp.Trace(X.T * X) / D])
def test_a_model_that_sees_more_than_one_product(formula):
    model, task = Model(a * formula), Task(2, 9, noise_std=0.5)
    low, middle, high = (float(exact_loss(model.subs(a=x), task)) for x in (-1, 0, 1))
    assert_near(pretrained(model, task, 4000, runs=30), middle - (high - low) ** 2 / (8 * (high + low - 2 * middle)))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Model(a * b * STEP), {}, "linear in a, b"),
        (single_head(a), {}, "linear in a"),
        (Model(STEP), {}, "no free symbols"),
        (OLS(), {}, "is a formula"),
        (LAYER, {"test": Task(3, 5)}, "do not fit"),
        (LAYER, {"test": Task(2, D)}, "needs numbers"),
        (LAYER, {"penalty": -1}, "penalty"),
        (LAYER, {"pool": 0}, "pool"),
        (LAYER, {"prompts": 2**25}, "prompts·parameters"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(BadInput, match=message):
        pretrained(model, Task(2, 5), **options)


def test_a_model_whose_loss_is_infinite_whatever_is_fitted_is_not_reliable():
    model = Model(sp.Symbol("a", real=True) * x_q.T * (X.T * X) ** -1 * X.T * y)
    square, tall = (Task(2, n, noise_std=0.01) for n in (3, 20))
    assert "an infinite mean" in pretrained(model, tall, 50, penalty=1, test=square).note
    assert pretrained(model, tall, 50, penalty=1).reliable
