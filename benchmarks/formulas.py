"""The precision per second of a `Model` and of `pretrained`, over that of plain NumPy scripts for the same loss.

Run: python -m benchmarks.formulas [--cpu] (about a minute)
"""

from functools import partial

import numpy as np
import sympy as sp

from benchmarks.common import machine, seconds, table
from benchmarks.plain import NOISE, by_hand, draw, one_step, ridge
from montecarlo import pretrained, simulate
from theory import Model, Task
from theory.symbols import D, X, d, x_q, y

SIZE, EXAMPLES, POOL, PROMPTS = 16, 32, 32, 768  # of pretraining
RUNS = 400  # they give each variance to 7%


def script(solve, runs=RUNS):
    """Fit x_qᵀG Xᵀy/D. The loss of each fit is taken from its closed form, which the simulator may not know."""
    rng, losses = np.random.default_rng(1), []
    for _ in range(runs):
        x, labels, query, target = draw(SIZE, EXAMPLES, rng, PROMPTS, rng.standard_normal((POOL, SIZE)) / SIZE**0.5)
        fit = solve((query[:, :, None] * (labels[:, None] @ x / EXAMPLES)).reshape(PROMPTS, -1), target)
        spread = (EXAMPLES + 1 + SIZE * (1 + NOISE**2)) / EXAMPLES
        losses.append(1 + NOISE**2 + (spread * fit @ fit - 2 * fit[:: SIZE + 1].sum()) / SIZE)
    return np.mean(losses), np.std(losses, ddof=1) / runs**0.5


def cases():
    """Yield a name, our call, and the same by hand."""
    step = x_q.T * X.T * y / D
    for name, noise, formula, predict in [
        ("one step", NOISE, step, one_step),
        ("one step", 0, step, one_step),
        ("ridge", 0, x_q.T * (X.T * X + D * sp.Identity(d) / 10) ** -1 * X.T * y, ridge),
        ("tanh of one step", 0, sp.tanh(sp.Trace(step)), lambda *prompts: np.tanh(one_step(*prompts))),
    ]:
        ours = partial(simulate, Model(formula), Task(5, 1000, noise_std=noise), 10**6)
        loop = partial(by_hand, predict, partial(draw, 5, 1000, noise=noise), 10_000, 100)
        yield f"`Model` of {name}, d = 5, D = 1000, σ = {noise}", ours, loop
    layer = Model(x_q.T * sp.MatrixSymbol("G", d, d) * X.T * y / D)
    ours = partial(pretrained, layer, Task(SIZE, EXAMPLES, noise_std=NOISE), PROMPTS, POOL, runs=RUNS)
    yield "`pretrained`, over `lstsq`", ours, partial(script, lambda a, b: np.linalg.lstsq(a, b)[0])
    yield "`pretrained`, over normal equations", ours, partial(script, lambda a, b: np.linalg.solve(a.T @ a, b @ a))


def main() -> None:
    rows = []
    for name, ours, theirs in cases():
        estimate, (mean, stderr) = ours(), theirs()
        if abs(estimate.mean - mean) > 5 * np.hypot(estimate.stderr, stderr):
            raise SystemExit(f"{name}: the script gives {mean}, and the simulator {estimate}")
        own, other = seconds({"ours": ours, "theirs": theirs}, rounds=1).values()
        rows.append([name, f"{own:.2f}", f"{other:.2f}", f"{other * stderr**2 / (own * estimate.stderr**2):,.1f}×"])
    print(f"{machine()}. Precision is 1/stderr².\n")
    table(["case", "seconds", "the script's", "precision per second, over the script's"], rows)


if __name__ == "__main__":
    main()
