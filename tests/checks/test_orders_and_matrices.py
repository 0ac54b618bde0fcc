import pytest
import sympy as sp

from checks import beats, load, optimal, verify
from theory import Attention, Head, Task, expand, single_head
from theory.symbols import D, d, v

A, H, b = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("H", d, d), sp.MatrixSymbol("b", d, 1)
K = "(v^2-1)*(1-2/v^2)^(-d/2-1)"
LINEAR = Attention([Head(A, 1)], activation="linear")
LINEAR_LOSS = r"\frac{1}{d}\|A - I\|_F^2 + \frac{d + 1}{d D} \operatorname{tr}(A^\top A)"


def one_head(formula, value=5, **options):
    return verify(formula, single_head(v), Task(d, D), {d: 5, v: value}, **options)


def test_the_second_order_is_judged_when_it_is_claimed():
    second = expand(single_head(v), Task(d, D), order=2).expr
    assert one_head(second, order=2).proved
    assert one_head(second + 1 / (10**9 * D**2), order=2).verdict == "refuted"
    assert one_head(f"{K}/D", order=2).verdict == "refuted"
    with pytest.raises(ValueError, match="own remainder"):
        one_head(f"{K}/D + o(1/D)", order=2)


def test_a_remainder_of_the_next_order_is_a_stronger_claim():
    assert one_head(f"{K}/D + O(1/D^2)").proved
    assert one_head(f"{K}/D + D^(-3/2) + O(1/D^2)").verdict == "refuted"
    assert one_head(f"{K}/D + o(1/D)", 3)
    assert one_head(f"{K}/D + O(1/D^2)", 3).verdict == "refuted"


def test_the_second_order_decides_a_tie():
    # The coefficients of 1/D² are −131.5 and −42.2.
    assert [beats(single_head(x), single_head(-x), Task(5, D)).verdict for x in (5, -5)] == ["confirmed", "refuted"]


def test_a_formula_in_traces_is_proved_for_every_size():
    outcome = verify(LINEAR_LOSS, LINEAR, Task(d, D), {D: 10}, kind="exact")
    assert outcome.proved
    assert "every size" in outcome.scope
    labels = Attention([Head(A, v, b=b)])
    limit = "tr((v*A - I)'*(v*A - I))/d + v^2*(b'*b)*(1 + 2/d)"
    assert verify(limit, labels, Task(d, D), {v: 4}, kind="limit").proved


def test_a_missing_transpose_is_refuted_by_a_matrix():
    outcome = verify(LINEAR_LOSS.replace(r"A^\top A", "A^2"), LINEAR, Task(d, D), {D: 10}, kind="exact")
    assert outcome.verdict == "refuted"
    assert "A=[[" in outcome.scope


def test_what_holds_at_one_size_only_is_not_proved():
    two_by_two = LINEAR_LOSS + r" + \operatorname{tr}(A^2) - \operatorname{tr}(A) \operatorname{tr}(A) + 2 \det(A)"
    outcome = verify(two_by_two, LINEAR, Task(d, D), {d: 2, D: 10}, kind="exact")
    assert (outcome.verdict, outcome.proved) == ("confirmed", False)
    assert "d=3" in outcome.warnings[0]
    symmetric = {A: [[1, 2], [2, 3]], D: 10}
    outcome = verify(LINEAR_LOSS.replace(r"A^\top A", "A^2"), LINEAR, Task(d, D), symmetric, kind="exact")
    assert (outcome.verdict, outcome.proved, len(outcome.warnings)) == ("confirmed", False, 1)


def test_softmax_heads_in_determinants():
    model, task = Attention([Head(A, v)]), Task(d, D)
    derived = expand(model, task).expr
    assert verify(derived, model, task, {d: 2, v: 2}).proved
    assert verify(derived + sp.Trace(A) / D, model, task, {v: 2}).verdict == "refuted"


def test_the_best_matrix():
    task = Task(d, D, covariance=H, prior_covariance=1)
    assert optimal({A: "((1 + 1/D)*H + tr(H)/D*I)^-1"}, LINEAR, task, {d: 2, D: 5}, exact=True).proved
    assert optimal({A: "H^-1"}, LINEAR, task, {d: 2, D: 5}, exact=True).verdict == "refuted"


def test_a_file_declares_its_matrices(tmp_path):
    lines = [
        "kind = 'exact'",
        f"formula = '{LINEAR_LOSS}'",
        "grid = { D = 7 }",
        "[matrices]",
        "A = 'matrix'",
        "[model]",
    ]
    (tmp_path / "a.toml").write_text("\n".join([*lines, "heads = [{ A = 'A', v = 1 }]", "activation = 'linear'"]))
    assert load(tmp_path / "a.toml")[0].judge().proved
