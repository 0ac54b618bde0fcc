"""Numbers from formulas, against mpmath at a higher precision."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import special

from theory import OLS, Attention, Gaussian, Head, Task, exact_loss, expand, expect, single_head
from theory.algebra.evaluation import evaluate, holds, precise
from theory.symbols import D, d, v
from theory.traces import evaluated

THIRD = {v: sp.Rational(1, 3)}


@pytest.mark.parametrize(
    "formula",
    [
        sp.erf(v) * sp.gamma(v) + sp.atan(v) / sp.cosh(v),
        (1 + v / 10**40) ** (10**40 * v),
        sp.exp(v / 10**300) - 1,
        (-v) ** (9 * v) + sp.floor(3 * v) + sp.Abs(v - 1),
        sp.Max(v, v**2) + sp.binomial(5 + v, 2 * v) + sp.factorial(v),
        sp.Piecewise((1, sp.Eq(3 * v, 1)), (2, True)) * sp.pi,
    ],
    ids=str,
)
def test_every_digit_is_right(formula):
    with mpmath.workdps(400):
        expected = sp.lambdify(v, formula.replace(sp.floor, lambda _: 1), "mpmath")(mpmath.mpf(1) / 3).real
        assert abs(mpmath.mpf(precise(formula, THIRD, 50)) / expected - 1) < 1e-49


def test_zeros_poles_and_what_is_not_real():
    zero = sp.sqrt(v + 1) * sp.sqrt(v + 2) - sp.sqrt(v**2 + 3 * v + 2)
    assert [precise(x, THIRD, 15) for x in (zero, 1 / zero, sp.sqrt(-v), sp.log(3 * v - 1))] == [0, None, None, None]
    assert [holds(x, THIRD) for x in (zero > 0, zero >= 0, sp.Ne(zero, 0), zero > -(v**200))] == [
        False,
        True,
        False,
        True,
    ]


def test_an_integral_has_its_digits_wherever_its_mass_lies():
    z = Gaussian("z")
    with mpmath.workdps(50):
        assert abs(expect(sp.cos(v * z)).evaluate(v=3, digits=40) / mpmath.exp(-4.5) - 1) < 1e-39
    assert float(expect(sp.Piecewise((1, z > 30), (0, True)))) == pytest.approx(special.ndtr(-30), rel=1e-12, abs=0)


def test_many_points_take_little_more_memory_than_their_values():
    loss, grid = expand(single_head(v), Task(d, D)), np.linspace(-5, 5, 1000)
    tracemalloc.start()
    found = loss.evaluate(v=grid, d=np.arange(1, 1001)[:, None] % 7 + 1, D=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * found.data.nbytes
    assert (found[-1] == loss.evaluate(v=grid, d=7, D=100)).all()
    assert (found.mask == (grid**2 < 2)).all()


def test_cases_are_told_apart_in_floats_too(monkeypatch):
    asked = Mock(wraps=precise)
    monkeypatch.setattr("theory.algebra.evaluation.precise", asked)
    found = exact_loss(OLS(), Task(d, D, noise_std=v)).evaluate(d=5, D=np.arange(1, 1000), v=2)
    expected = [5 - n / 5 + 4 * n / (4 - n) if n < 4 else 4 + 20 / (n - 6) for n in range(1, 1000) if abs(n - 5) > 1]
    assert found.compressed() == pytest.approx(expected, rel=1e-12)
    assert asked.call_count < 10  # of 999 points, where D is near d


def test_a_case_that_rounding_would_decide_is_worked_out_exactly():
    step = sp.Piecewise((1, v > sp.Rational(1, 3) - sp.Rational(1, 10**30)), (2, True))
    assert evaluate(step, sp.true, {"v": [0.3, 1 / 3, 0.4]}).tolist() == [2, 1, 1]
    kinks = abs(v) + sp.Max(v, 1, 2 * v) + sp.sign(v) + sp.Heaviside(v)
    assert evaluate(kinks, sp.true, {"v": [-2, 0, 0.25, 3]}).tolist() == [2, 1.5, 3.25, 11]


def test_the_precision_of_mpmath_is_neither_used_nor_changed():
    A = sp.MatrixSymbol("A", 2, 2)

    def digits(k):
        root = evaluated(sp.Trace(sp.MatPow(A, sp.S.Half)), {A: [[k, 1], [1, 2]]})
        return root, precise(root * sp.exp(v), THIRD, 10 * k), mpmath.mp.dps

    expected = [(*digits(k)[:2], 5) for k in range(2, 6)]
    with mpmath.workdps(5), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(digits, range(2, 6))) == expected


def test_losses_with_matrix_symbols_evaluate_and_compile():
    A, H = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("H", d, d)
    point = {A: np.array([[0.2, 0.1], [0, 0.1]]), H: np.array([[1, 0.5], [0.5, 1]]), d: 2, D: 9}
    task = Task(d, D, covariance=H)
    for loss in (exact_loss(Attention([Head(A, 3)], activation="linear"), task), expand(Attention([Head(A, 3)]), task)):
        assert sp.lambdify(list(point), loss)(*point.values()) == pytest.approx(loss.evaluate(point))
