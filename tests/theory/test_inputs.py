import codecs
import contextlib

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import ROOT
from theory import Attention, BadInput, Head, Task
from theory.inputs import documents
from theory.inputs.formulas import condition, formula
from theory.plumbing import files
from theory.sparse import GradientDescent, SparseTask
from theory.symbols import D

a, b, sigma, sigma_0 = sp.symbols("a b sigma sigma_0", real=True)
CLAIM = (ROOT / "examples" / "claim.toml").read_text()


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("-a^2", -(a**2)),
        ("a**-2*b", b / a**2),
        ("2^3^2", 512),
        ("a - b - 1", a - b - 1),
        ("a/b/2", a / (2 * b)),
        ("1 − 2×σ² · a⁻¹", 1 - 2 * sigma**2 / a),
        ("σ₀\u00a0+ σ_0 + sigma_0", 3 * sigma_0),
        ("0.1 + 0.2 + 1e-3 + 1_000", sp.Rational(1000301, 1000)),
        ("√a * exp(-b) / ln(2)", sp.sqrt(a) * sp.exp(-b) / sp.log(2)),
        ("cosh(a) - artanh(b) + max(a, b, 1) * min(a, 2)", sp.cosh(a) - sp.atanh(b) + sp.Max(a, b, 1) * sp.Min(a, 2)),
        ("max + tanh + tr + o + O", sum(sp.symbols("max tanh tr o O", real=True))),
        ("a +\nu +\n\tb", a + sp.Symbol("u", real=True) + b),
        ("lambda + gamma + N + S + E + I + λ", sum(sp.symbols("lambda lambda gamma N S E I", real=True))),
    ],
)
def test_formulas_read_as_a_mathematician_means_them(text, wanted):
    assert formula("formula", text) == wanted


def test_conditions_chain():
    assert condition("where", "0 < a ≤ 1 and b != 2") == sp.And(sp.Lt(0, a), a <= 1, sp.Ne(b, 2))
    with pytest.raises(ValueError, match="needs a comparison"):
        condition("where", "a")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os')", "unexpected '_'"),
        ("a.real", "unexpected '.'"),
        ("sqr(a)", "did you mean 'sqrt'"),
        ("2a", "operator such as"),
        ("(a", "closing bracket"),
        ("", "found the end"),
        ("0,5", "decimals take a point"),
        ("log(a, 2)", "closing bracket"),
        ("max(a)", "two or more values"),
        ("1/0", "divides by zero"),
        ("1/(1/0)", "divides by zero"),
        ("sqrt(-1)", "not a real number"),
        ("9^9^9", "exponents may be"),
        ("(a^999)^999", "exponents may be"),
        ("(9^999)^999", "too large"),
        ("2^2^D", "another exponential"),
        ("1e999999999", "digits"),
        ("(" * 100 + "a" + ")" * 100, "nested"),
        ("-" * 5000 + "a", "nested"),
        ("a+" * 6000 + "a", "characters"),
        ("a < 1", "comparison"),
    ],
    ids=lambda x: x[:20],
)
def test_bad_formulas_name_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        formula("formula", text)


PIECES = ["a", "D", "0", "2", "999", "1e300", ".5", *"+-*/^()²√<", "exp(", "log(", "sqrt(", " and "]


@pytest.mark.slow
@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=10))
def test_any_text_gives_a_real_expression_or_is_refused(text):
    with contextlib.suppress(BadInput):
        assert not formula("formula", text).has(sp.nan, sp.zoo, sp.I)


def read(tmp_path, data):
    (tmp_path / "f.toml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return documents.read(tmp_path / "f.toml")


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLAIM.encode(),
        CLAIM.replace("\n", "\r\n"),
        CLAIM.encode("utf-16"),
        CLAIM.replace(" ", "\u00a0"),
    ],
    ids=["bom", "crlf", "utf16", "pasted"],
)
def test_files_as_editors_save_them(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, CLAIM)


def test_matrices_fix_the_dimension_and_s_makes_a_task_sparse(tmp_path):
    found = read(
        tmp_path,
        '[model]\nheads = [{A = 1, v = "a"}]\nwhitened = true\n[task]\ncovariance = [[2, 0], [0, 4]]',
    )
    assert found.model == Attention([Head([[0.5, 0], [0, 0.25]], a)])
    assert found.task == Task(2, D, covariance=[[2, 0], [0, 4]])
    found = read(
        tmp_path,
        '[model]\nestimator = "descent"\nstep = 0.1\nsteps = 3\n[task]\nd = 8\ns = 2\nn = 4\nweights = "sign"',
    )
    assert (found.model, found.task) == (GradientDescent(0.1, 3), SparseTask(8, 2, 4, weights="sign"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("noise_std", "noise_sd", "did you mean 'noise_std'"),
        ("[grid]", "[gird]", "did you mean 'grid'"),
        ('A = "a", ', "", "head 1 needs the key A"),
        ('"sigma"', "nan", "noise_std must be a finite"),
        ('"sigma"', "“sigma”", "straight quotes"),
        ("name =", "format = 2\nname =", "format 2"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, CLAIM.replace(old, new))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail(path):
        with files.replacing(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    (tmp_path / "f").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail(tmp_path / "f")
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("f", "old")]
