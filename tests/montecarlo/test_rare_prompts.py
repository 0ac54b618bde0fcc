"""Losses that a sample cannot show, and rounding that is no signal."""

import numpy as np
import pytest
import sympy as sp
from scipy import special

from montecarlo import compare, simulate, sweep, tune, wishart
from theory import (
    OLS,
    BadInput,
    Bayes,
    CustomTask,
    GradientDescent,
    Layer,
    LinearStack,
    Mixture,
    Ridge,
    SparseTask,
    Task,
    exact_loss,
)


def pool(noise_std):
    return Mixture([Task(1, 2, prior_mean=a, prior_scale=0, noise_std=noise_std) for a in (-1, 1)])


@pytest.mark.parametrize(
    ("model", "task", "reliable"),
    [
        (OLS(), Task(2, 24, features="rademacher", noise_std=1e-4), False),  # 85% of it is on 1 prompt in 2²³
        (Ridge(1e-6), Task(2, 18, features="rademacher", noise_std=0.005), False),
        (OLS(), Task(2, 24, features="rademacher", noise_std=0.5), True),
        (Bayes(pool(1e-3)), pool(1e-3), False),
        (Bayes(pool(0.5)), pool(0.5), True),
    ],
)
def test_a_mean_that_rare_misses_can_decide_is_unreliable(model, task, reliable):
    assert simulate(model, task, 20_000).reliable == reliable


def test_collinear_features_stay_collinear_in_float32():
    def draw(rng, count):
        x = rng.normal(size=(count, 11, 2)) @ [[1, 0, 0.3], [0, 1, 0.7]]
        y = (x * rng.normal(size=(count, 1, 3))).sum(2) + 0.5 * rng.normal(size=(count, 11))
        x = x.astype(np.float32)
        return x[:, 1:], y[:, 1:], x[:, 0], y[:, 0]

    for model in (OLS(), Ridge(0), Bayes(Task(3, 10))):
        found = simulate(model, CustomTask(draw), 20_000)
        assert abs(found.mean - 0.25 * (1 + 2 / 7)) < 4 * found.stderr
    assert OLS().predict([[1, 0], [0, 2**-28]], [0, 2**-28], [0, 1]) == pytest.approx(1)  # small, but no rounding


def test_tuning_passes_over_a_mean_that_is_known_to_be_infinite():
    assert tune(Ridge(1), Task(4, 3, noise_std=1e-3), {"penalty": [0, 0.01]}, prompts=2000).at == {"penalty": 0.01}


def test_a_subclass_that_cannot_be_copied_says_so():
    class Halved(Ridge):
        def __init__(self, twice):
            super().__init__(twice / 2)

    with pytest.raises(BadInput, match="Halved cannot be made again"):
        sweep(Halved(1), Task(2, 5), {"penalty": [1, 2]}, prompts=1000)


@pytest.mark.parametrize(
    ("task", "loss"),
    [
        (Task(50, 100, noise_std=1, covariance=np.diag(np.exp(-np.arange(50.0)))), 99 / 49),
        (Task(3, 12, noise_std=1, covariance=np.diag([1e-60, 1, 1e-30])), 11 / 8),
        (Task(4, 12, noise_std=1, covariance=np.diag([1e-40, 0, 1, 1e-20])), 11 / 8),
    ],
)
def test_least_squares_loses_no_feature_for_being_small(task, loss):
    found = simulate(OLS(), task, 2000)
    assert abs(found.mean - loss) < 4.7 * found.stderr < 0.1


@pytest.mark.parametrize("penalty", [0, 1e-30, 1e-9])
@pytest.mark.parametrize("D", [2, 3, 7])
def test_a_fit_of_features_of_many_scales_against_exact_arithmetic(D, penalty):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(D, 4)) * [1e-20, 1, 1e-12, 1e-5], rng.normal(size=D)
    X, labels = (sp.Matrix(array).applyfunc(sp.Rational) for array in (x, y))
    ridge = D * sp.Rational(penalty or 1e-200)
    wanted = np.array((X.T * X + ridge * sp.eye(4)).solve(X.T * labels), float)[:, 0]
    assert Ridge(penalty).fit(x, y) == pytest.approx(wanted, rel=1e-6)


def ridge_on_one_example(penalty, noise):
    """At d = 2, ‖x‖² is exponential, and the loss is 1/2 + σ² + E[(σ²‖x‖² + penalty²/2)/(‖x‖² + penalty)²]."""
    inverse = np.exp(penalty / 2) * special.exp1(penalty / 2) / 2
    inverse_square = (1 / penalty - inverse) / 2
    return 0.5 + noise + noise * (inverse - penalty * inverse_square) + penalty**2 / 2 * inverse_square


@pytest.mark.parametrize(
    ("model", "task", "loss"),
    [
        (GradientDescent(0.7, 59), Task(1, 100, noise_std=0.3), 0.0909497),
        (GradientDescent(0.6, 45), Task(3, 60, noise_std=0.3), None),
        (GradientDescent(0.7, 59), Mixture([Task(1, 100), Task(1, 300, noise_std=0.1)]), None),
        (LinearStack([Layer(0.7)] * 30), SparseTask(2, 1, 50), None),
        (Ridge(1e-12), Task(2, 1, noise_std=0.05), 0.53593),
        (Ridge(1e-7), Task(2, 1, noise_std=0.05), ridge_on_one_example(1e-7, 0.0025)),
        (OLS(), Task(3, 5, noise_std=0.1), None),
        (OLS(), SparseTask(6, 2, 3, noise_std=1), None),
    ],
)
@pytest.mark.slow
def test_a_mean_that_hides_in_extreme_singular_values_is_found(model, task, loss):
    loss, found = loss or float(exact_loss(model, task)), simulate(model, task, 400_000, rtol=0.02)
    assert found.reliable
    assert abs(found.mean - loss) < 4.7 * found.stderr < 0.1 * loss
    plain = simulate(model, task, 10_000, method="plain")
    assert not plain.reliable or abs(plain.mean - loss) < 4.7 * plain.stderr


@pytest.mark.parametrize(("D", "d"), [(1, 1), (2, 4), (3, 3), (9, 3)])
def test_tilted_matrices_keep_the_moments_of_normal_ones(D, d):
    rng = np.random.default_rng(0)
    z, weights, _ = wishart.tilted(rng, rng.normal(size=(30_000, D, d)), D)
    gram = z.transpose(0, 2, 1) @ z
    for x, mean in [(1, 1), (gram[:, 0, 0], D), (np.square(gram).sum((1, 2)), D * d * (D + d + 1))]:
        assert abs(np.mean(weights * x) - mean) < 4.7 * np.std(weights * x) / np.sqrt(len(z))


@pytest.mark.slow
def test_a_run_to_a_tolerance_learns_that_rare_prompts_come_within_its_reach():
    model, task = GradientDescent(1, 1, preprocess=True), SparseTask(4, 4, 32, noise_std=0.4, weights="sign")
    found = simulate(model, task, 10**7, rtol=0.001)
    assert found.reliable
    assert found.prompts < 3 * 10**6
    assert abs(found.mean - float(exact_loss(model, task))) < 4.7 * found.stderr


def test_quantiles_ignore_the_prompts_that_were_tilted():
    tilted, plain = (simulate(Ridge(1e-12), Task(2, 1, noise_std=0.05), 40_000, method=x) for x in ("auto", "plain"))
    assert dict(tilted.quantiles)[0.9] == pytest.approx(dict(plain.quantiles)[0.9], rel=0.1)
    assert tilted.diverged < 0.001


def by_pinv(x, y, query):
    return ((np.linalg.pinv(x) @ y[:, :, None])[:, :, 0] * query).sum(axis=1)


@pytest.mark.parametrize("D", [4, 5, 6])
def test_a_function_whose_mean_is_infinite_gets_no_reliable_comparison(D):
    task = Task(5, D, noise_std=0.001)
    assert not compare(by_pinv, Ridge(1), task, 20_000).reliable
    assert compare(Ridge(0.5).predict, Ridge(1), task, 60_000).reliable


@pytest.mark.parametrize(("features", "reliable"), [("gaussian", False), ("rademacher", True)])
def test_a_function_that_fails_on_rare_prompts_has_no_known_mean(features, reliable):
    def fragile(x, y, query):
        return np.where(np.square(x).mean(axis=(1, 2)) < 5, 0 * y[:, 0], np.nan)

    assert simulate(fragile, Task(2, 10, features=features), 50_000).reliable == reliable


def student(freedom, beside=0.0):
    def draw(rng, count):
        x = np.ones((count, 1, 1))
        return (
            x,
            1e-3 * rng.standard_t(freedom, (count, 1)),
            x[:, 0] + beside * rng.normal(size=(count, 1)),
            0 * x[:, 0, 0],
        )

    return CustomTask(draw)


def test_each_side_of_a_comparison_is_checked_for_its_own_tail():
    def label(x, y, query):
        return y[:, 0]

    def other(x, y, query):
        return query[:, 0]

    assert compare(label, other, student(30, 1), 20_000).reliable
    assert "for the first predictor alone" in compare(label, other, student(2, 1), 20_000).note
    assert "for the second predictor alone" in compare(other, label, student(2, 1), 20_000).note
