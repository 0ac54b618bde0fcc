import pickle
import random

import numpy as np
import pytest

from montecarlo import compare, simulate
from theory import Attention, BadInput, CustomTask, Head, Mixture, SparseTask, Task, exact_loss

torch = pytest.importorskip("torch")

from icltrain import LinearEncoder, evaluate, load, predictor, train
from tests.icltrain.support import OneStep, Preconditioned, draw

TASK = Task(3, 8, noise_std=0.5)


@pytest.mark.parametrize(
    ("task", "best"),
    [
        (Task(3, 8), 8 / 12),  # D/(D + d + 1)
        (SparseTask(3, 1, 8), 8 / 12),
        (CustomTask(draw), 8 / 12),
        (Mixture([Task(3, 2), Task(3, 40)], [0.25, 0.75]), 1 / (0.25 * 6 / 2 + 0.75 * 44 / 40)),
    ],
)
def test_any_module_learns_the_best_step_on_any_task(task, best):
    network = train(OneStep(), task, 400, rate=0.02, batch=256)
    assert network.size.item() == pytest.approx(best, abs=0.03)
    ours, theirs = evaluate(network, task, 20_000), simulate(predictor(network), task, 20_000)
    assert abs(ours.mean - theirs.mean) < 4.7 * np.hypot(ours.stderr, theirs.stderr)


def test_a_module_is_measured_as_the_same_model_of_the_theory():
    network, same = OneStep(0.5, dropout=0.5), Attention([Head(0.5, 1)], activation="linear")
    found = evaluate(network, TASK, 50_000)
    assert abs(found.mean - float(exact_loss(same, TASK))) < 4.7 * found.stderr
    assert abs(compare(predictor(network), same, TASK, 2000).mean) < 1e-5
    assert network.training


def test_the_callback_hears_the_learning_curve():
    heard = []
    network = train(OneStep(), TASK, 250, rate=0.02, callback=lambda *point: heard.append(point))
    assert heard == network.learning_curve
    assert [step for step, _ in heard] == [100, 200, 250]
    assert heard[-1][1] < heard[0][1]


@pytest.mark.parametrize("task", [TASK, Mixture([Task(3, 2), Task(3, 5)])])
@pytest.mark.parametrize("batch", [4, 64])
def test_a_fixed_set_is_all_that_training_sees(task, batch):
    network, seen = OneStep(), set()
    network.register_forward_pre_hook(lambda _, given: seen.update(given[0][:, 0, 0].tolist()))
    train(network, task, 110, batch=batch, prompts=10)
    assert len(seen) == 10
    evaluate(network, task, 10)
    assert len(seen) == 20


def test_a_stopped_run_goes_on_to_the_same_weights(tmp_path):
    def run(network, **options):
        return train(network, TASK, 150, batch=4, prompts=30, **options)

    path = tmp_path / "run.pt"
    with pytest.raises(ZeroDivisionError):
        run(OneStep(dropout=0.5), checkpoint=path, callback=lambda *_: 1 / 0)
    resumed, whole = run(OneStep(dropout=0.5), checkpoint=path), run(OneStep(dropout=0.5))
    assert (resumed.size.item(), resumed.learning_curve) == (whole.size.item(), whole.learning_curve)
    assert run(OneStep(dropout=0.5), checkpoint=path).size.item() == whole.size.item()
    with pytest.raises(BadInput, match="manual_seed"):
        run(OneStep(0.1, dropout=0.5), checkpoint=path)
    with pytest.raises(BadInput, match="module of your own"):
        load(path)


def test_a_changed_encoder_is_trained_as_it_computes():
    network = LinearEncoder(3, 1, width=4, layers=1)
    network.read_out = torch.nn.Linear(4, 1)
    before = network.read_out.bias.item()
    assert train(network, TASK, 2).read_out.bias.item() != before


def test_what_cannot_be_trained_is_named():
    flat = OneStep()
    flat.register_forward_hook(lambda _, given, result: result[:, 0])
    for network, cause in [
        (flat, r"shape \(batch, queries\)"),
        (len, "torch module"),
        (torch.nn.LazyLinear(1), "lazy"),
    ]:
        for use in (train, evaluate):
            with pytest.raises(BadInput, match=cause):
                use(network, TASK, 2)


def test_a_checkpoint_knows_a_custom_task_by_its_prompts(tmp_path):
    first, again = (train(OneStep(), CustomTask(draw), 2, checkpoint=tmp_path / "run.pt") for _ in range(2))
    assert first.size.item() == again.size.item() != 0
    doubled = CustomTask(lambda rng, count: [2 * part for part in draw(rng, count)])
    with pytest.raises(BadInput, match="another task"):
        train(OneStep(), doubled, 2, checkpoint=tmp_path / "run.pt")


@pytest.mark.parametrize(
    ("task", "loss"),
    [
        (Mixture([Task(3, 4, noise_std=2), Task(3, 8, noise_std=1)], [0.25, 0.75]), 1 + 0.25 * 4 + 0.75),
        (Mixture([Task(3, 8, noise_std=2), CustomTask(draw)]), (1 + 4 + 3) / 2),
        (Mixture([SparseTask(3, 1, 4, noise_std=2), SparseTask(3, 3, 4, noise_std=2)]), (1 + 3) / 2),
    ],
)
def test_a_mixture_counts_the_label_noise_as_its_parts_do(task, loss):
    measured = evaluate(OneStep(), task, 20_000)  # it predicts 0
    assert abs(measured.mean - loss) < 4 * measured.stderr < 0.2


@pytest.mark.parametrize("matrix", [torch.zeros(3, 6)[:, :3], torch.zeros(6, 3)[::2], torch.zeros(3, 3).T])
def test_a_parameter_is_trained_whatever_its_layout(matrix):
    task = Task(3, 20)
    odd, plain = (train(Preconditioned(x), task, 100, rate=0.05).matrix for x in (matrix, torch.zeros(3, 3)))
    assert not odd.is_contiguous()
    torch.testing.assert_close(odd, plain)


def test_an_autocast_inside_forward_sees_the_new_weights():
    network = Preconditioned(torch.zeros(3, 3))
    network.forward = torch.autocast("cpu", torch.bfloat16, cache_enabled=True)(network.forward)
    train(network, Task(3, 20), 200, rate=0.05)
    torch.testing.assert_close(network.matrix, 20 / 24 * torch.eye(3), rtol=0, atol=0.1)  # D/(D + d + 1)


def test_a_predictor_pickles():
    predict, arrays = predictor(OneStep(0.5)), draw(np.random.default_rng(0), 4)[:3]
    again = pickle.loads(pickle.dumps(predict))
    assert again.__name__ == "OneStep"
    assert again(*arrays).tolist() == predict(*arrays).tolist()


@pytest.mark.parametrize(
    ("seed", "number"),
    [
        (torch.manual_seed, lambda: torch.rand(()).item()),
        (np.random.seed, np.random.rand),
        (random.seed, random.random),
    ],
)
def test_the_seed_reaches_a_module_that_is_random(tmp_path, seed, number):
    def run(checkpoint):
        network = OneStep(0.5)
        network.register_forward_hook(lambda _, given, result: result * number())
        return evaluate(train(network, TASK, 3, rate=0.1, checkpoint=checkpoint), TASK, 10)

    seed(1)
    first, following = run(tmp_path / "run.pt"), number()
    assert run(None) == run(tmp_path / "run.pt") == first
    seed(1)
    assert number() == following


def test_complex_predictions_are_refused():
    with pytest.raises(BadInput, match="real numbers"):
        evaluate(OneStep(1j), TASK, 10)
