import pytest
import sympy as sp

from checks import beats, load, optimal, verify
from theory import Attention, Head, Layer, LinearStack, Task, exact_loss, expand, single_head
from theory.printing import printers
from theory.symbols import D, d, v

A, H, b = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("H", d, d), sp.MatrixSymbol("b", d, 1)
Q = sp.MatrixSymbol("Q", d, d)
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


@pytest.mark.parametrize("kind", ["limit", "asymptotic", "exact"])
def test_the_rounding_of_an_irrational_root_never_refutes(kind):
    task, grid = Task(d, D, covariance=H), {H: [[2, 0.5], [0.5, 1]], D: 10}
    formula = r"\|H^{1/2}(A^\top H - I)\|_F^2/d"
    variance = r" + (\operatorname{tr}(H) \|H^{1/2} A H^{1/2}\|_F^2 + \|H^{1/2} A^\top H\|_F^2)/(d D)"
    formula += variance * (kind != "limit")
    assert verify(formula, LINEAR, task, grid, kind=kind).verdict == "confirmed"
    assert verify(f"1.000001 {formula}", LINEAR, task, grid, kind=kind).verdict == "refuted"


def test_a_proof_names_the_inverses_that_it_assumes():
    outcome = verify("tr((A - I)'*(A - I))/d + tr(A^-1)/D", LINEAR, Task(d, D), kind="limit")
    assert outcome.proved
    assert outcome.scope.endswith("with A**(-1) defined")


def test_the_best_steps_of_a_stack_are_for_large_D_unless_exact():
    stack = LinearStack([Layer(v)])
    assert optimal({v: 1}, stack, Task(d, D), {d: 3})
    with pytest.raises(ValueError, match="exact=True"):
        optimal({v: 1}, stack, Task(3, 10))


def test_a_best_matrix_with_more_entries_than_a_search_takes():
    assert optimal({A: "I"}, LINEAR, Task(d, D), {d: 4}).proved
    assert optimal({A: "1.01*I"}, LINEAR, Task(d, D), {d: 4}).verdict == "refuted"


@pytest.mark.parametrize("covariance", [H**-1, H + Q, H + sp.Identity(d), Q * H * Q.T, Q + Q.T + 9 * sp.Identity(d)])
def test_a_covariance_may_be_an_expression(covariance):
    step, task = Attention([Head(1, 1)], activation="linear"), Task(d, D, covariance=covariance, prior_covariance=1)
    limit = sp.Trace(covariance**3) - 2 * sp.Trace(covariance**2) + sp.Trace(covariance)
    outcome = verify(limit, step, task, {d: 2}, kind="limit")
    assert outcome.proved
    assert ("H positive definite" in outcome.scope) == covariance.has(H)
    assert verify(2 * limit, step, task, {d: 2}, kind="limit").verdict == "refuted"


def test_what_is_no_covariance_is_refused():
    with pytest.raises(ValueError, match="no random matrices suit the task"):
        verify("1", LINEAR, Task(d, D, covariance=H * Q), {d: 2}, kind="limit")
    loss = expand(LINEAR, Task(d, D, covariance=H + Q))
    with pytest.raises(ValueError, match="must be symmetric"):
        loss.evaluate(A=[[1, 0], [0, 1]], H=[[1, 1], [0, 1]], Q=[[1, 0], [1, 1]], D=5)


def test_our_own_results_can_be_claimed():
    loss = expand(LINEAR, Task(d, D))
    for formula in (loss, str(loss.expr), printers.latex(loss.expr), exact_loss(LINEAR, Task(d, D))):
        assert verify(formula, LINEAR, Task(d, D), {d: 2}).proved
    first = expand(single_head(v), Task(d, D)).expr
    assert [one_head(first + sp.O(D**-2, (D, sp.oo)), x).verdict for x in (5, 3)] == ["confirmed", "refuted"]
    with pytest.raises(ValueError, match="swallowed"):
        one_head(first + sp.O(D**-2))
