import pytest
import sympy as sp

from checks.algebra.identities import attempted, vanishes
from theory.symbols import d, v

x = sp.Symbol("x", positive=True)


@pytest.mark.parametrize(
    ("expression", "zero"),
    [
        ((v**2 / (v**2 - 2)) ** (d / 2 + 1) - (1 - 2 / v**2) ** (-d / 2) * v**2 / (v**2 - 2), True),
        ((4 - 4 * x) ** (d / 2) - 2**d * (1 - x) ** (d / 2), True),
        ((1 + sp.sqrt(x + 1)) ** 2 - x - 2 - 2 * sp.sqrt(x + 1), True),
        ((1 - x) ** (d / 2) - (1 + x) ** (d / 2), False),
        ((1 - x) ** (d / 2) - (1 - x) ** (d / 2 + 1), False),
        (abs(v) * abs(v + 1) / sp.sqrt(x) - sp.sqrt((v**2 + v) ** 2 / x, evaluate=False), True),
        (abs(v**2 - 1) - abs(v - 1) * abs(v + 1), True),
        (abs(v**2 - 1) - (v - 1) * abs(v + 1), False),
        (abs(1 - sp.sqrt(x)) - 1 + sp.sqrt(x), False),
        (sp.sign(abs(v)) - 1, False),
        (sp.Piecewise((0, abs(v) > 0), (1, True)), False),
        (sp.sqrt(v**2) - v, False),
        (sp.sqrt(v**2 * (1 + x)) - v * sp.sqrt(1 + x), False),
        (sp.exp(x) - sp.exp(2 * x), False),
        (x / 10**40, False),
    ],
)
def test_only_what_is_zero_vanishes(expression, zero):
    assert vanishes(expression) == zero


def test_a_number_that_overflows_within_sympy_ends_the_attempt():
    assert attempted(lambda: float(10**400)) is None
