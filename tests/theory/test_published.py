"""A mistyped misprint would still be refuted, so these values come from an independent reading of the papers."""

import pytest
import sympy as sp

from theory import published
from theory.symbols import D, d, v


def test_the_misprints_are_the_papers_own():
    assert float(published.second_derivative.expr.subs({d: 5, v: 3, D: 1})) == pytest.approx(-90.692, abs=1e-3)
    local = published.local_term(sp.Rational(1, 4), sp.Rational(4, 5)).expr
    assert float(local.subs({d: 5, published.local: 1, D: 1})) == pytest.approx(6.089, abs=1e-3)
