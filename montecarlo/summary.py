"""A run's losses in constant memory."""

from dataclasses import dataclass

import numpy as np

from montecarlo.kernels import moments
from montecarlo.sampler import Sampler
from theory.models.values import Array

CEILING = 1e60  # a loss this large counts as infinite; its fourth power still fits a float
_BINS_PER_DECADE = 200
_DECADES = 20  # the histogram spans 10^−this to 10^this


@dataclass
class Summary:
    moments: Array  # (outputs, strata, 5)
    largest: Array  # (outputs,)
    diverged: Array | None = None  # (outputs,)
    histogram: Array | None = None  # (outputs, bins), over the loss's logarithm

    def add(self, part: "Summary") -> None:
        moments.merge(self.moments, part.moments)
        np.maximum(self.largest, part.largest, out=self.largest)
        if self.histogram is not None and self.diverged is not None:
            self.histogram += part.histogram
            self.diverged += part.diverged

    def quantile(self, output: int, level: float) -> float:
        """To within a bin, which is 1.2% wide. Losses beyond the histogram read as 0 or infinity."""
        assert self.histogram is not None
        counts = self.histogram[output]
        below = np.cumsum(counts)
        place = int(np.searchsorted(below, level * below[-1]))
        if place in (0, counts.size - 1):
            return np.inf if place else 0.0
        inside = (level * below[-1] - below[place - 1]) / counts[place]
        return float(10 ** ((place + inside) / _BINS_PER_DECADE - _DECADES))


def summarise(sampler: Sampler, seed: int, start: int, count: int) -> Summary:
    losses = np.clip(sampler.losses(seed, start, count), -CEILING, CEILING)
    summary = Summary(moments.summarise(losses, start, sampler.strata), np.abs(losses).max(axis=1))
    if sampler.diverged_above is not None:
        bins = 2 * _DECADES * _BINS_PER_DECADE
        places = (np.log10(np.maximum(losses, 1 / CEILING)) + _DECADES) * _BINS_PER_DECADE
        rows = np.clip(places, 0, bins - 1).astype(np.intp)
        summary.histogram = np.array([np.bincount(row, minlength=bins) for row in rows])
        summary.diverged = (losses > sampler.diverged_above).sum(axis=1)
    return summary
