"""Optima of estimators, and on every kind of task."""

import numpy as np
import pytest
import sympy as sp

from theory import (
    Attention,
    CustomTask,
    GradientDescent,
    Head,
    Lasso,
    Mixture,
    Ridge,
    SparseTask,
    Task,
    Unsupported,
    exact_loss,
    expand,
    optimize,
    single_head,
)
from theory.sparse import ridge_limit
from theory.symbols import D, c, d, v

s, n = sp.symbols("s n", positive=True, integer=True)
step, noise = sp.symbols("eta sigma", positive=True)
H, QUERY, PRIOR = [[2, 0.5], [0.5, 1]], [[1, -0.4], [-0.4, 3]], [[1, -0.25], [-0.25, 0.5]]
ALL = {"noise_std": 0.5, "covariance": H, "query_covariance": QUERY, "prior_covariance": PRIOR}
NOISY = {"noise_std": 0.5}


def test_one_step_and_its_best_size():
    task = SparseTask(d, s, n, noise_std=noise)
    wanted = (1 - step) ** 2 * s + step**2 * ((d + 1) * s + noise**2 * d) / n
    assert sp.simplify(exact_loss(GradientDescent(step, 1), task).expr - wanted) == 0
    assert (
        sp.simplify(wanted.diff(step).subs(step, optimize(GradientDescent(step, 1), task, exact=True).at["eta"])) == 0
    )


def test_the_best_penalty_minimises_the_limit():
    task = SparseTask(16, 4, 12, noise_std=0.5)
    best = optimize(Ridge(step), task).at["eta"]
    assert best == sp.Rational(1, 12)
    assert sp.simplify(ridge_limit(Ridge(step), task).diff(step).subs(step, best)) == 0


@pytest.mark.parametrize(
    ("model", "task", "exact"),
    [
        (single_head(v), Mixture([Task(2, 10), Task(2, 30, noise_std=1)]), False),
        (single_head(v), SparseTask(3, 2, 20, **NOISY), False),
        (Attention([Head(0.2, v)]), Mixture([Task(2, 10, **NOISY), Task(2, 30, query_covariance=2)]), True),
        (GradientDescent(v, 2), Mixture([Task(2, 10), Task(2, 20, covariance=2)]), True),
    ],
)
def test_an_optimum_beats_its_neighbours(model, task, exact):
    best = optimize(model, task, exact=exact)
    at = [model.subs(v=float(best.at["v"]) * k) for k in (0.999, 1, 1.001)]
    losses = [float(exact_loss(x, task) if exact else expand(x, task).expr) for x in at]
    assert losses[1] == min(losses) == pytest.approx(float(best.loss))
    assert exact or f"{exact_loss(best.model, task)}" in repr(best)


def test_ridge_on_tasks_of_two_sizes_minimises_the_limit():
    task = Mixture([Task(8, 10, noise_std=1), Task(8, 40, noise_std=1)])
    best = optimize(Ridge(v), task)
    assert 0.2 < best.at["v"] < 0.8
    assert abs(ridge_limit(Ridge(v), task).diff(v).subs(v, best.at["v"])) < 1e-12


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (Lasso(v), Task(2, 9)),
        (print, Task(2, 9)),
        (Ridge(v), Task(2, 9, **ALL)),
        (Ridge(v), Task(2, 9, **NOISY, covariance=H)),
        (single_head(v), Task(2, 9, features="uniform")),
        (single_head(v), CustomTask(print)),
    ],
)
def test_optimize_points_to_tune(model, task):
    with pytest.raises(Unsupported, match="tune"):
        optimize(model, task)


def test_a_valley_of_the_limit_stays_flat_so_that_the_coefficient_decides():
    x, A = np.random.default_rng(0).normal(size=(3, 6)), np.random.default_rng(1).normal(size=(3, 3)) / 20
    task, A = Task(3, D, covariance=x @ x.T / 6), Head(A, 1).A
    best = optimize(Attention([Head(A, v), Head(3 * A, c)]), task)
    at = {name: float(x) for name, x in best.at.items()}
    loss = expand(Attention([Head(A, v), Head(3 * A, c)]), task)
    left, centre, right = (loss.coefficient.subs({v: at["v"] + 3 * x, c: at["c"] - x}) for x in (-0.01, 0, 0.01))
    assert centre < min(left, right)


def test_a_negative_coefficient_has_an_optimum():
    task = Task(2, D, covariance=np.diag([2, 0.5]))
    best, loss = optimize(single_head(v), task, digits=6), expand(single_head(v), task)
    left, centre, right = (loss.coefficient.subs(v, best.at["v"] + x) for x in (-0.01, 0, 0.01))
    assert centre < min(left, right)
