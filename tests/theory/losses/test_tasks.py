"""The expansion and the exact loss on every option of a task, each against a route that shares no formula with it."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest
import sympy as sp

from montecarlo import simulate
from theory import (
    OLS,
    Attention,
    Bayes,
    CustomTask,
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
    exact_loss,
    examples_needed,
    expand,
    single_head,
)
from theory.losses.domain import task_domain
from theory.losses.estimators.ridge import best_penalty
from theory.losses.exact import closed_form, has_finite_loss
from theory.models.isotropy import as_floats, whiten
from theory.models.values import symmetric_root
from theory.sparse import ridge_limit
from theory.symbols import D, d, v

H, QUERY, PRIOR = [[2, 0.5], [0.5, 1]], [[1, -0.4], [-0.4, 3]], [[1, -0.25], [-0.25, 0.5]]
A, LINE = [[0.4, 0.1], [-0.2, 0.6]], [[1, 2], [2, 4]]
PLANE = np.eye(3) - 1 / 3  # a projector
SHIFT, SPREAD = [[2, 0.5, 0], [0.5, 1, 0.3], [0, 0.3, 0.5]], [[1, -0.3, 0], [-0.3, 0.4, 0], [0, 0, 0.1]]
ALL = {"noise_std": 0.5, "covariance": H, "query_covariance": QUERY, "prior_covariance": PRIOR}
FULL_HEADS = [Head(A, 0.8, b=[0.3, -0.2], u=[0.1, 0.4]), Head(0.2, -0.5, b=[0, 0.2])]


def linear(*heads):
    return Attention(heads, activation="linear")


@pytest.mark.parametrize(
    ("features", "loss"), [("gaussian", 2.074875), ("uniform", 1.91306783955), ("rademacher", 1.80519639925)]
)
def test_one_linear_layer_has_the_reference_loss(features, loss):
    task = Task(2, 10, **ALL | {"query_covariance": np.diag([1, 3])}, features=features)
    assert float(exact_loss(linear(Head(A, 1)), task)) == pytest.approx(loss, rel=1e-11)


def by_enumeration(model, task, nodes, chances):
    """The loss at D = 1, summed over rules that are exact for its polynomial."""
    normal = [-(3**0.5), 0, 3**0.5], [1 / 6, 2 / 3, 1 / 6]
    rules = [(nodes, chances)] * 4 + [normal] * 3
    z = np.array(list(itertools.product(*(rule[0] for rule in rules))))
    weights = np.prod(list(itertools.product(*(rule[1] for rule in rules))), axis=1)
    query = z[:, :2] @ symmetric_root(task.query_covariance, 2)
    x = z[:, 2:4] @ symmetric_root(task.covariance, 2)
    x = x if task.local_std is None else query + float(task.local_std) * x
    theta = np.array(task.prior_mean, float).T + z[:, 4:6] @ symmetric_root(task.prior_covariance, 2)
    y = (x * theta).sum(1) + float(task.noise_std) * z[:, 6]
    misses = model.predict(x[:, None], y[:, None], query) - (query * theta).sum(1)
    return weights @ misses**2 + float(task.noise_std) ** 2


@pytest.mark.parametrize(
    ("features", "local_std", "covariance"),
    [("uniform", 0.7, H), ("rademacher", 0.7, np.diag([2, 0.5])), ("rademacher", None, LINE)],
)
@pytest.mark.slow
def test_a_linear_layer_with_every_option_is_the_sum_over_all_prompts(features, local_std, covariance):
    nodes, chances = np.polynomial.legendre.leggauss(4)
    rule = (nodes * 3**0.5, chances / 2) if features == "uniform" else ([-1, 1], [0.5, 0.5])
    task = Task(2, 1, **ALL | {"covariance": covariance}, prior_mean=[0.5, -1], local_std=local_std, features=features)
    model = linear(*FULL_HEADS[: 1 if local_std else 2])
    assert float(exact_loss(model, task)) == pytest.approx(by_enumeration(model, task, *rule), rel=1e-11)


def test_scalars_with_a_symbolic_d_agree_with_matrices():
    task = Task(d, D, prior_mean=2, covariance=3, query_covariance=2, local_std=0.5, features="uniform")
    general = expand(linear(Head(0.5, 1)), task).expr
    spelt_out = replace(task, d=3, prior_mean=[2, 0, 0], covariance=3 * np.eye(3), query_covariance=2 * np.eye(3))
    assert sp.simplify(general.subs(d, 3) - expand(linear(Head(np.eye(3) / 2, 1)), spelt_out).expr) == 0


NOISY = {"noise_std": 0.5}
SHIFTED = {"query_covariance": SHIFT, "prior_covariance": SPREAD, "prior_mean": [1, 0, -0.5]}
LEANING = Task(3, 2, prior_mean=[0.5, 1, 0])
PAIRS = [
    (linear(FULL_HEADS[0]), Task(2, 30, **ALL, prior_mean=1, prior_scale=0.2, features="uniform")),
    (linear(Head(A, 1, u=[0.3, 0])), SparseTask(2, 1, 30, **NOISY, weights="sign", covariance=[1, 2])),
    (single_head(3), Task(3, 10, **NOISY, prior_covariance=SPREAD, prior_mean=1, query_covariance=2.5)),
    (single_head(2).whitened(H), Task(2, 9, covariance=H, query_covariance=0.3 * np.array(H), local_std=0.8)),
    (single_head(2), Task(3, 10, **NOISY, covariance=PLANE, prior_covariance=SPREAD)),
    (single_head(3), SparseTask(5, 2, 12, noise_std=1)),
    (single_head(3), Mixture([Task(2, 5), Task(2, 5, noise_std=1), Task(2, 20, covariance=2)], [1, 2, 3])),
    (OLS(), Task(2, 12, **ALL)),
    (OLS(), Task(2, 12, **ALL | {"covariance": LINE}, prior_mean=[1, 2])),
    (OLS(), Task(3, 2, **SHIFTED)),
    (OLS(), Task(3, 1, **SHIFTED, covariance=2 * PLANE)),
    (OLS(), Task(9, 2, **NOISY, covariance=2, query_covariance=np.diag(np.arange(9)))),
    (OLS(), SparseTask(4, 2, 10, **NOISY, covariance=[1, 0, 2, 3])),
    (GradientDescent(0.3, 1), Task(2, 8, **ALL, local_std=0.5, features="rademacher")),
    (GradientDescent(0.2, 3), Task(3, 12, **NOISY, covariance=2, query_covariance=SHIFT)),
    (GradientDescent(0.2, 3), Task(3, 12, **NOISY, covariance=2 * PLANE, query_covariance=3, prior_mean=[1, 0, 2])),
    (GradientDescent(0.2, 1, preprocess=True), Task(2, 40, **NOISY, covariance=np.diag([1, 0.5]), query_covariance=H)),
    (GradientDescent(0.3, 1, preprocess=True), Task(3, 40, prior_mean=1, prior_scale=0.4, query_covariance=2)),
    (Bayes(replace(LEANING, prior_scale=0)), Task(3, 4, **SHIFTED, **NOISY, features="uniform")),
    (Bayes(LEANING), Task(3, 2, **SHIFTED)),
    (Bayes(Task(2, 9, prior_covariance=PRIOR)), Task(2, 9, **NOISY)),
    (Bayes(LEANING), SparseTask(3, 1, 12, **NOISY)),
]


@pytest.mark.parametrize(("model", "task"), PAIRS, ids=range(len(PAIRS)))
def test_the_exact_loss_is_the_simulated_one(model, task):
    estimate = simulate(model, task, 40_000, method="plain", threads=1)
    assert estimate.stderr < 0.03 * estimate.mean
    assert abs(float(exact_loss(model, task)) - estimate.mean) < 4.5 * estimate.stderr


@pytest.mark.parametrize(
    "task",
    [
        Task(3, D, **NOISY, prior_covariance=SPREAD, query_covariance=0.5),
        Task(3, D, covariance=PLANE, query_covariance=2 * PLANE, local_std=0.5),
        SparseTask(3, 2, D, **NOISY),
        Mixture([Task(3, D), Task(3, 2 * D, **NOISY, covariance=0.5)], [1, 3]),
    ],
)
def test_the_coefficient_is_the_limit_of_quadrature(task):
    model = Attention([Head(0.15, 5)])
    loss = expand(model, task)
    excess = float(exact_loss(model, task.subs(D=10**6))) - float(loss.limit)
    assert excess * 10**6 == pytest.approx(float(loss.coefficient), rel=1e-3)


@pytest.mark.parametrize("changes", [{}, {"local_std": 0.5}, {"covariance": LINE}, {"query_covariance": LINE}])
def test_the_expansion_of_matrix_heads_under_a_shift_is_the_simulated_loss(changes):
    model = Attention([Head(np.array(A) / 10, 5, u=[0.5, -1])])
    task = Task(2, 100, **ALL | changes, prior_mean=[0.5, 0])
    loss, estimate = expand(model, task), simulate(model, task, 20_000, threads=1)
    remainder = 0.1 * abs(float(loss.coefficient)) / 100
    assert abs(estimate.mean - float(loss.expr)) < 4.5 * estimate.stderr + remainder


def test_a_change_of_coordinates_leaves_the_expansion_alone():
    """The first pair is whitened to scalars. A tiny u keeps the second one in matrices, singular ones."""
    M = sp.Matrix([[1, 2, 0], [0, 1, 1], [1, 0, 3]])
    P, inverse = sp.diag(1, 1, 0), M.inv()
    plain = expand(Attention([Head(v, 3)]), Task(2, D, query_covariance=2, prior_covariance=1))
    covariance = M * P * M.T
    task = Task(3, D, covariance=covariance, query_covariance=2 * covariance, prior_covariance=inverse.T * inverse)
    mixed = expand(Attention([Head(v * inverse.T * inverse, 3, u=inverse.T * sp.Matrix([0, 0, 1]))]), task)
    grid = np.linspace(-0.6, 0.6, 25)
    ours, theirs = mixed.evaluate(v=grid, D=10), plain.evaluate(v=grid, D=10)
    assert (ours.mask == theirs.mask).all()
    assert 0 < ours.mask.sum() < 25
    assert np.allclose(ours.compressed(), theirs.compressed())


def test_directions_without_variance_impose_no_condition():
    steep = Attention([Head(np.diag([0.25, 50]), 4)])
    assert expand(steep, Task(2, D, covariance=np.diag([1, 0]))).conditions == sp.true
    assert expand(steep, Task(2, D))._diverges
    rho = sp.Symbol("rho", real=True)
    loss = expand(single_head(4), Task(2, D, covariance=[[1, rho], [rho, 1]]))
    singular = expand(single_head(4), Task(2, D, covariance=np.ones((2, 2))))
    assert loss.evaluate(rho=1, D=10) == pytest.approx(singular.evaluate(D=10))
    assert loss.evaluate(rho=[1.1], D=10).mask.all()


def test_a_long_query_can_give_its_own_token_too_much_weight():
    """At A = 1/5 the examples allow a variance up to 12.5, and the own token one up to 25/9."""
    loss = expand(single_head(5), Task(2, D, query_covariance=v))
    assert list(loss.evaluate(v=[2.7, 2.8], D=10).mask) == [False, True]
    beyond = expand(single_head(5), Task(2, D, query_covariance=5))
    assert "own token" in beyond._missing
    assert not beyond._diverges
    excess = [float(exact_loss(single_head(5), Task(2, size, query_covariance=5))) * size for size in (10**4, 10**6)]
    assert excess[1] > 2 * excess[0]


def test_heads_that_cancel_on_the_examples_are_not_said_to_diverge():
    model = Attention([Head(np.diag([1, 2]), 1), Head(np.diag([1, 3]), -1)])
    assert not expand(model, Task(2, D, covariance=np.diag([1, 0])))._diverges


def test_a_mixture_of_sizes_has_a_formula_but_no_one_coefficient():
    tasks = [Task(2, 10), Task(2, 30, noise_std=1)]
    loss = expand(single_head(v), Mixture(tasks, [1, 3]))
    parts = [expand(single_head(v), task).evaluate(v=3) for task in tasks]
    assert loss.evaluate(v=3) == pytest.approx(parts[0] / 4 + 3 * parts[1] / 4)
    assert loss._unbiased
    assert loss.limit == sp.Rational(3, 4)
    assert "first-order term" in repr(loss)
    with pytest.raises(Unsupported, match="differ in D"):
        _ = loss.coefficient


def test_a_mixture_joins_conditions_and_infinite_parts():
    loss = expand(single_head(v), Mixture([Task(2, D), Task(2, D, covariance=2)]))
    assert list(loss.evaluate(v=[2, 3], D=10).mask) == [True, False]
    assert expand(single_head(1), Mixture([Task(2, D), Task(2, D, **NOISY)])).conditions == sp.false
    critical = Task(3, 3, **NOISY)
    assert closed_form(OLS(), Mixture([Task(3, 9, **NOISY, local_std=1), critical])) == sp.oo
    weighted = closed_form(OLS(), Mixture([Task(3, 9), critical], [1, v]))
    assert [weighted.subs(v, x) for x in (0, 1)] == [0, sp.oo]


def test_the_domain_of_every_kind_of_task():
    s, p = sp.symbols("s p")
    domain = task_domain(Mixture([SparseTask(4, s, 9), SparseTask(4, 1, 9, covariance=[1, 1, 1, v])], [p, 1]))
    points = [(2, 1, 0), (5, 1, 1), (2, -1, 1), (2, 1, -1)]
    assert [bool(domain.subs(dict(zip((s, p, v), x, strict=True)))) for x in points] == [True, False, False, False]
    assert task_domain(CustomTask(print)) == sp.true


@dataclass(frozen=True, repr=False)
class Clipped(Task):
    clip: float = 1.0


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (single_head(3), Task(2, 9, features="uniform")),
        (single_head(3), Clipped(2, 9)),
        (single_head(3), Mixture([Task(2, 9), CustomTask(print)])),
        (linear(Head(1, 1, b=[1, 0])), SparseTask(2, 1, 9)),
        (lambda x, y, query: y[:, 0], Task(2, 9)),
        (Lasso(0.1), Task(2, 9)),
        (OLS(), Task(2, 9, features="rademacher")),
        (OLS(), Task(2, 9, **NOISY, local_std=1)),
        (GradientDescent(0.1, 6), Task(3, 9, **SHIFTED)),
        (GradientDescent(0.1, 1, preprocess=True), Task(2, 9, prior_covariance=PRIOR)),
        (Bayes(Task(2, 9, **NOISY)), Task(2, 9)),
        (Bayes(Task(2, 9, prior_covariance=PRIOR)), Task(2, 1)),
    ],
)
def test_what_no_rule_claims_is_declined(model, task):
    for route in (expand, exact_loss):
        with pytest.raises(Unsupported, match="simulate"):
            route(model, task)
    assert whiten(model, task) is None


def test_only_the_usual_query_is_handed_to_the_reduced_kernel():
    others = [Task(3, 9, query_covariance=2), Task(3, 9, covariance=PLANE), SparseTask(3, 1, 9), Mixture([Task(3, 9)])]
    assert [whiten(single_head(3), task) for task in others] == [None] * 4
    assert as_floats(*whiten(single_head(3), Task(3, 9, prior_covariance=SPREAD))).signal == 1.5


def test_a_finite_loss_is_claimed_only_where_it_is_certain():
    critical = Task(3, 4, **NOISY)
    assert all(
        has_finite_loss(x, critical) for x in (single_head(1), Ridge(1), LinearStack([Layer(1, 1)]), Bayes(critical))
    )
    assert not any(has_finite_loss(x, critical) for x in (OLS(), Ridge(v), Lasso(0), Bayes(Task(3, 4)), print))
    assert not has_finite_loss(OLS(), Task(4, 3, **NOISY, covariance=np.diag([1, 1, 1, 0])))
    assert not has_finite_loss(Ridge(1), CustomTask(print))


def test_ridge_on_a_task_nears_its_limit():
    task = Task(30, 45, **NOISY, covariance=2, query_covariance=3, prior_mean=1, features="rademacher")
    estimate = simulate(Ridge(0.3), task, 1000, threads=1)
    assert estimate.mean == pytest.approx(float(ridge_limit(Ridge(0.3), task)), rel=0.05)


def test_the_best_penalty_beats_its_neighbours_on_the_same_prompts():
    task = Task(2, 4, noise_std=1, covariance=H, query_covariance=QUERY, local_std=1)
    best = best_penalty(task)
    losses = [simulate(Ridge(best * k), task, 40_000, method="plain", threads=1).mean for k in (0.75, 1, 1.33)]
    assert losses[1] == min(losses)


def test_examples_needed_on_a_mixture_of_sparse_tasks():
    model, task = single_head(8), Mixture([SparseTask(2, 1, D), SparseTask(2, 2, D, **NOISY)])
    needed, loss = examples_needed(model, task, 0.1), expand(model, task)
    errors = [abs(float(exact_loss(model, task.subs(D=n))) / loss.evaluate(D=n) - 1) for n in (needed - 1, needed)]
    assert errors[0] > 0.1 >= errors[1]
