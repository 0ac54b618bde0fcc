"""Derivatives of trace formulas, against those of the same formula in explicit entries."""

import pytest
import sympy as sp

from theory import Attention, Head, Task, Unsupported, exact_loss, expand
from theory.symbols import D, d, v
from theory.traces import evaluated

A, H, b = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("H", d, d), sp.MatrixSymbol("b", d, 1)
POINT = {A: sp.Matrix([[2, 1], [-1, 3]]) / 20, H: sp.Matrix([[2, 1], [1, 1]]), b: sp.Matrix([1, -2]) / 7, v: 2, D: 9}
LOSSES = {
    "linear": lambda: exact_loss(Attention([Head(A, v, b=b)], activation="linear"), Task(d, D, covariance=H)),
    "softmax": lambda: expand(Attention([Head(A / v, v)]), Task(d, D)),
    "inverse": lambda: exact_loss(Attention([Head(A**-2, v)], activation="linear"), Task(d, D)),
}


@pytest.mark.parametrize(
    ("name", "x"), [("linear", A), ("linear", b), ("linear", H), ("softmax", A), ("softmax", v), ("inverse", A)]
)
def test_a_derivative_is_the_slope_in_any_direction(name, x):
    loss, step = LOSSES[name](), sp.Rational(1, 10**6)
    direction = {A: sp.Matrix([[1, 2], [5, -3]]) / 9, b: sp.Matrix([3, 1]), H: sp.Matrix([[1, 2], [2, 5]]), v: 1}[x]
    low, high = (evaluated(loss.expr, POINT | {x: POINT[x] + side * step * direction}) for side in (-1, 1))
    found = evaluated(sp.diff(loss, x), POINT | {d: 2})
    slope = (found.T * direction).trace() if x.is_Matrix else found
    assert float(slope) == pytest.approx(float(((high - low) / (2 * step)).evalf(30)), rel=1e-8)


def test_repeated_derivatives_and_those_of_the_coefficient():
    loss = expand(Attention([Head(A, v)], activation="linear"), Task(d, D))
    assert sp.expand(evaluated(sp.diff(loss, v, 2), POINT) - evaluated(loss.expr, {A: POINT[A], D: 9}).diff(v, 2)) == 0
    assert evaluated(loss.derivative(A), POINT) == 12 * POINT[A]
    assert evaluated(loss.simplify(), POINT) == evaluated(loss.expr, POINT)


def test_derivatives_that_do_not_exist_are_refused():
    loss = LOSSES["inverse"]()
    for symbols, cause in (([d], "size of the matrices"), ([A, v], "last one"), ([A, 2], "last one")):
        with pytest.raises(Unsupported, match=cause):
            sp.diff(loss, *symbols)
