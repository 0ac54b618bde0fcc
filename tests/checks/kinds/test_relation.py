import sympy as sp

from checks.kinds.relation import identity, positive
from tests.checks.support import judged, verdict

x = sp.Symbol("x", positive=True)


def test_identities_and_inequalities_are_proved_refuted_or_only_tested():
    labels = [judged(positive("it", y)).label for y in (x / (1 + x), x - 5, x**2 - x + 1 + sp.sin(x) / 9)]
    assert labels == ["confirmed (proved)", "refuted (exact counterexample)", "confirmed (numerical)"]
    right = identity("it", (x + 1) ** 2, lambda: x**2 + 2 * x + 1)
    assert [verdict(right), verdict(right.control())] == ["confirmed", "refuted"]
