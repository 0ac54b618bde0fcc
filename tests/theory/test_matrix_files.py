"""TOML files that declare vectors and matrices."""

import tomllib
from decimal import Decimal

import pytest
import sympy as sp

from theory.inputs import documents
from theory.models import Attention, Head, Task
from theory.symbols import D, d

HEAD = 'model.heads = [{ A = "1/v", v = "v" }]\n'
DECLARED = '[matrices]\nA = "matrix"\nb = "vector"\n'
A, b, v = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("b", d, 1), sp.Symbol("v", real=True)


def read(text):
    return documents.document(tomllib.loads(text, parse_float=Decimal), documents.CLAIM_KEYS, {})


@pytest.mark.parametrize(
    "text",
    [
        DECLARED,
        'matrices = ["A"]\nvectors = ["b"]',
    ],
)
def test_each_spelling_declares_the_same(text):
    document = read(HEAD + text)
    assert document.matrices == {"A": A, "b": b}
    assert document.options == {}


@pytest.mark.parametrize(
    ("text", "size"),
    [
        (HEAD + "task.d = 3", 3),
        (HEAD + 'task.d = "2*k"', 2 * sp.Symbol("k", real=True)),
        (HEAD + "task.covariance = [[1, 0], [0, 2]]", 2),
        ("model.heads = [{ A = [[1, 0], [0, 2]], v = 1 }]", 2),
        (HEAD + "grid.d = [2, 3]", d),
    ],
)
def test_matrices_have_the_size_of_the_task(text, size):
    document = read(f"{text}\n{DECLARED}")
    assert document.matrices["A"].shape == (size, size) == (document.task.d, document.task.d)


def test_formulas_of_models_and_tasks_are_read_with_the_matrices_and_words_are_kept():
    document = read("""
        matrices = { "Λ" = "matrix", b = "vector" }
        model = { activation = "linear", heads = [{ A = "Lambda^-1/v", v = "v", b = "2*b" }] }
        task = { kind = "dense", covariance = '\\Lambda + I', noise_std = "||b||" }
    """)
    Lambda = sp.MatrixSymbol("Lambda", d, d)
    assert document.model == Attention([Head(Lambda.inv() / v, v, b=2 * b)], activation="linear")
    assert document.task == Task(d, D, covariance=Lambda + sp.Identity(d), noise_std=sp.sqrt(sp.Trace(b.T * b)))


def test_the_grid_holds_a_list_of_exact_matrices():
    third, tenth = sp.Rational(1, 3), sp.Rational(1, 10)
    several = read(HEAD + DECLARED + '[grid]\nA = [[["1/3", 0], [0, 0.1]], [[2]]]\nb = [[1, 0.1], [3]]')
    assert several.grid == {"A": [sp.diag(third, tenth), sp.diag(2)], "b": [sp.Matrix([1, tenth]), sp.Matrix([3])]}
    one = read(HEAD + DECLARED + "[grid]\nA = [[1, 2], [3, 4]]\nb = [1, 2]")
    assert one.grid == {"A": [sp.Matrix([[1, 2], [3, 4]])], "b": [sp.Matrix([1, 2])]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('matrices.A = "symmetric"', "A must be one of 'matrix', 'vector'"),
        ("matrices.A = [3, 3]", "A must be one of"),
        ('matrices = "A"', "must be a table"),
        ("vectors = [1]", "1 cannot name a vector"),
        ('matrices = ["d"]', "cannot name a vector or a matrix"),
        ('matrices = ["A B"]', "cannot name a vector or a matrix"),
        ('matrices = ["Λ"]\nvectors = ["Lambda"]', "declared twice"),
        ('task.covariance = "A + 1"\n' + DECLARED, "cannot read covariance: it adds a matrix and a number"),
        ("grid.A = [1, 2]\n" + DECLARED, "a list of matrices"),
        ("grid.b = 1\n" + DECLARED, "a list of vectors"),
        ("grid.A = [[[1, 2]]]\n" + DECLARED, "A must be 1×1"),
        ('grid.b = [["x", 1]]\n' + DECLARED, "only numbers"),
        ("task.d = 3\ngrid.b = [[1, 2]]\n" + DECLARED, "b must be 3×1, but .* 2×1"),
    ],
)
def test_a_bad_declaration_names_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        read(HEAD + text)


def test_a_file_builds_a_model_and_a_task_with_its_matrices():
    document = read('model.heads = [{ A = "A^-1/v", v = "v", b = "b" }]\ntask.covariance = "A"\n' + DECLARED)
    assert document.model == Attention([Head(A.inv() / v, v, b=b)])
    assert document.task == Task(d, D, covariance=A)
