import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT
from theory import BadInput, CustomTask, Mixture, SparseTask, Task

torch = pytest.importorskip("torch")

from icltrain import Decoder, LinearEncoder, SoftmaxLayer, checkpoints, evaluate, load, train
from tests.icltrain.support import OneStep, Preconditioned, assert_same, draw, stop

TASK, FORMATS = Task(3, 8), ROOT / "tests" / "formats"


@pytest.fixture(autouse=True)
def path(tmp_path):
    return tmp_path / "run.pt"


class Tunable(Preconditioned):
    window, slowed, squash = 100, 1.0, staticmethod(lambda x: x)

    def __init__(self):
        super().__init__(torch.zeros(3, 3))  # it predicts 0 at first, whatever its attributes are

    def forward(self, x, y, query):
        found = super().forward(x[:, : self.window], self.squash(y[:, : self.window]), query)
        return found.detach() + self.slowed * (found - found.detach())


@pytest.mark.parametrize(
    ("name", "value"), [("scale", 10), ("scale", 1.01), ("window", 5), ("slowed", 0.5), ("squash", torch.tanh)]
)
def test_a_module_that_computes_something_else_is_refused_and_left_alone(path, name, value):
    task, changed = Mixture([Task(3, 4), TASK]), Tunable()
    first = train(Tunable(), task, 5, checkpoint=path)
    setattr(changed, name, value)
    before = path.read_bytes()
    with pytest.raises(BadInput, match="computes something else"):
        train(changed, task, 5, checkpoint=path)
    assert not changed.matrix.any()
    assert path.read_bytes() == before
    assert_same(train(Tunable(), task, 5, checkpoint=path), first)


def test_another_rate_of_dropout_is_refused(path):
    train(OneStep(dropout=0.1), TASK, 2, checkpoint=path)
    with pytest.raises(BadInput, match="computes something else"):
        train(OneStep(dropout=0.5), TASK, 2, checkpoint=path)


def test_another_order_of_summation_is_the_same_computation(path):
    first, again = train(Tunable(), TASK, 5, checkpoint=path), Tunable()
    again.register_forward_pre_hook(lambda _, given: (given[0].flip(1), given[1].flip(1), given[2]))
    assert_same(train(again, TASK, 5, checkpoint=path), first)


@pytest.mark.parametrize("part", [torch.nn.Tanh(), torch.nn.PReLU()])
def test_load_does_not_pass_a_changed_network_off_as_ours(path, part):
    network = SoftmaxLayer(3, block=True)
    network.mlp[1] = part
    with pytest.raises(BadInput, match="only your code can make"):
        train(network, TASK, 2, checkpoint=path), load(path)


def test_a_checkpoint_changes_neither_the_run_nor_what_a_callback_sees(path):
    def run(checkpoint):
        network, seen = Preconditioned(torch.eye(3)), []
        network.norm = torch.nn.BatchNorm1d(8)
        network.register_forward_pre_hook(lambda own, given: (given[0], own.norm(given[1]), given[2]))
        train(network, TASK, 110, checkpoint=checkpoint, callback=lambda *_: seen.append(network.matrix.grad.tolist()))
        return network, seen

    (saving, heard), (plain, wanted) = run(path), run(None)
    assert_same(saving, plain)
    assert heard == wanted


def test_a_loaded_network_whose_weights_were_changed_is_refused(path):
    train(SoftmaxLayer(3), TASK, 2, checkpoint=path)
    network = load(path)
    network.read_out.weight.detach().add_(1)
    with pytest.raises(BadInput, match="began from other weights"):
        train(network, TASK, 2, checkpoint=path)


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda x: torch.compile(x, backend="eager"), torch.nn.DataParallel])
@pytest.mark.parametrize("kind", [LinearEncoder, Decoder])
def test_a_wrapper_changes_nothing(path, wrap, kind):
    def make():
        return kind(3, 2, width=4, layers=1)

    task = SparseTask(3, 2, 9)
    plain, wrapped = train(make(), task, 3), train(wrap(make()), task, 3, checkpoint=path)
    assert evaluate(wrapped, task, 50) == pytest.approx(evaluate(plain, task, 50), rel=1e-6)
    assert load(path).learning_curve == plain.learning_curve
    assert_same(load(path), plain)
    assert_same(train(make(), task, 3, checkpoint=path), plain)


class Remembering(OneStep):
    def __init__(self, extra):
        super().__init__()
        self.extra = extra

    def get_extra_state(self):
        return self.extra

    def set_extra_state(self, state):
        self.extra = state


@pytest.mark.parametrize("extra", [np.float64(0.5), {"scales": np.ones(2)}, Path("data"), lambda: 0])
def test_state_that_could_not_be_read_again_is_named_and_not_written(path, extra):
    with pytest.raises(BadInput, match="get_extra_state may give only"):
        train(Remembering(extra), TASK, 2, checkpoint=path)
    assert not path.exists()


def test_plain_extra_state_is_kept(path):
    first, again = (train(Remembering({"scales": [0.5]}), TASK, 2, checkpoint=path) for _ in range(2))
    assert (again.size.item(), again.extra) == (first.size.item(), {"scales": [0.5]})


def test_a_run_goes_on_with_another_layout_of_the_same_weights(path):
    def run(matrix, **options):
        return train(Preconditioned(matrix), TASK, 120, rate=0.02, **options).matrix

    with pytest.raises(KeyboardInterrupt):
        run(torch.zeros(3, 3).T, checkpoint=path, callback=stop)
    torch.testing.assert_close(run(torch.zeros(3, 3), checkpoint=path), run(torch.zeros(3, 3)))


def test_a_finished_run_of_format_1_gives_its_weights(path):
    shutil.copy(FORMATS / "checkpoint-1.pt", path)
    network = train(SoftmaxLayer(3, 2, width=4, block=True), Task(3, 20), 5, checkpoint=path)
    torch.testing.assert_close(network.state_dict(), torch.load(path, weights_only=True)["weights"], rtol=0, atol=0)
    assert path.read_bytes() == (FORMATS / "checkpoint-1.pt").read_bytes()


def test_a_stopped_run_of_format_1_goes_on_to_where_its_release_ended(path):
    """The file holds 100 steps of a compiled module. Release 0.1.0 gave these figures for all 150."""
    shutil.copy(FORMATS / "checkpoint-1-own-module.pt", path)
    with pytest.warns(UserWarning, match="too old to show"):
        network = train(OneStep(dropout=0.25), CustomTask(draw), 150, rate=0.02, batch=8, checkpoint=path)
    assert network.size.item() == pytest.approx(0.346253, rel=1e-5)
    assert dict(network.learning_curve) == pytest.approx({100: 2.740643, 150: 1.184601}, rel=1e-5)
    assert torch.load(path, weights_only=True)["iclverify checkpoint"] == checkpoints.FORMAT


def test_a_wrapped_network_of_format_1_goes_on(path):
    shutil.copy(FORMATS / "checkpoint-1-wrapped.pt", path)
    with pytest.warns(UserWarning, match="too old to show"):
        train(torch.nn.DataParallel(SoftmaxLayer(2, 1, width=2)), Task(2, 4), 150, batch=8, checkpoint=path)
    assert load(path).learning_curve[0] == (100, pytest.approx(0.923479))
    assert load(path).learning_curve[1][0] == 150


def test_a_later_format_is_refused(path):
    torch.save({"iclverify checkpoint": checkpoints.FORMAT + 1}, path)
    with pytest.raises(BadInput, match="upgrade"):
        load(path)
