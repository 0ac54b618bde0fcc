"""Polynomials, against the formulas of the textbooks and against a quadrature that is exact for them."""

import itertools

import numpy as np
import pytest
import sympy as sp
from sympy import Trace

from theory import BadInput, Gaussian, Unsupported, expect
from theory.symbols import D, d
from theory.traces import as_scalars

A, H, P = (sp.MatrixSymbol(name, d, d) for name in "AHP")
W, m = sp.MatrixSymbol("W", D, D), sp.MatrixSymbol("m", d, 1)
x, Z, STANDARD = Gaussian("x", d, covariance=H), Gaussian("Z", (D, d), covariance=H), Gaussian("Z", (D, d))
S, z, w = Z.T * Z / D, Gaussian("z"), Gaussian("w")


@pytest.mark.parametrize(
    ("formula", "mean"),
    [
        (S * A * S, H * A * H + (H * A.T * H + Trace(A * H) * H) / D),
        (
            Z.T * W * Z * A * Z.T * W * Z,
            Trace(W) ** 2 * H * A * H + Trace(W**2) * (H * A.T * H + Trace(A * H) * H),
        ),
        (Trace((STANDARD.T * STANDARD) ** 3), d * D * (d**2 + 3 * d * D + D**2 + 3 * d + 3 * D + 4)),
        (S**-1, D / (D - d - 1) * H**-1),
        (x * x.T * A * x * x.T, H * (A + A.T) * H + Trace(A * H) * H),
        (Trace((u := Gaussian("x", d, covariance=H, mean=m)).T * A * u), Trace(A * H) + Trace(m.T * A * m)),
    ],
)
def test_reference_formulas(formula, mean):
    gap = expect(formula).expr - mean
    (difference,), _ = as_scalars([Trace(P * gap) if gap.is_Matrix else gap], [W], [H])
    assert sp.cancel(difference) == 0


@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (1, 2), (2, 2), (3, 2)])
@pytest.mark.parametrize("mean", ["none", "of a row", "whole"])
def test_every_shape_and_mean_against_a_quadrature(shape, mean):
    (rows, cols), rng = shape, np.random.default_rng(sum(shape))
    root, B, C, centre = (rng.integers(1, 5, size) for size in [(cols, cols), (cols, rows), (cols, cols), shape])
    root = np.triu(root)
    given = {"none": 0, "of a row": centre[0], "whole": sp.ImmutableMatrix(centre)}[mean]
    centre = {"none": 0, "of a row": centre[0], "whole": centre}[mean]
    G = Gaussian("G", shape, covariance=root.T @ root, mean=given)
    b, c = sp.ImmutableMatrix(B), sp.ImmutableMatrix(C)
    found = expect(G * b * G * c * G.T * Trace(G * b) + G * c * G.T * G * b).evaluate()
    rule = list(itertools.product(zip(*np.polynomial.hermite_e.hermegauss(3), strict=True), repeat=rows * cols))
    nodes, weights = np.moveaxis(np.array(rule), -1, 0)
    g = nodes.reshape(-1, *shape) @ root + centre
    values = g @ B @ g @ C @ g.mT * np.trace(g @ B, axis1=1, axis2=2)[:, None, None] + g @ C @ g.mT @ g @ B
    expected = np.average(values, axis=0, weights=weights.prod(axis=1))
    assert found == pytest.approx(expected.squeeze(), rel=1e-11)


def test_a_square_matrix_pairs_with_itself_and_with_its_transpose():
    G = Gaussian("G", (d, d))
    assert [expect(Trace(y)).expr for y in (G**2, G * G.T, G**4)] == [d, d**2, d * (d + 2)]
    assert expect(Trace(G) ** 2).expr == d


def test_what_is_held_fixed_stays_in_the_result():
    assert expect(z**2 * x.T * x, over=x).expr == z**2 * Trace(H)
    assert sp.expand(expect((z + w) ** 2, over=[w]).expr) == z**2 + 1
    assert expect(expect((z + w) ** 4, over=w)).expr == 12


def test_a_law_may_hold_other_gaussians():
    shifted, scaled = Gaussian("s", mean=z), Gaussian("t", covariance=z**2)
    assert [expect(y).expr for y in (shifted**4, shifted * z, scaled**4)] == [12, 1, 9]
    assert sp.expand(expect(shifted**2, over=shifted).expr) == z**2 + 1
    near = Gaussian("near", d, mean=A * x)
    assert expect(near * x.T).expr == A * H
    with pytest.raises(Unsupported, match="posterior"):
        expect(shifted * z, over=z)


def test_a_result_evaluates_differentiates_and_typesets():
    moment = expect(S**-1)
    found = moment.evaluate(H=[[2, 0], [0, 4]], D=[3, 6])
    assert (found[..., 1].tolist(), found[..., 0].mask.all()) == ([[1, 0], [0, 0.5]], True)
    assert r"\mathrm{for}\ D > d + 1" in sp.latex(moment)
    assert sp.diff(expect(x.T * A * x), A) == H


def test_bad_arguments_name_their_cause():
    with pytest.raises(BadInput, match="two different Gaussians are named 'z'"):
        expect(z * Gaussian("z", covariance=2))
    with pytest.raises(BadInput, match="over must be a Gaussian"):
        expect(z, over=A)
    with pytest.raises(BadInput, match="must be a vector of length"):
        Gaussian("x", 2, mean=[1, 2, 3])
    with pytest.raises(BadInput, match="may be negative"):
        Gaussian("t", covariance=z)
    with pytest.raises(BadInput, match="s >= 0"):
        expect(Gaussian("t", covariance=sp.Symbol("s")) ** 2).evaluate(s=-1)


@pytest.mark.parametrize(
    "formula",
    [
        lambda: Trace((Z.T * Z) ** 13),
        lambda: Trace((Z.T * Z) ** 1000),
        lambda: Trace(x.T * x) ** 1000,
        lambda: z**1000,
        lambda: (z + w + 1) ** 1000,
        lambda: Trace(Gaussian("G", (d, d)) ** 1000),
        lambda: Trace((S + A + H + P) ** 12),
    ],
)
def test_what_would_explode_is_refused(formula):
    with pytest.raises(Unsupported, match=r"limit|up to"):
        expect(formula())


def test_the_limit_on_the_degree_can_be_reached():
    assert expect(z**200).expr == sp.factorial2(199)
    assert expect(Trace((STANDARD.T * STANDARD) ** 6)).expr.subs(d, 1).equals(sp.prod(D + 2 * k for k in range(6)))
