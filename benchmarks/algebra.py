"""How long the theory's calls and the command's help take, beside their aims.

Run: python -m benchmarks.algebra [--cpu] [--tensorgrad PYTHON]
PYTHON is the interpreter of a separate environment that has tensorgrad, which is under the AGPL.
SymPy and the derivations remember what they have done, so each call of `FIRST_CALLS` runs once, in a new process.
Its time includes printing the result. A call past a limit is there to show that it is refused at once.
"""

import multiprocessing
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import sympy as sp

from benchmarks.common import clock, machine, seconds, table
from checks import verify
from theory import (
    Attention,
    Gaussian,
    GradientDescent,
    Head,
    Layer,
    LinearStack,
    Model,
    Task,
    Unsupported,
    exact_loss,
    expand,
    expect,
    optimize,
    single_head,
    two_head,
)
from theory.losses import formulas, ratio_of_sums, scalar_layers, softmax
from theory.symbols import D, X, c, d, v, x_q, y

STEPS, SHRINKS = sp.symbols("a:3"), sp.symbols("b:2")
A, B, C, H = (sp.MatrixSymbol(name, d, d) for name in "ABCH")
u = sp.MatrixSymbol("u", d, 1)
Z = Gaussian("Z", (D, d), covariance=H)
G, GUESS, WEIGHTS = map(sp.ImmutableMatrix, ([[0.4, 0.1], [-0.2, 0.6]], [0.5, 0], sp.diag(0.5, 1, 1.5, 2)))
SKEWED = {"noise_std": 0.5, "covariance": [[2, 0.5], [0.5, 1]], "prior_covariance": [[1, -0.25], [-0.25, 0.5]]}
i, z = sp.symbols("i z", real=True)

# It prints the seconds for E tr((ZᵀZ)³) at H = I. With A and a covariance it takes minutes.
TENSORGRAD = """
import time, sympy, tensorgrad as tg
n, d = sympy.symbols("n d")
Z = tg.Variable("Z", n=n, i=d)
start = time.{clock}()
parts = [Z.rename(n=f"n{{k}}", i=f"i{{(k + side) % 3}}") for k in range(3) for side in (0, 1)]
mean = tg.Expectation(tg.Product(parts), Z).full_simplify()
assert not mean.depends_on(Z)
print(time.{clock}() - start)
"""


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


def heavy_ball() -> Model:
    before = weights = sp.ZeroMatrix(d, 1)
    for _ in range(3):
        before, weights = weights, weights + X.T * (y - X * weights) / (2 * D) + (weights - before) / 4
    return Model(x_q.T * weights)


def relu_scores() -> Model:
    return Model(v / D * sp.Sum(sp.Max(sp.Trace(X[i, :] * x_q), 0) * y[i, 0], (i, 0, D - 1)))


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
    "`expect` of tr((ZᵀZA)⁶) under a covariance": (2, lambda: expect(sp.Trace((Z.T * Z * A) ** 6))),
    "a `Model` with weighted examples": (
        2,
        lambda: exact_loss(Model(x_q.T * G * X.T * WEIGHTS * y / D), Task(2, 4, **SKEWED)),
    ),
    "a `Model` with a first guess": (
        2,
        lambda: exact_loss(
            Model(x_q.T * (GUESS + G * X.T * (y - X * GUESS) / D)), Task(2, 10, prior_mean=[1, -0.5], **SKEWED)
        ),
    ),
    "a `Model` of three heavy-ball steps": (2, lambda: exact_loss(heavy_ball(), Task(3, 20, noise_std=0.5))),
    "a `Model` with ReLU scores": (2, lambda: exact_loss(relu_scores(), Task(d, D, noise_std=c))),
    "a linear head on ReLU labels": (
        2,
        lambda: exact_loss(head(1, v, "linear"), Task(d, D, noise_std=c, link=sp.Max(z, 0))),
    ),
    "`expand`, a linear head (A + B)⁵": (10, lambda: expand(head((A + B) ** 5, 1, "linear"), Task(d, D))),
    "the same with (A + B)⁷: refused": (
        1,
        lambda: refused(lambda: expand(head((A + B) ** 7, 1, "linear"), Task(d, D))),
    ),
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
    "`exact_loss`, two layers of a 2×2 matrix symbol, with B ≠ 0": (
        10,
        lambda: exact_loss(stack([A, A], [c]).subs(d=2), Task(2, D, noise_std=1)),
    ),
    "`optimize(exact=True)`, one head": (2, lambda: best(single_head(v), Task(5, 1000))),
    "`optimize(exact=True)`, two heads": (5, lambda: best(two_head(c, v), Task(5, 1000))),
    "`optimize(exact=True)`, two steps, any d and D": (5, lambda: best(stack(STEPS[:2]), Task(d, D))),
    "`optimize(exact=True)`, three steps": (5, lambda: best(stack(STEPS), Task(10, 10))),
    "`optimize(exact=True)`, three layers of GD++": (5, lambda: best(stack(STEPS, SHRINKS), Task(5, 20))),
    "the same for any d and D: refused": (1, lambda: refused(lambda: best(stack(STEPS, SHRINKS), Task(d, D)))),
}
# By name: a fast rule's call, and the same by the general rule.
FAST_RULES: dict[str, list[Callable[[], object]]] = {
    "two softmax heads, order 1": [
        lambda: softmax.series(two_head(c, v), Task(d, D), 1),
        lambda: ratio_of_sums.series(Model(two_head(c, v).prediction), Task(d, D), 1),
    ],
    "five steps of descent": [
        partial(rule.excess_risk, GradientDescent(v, 5), Task(d, D, noise_std=c)) for rule in (scalar_layers, formulas)
    ],
}
STANDARD = Gaussian("Z", (D, d))
ONCE = [lambda: expect(sp.Trace((STANDARD.T * STANDARD) ** 3)).expr]
ONCE += [call for _, call in FIRST_CALLS.values()] + [call for pair in FAST_RULES.values() for call in pair]
REPEATED: dict[str, tuple[float, Callable[[], object]]] = {
    "`exact_loss`, one head": (0.02, partial(exact_loss, single_head(3), Task(5, 1000))),
    "`exact_loss`, two heads": (0.2, partial(exact_loss, two_head(0.4, 2), Task(5, 1000))),
    "`iclverify --help`": (
        0.5,
        partial(subprocess.run, [sys.executable, "-m", "iclverify", "--help"], capture_output=True),
    ),
}


def first_call(number: int) -> float:
    start = clock()
    result = ONCE[number]()
    if number:  # tensorgrad's time has no printing in it either
        repr(result)
    return clock() - start


def main() -> None:
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        third_power, *others = pool.map(first_call, range(len(ONCE)), chunksize=1)
    times, rules = dict(zip(FIRST_CALLS, others, strict=False)), others[len(FIRST_CALLS) :]
    times |= seconds({name: run for name, (_, run) in REPEATED.items()})
    print(machine(), "\n")
    table(
        ["call", "seconds", "aim", "time over aim"],
        [[x, f"{times[x]:.3g}", str(aim), f"{times[x] / aim:.2f}"] for x, (aim, _) in (FIRST_CALLS | REPEATED).items()],
    )
    table(
        ["fast rule", "seconds", "by the general rule", "ratio"],
        [
            [x, f"{a:.3g}", f"{b:.3g}", f"{b / a:.0f}×"]
            for x, a, b in zip(FAST_RULES, rules[::2], rules[1::2], strict=True)
        ],
    )
    if "--tensorgrad" in sys.argv:
        python = sys.argv[sys.argv.index("--tensorgrad") + 1]
        theirs = float(subprocess.check_output([python, "-c", TENSORGRAD.format(clock=clock.__name__)]))
        row = ["E tr((ZᵀZ)³)", f"{third_power:.3g}", f"{theirs:.3g}", f"{theirs / third_power:.0f}×"]
        table(["call", "seconds", "tensorgrad", "ratio"], [row])


if __name__ == "__main__":
    main()
