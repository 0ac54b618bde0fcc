"""Measure the variance that one prompt stands for."""

import numpy as np

from montecarlo.samplers import choice
from montecarlo.simulation import PROMPTS
from montecarlo.source import blocks


def mean_and_variance(model, task, method, prompts):
    """Draw so many prompts as a default call would, and measure the variance between its independent groups."""
    sampler = choice.sampler([model], task, method, PROMPTS)
    whole = prompts // sampler.block * sampler.block
    losses = np.concatenate([sampler.losses(*block)[0] for block in blocks(0, whole, sampler.block)])
    return float(losses.mean()), float(losses.reshape(-1, sampler.group).mean(axis=1).var(ddof=1)) * sampler.group
