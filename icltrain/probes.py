"""This module holds ways to look inside a trained stack."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from icltrain.evaluation import Loss, held_out, prompts_for, risks, summarised
from icltrain.network import checked_prompts
from icltrain.stacks import Decoder, LinearEncoder
from theory.models.sparse import SparseTask

_CAP = 100  # times the median of a square: one exploding prompt would otherwise decide every share and every fit
_STEP_SIZES = [10.0**-k for k in range(7)]
_MOST_STEPS = 128


def importance(network: LinearEncoder | Decoder, task: SparseTask, prompts: int, seed: int) -> list[Tensor]:
    """Compute Eq. (A.1) for each layer: each head's share of the rise in risk when it is masked."""
    drawn = prompts_for(network, task)
    unmasked = risks(network, drawn, prompts, seed)
    cap = min(_CAP * float(unmasked.median()), 1e300)
    whole, shares = float(unmasked.clamp(max=cap).mean()), []
    for layer in network.layers:
        rises, kept = [], layer.mask.clone()
        for head in range(len(kept)):
            layer.mask[head] = 0
            rises.append(float(risks(network, drawn, prompts, seed).clamp(max=cap).mean()) - whole)
            layer.mask.copy_(kept)
        row = torch.tensor(rises, dtype=torch.float64).clamp(min=0)  # masking can help by chance
        shares.append(row / row.sum() if row.any() else row)
    return shares


def pruned(network: LinearEncoder, shares: list[Tensor]) -> LinearEncoder:
    """Make a copy with all of the first layer's heads, and the most important one of each later layer."""
    network = copy.deepcopy(network)
    for layer, row in zip(network.layers[1:], shares[1:], strict=True):
        layer.mask.zero_()[int(row.argmax())] = 1
    return network


def _states(network: LinearEncoder, task: Any, prompts: int, seed: int, queries: int) -> list[Tensor]:
    """Compute the queries' states (layers, prompts, q, width), labels and signals (prompts, q), on the host."""
    batches = list(held_out(checked_prompts(network, task, queries), prompts, seed))
    states = torch.cat([torch.stack(network.states(*batch[:3])) for batch in batches], 1)
    parts = [states, torch.cat([x.target for x in batches]), torch.cat([x.signal for x in batches])]
    return [part.cpu().double().nan_to_num(0.0, 1e30, -1e30) for part in parts]


@torch.no_grad()
def layer_probes(network: LinearEncoder, task: SparseTask, prompts: int, seed: int) -> list[Loss]:
    """Measure the risk of a linear read-out of each layer, fitted on other prompts.

    The fit leaves out those that explode, as a single one would force it to 0. The risk leaves out none.
    """
    states, labels, signals = _states(network, task, 2 * prompts, seed, 1)
    losses = []
    for state in states[:, :, 0]:
        sizes = state[:prompts].square().sum(1)
        tame = sizes <= _CAP * sizes.median()
        fit = torch.linalg.lstsq(state[:prompts][tame], labels[:prompts][tame], rcond=1e-5, driver="gelsd").solution
        losses.append(summarised((state[prompts:] @ fit - signals[prompts:]).square()))
    return losses


@torch.no_grad()
def preprocessing_probe(
    network: LinearEncoder, task: SparseTask, prompts: int, seed: int, queries: int
) -> Iterator[tuple[int, Loss]]:
    """Descend on the first layer's states of all queries but one, and test on that one, as P-probing does.

    It gives the risk after 1, 2, 4, … steps, each with the step size that is best on other prompts.
    """
    states, labels, signals = _states(network, task, 2 * prompts, seed, queries)
    gram = states[0] @ states[0, :, :-1].mT / (queries - 1)  # descent stays in the span of the examples
    sizes, fitted = labels.new_tensor(_STEP_SIZES), torch.zeros_like(labels)[..., None]  # (prompts, queries, sizes)
    for step in range(1, _MOST_STEPS + 1):
        fitted = fitted + sizes * (gram @ (labels[..., None] - fitted)[:, :-1])
        if step.bit_count() == 1:
            errors = (fitted[:, -1] - signals[:, -1:]).square()
            yield step, summarised(errors[prompts:, errors[:prompts].mean(0).nan_to_num(torch.inf).argmin()])
