"""A run's losses are summed up in constant memory, and in the same way whatever computed their blocks."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from montecarlo.reliability.cautions import CEILING
from montecarlo.samplers.base import Sampler
from montecarlo.source import generator
from theory.models.values import Array

_BINS_PER_OCTAVE = 64
_OCTAVES = 100  # the histogram spans 2^−this to 2^this
_BINS = 2 * _OCTAVES * _BINS_PER_OCTAVE
_TESTED_APART = 2**15  # the prompts of a run that is not yet long
_LARGEST = 128  # losses, from which the tail's exponent is read to 9%


def _moments(x: Array, weights: Array) -> Array:
    """Give the rows count, mean, M₂, M₃ and M₄, for observations (outputs, any) that stand for so many prompts."""
    total = partial(np.einsum, "p,op->o", weights)  # not BLAS, whose rounding depends on its threads
    mean = x[:, 0] + total(x - x[:, :1]) / weights.sum()  # a large constant then adds no rounding
    gaps = x - mean[:, None]
    squares = gaps * gaps
    return np.array([np.full(len(x), weights.sum()), mean, *map(total, (squares, squares * gaps, squares * squares))])


def _merged(first: Array, second: Array) -> Array:
    """Move both sets of central moments to their common mean, and add them."""
    n, mean, m2, m3, m4 = np.stack([first, second], axis=1)
    centre = mean[0] + (mean[1] - mean[0]) * n[1] / (n[0] + n[1])
    g = mean - centre
    moved = np.array(
        [n, mean, m2 + n * g * g, m3 + g * (3 * m2 + n * g * g), m4 + g * (4 * m3 + g * (6 * m2 + n * g * g))]
    )
    total = moved.sum(axis=1)
    total[1] = centre
    return total


def _largest(x: Array, count: int) -> Array:
    return np.partition(np.hstack([x, np.zeros((len(x), count))]), -count)[:, -count:]


@dataclass
class Summary:
    """A sample that passes a test of its own tails tends to be one that missed them, and so is too low.

    The strict test therefore looks at a quarter as many other prompts. In a long run they would cost too much,
    and every fourth prompt of the sample stands in for them.
    """

    moments: Array  # (5, outputs): those of the groups' means
    quarter: Array  # (5, outputs): those of the prompts for the strict test
    largest: Array  # (outputs, a few): the losses that are largest in size; only one, unless they are a user's
    within: Array  # (outputs,): the part of M₂ that lies within the blocks
    blocks: int = 1
    diverged: np.ndarray | None = None  # (outputs,)
    bins: Any = None  # the first block's places in the flattened histogram, which take less room than it

    @cached_property
    def histogram(self) -> np.ndarray:
        counts = np.zeros((len(self.largest), _BINS), np.int64)
        np.add.at(counts.reshape(-1), self.bins, 1)
        return counts

    def add(self, block: "Summary") -> None:
        """Take in the summary of one more block."""
        self.moments, self.quarter = _merged(self.moments, block.moments), _merged(self.quarter, block.quarter)
        self.largest = _largest(np.hstack([self.largest, block.largest]), self.largest.shape[1])
        self.within = self.within + block.within
        self.blocks += 1
        if self.diverged is not None:
            self.diverged += block.diverged
            np.add.at(self.histogram.reshape(-1), block.bins, 1)

    def quantile(self, output: int, level: float) -> float:
        """Find a quantile to within a bin, at most 1.6% wide. Losses beyond the histogram read as 0 or infinity."""
        counts = self.histogram[output]
        below = np.cumsum(counts)
        place = int(np.searchsorted(below, level * below[-1]))
        if place in (0, _BINS - 1):
            return np.inf if place else 0.0
        octave, step = divmod(place, _BINS_PER_OCTAVE)
        inside = (level * below[-1] - below[place - 1]) / counts[place]
        return float(np.ldexp(1 + (step + inside) / _BINS_PER_OCTAVE, octave - _OCTAVES))


def draw(sampler: Sampler, seed: int, start: int, count: int) -> Any:
    """Draw the block that begins at prompt `start`."""
    return sampler.draw(generator(seed, start // sampler.block), count)


def summarise(sampler: Sampler, seed: int, start: int, count: int, drawn: Any = None) -> Summary:
    """Sum that block up. It may have been drawn already."""
    with np.errstate(over="ignore", invalid="ignore"):
        losses, errors = sampler.outputs(drawn or draw(sampler, seed, start, count))
        quarter = losses[:, ::4]
        if start < _TESTED_APART and any(x.screened for x in sampler.cautions):
            quarter = sampler.losses(generator(seed, start // sampler.block, 1), quarter.shape[1])
    losses, quarter = np.clip(losses, -CEILING, CEILING), np.clip(quarter, -CEILING, CEILING)
    firsts = np.arange(0, count, sampler.group)
    sizes = np.minimum(count - firsts, float(sampler.group))
    moments = _moments(np.add.reduceat(losses, firsts, axis=1) / sizes if sampler.group > 1 else losses, sizes)
    largest = _largest(np.abs(losses), _LARGEST if sampler.serial or any(x.any_tail for x in sampler.cautions) else 1)
    summary = Summary(moments, _moments(quarter, np.ones(quarter.shape[1])), largest, moments[2])
    if sampler.diverged_above is not None:
        errors = errors[:, ~np.isnan(errors[0])]  # the others were tilted
        # A float's exponent and first six bits of mantissa are its bin.
        places = (errors.view(np.int64) >> 46) - (1023 - _OCTAVES) * _BINS_PER_OCTAVE
        summary.bins = (
            (np.clip(places, 0, _BINS - 1) + _BINS * np.arange(len(places))[:, None]).astype(np.int32).ravel()
        )
        summary.diverged = (errors > sampler.diverged_above).sum(axis=1)
    return summary
