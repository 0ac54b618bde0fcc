"""How long the theory's calls and the command's help take, beside their aims.

Run: python -m benchmarks.algebra
SymPy and the derivations remember what they have done, so each call of `FIRST_CALLS` runs once, in a new process.
Its time includes printing the result. A call past a limit is there to show that it is refused at once.
"""

import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import sympy as sp

from benchmarks.common import machine, seconds, table
from checks import verify
from theory import (
    Attention,
    Head,
    Layer,
    LinearStack,
    Task,
    Unsupported,
    exact_loss,
    expand,
    optimize,
    single_head,
    two_head,
)
from theory.symbols import D, c, d, v

STEPS, SHRINKS = sp.symbols("a:3"), sp.symbols("b:2")
A, B, C, H = (sp.MatrixSymbol(name, d, d) for name in "ABCH")
u = sp.MatrixSymbol("u", d, 1)


def stack(steps, shrinks=()) -> LinearStack:
    return LinearStack(list(map(Layer, steps, [*shrinks, 0, 0, 0])))


def head(A, v, activation="softmax", **others) -> Attention:
    return Attention([Head(A, v, **others)], activation=activation)


def floats(size: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=(size, size)) / (10 * size**0.5)


def covariance(size: int) -> np.ndarray:
    x = np.random.default_rng(size).normal(size=(size, 2 * size))
    return x @ x.T / (2 * size)


def symbols(size: int) -> sp.Matrix:
    return sp.Matrix(size, size, sp.symbols(f"a:{size**2}", real=True))


def second_order_claim() -> object:
    formula = expand(single_head(v), Task(d, D), order=2).expr
    return verify(f"{formula} + O(1/D^3)", single_head(v), Task(d, D), {d: [2, 5], v: [6, 8]}, order=2)


def refused(call: Callable[[], object]) -> str:
    try:
        call()
    except Unsupported as error:
        return str(error)
    raise AssertionError("this call is past a limit, but was answered")


best = partial(optimize, exact=True)

# By name: the aim in seconds, and the call.
FIRST_CALLS: dict[str, tuple[float, Callable[[], object]]] = {
    "`expand`, two symbolic heads": (2, lambda: expand(two_head(c, v), Task(d, D))),
    "the same at order 2": (5, lambda: expand(two_head(c, v), Task(d, D), order=2)),
    "`expand`, matrix symbols A and H": (5, lambda: expand(head(A, v), Task(d, D, covariance=H))),
    "`expand` at order 2, matrix symbols A and u": (5, lambda: expand(head(A, v, u=u), Task(d, D), order=2)),
    "`expand`, a 3×3 A of symbols": (5, lambda: expand(head(symbols(3), v), Task(3, D))),
    "`expand`, a 4×4 A of symbols: refused": (1, lambda: refused(lambda: expand(head(symbols(4), v), Task(4, D)))),
    "`expand`, 32×32 floats": (5, lambda: expand(head(floats(32), 3), Task(32, D, covariance=covariance(32)))),
    "`expand`, a symbolic v, 5×5 floats": (5, lambda: expand(single_head(v), Task(5, D, covariance=covariance(5)))),
    "`verify` at order 2, with O(1/D³)": (5, second_order_claim),
    "`exact_loss`, a linear layer of matrix symbols": (
        5,
        lambda: exact_loss(head(A, v, "linear", u=u), Task(d, D, covariance=H, noise_std=c)),
    ),
    "`exact_loss`, three symbolic layers of GD++": (
        10,
        lambda: exact_loss(stack(STEPS, SHRINKS), Task(d, D, noise_std=c)),
    ),
    "`exact_loss`, three layers of matrix symbols, with H": (
        10,
        lambda: exact_loss(stack([A, B, C]), Task(d, D, covariance=H)),
    ),
    "`exact_loss`, three layers of 20×20 floats": (
        10,
        lambda: exact_loss(stack([floats(20, k) for k in range(3)]), Task(20, 40, covariance=covariance(20))),
    ),
    "`optimize(exact=True)`, one head": (2, lambda: best(single_head(v), Task(5, 1000))),
    "`optimize(exact=True)`, two heads": (5, lambda: best(two_head(c, v), Task(5, 1000))),
    "`optimize(exact=True)`, two steps, any d and D": (5, lambda: best(stack(STEPS[:2]), Task(d, D))),
    "`optimize(exact=True)`, three steps": (5, lambda: best(stack(STEPS), Task(10, 10))),
    "`optimize(exact=True)`, three layers of GD++": (5, lambda: best(stack(STEPS, SHRINKS), Task(5, 20))),
    "the same for any d and D: refused": (1, lambda: refused(lambda: best(stack(STEPS, SHRINKS), Task(d, D)))),
}
REPEATED: dict[str, tuple[float, Callable[[], object]]] = {
    "`exact_loss`, one head": (0.02, partial(exact_loss, single_head(3), Task(5, 1000))),
    "`exact_loss`, two heads": (0.2, partial(exact_loss, two_head(0.4, 2), Task(5, 1000))),
    "`iclverify --help`": (
        0.5,
        partial(subprocess.run, [sys.executable, "-m", "iclverify", "--help"], capture_output=True),
    ),
}


def first_call(name: str) -> float:
    start = time.perf_counter()
    repr(FIRST_CALLS[name][1]())
    return time.perf_counter() - start


def main() -> None:
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        times = dict(zip(FIRST_CALLS, pool.map(first_call, FIRST_CALLS, chunksize=1), strict=True))
    times |= seconds({name: run for name, (_, run) in REPEATED.items()})
    print(machine(), "\n")
    table(
        ["call", "seconds", "aim", "time over aim"],
        [[x, f"{times[x]:.3g}", str(aim), f"{times[x] / aim:.2f}"] for x, (aim, _) in (FIRST_CALLS | REPEATED).items()],
    )


if __name__ == "__main__":
    main()
