"""What the runner needs from a simulation method."""

from dataclasses import dataclass, field
from typing import Any

from theory.models.values import Array

_CHUNK_WORK = 2**23  # about 10 ms, so that Ctrl-C is answered and threads stay even
_CHUNK_VALUES = 2**16


@dataclass(frozen=True, eq=False)
class Sampler:
    """Gives each prompt's loss from the seed and the prompt's index alone."""

    method: str
    work: float  # for one prompt, in normals drawn
    strata: int = field(default=1, kw_only=True)
    outputs: int = field(default=1, kw_only=True)  # losses from each prompt
    rounding: float = field(default=0.0, kw_only=True)  # what float32 may add to a loss
    caveat: str = field(default="", kw_only=True)  # why no sample can support an error bar
    remedy: str = field(default="", kw_only=True)  # for heavy tails, besides more prompts
    diverged_above: float | None = field(default=None, kw_only=True)  # asks for quantiles too

    @property
    def chunk(self) -> int:
        """Prompts in one piece of work. It never depends on the machine, so neither does the result."""
        return int(max(1, min(_CHUNK_VALUES // self.outputs, _CHUNK_WORK // self.work)))

    def losses(self, seed: int, start: int, count: int) -> Array:
        """An array (outputs, count)."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Difference(Sampler):
    """The first's loss less the second's, on the same prompts."""

    first: Any
    second: Any

    def losses(self, seed: int, start: int, count: int) -> Array:
        return self.first.losses(seed, start, count) - self.second.losses(seed, start, count)


def difference(first: Sampler, second: Sampler) -> Sampler:
    return Difference(
        first.method,
        first.work + second.work,
        first,
        second,
        strata=first.strata,
        rounding=first.rounding + second.rounding,
        caveat=first.caveat or second.caveat,
        remedy=first.remedy,
    )
