import numpy as np
import pytest

from checks import beats, verify
from checks.asymptotes import Asymptote
from checks.kinds.beats import Beats
from tests.checks.support import linear
from theory import OLS, Bayes, GradientDescent, Ridge, SparseTask, Task, single_head, two_head
from theory.symbols import D, c, d, v


@pytest.mark.slow
def test_one_model_beats_another():
    two, one = two_head(c, v), single_head(v)
    assert beats(two, one, Task(5, D), {"c": [0.3, 0.9], "v": 3})
    assert beats(two, one, Task(5, D), {"c": 0.3, "v": 3, "D": 100})
    lost = beats(two, one, Task(5, D), {"c": [0.3, -0.2], "v": 3})
    assert (lost.verdict, lost.evidence[0].point["c"]) == ("refuted", -0.2)
    assert beats(one, one, Task(5, 10), {"v": 3}).verdict == "refuted"
    assert not beats(two_head(1, 3), single_head(3), Task(5, 10))
    assert beats(Ridge(0.1), GradientDescent(0.1, 1), SparseTask(4, 2, 8))


def test_comparisons_that_need_no_simulation():
    for task in (Task(d, D), Task(d, 20)):
        assert beats(two_head(1, v), single_head(v), task, {d: 2, v: 3}).verdict == "refuted"
    square = SparseTask(4, 2, 4, noise_std=0.5)
    assert [beats(*pair, square).verdict for pair in ((Ridge(0.1), OLS()), (OLS(), Ridge(0.1)))] == [
        "confirmed",
        "refuted",
    ]
    assert beats(single_head(3), single_head(1), Task(5, D))
    assert beats(single_head(1), single_head(3), Task(5, D)).verdict == "refuted"
    assert beats(single_head(1), single_head(1.2), Task(5, D)).verdict == "inconclusive"
    assert beats(linear(D / (D + d + 1)), linear(1), Task(d, D), {d: 2}).proved
    assert beats(linear(1), single_head(3), Task(5, D))


def test_the_second_order_decides_a_tie():
    # The coefficients of 1/D² are −131.5 and −42.2.
    assert [beats(single_head(x), single_head(-x), Task(5, D)).verdict for x in (5, -5)] == ["confirmed", "refuted"]


def test_estimators_against_attention_on_either_task():
    task = Task(3, 12, noise_std=0.5)
    assert beats(Bayes(task), Ridge(0.5), task)
    assert beats(OLS(), single_head(3), task)
    assert beats(OLS(), single_head(3), SparseTask(3, 1, 12))
    assert verify(
        "d/(D - d - 1) + 1", OLS(), Task(d, D, noise_std=1), {d: 2, D: 9}, kind="exact", where="D >= d + 2"
    ).proved


@pytest.mark.slow
def test_a_function_whose_mean_loss_is_infinite_beats_nothing():
    def by_pinv(x, y, query):
        return np.einsum("pji,pi,pj->p", np.linalg.pinv(x), y, query)

    outcome = beats(by_pinv, Ridge(1), Task(5, 6, noise_std=0.001))
    assert outcome.verdict == "inconclusive"
    assert "an infinite mean" in outcome.headline


def test_a_verdict_on_a_function_says_how_rare_an_event_it_could_have_seen():
    outcome = beats(Ridge(0.1), lambda x, y, query: y.mean(axis=1), Task(2, 10))
    assert outcome.verdict == "confirmed"
    assert "an event rarer than 1 in" in outcome.headline


def test_a_later_order_of_a_closed_form_proves_nothing_against_an_expansion(monkeypatch):
    """At v = 1 the first orders tie, and the second order of the expansion is not known."""
    losses = [Asymptote((2 - (v - 1) ** 2) / D - 1 / D**2), Asymptote(2 / D, remainder=1 / D)]
    monkeypatch.setattr("checks.kinds.beats.known_loss", lambda family, order, which: losses[which])
    claim = Beats(GradientDescent(v**2, 2), single_head(3), Task(2, D), {v: 2})
    assert claim.proof() is None
    losses[1] = Asymptote(2 / D)
    assert claim.proof()
