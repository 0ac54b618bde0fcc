"""The experiments by name, with their presets."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from icltrain import chen, cui
from icltrain.lab import Lab, Row, Settings
from icltrain.network import MAX_WIDTH
from icltrain.training import chosen_device
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing.results import Result


@dataclass(frozen=True)
class Experiment:
    rows: Callable[[Lab], Iterable[Row]]
    quick: Settings
    paper: Settings
    fixed_shape: bool = False


def _shapes(width: int, *heads: int) -> tuple[tuple[int, int], ...]:
    return tuple(product([width], heads))


_NARROW, _WIDE = _shapes(64, 1, 16), _shapes(256, 1, 16)


def _cui(rows: Any, quick: Any = _NARROW, paper: Any = _WIDE, **both: Any) -> Experiment:
    # The paper does not give D. At 30 its Table 1 is reproduced.
    return Experiment(rows, Settings(quick, 4000, 30, **both), Settings(paper, 500_000, 30, 1e-4, False, **both))


def _chen(
    rows: Any, heads: tuple[int, ...], layers: tuple[int, ...], noise: tuple[float, ...], n: int = 12
) -> Experiment:
    quick = Settings(_shapes(64, *{heads[0], 8}), 4000, n, layers=(3,), noise=(0.1,), prompts=8192)
    paper = Settings(_shapes(256, *heads), 320_000, n, 1e-4, False, layers, noise, 8192)
    return Experiment(rows, replace(quick, shapes=tuple(sorted(quick.shapes))), paper)


_TABLE_1 = (
    _shapes(6, 1, 2, 3, 6)
    + _shapes(64, 1, 8, 16, 64)
    + _shapes(128, 1, 8, 16, 64, 128)
    + _shapes(256, 1, 8, 16, 64, 128, 256)
)
_FIGURES_4_AND_7 = (*_shapes(64, 2, 4, 32), (8, 1), (16, 2), (32, 4), (256, 32))
_DEPTHS, _NOISE = (3, 4, 5, 6), (0.0, 0.1, 0.2, 0.4, 0.8)
_NO_READ_IN = _shapes(cui.d + 1, 1)

EXPERIMENTS = {
    "heads": _cui(cui.heads, (*_shapes(6, 1, 2), (16, 2), *_shapes(64, 1, 8, 64)), _TABLE_1 + _FIGURES_4_AND_7),
    "key-query": Experiment(
        cui.key_query,
        Settings(_NO_READ_IN, 4000, 30, 1e-2),
        Settings(_NO_READ_IN, 500_000, 30, 1e-4, False),
        fixed_shape=True,
    ),
    "examples": _cui(cui.examples),
    "prior": _cui(cui.prior),
    "noise": _cui(cui.noise, paper=_shapes(64, 1, 2, 4, 8, 16), noise=(0.5, 1.0)),
    "correlated": _cui(cui.correlated, paper=_shapes(64, 1, 2, 4, 8, 16)),
    "local": _cui(cui.local),
    "risk": _chen(chen.risk, (1, 2, 4, 8), _DEPTHS, _NOISE),
    "importance": _chen(chen.importance, (4, 8), _DEPTHS, _NOISE),
    "pruning": _chen(chen.pruning, (1, 4, 8), _DEPTHS, _NOISE),
    "p-probing": _chen(chen.p_probing, (1, 4, 8), _DEPTHS, _NOISE),
    "dense": _chen(chen.dense, (1, 2, 4, 8), _DEPTHS, _NOISE),
    "decoder": _chen(chen.decoder, (8,), (4, 5, 6), _NOISE, 24),
}


@dataclass(frozen=True)
class Plan:
    name: str
    command: str
    lab: Lab

    def run(self) -> Result:
        """Train what the folder's checkpoints lack, and measure."""
        lab = self.lab
        rows = list(EXPERIMENTS[self.name].rows(lab))
        seconds = round(sum(lab.seconds.values()))
        return Result(self.name, self.command, asdict(lab.settings), sorted(lab.hardware), seconds, rows)


def plan(
    name: str,
    preset: str,
    folder: Path,
    device: str = "auto",
    *,
    width: list[int] | None = None,
    heads: list[int] | None = None,
    steps: int | None = None,
    examples: int | None = None,
    seed: int | None = None,
) -> Plan:
    """An experiment whose settings are checked, before any work."""
    if name not in EXPERIMENTS:
        raise values.unknown("experiment", name, EXPERIMENTS)
    experiment = EXPERIMENTS[name]
    settings = getattr(experiment, values.choice("preset", preset, ["quick", "paper"]))
    chosen_device(device)
    if experiment.fixed_shape and (width or heads):
        raise BadInput(f"{name} trains one head without a read-in, so it takes no width or heads")
    lists = {
        key: given and [values.whole(key, x, 1, MAX_WIDTH) for x in given]
        for key, given in (("width", width), ("heads", heads))
    }
    numbers = {"steps": (steps, 1, 10**9), "examples": (examples, 1, 10**6), "seed": (seed, 0, 2**62)}
    changed = {key: values.whole(key, *given) for key, given in numbers.items() if given[0] is not None}
    lab = Lab(replace(settings.reshaped(lists["width"], lists["heads"]), **changed), folder, device)
    flags = {key: ",".join(map(str, given)) for key, given in lists.items() if given} | changed
    command = " ".join([f"iclverify train {name} --preset {preset}", *(f"--{k} {x}" for k, x in flags.items())])
    return Plan(name, command, lab)
