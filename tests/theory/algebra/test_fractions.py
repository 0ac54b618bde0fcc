import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from checks.algebra.identities import vanishes
from theory.algebra.balls import Undecided
from theory.algebra.fractions import cancels, factor, factored

x, y = sp.symbols("x y", real=True)
_FORMULAS = st.recursive(
    st.sampled_from([x, y, x - y, x + 1, sp.Rational(2, 3)]),
    lambda parts: st.builds(lambda a, b, k: (a * b + a) * (b**2 + 1) ** k, parts, parts, st.integers(-2, 2)),
    max_leaves=4,
)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(_FORMULAS)
def test_the_factors_multiply_to_the_formula(formula):
    number, factors = factored(formula)
    product = number * sp.Mul(*(base**times for base, times in factors))
    point = {x: sp.Rational(3, 7), y: sp.Rational(-5, 2)}
    assert product.xreplace(point) == formula.xreplace(point)
    assert cancels(product - formula)
    assert not cancels(product - formula + 1 / (x + 5))


def test_a_factor_is_spelt_alike_whatever_stands_beside_it():
    (_, [(alone, _)]), (_, beside) = factored(y - x), factored((x - y) * sp.Symbol("a"))
    assert alone in dict(beside)


def test_a_hidden_division_by_zero_is_not_zero():
    zero = (x + 1) ** 2 - x**2 - 2 * x - 1
    assert not vanishes((y * zero + zero) / zero - y - 1)


def test_a_huge_power_is_left_undecided_at_once():
    with pytest.raises(Undecided):
        cancels((x + y + 1) ** 10**6 - x)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(_FORMULAS)
def test_it_factors_as_sympy_does(formula):
    named = formula.xreplace({x: sp.Symbol("D"), y: sp.Symbol("d")})
    assert factor(named) == sp.factor(sp.cancel(named))


def test_long_coefficients_are_factored():
    product = (10**30 * x + y) * (10**31 * x + 3 * y) / (2 * x + 7)
    assert factor(sp.expand(product)) == product
