import pytest
import sympy as sp

from checks.kinds.relation import identity, positive
from tests.checks.support import judged, verdict

x = sp.Symbol("x", positive=True)


def test_identities_and_inequalities_are_proved_refuted_or_only_tested():
    labels = [judged(positive("it", y)).label for y in (x / (1 + x), x - 5, x**2 - x + 1 + sp.sin(x) / 9)]
    assert labels == ["confirmed (proved)", "refuted (exact counterexample)", "confirmed (numerical)"]
    right = identity("it", (x + 1) ** 2, lambda: x**2 + 2 * x + 1)
    assert [verdict(right), verdict(right.control())] == ["confirmed", "refuted"]


@pytest.mark.parametrize("side", [sp.sqrt(x - 1) + 1, 1 / (x - 1) ** 2])
def test_a_sign_is_not_proved_over_a_scope_in_which_the_formula_has_no_value(side):
    assert not judged(positive("it", side, "all x > 0")).proved


def test_matrices_of_two_shapes_are_not_compared():
    with pytest.raises(ValueError, match="differ in shape"):
        judged(identity("it", sp.Matrix([x, 1, 7]), sp.Matrix([x, 1])))
