import dataclasses

import numpy as np
import pytest

from theory.models import Mixture, SparseTask, Task, Unsupported

torch = pytest.importorskip("torch")

from icltrain import SoftmaxLayer
from icltrain.prompts import Prompts, Use, from_fixed_set, generator


def test_every_query_of_a_sparse_prompt_has_the_examples_weights_and_noise_of_its_own():
    prompts = Prompts(SparseTask(3, 2, 4, noise_std=0.5, covariance=[1, 4, 1]), torch.empty(0), 5)
    ((x, y, query, target, signal),) = prompts.draw(np.random.default_rng(0), 4000)
    assert (x.shape, query.shape) == ((4000, 4, 3), (4000, 5, 3))
    weights = torch.linalg.lstsq(query, signal[..., None]).solution
    assert ((weights.abs() > 1e-4).sum(1) <= 2).all()
    for noise in (y - (x @ weights)[..., 0], target - signal):
        assert noise.std() == pytest.approx(0.5, abs=4.7 * 0.5 / (2 * noise.numel()) ** 0.5)
    assert query.var((0, 1)).tolist() == pytest.approx([1, 4, 1], rel=4.7 * (2 / 20_000) ** 0.5)


def test_a_fixed_set_gives_every_prompt_the_same_chance():
    rng = np.random.default_rng(0)
    draw = from_fixed_set(Prompts(Mixture([Task(2, 1), Task(2, 3)], [0.8, 0.2]), torch.empty(0)).draw(rng, 10))
    taken = np.array([torch.cat([batch.target[:, 0] for batch in draw(rng, 4)]).tolist() for _ in range(1000)])
    assert all(len(set(row)) == 4 for row in taken)
    assert np.unique(taken, return_counts=True)[1] == pytest.approx([400] * 10, abs=4.7 * (400 * 0.6) ** 0.5)


def test_training_refuses_what_it_would_ignore():
    wider = dataclasses.make_dataclass("Wider", [("drift", float, 1.0)], bases=(Task,), frozen=True)
    with pytest.raises(Unsupported, match="Wider"):
        Prompts(wider(2, 4), torch.empty(0))


def test_seeds_that_share_their_low_bits_are_independent():
    weights = [SoftmaxLayer(2, seed=seed).read_out.weight for seed in (0, 2**32)]
    assert not torch.equal(*weights)
    keys = [(seed, use, block) for seed in (0, 1, 2**32) for use in Use for block in (0, 1)]
    assert len({generator(*key).random() for key in keys}) == len(keys)


def test_a_link_reaches_the_labels_and_the_signal():
    (batch,) = Prompts(Task(2, 5, link="relu(z)"), torch.zeros(1)).draw(np.random.default_rng(0), 50)
    assert batch.y.min() == batch.signal.min() == 0
    assert torch.equal(batch.signal, batch.target)
