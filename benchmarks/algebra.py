"""How long the theory's calls and the command's help take, beside their aims.

Run: python -m benchmarks.algebra
"""

import subprocess
import sys
from functools import partial

import numpy as np
import sympy as sp
from sympy.core.cache import clear_cache

from benchmarks.common import machine, seconds, table
from theory import Layer, LinearStack, Task, exact_loss, expand, optimize, single_head, two_head
from theory.symbols import D, c, d, v

STEPS, SHRINKS = sp.symbols("a:3"), sp.symbols("b:3")
FLOATS = np.random.default_rng(0).normal(size=(4, 20, 20)) / 20


def stack(steps, shrinks=(0, 0, 0)) -> LinearStack:
    return LinearStack(list(map(Layer, steps, shrinks)))


CASES = {
    "`expand`, two symbolic heads": (2, lambda: (clear_cache(), expand(two_head(c, v), Task(d, D)).expr)),
    "`exact_loss`, one head": (0.02, partial(exact_loss, single_head(3), Task(5, 1000))),
    "`exact_loss`, two heads": (0.2, partial(exact_loss, two_head(0.4, 2), Task(5, 1000))),
    "`optimize(exact=True)`, one head": (2, partial(optimize, single_head(v), Task(5, 1000), exact=True)),
    "`optimize(exact=True)`, two heads": (30, partial(optimize, two_head(c, v), Task(5, 1000), exact=True)),
    "`exact_loss`, three symbolic layers of GD++": (
        10,
        lambda: (clear_cache(), exact_loss(stack(STEPS, SHRINKS), Task(d, D, noise_std=c))),
    ),
    "`exact_loss`, three layers of 20×20 floats": (
        10,
        partial(exact_loss, stack(FLOATS[:3]), Task(20, 40, covariance=FLOATS[3] @ FLOATS[3].T)),
    ),
    "`optimize(exact=True)`, two layers of GD++": (
        5,
        partial(optimize, stack(STEPS[:2], (c, 0)), Task(10, 10), exact=True),
    ),
    "`optimize(exact=True)`, three layers of descent": (5, partial(optimize, stack(STEPS), Task(10, 10), exact=True)),
    "`iclverify --help`": (
        0.5,
        partial(subprocess.run, [sys.executable, "-m", "iclverify", "--help"], capture_output=True),
    ),
}


def main() -> None:
    times = seconds({name: run for name, (_, run) in CASES.items()}, 3)
    print(machine(), "\n")
    table(
        ["call", "seconds", "aim", "time over aim"],
        [[x, f"{times[x]:.3g}", str(aim), f"{times[x] / aim:.2f}"] for x, (aim, _) in CASES.items()],
    )


if __name__ == "__main__":
    main()
