import numpy as np
import pytest
import sympy as sp

from checks import beats, optimal, verify
from theory import (
    OLS,
    Attention,
    BadInput,
    Bayes,
    CustomTask,
    Head,
    Mixture,
    Ridge,
    SparseTask,
    Task,
    Unsupported,
    expand,
    optimize,
    single_head,
)
from theory.symbols import D, d

a, p = sp.symbols("a p", real=True)
LINEAR = Attention([Head(a, 1)], activation="linear")


def test_a_function_is_judged_afresh_each_time():
    gain = [1.0]

    def step(x, y, query):
        return gain[0] * np.einsum("pij,pi,pj->p", x, y, query) / y.shape[1]

    task = Task(2, 20)
    assert beats(step, single_head(3), task)
    assert verify("3/20", step, task, kind="upper", name="step").verdict == "inconclusive"
    gain[0] = 3
    assert beats(step, single_head(3), task).verdict == "refuted"
    assert beats(step, single_head(3), Task(2, D)).verdict == "inconclusive"


def test_estimators_against_attention_on_either_task():
    task = Task(3, 12, noise_std=0.5)
    assert beats(Bayes(task), Ridge(0.5), task)
    assert beats(OLS(), single_head(3), task)
    assert beats(OLS(), single_head(3), SparseTask(3, 1, 12))
    assert verify(
        "d/(D - d - 1) + 1", OLS(), Task(d, D, noise_std=1), {d: 2, D: 9}, kind="exact", where="D >= d + 2"
    ).proved


def test_mixtures():
    lengths = Mixture([Task(d, D), Task(d, 2 * D)])
    assert verify("(a - 1)^2 + 3*a^2*(d + 1)/(4*D)", LINEAR, lengths, {a: 1, d: 2}).proved
    assert optimal({a: "4*D/(4*D + 3*(d + 1))"}, LINEAR, lengths, {d: 2, D: 5}, exact=True).proved
    wild = Mixture([Task(2, 2, noise_std=1), Task(2, 9)], [p, 1 - p])
    assert [verify("0", OLS(), wild, {p: x}, kind="exact").verdict for x in (0, 0.5)] == ["confirmed", "refuted"]


def test_a_covariance_that_loses_rank_at_a_point():
    task = Task(2, 9, noise_std=1, covariance=sp.diag(1, a))
    assert not verify("4/3", OLS(), task, {a: [1, 0]}, kind="exact")
    on_full_rank = verify("4/3", OLS(), task, {a: 1}, kind="exact")
    assert not on_full_rank.proved or "a > 0" in on_full_rank.scope


def test_a_custom_task():
    def constant(rng, count):
        return rng.normal(size=(count, 4, 1)), np.ones((count, 4)), np.zeros((count, 1)), 1 + rng.normal(size=count)

    assert beats(lambda x, y, query: y.mean(1), Ridge(1), CustomTask(constant))
    with pytest.raises(ValueError, match="kind='exact'"):
        verify("1", Ridge(1), CustomTask(constant))


def test_a_task_that_does_not_grow_is_never_taken_to_its_limit():
    a = sp.Symbol("a", positive=True)
    step, task = Attention([Head(a, 1)], activation="linear"), Mixture([Task(3, D), Task(3, 5)])
    for call in (
        lambda: expand(step, task),
        lambda: optimize(step, task, exact=False),
        lambda: optimal({"a": 1}, step, task),
    ):
        with pytest.raises(Unsupported, match="keeps D = 5"):
            call()
    assert verify("2/5", step.subs(a=1), task, kind="limit")
    assert optimal({"a": "5*D/(7*D + 10)"}, step, task, {D: 20}, exact=True)


def test_a_grid_sets_a_functions_arguments_but_not_a_field_in_which_two_models_differ():
    def shrunk(x, y, query, rate=1):
        return rate * (y * (x @ query[:, :, None])[:, :, 0]).mean(axis=1)

    outcome = beats(shrunk, Ridge(100), Task(2, 10), {"rate": [0.5, 3]})
    assert (outcome.verdict, outcome.evidence[0].point) == ("refuted", {"rate": 3})
    with pytest.raises(BadInput, match="penalty in both models"):
        beats(Ridge(0.1), Ridge(1), Task(2, 10), {"penalty": 0.1})
