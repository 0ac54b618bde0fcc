"""This module holds an experiment's settings, and its jobs.

A checkpoint is named by all that decides it, so experiments share runs.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from icltrain import checkpoints
from icltrain.evaluation import Loss, prompts_for, risks, summarised
from icltrain.network import Network
from icltrain.training import train
from montecarlo.reliability.cautions import DIVERGED
from theory.models import AnyTask
from theory.models.description import record
from theory.models.sparse import SparseTask

Row = dict[str, Any]
SomeNetwork = TypeVar("SomeNetwork", bound=Network)
_BATCH = 64


@dataclass(frozen=True)
class Settings:
    shapes: Sequence[tuple[int, int]]  # pairs of width and heads
    steps: int
    examples: int
    rate: float = 1e-3
    anneal: bool = True
    layers: Sequence[int] = (1,)
    noise: Sequence[float] = (0.0,)
    prompts: int = 100_000  # to measure a loss
    seed: int = 0  # the first of the networks', and that of the task and the test prompts
    seeds: int = 1
    d: int = 5
    sparsity: int | None = None
    other_examples: Sequence[int] = ()  # further lengths to train at
    recipes: Sequence[str] = ("usual",)  # ways to train, which the experiment names

    def lengths(self) -> list[int]:
        """List the numbers of examples at which a network is tested."""
        return sorted({max(1, round(self.examples * k / 6)) for k in (1, 2, 3, 4, 5, 6, 8)})


def as_row(loss: Loss) -> Row:
    return dict(zip(("loss", "stderr", "median"), loss, strict=True))


@dataclass(frozen=True)
class Job:
    """This is the part of an experiment that one process runs. No two jobs train the same network."""

    settings: Settings
    folder: Path
    device: str
    recipe: str
    noise_std: float
    layers: int
    examples: int
    width: int
    heads: int
    seed: int  # of the initial weights and the training prompts
    spent: list[tuple[float, str]] = field(default_factory=list)  # the seconds and the hardware of each training

    def trained(self, network: SomeNetwork, task: AnyTask, *, origin: object = None, **changes: Any) -> SomeNetwork:
        """Train a network, or take it from the folder. `origin` tells apart runs from other than its first weights."""
        options: Row = {"steps": self.settings.steps, "rate": self.settings.rate, "anneal": self.settings.anneal}
        options |= {"batch": _BATCH, "seed": self.seed + (origin is not None), **changes}
        run = {"network": type(network).__name__, "arguments": network.arguments, "task": record(task)}
        name = hashlib.sha256(json.dumps(run | options | {"origin": origin}, sort_keys=True).encode()).hexdigest()
        path = self.folder / f"{name[:16]}.pt"
        train(network, task, device=self.device, checkpoint=path, **options)
        state = checkpoints.read(path)
        self.spent.append((state.seconds, state.hardware))
        return network

    def measured(self, network: Network, task: AnyTask) -> Row:
        """Measure the loss, and on a sparse task the share of prompts that have diverged by the simulator's rule."""
        prompts = prompts_for(network, task)
        errors = risks(network, prompts, self.settings.prompts, self.settings.seed)
        row = as_row(summarised(errors, prompts.noise))
        if isinstance(task, SparseTask):
            row["diverged"] = float((errors > DIVERGED * prompts.source.labels).double().mean())
        return row
