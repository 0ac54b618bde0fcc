"""Some claims need what single prompts give. No other module of this paper reaches into the simulator."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from montecarlo.samplers.batched import untilted
from montecarlo.source import blocks, source
from theory.models.estimators import second_moments
from theory.models.moments import with_gaussian_prior
from theory.models.values import Array
from theory.sparse import OLS, GradientDescent, Lasso, Ridge, SparseTask

Estimator = OLS | Ridge | Lasso | GradientDescent


class Moments(NamedTuple):
    gram: Array  # Σ̂ = XᵀX/n, (prompts, d, d)
    correlations: Array  # r̂ = Xᵀy/n, (prompts, d)
    weights: Array  # (prompts, d)


@lru_cache(maxsize=256)
def risks(model: Estimator, task: SparseTask, seed: int, prompts: int, weights: tuple[float, ...] = ()) -> Array:
    """Draw one excess risk for each prompt. Models share prompts, and `weights` replaces the task's random ones."""
    drawn = source(task, short=True)
    if weights:
        (law,) = source(replace(with_gaussian_prior(task), prior_mean=weights, prior_scale=0), short=True).laws
        drawn = replace(drawn, laws=(replace(law, target_std=0.0),))
    sampler = untilted([model], drawn, "reduced")
    with np.errstate(over="ignore", invalid="ignore"):
        return np.concatenate([sampler.losses(*block)[0] for block in blocks(seed, prompts, drawn.block)])


def moments(task: SparseTask, seed: int, prompts: int) -> Moments:
    drawn = source(task, short=True)
    batches = (drawn.laws[0].draw(*block) for block in blocks(seed, prompts, drawn.block))
    parts = [(*second_moments(batch.x, batch.y), batch.weights) for batch in batches]
    return Moments(*map(np.concatenate, zip(*parts, strict=True)))
