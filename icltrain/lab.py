"""An experiment's settings, and the place where its networks are trained and kept."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from icltrain import checkpoints
from icltrain.evaluation import prompts_for, risks, summarised
from icltrain.network import Network
from icltrain.training import run_identity, train
from montecarlo.sampler import DIVERGED
from theory.models import AnyTask, values
from theory.models.errors import BadInput

Row = dict[str, Any]
SomeNetwork = TypeVar("SomeNetwork", bound=Network)
BATCH = 64


@dataclass(frozen=True)
class Job:
    """The part of an experiment that one process runs. No two jobs train the same network."""

    recipe: str
    noise: float
    layers: int
    examples: int
    width: int
    heads: int
    seed: int  # of the initial weights and the training prompts


@dataclass(frozen=True)
class Settings:
    shapes: tuple[tuple[int, int], ...]  # pairs of width and heads
    steps: int
    examples: int
    rate: float = 1e-3
    anneal: bool = True
    layers: tuple[int, ...] = (1,)
    noise: tuple[float, ...] = (0.0,)
    prompts: int = 100_000  # to measure a loss
    seed: int = 0  # the first of the networks', and that of the task and the test prompts
    seeds: int = 1
    d: int = 5
    sparsity: int | None = None
    other_examples: tuple[int, ...] = ()  # further lengths to train at
    recipes: tuple[str, ...] = ("usual",)  # ways to train, which the experiment names

    def jobs(self) -> list[Job]:
        lengths, seeds = sorted({self.examples, *self.other_examples}), range(self.seed, self.seed + self.seeds)
        parts = product(self.recipes, self.noise, self.layers, lengths, self.shapes, seeds)
        return [Job(recipe, noise, layers, n, *shape, seed) for recipe, noise, layers, n, shape, seed in parts]

    def reshaped(self, widths: list[int] | None, heads: list[int] | None) -> "Settings":
        """With other widths or heads. Every one that is asked for has to take part."""
        if widths is None and heads is None:
            return self
        shapes = []
        for width in widths or sorted({width for width, _ in self.shapes}):
            usual = [h for w, h in self.shapes if w == width] or sorted({h for _, h in self.shapes})
            shapes += [(width, count) for count in heads or usual if width % count == 0]
        for place, asked in enumerate((widths, heads)):
            if left := set(asked or ()) - {shape[place] for shape in shapes}:
                name = ("width", "heads")[place]
                raise BadInput(f"heads must divide the width, and no pair does with {name}={min(left)}")
        return replace(self, shapes=tuple(dict.fromkeys(shapes)))


@dataclass
class Lab:
    """Each checkpoint is named by all that decides it, so that experiments share and resume their runs."""

    settings: Settings
    folder: Path
    device: str
    seconds: dict[str, float] = field(default_factory=dict)  # of training, by checkpoint
    hardware: set[str] = field(default_factory=set)

    def trained(self, network: SomeNetwork, task: AnyTask, *, origin: object = None, **changes: Any) -> SomeNetwork:
        """`origin` tells apart runs that start from other weights than the network's initial ones."""
        settings, seed = self.settings, network.arguments["seed"] + (origin is not None)
        options: Row = {"steps": settings.steps, "rate": settings.rate, "anneal": settings.anneal, "batch": BATCH}
        options |= {"seed": seed, **changes}
        run = json.dumps(run_identity(network, task, origin=origin, **options), sort_keys=True)
        path = self.folder / f"{hashlib.sha256(run.encode()).hexdigest()[:16]}.pt"
        train(network, task, device=self.device, checkpoint=path, **options)
        state = checkpoints.read(path)
        self.seconds[path.name] = state["seconds"]
        self.hardware.add(state["hardware"])
        return network

    def measured(self, network: Network, task: AnyTask, *, diverged: bool = False) -> Row:
        """A prompt has diverged by the simulator's rule."""
        drawn = prompts_for(network, task)
        errors = risks(network, drawn, self.settings.prompts, self.settings.seed)
        loss = summarised(errors, drawn.noise)
        row = {"loss": loss.mean, "stderr": loss.stderr, "median": loss.median}
        return row | {"diverged": float((errors > DIVERGED * drawn.labels).double().mean())} if diverged else row


def lengths(examples: int) -> list[int]:
    """The numbers of examples at which a network trained on `examples` is tested."""
    values.whole("examples", examples, 1, 10**6)
    return sorted({max(1, round(examples * k / 6)) for k in (1, 2, 3, 4, 5, 6, 8)})
