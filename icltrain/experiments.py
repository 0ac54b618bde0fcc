"""Run an experiment of `presets.toml`, with its seeds and shapes side by side."""

import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
from sympy import flatten

from icltrain import chen, cui
from icltrain.devices import chosen_device
from icltrain.jobs import Job, Row, Settings
from icltrain.network import MAX_WIDTH
from montecarlo import limits
from montecarlo.runner import cores
from theory.models import values
from theory.models.description import among
from theory.models.errors import BadInput
from theory.plumbing.results import Result
from theory.plumbing.workers import side_by_side

_PAPERS = {"cui": cui, "chen": chen}
_PRESETS = tomllib.loads(Path(__file__).with_name("presets.toml").read_text("utf-8"))
EXPERIMENTS = {name: paper for paper in _PAPERS for name in _PRESETS[paper]}
_RANGES = {"width": (1, MAX_WIDTH), "heads": (1, MAX_WIDTH), "steps": (1, 10**9), "examples": (1, 10**6)}
_RANGES |= {"seed": (0, 2**62), "seeds": (1, 1000)}
_USUAL_WORKERS = 8  # at most: each holds its own PyTorch, of about 0.5 GB


@dataclass(frozen=True)
class Plan:
    name: str
    command: str
    entries: dict[str, Any]  # of the preset
    settings: Settings
    folder: Path
    device: str
    workers: int

    def _function(self, key: str) -> Any:
        return getattr(_PAPERS[EXPERIMENTS[self.name]], self.entries[key])

    def _rows(self, job: Job) -> tuple[list[Row], list[tuple[float, str]]]:
        labels = {name: getattr(job, name) for name in self.entries["labels"]}
        return [labels | row for row in self._function("rows")(job)], job.spent

    def run(self) -> Result:
        """Train what the folder's checkpoints lack, and measure."""
        own = self.settings
        lengths, seeds = sorted({own.examples, *own.other_examples}), range(own.seed, own.seed + own.seeds)
        parts = product(own.recipes, own.noise, own.layers, lengths, own.shapes, seeds)
        jobs = [
            Job(own, self.folder, self.device, recipe, noise, layers, n, *shape, seed)
            for recipe, noise, layers, n, shape, seed in parts
        ]
        rows, spent = [], []
        for found, runs in side_by_side(self._rows, jobs, self.workers, partial(torch.set_num_threads, 1)):
            rows += found
            spent += runs
        if "baselines" in self.entries:
            rows += self._function("baselines")(own)
        seconds, hardware = zip(*spent, strict=True)
        return Result(self.name, self.command, asdict(own), sorted(set(hardware)), round(sum(seconds)), rows)


def _shapes(preset: dict[str, list[int]], widths: Sequence[int], heads: Sequence[int]) -> list[tuple[int, int]]:
    """Pair the widths with the numbers of heads that divide them. The preset gives what was not asked for."""
    shapes = {
        (width, count): None
        for width in widths or map(int, preset)
        for count in heads or preset.get(str(width)) or sorted(set().union(*preset.values()))
        if width % count == 0
    }
    if left := set(widths) - {x for x, _ in shapes} or set(heads) - {x for _, x in shapes}:
        raise BadInput(f"heads must divide the width, and no such pair has {min(left)}")
    return list(shapes)


def plan(name: str, preset: str, folder: Path, device: str = "auto", workers: int | None = None, **given: Any) -> Plan:
    """Check an experiment's settings, before any work. `given` overrides the preset, with lists for width and heads."""
    values.choice("experiment", name, EXPERIMENTS)
    values.choice("preset", preset, ["quick", "laptop", "paper"])
    entries: Row = {}
    for table in (_PRESETS["papers"][EXPERIMENTS[name]], _PRESETS[EXPERIMENTS[name]][name]):
        entries |= table | table.get(preset, {})
    usual = min(cores(), _USUAL_WORKERS) if chosen_device(device).type == "cpu" else 1
    workers = values.whole("workers", usual if workers is None else workers, 1, limits.THREADS)
    # Each override becomes a list, so that all are checked and written as flags alike.
    asked = {
        key: [values.whole(key, x, *_RANGES[key]) for x in flatten([xs])] for key, xs in given.items() if xs is not None
    }
    flags = "".join(f" --{key} {','.join(map(str, xs))}" for key, xs in asked.items())
    widths, heads = asked.pop("width", ()), asked.pop("heads", ())
    if "fixed_shape" in entries and (widths or heads):
        raise BadInput(f"{name} {entries['fixed_shape']}, so it takes no width or heads")
    entries |= {key: x for key, (x,) in asked.items()} | {"shapes": _shapes(entries["heads"], widths, heads)}
    settings = Settings(**among(entries, Settings.__dataclass_fields__))
    return Plan(name, f"iclverify train {name} --preset {preset}{flags}", entries, settings, folder, device, workers)
