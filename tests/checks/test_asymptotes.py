import pytest
import sympy as sp

from checks import optimal, verify
from tests.checks.support import a, linear
from theory import OLS, Attention, Bayes, Head, Mixture, Ridge, SparseTask, Task, Unsupported, expand, single_head
from theory.symbols import D, d


def test_sizes_that_grow_together_in_closed_form():
    claim = linear(a), Task(d, 2 * d), {a: 0.5, d: 10}
    with pytest.raises(ValueError, match="growing='d'"):
        verify("(a-1)^2", *claim, kind="limit")
    assert verify("(a-1)^2", *claim, kind="limit", growing="d").verdict == "refuted"
    assert verify("(a-1)^2 + a^2/2", *claim, kind="limit", growing="d").proved
    assert verify("(a-1)^2 + a^2/2 + a^2/(2*d)", *claim, growing=d).proved
    assert verify("(d + 1)/D", linear(D / (D + d + 1)), Task(d, D), {d: 3}).proved
    sparse = SparseTask(d, 1, 3 * d, noise_std=1, weights="sign")
    assert [verify(x, OLS(), sparse, kind="limit", growing="d").verdict for x in ("1/2", "1/3")] == [
        "confirmed",
        "refuted",
    ]
    square = SparseTask(d, 1, d, noise_std=1, weights="sign")
    assert verify("1", OLS(), square, kind="limit", growing="d").verdict == "refuted"
    assert verify("(sqrt(5) - 1)/2", Ridge(1), square, kind="limit", growing="d")


def test_a_limit_that_is_right_only_relative_to_its_size_is_refuted():
    task = Task(d, d, prior_covariance=1)
    miss = verify("d/sqrt(5)", Ridge(1), task, kind="limit", growing="d").evidence[0]
    assert (miss.verdict, miss.found) == ("refuted", pytest.approx(0.1258, abs=1e-4))


def test_ridge_and_bayes_have_a_joint_limit():
    noisy = Task(d, d, noise_std=1)
    assert verify("(1 + sqrt(5))/2", Bayes(noisy), noisy, kind="limit", growing="d")
    fading = Ridge(1 / d), Task(d, 2 * d, noise_std=1)
    assert [verify(x, *fading, kind="limit", growing="d").verdict for x in ("2", "3/2")] == ["confirmed", "refuted"]


def test_a_task_that_does_not_grow_is_never_taken_to_its_limit():
    a = sp.Symbol("a", positive=True)
    step, task = Attention([Head(a, 1)], activation="linear"), Mixture([Task(3, D), Task(3, 5)])
    with pytest.raises(Unsupported, match=r"to grow, but their D are \(D, 5\)"):
        expand(step, task)
    assert optimal({"a": 1}, step, task).verdict == "refuted"
    assert verify("2/5", step.subs(a=1), task, kind="limit")
    assert optimal({"a": "5*D/(7*D + 10)"}, step, task, {D: 20}, exact=True)


def test_a_coefficient_too_large_for_a_float_is_still_within_a_big_O():
    assert verify("O(1/D)", single_head(1.5), Task(d, D), {d: 1000}).proved
