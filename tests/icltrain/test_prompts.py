import dataclasses

import numpy as np
import pytest
import torch

from icltrain import prompts
from montecarlo import sample
from tests.support import COVARIANCE
from theory.models import Mixture, Task, Unsupported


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
    for task in (wider(2, 4), Mixture([Task(2, 4)])):
        with pytest.raises(Unsupported, match="Task or"):
            prompts.examples(task)
