"""Matrices as symbols. Each formula is compared with the same question asked of explicit matrices."""

import pytest
import sympy as sp
from sympy import Determinant, Trace

from montecarlo import simulate
from theory import (
    OLS,
    Attention,
    Head,
    Layer,
    LinearStack,
    Mixture,
    SparseTask,
    Task,
    exact_loss,
    expand,
    single_head,
)
from theory.models.description import bind
from theory.symbols import D, d, v
from theory.traces import as_scalars, evaluated

A, B, H, Q = (sp.MatrixSymbol(name, d, d) for name in "ABHQ")
b, u, w = (sp.MatrixSymbol(name, d, 1) for name in "buw")
EYE, HALF, R = sp.Identity(d), sp.S.Half, sp.Rational
N, sigma = sp.symbols("N sigma", positive=True)
GAMMA = (1 + 1 / N) * H + Trace(H) / N * EYE
POINT = {
    "A": [[R(1, 9), R(1, 7)], [0, R(-1, 8)]],
    "B": [[1, HALF], [HALF, 3]],
    "H": [[2, 1], [1, 1]],
    "Q": [[1, 0], [0, HALF]],
    "b": [R(1, 10), R(-1, 20)],
    "u": [1, 3],
    "w": [1, -1],
    "d": 2,
    "v": 3,
    "sigma": HALF,
    "D": 10,
    "N": 7,
}


def linear(*heads):
    return Attention(heads, activation="linear")


def proved(left, right, symmetric=(H,)):
    (difference,), _ = as_scalars([left - right], symmetric)
    return sp.cancel(difference) == 0


def test_explicit_matrices_go_in_by_name():
    model, task = Attention([Head(A, v, b=b)]), Task(d, D, covariance=H, prior_mean=w)
    assert model.free_symbols == {A, b, v, d}
    assert bind(model, POINT) == Attention([Head(POINT["A"], 3, b=POINT["b"])])
    assert task.subs(H=POINT["H"], w=[1, -1]) == Task(2, D, covariance=POINT["H"], prior_mean=[1, -1])
    assert bind(single_head(v).whitened(H), POINT) == single_head(3).whitened(POINT["H"])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: Head(b, 1), "square"),
        (lambda: Head(A, 1, u=A), "column"),
        (lambda: Task(3, D, covariance=H), "size d"),
        (lambda: Task(d, D, covariance=-H), "semidefinite"),
        (lambda: Task(d, D, covariance=H).subs(H=[[1, 2], [0, 1]]), "symmetric"),
        (lambda: Head(A, 1).subs(A=[[1]], d=2), "must be 2×2"),
        (lambda: SparseTask(d, 1, 5, covariance=H), "diagonal"),
        (lambda: simulate(linear(Head(A, 1)).subs(d=2), Task(2, 5)), "symbols: A"),
        (lambda: exact_loss(Attention([Head(A, 1)]), Task(d, 5)), "needs numbers"),
        (lambda: exact_loss(OLS(), Task(d, D, covariance=H)), "matrix symbols"),
        (lambda: expand(linear(Head(A, 1)), Task(d, D, features="uniform")), "single entries"),
        (lambda: expand(linear(Head(A, 1)), Task(d, D, prior_mean=1)), "first axis"),
        (lambda: expand(Attention([Head(A, 1)]), Task(d, D)).evaluate(A=[[1, 0], [0, 0]], D=9), "do not hold"),
    ],
)
def test_refusals_name_their_cause(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()


@pytest.mark.parametrize(
    ("model", "task", "order"),
    [
        (linear(Head(A, v, b=b, u=u)), Task(d, D, covariance=H, query_covariance=Q, prior_covariance=B), 1),
        (linear(Head(A, 1)), Task(d, D, prior_mean=w, local_std=sigma), 1),
        (linear(Head(GAMMA**-1, 1 / Trace(H))), Mixture([Task(d, D, covariance=H), Task(d, D, noise_std=1)]), 1),
        (Attention([Head(A, v, b=b)]), Task(d, D, covariance=H), 0),
        (Attention([Head(A, v)]), Task(d, D), 2),
        (Attention([Head(A, v), Head(R(1, 20), 1)]), Task(d, D, covariance=H, query_covariance=Q, noise_std=1), 1),
        (Attention([Head(A, v)]).whitened(H), Task(d, D, covariance=H), 1),
        (Attention([Head(A, v, b=b, u=u)]), Task(d, D, prior_mean=w, prior_scale=0), 1),
        (Attention([Head(A, v)]), Task(d, D, covariance=w * w.T), 1),
        (Attention([Head(A, v)]).subs(d=2), Task(2, D, covariance=POINT["H"], prior_mean=1), 1),
        (LinearStack([Layer(A), Layer(HALF)]), Task(d, D, covariance=H, prior_mean=w, noise_std=sigma), 2),
    ],
)
def test_traces_agree_with_explicit_matrices(model, task, order):
    point = {x.name: POINT[x.name] for x in model.free_symbols | task.free_symbols}
    explicit = expand(bind(model, POINT), bind(task, POINT), order).evaluate()
    assert expand(model, task, order).evaluate(point) == pytest.approx(explicit, rel=1e-12)


def test_formulas_are_those_that_a_person_would_write():
    loss = expand(Attention([Head(A, v)]), Task(d, D))
    assert loss.limit == 1 - 2 * v * Trace(A) / d + v**2 * Trace(A.T * A) / d
    assert str(loss.conditions) == "lambda_min(I - 2*A.T*A) > 0"
    assert evaluated(loss.conditions, {A: [[R(7, 10), 0], [0, 0]]}) == sp.true
    assert evaluated(loss.conditions, {A: [[HALF, HALF], [0, 0]]}) == sp.false
    assert "H.T" not in str(exact_loss(linear(Head(A, 1)), Task(d, D, covariance=H)).expr)
    assert expand(single_head(v).whitened(H), Task(d, D, covariance=H)).limit == 0


def test_the_first_order_term_of_cui_et_al():
    def printed(twice_A):
        first, second = (EYE - 2 * A.T * A) ** -1, (EYE + A.T * A - twice_A) ** -1
        one = v**2 * EYE + 2 * v * A * first - v**2 * A * first * A.T
        two = 2 * v * A * second - 2 * v**2 * A * second * A.T
        return (sp.sqrt(Determinant(first)) * Trace(one) + sp.sqrt(Determinant(second)) * Trace(two)) / d

    derived = expand(Attention([Head(A, v)]), Task(d, D)).coefficient
    assert proved(derived, printed(A + A.T))
    assert proved(derived, printed(2 * A), [A])
    assert not proved(derived, printed(2 * A))


def test_the_error_of_zhang_et_al():
    def norm(matrix):
        return Trace(w.T * matrix * w)

    spread = norm(H) * H + H * w * w.T * H
    bias = norm(GAMMA**-2 * H**3) + 2 * Trace(H) * norm(GAMMA**-2 * H**2) + Trace(H) ** 2 * norm(GAMMA**-2 * H)
    derived = exact_loss(linear(Head(GAMMA**-1, 1)), Task(d, D, covariance=H, prior_mean=w, prior_scale=0)).expr
    assert proved(derived, Trace(spread * GAMMA**-2 * H) / D + bias / N**2)
    assert not proved(derived, Trace(spread * GAMMA**-2 * H) / D + bias / N)
