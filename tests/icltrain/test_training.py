import subprocess
import sys
import time

import pytest
import sympy as sp

from reports import catalogue
from tests.support import ROOT
from theory import Attention, Head, Task, exact_loss, optimize
from theory.sparse import SparseTask

torch = pytest.importorskip("torch")

from icltrain import Decoder, LinearEncoder, SoftmaxLayer, checkpoints, evaluate, load, train

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
TASK = Task(3, 20)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
def test_one_head_learns_the_theorys_optimum_and_two_heads_beat_it(device):
    one = train(SoftmaxLayer(3), TASK, 1500, rate=0.02, batch=256, device=device)
    nearest, residual = one.to_attention().isotropic()
    assert residual < 0.1
    a, w = sp.symbols("a w", real=True)
    side = (0.05, 10) if nearest.heads[0].v > 0 else (-10, -0.05)
    best = float(optimize(Attention([Head(a, w)]), TASK, bounds={a: side, w: side}, exact=True).loss)
    assert best <= float(exact_loss(nearest, TASK)) < 1.02 * best
    assert evaluate(one, TASK).mean == pytest.approx(best, rel=0.05)
    two = train(SoftmaxLayer(3, 2, width=16), TASK, 1500, rate=0.01, batch=256, device=device)
    assert evaluate(two, TASK).mean < 0.75 * best


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    path = tmp_path / "run.pt"
    script = (
        "import sys, torch; from icltrain import *; from theory import Task; torch.set_num_threads(1); "
        "train(SoftmaxLayer(3, 2, width=8, block=True), Task(3, 20), 800, device='cpu', checkpoint=sys.argv[1])"
    )
    with subprocess.Popen([sys.executable, "-c", script, path], cwd=ROOT) as process:
        while process.poll() is None and not path.exists():
            time.sleep(0.01)
        process.kill()
    assert 0 < checkpoints.read(path).step < 800
    resumed, whole = (
        train(SoftmaxLayer(3, 2, width=8, block=True), TASK, 800, device="cpu", checkpoint=x) for x in (path, None)
    )
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert resumed.learning_curve == whole.learning_curve == load(path).learning_curve
    torch.testing.assert_close(load(path).state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_checkpoint_of_another_run_or_kind_is_left_alone(tmp_path):
    path = tmp_path / "run.pt"
    train(SoftmaxLayer(3), TASK, 2, checkpoint=path)
    with pytest.raises(ValueError, match="another task"):
        train(SoftmaxLayer(3), TASK.subs(D=5), 2, checkpoint=path)
    torch.save({"iclverify checkpoint": 1, "code": Task(1, 1)}, path)  # only unpickling could read this
    before = path.read_bytes()
    with pytest.raises(ValueError, match="no iclverify checkpoint"):
        train(SoftmaxLayer(3), TASK, 2, checkpoint=path)
    assert path.read_bytes() == before


def test_files_of_format_1_open():
    network = load(ROOT / "tests" / "formats" / "checkpoint-1.pt")
    assert network(torch.ones(1, 2, 3), torch.ones(1, 2), torch.ones(1, 1, 3)).item() == pytest.approx(
        -0.367421, rel=1e-4
    )
    assert catalogue.table(str(ROOT / "tests" / "formats" / "result-1.json"))[0].loss[0] == 0.5428604595578332


def test_a_diverging_run_stops_with_a_message():
    with pytest.raises(ValueError, match="diverged by step 100"):
        train(LinearEncoder(3, 1, width=8, layers=4), SparseTask(3, 1, 8), 10**6, rate=100, anneal=False)


def test_a_frozen_parameter_stays_as_it_is():
    network = LinearEncoder(3, 1, width=8, layers=1)
    frozen, free = network.read_in.weight.requires_grad_(False).clone(), network.read_out.weight.clone()
    train(network, SparseTask(3, 1, 8), 3)
    assert torch.equal(network.read_in.weight, frozen)
    assert not torch.equal(network.read_out.weight, free)
    with pytest.raises(ValueError, match="no parameter to train"):
        train(network.requires_grad_(False), SparseTask(3, 1, 8), 3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_network_keeps_its_type(tmp_path, dtype):
    network = train(SoftmaxLayer(3).to(dtype), TASK, 3, checkpoint=tmp_path / "run.pt")
    assert network.read_out.weight.dtype == dtype
    torch.testing.assert_close(load(tmp_path / "run.pt").state_dict(), network.state_dict(), rtol=0, atol=0)


def test_training_follows_the_default_type(tmp_path):
    torch.set_default_dtype(torch.float64)
    try:
        for network in (SoftmaxLayer(3, block=True), LinearEncoder(3, 1, width=4, layers=2)):
            train(network, TASK, 3, checkpoint=tmp_path / type(network).__name__)
            assert network.read_out.weight.dtype == torch.float64
            assert evaluate(network, TASK, 100).mean > 0
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_decoder_refuses_too_many_examples_before_a_step():
    network = Decoder(2, 1, width=2, layers=1)
    with pytest.raises(ValueError, match="up to 127 examples"):
        train(network, Task(2, 128), 10**6)
    assert evaluate(train(network, Task(2, 127), 1, batch=2), Task(2, 127), 4).mean > 0


@pytest.mark.slow
@pytest.mark.parametrize("value_holds_the_label", [False, True])
def test_one_linear_head_has_a_basin_in_which_it_learns_one_direction(value_holds_the_label):
    """With the label in the key, a head can only predict (u·x)y·(b·query) for fixed u and b."""
    task, best = SparseTask(3, 3, 20), 4 / 24  # the best risk of each direction is (d + 1)/(n + d + 1)
    network, unit = LinearEncoder(3, 1, width=4, layers=1), torch.eye(4)
    (layer,) = network.layers
    label, first, features = unit[3], unit[0], torch.diag(1 - unit[3])
    starts = [first.outer(first), first.outer(label), label.outer(first)]  # the query, the key and the value
    if value_holds_the_label:
        starts = [features, features, label.outer(label)]
    network.read_in.weight.data, network.read_out.weight.data = unit.clone(), unit[3:].clone()
    layer.qkv.weight.data = 0.1 * layer.qkv.weight.data + 0.8 * torch.cat(starts)
    train(network, task, 800, rate=0.02)
    value = (network.read_out.weight @ layer.out.weight @ layer.qkv.weight[8:] @ network.read_in.weight)[0].detach()
    assert float(value[-1].abs() / value.norm()) == pytest.approx(float(value_holds_the_label), abs=0.05)
    wanted = 3 * best if value_holds_the_label else 2 + best
    assert evaluate(network, task, 20_000).mean == pytest.approx(wanted, rel=0.07)
