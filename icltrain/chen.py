"""The experiments of Chen et al. The sizes of their probes shrink with d."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import sympy as sp
import torch
from torch import Tensor

import montecarlo
from icltrain import probes
from icltrain.evaluation import Loss
from icltrain.lab import Job, Lab, Row, Settings, lengths
from icltrain.stacks import Decoder, LinearEncoder
from icltrain.training import Diverged
from theory.models.estimators import OLS, GradientDescent, Lasso, Ridge
from theory.models.sparse import SparseTask
from theory.sparse import construction as constructed_weights

Stack = LinearEncoder | Decoder

_PENALTIES = [10.0**-k for k in range(5)]
_ASSESSED = 10  # examples at d = 16. A decoder keeps them at any d, as it is not trained on fewer than 7.
_FINE_TUNING = 60 / 320  # of the steps
_PAPERS_RATE = {"rate": 1e-4, "anneal": False}
_SMALL = 0.1  # times the usual initial weights of the heads
_FIRST_STEP = 0.02  # of the constructed descent: at the trained n, a larger one overshoots on many prompts


def _task(settings: Settings, examples: int, noise: float) -> SparseTask:
    return SparseTask(settings.d, settings.sparsity or settings.d, examples, noise_std=noise)


def _labels(job: Job) -> Row:
    return {"noise_std": job.noise, "layers": job.layers, "width": job.width, "heads": job.heads, "seed": job.seed}


def _encoder(lab: Lab, job: Job) -> tuple[LinearEncoder, SparseTask]:
    network = LinearEncoder(lab.settings.d, job.heads, width=job.width, layers=job.layers, seed=job.seed)
    return network, _task(lab.settings, job.examples, job.noise)


def _trained(lab: Lab, job: Job) -> tuple[LinearEncoder, SparseTask]:
    network, task = _encoder(lab, job)
    return lab.trained(network, task), task


def _row(loss: Loss) -> Row:
    return {"loss": loss.mean, "stderr": loss.stderr, "median": loss.median}


def risk(lab: Lab, job: Job) -> Iterator[Row]:
    network, task = _trained(lab, job)
    for n in lengths(job.examples):
        measured = lab.measured(network, task.subs(n=n), diverged=True)
        yield {"model": "transformer"} | _labels(job) | {"examples": n} | measured


def baselines(settings: Settings) -> Iterator[Row]:
    penalty = sp.Symbol("penalty")
    models = {"least squares": OLS(), "ridge": Ridge(penalty), "lasso": Lasso(penalty)}
    for noise, (name, model), n in product(settings.noise, models.items(), lengths(settings.examples)):
        task, grid = _task(settings, n, noise), dict.fromkeys(model.free_symbols, _PENALTIES)
        found: Any = montecarlo.tune(model, task, grid, prompts=settings.prompts, seed=settings.seed).estimate
        measured = {"loss": found.mean, "stderr": found.stderr, "median": found.median, "diverged": found.diverged}
        yield {"model": name, "noise_std": noise, "examples": n} | measured


def _shares(lab: Lab, network: Stack, task: SparseTask) -> list[Tensor]:
    settings = lab.settings
    n = _ASSESSED if isinstance(network, Decoder) else _ASSESSED * settings.d // 16
    return probes.importance(network, task.subs(n=n), settings.prompts, settings.seed)


def _importance(lab: Lab, job: Job, network: Stack, task: SparseTask) -> Iterator[Row]:
    measured = lab.measured(network, task, diverged=True)
    for layer, row in enumerate(_shares(lab, network, task), 1):
        shares = sorted(row.tolist(), reverse=True)
        found = {"layer": layer, "largest_share": shares[0], "shares": [round(x, 4) for x in shares]}
        yield _labels(job) | found | measured


def importance(lab: Lab, job: Job) -> Iterator[Row]:
    return _importance(lab, job, *_trained(lab, job))


def decoder(lab: Lab, job: Job) -> Iterator[Row]:
    network = Decoder(lab.settings.d, job.heads, width=job.width, layers=job.layers, seed=job.seed)
    task = _task(lab.settings, job.examples, job.noise)
    return _importance(lab, job, lab.trained(network, task), task.subs(n=_ASSESSED))


def pruning(lab: Lab, job: Job) -> Iterator[Row]:
    settings, (network, task) = lab.settings, _trained(lab, job)
    variants = {"whole": network}
    if job.heads > 1:
        variants["pruned"] = cut = probes.pruned(network, _shares(lab, network, task))
        origin = [settings.steps, [layer.mask.tolist() for layer in cut.layers]]
        lab.trained(cut, task, steps=max(1, round(settings.steps * _FINE_TUNING)), origin=origin)
    for name, variant in variants.items():
        for layer, loss in enumerate(probes.layer_probes(variant, task, settings.prompts, settings.seed), 1):
            yield _labels(job) | {"model": name, "layer": layer} | _row(loss)


def p_probing(lab: Lab, job: Job) -> Iterator[Row]:
    settings, (network, task), steps = lab.settings, _trained(lab, job), [2**k for k in range(8)]
    long, queries = task.subs(n=117 * settings.d // 16), 10 * settings.d // 16 + 1
    losses = probes.preprocessing_probe(network, long, settings.prompts // 8, settings.seed, queries, steps)
    for count, loss in zip(steps, losses, strict=True):
        yield _labels(job) | {"descent_steps": count} | _row(loss)


@torch.no_grad()
def _shrink_heads(network: LinearEncoder) -> None:
    for layer in network.layers:
        layer.qkv.weight.mul_(_SMALL)


def pattern(lab: Lab, job: Job) -> Iterator[Row]:
    """The heads' importance, after training in other ways."""
    if job.recipe == "twice the heads":
        job = replace(job, heads=math.gcd(2 * job.heads, job.width))
    network, task = _encoder(lab, job)
    if job.recipe == "small weights":
        _shrink_heads(network)
    changes: dict[str, Row] = {
        "small weights": {"origin": job.recipe},
        "paper's rate": _PAPERS_RATE,
        "thrice the steps": {"steps": 3 * lab.settings.steps},
    }
    lab.trained(network, task, **changes.get(job.recipe, {}))
    return ({"recipe": job.recipe} | row for row in _importance(lab, job, network, task))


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


def construction(lab: Lab, job: Job) -> Iterator[Row]:
    """Every head starts with small random weights besides, so that training can put it to use."""
    network, task = _encoder(lab, job)
    _shrink_heads(network)
    with_construction(network, job.examples, _FIRST_STEP)
    if job.recipe == "fine-tuned":
        lab.trained(network, task, origin="construction")
    return ({"recipe": job.recipe} | row for row in _importance(lab, job, network, task))


def clipping(lab: Lab, job: Job) -> Iterator[Row]:
    network, task = _encoder(lab, job)
    changes: Row = {"clip": math.inf} if job.recipe.startswith("unclipped") else {}
    labels = {"recipe": job.recipe} | _labels(job)
    try:
        lab.trained(network, task, **changes | (_PAPERS_RATE if job.recipe.endswith("paper's rate") else {}))
    except Diverged:
        yield labels | dict.fromkeys(["loss", "stderr", "median"], math.inf) | {"diverged": 1.0}
    else:
        yield labels | lab.measured(network, task, diverged=True)
