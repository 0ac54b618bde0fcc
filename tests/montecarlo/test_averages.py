"""`average` against known values, and against `expect`, with which it shares no mathematics."""

import math
import random
import tracemalloc

import numpy as np
import pytest
import sympy as sp

from montecarlo import average
from theory import BadInput, Gaussian, Unsupported, expect
from theory.models.nodes import member, operator_norm, total
from theory.symbols import D, d

A, H, K = (sp.MatrixSymbol(name, d, d) for name in "AHK")
W, m = sp.MatrixSymbol("W", D, D), sp.MatrixSymbol("m", d, 1)
t, i, j = sp.symbols("t i j", real=True)
n = sp.Symbol("n", positive=True, integer=True)
x, z, Z = Gaussian("x", d, covariance=H, mean=m), Gaussian("z"), Gaussian("Z", (D, d), covariance=H)
VALUES = {"A": [[0.5, -1], [0.25, 0.75]], "H": [[1, 0.5], [0.5, 0.75]], "K": [[0.5, -0.25], [-0.25, 1]]}
VALUES |= {"m": [0.5, -0.25], "W": [[1, 0, 2], [0.5, -1, 0], [0, 1, 1]], "t": 0.25, "n": 4}


def distance(found, truth):
    return np.max(np.abs(found.mean - np.array(truth, float)) / (found.stderr + 1e-12))


def random_formula(kind, rng):
    """Give a formula of a kind that `expect` covers, and the values of its symbols."""

    def pick(*options):
        return rng.choice(options)

    def law(*means):
        return {"covariance": pick(1, t, H, K, H + K, A * H * A.T), "mean": pick(0, *means)}

    def fixed():
        return pick(sp.Identity(d), A, A.T, H, K**-1, A * K)

    u = Gaussian("u", d, **law(m, A * m))
    w, Y = Gaussian("w", d, **law(m, u)), Gaussian("Y", (D, d), **law(m, u))
    s = Gaussian("s", covariance=pick(1, t), mean=pick(0, t, z))

    def form(*vectors):
        return sp.Trace(pick(*vectors).T * fixed() * pick(*vectors, m))

    if kind == "vectors":
        return pick(1, s, s**2, form(u, w)) * pick(u, w) * pick(u, w, m).T * fixed() * pick(fixed(), u, w * u.T), VALUES
    if kind == "matrices":
        first, second = (pick(Y, Z).T * pick(W, W.T, sp.Identity(D), sp.OneMatrix(D, D)) * pick(Y, Z) for _ in "12")
        return pick(first * fixed() * second, sp.Trace(first * fixed()) * second, Y * first * Y.T), VALUES
    if kind == "exponentials":
        return sp.exp(pick(form(u) / 40, sp.Trace(m.T * w), t * s - s**2)) * pick(1, s, u, u * w.T, form(u)), VALUES
    if kind == "functions":
        function = pick(sp.Abs, sp.sign, sp.Heaviside, lambda a: sp.Max(a, 0), lambda a: sp.Min(a, 0) ** 2)
        return function(sp.Trace(m.T * fixed() * w) + pick(0, t, s)) * pick(1, s, w, u * w.T), VALUES
    if kind == "lengths":
        v = Gaussian("v", D, covariance=pick(1, t))
        return sp.Trace(v.T * v) ** pick(-1, -2, sp.S.Half, -sp.S.Half) * pick(1, v * v.T), VALUES | {"D": 12, "W": 1}
    if kind == "inverses":
        V = Gaussian("V", (D, d), covariance=law()["covariance"])
        S = (V.T * V) ** -1
        return pick(S * fixed(), S * fixed() * S, sp.Trace(S * fixed()) * S), VALUES | {"D": 24, "W": 1}
    u_i, u_j, single = member(u, "i"), member(u, "j"), member(u, pick(1, 2, "n", "k", "q"))
    first = total(pick(u_i, u_i * form(u_i), member(s, "i") * u_i, sp.Abs(sp.Trace(m.T * u_i)) * u_i), i, n)
    pairs = total(total(sp.Trace(u_i.T * fixed() * u_j) * u_j, j, n), i, n)
    return first * pick(single, pairs, total(u_i, i, n), total(u_i * u_i.T, i, n) * single).T, VALUES


KINDS = ["vectors", "matrices", "exponentials", "functions", "lengths", "inverses", "sums"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_expect_agrees_on_random_formulas(kind, seed):
    formula, values = random_formula(kind, random.Random(seed))
    moment, values = expect(formula), {"d": 2, "D": 3} | values
    exact = moment.evaluate(**{x.name: values[x.name] for x in moment.free_symbols})
    found = average(formula, values, 40_000, seed)
    assert distance(found, exact) < 5
    assert distance(found, exact + 0.5 * np.abs(exact).max() + 10 * np.max(found.stderr)) > 5


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        (sp.Trace((Gaussian("v", (2, 1)).T * Gaussian("v", (2, 1)) + sp.Identity(1)) ** -1), 0.461455316),
        (operator_norm(Gaussian("v", 2)), math.sqrt(math.pi / 2)),
        (sp.Determinant(Z.T * Z), 3 * 2 * 0.5),
        ((Z.T * Z) ** sp.Rational(1, 3) * (Z.T * Z) ** sp.Rational(2, 3), 3 * np.array(VALUES["H"])),
        (sp.Piecewise((z, z > 0), (1, True)), 0.5 + 1 / math.sqrt(2 * math.pi)),
        (Gaussian("v", d).applyfunc(lambda a: t * a**2 + d), [[2.25], [2.25]]),
        (sp.Matrix([[z**2, x[1, 0]]]), [[1, -0.25]]),
        (total(i * member(z, "i"), i, n) * (member(z, "n") + member(z, 2) + member(z, "q") + member(z, 9)), 6),
        (total(member(z, "i"), i, n) * total(member(z, "i"), i, D), 3),
    ],
)
def test_formulas_beyond_expect(formula, truth):
    found = average(formula, VALUES | {"d": 2, "D": 3}, 50_000)
    assert found.reliable
    assert np.shape(found.mean) == np.shape(found.stderr) == np.shape(truth)
    assert distance(found, truth) < 4


@pytest.mark.parametrize("formula", [1 / z**2, sp.exp(z**2 / 2), sp.Max(z - 7, 0), (Z.T * Z) ** -1])
def test_a_mean_that_rare_draws_decide_is_unreliable(formula):
    assert not average(formula, VALUES | {"D": 3}).reliable


def test_the_seed_decides_and_memory_is_flat():
    assert average(z**2, seed=1).mean == average(z**2, seed=1).mean != average(z**2, seed=2).mean
    tracemalloc.start()
    average(z**2, draws=2 * 10**6)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 10**6


@pytest.mark.parametrize(
    ("formula", "values", "message"),
    [
        (x, {}, "give a value for H, d, m"),
        (x, VALUES | {"H": [[1, 2], [2, 1]]}, "positive semidefinite"),
        (x, VALUES | {"m": [1, 2, 3]}, "m must be 2×1"),
        (sp.log(z), {}, "not a real number"),
        ((Z * Z.T) ** -1, VALUES | {"D": 3}, "singular"),
        (z + Gaussian("z", mean=1), {}, "two different symbols"),
        (Z * Z.T, VALUES | {"D": 10**5}, "the limit"),
        (total(member(z, "i"), i, n) * member(z, "i") * member(z, "j"), {"n": 1}, "too few terms"),
    ],
)
def test_bad_input(formula, values, message):
    with pytest.raises(BadInput, match=message):
        average(formula, values)


def test_an_unknown_function_is_declined():
    with pytest.raises(Unsupported, match="cannot be evaluated"):
        average(sp.Function("f")(z))
