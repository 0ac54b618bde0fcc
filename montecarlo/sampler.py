"""What the runner needs from a simulation method."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from theory.models.values import Array

CEILING = 1e60  # a loss this large counts as infinite; its fourth power still fits a float
DIVERGED = 100  # times the labels' variance: a larger loss counts as diverged
EXACT_FIT = 1e-18  # times the labels' variance: a smaller loss is float64 rounding, and counts as 0
FEWEST = 1000
EFFECTIVE, SCREENED = 5, 30  # where only the sample shows the tails; benchmarks/coverage.py calibrates them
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
    floors: tuple[float, ...] = field(default=(), kw_only=True)  # by output: a smaller loss is lost, as 0
    caveats: tuple[str, ...] = field(default=(), kw_only=True)  # by output: why no error bar can hold
    unseen: tuple[float, ...] = field(default=(), kw_only=True)  # by output: see `tails`
    fewest: int = field(default=FEWEST, kw_only=True)  # prompts, for an error bar
    effective: int = field(default=EFFECTIVE, kw_only=True)  # prompts that have to share in the sample's variance
    screened: int = field(default=0, kw_only=True)  # the same among a quarter as many: see `Summary`
    remedy: str = field(default="", kw_only=True)  # for heavy tails, besides more prompts
    diverged_above: float | None = field(default=None, kw_only=True)  # asks for quantiles too
    block: int = field(default=0, kw_only=True)  # prompts that are drawn together, unless each is on its own
    serial: bool = field(default=False, kw_only=True)  # it calls a user's code, which may not be thread-safe

    @property
    def chunk(self) -> int:
        """Prompts in one piece of work. It never depends on the machine, so neither does the result."""
        return self.block or int(max(1, min(_CHUNK_VALUES // self.outputs, _CHUNK_WORK // self.work)))

    def losses(self, seed: int, start: int, count: int) -> Array:
        """An array (outputs, count)."""
        raise NotImplementedError

    def losses_and_errors(self, seed: int, start: int, count: int) -> tuple[Array, Array]:
        """Those, and the losses that the quantiles describe. They differ where the first are partly integrated."""
        losses = self.losses(seed, start, count)
        return losses, losses


@dataclass(frozen=True, eq=False)
class _Stack(Sampler):
    parts: tuple[Sampler, ...]

    def losses(self, seed: int, start: int, count: int) -> Array:
        return np.concatenate([part.losses(seed, start, count) for part in self.parts])


def strictest(parts: Sequence[Sampler]) -> dict[str, Any]:
    """What a sampler that is made of these needs for an error bar."""
    return {name: max(getattr(x, name) for x in parts) for name in ("fewest", "effective", "screened")}


def stacked(parts: Sequence[Sampler]) -> Sampler:
    """Samplers of one method, as the outputs of one."""
    first, work, rounding = parts[0], sum(x.work for x in parts), sum(x.rounding for x in parts)
    if len(parts) == 1:
        return first
    needs = strictest(parts)
    return _Stack(first.method, work, tuple(parts), strata=first.strata, outputs=len(parts), rounding=rounding, **needs)


@dataclass(frozen=True, eq=False)
class _Difference(Sampler):
    pair: Sampler

    def losses(self, seed: int, start: int, count: int) -> Array:
        first, second = self.pair.losses(seed, start, count)
        # Where both diverged the difference is unknown, and has to show as infinite.
        return np.where(first >= CEILING, CEILING, first - np.minimum(second, 2 * CEILING))[None]


def difference(pair: Sampler) -> Sampler:
    """The first output less the second."""
    caveats = tuple(filter(None, pair.caveats))[:1]
    return _Difference(
        pair.method,
        pair.work,
        pair,
        strata=pair.strata,
        rounding=pair.rounding,
        floors=(sum(pair.floors),),
        caveats=caveats,
        unseen=(sum(pair.unseen),),
        fewest=pair.fewest,
        effective=max(pair.effective, 5),
        screened=pair.screened,
        remedy=pair.remedy,
        block=pair.block,
        serial=pair.serial,
    )
