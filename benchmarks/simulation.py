"""Prompts per second, and precision per second, against batched PyTorch and NumPy.

All simulate single_head(3) at d=5, D=1000 on all cores. Run: python -m benchmarks.simulation [--cpu] (about a minute)
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch

from benchmarks.common import machine, seconds, table
from benchmarks.precision import mean_and_variance
from montecarlo import simulate
from theory import Task, single_head

d, D, v = 5, 1000, 3.0
CORES = os.cpu_count() or 1
PROMPTS = 20_000


def torch_losses(seed: int, prompts: int, batch: int) -> float:
    generator, total = torch.Generator().manual_seed(seed), 0.0
    x = torch.empty(batch, d, D)
    for _ in range(prompts // batch):
        x.normal_(generator=generator)
        theta_and_query = torch.randn(batch, 2, d, generator=generator)
        theta, query = theta_and_query[:, 0].div_(d**0.5), theta_and_query[:, 1]
        y, scores = torch.bmm(theta_and_query, x).unbind(1)
        weights = torch.cat([scores, query.square().sum(1, keepdim=True)], 1).div_(v).softmax(1)
        total += float((v * (weights[:, :D] * y).sum(1) - (theta * query).sum(1)).square().sum())
    return total / (prompts // batch * batch)


def numpy_losses(seed: int, prompts: int, batch: int) -> float:
    generator, total = np.random.default_rng(seed), 0.0
    for _ in range(prompts // batch):
        x = generator.standard_normal((batch, d, D), np.float32)
        theta_and_query = generator.standard_normal((batch, 2, d), np.float32)
        theta_and_query[:, 0] /= d**0.5
        theta, query = theta_and_query.transpose(1, 0, 2)
        y, scores = (theta_and_query @ x).transpose(1, 0, 2)
        top = scores.max(1)
        weights = np.exp((scores - top[:, None]) / v)
        mass = weights.sum(1) + np.exp(((query**2).sum(1) - top) / v)
        total += float(((v * (weights * y).sum(1) / mass - (theta * query).sum(1)) ** 2).sum())
    return total / (prompts // batch * batch)


def on_all_cores(losses, batch: int, seed: int = 0) -> float:
    with ThreadPoolExecutor(CORES) as pool:
        seeds = range(seed * CORES, (seed + 1) * CORES)
        return float(np.mean(list(pool.map(partial(losses, prompts=PROMPTS // CORES, batch=batch), seeds))))


def torch_with(threads: int, job):
    torch.set_num_threads(threads)
    return job()


def fastest(jobs):
    times = seconds(jobs, rounds=2)
    return jobs[min(times, key=times.get)]


def main() -> None:
    model, task, batches = single_head(v), Task(d, D), (50, 200, 1000)
    # PyTorch draws normals on one thread, so its own threading is not the best that it can do.
    usual = {b: partial(torch_with, CORES, partial(torch_losses, 0, PROMPTS, b)) for b in batches}
    pooled = {b: partial(torch_with, 1, partial(on_all_cores, torch_losses, b)) for b in batches}
    jobs = {
        "PyTorch float32, its own threads": fastest(usual),
        "PyTorch float32, one stream per core": fastest(pooled),
        "NumPy float32, one stream per core": fastest({b: partial(on_all_cores, numpy_losses, b) for b in batches}),
        "direct": partial(simulate, model, task, 10 * PROMPTS, method="direct"),
        "reduced": partial(simulate, model, task, 10 * PROMPTS, method="reduced"),
    }
    rates = {name: PROMPTS * (10 if name in ("direct", "reduced") else 1) / t for name, t in seconds(jobs, 5).items()}

    # The baselines and the direct method compute one statistic, so they share its variance. That is
    # heavy-tailed: only the direct method is quick enough to measure it on enough prompts.
    variances = dict.fromkeys(jobs, mean_and_variance(model, task, "direct", 4 * 10**6)[1])
    variances["reduced"] = mean_and_variance(model, task, "reduced", 10**6)[1]
    print(machine(), "\n")
    usual_name, pooled_name = list(jobs)[:2]
    rows = [
        [name, f"{rate:,.0f}", f"{variances[name]:.2e}"]
        + [f"{rate / rates[base] * variances[base] / variances[name]:,.1f}×" for base in (usual_name, pooled_name)]
        + [f"{float(jobs[name]()):.4f}"]
        for name, rate in rates.items()
    ]
    table(
        ["simulator", "prompts/s", "variance", "1/(variance × time) against the first", "the second", "mean"],
        rows,
    )


if __name__ == "__main__":
    main()
