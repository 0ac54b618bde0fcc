"""Precision per second of the reduced methods, over that of the direct method on the same model and task.

Precision is 1 over the variance of the mean, measured between independent groups of prompts.
Times are those of `simulate` on all cores.
Run: python -m benchmarks.reduced [--cpu] [part of a row's name] (about a minute)
"""

import sys
from functools import partial

import numpy as np

from benchmarks.common import machine, seconds, table
from benchmarks.precision import mean_and_variance
from montecarlo import simulate
from theory import Attention, Bayes, Head, Lasso, Layer, LinearStack, Ridge, Task

D, LONG = 1000, 10**6
TIMED = {"direct": 0.1, "reduced": 0.2}  # shares of the prompts that the variance is measured on


def near_identity(d, scale):
    """As training leaves a matrix: off by a tenth, and not symmetric."""
    return np.round(scale * (np.eye(d) + 0.1 * np.random.default_rng(0).normal(size=(d, d)) / d**0.5), 4)


def cases():
    """Yield a name, a model, a task, and the direct prompts for its variance."""
    task, noisy, small = Task(5, D), Task(5, D, noise_std=0.5), np.linspace(-0.02, 0.02, 5)
    general = Attention([Head(near_identity(5, a), 0.5 / a, b=small, u=small) for a in (0.2, -0.1)])
    yield "one matrix head", Attention([Head(near_identity(5, 1 / 3), 3)]), task, 2 * 10**6
    yield "the same at d = 20", Attention([Head(near_identity(20, 1 / 5), 5)]), Task(20, D), 400_000
    rough = np.eye(20) / 40**0.5 + 0.05 * np.random.default_rng(0).normal(size=(20, 20)) / 20**0.5
    yield "a rougher one at d = 20", Attention([Head(rough.round(4), 40**0.5)]), Task(20, D), 400_000
    yield "one head with a b", Attention([Head(0.2, 5, b=2 * small)]), noisy, 10**6
    yield "two heads with b and u", general, task, 10**6
    yield "a linear layer", Attention([Head(near_identity(5, 1), 1)], activation="linear"), task, 10**6
    yield "a stack of three layers", LinearStack([Layer(near_identity(5, 0.8), 0.1)] * 3), task, 20_000
    yield "ridge", Ridge(0.01), task, 20_000
    yield "lasso", Lasso(0.01), task, 20_000
    yield "`Bayes`, σ = 0.5", Bayes(noisy), noisy, 20_000


def row(name, model, task, direct_prompts):
    prompts = {"direct": direct_prompts, "reduced": 10**6}
    counts = {method: int(TIMED[method] * count) for method, count in prompts.items()}
    jobs = {method: partial(simulate, model, task, count, method=method) for method, count in counts.items()}
    if not isinstance(model, Attention) or model.activation == "linear":
        jobs["long"] = partial(simulate, model, task.subs(D=LONG), counts["reduced"], method="reduced")
    times = seconds(jobs, rounds=3)
    speed = times["direct"] / counts["direct"] / (times["reduced"] / counts["reduced"])
    (first, wide), (second, narrow) = (mean_and_variance(model, task, *pair) for pair in prompts.items())
    growth = f"{times['long'] / times['reduced']:.2f}×" if "long" in times else ""
    ratios = [f"{x:,.1f}×" if x < 100 else f"{x:,.0f}×" for x in (speed, wide / narrow, speed * wide / narrow)]
    return [name, *ratios, growth, f"{first:.4g}, {second:.4g}"]


def main() -> None:
    print(machine(), "\n")
    header = ["at D = 1000", "prompts/s", "less variance", "precision/s", "time at D = 10⁶", "means"]
    table(header, [row(*case) for case in cases() if all(x in case[0] for x in sys.argv[1:] if x != "--cpu")])


if __name__ == "__main__":
    main()
