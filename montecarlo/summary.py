"""A run's losses in constant memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from montecarlo.kernels import moments
from montecarlo.sampler import CEILING, Sampler
from theory.models.values import Array

_BINS_PER_OCTAVE = 64
_OCTAVES = 100  # the histogram spans 2^−this to 2^this
_BINS = 2 * _OCTAVES * _BINS_PER_OCTAVE


@dataclass
class Summary:
    moments: Array  # (outputs, strata, 5)
    largest: Array  # (outputs,)
    diverged: Any = None  # (outputs,)
    bins: Any = None  # (outputs, prompts) of one chunk, which is smaller than a histogram
    _histogram: Any = None

    @property
    def histogram(self) -> Any:
        if self._histogram is None:
            self._histogram = np.zeros((len(self.bins), _BINS), np.int64)
            moments.tally(self._histogram, self.bins)
        return self._histogram

    def add(self, part: "Summary") -> None:
        moments.merge(self.moments, part.moments)
        np.maximum(self.largest, part.largest, out=self.largest)
        if self.diverged is not None:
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


def summarise(sampler: Sampler, seed: int, start: int, count: int) -> Summary:
    losses = np.clip(sampler.losses(seed, start, count), -CEILING, CEILING)
    summary = Summary(moments.summarise(losses, start, sampler.strata), np.abs(losses).max(axis=1))
    if sampler.diverged_above is not None:
        # A float's exponent and first six bits of mantissa are its bin.
        places = (losses.view(np.int64) >> 46) - (1023 - _OCTAVES) * _BINS_PER_OCTAVE
        summary.bins = np.clip(places, 0, _BINS - 1).astype(np.int16)
        summary.diverged = (losses > sampler.diverged_above).sum(axis=1)
    return summary
