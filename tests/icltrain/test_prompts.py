import dataclasses

import numpy as np
import pytest
import torch

from icltrain import SoftmaxLayer, prompts
from montecarlo import sample
from tests.support import COVARIANCE
from theory.models import Task, Unsupported


@pytest.mark.parametrize("features", ["gaussian", "uniform", "rademacher"])
@pytest.mark.parametrize("query_covariance", [None, COVARIANCE])
def test_training_draws_every_option_as_the_simulator_does(features, query_covariance):
    singular = [[1, 1, 0], [1, 1, 0], [0, 0, 0.5]]
    options = {"covariance": singular, "prior_covariance": COVARIANCE, "query_covariance": query_covariance}
    task, count = Task(3, 2, local_std=0.5, prior_scale=2, features=features, **options), 30_000
    ours = prompts.source(task, torch.device("cpu"))(count, torch.Generator().manual_seed(0))
    for drawn, wanted in zip(ours[:4], sample(task, count), strict=True):
        for power in (2, 4):
            a, b = drawn.double().numpy().reshape(count, -1) ** power, wanted.reshape(count, -1) ** power
            assert (abs(a.mean(0) - b.mean(0)) < 4.7 * np.sqrt((a.var(0) + b.var(0)) / count) + 1e-6).all()


def test_training_refuses_what_it_would_ignore():
    wider = dataclasses.make_dataclass("Wider", [("drift", float, 1.0)], bases=(Task,), frozen=True)
    with pytest.raises(Unsupported, match="Wider"):
        prompts.of(wider(2, 4), torch.empty(0))


def test_seeds_that_share_their_low_bits_are_independent():
    weights = [SoftmaxLayer(2, seed=seed).read_out.weight for seed in (0, 2**32)]
    assert not torch.equal(*weights)
    stream = prompts.of(Task(2, 3), torch.empty(0)).stream
    keys = [prompts.Key(seed, use, block) for seed in (0, 1, 2**32) for use in prompts.Use for block in (0, 1)]
    assert len({float(stream(key)(1)[0].x[0, 0, 0]) for key in keys}) == len(keys)


def test_a_small_seed_draws_what_it_drew_in_the_first_release():
    for seed, use, block in [(0, 0, 0), (7, 0, 12), (2**32 - 1, 1, 0)]:
        released = int(np.random.SeedSequence((seed, use, block)).generate_state(1, np.uint64)[0])
        assert prompts.Key(seed, prompts.Use(use), block).number() == released
