"""A run's losses in constant memory."""

from dataclasses import dataclass

import numpy as np

from montecarlo.kernels import moments
from montecarlo.sampler import CEILING, Sampler
from theory.models.values import Array

_BINS_PER_OCTAVE = 64
_OCTAVES = 100  # the histogram spans 2^−this to 2^this
_TESTED_APART = 2**15  # the prompts of a run that is not yet long
_OTHER_SEED = 0xD1B54A32D192ED03
_BINS = 2 * _OCTAVES * _BINS_PER_OCTAVE


@dataclass
class Summary:
    """A sample that passes a test of its own tails tends to be one that missed them, and so is too low.

    The strict test therefore looks at a quarter as many other prompts. In a long run, and in the plain simulator,
    they would cost too much, and every fourth prompt of the sample stands in for them.
    """

    moments: Array  # (outputs, strata, 5)
    quarter: Array  # (outputs, 1, 5): the moments of the prompts for the strict test
    largest: Array  # (outputs,)
    between: Array  # (outputs,): the part of the sum of squares that lies between the chunks
    chunks: int = 1
    diverged: np.ndarray | None = None  # (outputs,)
    bins: np.ndarray | None = None  # (outputs, prompts) of one chunk, which is smaller than a histogram
    _histogram: np.ndarray | None = None

    @property
    def histogram(self) -> np.ndarray:
        if self._histogram is None:
            self._histogram = np.zeros((len(self.largest), _BINS), np.int64)
            moments.tally(self._histogram, self.bins)
        return self._histogram

    def add(self, part: "Summary") -> None:
        within = self.moments[:, 0, 2] + part.moments[:, 0, 2]
        moments.merge(self.moments, part.moments)
        moments.merge(self.quarter, part.quarter)
        self.between += part.between + np.maximum(self.moments[:, 0, 2] - within, 0)
        self.chunks += part.chunks
        np.maximum(self.largest, part.largest, out=self.largest)
        if self.diverged is not None and part.diverged is not None:
            self.diverged += part.diverged
            if part._histogram is None:
                moments.tally(self.histogram, part.bins)
            else:
                self._histogram = self.histogram + part.histogram

    def quantile(self, output: int, level: float) -> float:
        """To within a bin, at most 1.6% wide. Losses beyond the histogram read as 0 or infinity."""
        counts = self.histogram[output]
        below = np.cumsum(counts)
        place = int(np.searchsorted(below, level * below[-1]))
        if place in (0, _BINS - 1):
            return np.inf if place else 0.0
        octave, step = divmod(place, _BINS_PER_OCTAVE)
        inside = (level * below[-1] - below[place - 1]) / counts[place]
        return float(np.ldexp(1 + (step + inside) / _BINS_PER_OCTAVE, octave - _OCTAVES))


def _quarter(sampler: Sampler, seed: int, start: int, losses: Array) -> Array:
    own = losses[:, -start % 4 :: 4] if sampler.screened else losses[:, :0]
    if own.size and start < _TESTED_APART and sampler.method != "plain":
        return np.clip(sampler.losses(seed ^ _OTHER_SEED, (start + 3) // 4, own.shape[1]), -CEILING, CEILING)
    return own


def summarise(sampler: Sampler, seed: int, start: int, count: int) -> Summary:
    losses, errors = sampler.losses_and_errors(seed, start, count)
    losses = np.clip(losses, -CEILING, CEILING)
    quarter = np.ascontiguousarray(_quarter(sampler, seed, start, losses))
    rows = moments.summarise(losses, start, sampler.strata), moments.summarise(quarter, 0, 1)
    summary = Summary(*rows, np.abs(losses).max(axis=1), np.zeros(len(losses)))
    if sampler.diverged_above is not None:
        # A float's exponent and first six bits of mantissa are its bin.
        places = (errors.view(np.int64) >> 46) - (1023 - _OCTAVES) * _BINS_PER_OCTAVE
        summary.bins = np.clip(places, 0, _BINS - 1).astype(np.int16)
        summary.diverged = (errors > sampler.diverged_above).sum(axis=1)
    return summary
