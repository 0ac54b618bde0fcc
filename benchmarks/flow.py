"""Four rank-one heads at d = 4 through all their plateaus, whose target is 5 s with the derivation.

With `--starts` it also follows these heads, and one and two softmax heads, from many random starts. That takes minutes.

Run: python -m benchmarks.flow [--starts] [--cpu]
"""

import sys
import warnings

import numpy as np

from benchmarks.common import clock, machine, table
from checks.papers import yedi_zhang
from checks.papers.flows import plateaus, random_start
from checks.papers.own.learning import ONE, TASK, TWO, WEIGHTS
from theory import gradient_flow, two_head

TARGET = 5.0


def shown(numbers):
    return ", ".join(f"{x:.4f}" for x in numbers)


def timed():
    """The first flow pays for the derivation and the imports, and the second is charged for them too."""
    rows, spent = [], []
    for size in (0.01, 0.01, 1e-6):
        start = clock()
        flow = yedi_zhang.separate_flow_from(size, 0)
        spent.append(clock() - start)
        rows.append([f"{size:g}", shown(plateaus(flow))])
    totals = spent[0], spent[0] - spent[1] + spent[2]
    rows = [[*row, f"{x:.2f}", f"{x / TARGET:.2f}"] for row, x in zip(rows[1:], totals, strict=True)]
    table(["starting weights", "plateaus", "seconds", "time over target"], rows)


def end(model, start, time):
    flow = gradient_flow(model, TASK, start, [time])
    return [shown(start.values()), shown(flow.at[x][0] for x in start), shown(flow.loss)]


def from_many_starts():
    warnings.filterwarnings("ignore", "the flow may diverge")
    table(["(a, v)", "at t = 60", "loss"], [end(ONE, random_start(WEIGHTS[:2], 0.01, k), 60) for k in range(10)])
    table(["(a₁, v₁, a₂, v₂)", "at t = 100", "loss"], [end(TWO, random_start(WEIGHTS, 0.01, k), 100) for k in range(6)])
    family = two_head(*WEIGHTS[:2])
    starts = [dict(zip(WEIGHTS, x, strict=False)) for x in np.random.default_rng(0).uniform([0, 1], [1, 3], (3, 2))]
    table(["(c, v)", "at t = 1000", "loss"], [end(family, start, 1000) for start in starts])
    table(["seed", "plateaus"], [[str(k), shown(plateaus(yedi_zhang.separate_flow_from(0.01, k)))] for k in range(6)])


if __name__ == "__main__":
    print(machine(), end="\n\n")
    timed()
    if "--starts" in sys.argv:
        from_many_starts()
