"""How often mean ± 1.96·stderr covers the loss, among the runs that call themselves reliable.

Run: python -m benchmarks.coverage isotropic (about ten minutes on two cores)
     python -m benchmarks.coverage others (about three minutes on one)
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from benchmarks.common import table
from benchmarks.plain import one_step
from montecarlo import methods
from montecarlo.estimate import estimate
from montecarlo.summary import summarise
from tests.support import REFERENCE, described
from theory.models import (
    OLS,
    Attention,
    CustomTask,
    GradientDescent,
    Head,
    Lasso,
    Layer,
    LinearStack,
    Mixture,
    Ridge,
    SparseTask,
    Task,
    single_head,
)

SEEDS, PROMPTS = 4000, 5000
CASES = (1, 2, 5, 6, 8, 10, 14, 17)  # of the reference file's isotropic settings


def one_run(sampler, seed):
    """What `simulate` does, less its checks of the arguments."""
    return estimate(sampler, summarise(sampler, seed, 0, PROMPTS))


def isotropic() -> None:
    """4,000 seeds of 5,000 prompts, against the exact loss."""
    rows = []
    for case in (REFERENCE["isotropic"][k] for k in CASES):
        model, task = described(case)
        row = [" ".join(f"({float(x.A):.2g}, {float(x.v):.3g})" for x in model.heads), repr(task)[5:-1]]
        for method in ("direct", "reduced"):
            with ThreadPoolExecutor() as pool:
                runs = list(pool.map(partial(one_run, methods.sampler([model], task, method, PROMPTS)), range(SEEDS)))
            covered = np.array([abs(x.mean - case["exact"]) <= 1.96 * x.stderr for x in runs])
            reliable = np.array([x.reliable for x in runs])
            share = f"{covered[reliable].mean():.1%}" if reliable.any() else "–"
            row += [f"{reliable.sum():,}", share, f"{covered.mean():.1%}"]
        rows.append(row)
    columns = [f"{method}: {what}" for method in ("direct", "reduced") for what in ("reliable", "of those", "of all")]
    table(["heads (a, w)", "task", *columns], rows)


def student(freedom):
    """Predicting 0 loses t², whose mean is freedom/(freedom − 2). Its variance is infinite up to 4."""

    def draw(rng, count):
        x = np.ones((count, 1, 1))
        return x, x[:, 0], x[:, 0], rng.standard_t(freedom, count)

    return lambda x, y, query: 0 * y[:, 0], CustomTask(draw), freedom / (freedom - 2)


MATRIX, LINE = [[0.5, 0.1, 0], [0, 0.3, 0], [0, 0, 0.2]], np.diag([1, 0, 0])
SIZES, OTHER_SEEDS = (4096, 16384), 600
# A predictor, a task and, if the tails call for it, the exact loss. Otherwise the mean of all runs stands for it.
OTHERS = {
    "a function: one step of descent": (one_step, Task(2, 4), 3 / 4),
    "a function: a softmax head": (single_head(2).predict, Task(1, 10), None),
    "t² with 3 degrees of freedom": student(3),
    "t² with 5": student(5),
    "t² with 7": student(7),
    "a mixture with 1% of noisy prompts": (
        one_step,
        Mixture([Task(1, 8), Task(1, 8, noise_std=2)], [99, 1]),
        2 / 8 + 0.01 * 4 * (1 + 1 / 8),
    ),
    "a softmax head, uniform features": (single_head(2), Task(2, 6, features="uniform"), None),
    "a stack of two layers": (LinearStack([Layer(0.4, 0.1)] * 2), Task(1, 8), None),
    "a matrix head": (Attention([Head(MATRIX, 2.5)]), Task(3, 40), None),
    "a head on a covariance of rank 1": (single_head(3), Task(3, 20, covariance=LINE), None),
    "a head with b and u": (Attention([Head(0.3, 3, b=[0.2, 0, 0], u=[0.1, 0.1, 0])]), Task(3, 20), None),
    "a linear matrix head": (Attention([Head(MATRIX, 1.5)], activation="linear"), Task(3, 10), None),
    "sparse: least squares, n = d + 4": (OLS(), SparseTask(2, 1, 6, noise_std=1), 2 / 3),
    "sparse: ridge, n = d": (Ridge(0.01), SparseTask(2, 1, 2, noise_std=0.3), None),
    "sparse: lasso": (Lasso(0.05), SparseTask(3, 1, 3, noise_std=0.3), None),
    "sparse: preprocessed descent": (
        GradientDescent(0.5, 1, preprocess=True),
        SparseTask(3, 2, 24, noise_std=0.3, weights="sign"),
        None,
    ),
}


def growing_run(sampler, seed):
    """The estimates after each of the sizes."""
    summary = summarise(sampler, seed, 0, SIZES[0])
    first = estimate(sampler, summary)
    for start in range(SIZES[0], SIZES[1], SIZES[0]):
        summary.add(summarise(sampler, seed, start, SIZES[0]))
    return first, estimate(sampler, summary)


def others() -> None:
    """Sizes at which the test of the tails is on the edge, since that is where it could select low samples."""
    rows = []
    for name, (model, task, exact) in OTHERS.items():
        sampler = methods.sampler([model], task, "auto", SIZES[-1])
        runs = [growing_run(sampler, seed) for seed in range(OTHER_SEEDS)]
        loss, row = exact or np.mean([run[-1].mean for run in runs]), [name, sampler.method]
        for found in zip(*runs, strict=True):
            covered = [abs(x.mean - loss) <= 1.96 * x.stderr for x in found if x.reliable]
            row += [f"{len(covered)}", f"{np.mean(covered):.1%}" if covered else "–"]
        rows.append(row)
        print(*row, file=sys.stderr)
    table(["case", "method", *(x for size in SIZES for x in (f"reliable at {size:,}", "covered"))], rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["isotropic", "others"]:
        {"isotropic": isotropic, "others": others}[part]()
