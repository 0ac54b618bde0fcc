"""Matrices of floats are worked in long decimals. Exact fractions are the reference."""

import mpmath
import numpy as np
import pytest
import sympy as sp

from theory import Attention, BadInput, Head, Task, Unsupported, exact_loss, expand, single_head, two_head
from theory.algebra.evaluation import evaluate
from theory.models import abstract, values
from theory.symbols import D, c, v
from theory.traces import evaluated

A, B, H = (sp.MatrixSymbol(name, 3, 3) for name in "ABH")
b, u, mean = (sp.MatrixSymbol(name, 3, 1) for name in ("b", "u", "mean"))


def random_covariance(d, seed=0):
    x = np.random.default_rng(seed).normal(size=(d, 2 * d))
    return x @ x.T / (2 * d)


def random_matrix(rows, cols, seed=1):
    return values.rectangle("A", np.random.default_rng(seed).normal(size=(rows, cols)) / 20)


COVARIANCE = values.covariance("H", random_covariance(3))
FLOATS = {"A": random_matrix(3, 3), "B": random_matrix(3, 3, 2), "H": COVARIANCE}
FLOATS |= {name: random_matrix(3, 1, seed) for seed, name in enumerate(("b", "u", "mean"), 3)}


def agree(x, y, digits=57):
    with mpmath.workdps(80):  # SymPy rounds an mpf to mpmath's working precision as it reads it
        return abs(sp.N(x, 80) - sp.N(y, 80)) < abs(sp.N(y, 80)) / 10**digits


@pytest.mark.parametrize(
    ("heads", "activation", "prior", "order"),
    [
        ([Head(A, 3), Head(B, -2)], "softmax", {}, 1),
        ([Head(A, 3)], "softmax", {}, 2),
        ([Head(A, 3, u=u)], "softmax", {"prior_mean": mean}, 1),
        ([Head(A, 3, b=b, u=u)], "linear", {"prior_mean": mean}, 1),
    ],
)
def test_the_digits_shown_are_those_of_exact_arithmetic(heads, activation, prior, order):
    general = expand(Attention(heads, activation=activation), Task(3, 7, covariance=H, **prior), order)
    given = {x.name: FLOATS[x.name] for x in general.free_symbols}
    exact, rounded = abstract.replaced(general.expr, given), general.subs(given).expr
    assert (exact.has(sp.Float), rounded.is_Float) == (False, True)
    assert agree(rounded, exact)
    assert agree(general.evaluate(given, digits=45), exact, 44)


def test_a_symbol_beside_floats_gives_the_same_loss_and_the_sharp_condition():
    loss = expand(single_head(v), Task(3, 7, covariance=COVARIANCE))
    assert agree(loss.expr.subs(v, 5), loss.subs(v=5).expr, 55)
    edge = 2**0.5 * np.linalg.eigvalsh(random_covariance(3))[-1]
    assert loss.evaluate(v=edge * np.array([1 - 1e-9, 1 + 1e-9, -2])).mask.tolist() == [True, False, False]
    assert loss.subs(v=edge * (1 + 1e-9)).coefficient > 0
    assert "there is no 1/D coefficient" in repr(loss.subs(v=edge * (1 - 1e-9)))


def test_what_cancels_exactly_is_exactly_zero_and_what_nearly_does_is_not():
    task, rest = Task(3, D, covariance=COVARIANCE), COVARIANCE.inv() / 30 - FLOATS["A"]
    assert expand(Attention([Head(FLOATS["A"], 30), Head(rest, 30)]), task).limit is sp.S.Zero
    scale = 1 + sp.Rational(1, 10**20)
    off = expand(Attention([Head(FLOATS["A"], 30 * scale), Head(rest, 30 * scale)]), task).limit
    assert agree(off, COVARIANCE.trace() / 3 / 10**40)


def test_a_limit_holds_only_the_symbols_that_matter():
    model = Attention([Head(1 / (v + 1), v), Head(2 / (v + 1), sp.S.Half)])
    task = Task(3, D, covariance=COVARIANCE)
    assert agree(expand(model, task, 0).limit, expand(two_head(c, v), task, 0).limit)


def test_digits_that_decimals_cancel_away_are_refused():
    formula = sp.Float(sp.pi, 60) - v
    near = sp.Rational(str(sp.pi.evalf(30)))
    assert evaluate(formula, sp.true, {"v": near}) == pytest.approx(float(sp.N(sp.pi - near, 20)), rel=1e-12, abs=0)
    assert isinstance(evaluate(formula, sp.true, {"v": 3}, 50), mpmath.mpf)
    with pytest.raises(BadInput, match="decimals cancel"):
        evaluate(formula, sp.true, {"v": near}, 50)


def test_the_largest_matrices_against_numpy():
    covariance, matrix = random_covariance(32), values.floats(random_matrix(32, 32))
    layer = Attention([Head(matrix, 1)], activation="linear")
    miss, inner = covariance @ matrix - np.eye(32), matrix.T @ covariance @ matrix @ covariance
    variance = np.trace(covariance) * np.trace(inner) + np.trace(
        covariance @ matrix @ covariance @ matrix.T @ covariance
    )
    expected = (np.trace(miss @ covariance @ miss.T) + variance / 40) / 32
    assert float(exact_loss(layer, Task(32, 40, covariance=covariance))) == pytest.approx(expected, rel=1e-12)


def symbols(d):
    return sp.Matrix(d, d, sp.symbols(f"a:{d * d}", real=True))


def test_a_matrix_of_nine_symbols():
    loss = expand(Attention([Head(symbols(3), 3)]), Task(3, 7))
    point = dict(zip(symbols(3), (sp.Rational(k * k % 7 - 2, 20) for k in range(9)), strict=True))
    assert agree(loss.expr.xreplace(point), loss.subs(point).expr)


@pytest.mark.parametrize(
    ("model", "task", "limit"),
    [
        (Attention([Head(symbols(4), 3)]), Task(4, D), "too long to write out"),
        (single_head(v), Task(6, D, covariance=random_covariance(6)), "full 6×6 matrix"),
        (
            Attention([Head(symbols(24), 1)], activation="linear"),
            Task(24, D, covariance=sp.ones(24) + sp.eye(24)),
            "many",
        ),
    ],
)
def test_refusals_name_the_limit_and_the_way_round(model, task, limit):
    with pytest.raises(Unsupported, match=f"{limit}.*simulate"):
        expand(model, task)


def test_a_tiny_value_is_not_taken_for_a_cancelled_one():
    matrix, symbol = random_covariance(12) * 1e-3, sp.MatrixSymbol("M", 12, 12)
    found = evaluated(sp.Determinant(symbol) ** 6, {symbol: matrix})
    assert float(found) == pytest.approx(np.linalg.det(matrix) ** 6, rel=1e-9, abs=0)
