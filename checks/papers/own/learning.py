"""These claims say where gradient flow takes the softmax heads of Cui et al."""

from functools import cache

import sympy as sp

from checks.claim import Claim
from checks.kinds.measured import below, rounds_to
from checks.measure import Figure
from checks.papers.flows import near, random_start
from checks.verdicts import Route
from theory import Attention, Flow, Head, Task, gradient_flow, optimize, two_head
from theory.symbols import c, v

_SOURCE, _SETTING, TASK = "this project", "d = 5, D = 40", Task(5, 40)
a1, v1, a2, v2 = WEIGHTS = sp.symbols("a1 v1 a2 v2", real=True)
ONE, TWO = Attention([Head(a1, v1)]), Attention([Head(a1, v1), Head(a2, v2)])


@cache
def _end_of_one() -> float:
    return gradient_flow(ONE, TASK, {a1: 0.1, v1: -0.05}, [40]).loss[0]


@cache
def _flow_of_two() -> Flow:
    return gradient_flow(TWO, TASK, random_start(WEIGHTS, 0.1), [10])


@cache
def _best_of_the_paper() -> float:
    return float(optimize(two_head(c, v), TASK).loss)


CLAIMS = [
    Claim(
        "iclverify/flow-of-one-head",
        _SOURCE,
        "From small weights, gradient flow need not find the better sign of v. At d = 5 and D = 40, one head with "
        "A = aI goes from (a, v) = (0.1, −0.05) to the best positive head, whose loss is 0.3614, though the best "
        "negative one has 0.2861.",
        [near("the loss at t = 40", _end_of_one, 0.3614, 1e-4, _SETTING)],
        scope=f"{_SETTING}, and that one start",
    ),
    Claim(
        "iclverify/flow-of-two-heads",
        _SOURCE,
        "From small weights, two heads with A = aI do not go to the best (c, v) of Cui et al.'s family. At d = 5 and "
        "D = 40 that has the loss 0.1690. The flow passes below it, with heads of opposite signs.",
        [
            rounds_to("the least loss over (c, v)", _best_of_the_paper, "0.1690", _SETTING, Route.SEARCH),
            below("the loss at t = 10", lambda: Figure(_flow_of_two().loss[0], 1e-4), "0.1690", 0.1690, _SETTING),
            below("a₁a₂", lambda: Figure(_flow_of_two().at[a1][0] * _flow_of_two().at[a2][0], 1e-4), "0", 0, _SETTING),
        ],
        scope=f"{_SETTING}, and one random start with weights of size 0.1",
    ),
]
