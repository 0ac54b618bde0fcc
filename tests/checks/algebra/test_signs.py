import pytest
import sympy as sp

from checks.algebra.signs import NotReal, Undecided, sign_at, substituted
from theory.symbols import D, d, v


def test_a_sign_is_certain_however_much_cancels():
    point = {v: sp.Integer(3), d: sp.Integer(10**6 + 1)}
    same = (v**2 / (v**2 - 2)) ** (d / 2) - (1 - 2 / v**2) ** (-d / 2)
    assert [sign_at(same + k * sp.Rational(1, 10**300), point) for k in (-1, 0, 1)] == [-1, 0, 1]
    for undefined in (1 / (v - 3), sp.sqrt(2 - v), sp.log(v - 3), (v**2 - 9) / (v - 3)):
        with pytest.raises(NotReal):
            sign_at(undefined, point)


def test_a_huge_multiple_of_a_logarithm_is_not_turned_into_a_power():
    huge = sp.Integer(10**400)
    assert sign_at(huge**3 * sp.log(1 + huge**-3) - 1, {}) == -1
    with pytest.raises(Undecided):
        substituted(sp.exp(D * sp.log(2)), {D: huge})


def test_a_root_within_a_root_keeps_its_value_when_terms_are_cancelled():
    nested = (9 + sp.sqrt(53)) ** (d / 2)
    zero = nested * (sp.sqrt(53) + 7) - 4 * nested / (sp.sqrt(53) - 7)
    assert [sign_at(zero + sp.Rational(k, 10**80), {d: sp.Integer(5)}) for k in (-1, 0, 1)] == [-1, 0, 1]
