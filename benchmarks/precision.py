"""The variance that one prompt stands for, measured by the spread of the mean over seeds."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from montecarlo import methods
from montecarlo.simulation import PROMPTS


def mean_and_variance(model, task, method, prompts):
    """Of a default call's prompts. About `prompts` of them are spread over as many seeds as whole strata allow."""
    sampler = methods.sampler([model], task, method, PROMPTS)
    each = sampler.block or 512
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        means = list(pool.map(lambda seed: sampler.losses(seed, 0, each).mean(), range(prompts // each)))
    return float(np.mean(means)), float(np.var(means, ddof=1)) * each
