import tomllib
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest

from tests.support import GENERAL_TASK, ROOT
from theory import BadInput, SparseTask, Task

torch = pytest.importorskip("torch")

from icltrain import Decoder, LinearEncoder, SoftmaxLayer, evaluate, predictor, train
from icltrain.devices import chosen_device, random_from, running
from icltrain.network import checked_prompts
from icltrain.training import Adam
from tests.icltrain.support import assert_same, draw

TASKS = [GENERAL_TASK.subs(local_std=0.5), SparseTask(3, 2, 9, noise_std=0.1, weights="sign")]
NETWORKS = {
    "attention": lambda: SoftmaxLayer(3, 2),
    "block": lambda: SoftmaxLayer(3, 2, width=8, block=True),
    "encoder": lambda: LinearEncoder(3, 2, width=8, layers=2),
    "decoder": lambda: Decoder(3, 2, width=8, layers=2),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_keeps_every_tensor_on_the_device(name, task):
    """A meta tensor has no numbers, so a step that read one on the host would fail."""
    network = NETWORKS[name]().to("meta")
    (batch,) = checked_prompts(network, task, network.queries).draw(np.random.default_rng(0), 8)
    adam = Adam(network, 1.0)
    loss = adam.step([batch], 1e-3)
    moments = [state[key] for state in adam.optimizer.state.values() for key in ("exp_avg", "exp_avg_sq")]
    assert all(x.is_meta for x in (*batch, loss, *moments, *(x.grad for x in network.parameters())))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_never_waits_for_the_host(name):
    network = NETWORKS[name]().cuda()
    adam, batches = Adam(network, 1.0), checked_prompts(network, TASKS[1], 1).draw(np.random.default_rng(0), 8)
    adam.step(batches, 1e-3)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = adam.step(batches, 1e-3)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def test_a_device_is_taken_where_it_exists(monkeypatch):
    assert train(SoftmaxLayer(3), TASKS[0], 1, device=torch.device("cpu")).read_out.weight.is_cpu
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    for given in ("cuda:1", "mps", torch.device("cuda", 0)):
        assert chosen_device(given) == torch.device(given)
    for given, cause in [("cuda:2", "sees 2 of"), ("tpu", "must be"), ("meta", "must be"), (0, "must be")]:
        with pytest.raises(BadInput, match=cause):
            chosen_device(given)


@pytest.mark.parametrize(
    "setting", [partial(torch.autocast, "cpu", torch.bfloat16), torch.no_grad, torch.inference_mode]
)
def test_the_callers_settings_change_no_result(setting):
    def run(network):
        loss = evaluate(train(network, Task(3, 20), 20, rate=0.02, anneal=False), Task(3, 20), 100)
        return loss, predictor(network)(*draw(np.random.default_rng(0), 4)[:3]).tolist()

    inside, outside = SoftmaxLayer(3), SoftmaxLayer(3)
    with setting():
        found = run(inside)
    assert found == run(outside)
    assert_same(inside, outside)


def test_the_callers_autocast_sees_the_trained_weights():
    network, prompt = (
        LinearEncoder(3, 1, width=4, layers=1),
        (torch.ones(1, 2, 3), torch.ones(1, 2), torch.ones(1, 1, 3)),
    )
    with torch.autocast("cpu", torch.bfloat16):
        before = network(*prompt)
        after = train(network, Task(3, 20), 5, rate=0.05, anneal=False)(*prompt)
    with torch.autocast("cpu", torch.bfloat16):
        assert network(*prompt) == after != before


@pytest.mark.parametrize("name", NETWORKS)
def test_a_seed_gives_the_same_weights_under_any_default_device(name):
    with torch.device("meta"):
        network = NETWORKS[name]()
    assert_same(network, NETWORKS[name]())


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_a_seed_reaches_the_generator_of_a_gpu(monkeypatch, kind):
    device, gpu, generator = torch.device(kind, 0), Mock(), torch.Generator
    with monkeypatch.context() as patch:
        patch.setattr(torch, kind, gpu)
        patch.setattr(torch, "Generator", lambda _: generator())
        with random_from(7, device):
            state, place = gpu.set_rng_state.call_args.args
    assert place == device
    assert torch.equal(state, generator().manual_seed(7).get_state())
    gpu.set_rng_state.assert_called_with(gpu.get_rng_state.return_value, device)


def test_attention_on_a_gpu_takes_the_kernel_that_repeats():
    kernels = torch.backends.cuda.flash_sdp_enabled, torch.backends.cuda.mem_efficient_sdp_enabled
    with running(SoftmaxLayer(3), torch.device("cuda"), training=True):
        assert not any(enabled() for enabled in kernels)
    assert all(enabled() for enabled in kernels)


def test_training_needs_nothing_beyond_torch():
    """The advice is `pip install torch`, so the extra may hold nothing else."""
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["training"]
    assert [x.partition(">")[0] for x in extra] == ["torch"]
