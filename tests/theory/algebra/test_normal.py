"""The normal form proves true identities, no false ones, and keeps every value."""

import random

import pytest
import sympy as sp
from sympy import Determinant, Trace

from theory.symbols import d
from theory.traces import as_scalars, evaluated

A, B, H, Q = (sp.MatrixSymbol(name, d, d) for name in "ABHQ")
b, u = (sp.MatrixSymbol(name, d, 1) for name in "bu")
EYE, HALF, R = sp.Identity(d), sp.S.Half, sp.Rational
N = sp.Symbol("N", positive=True)
GAMMA = (1 + 1 / N) * H + Trace(H) / N * EYE


def proved(left, right):
    (difference,), _ = as_scalars([left - right], [H])
    return sp.cancel(difference) == 0


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (Determinant(EYE - 2 * A * A.T), Determinant(EYE - 2 * A.T * A)),
        (Determinant(EYE + A * B), Determinant(EYE + A.T * B.T)),
        (Determinant(EYE + b * u.T), 1 + Trace(b.T * u)),
        (Determinant(EYE - A - A.T + A.T * A), Determinant(EYE - A) ** 2),
        (Determinant(H**-1 - A.T * A) * Determinant(H), Determinant(EYE - H**HALF * A.T * A * H**HALF)),
        (Trace(A * (EYE - A.T * A) ** -1 * A.T * B), Trace((EYE - A * A.T) ** -1 * B) - Trace(B)),
        (Trace((H**-1 - A) ** -1), Trace(H**HALF * (EYE - H**HALF * A * H**HALF) ** -1 * H**HALF)),
        (Trace((H + EYE) ** -1 * (H + 2 * EYE) ** -1 * A), Trace(((H + EYE) ** -1 - (H + 2 * EYE) ** -1) * A)),
        (Trace(sp.MatMul(H**HALF, GAMMA**-1, H**HALF)), Trace((H**-1 * GAMMA) ** -1)),
        (Trace(b * u.T * A * b * b.T), Trace(b.T * b) * Trace(b.T * A.T * u)),
        (Trace(A**-1 * (EYE + N * A) ** -2), Trace(A**-1 - N * (EYE + N * A) ** -1 - N * (EYE + N * A) ** -2)),
        (Trace(A**2 * (EYE + sp.exp(N) * A) ** -1) * sp.exp(N), Trace(A - A * (EYE + sp.exp(N) * A) ** -1)),
    ],
)
def test_identities_are_proved(left, right):
    assert proved(left, right)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (Trace(A * A), Trace(A.T * A)),
        (Trace(A * B * Q), Trace(B * A * Q)),
        (Trace(b.T * A * u), Trace(u.T * A * b)),
        (Determinant(-A), -Determinant(A)),
        (Trace((A**2 - 2 * EYE) ** -1 * (A - sp.sqrt(2) * EYE) ** -1), Trace((A**2 - 2 * EYE) ** -1)),
        (Trace(sp.MatPow(H**2, HALF)), Trace(H)),
        (Trace(B * (EYE - A.T * A) ** -1), Trace(B * (EYE - A * A.T) ** -1)),
    ],
)
def test_what_is_false_is_not_proved(left, right):
    assert not proved(left, right)


def _random_matrix(rng, depth):
    if depth == 0:
        return rng.choice([A, A.T, B, H, H**HALF, H**-1, EYE, b * u.T, GAMMA])
    x, y = _random_matrix(rng, depth - 1), _random_matrix(rng, rng.randrange(depth))
    shifted = sp.MatAdd(rng.choice([N * EYE, EYE, H**-1]), sp.MatMul(rng.choice([-2, 3]), x))
    choices = [sp.MatMul(x, y), sp.MatAdd(x, y), sp.Transpose(x), sp.MatMul(Trace(x), y)]
    return rng.choice([*choices, sp.MatMul(sp.Inverse(shifted), y), sp.MatMul(x, sp.Inverse(shifted))])


def _check_normal_form(seed):
    rng = random.Random(seed)
    matrix = _random_matrix(rng, 2)
    formula = rng.choice([Trace(matrix), Trace(sp.MatMul(b.T, matrix, u)), Determinant(sp.MatAdd(EYE, matrix))])
    (form,), meanings = as_scalars([formula], [H])
    size = rng.choice([1, 2, 3])

    def entries(cols):
        return sp.Matrix(size, cols, lambda *_: R(rng.randint(-99, 99), 101))

    root = 3 * sp.eye(size) + (shift := entries(size) / 2) + shift.T
    point = {A: entries(size), B: entries(size), H: root**2, b: entries(1), u: entries(1), d: size, N: R(7, 3)}
    numbers = {symbol: evaluated(x, point) for symbol, x in meanings.items()}
    assert evaluated(form.xreplace(numbers), point) == evaluated(formula, point), formula


@pytest.mark.parametrize("seed", range(25))
def test_the_normal_form_keeps_the_value(seed):
    _check_normal_form(seed)
