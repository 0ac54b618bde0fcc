"""An experiment's settings, and the place where its networks are trained and kept."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from icltrain import checkpoints
from icltrain.network import Network
from icltrain.training import described, evaluate, train
from theory.models import values
from theory.models.errors import BadInput

Row = dict[str, Any]
SomeNetwork = TypeVar("SomeNetwork", bound=Network)
BATCH = 64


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
    seed: int = 0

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

    def trained(self, network: SomeNetwork, task: Any, *, steps: int | None = None, origin: Any = None) -> SomeNetwork:
        """`origin` tells apart runs that start from other weights than the network's initial ones."""
        steps = self.settings.steps if steps is None else steps
        seed = network.arguments["seed"] + (origin is not None)
        options: Row = {
            "rate": self.settings.rate,
            "anneal": self.settings.anneal,
            "batch": BATCH,
            "seed": seed,
        }
        run = json.dumps(described(network, task, steps=steps, origin=origin, **options), sort_keys=True)
        path = self.folder / f"{hashlib.sha256(run.encode()).hexdigest()[:16]}.pt"
        train(network, task, steps, device=self.device, checkpoint=path, **options)
        state = checkpoints.read(path)
        self.seconds[path.name] = state["seconds"]
        self.hardware.add(state["hardware"])
        return network

    def measured(self, network: Network, task: Any) -> Row:
        loss = evaluate(network, task, self.settings.prompts, self.settings.seed)
        return {"loss": loss.mean, "stderr": loss.stderr, "median": loss.median}


def lengths(examples: int) -> list[int]:
    """The numbers of examples at which a network trained on `examples` is tested."""
    values.whole("examples", examples, 1, 10**6)
    return sorted({max(1, round(examples * k / 6)) for k in (1, 2, 3, 4, 5, 6, 8)})
