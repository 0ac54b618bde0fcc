"""A sampler turns a random generator into the losses of one block of prompts, and knows when to doubt their mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from montecarlo.reliability.cautions import CEILING, Caution, summed
from theory.models.values import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampler:
    method: str = "plain"
    cautions: Sequence[Caution] = ()  # one for each output: a prompt gives a loss for each predictor
    block: int = 1  # the most prompts that are drawn together
    work: float = 0.0  # for one prompt and one predictor, in normals drawn
    group: int = 1  # so many prompts in a row are spread evenly together, and count as one observation
    diverged_above: float | None = None  # asks for quantiles too
    compares: bool = False  # its two outputs are preceded by their difference
    own_predictor: bool = False
    own_task: bool = False

    @property
    def serial(self) -> bool:
        """Tell whether it calls a user's code, which may not be thread-safe."""
        return self.own_predictor or self.own_task

    def draw(self, rng: np.random.Generator, count: int) -> Any:
        """Do the part of a block's work that calls no predictor of a user's. By default that is all of it."""
        raise NotImplementedError

    def losses_and_errors(self, drawn: Any) -> tuple[Array, Array]:
        """Do the rest. The errors are the losses that the quantiles describe, neither weighed nor averaged."""
        return drawn, drawn

    def outputs(self, drawn: Any) -> tuple[Array, Array]:
        """Give the losses and the errors, with any difference first. No loss exceeds the ceiling."""
        losses, errors = self.losses_and_errors(drawn)
        if self.compares:  # where both diverged the difference is unknown, and has to show as infinite
            first, second = losses
            losses = np.vstack([np.where(first >= CEILING, CEILING, first - second), losses])
        return np.clip(losses, -CEILING, CEILING), errors

    def losses(self, rng: np.random.Generator, count: int) -> Array:
        """Draw an array (outputs, count), whose mean is unbiased."""
        return self.outputs(self.draw(rng, count))[0]


def difference(pair: Sampler, *, are_equal: bool) -> Sampler:
    """Give the first output less the second, and then each of them, since the tail of either can decide the mean."""
    both = summed(pair.cautions, (1, 1))
    if are_equal:  # they lose the same to rounding
        both = replace(both, floor=0.0)
    sides = [replace(x, floor=0.0, rounding=0.0, unseen=0.0) for x in pair.cautions]  # `both` judges these
    return replace(pair, cautions=[both, *sides], compares=True, diverged_above=None)
