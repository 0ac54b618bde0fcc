import pytest
import sympy as sp

from checks.algebra.domains import NONNEGATIVE, NONZERO, POSITIVE, Domain, needs, stated
from theory.symbols import c, v


@pytest.mark.parametrize(
    ("facts", "expression", "signs"),
    [
        (v**2 > 4, v**2 - 2, POSITIVE),
        (v**2 > 4, 1 - 4 / v**2, POSITIVE),
        (v**2 > 4, v - 2, NONZERO),
        (v**2 > 2 * c**2, v, NONZERO),
        (v**2 >= 2 * c**2, v, {-1, 0, 1}),
        (v**2 > 2, v**2 - 4, {-1, 0, 1}),
        ((c > 0) & (c < 1), 1 - c**2, POSITIVE),
        (c >= 0, c * (1 + c), NONNEGATIVE),
        (v**2 > 2 * c**2, v**2 - c**2, POSITIVE),
        (v**2 > c**2, v**2 - 2 * c**2, {-1, 0, 1}),
        (sp.true, v**2 - 2 * v * c + 2 * c**2, NONNEGATIVE),
        (sp.true, v**2 - 3 * v * c + 2 * c**2, {-1, 0, 1}),
        (c * v >= 0, c, {-1, 0, 1}),
        ((c > 0) | (v > 0), c, {-1, 0, 1}),
    ],
)
def test_signs_over_a_domain(facts, expression, signs):
    assert Domain(stated(facts)).signs(expression) == signs


def test_an_unknown_function_makes_nothing_strictly_positive():
    assert Domain(needs(sp.sign(c))).signs(sp.S.Zero) == {0}
