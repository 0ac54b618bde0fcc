"""A run's losses are summed up in constant memory, and in the same way whatever computed their blocks."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from montecarlo.estimate import LEVELS
from montecarlo.samplers.base import Sampler
from montecarlo.source import generator
from theory.models.values import Array

_SPARE_BITS = 46  # the others, a float's exponent and six bits of its mantissa, are its bin
_FIRST_BIN = (1023 - 100) * 64  # that of 2⁻¹⁰⁰
_BINS = 200 * 64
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
    both = np.stack([first, second], axis=1)
    counts, means = both[:2].copy()
    centre, both[1] = means[0] + (means[1] - means[0]) * counts[1] / counts.sum(axis=0), 0
    for k in range(4):  # these rounds build the binomial theorem, as in Pascal's triangle
        both[k + 1 :] += (means - centre) * both[k:-1]
    total = both.sum(axis=1)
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

    def quantiles(self, output: int) -> list[float]:
        """Find those of `LEVELS` to within a bin, at most 1.6% wide. Losses beyond the bins read as 0 or infinity."""
        below = np.cumsum(self.histogram[output])
        places = np.interp(np.multiply(LEVELS, below[-1]), below, np.arange(_BINS) + 1)
        losses = ((places + _FIRST_BIN) * 2**_SPARE_BITS).astype(np.int64).view(float)
        return np.select([places <= 1, places > _BINS - 1], [0, np.inf], losses).tolist()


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
    firsts = np.arange(0, count, sampler.group)
    sizes = np.minimum(count - firsts, float(sampler.group))
    moments = _moments(np.add.reduceat(losses, firsts, axis=1) / sizes if sampler.group > 1 else losses, sizes)
    largest = _largest(np.abs(losses), _LARGEST if sampler.serial or any(x.any_tail for x in sampler.cautions) else 1)
    summary = Summary(moments, _moments(quarter, np.ones(quarter.shape[1])), largest, moments[2])
    if sampler.diverged_above is not None:
        errors = errors[:, ~np.isnan(errors[0])]  # the others were tilted
        places = np.clip((errors.view(np.int64) >> _SPARE_BITS) - _FIRST_BIN, 0, _BINS - 1)
        summary.bins = (places + _BINS * np.arange(len(places))[:, None]).astype(np.int32).ravel()
        summary.diverged = (errors > sampler.diverged_above).sum(axis=1)
    return summary
