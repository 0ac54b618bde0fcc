"""Each rule for what is no polynomial, against SciPy's quadrature or a formula by hand."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats
from sympy import Trace

from theory import BadInput, Gaussian, Unsupported, expect
from theory.symbols import D, d

a, s = sp.symbols("a s", real=True)
u = sp.Symbol("u", real=True)
A, H = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("H", d, d)
b, m = sp.MatrixSymbol("b", d, 1), sp.MatrixSymbol("m", d, 1)
z, w, x, y = Gaussian("z"), Gaussian("w"), Gaussian("x", d), Gaussian("y", d)
Z, LENGTH = Gaussian("Z", (D, d), covariance=H), Trace(x.T * x)
POINT = {"A": [[0.1, 0.08], [-0.03, -0.2]], "H": [[2, 0.5], [0.5, 1]], "b": [0.5, -1], "m": [0.3, 0.4]}


def at(moment, point):
    return moment.evaluate({str(x): point[str(x)] for x in moment.free_symbols if str(x) in point})


@pytest.mark.parametrize("mean", [0, 0.5])
@pytest.mark.parametrize(
    "function",
    [
        sp.exp(u**2 / 10 + u) * u**3,
        sp.Max(u, 0) ** 2 * u,
        sp.Max(u - 1, 0) * u,
        sp.Abs(u) ** 3,
        sp.sign(u) * u**2 + sp.Heaviside(u),
        sp.Max(u, 0) * sp.exp(u - u**2),
        sp.tanh(u) * u,
        sp.exp(-sp.Abs(u)),
        sp.log(1 + sp.exp(u)),
        1 / (1 + sp.exp(-u)) ** 2,
        sp.cos(u) / (1 + u**2),
        sp.erf(u) * sp.atan(u),
        sp.Piecewise((u, u > 1), (sp.sin(u) ** 2, True)),
    ],
    ids=str,
)
def test_a_function_of_one_number(function, mean):
    f, density = sp.lambdify(u, function, "scipy"), stats.norm(mean, 1.5).pdf
    expected = integrate.quad(lambda t: f(t) * density(t), -30, 30, points=[0, 1], epsabs=1e-11)[0]
    moment = expect(function.subs(u, Gaussian("z", covariance=s**2, mean=mean)))
    assert moment.evaluate(s=-1.5) == pytest.approx(expected, rel=1e-8, abs=1e-10)


def over_the_plane(f):
    """Average f(x) for x ~ N(m, H), on a grid that is split where bᵀx = 0."""
    nodes, weights = np.polynomial.legendre.leggauss(120)
    nodes, weights = np.r_[nodes - 1, nodes + 1] * 12, np.r_[weights, weights] * 12
    along = np.array(POINT["b"]) / np.linalg.norm(POINT["b"])
    points = (nodes[:, None, None] * along + nodes[:, None] * [along[1], -along[0]]).reshape(-1, 2)
    mass = np.outer(weights, weights).ravel() * stats.multivariate_normal(POINT["m"], POINT["H"]).pdf(points)
    return np.einsum("i,i...->...", mass, f(points, points @ POINT["b"], np.sum(points @ POINT["A"] * points, 1)))


v = Gaussian("v", d, covariance=H, mean=m)
LINEAR, SQUARE = Trace(b.T * v), Trace(v.T * A * v)


@pytest.mark.parametrize(
    ("formula", "function"),
    [
        (sp.exp(LINEAR) * SQUARE, lambda _, t, q: np.exp(t) * q),
        (sp.exp(SQUARE + LINEAR) * v, lambda x, t, q: (np.exp(q + t)[:, None] * x)[..., None]),
        (sp.Max(LINEAR, 0) * v * v.T, lambda x, t, _: np.einsum("i,ij,ik->ijk", np.maximum(t, 0), x, x)),
        (sp.sign(LINEAR) * SQUARE**2, lambda _, t, q: np.sign(t) * q**2),
        (sp.tanh(LINEAR) * SQUARE, lambda _, t, q: np.tanh(t) * q),
        (sp.Abs(LINEAR) * sp.exp(SQUARE), lambda _, t, q: abs(t) * np.exp(q)),
    ],
)
def test_a_vector_with_a_mean_and_a_covariance(formula, function):
    expected = over_the_plane(function)
    assert at(expect(formula), POINT) == pytest.approx(expected, rel=1e-7)
    numbers = {A: POINT["A"], b: POINT["b"]}
    explicit = formula.xreplace(
        {v: Gaussian("v", 2, covariance=POINT["H"], mean=POINT["m"])}
        | {k: sp.ImmutableMatrix(x) for k, x in numbers.items()}
    )
    assert expect(explicit).evaluate() == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("size", [1, 3])
def test_forms_in_several_letters_and_powers_of_a_length(size):
    x, y = Gaussian("x", size, covariance=4), Gaussian("y", size)
    length, inner, chi = sp.sqrt(Trace(x.T * x)), Trace(x.T * y), stats.chi(size, scale=2)
    for formula, expected in [
        (length**3, chi.moment(3)),
        (inner**2 / length, chi.mean()),
        (sp.Abs(inner), chi.mean() * (2 / np.pi) ** 0.5),
        (sp.exp(inner / 4), 0.75 ** (-size / 2)),
        (sp.Max(z + 2 * w, 0) * w, 1),
    ]:
        assert float(expect(formula)) == pytest.approx(expected)


def test_an_exponential_of_a_matrix_and_of_letters_that_are_held_fixed():
    G, M = Gaussian("G", (3, 2), covariance=POINT["H"]), np.array([[1, 0, 2], [0, -1, 1]]) / 4
    found = expect(sp.exp(Trace(sp.ImmutableMatrix(M) * G)) * G).evaluate()
    assert found == pytest.approx(np.exp(np.trace(M.T @ POINT["H"] @ M) / 2) * M.T @ POINT["H"])
    assert expect(sp.exp(z * w) * z, over=z).expr == w * sp.exp(w**2 / 2)


@pytest.mark.parametrize(("rows", "cols"), [(9, 2), (7, 1), (D, d)])
def test_the_first_two_inverse_moments(rows, cols):
    n, p = (9, 2) if rows == D else (rows, cols)
    covariance = np.array(POINT["H"])[:p, :p]
    G = Z if rows == D else Gaussian("Z", (rows, cols), covariance=covariance)
    K, law, point = (G.T * G) ** -1, stats.invwishart(n, np.linalg.inv(covariance)), {"H": covariance, "D": n}
    assert at(expect(K), point) == pytest.approx(law.mean())
    assert at(expect(Trace(K * K)), point) == pytest.approx(np.sum(law.var() + law.mean() ** 2))


def test_the_risk_of_least_squares():
    noise, query = Gaussian("noise", D), Gaussian("q", d, covariance=H)
    moment = expect(Trace(query.T * (Z.T * Z) ** -1 * Z.T * noise) ** 2)
    assert sp.cancel(moment.expr - d / (D - d - 1)) == 0
    assert str(moment.conditions) == "D > d + 1"


@pytest.mark.parametrize(
    ("formula", "inside", "outside"),
    [
        (sp.exp(a * z**2), {"a": 0.49}, {"a": 0.5}),
        (w * sp.exp(a * z**2), {"a": 0.49}, {"a": 0.5}),
        (sp.exp(a * z * w), {"a": -0.9}, {"a": -1}),
        (sp.exp(Trace(x.T * A * x)), {"A": [[0.4, 0], [0, -9]]}, {"A": [[0, 2], [0, 0]]}),
        (1 / LENGTH, {"d": 3}, {"d": 2}),
        (z / LENGTH, {"d": 5}, {"d": 2}),
        ((z**2 - 1) / LENGTH, {"d": 3}, {"d": 2}),
        (LENGTH**a, {"d": 2, "a": -0.9}, {"d": 2, "a": -1}),
        (Trace((Z.T * Z) ** -1), {"D": 4, "H": np.eye(2)}, {"D": 3, "H": np.eye(2)}),
        (Trace((Z.T * Z) ** -2), {"D": 6, "H": np.eye(2)}, {"D": 5, "H": np.eye(2)}),
        (sp.sign(a * z) ** 2 + a, {"a": 1}, {"a": 0}),
        (sp.Heaviside(Trace(x.T * A * y), 1), {"A": [[1, 0], [0, 0]]}, {"A": np.zeros((2, 2))}),
    ],
    ids=str,
)
def test_conditions_exclude_where_the_mean_is_missing_or_another(formula, inside, outside):
    moment = expect(formula)
    assert np.isfinite(moment.evaluate(inside))
    with pytest.raises(BadInput, match="conditions do not hold"):
        moment.evaluate(outside)


def test_a_parameter_is_not_taken_for_the_variable_of_an_integral():
    assert expect(sp.cos(sp.Symbol("zeta", real=True) * z)).evaluate(zeta=2) == pytest.approx(np.exp(-2))


def test_a_pole_that_can_be_integrated():
    assert float(expect(1 / sp.sqrt(sp.Abs(z)))) == pytest.approx(special.gamma(0.25) / 2**0.25 / np.pi**0.5)


@pytest.mark.parametrize(
    "formula",
    [
        1 / z,
        w / z,
        (w**2 - 1) / z,
        sp.sign(w) / z**2,
        Trace(m.T * x) / Trace(b.T * x),
        sp.exp(z**2 / 2),
        w * sp.exp(z**2),
        sp.exp(z * w),
        sp.exp(z**3),
        sp.exp(sp.exp(z)),
        sp.sqrt(z),
        sp.log(z),
        sp.tan(z),
        w * sp.tan(z),
        1 / (sp.exp(-(z**2)) + sp.exp(-2 * z**2)),
        Gaussian("cauchy", covariance=1 / z**2),
        Trace(x.T * Gaussian("G", (d, d)) ** -1 * y),
        Trace(((G := Gaussian("G", (d, d))).T * G) ** -1),
        Trace(((G := Gaussian("G", (3, 2))).T * G) ** -1),
        1 / Trace((G := Gaussian("g", 2)).T * G),
    ],
    ids=str,
)
def test_a_mean_that_does_not_exist_is_refused(formula):
    with pytest.raises(Unsupported):
        expect(formula)


@pytest.mark.parametrize(
    "formula",
    [
        sp.tanh(z * w) ** 2,
        sp.Max(Trace(b.T * x), 0) * sp.Max(Trace(m.T * x), 0),
        sp.sqrt(Trace(x.T * H * x)),
        Trace((Z.T * Z + sp.Identity(d)) ** -1),
        Trace((Z.T * Z) ** -3),
        sp.Determinant(Z.T * Z),
    ],
    ids=str,
)
def test_what_has_no_rule_points_to_simulation(formula):
    with pytest.raises(Unsupported, match=r"montecarlo\.average"):
        expect(formula)


def test_gaussians_in_the_entries_of_a_matrix_are_averaged():
    matrix, pair = sp.ImmutableMatrix([[z**2, z * w], [0, 2]]), Gaussian("p", 2)
    assert expect(matrix).expr == sp.diag(1, 2)
    assert expect(pair.T * matrix * pair).expr == 3
    assert expect(sp.Matrix([LENGTH, 1])).expr == sp.Matrix([d, 1])
    assert expect(matrix, over=w).expr == sp.diag(z**2, 2)
    for law, length in (({"covariance": sp.diag(z**2, 1)}, 2), ({"mean": [z, 1]}, 4)):
        assert expect(Gaussian("q", 2, **law).T * Gaussian("q", 2, **law)).expr == length
