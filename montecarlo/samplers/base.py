"""A sampler turns a random generator into the losses of one block of prompts, and knows when to doubt their mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from montecarlo.reliability.cautions import CEILING, Caution, summed
from theory.models.values import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampler:
    method: str
    cautions: Sequence[Caution]  # one for each output: a prompt gives a loss for each predictor
    block: int  # the most prompts that are drawn together
    work: float = 0.0  # for one prompt, in normals drawn
    group: int = 1  # so many prompts in a row are spread evenly together, and count as one observation
    diverged_above: float | None = None  # asks for quantiles too
    serial: bool = False  # it calls a user's code, which may not be thread-safe

    def losses(self, rng: np.random.Generator, count: int) -> Array:
        """Draw an array (outputs, count), whose mean is unbiased."""
        raise NotImplementedError

    def losses_and_errors(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Draw the losses, and with them those that the quantiles describe, which are neither weighed nor averaged."""
        losses = self.losses(rng, count)
        return losses, losses


@dataclass(frozen=True, eq=False, kw_only=True)
class _Difference(Sampler):
    pair: Sampler

    def losses(self, rng: np.random.Generator, count: int) -> Array:
        first, second = self.pair.losses(rng, count)
        # Where both diverged the difference is unknown, and has to show as infinite.
        return np.array([np.where(first >= CEILING, CEILING, first - np.minimum(second, 2 * CEILING)), first, second])


def difference(pair: Sampler, *, are_equal: bool) -> Sampler:
    """Give the first output less the second, and then each of them, since the tail of either can decide the mean."""
    both = summed(pair.cautions, (1, 1))
    sides = [replace(x, floor=0.0, rounding=0.0, unseen=0.0) for x in pair.cautions]  # `both` judges these
    return _Difference(
        method=pair.method,
        cautions=[replace(both, floor=0.0) if are_equal else both, *sides],  # equal models lose the same to rounding
        block=pair.block,
        group=pair.group,
        serial=pair.serial,
        pair=pair,
    )
