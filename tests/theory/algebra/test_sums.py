"""Sums over examples, against the same sums written out."""

import pytest
import sympy as sp
from sympy import Trace

from theory import Gaussian, Unsupported, expect
from theory.models.nodes import member, reindexed, total
from theory.symbols import D, d

i, j = sp.symbols("i j")
H = sp.MatrixSymbol("H", d, d)
x, z = member(Gaussian("x", d, covariance=H), i), member(Gaussian("z", mean=1), i)
other, first = reindexed(x, i, j), reindexed(x, i, 1)


def written_out(body, index, count):
    terms = [reindexed(body, index, k) for k in range(1, count + 1)]
    return sum(terms[1:], terms[0])


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    "formula",
    [
        lambda S: S(x * x.T, i) * S(z * x, i) * S(x.T, i),
        lambda S: Trace(first.T * S(x * x.T, i) * first),
        lambda S: S(z, i) ** 3 + S(z**3, i) ** 2,
        lambda S: S(S(Trace(x.T * other) ** 2, i), j),
        lambda S: S(sp.exp(z), i) ** 2 * reindexed(z, i, 1),
        lambda S: S(sp.Max(z, 0), i) ** 2,
    ],
)
def test_a_sum_is_its_terms(formula, count):
    closed = expect(formula(lambda body, index: total(body, index, D)))
    plain = expect(formula(lambda body, index: written_out(body, index, count)))
    point = {"H": [[2, 1], [1, 3]]} if H in plain.free_symbols else {}
    assert closed.evaluate(point, D=count) == pytest.approx(plain.evaluate(point))


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        (1 / total(z**4, i, D), "denominator"),
        (total(z**3, i, D) ** 7, "more than 6 sums"),
        (total(z**3, i, D) * total(z**3, i, d), "different numbers"),
        (total(i * z**3, i, D), "differ only in their Gaussians"),
    ],
)
def test_refusals_name_their_cause(formula, cause):
    with pytest.raises(Unsupported, match=cause):
        expect(formula)


def test_members_in_the_entries_of_a_matrix_are_summed():
    assert expect(total(sp.ImmutableMatrix([z**2, z]), i, D)).expr == sp.Matrix([2 * D, D])


def test_sums_that_are_no_data_matrices_are_refused():
    with pytest.raises(Unsupported, match="different numbers"):
        expect(total(z, i, D) * total(z, i, 2 * D))
    with pytest.raises(Unsupported, match="differ only in their Gaussians"):
        expect(total(Trace(x.T * (sp.Identity(d) + i * H) ** -1 * x), i, D))


def test_a_member_past_the_end_is_not_in_the_sum():
    assert expect(total(z**3, i, sp.S(3)) * reindexed(z, i, 5)).expr == 12
