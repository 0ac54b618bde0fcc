"""The experiments of Chen et al., all at d = 16."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import sympy as sp

import montecarlo
from icltrain import probes
from icltrain.lab import Lab, Row, lengths
from icltrain.stacks import Decoder, LinearEncoder
from icltrain.training import Loss
from theory.models.estimators import OLS, Lasso, Ridge
from theory.models.sparse import SparseTask

d, s = 16, 4
_PENALTIES = [10.0**-k for k in range(5)]
_ASSESSED = {"examples": 10, "prompts": 8192}
_PROBED = {"examples": 117, "queries": 11, "prompts": 1024}
_FINE_TUNING = 60 / 320  # of the steps


def _networks(lab: Lab, kind: Any = LinearEncoder, sparsity: int = s) -> Iterator[tuple[Row, SparseTask, Any]]:
    settings = lab.settings
    for noise, layers, (width, heads) in product(settings.noise, settings.layers, settings.shapes):
        task = SparseTask(d, sparsity, settings.examples, noise_std=noise)
        network = kind(d, heads, width=width, layers=layers, seed=settings.seed)
        yield (
            {"noise_std": noise, "layers": layers, "width": width, "heads": heads},
            task,
            lab.trained(network, task),
        )


def _row(loss: Loss) -> Row:
    return {"loss": loss.mean, "stderr": loss.stderr, "median": loss.median}


def risk(lab: Lab, sparsity: int = s) -> Iterator[Row]:
    settings, penalty = lab.settings, sp.Symbol("penalty")
    for labels, task, network in _networks(lab, sparsity=sparsity):
        for n in lengths(settings.examples):
            yield {"model": "transformer"} | labels | {"examples": n} | lab.measured(network, task.subs(n=n))
    baselines = {"least squares": OLS(), "ridge": Ridge(penalty), "lasso": Lasso(penalty)}
    for noise, (name, model), n in product(settings.noise, baselines.items(), lengths(settings.examples)):
        task, grid = SparseTask(d, sparsity, n, noise_std=noise), dict.fromkeys(model.free_symbols, _PENALTIES)
        found: Any = montecarlo.tune(model, task, grid, prompts=settings.prompts, seed=settings.seed).estimate
        yield {"model": name, "noise_std": noise, "examples": n} | _row(Loss(found.mean, found.stderr, found.median))


def dense(lab: Lab) -> Iterator[Row]:
    return risk(lab, d)


def _shares(lab: Lab, network: Any, task: SparseTask) -> Any:
    return probes.importance(network, task.subs(n=_ASSESSED["examples"]), _ASSESSED["prompts"], lab.settings.seed)


def importance(lab: Lab, kind: Any = LinearEncoder) -> Iterator[Row]:
    for labels, task, network in _networks(lab, kind):
        for layer, row in enumerate(_shares(lab, network, task), 1):
            shares = sorted(row.tolist(), reverse=True)
            yield labels | {
                "layer": layer,
                "largest_share": shares[0],
                "shares": [round(x, 4) for x in shares],
            }


def decoder(lab: Lab) -> Iterator[Row]:
    return importance(lab, Decoder)


def pruning(lab: Lab) -> Iterator[Row]:
    settings = lab.settings
    for labels, task, network in _networks(lab):
        variants = {"whole": network}
        if labels["heads"] > 1:
            variants["pruned"] = cut = probes.pruned(network, _shares(lab, network, task))
            steps = max(1, round(settings.steps * _FINE_TUNING))
            origin = [settings.steps, [layer.mask.tolist() for layer in cut.layers]]
            lab.trained(cut, task, steps=steps, origin=origin)
        for name, variant in variants.items():
            losses = probes.layer_probes(variant, task, _ASSESSED["prompts"], settings.seed)
            for layer, loss in enumerate(losses, 1):
                yield labels | {"model": name, "layer": layer} | _row(loss)


def p_probing(lab: Lab) -> Iterator[Row]:
    steps = [2**k for k in range(8)]
    for labels, task, network in _networks(lab):
        long = task.subs(n=_PROBED["examples"])
        losses = probes.preprocessing_probe(
            network, long, _PROBED["prompts"], lab.settings.seed, _PROBED["queries"], steps
        )
        for count, loss in zip(steps, losses, strict=True):
            yield labels | {"descent_steps": count} | _row(loss)
