import pytest
import sympy as sp

from checks import beats, verify
from checks.algebra import identities
from checks.kinds import for_large_size
from theory import Attention, Head, Task, single_head, two_head
from theory.sparse import OLS, GradientDescent, Lasso, Ridge, SparseTask
from theory.symbols import D, c, d, v

RIGHT = "(v^2 - 1) * (1 - 2/v^2)^(-d/2 - 1) / D"
GRID = {"d": [2, 5], "v": [4, 5]}


def one_head(formula, grid=GRID, **options):
    return verify(formula, single_head(v), Task(d, D), grid, **options)


@pytest.mark.parametrize(
    ("formula", "verdict", "proved"),
    [
        (RIGHT, "confirmed", True),
        (f"{RIGHT} + 1000*d/D^2", "confirmed", True),
        (f"{RIGHT} * D/(D + d)", "confirmed", True),
        (f"{RIGHT} + log(D)/D^2 + 2^(-D)", "confirmed", True),
        ("(v^2 - 1) * exp(-(d/2 + 1) * log(1 - 2/v^2)) / D", "confirmed", True),
        (f"{RIGHT} + (d - 2)*(d - 5)/D", "confirmed", False),
        (f"{RIGHT} + 1/(D*log(D))", "confirmed", True),
        (f"1.02 * {RIGHT}", "refuted", False),
        (f"1.000001 * {RIGHT}", "refuted", False),
        (f"{RIGHT} + 1e-9", "refuted", False),
        (f"{RIGHT} + 1e-25", "refuted", False),
        (f"{RIGHT} + D^(-0.9)", "refuted", False),
        (f"{RIGHT} * log(D)", "refuted", False),
        (f"{RIGHT} + (d - 2)/D", "refuted", False),
        (f"{RIGHT} + 2^D", "refuted", False),
        (f"{RIGHT} + sqrt(4.5 - v)/D^2", "refuted", False),
        ("0", "refuted", False),
    ],
)
def test_asymptotic_verdicts(formula, verdict, proved):
    outcome = one_head(formula)
    assert (outcome.verdict, outcome.proved, bool(outcome)) == (verdict, proved, verdict == "confirmed"), outcome


def test_a_refutation_gives_a_point_both_values_the_derived_formula_and_a_second_route():
    point, symbolic, exact = one_head(f"1.02 * {RIGHT}").evidence
    assert point.figures["point"] == {"d": 2, "v": 4}
    assert point.figures["claimed"] == pytest.approx(1.02 * point.figures["derived"])
    assert sp.sympify(symbolic.figures["derived"], {"D": D}).subs({"d": 2, "v": 4, D: 1}) == pytest.approx(
        point.figures["derived"]
    )
    assert (exact.kind, exact.verdict) == ("convergence", "refuted")


def test_a_formula_is_false_where_the_expansion_does_not_exist():
    grid = {"d": 2, "v": [1, 4]}
    assert one_head(RIGHT, grid).verdict == "refuted"
    assert one_head(RIGHT, grid, where="v^2 > 2")
    with pytest.raises(ValueError, match="nothing could be tested"):
        one_head(RIGHT, grid, where=v > 9)


def test_symbols_match_by_name_and_fields_may_be_symbols():
    own_v, own_D, noise = sp.symbols("v D noise_std")
    formula = noise**2 + (own_v**2 - 1 + noise**2 * (own_v**2 - 2)) * (1 - 2 / own_v**2) ** -2 / own_D
    assert verify(formula, single_head(v), Task(2, 1000), {"v": 4, "noise_std": [0, 0.5]}).proved
    with pytest.raises(ValueError, match="did you mean 'v'"):
        one_head("V/D")
    with pytest.raises(ValueError, match="needs values for v"):
        one_head(RIGHT, {"d": 2})


def test_a_slow_proof_leaves_the_numerical_verdict(monkeypatch):
    monkeypatch.setattr(identities, "SECONDS", 1)
    monkeypatch.setattr(for_large_size, "_proof", lambda *_: any(False for _ in iter(int, 1)))
    outcome = one_head(RIGHT)
    assert (outcome.verdict, outcome.proved) == ("confirmed", False)


def test_a_sign_that_the_grid_hides_is_not_proved_away():
    assert not one_head(f"(-1)^d * {RIGHT}", {"d": 2, "v": 4}).proved


def test_limits():
    model, task, grid = Attention([Head(0.25, 4, b=[c, 0])]), Task(2, D), {"c": [0.1, 0.2]}
    assert verify("32*c^2", model, task, grid, kind="limit").proved
    assert verify("16*c^2", model, task, grid, kind="limit").verdict == "refuted"
    assert verify("32*c^2 + 1/D", model, task, grid).verdict == "inconclusive"


def test_exact_claims_by_quadrature_closed_form_and_simulation():
    local = Attention([Head(0, 1)]), Task(3, D, local_std=2), {"D": [1, 50]}
    assert verify("(1 + 4*D)/(D + 1)^2", *local, kind="exact")
    assert verify("4/D", *local, kind="exact").verdict == "refuted"
    assert verify(
        "(d + 1)/D", Attention([Head(1, 1)], activation="linear"), Task(d, D), {"d": 2, "D": 3}, kind="exact"
    ).proved
    assert verify("d/(n - d - 1)", OLS(), SparseTask(4, 2, 9, noise_std=1), {"n": [9, 20]}, kind="exact")
    idle = Lasso(100), SparseTask(4, 2, 8)
    assert [verify(x, *idle, kind="exact").verdict for x in ("s", "1.02*s")] == ["confirmed", "refuted"]


def test_one_model_beats_another():
    two, one = two_head(c, v), single_head(v)
    assert beats(two, one, Task(5, D), {"c": [0.3, 0.9], "v": 3})
    assert beats(two, one, Task(5, D), {"c": 0.3, "v": 3, "D": 100})
    lost = beats(two, one, Task(5, D), {"c": [0.3, -0.2], "v": 3})
    assert (lost.verdict, lost.evidence[0].figures["point"]["c"]) == ("refuted", -0.2)
    assert beats(one, one, Task(5, 10), {"v": 3}).verdict == "refuted"
    assert not beats(two_head(1, 3), single_head(3), Task(5, 10))
    assert beats(Ridge(0.1), GradientDescent(0.1, 1), SparseTask(4, 2, 8))
