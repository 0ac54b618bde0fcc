import numpy as np
import pytest
import sympy as sp

from theory import BadInput
from theory.models.numeric import Evaluation

m, n, a = sp.symbols("m n a")
u, w, M = sp.MatrixSymbol("u", m, 1), sp.MatrixSymbol("w", n, 1), sp.MatrixSymbol("M", m, n)


@pytest.mark.parametrize("formula", [u + w, u.T * w, sp.HadamardProduct(u, w), sp.Trace(M), sp.Determinant(M), M**2])
def test_sizes_that_numpy_would_broadcast_are_refused(formula):
    given = {"m": 1, "n": 3, "u": np.ones((1, 1)), "w": np.ones((3, 1)), "M": np.ones((1, 3))}
    with pytest.raises(BadInput, match="do not fit"):
        Evaluation(formula, given)


def test_a_sum_may_have_more_terms_than_numpy_broadcasts_at_once():
    assert Evaluation(sum(a**k for k in range(100)), {"a": 0.5}).value.item() == pytest.approx(2)
