import pytest

from tests.support import GENERAL_TASK
from theory import BadInput, SparseTask

torch = pytest.importorskip("torch")

from icltrain import Decoder, LinearEncoder, SoftmaxLayer, prompts, train
from icltrain.devices import chosen_device
from icltrain.training import Adam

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
    batch = prompts.source(task, torch.device("meta"), network.queries)(8, torch.Generator())
    adam = Adam(network, 1e-3, 1.0)
    loss = adam.step([batch])
    moments = [state[key] for state in adam.optimizer.state.values() for key in ("exp_avg", "exp_avg_sq")]
    assert all(x.is_meta for x in (*batch, loss, *moments, *(x.grad for x in network.parameters())))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_never_waits_for_the_host(name):
    network, device = NETWORKS[name]().cuda(), torch.device("cuda")
    adam, draw, generator = Adam(network, 1e-3, 1.0), prompts.source(TASKS[1], device), torch.Generator(device)
    adam.step([draw(8, generator)])
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = adam.step([draw(8, generator)])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def test_a_device_is_taken_where_it_exists(monkeypatch):
    assert train(SoftmaxLayer(3), TASKS[0], 1, device=torch.device("cpu")).read_out.weight.is_cpu
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    for given in ("cuda:1", "mps", torch.device("cuda", 0)):
        assert chosen_device(given) == torch.device(given)
    for given, cause in [("cuda:2", "only 2 GPU"), ("tpu", "must be"), ("meta", "must be"), (0, "must be")]:
        with pytest.raises(BadInput, match=cause):
            chosen_device(given)
