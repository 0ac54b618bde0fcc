"""Formulas with vectors and matrices, judged by their values on explicit rational matrices."""

import random

import pytest
import sympy as sp

from theory.inputs.formulas import Remainder, condition, formula, operator, read_claim
from theory.symbols import D, d

v, M, N, T, kappa = sp.symbols("v M N T kappa", real=True)
SQUARE, VECTORS = ("A", "B", "Lambda", "Gamma", "Sigma"), ("b", "w", "w_1")


def declared(size):
    return {x: sp.MatrixSymbol(x, size, size if x in SQUARE else 1) for x in (*SQUARE, *VECTORS)}


MATRICES = declared(d)
A, B, Lambda, Gamma, Sigma, b, w, w_1 = MATRICES.values()
one, tr, det, half = sp.Identity(d), sp.Trace, sp.Determinant, sp.S.Half


def evaluate(expr, seed=0, size=2):
    """By plain recursion, so that none of SymPy's rules for matrix expressions takes part."""

    def entry(*label):
        return sp.Rational(random.Random(str((seed, label))).randint(1, 999), 97)

    def walk(x):
        if isinstance(x, sp.MatrixSymbol):
            return sp.Matrix(size, 1 if x.name in VECTORS else size, lambda i, j: entry(x.name, i, j))
        if isinstance(x, sp.Identity | sp.ZeroMatrix):
            return sp.Matrix(walk(x.rows), walk(x.cols), lambda i, j: int(x.is_Identity and i == j))
        if x.is_Atom:
            return sp.Integer(size) if x == d else entry(x.name) if x.is_Symbol else x
        first, *rest = map(walk, x.args)
        if isinstance(x, sp.MatAdd):
            return sum(rest, first)
        if isinstance(x, sp.MatMul):
            return sp.prod(rest, first)
        rules = {tr: sp.Matrix.trace, det: sp.Matrix.det, sp.Transpose: sp.Matrix.transpose}
        return (pow if isinstance(x, sp.MatPow) else rules.get(x.func, x.func))(first, *rest)

    return walk(expr)


def outside_traces(expr):
    if isinstance(expr, tr | det):
        return set()
    return {expr} if isinstance(expr, sp.MatrixExpr) else set().union(*map(outside_traces, expr.args))


READINGS = [
    (tr(A * B), ["tr(A*B)", "Tr(A@B)", "trace[A·B]", r"\text{tr}(AB)", r"\operatorname{tr}[A B]", r"\Tr{(AB)}"]),
    (tr(A) / d, [r"\frac{tr(A)}{d}", r"\frac1d \mathrm{Tr} A", r"\mathrm{tr}(\frac{\mathbf{A}}{d})", "tr(A/d)"]),
    (tr(Sigma) ** sp.Rational(2, 3), [r"\mathrm{Tr}^{2/3}(\Sigma)", r"\tr(\boldsymbol{\Sigma})^{2/3}"]),
    (det(one - 2 * A), ["det(I - 2*A)", r"\det(I_d - 2A)", r"|\mathbf{I}_d - 2\bm A|", r"\det({\bf I} - 2A)"]),
    (det(one + A) ** -2, ["det(I_d + A)^-2", r"\det(I + A)^{-2}"]),
    (tr(A.T * B), ["tr(A^T*B)", "tr(A'*B)", "tr(A.T@B)", "tr(Aᵀ*B)", "tr(transpose(A)*B)", "⟨A, B⟩"]),
    (
        tr(A.T * B),
        [rf"\tr(A{x} B)" for x in (r"^\top", "^T", "'", "ᵀ", r"^{\mathsf T}", r"^\mathsf{T}", r"^\mathsf T")],
    ),
    (tr(A.T * B), [rf"\tr(A{x} B)" for x in (r"^\intercal", r"^{\mathrm{T}}", r"^{\rm T}", r"^\prime")]),
    (tr(A.T.inv() * B), [r"\tr(A^{-\top} B)", r"\tr(A^{-T}B)", "tr(A^-T*B)", "tr(A⁻ᵀ*B)", "tr(inv(A)'*B)"]),
    (tr(b.T * A * w), ["b^T*A*w", "b'*(A*w)", r"b^\top A w", "b^{T}Aw", "$b^TAw$", r"\langle b, Aw \rangle"]),
    (tr(b.T * A * w), ["tr(b'*A*w)", "(b'*A*w)^T", r"(w^\top A^\top b)^\top", r"\left\langle A'b, w \right\rangle"]),
    (tr(w_1.T * b), [r"w_1^\top b", r"w^\top_1 b", r"\mathbf{w}_1^T \vec b", r"\mathbf{w_1}' b", "w₁ᵀ*b"]),
    (1 + tr(b.T * b) * tr(A), ["1 + tr(b'*b*A)", "1 + tr(A*(b'*b))", r"1 + b^\top b \tr A"]),
    (tr(b.T * b), [r"\|b\|^2", r"\|b\|_2^2", r"\lVert b \rVert^2_2", "norm(b)^2", "||b||^2", "‖b‖²", "$||b||^2$"]),
    (sp.sqrt(tr(b.T * b) * tr(w.T * w)), [r"\|b\|\|w\|", "||b||*||w||_2", r"|b| \cdot \|w^\top\|"]),
    (tr(A.T * A), [r"\|A\|_F^2", r"\|A\|^2_{\mathrm{F}}", "||A||_F^2", "||A||^2_F", "$||A||_F^2$"]),
    (tr(w.T * A * w), [r"\|w\|^2_{A}", r"\|w\|_A^2", r"\|w\|_\mathbf{A}^2", "||w||_A^2", "‖w‖²_A"]),
    (tr(w.T * (A + v * B) * w), [r"\|w\|^2_{A + vB}", "||w||_(A + v*B)^2"]),
    (tr(A * B * A.T * B**2), ["tr(A*B*A'*B^2)", r"\tr(ABA^\top B^2)"]),
    (tr((A + B) ** 2), [r"\tr((A + B)^2)", "tr((A + B)²)"]),
    (tr(A + B) ** 2, [r"\tr^2(A + B)", "tr(A + B)^2", r"(\tr(A + B))^2"]),
    (abs(det(A)) + d, [r"|\det A| + \tr(I)", "abs(det(A)) + tr(I)"]),
]


@pytest.mark.parametrize(("text", "expected"), [(x, value) for value, texts in READINGS for x in texts], ids=ascii)
def test_each_spelling_has_its_value(text, expected):
    found = formula("it", text, MATRICES)
    assert found.is_commutative
    assert not outside_traces(found)
    assert evaluate(found) == evaluate(expected)


@pytest.mark.parametrize("size", [1, 3])
def test_the_size_may_be_a_number(size):
    text = r"\tr((vA - I)^2) + \frac{\|b\|^2_A}{1 + b^\top b} + \det(A + b w^\top) + \|w\|"
    expected = tr((v * A - one) ** 2) + tr(b.T * A * b) / (1 + tr(b.T * b)) + det(A + b * w.T) + sp.sqrt(tr(w.T * w))
    found = formula("it", text, declared(size))
    assert not outside_traces(found)
    assert evaluate(found, size=size) == evaluate(expected, size=size)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lambda^-1/v", Lambda.inv() / v),
        (r"\Sigma^{-1/2} A \sqrt{\Sigma}", Sigma**-half * A * Sigma**half),
        ("sqrt(Sigma)*b", Sigma**half * b),
        ("B*A", B * A),
        ("1/v", 1 / v),
        ("b'*b", tr(b.T * b)),
        ("(1 + 1/N)*Λ + tr(Λ)/N·I", (1 + 1 / N) * Lambda + tr(Lambda) / N * one),
        (r"\Gamma = (1 + 1/N)Λ + tr(Λ)/N·I", (1 + 1 / N) * Lambda + tr(Lambda) / N * one),
        ("$Σ = ‖w‖²_Λ·Λ + ΛwwᵀΛ$", tr(w.T * Lambda * w) * Lambda + Lambda * w * w.T * Lambda),
    ],
)
def test_an_operator_may_be_a_matrix_or_a_vector(text, expected):
    assert operator("A", text, MATRICES) == expected


def test_theorem_4_1_of_cui_et_al_is_refused_only_for_its_expectation():
    text = r"L(A, b, v) = \frac{1}{d} \text{tr}((vA - I_d)^2) + v^2 \|b\|^2 \mathbb{E}\|\theta\|^4 + O(1/D)"
    with pytest.raises(ValueError, match=r"the expectation \\mathbb\{E\}"):
        read_claim("it", text, ["v"], MATRICES)
    reading = read_claim("it", text.replace(r"\mathbb{E}\|\theta\|^4", r"(1 + 2/d)"), ["v"], MATRICES)
    assert evaluate(reading.expr) == evaluate(tr((v * A - one) ** 2) / d + v**2 * tr(b.T * b) * (1 + 2 / d))
    assert reading.remainder == Remainder(True, 1 / D)


def test_the_formulas_of_zhang_et_al():
    def norm(k):
        return tr(w.T * Gamma**-2 * Lambda**k * w)

    t = tr(Lambda)
    error = tr(Sigma * Gamma**-2 * Lambda) / M + (norm(3) + 2 * t * norm(2) + t**2 * norm(1)) / N**2
    pasted = "tr(ΣΓ⁻²Λ)/M + (‖w‖²_{Γ⁻²Λ³} + 2tr(Λ)‖w‖²_{Γ⁻²Λ²} + tr(Λ)²‖w‖²_{Γ⁻²Λ})/N²"
    assert evaluate(formula("it", pasted, MATRICES)) == evaluate(error)
    bound = formula("it", "$(d+1)tr(Λ)/M + (1 + 2d + d²κ)tr(Λ)/N²$", MATRICES)
    assert evaluate(bound) == evaluate((d + 1) * t / M + (1 + 2 * d + d**2 * kappa) * t / N**2)


def test_conditions_compare_numbers():
    assert condition("it", r"\det(A) > 0 \land \|b\|^2 < v", MATRICES) == (det(A) > 0) & (tr(b.T * b) < v)
    assert condition("it", "tr(A) > 0 | ||b||^2 < v", MATRICES) == (tr(A) > 0) | (tr(b.T * b) < v)
    with pytest.raises(ValueError, match="a matrix stands where a number belongs"):
        condition("it", "A > 0", MATRICES)


def test_symbols_keep_the_names_of_matrix_notation():
    names = sp.symbols("tr det I T", real=True)
    assert formula("it", "tr*det*I*T") == sp.prod(names)
    assert read_claim("it", "tr*det*I*T*tr(A)", ["I"], MATRICES).expr == sp.prod(names) * tr(A)
    for text in ("v^T*b^T*b", "$v^T b^T b$"):
        assert read_claim("it", text, ["T", "v"], MATRICES).expr == v**T * tr(b.T * b)
    with pytest.raises(ValueError, match="another exponential"):
        read_claim("it", "2^v^T", ["T", "v"], MATRICES)
    assert formula("it", r"T \tr(A^\top)", MATRICES) == T * tr(A.T)
    assert formula("it", r"$||v| - |N|| \cdot |v||N|$", MATRICES) == abs(abs(v) - abs(N)) * abs(v) * abs(N)
    for text in ("tr((I - v*A)^T)", r"\tr((I - vA)^T)"):
        with pytest.raises(ValueError, match="its transpose or a power"):
            read_claim("it", text, ["T"], MATRICES)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tr(A + 1)", "multiply the number by the identity"),
        (r"\tr(1 - vA)", "multiply the number by the identity"),
        ("norm(b + b')", "adds a vector and a transposed vector"),
        ("tr(B/A)", "multiply by its inverse"),
        (r"\tr(\frac{1}{A})", "multiply by its inverse"),
        ("b*b", "shapes do not fit"),
        (r"b \cdot A", "shapes do not fit"),
        ("b^2", "a vector has no powers"),
        ("v*A", "a matrix stands where a number belongs"),
        ("A*b", "a vector stands where a number belongs"),
        ("tr(exp(A))", "where a number belongs"),
        ("2^A", "where a number belongs"),
        (r"e^{A}", "where a number belongs"),
        ("tr(A) + O(A)", "where a number belongs"),
        ("tr(b)", "needs a square matrix"),
        ("diag(2)", "unknown function"),
        ("tr(C)", "declare them"),
        (r"x^\top b", "declare them"),
        (r"\mathbf{v} \tr A", r"the bold \mathbf{v} at character 1"),
        (r"\tr(\mathbf{AB})", "must hold one letter"),
        (r"\|A\|", "or the Frobenius norm"),
        ("$||A||$", "or the Frobenius norm"),
        ("norm(A)", "spectral or the Frobenius"),
        ("$||A|| + |v|$", "a determinant or part of a norm"),
        (r"\|b\|_1", "norm with subscript 1"),
        (r"\|b\|_\infty", "norm with subscript infty"),
        (r"\|b\|_C", "norm with subscript C of a vector"),
        (r"\|A\|_B", "norm with subscript B of a matrix"),
        ("||b||^2_2", "put the subscript first"),
        (r"\tr(A^{\top 2})", "a superscript by itself"),
        ("||b||_", "but found the end"),
        (r"\langle b, A \rangle", "inner product of a vector and a matrix"),
        (r"\langle b \rangle", "two vectors"),
        (r"\tr(A - I)^2", "the trace of the power"),
        (r"\tr A B", "may mean"),
        (r"\tr(A^\dagger)", "is not read"),
        (r"\tr(I_D)", "another size"),
        ("T*tr(A^T)", "its transpose or a power"),
        (r"\tr(A^T)/T", "its transpose or a power"),
        ("tr(A^v)", "a whole number or a half"),
        ("tr(A^2^3)", "only a transpose"),
        ("tr((A^2)^(1/2))", "a root of a power"),
        ("tr((A - A)^-1)", "inverts a matrix that is zero"),
        ("tr(A^1001)", "exponents may be"),
        ("tr(((A + B)^1000)^1000)", "exponents may be"),
        ("tr(A/0)", "divides by zero"),
        ("tr(A*o(1))", "added to the whole formula"),
        ("||" * 100 + "b", "nested"),
        (r"\langle " * 100, "nested"),
    ],
    ids=lambda x: ascii(x[:24]),
)
def test_what_cannot_be_read_names_the_cause(text, cause):
    with pytest.raises(ValueError, match="cannot read it") as error:
        read_claim("it", text, ["v"], MATRICES)
    assert cause in str(error.value)


def test_a_large_power_is_not_multiplied_out():
    assert formula("it", "tr((A + B)^1000)", MATRICES) == tr(sp.MatPow(A + B, 1000))


def random_matrix(rng, depth):
    if depth == 0:
        return rng.choice([A, B, Lambda, A.T, B + one, Lambda + b * w.T])
    x, y = random_matrix(rng, depth - 1), random_matrix(rng, rng.randrange(depth))
    forms = [lambda: x * y, lambda: x + y, lambda: x - v * y / 3, lambda: x.T, lambda: x ** rng.choice([-2, -1, 2])]
    return rng.choice([*forms, lambda: random_scalar(rng, depth - 1) * x])()


def random_scalar(rng, depth):
    x = random_matrix(rng, depth)
    atom = rng.choice([tr(x), det(x), tr(b.T * x * w)])
    if depth == 0:
        return atom
    other = random_scalar(rng, depth - 1)
    return rng.choice([atom * other, atom - other / d, other / atom, v * atom**2 + other, abs(atom) + other])


@pytest.mark.parametrize("seed", range(60))
def test_what_sympy_prints_reads_back(seed):
    expr = random_scalar(random.Random(seed), 2)
    found = read_claim("it", sp.latex(expr), ["v"], MATRICES).expr
    assert not outside_traces(found)
    assert evaluate(found, seed, 2 + seed % 2) == evaluate(expr, seed, 2 + seed % 2)
