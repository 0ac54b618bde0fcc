"""Losses that a sample cannot show, and rounding that is no signal."""

import numpy as np
import pytest
import sympy as sp

from montecarlo import simulate, sweep, tune
from theory import OLS, BadInput, Bayes, CustomTask, Mixture, Ridge, Task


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
