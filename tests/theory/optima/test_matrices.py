"""The best matrices and vectors, and slopes in them, against the same question asked of explicit entries."""

import numpy as np
import pytest
import sympy as sp
from sympy import Trace

from theory import (
    Attention,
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
    slopes,
    symbols,
)
from theory.models.description import bind
from theory.symbols import D, d, v
from theory.traces import as_scalars, evaluated

A, B, H, Q = (sp.MatrixSymbol(name, d, d) for name in "ABHQ")
b, u, w = (sp.MatrixSymbol(name, d, 1) for name in "buw")
EYE, HALF = sp.Identity(d), sp.S.Half
N, sigma = sp.symbols("N sigma", positive=True)
GAMMA = (1 + 1 / N) * H + Trace(H) / N * EYE
POINT = {"B": [[1, HALF], [HALF, 3]], "H": [[2, 1], [1, 1]], "Q": [[1, 0], [0, HALF]], "w": [1, -1]}
POINT |= {"d": 2, "v": 3, "sigma": HALF, "D": 10, "N": 7}


def linear(*heads):
    return Attention(heads, activation="linear")


def proved(left, right):
    (difference,), _ = as_scalars([left - right], [H])
    return sp.cancel(difference) == 0


def test_the_best_matrix_of_zhang_et_al():
    best = optimize(linear(Head(A, 1)), Task(d, N, covariance=H, prior_covariance=1), exact=True)
    assert proved(Trace(B * best.at["A"]), Trace(B * GAMMA**-1))
    assert optimize(linear(Head(A, 1)), Task(d, D, covariance=H)).at["A"] == H**-1

    laws = [sp.diag(1, 2), sp.diag(3, HALF)]
    task = Mixture([Task(2, N, covariance=x, prior_covariance=1) for x in laws])
    found = optimize(linear(Head(A, 1)).subs(d=2), task, exact=True).at["A"]
    left = sum((((1 + 1 / N) * x + x.trace() / N * sp.eye(2)) * x**2 for x in laws), sp.zeros(2))
    assert (left * found - laws[0] ** 2 - laws[1] ** 2).applyfunc(sp.cancel).is_zero_matrix


@pytest.mark.parametrize(
    ("task", "exact"),
    [
        (Task(d, D, covariance=H, query_covariance=Q, prior_covariance=B, prior_mean=w, noise_std=sigma), True),
        (Task(d, D, covariance=H, prior_mean=w, noise_std=sigma), False),
        (Task(2, D, covariance=2, features="uniform"), True),
        pytest.param(
            Task(2, D, covariance=POINT["H"], prior_mean=1, features="rademacher"), True, marks=pytest.mark.slow
        ),
        (Mixture([Task(d, D, covariance=H), Task(d, 2 * D, covariance=3 * H)]), False),
        pytest.param(Mixture([Task(d, D, covariance=H), Task(d, D)]), True, marks=pytest.mark.slow),
        (Mixture([Task(2, 5, covariance=POINT["H"]), Task(2, 9, covariance=POINT["B"])], [1, 2]), True),
        pytest.param(Task(d, D, local_std=sigma), True, marks=pytest.mark.slow),
        (SparseTask(2, 1, D, covariance=[1, 2], noise_std=1), True),
    ],
)
def test_the_best_matrix_is_stationary_and_has_its_loss(task, exact):
    model = bind(linear(Head(A, v)), {"d": task.d})
    best, explicit = optimize(model, task, over="A", exact=exact), bind(task, POINT)
    assert repr(best)
    loss = float(exact_loss(bind(best.model, POINT), explicit))
    assert float(evaluated(best.loss, POINT)) == pytest.approx(loss, rel=1e-12)

    entries = sp.Matrix(2, 2, sp.symbols("a:4"))
    family, at = linear(Head(entries, 3)), dict(zip(entries, evaluated(best.at["A"], POINT), strict=True))
    goal = exact_loss(family, explicit).expr if exact else expand(family, explicit).limit
    assert [float(goal.diff(x).xreplace(at)) for x in entries] == pytest.approx([0] * 4, abs=1e-11)


def test_the_loss_at_the_best_matrix_is_reduced():
    layer, task = Attention([Head(A, 1)], activation="linear"), Task(d, D, covariance=H, prior_covariance=1)
    best, loss = optimize(layer, task, exact=True), exact_loss(layer, task)
    found = loss.subs(best.solution)
    assert evaluated(found, POINT) == evaluated(best.loss, POINT)
    assert len(str(found)) < len(str(loss.expr.subs(best.solution))) / 2


@pytest.mark.slow
def test_the_best_layer_of_ahn_et_al_has_no_other_blocks():
    task = Task(d, N, covariance=H, prior_covariance=1)
    for head in (Head(A, 1, u=u), Head(A, 1, b=b)):
        best = optimize(linear(head), task, exact=True)
        assert proved(Trace(B * best.at[A]), Trace(B * GAMMA**-1))
        assert all(x.is_ZeroMatrix for name, x in best.at.items() if name != "A")
    whole = slopes(linear(Head(A, 1, b=b, u=u)), task, {A: best.at[A], b: 0, u: 0}, exact=True)
    assert all(x.is_ZeroMatrix for x in whole.values())


def test_a_matrix_beside_a_scalar_in_other_units():
    best = optimize(Attention([Head(A, 1000 * v)]), Task(d, D))
    assert evaluated(best.at[A] * 1000 * best.at[v], {A: np.eye(2)}).applyfunc(sp.simplify) == sp.eye(2)


def test_a_vector_under_a_prior_mean():
    model, task = linear(Head(HALF, 1, u=u)), Task(d, D, covariance=H, prior_mean=w)
    best = optimize(model, task, exact=True)
    entries = sp.symbols("x y")
    explicit = optimize(linear(Head(HALF, 1, u=entries)), bind(task, POINT))
    assert list(evaluated(best.at[u], POINT)) == list(explicit.at.values())
    assert evaluated(best.loss, POINT) == explicit.loss


def test_a_matrix_beside_a_scalar():
    best = optimize(Attention([Head(A, v)]), Task(d, D))
    assert evaluated(best.equivalents[0][A] + best.at[A], {A: np.eye(2)}).is_zero_matrix
    assert best.at[v] == optimize(single_head(v), Task(d, D)).at[v]
    assert evaluated(best.at[A] * best.at[v], {A: np.eye(2)}) == sp.eye(2)
    step = optimize(linear(Head(v, 1)), Task(d, N, covariance=H, prior_covariance=1), exact=True).at[v]
    assert proved(step, Trace(H * H) / Trace(H * H * GAMMA))


@pytest.mark.slow
def test_matrices_without_a_closed_form_are_searched_entry_by_entry():
    first, second = (sp.MatrixSymbol(name, 2, 2) for name in "AB")
    task = Task(2, 8, covariance=POINT["H"], prior_covariance=sp.Matrix(POINT["H"]).inv())
    best = optimize(LinearStack([Layer(first), Layer(second)]), task)
    assert best.method == "multistart"
    assert float(exact_loss(best.model, task)) == pytest.approx(float(best.loss))
    steps = optimize(LinearStack([Layer(x) for x in sp.symbols("x y")]), Task(2, 8, prior_covariance=1))
    assert best.loss <= steps.loss * (1 + 1e-12)  # whitened steps are among the matrices


def test_a_large_full_covariance():
    x = np.random.default_rng(0).normal(size=(12, 24))
    covariance, model = x @ x.T / 24, linear(Head(sp.MatrixSymbol("A", 12, 12), 1))
    best = optimize(model, Task(12, 20, covariance=covariance, prior_covariance=1))
    wanted = np.linalg.inv(1.05 * covariance + np.trace(covariance) / 20 * np.eye(12))
    assert np.array(best.at["A"], float) == pytest.approx(wanted)
    assert max(len(str(x)) for x in (*best.at["A"], best.loss)) < 25  # no more digits than were asked for


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (linear(Head(A, 1)), Task(d, D, prior_mean=w, prior_scale=0)),
        (linear(Head(A, 1)), Mixture([Task(d, D, covariance=x) for x in (H, Q)])),
        (linear(Head(A, 1, b=b, u=u)), Task(d, 10, covariance=H)),
    ],
)
def test_what_has_no_one_closed_form_is_refused(model, task):
    with pytest.raises(Unsupported, match="not unique, or has no closed form"):
        optimize(model, task)


def test_slopes_of_a_deep_stack_at_multiples_of_the_inverse_covariance():
    x, y = sp.symbols("x y")
    model, task = LinearStack([Layer(A), Layer(B)]), Task(d, D, covariance=H, prior_covariance=H**-1)
    found = slopes(model, task, {A: x * H**-1, B: y * H**-1}, exact=True)
    scalar = exact_loss(LinearStack([Layer(x), Layer(y)]), Task(d, D, prior_covariance=1)).expr
    assert proved(Trace(found[A] * Q), scalar.diff(x) / d * Trace(H * Q))
    assert proved(Trace(found[B] * Q), scalar.diff(y) / d * Trace(H * Q))


def test_slopes_for_large_D_and_without_a_formula():
    task = Task(d, D)
    assert slopes(single_head(v), task, optimize(single_head(v), task).at) == {v: 0}
    assert slopes(single_head(v), Task(2, D), {v: 4})[v] == expand(single_head(v), Task(2, D)).derivative(v).subs(v, 4)
    assert slopes(linear(Head(A, 1)), task, {A: 1})[A].is_ZeroMatrix
    assert not slopes(linear(Head(A, 1)), task, {A: 1}, exact=True)[A].is_ZeroMatrix
    with pytest.raises(Unsupported, match="no formula"):
        slopes(single_head(v), Task(2, 10), {v: 3})


@pytest.mark.parametrize("heads", [[Head(A, v)], [Head(A * B, 1)], [Head(A, 1), Head(B, 2)]])
def test_symbols_that_stand_in_for_each_other(heads):
    task = Task(d, N, covariance=H, prior_covariance=1)
    best, plain = (optimize(linear(*x), task, exact=True) for x in (heads, [Head(A, 1)]))
    assert "a whole set" in best.note
    assert evaluated(best.loss, POINT) == evaluated(plain.loss, POINT)
    assert exact_loss(bind(best.model, POINT), bind(task, POINT)).expr == evaluated(plain.loss, POINT)


def test_a_formulas_symbols_of_any_size_take_the_tasks():
    G, W, X, y, x_q = sp.MatrixSymbol("G", d, d), sp.MatrixSymbol("W", D, D), symbols.X, symbols.y, symbols.x_q
    best = optimize(Model(x_q.T * G * X.T * y / D), Task(2, 9))
    assert (sp.Matrix(best.at[G]), best.loss) == (sp.eye(2) * 3 / 4, sp.Rational(1, 4))
    (slope,) = slopes(Model(x_q.T * X.T * W * y / D), Task(2, 3), {W: 0}).values()
    assert slope == -sp.eye(3) * 2 / 3
