import numpy as np
import pytest
import sympy as sp

from checks import beats, optimal, verify
from checks.kinds.formula import Formula
from montecarlo import simulate
from tests.checks.support import a, linear, p
from theory import OLS, CustomTask, GradientDescent, Lasso, Mixture, Ridge, SparseTask, Task, single_head
from theory.symbols import D, d


@pytest.mark.slow
def test_a_sample_without_spread():
    idle = Lasso(1000), SparseTask(4, 3, 8, weights="sign")
    verdicts = [verify(x, *idle, kind="exact").verdict for x in ("1", "1.0001", "1.02")]
    assert verdicts == ["confirmed", "inconclusive", "refuted"]


def test_mixtures():
    lengths = Mixture([Task(d, D), Task(d, 2 * D)])
    assert verify("(a - 1)^2 + 3*a^2*(d + 1)/(4*D)", linear(a), lengths, {a: 1, d: 2}).proved
    assert optimal({a: "4*D/(4*D + 3*(d + 1))"}, linear(a), lengths, {d: 2, D: 5}, exact=True).proved
    wild = Mixture([Task(2, 2, noise_std=1), Task(2, 9)], [p, 1 - p])
    assert [verify("0", OLS(), wild, {p: x}, kind="exact").verdict for x in (0, 0.5)] == ["confirmed", "refuted"]


def test_a_covariance_that_loses_rank_at_a_point():
    task = Task(2, 9, noise_std=1, covariance=sp.diag(1, a))
    miss = verify("4/3", OLS(), task, {a: [1, 0]}, kind="exact").evidence[0]
    assert (miss.verdict, miss.point, miss.found) == ("refuted", {"a": 0}, pytest.approx(8 / 7, rel=0.01))
    on_full_rank = verify("4/3", OLS(), task, {a: 1}, kind="exact", where="a > 0")
    assert on_full_rank.proved
    assert "a > 0" in on_full_rank.scope
    assert Formula("4/3", OLS(), task, {a: 1}, kind="exact").proof() is None


def test_a_function_is_judged_afresh_each_time():
    gain = [1.0]

    def step(x, y, query):
        return gain[0] * np.einsum("pij,pi,pj->p", x, y, query) / y.shape[1]

    task = Task(2, 20)
    assert beats(step, single_head(3), task)
    assert verify("1/5", step, task, kind="upper")
    gain[0] = 3
    assert beats(step, single_head(3), task).verdict == "refuted"
    assert beats(step, single_head(3), Task(2, D)).verdict == "inconclusive"


def test_a_custom_task():
    def constant(rng, count):
        return rng.normal(size=(count, 4, 1)), np.ones((count, 4)), np.zeros((count, 1)), 1 + rng.normal(size=count)

    assert beats(lambda x, y, query: y.mean(1), Ridge(1), CustomTask(constant))
    with pytest.raises(ValueError, match="kind='exact'"):
        verify("1", Ridge(1), CustomTask(constant))
    for task in (CustomTask(constant), Mixture([CustomTask(constant), Task(1, 4, prior_scale=0, noise_std=2**0.5)])):
        verdicts = [verify(x, lambda x, y, query: 0 * y[:, 0], task, kind="exact").verdict for x in ("2", "2.1")]
        assert verdicts == ["confirmed", "refuted"]


@pytest.mark.slow
def test_a_function_that_diverges_on_rare_prompts_gets_no_verdict_from_the_others():
    """Twenty steps have the loss 3.7e7, though a sample of 20,000 prompts shows 0.32. One step has 0.62."""
    task = Task(2, 10, noise_std=0.5)
    many, one = (lambda x, y, query, k=k: GradientDescent(0.45, k).predict(x, y, query) for k in (20, 1))
    assert not any(simulate(many, task, 20_000, seed).reliable for seed in range(10))
    assert beats(many, one, task).verdict == "inconclusive"
    assert verify(1, one, task, kind="upper")
