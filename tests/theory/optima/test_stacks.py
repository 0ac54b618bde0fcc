"""The best steps of descent and of stacks, against other ways to find them."""

import pytest
import sympy as sp
from scipy.optimize import differential_evolution

from theory import GradientDescent, Layer, LinearStack, Task, Unsupported, exact_loss, optimize
from theory.symbols import D, d

a, b, c, g = sp.symbols("a b c g")


def stack(*layers):
    return LinearStack([Layer(*x) if isinstance(x, tuple) else Layer(x) for x in layers])


def test_the_best_descent_has_the_roots_of_the_best_polynomial():
    """Over all cubics r with r(0) = 1 the loss is a parabola, whose least value no steps can beat."""
    model, task = stack(a, b, c), Task(10, 10)
    parabola, rest, names = sp.polys.polyfuncs.symmetrize(exact_loss(model, task).expr, a, b, c, formal=True)
    unknowns = [name for name, _ in names]
    least = parabola.xreplace(sp.solve([parabola.diff(x) for x in unknowns], unknowns))
    best = optimize(model, task, exact=True)
    assert rest == 0
    assert float(best.loss) == pytest.approx(float(least), rel=1e-13)
    assert len(best.equivalents) == 5


@pytest.mark.parametrize("bounds", [{}, {"g": (0, 0.1)}])
def test_the_best_gd_plus_plus_matches_another_global_search(bounds):
    model, task = stack((a, g), b), Task(10, 10)
    best, loss = (
        optimize(model, task, bounds=bounds, exact=True),
        sp.lambdify([[a, b, g]], exact_loss(model, task).expr),
    )
    box = [(-1, 2), (-1, 4), bounds.get("g", (-2, 2))]
    other = min(
        differential_evolution(loss, box, tol=1e-7, rng=k, vectorized=True, updating="deferred").fun for k in range(4)
    )
    assert float(best.loss) == pytest.approx(other, rel=1e-6)
    assert best.loss < optimize(stack(a, b), task, exact=True).loss


def test_the_best_two_steps_for_any_d_and_D():
    best, numeric = (optimize(stack(a, b), task, exact=True) for task in (Task(d, D), Task(5, 20)))
    point = {d: 5, D: 20}
    assert best.method == "closed form"
    assert sorted(float(x.subs(point)) for x in best.at.values()) == pytest.approx(
        sorted(map(float, numeric.at.values()))
    )
    assert float(best.loss.subs(point)) == pytest.approx(float(numeric.loss), rel=1e-13)
    hessian = sp.hessian(exact_loss(stack(a, b), Task(5, 20)).expr, [a, b]).subs(best.solution).subs(point)
    assert (best.hessian.subs(point) - hessian).evalf().norm() < 1e-12


@pytest.mark.parametrize(
    ("model", "task"),
    [(stack(a, b), Task(5, 20, noise_std=c)), (stack((a, g), b), Task(d, D)), (stack(a, b, c), Task(5, D))],
)
def test_other_layers_need_a_task_of_numbers(model, task):
    with pytest.raises(Unsupported, match=r"needs numbers for.*exact=False"):
        optimize(model, task, exact=True)


@pytest.mark.slow
def test_three_layers_of_gd_plus_plus_whose_terms_cancel():
    """The least loss is that which SciPy's differential evolution finds."""
    task = Task(5, 20)
    best = optimize(stack((a, g), (b, sp.Symbol("h")), c), task, exact=True, digits=8)
    assert float(best.loss) == pytest.approx(float(exact_loss(best.model, task)), rel=1e-7)
    assert float(best.loss) == pytest.approx(1.922621e-4, rel=1e-6)


@pytest.mark.parametrize("options", [{"local_std": 1}, {"features": "uniform"}])
def test_the_best_steps_on_any_task_with_a_formula(options):
    task = Task(5, 20, **options)
    best = optimize(stack(a, b), task)
    assert float(best.loss) == pytest.approx(float(exact_loss(best.model, task)))
    assert best.loss < optimize(stack(a, a), task).loss


def test_matrix_layers_are_searched_too():
    model, task = stack(sp.diag(a, b), sp.diag(b, a)), Task(2, 9, covariance=[[2, 0.5], [0.5, 1]])
    best, loss = optimize(model, task, exact=True), sp.lambdify([[a, b]], exact_loss(model, task).expr)
    other = differential_evolution(loss, [(-2, 2)] * 2, tol=1e-9, rng=0, vectorized=True, updating="deferred")
    assert float(best.loss) == pytest.approx(other.fun, rel=1e-7)


def test_for_large_D_every_step_is_one_over_the_variance():
    best = optimize(stack(a, b), Task(d, D, noise_std=1, covariance=2))
    assert (best.at, best.coefficient) == ({"a": sp.S.Half, "b": sp.S.Half}, d)


def test_a_flat_minimum_of_several_layers_is_not_called_unattained():
    best = optimize(stack(a, b), Task(3, 10, noise_std=1, prior_scale=0))
    assert (best.at, best.attained) == ({"a": 0, "b": 0}, True)


@pytest.mark.parametrize(("steps", "options"), [(5, {}), (3, {"noise_std": 0.5, "covariance": 100}), (40, {})])
def test_equal_predictors_get_equal_optima(steps, options):
    task = Task(5, 20, **options)
    layers, descent = (optimize(model, task) for model in (stack(*[a] * steps), GradientDescent(a, steps)))
    assert (layers.at, layers.loss) == (descent.at, descent.loss)
    for factor in (0.999, 1.001):
        assert float(exact_loss(GradientDescent(factor * descent.at[a], steps), task)) > descent.loss


def test_five_equal_steps_are_optimised_at_the_D_that_is_given():
    best = optimize(stack(*[a] * 5), Task(5, 20))
    assert (round(float(best.at[a]), 3), round(float(best.loss), 4)) == (0.663, 0.0216)
    assert optimize(stack(*[a] * 5), Task(5, 20), exact=False).at == {"a": 1}


def test_many_free_steps_whose_loss_is_below_rounding():
    steps, task = sp.symbols("s:6"), Task(5, 10**4)
    best = optimize(stack(*steps), task, digits=30)
    assert best.loss < 1e-18
    assert float(best.loss) == pytest.approx(float(exact_loss(best.model, task)), rel=1e-12, abs=0)
