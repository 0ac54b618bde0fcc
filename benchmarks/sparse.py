"""Sparse estimators at d=16, s=4, n=12, against a loop over scikit-learn and against batched NumPy.

Every side draws its own prompts. Run: python -m benchmarks.sparse
"""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from sklearn import config_context, linear_model

from benchmarks.common import machine, seconds, table
from montecarlo import simulate
from theory.sparse import GradientDescent, Lasso, Ridge, SparseTask

d, s, n, NOISE, PENALTY, STEP = 16, 4, 12, 0.1, 0.01, 0.1
CORES = os.cpu_count() or 1


def draw(generator, count):
    x = generator.standard_normal((count, n, d))
    w = generator.standard_normal((count, d)) * (generator.random((count, d)).argsort(1) < s)
    return x, np.einsum("pij,pj->pi", x, w) + NOISE * generator.standard_normal((count, n)), w


def loop(model, count):
    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings(action="ignore"):
        prompts = zip(*draw(np.random.default_rng(0), count), strict=True)
        return np.mean([np.sum((model.fit(x, y).coef_ - w) ** 2) for x, y, w in prompts])


def batch_descent(seed, count=500):
    x, y, w = draw(np.random.default_rng(seed), count)
    transposed = x.transpose(0, 2, 1)
    matrix, offset = np.eye(d) - STEP / n * transposed @ x, STEP / n * transposed @ y[..., None]
    fit = np.zeros_like(offset)
    for _ in range(128):
        fit = matrix @ fit + offset
    return np.mean(np.sum((fit[..., 0] - w) ** 2, 1))


def batched(count):
    with ThreadPoolExecutor(CORES) as pool:
        return np.mean(list(pool.map(batch_descent, range(count // 500))))


def main() -> None:
    ridge, lasso = (
        linear_model.Ridge(n * PENALTY, fit_intercept=False),
        linear_model.Lasso(PENALTY, fit_intercept=False),
    )
    cases = {
        "ridge": (Ridge(PENALTY), "scikit-learn", partial(loop, ridge), 1000),
        "lasso": (Lasso(PENALTY), "scikit-learn", partial(loop, lasso), 1000),
        "128 steps": (GradientDescent(STEP, 128), "NumPy, one batch per core", batched, 20_000),
    }
    rows, task, prompts = [], SparseTask(d, s, n, noise_std=NOISE), 100_000
    for name, (model, rival, baseline, count) in cases.items():
        jobs = {k: partial(simulate, model, task, prompts, threads=k) for k in (1, CORES)}
        times = seconds(jobs | {"baseline": partial(baseline, count)})
        ratios = [f"{times['baseline'] / count / (times[k] / prompts):.1f}×" for k in (CORES, 1)]
        rows.append(
            [name, f"{prompts / times[CORES]:,.0f}", rival, *ratios, f"{jobs[1]().mean:.3f}, {baseline(count):.3f}"]
        )
    print(machine(), "\n")
    table(["estimator", "prompts/s", "baseline", "ratio", "on one thread", "risks found"], rows)


if __name__ == "__main__":
    main()
