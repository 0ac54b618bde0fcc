"""The plain simulator's speed on all cores, over that of a hand-written NumPy loop for the same loss.

Run: python -m benchmarks.plain [--cpu] (some minutes)
"""

from functools import partial

import numpy as np

from benchmarks.common import machine, seconds, table
from montecarlo import simulate
from theory.models import CustomTask, Mixture, Ridge, Task, single_head

NOISE = 0.5


def one_step(x, y, query):
    return (y * (x @ query[:, :, None])[:, :, 0]).mean(axis=1)


def ridge(x, y, query):
    transposed = x.transpose(0, 2, 1)
    gram = transposed @ x + 0.1 * y.shape[1] * np.eye(x.shape[2])
    return (np.linalg.solve(gram, transposed @ y[:, :, None])[:, :, 0] * query).sum(axis=1)


def softmax_head(x, y, query):
    weights = np.exp((x @ query[:, :, None])[:, :, 0] / 3)
    return 3 * (weights * y).sum(axis=1) / (weights.sum(axis=1) + np.exp((query * query).sum(axis=1) / 3))


def draw(d, D, rng, count, pool=None, noise=NOISE):
    theta = rng.standard_normal((count, d)) / d**0.5 if pool is None else pool[rng.integers(len(pool), size=count)]
    x, query = rng.standard_normal((count, D, d)), rng.standard_normal((count, d))
    y = (x @ theta[:, :, None])[:, :, 0] + noise * rng.standard_normal((count, D))
    return x, y, query, (theta * query).sum(axis=1) + noise * rng.standard_normal(count)


def by_hand(predict, source, prompts, batch):
    rng, total, squares = np.random.default_rng(1), 0.0, 0.0
    for start in range(0, prompts, batch):
        x, y, query, target = source(rng, min(batch, prompts - start))
        losses = (predict(x, y, query) - target) ** 2
        total, squares = total + losses.sum(), squares + losses @ losses
    return total / prompts, ((squares / prompts - (total / prompts) ** 2) / prompts) ** 0.5


def cases():
    """Yield a name, the pair, and the same by hand."""
    for d, D in [(2, 5), (5, 20), (20, 200)]:
        task, source = Task(d, D, noise_std=NOISE), partial(draw, d, D)
        yield "a function", d, D, one_step, task, one_step, source
        yield "`Ridge`", d, D, Ridge(0.1), task, ridge, source
        yield "a softmax head", d, D, single_head(3), task, softmax_head, source
    source, pool = partial(draw, 5, 20), np.random.default_rng(0).normal(size=(64, 5)).round(2)
    yield "a function on a `CustomTask`", 5, 20, one_step, CustomTask(source), one_step, source
    task = Mixture([Task(5, 20, noise_std=NOISE, prior_mean=theta, prior_scale=0) for theta in pool])
    yield "a function on a pool of 64", 5, 20, one_step, task, one_step, partial(source, pool=pool)


def main() -> None:
    rows = []
    for name, d, D, model, task, predict, source in cases():
        prompts = 15 * 10**6 // ((d + 1) * (D + 1))
        loops = [partial(by_hand, predict, source, prompts, batch) for batch in (100, 1000, 10_000)]
        ours = partial(simulate, model, task, prompts, method="plain")
        estimate, (mean, stderr) = ours(), loops[1]()
        if abs(estimate.mean - mean) > 5 * np.hypot(estimate.stderr, stderr):
            raise SystemExit(f"{name}: the loop gives {mean}, and the simulator {estimate}")
        own, *others = seconds(dict(enumerate([ours, *loops])), rounds=9).values()
        rows.append([name, f"{d}, {D}", f"{own / prompts * 1e6:.2f}", f"{min(others) / own:.1f}×"])
    print(f"{machine()}. The loop takes its best batch size.\n")
    table(["case", "d, D", "µs a prompt", "speed over the loop"], rows)


if __name__ == "__main__":
    main()
