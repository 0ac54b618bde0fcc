import subprocess
import sys
import time
from dataclasses import replace

import pytest
import sympy as sp

from reports import training as views
from tests.support import ROOT
from theory import Attention, Head, Task, exact_loss, optimize
from theory.plumbing import results
from theory.sparse import SparseTask

torch = pytest.importorskip("torch")

from icltrain import (
    Decoder,
    LinearEncoder,
    SoftmaxLayer,
    checkpoints,
    chen,
    evaluate,
    experiments,
    load,
    prompts,
    train,
    training,
)

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
TASK = Task(3, 20)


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


@gpu
@pytest.mark.parametrize("kind", [SoftmaxLayer, LinearEncoder, Decoder])
def test_a_step_never_waits_for_the_host(kind):
    network = kind(4, 2, width=8, **({"block": True} if kind is SoftmaxLayer else {"layers": 2})).cuda()
    task, device = Task(4, 9) if kind is SoftmaxLayer else SparseTask(4, 2, 9), torch.device("cuda")
    parameters = list(network.parameters())
    optimizer, draw, generator = (
        torch.optim.Adam(parameters, fused=True),
        prompts.source(task, device),
        prompts.stream(device, 0),
    )
    training.one_step(network, parameters, optimizer, draw(8, generator))
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = training.one_step(network, parameters, optimizer, draw(8, generator))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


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
    assert 0 < checkpoints.read(path)["step"] < 800
    resumed, whole = (
        train(SoftmaxLayer(3, 2, width=8, block=True), TASK, 800, device="cpu", checkpoint=x) for x in (path, None)
    )
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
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
    assert views.table(views.read(ROOT / "tests" / "formats" / "result-1.json")).loss[0] == 0.5428604595578332


def test_a_diverging_run_stops_with_a_message():
    with pytest.raises(ValueError, match="diverged by step 100"):
        train(LinearEncoder(3, 1, width=8, layers=4), SparseTask(3, 1, 8), 10**6, rate=100, anneal=False)


@pytest.mark.parametrize("name", experiments.EXPERIMENTS)
def test_every_experiment_gives_a_result_that_reports_can_show(tmp_path, monkeypatch, name):
    experiment = experiments.EXPERIMENTS[name]
    monkeypatch.setitem(experiments.EXPERIMENTS, name, replace(experiment, quick=replace(experiment.quick, prompts=50)))
    monkeypatch.setitem(chen._ASSESSED, "prompts", 50)
    monkeypatch.setitem(chen._PROBED, "prompts", 20)
    shape = {} if experiment.fixed_shape else {"width": [8], "heads": [2]}
    result = experiments.plan(name, "quick", tmp_path, "cpu", steps=2, examples=9, **shape).run()
    (tmp_path / "r.json").write_text(results.as_text(result))
    again = views.read(tmp_path / "r.json")
    assert again.rows == result.rows
    assert len(views.table(again)) == len(views.figure(again).data) == len(result.rows) > 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"width": [64], "heads": [7]}, "divide"), ({"steps": 0}, "steps"), ({"device": "tpu"}, "device")],
)
def test_bad_overrides_are_refused(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        experiments.plan("heads", "quick", tmp_path, **options)
