"""Run an experiment, with its seeds and shapes side by side."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from icltrain.devices import chosen_device
from icltrain.lab import Lab
from icltrain.network import MAX_WIDTH
from icltrain.presets import EXPERIMENTS, PRESETS
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing.results import Result


@dataclass(frozen=True)
class Plan:
    name: str
    command: str
    lab: Lab

    def run(self) -> Result:
        """Train what the folder's checkpoints lack, and measure."""
        lab, experiment = self.lab, EXPERIMENTS[self.name]
        rows = [row for job in lab.settings.jobs() for row in experiment.rows(lab, job)]
        rows += experiment.baselines(lab.settings) if experiment.baselines else []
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
    settings = getattr(experiment, values.choice("preset", preset, PRESETS))
    chosen_device(device)
    if experiment.fixed_shape and (width or heads):
        raise BadInput(f"{name} {experiment.fixed_shape}, so it takes no width or heads")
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
