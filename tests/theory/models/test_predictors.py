from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from theory import (
    OLS,
    Bayes,
    GradientDescent,
    Head,
    Lasso,
    Layer,
    LinearStack,
    Mixture,
    Ridge,
    SparseTask,
    Task,
    Unsupported,
)
from theory.models import values
from theory.models.description import built_in_kind, holds_own_code, record
from theory.models.predictor import as_predictor


def prompts(D, d, count=30, signs=False):
    rng = np.random.default_rng([D, d])
    x = rng.choice([-1.0, 1.0], (count, D, d)) if signs else rng.normal(size=(count, D, d))
    return x, x[..., 0] + rng.normal(size=(count, D)), rng.normal(size=(count, d))


@pytest.mark.slow
@pytest.mark.parametrize("D", [3, 12])
def test_estimators_against_scikit_learn(D):
    linear_model = pytest.importorskip("sklearn.linear_model")
    x, y, query = prompts(D, 5)
    for ours, theirs in (
        (OLS(), linear_model.LinearRegression(fit_intercept=False)),
        (Ridge(0.3), linear_model.Ridge(0.3 * D, fit_intercept=False)),
        (Ridge(1e-9), linear_model.Ridge(1e-9 * D, fit_intercept=False, solver="svd")),
        (Lasso(0.05), linear_model.Lasso(0.05, fit_intercept=False, tol=1e-13, max_iter=10**6)),
    ):
        expected = [theirs.fit(*prompt[:2]).predict(prompt[2][None])[0] for prompt in zip(x, y, query, strict=True)]
        assert ours.predict(x, y, query) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("penalty", [0, 0.1, 0.25])
def test_the_lasso_reaches_a_minimum_when_features_tie(penalty):
    x, y, _ = prompts(4, 8, 2000, signs=True)
    weights = Lasso(penalty).fit(x, np.round(y))
    slope = np.einsum("pij,pi->pj", x, np.round(y) - np.einsum("pij,pj->pi", x, weights)) / 4
    assert np.abs(slope).max() < penalty + 1e-6
    assert np.abs(slope - penalty * np.sign(weights))[np.abs(weights) > 1e-9].max() < 1e-6


def test_a_stack_updates_every_token_and_contains_descent():
    x, y, query = prompts(6, 2)
    layers = [
        ([[0.5, 0.2], [-0.1, 0.3]], [[0.1, 0.3], [0.0, 0.2]]),
        ([[0.2, -0.3], [0.1, 0.4]], np.eye(2) / 5),
        (np.eye(2), np.zeros((2, 2))),
    ]
    expected = []
    for tokens, labels in zip(np.concatenate([x, query[:, None]], 1), np.pad(y, ((0, 0), (0, 1))), strict=True):
        for A, B in np.array(layers):
            S, h = tokens[:6].T @ tokens[:6] / 6, labels[:6] @ tokens[:6] / 6
            tokens, labels = tokens - tokens @ (B @ S @ A).T, labels - tokens @ A.T @ h
        expected.append(-labels[-1])
    assert LinearStack([Layer(*x) for x in layers]).predict(x, y, query) == pytest.approx(expected)
    assert LinearStack([Layer(0.3)] * 4).predict(x, y, query) == pytest.approx(
        GradientDescent(0.3, 4).predict(x, y, query)
    )


@pytest.mark.parametrize("D", [2, 7])
def test_bayes_weighs_each_prior_by_its_evidence(D):
    priors = [([1, 0, 0], np.diag([1, 0, 2]), 0.5), ([0, -1, 0], np.zeros((3, 3)), 1), ([0, 0, 0], np.eye(3), 0.8)]
    tasks = [Task(3, D, prior_mean=mean, prior_covariance=B, noise_std=std) for mean, B, std in priors]
    (x, y, query), expected = prompts(D, 3), []
    for X, labels, q in zip(x, y, query, strict=True):
        laws = [(X @ mean, X @ B @ X.T + std**2 * np.eye(D)) for mean, B, std in priors]
        chances = [k * stats.multivariate_normal(*law).pdf(labels) for k, law in enumerate(laws, 1)]
        means = [m + B @ X.T @ np.linalg.solve(K, labels - c) for (m, B, _), (c, K) in zip(priors, laws, strict=True)]
        expected.append(np.average(means, 0, chances) @ q)
    assert Bayes(Mixture(tasks, [1, 2, 3])).predict(x, y, query) == pytest.approx(expected)
    assert Bayes(Task(3, D, noise_std=0.3)).predict(x, y, query) == pytest.approx(Ridge(0.27 / D).predict(x, y, query))


def test_bayes_finds_the_one_noiseless_vector_of_a_pool():
    pool, (x, _, query) = np.random.default_rng(0).normal(size=(100, 3)), prompts(2, 3)
    tasks = [Task(3, 2, prior_mean=theta, prior_scale=0) for theta in pool]
    assert Bayes(Mixture([*tasks, Task(3, 2)])).predict(x, x @ pool[70], query) == pytest.approx(
        query @ pool[70], abs=1e-6
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Bayes(SparseTask(4, 2, 3)), "Gaussian prior"),
        (lambda: Bayes(Mixture([Task(2, 5), Task(2, 5, covariance=2)])), "share the law of x"),
        (lambda: Mixture([Task(2, 5), Task(3, 5)]), "one d"),
        (lambda: Mixture([Task(2, 5), SparseTask(2, 1, 5)]), "label noise"),
        (lambda: Mixture([Task(2, 5)], [1, 2]), "one for each task"),
        (lambda: Mixture([Task(2, 5)], [0]), "all be 0"),
        (lambda: LinearStack([Layer(np.eye(2)), Layer(np.eye(3))]), "one size"),
        (lambda: Task(2, 5, features="laplace"), "features must be one of"),
        (lambda: Task(2, 5, query_covariance=[[1, 2], [2, 1]]), "negative eigenvalue"),
        (lambda: as_predictor(Ridge), r"as in Ridge\("),
    ],
)
def test_bad_descriptions(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.slow
def test_float32_and_tensors():
    torch = pytest.importorskip("torch")
    U = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0].astype(np.float32)
    for last in (1, 0):
        made = U @ np.diag(np.float32([5, 4, 3, 2, last, last])) @ U.T
        root = values.symmetric_root(Task(6, 9, covariance=torch.tensor(made, requires_grad=True)).covariance, 6)
        assert root @ root == pytest.approx(made, abs=1e-5)
        assert np.linalg.matrix_rank(root, 1e-10) == 4 + 2 * last
    assert Head(torch.tensor(0.25), torch.tensor(4), u=torch.ones(2)) == Head(0.25, 4, u=[1, 1])
    arrays = prompts(4, 2)
    assert OLS().predict(*map(torch.tensor, arrays)) == pytest.approx(OLS().predict(*arrays))


def test_a_subclass_is_ours_only_if_it_changes_nothing():
    class Named(Task):
        pass

    @dataclass(frozen=True)
    class Outliers(Task):
        share: float = 0.1

    class Shrunk(Ridge):
        def fit(self, x, y):
            return super().fit(x, y) / 2

    assert [built_in_kind(x) for x in (Named(2, 3), Outliers(2, 3), Shrunk(1))] == [Task, None, None]
    assert holds_own_code(Mixture([Task(2, 3), Outliers(2, 3)]))
    assert holds_own_code(as_predictor(lambda x, y, query: 0))
    assert not holds_own_code(Bayes(Mixture([Task(2, 3)])))
    assert record(Task(2, 3)) == {"type": "Task", "d": "2", "D": "3"}
    with pytest.raises(Unsupported):
        Bayes(Outliers(2, 3))
