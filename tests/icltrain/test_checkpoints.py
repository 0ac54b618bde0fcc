import resource
import shutil
from pathlib import Path

import pytest

from tests.support import ROOT
from theory import BadInput, Task

torch = pytest.importorskip("torch")

from icltrain import SoftmaxLayer, checkpoints, load, train, training
from tests.icltrain.support import assert_same

TASK, OLD = Task(2, 4), ROOT / "tests" / "formats" / "checkpoint-1.pt"


def run(network=None, steps=2, checkpoint="run.pt"):
    return train(network or SoftmaxLayer(2), TASK, steps, batch=2, device="cpu", checkpoint=checkpoint)


def other():
    return run(checkpoint=None, steps=3)


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("run.pt")


@pytest.mark.parametrize("old", [True, False])
def test_a_zeroed_tensor_is_noticed(path, old):
    shutil.copy(OLD, path) if old else run()
    data, tensor = path.read_bytes(), load(path).read_out.weight.detach().numpy().tobytes()
    for damaged in (data.replace(tensor, bytes(len(tensor))), data[:-100], b""):
        path.write_bytes(damaged)
        for use in (load, lambda _: run()):
            with pytest.raises(BadInput, match="damaged"):
                use(path)
        assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    "change",
    [
        lambda state: state["weights"]["read_out.weight"].zero_(),
        lambda state: state["optimizer"]["state"][0]["exp_avg"].zero_(),
        lambda state: state.update(step=1),
        lambda state: state.pop("sha256"),
    ],
)
def test_a_change_inside_a_sound_archive_is_noticed(path, change):
    run()
    state = torch.load(path, weights_only=True)
    change(state)
    torch.save(state, path)
    for use in (load, lambda _: run()):
        with pytest.raises(BadInput, match="damaged"):
            use(path)


def test_a_run_from_other_weights_is_refused(path):
    finished = run()
    for network in (other(), finished):
        with pytest.raises(BadInput, match="began from other weights"):
            run(network)
    assert_same(run(), finished)
    assert_same(run(load(path)), finished)
    tuned = run(other(), checkpoint="tuned.pt")
    assert_same(run(other(), checkpoint="tuned.pt"), tuned)
    with pytest.raises(BadInput, match="began from other weights"):
        run(checkpoint="tuned.pt")


def test_an_interrupted_network_goes_on(monkeypatch):
    network, step, steps = SoftmaxLayer(2), training.Adam.step, iter(range(101))
    with monkeypatch.context() as patch:
        patch.setattr(training.Adam, "step", lambda *args: [next(steps), step(*args)][1])
        with pytest.raises(StopIteration):
            run(network, 103)
    with pytest.raises(BadInput, match="began from other weights"):
        run(other(), 103)
    assert_same(run(network, 103), run(steps=103, checkpoint=None))


def test_a_full_disk_names_the_file_and_keeps_the_last_checkpoint(path):
    run()
    state, before, limits = checkpoints.read(path), path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"cannot write run\.pt"):
            checkpoints.write(path, state)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {x: x.read_bytes() for x in Path().iterdir()} == {path: before}


@pytest.mark.parametrize(("name", "cause"), [("new/", "folder"), ("/dev/null", "no ordinary"), ("f/x.pt", "Not a dir")])
def test_what_cannot_be_a_checkpoint_is_refused_before_a_step(monkeypatch, name, cause):
    Path("f").touch()
    monkeypatch.setattr(training.Adam, "step", None)
    with pytest.raises((BadInput, OSError), match=cause):
        run(checkpoint=name)
