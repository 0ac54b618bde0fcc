"""Run an experiment, with its seeds and shapes side by side."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from icltrain.devices import chosen_device
from icltrain.lab import Job, Lab, Row, Settings
from icltrain.network import MAX_WIDTH
from icltrain.presets import EXPERIMENTS, PRESETS
from icltrain.workers import side_by_side
from montecarlo.runner import cores
from theory.models import values
from theory.models.errors import BadInput
from theory.plumbing.results import Result

_RANGES = {"steps": (1, 10**9), "examples": (1, 10**6), "seed": (0, 2**62), "seeds": (1, 1000)}
_MOST_WORKERS = 256
_USUAL_WORKERS = 8  # at most: each holds its own PyTorch, of about 0.5 GB


@dataclass(frozen=True)
class Plan:
    name: str
    command: str
    settings: Settings
    folder: Path
    device: str
    workers: int

    def _job(self, job: Job) -> tuple[list[Row], Lab]:
        lab = Lab(self.settings, self.folder, self.device)
        return list(EXPERIMENTS[self.name].rows(lab, job)), lab

    def run(self) -> Result:
        """Train what the folder's checkpoints lack, and measure."""
        done = side_by_side(self._job, self.settings.jobs(), self.workers)
        rows = [row for own, _ in done for row in own]
        if baselines := EXPERIMENTS[self.name].baselines:
            rows += baselines(self.settings)
        seconds = {name: spent for _, lab in done for name, spent in lab.seconds.items()}
        hardware = sorted({name for _, lab in done for name in lab.hardware})
        return Result(self.name, self.command, asdict(self.settings), hardware, round(sum(seconds.values())), rows)


def plan(
    name: str,
    preset: str,
    folder: Path,
    device: str = "auto",
    *,
    width: list[int] | None = None,
    heads: list[int] | None = None,
    workers: int | None = None,
    **numbers: int | None,
) -> Plan:
    """An experiment whose settings are checked, before any work. `numbers` are those of `_RANGES`."""
    if name not in EXPERIMENTS:
        raise values.unknown("experiment", name, EXPERIMENTS)
    experiment = EXPERIMENTS[name]
    settings = getattr(experiment, values.choice("preset", preset, PRESETS))
    usual = min(cores(), _USUAL_WORKERS) if chosen_device(device).type == "cpu" else 1
    workers = usual if workers is None else values.whole("workers", workers, 1, _MOST_WORKERS)
    if experiment.fixed_shape and (width or heads):
        raise BadInput(f"{name} {experiment.fixed_shape}, so it takes no width or heads")
    lists = {
        key: given and [values.whole(key, x, 1, MAX_WIDTH) for x in given]
        for key, given in (("width", width), ("heads", heads))
    }
    changed = {key: values.whole(key, x, *_RANGES[key]) for key, x in numbers.items() if x is not None}
    settings = replace(settings.reshaped(lists["width"], lists["heads"]), **changed)
    flags = {key: ",".join(map(str, given)) for key, given in lists.items() if given} | changed
    command = " ".join([f"iclverify train {name} --preset {preset}", *(f"--{k} {x}" for k, x in flags.items())])
    return Plan(name, command, settings, folder, device, workers)
