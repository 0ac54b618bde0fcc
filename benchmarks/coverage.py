"""How often mean ± 1.96·stderr covers the loss, among the runs that call themselves reliable.

The runs are so short that the test of the tails is on the edge, since that is where it could select low samples.
Run: python -m benchmarks.coverage [isotropic] [heads] [gram] [tilted] [direct] [plain] (a minute or two each)
"""

import sys
from typing import NamedTuple

import numpy as np

from benchmarks.common import table
from benchmarks.plain import one_step
from benchmarks.reduced import near_identity
from montecarlo.reliability.verdict import estimate
from montecarlo.runner import Job, local_threads, run
from montecarlo.samplers import choice
from tests.support import COVARIANCE, REFERENCE, described
from theory import (
    OLS,
    Attention,
    Bayes,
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
    Unsupported,
    exact_loss,
    single_head,
)

MATRIX, TURN = [[0.5, 0.1, 0], [0, 0.3, 0], [0, 0, 0.2]], [[0, 0.4, 0], [-0.4, 0, 0.2], [0.1, 0, -0.3]]
WITH_B = [Head(0.3, 3, b=[0.2, 0, 0], u=[0.1, 0.1, 0])]
POOL = Mixture([Task(1, 4, prior_mean=x, prior_scale=0.3, noise_std=1) for x in (-1, 1)])


def line(d):
    return np.diag([1] + [0] * (d - 1))


def student(freedom):
    """Predicting 0 loses t², whose mean is freedom/(freedom − 2). Its variance is infinite up to 4."""

    def draw(rng, count):
        x = np.ones((count, 1, 1))
        return x, x[:, 0], x[:, 0], rng.standard_t(freedom, count)

    return lambda x, y, query: 0 * y[:, 0], CustomTask(draw), freedom / (freedom - 2)


def named(case):
    model, task = described(case)
    heads = " ".join(f"({float(x.A):.2g}, {float(x.v):.3g})" for x in model.heads)
    return f"heads {heads}; {repr(task)[5:-1]}", (model, task)


# Each case is a predictor, a task and perhaps its loss. Otherwise the exact loss, or the mean of all runs, is used.
ISOTROPIC = dict(named(REFERENCE["isotropic"][k]) for k in (1, 2, 5, 6, 8, 10, 14, 17))
HEADS = {
    "a nearly isotropic head, D = 1000": (Attention([Head(near_identity(5, 1 / 3), 3)]), Task(5, 1000)),
    "a matrix head": (Attention([Head(MATRIX, 2.5)]), Task(3, 40)),
    "a steep matrix head": (Attention([Head(3 * np.array(MATRIX), 1)]), Task(3, 100)),
    "a covariance of rank 1 in 8": (single_head(1.5), Task(8, 200, covariance=line(8))),
    "the same, v = 3": (single_head(3), Task(8, 200, covariance=line(8))),
    "a wider query": (single_head(3), Task(5, 100, query_covariance=2)),
    "two heads that do not commute": (
        Attention([Head(MATRIX, 2), Head(TURN, -1)]),
        Task(3, 20, covariance=COVARIANCE, noise_std=0.3),
    ),
    "a head with b and u": (Attention(WITH_B), Task(3, 20)),
    "the same, D = 300": (Attention(WITH_B), Task(3, 300)),
    "a matrix head, local examples": (Attention([Head(MATRIX, 1)]), Task(3, 20, local_std=0.5)),
    "a mixture": (Attention([Head(MATRIX, 2.5)]), Mixture([Task(3, 20), Task(3, 5, noise_std=3)], [99, 1])),
}
GRAM = {
    "a linear matrix head": (Attention([Head(MATRIX, 1.5)], activation="linear"), Task(3, 10)),
    "a linear head with b and u": (Attention(WITH_B, activation="linear"), Task(3, 3, noise_std=0.5)),
    "a linear head, d = 1, D = 2": (Attention([Head(1, 1)], activation="linear"), Task(1, 2)),
    "a linear head, local examples": (Attention([Head(0.3, 1)], activation="linear"), Task(2, 10, local_std=0.5)),
    "a stack of two layers": (LinearStack([Layer(0.4, 0.1)] * 2), Task(1, 8)),
    "the same, d = 2, D = 1000": (LinearStack([Layer(0.9, 0.1)] * 2), Task(2, 1000)),
    "three steps of descent": (GradientDescent(0.5, 3), Task(2, 20, noise_std=0.3)),
    "least squares, D = d + 8": (OLS(), Task(1, 9, noise_std=1)),
    "ridge, D = d": (Ridge(0.05), Task(2, 2, noise_std=0.3)),
    "`Bayes` on a mixture": (Bayes(POOL), POOL),
}
TILTED = {
    "ridge with a tiny penalty, D = d − 1": (Ridge(1e-12), Task(2, 1, noise_std=0.05), 0.53593),
    "59 steps of descent": (GradientDescent(0.7, 59), Task(1, 100, noise_std=0.3)),
    "least squares, D = d + 2": (OLS(), Task(1, 3, noise_std=1)),
}
DIRECT = {
    **dict(list(ISOTROPIC.items())[k] for k in (0, 3, 5)),
    **{name: HEADS[name] for name in ("a matrix head", "a head with b and u")},
    "a linear matrix head": GRAM["a linear matrix head"],
    "a softmax head, uniform features": (single_head(2), Task(2, 6, features="uniform")),
    "a softmax head, ±1 features": (single_head(3), Task(4, 20, features="rademacher")),
    "sparse: least squares, n = d + 4": (OLS(), SparseTask(2, 1, 6, noise_std=1)),
    "sparse: ridge, n = d": (Ridge(0.01), SparseTask(2, 1, 2, noise_std=0.3)),
    "sparse: lasso": (Lasso(0.05), SparseTask(3, 1, 3, noise_std=0.3)),
    "sparse: preprocessed descent": (
        GradientDescent(0.5, 1, preprocess=True),
        SparseTask(3, 2, 24, noise_std=0.3, weights="sign"),
    ),
}
PLAIN = {
    "a function: one step of descent": (one_step, Task(2, 4), 3 / 4),
    "a function: a softmax head": (single_head(2).predict, Task(1, 10), float(exact_loss(single_head(2), Task(1, 10)))),
    "t² with 3 degrees of freedom": student(3),
    "t² with 5": student(5),
    "t² with 7": student(7),
    "a mixture with 1% of noisy prompts": (
        one_step,
        Mixture([Task(1, 8), Task(1, 8, noise_std=2)], [99, 1]),
        2 / 8 + 0.01 * 4 * (1 + 1 / 8),
    ),
    "a stack of two layers": GRAM["a stack of two layers"],
}


class Part(NamedTuple):
    cases: dict
    method: str
    sizes: tuple[int, ...]  # the prompts of one run
    seeds: int


PARTS = {
    "isotropic": Part(ISOTROPIC, "reduced", (1024, 4096), 2000),
    "heads": Part(HEADS, "reduced", (2048, 4096), 2000),
    "gram": Part(GRAM, "reduced", (2048, 8192), 1000),
    "tilted": Part(TILTED, "reduced", (8192, 32768), 500),
    "direct": Part(DIRECT, "direct", (4096, 16384), 1000),
    "plain": Part(PLAIN, "plain", (4096, 32768), 1000),
}


def runs(model, task, part, prompts):
    """Do what `simulate` does for each seed, less its checks of the arguments."""
    sampler = choice.sampler([model], task, part.method, prompts)
    seeds = range(prompts * part.seeds, (prompts + 1) * part.seeds)  # no two sizes share any
    with local_threads(None) as workers:
        finished = run((Job(sampler, seed, prompts) for seed in seeds), workers, lambda _: None)
        return [estimate(sampler, summary) for _, summary in finished]


def row(name, part):
    model, task, *given = part.cases[name]
    by_size = [runs(model, task, part, prompts) for prompts in part.sizes]
    try:
        loss = given[0] if given else float(exact_loss(model, task))
    except Unsupported:
        loss = np.mean([x.mean for x in by_size[-1]])
    cells = [name]
    for found in by_size:
        covered = [abs(x.mean - loss) <= 1.96 * x.stderr for x in found if x.reliable]
        cells += [f"{len(covered):,}", f"{np.mean(covered):.1%}" if covered else "–"]
    print(*cells, file=sys.stderr)
    return cells


def main() -> None:
    for name in sys.argv[1:] or PARTS:
        part = PARTS[name]
        columns = [x for size in part.sizes for x in (f"reliable at {size:,}", "covered")]
        table([f"{name}: {part.seeds:,} seeds", *columns], [row(case, part) for case in part.cases])


if __name__ == "__main__":
    main()
