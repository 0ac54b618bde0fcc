import math

import sympy as sp

from checks import verify
from tests.checks.support import (
    linear,
)
from theory import (
    Attention,
    Head,
    Task,
    single_head,
)
from theory.symbols import d


def test_sizes_that_grow_together_by_extrapolation():
    # At a = 1/√d the weights keep a variance of e − 1, and the loss tends to e·d/D.
    model, task = Attention([Head(1 / sp.sqrt(d), sp.sqrt(d))], attend_to_self=False), Task(d, 2 * d)
    verdicts = [verify(x, model, task, kind="limit", growing="d").verdict for x in ("exp(1)/2", "1.02*exp(1)/2")]
    assert verdicts == ["confirmed", "refuted"]
    # With its own token the query takes all the weight, but at this small a only far beyond any size in reach.
    slow = Attention([Head(1 / (100 * sp.sqrt(d)), sp.sqrt(d))])
    assert verify("1", slow, task, kind="limit", growing="d").verdict == "inconclusive"


def test_a_loss_that_grows_unseen_is_not_extrapolated():
    head = single_head(sp.sqrt(d))
    assert verify("1", head, Task(d, d), kind="limit", growing="d")
    assert not verify("1", head, Task(d, 2 * d, noise_std=sp.sqrt(d) / 10**6), kind="limit", growing="d")
    miss = verify("5", linear(1), Task(d, 3), kind="limit", growing="d").evidence[0]
    assert (miss.verdict, miss.claimed, miss.found) == ("refuted", 0, math.inf)
