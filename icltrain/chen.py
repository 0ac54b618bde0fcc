"""This module holds the experiments of Chen et al. Each function gives the rows of one job.

The sizes of the probes shrink with d.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import sympy as sp
import torch
from torch import Tensor

import montecarlo
from icltrain import probes
from icltrain.evaluation import Loss
from icltrain.jobs import Job, Row, Settings, as_row
from icltrain.stacks import Decoder, LinearEncoder
from icltrain.training import Diverged
from theory.models.estimators import OLS, GradientDescent, Lasso, Ridge
from theory.models.sparse import SparseTask
from theory.sparse import construction as constructed_weights

_PENALTIES = [10.0**-k for k in range(5)]
_ASSESSED = 10  # examples at d = 16. A decoder keeps them at any d, as it is not trained on fewer than 7.
_FINE_TUNING = 60 / 320  # of the steps
_SMALL = 0.1  # times the usual initial weights of the heads
_FIRST_STEP = 0.02  # of the constructed descent: at the trained n, a larger one overshoots on many prompts
_ORIGINS = {"small weights": "small weights", "constructed": "construction", "fine-tuned": "construction"}  # by recipe


@torch.no_grad()
def with_construction(network: LinearEncoder, n: int, step: float) -> None:
    """Add the weights of Propositions C.1 and C.2 to a network's heads, and take their other weights.

    The first layer needs d heads of 3 dimensions. Each later layer descends with its first head, which needs d.
    """
    d, width, depth = network.arguments["d"], network.arguments["width"], len(network.layers)
    built = LinearEncoder.from_weights(constructed_weights(GradientDescent(step, depth - 1, preprocess=True), d, n))
    rows, size = torch.arange(3 * d), width // len(network.layers[0].mask)
    places = torch.eye(width, dtype=torch.float64)
    by_head = places[:, rows // 3 * size + rows % 3]  # each of the first layer's heads gets its three rows
    rolled = places[:, (rows - d) % (3 * d)]  # the residuals' row d comes first, where the first head writes
    network.read_in.weight.copy_(by_head @ built.read_in.weight)
    network.read_out.weight.copy_(built.read_out.weight @ rolled.T)
    for k, (layer, given) in enumerate(zip(network.layers, built.layers, strict=True)):
        state, scores = (rolled, places[:, : 3 * d]) if k else (by_head, by_head)
        query, key, value = given.qkv.weight.chunk(3)
        layer.qkv.weight.add_(torch.cat([scores @ query, scores @ key, state @ value]) @ state.T)
        unused = places - state @ state.T if k else 0
        layer.out.weight.copy_(rolled @ given.out.weight @ state.T + unused)


def _task(settings: Settings, examples: int, noise_std: float) -> SparseTask:
    return SparseTask(settings.d, settings.sparsity, examples, noise_std=noise_std)


def _trained(job: Job, kind: Any = LinearEncoder) -> tuple[Any, SparseTask]:
    """Train a stack by the job's recipe."""
    heads = math.gcd(2 * job.heads, job.width) if job.recipe == "twice the heads" else job.heads
    network = kind(job.settings.d, heads, width=job.width, layers=job.layers, seed=job.seed)
    task = _task(job.settings, job.examples, job.noise_std)
    changes: Row = {}
    if origin := _ORIGINS.get(job.recipe):  # the construction keeps small weights too, so that every head can learn
        for layer in network.layers:
            layer.qkv.weight.detach().mul_(_SMALL)
    if origin == "construction":
        with_construction(network, job.examples, _FIRST_STEP)
    if "paper's rate" in job.recipe:
        changes |= {"rate": 1e-4, "anneal": False}
    if "unclipped" in job.recipe:
        changes["clip"] = math.inf
    if job.recipe == "thrice the steps":
        changes["steps"] = 3 * job.settings.steps
    if job.recipe != "constructed":
        job.trained(network, task, origin=origin, **changes)
    return network, task


def risk(job: Job) -> Iterator[Row]:
    network, task = _trained(job)
    for n in job.settings.lengths():
        yield {"model": "transformer", "examples": n} | job.measured(network, task.subs(n=n))


def baselines(settings: Settings) -> Iterator[Row]:
    penalty = sp.Symbol("penalty")
    models = {"least squares": OLS(), "ridge": Ridge(penalty), "lasso": Lasso(penalty)}
    for noise, (name, model), n in product(settings.noise, models.items(), settings.lengths()):
        task, grid = _task(settings, n, noise), dict.fromkeys(model.free_symbols, _PENALTIES)
        found: Any = montecarlo.tune(model, task, grid, prompts=settings.prompts, seed=settings.seed).estimate
        measured = {"loss": found.mean, "stderr": found.stderr, "median": found.median, "diverged": found.diverged}
        yield {"model": name, "noise_std": noise, "examples": n} | measured


def _shares(settings: Settings, network: LinearEncoder | Decoder, task: SparseTask) -> list[Tensor]:
    n = _ASSESSED if isinstance(network, Decoder) else _ASSESSED * settings.d // 16
    return probes.importance(network, task.subs(n=n), settings.prompts, settings.seed)


def importance(job: Job, kind: Any = LinearEncoder) -> Iterator[Row]:
    network, task = _trained(job, kind)
    measured = job.measured(network, task.subs(n=_ASSESSED) if kind is Decoder else task)
    for layer, row in enumerate(_shares(job.settings, network, task), 1):
        shares = sorted(row.tolist(), reverse=True)
        found = {"layer": layer, "largest_share": shares[0], "shares": [round(x, 4) for x in shares]}
        yield {"heads": len(shares)} | found | measured


decoder = partial(importance, kind=Decoder)


def pruning(job: Job) -> Iterator[Row]:
    settings, (network, task) = job.settings, _trained(job)
    variants = {"whole": network}
    if job.heads > 1:
        variants["pruned"] = cut = probes.pruned(network, _shares(settings, network, task))
        origin = [settings.steps, [layer.mask.tolist() for layer in cut.layers]]
        job.trained(cut, task, steps=max(1, round(settings.steps * _FINE_TUNING)), origin=origin)
    for name, variant in variants.items():
        for layer, loss in enumerate(probes.layer_probes(variant, task, settings.prompts, settings.seed), 1):
            yield {"model": name, "layer": layer} | as_row(loss)


def p_probing(job: Job) -> Iterator[Row]:
    settings, (network, task) = job.settings, _trained(job)
    long, queries = task.subs(n=117 * settings.d // 16), 10 * settings.d // 16 + 1
    for steps, loss in probes.preprocessing_probe(network, long, settings.prompts // 8, settings.seed, queries):
        yield {"descent_steps": steps} | as_row(loss)


def clipping(job: Job) -> Iterator[Row]:
    try:
        yield job.measured(*_trained(job))
    except Diverged:
        yield as_row(Loss(math.inf, math.inf, math.inf)) | {"diverged": 1.0}
