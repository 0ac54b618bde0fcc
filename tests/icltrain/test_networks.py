import numpy as np
import pytest

from montecarlo import sample, simulate
from tests.support import GENERAL_TASK
from theory import Unsupported
from theory.sparse import GradientDescent, SparseTask, construction

torch = pytest.importorskip("torch")

from benchmarks.training import plain_forward
from icltrain import Decoder, LinearEncoder, SoftmaxLayer, evaluate, probes
from icltrain.network import tokens


def arrays(count=6):
    x, y, query, _ = map(torch.from_numpy, sample(GENERAL_TASK, count))
    return x, y, query[:, None]


@pytest.mark.parametrize("block", [False, True])
@pytest.mark.parametrize(("width", "heads"), [(None, 1), (None, 2), (12, 1), (12, 3), (12, 12)])
def test_outputs_and_gradients_equal_the_plain_block(block, width, heads):
    network = SoftmaxLayer(3, heads, width=width, block=block).double()
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in network.parameters():  # biases and gains start trivial, which would hide mistakes
            parameter += 0.3 * torch.randn(parameter.shape, generator=generator)
    ours, plain = network(*arrays()), plain_forward(network, *arrays())
    torch.testing.assert_close(ours, plain)
    gradients = (torch.autograd.grad(out.square().sum(), list(network.parameters())) for out in (ours, plain))
    torch.testing.assert_close(*gradients)


def test_an_attention_only_layer_is_a_model_of_the_theory():
    network, (x, y, query) = SoftmaxLayer(3, 2, width=8).double(), arrays()
    model = network.to_attention()
    assert model.predict(x, y, query[:, 0]) == pytest.approx(network(x, y, query).detach().numpy()[:, 0])
    with pytest.raises(Unsupported, match="GPT-2"):
        SoftmaxLayer(3, block=True).to_attention()


@pytest.mark.parametrize("weights", ["sign", "gaussian"])
def test_the_encoder_with_constructed_weights_is_preprocessed_descent(weights):
    model, task = (
        GradientDescent(0.01, 2, preprocess=True),
        SparseTask(4, 2, 40, noise_std=0.2, weights=weights, covariance=[1, 2, 1, 0.5]),
    )
    built = construction(model, 4, 40)
    network, (x, y, _) = LinearEncoder.from_weights(built), sample(task, 1)
    prompt = np.block([[x[0].T, np.ones((4, 1))], [y[0], 0]])
    assert network(torch.tensor(x), torch.tensor(y), torch.ones(1, 1, 4).double()).item() == pytest.approx(
        built.predict(prompt).item()
    )
    ours, theirs = evaluate(network, task, 10_000), simulate(model, task, 50_000)
    assert abs(ours.mean - theirs.mean) < 4.7 * np.hypot(ours.stderr, theirs.stderr)
    assert ours.median == pytest.approx(theirs.median, rel=0.1)


@pytest.mark.slow
def test_probes_see_what_the_construction_does():
    network = LinearEncoder.from_weights(construction(GradientDescent(1, 2, preprocess=True), 4, 200)).float()
    task = SparseTask(4, 2, 200, weights="sign")  # at a small n, rare overshoots would decide the means
    assert probes.importance(network, task, 2000, 0)[0].tolist() == pytest.approx([0.25] * 4, abs=0.04)
    risks = [x.mean for x in probes.layer_probes(network, task, 2000, 0)]
    # The sum of the reweighted features is one plain step, whose best risk is (d + 1)/(n + d + 1).
    assert risks[0] == pytest.approx(5 / 205, rel=0.25)
    assert risks[2] < risks[0]
    wide = LinearEncoder(4, 4, width=8, layers=2)
    cut = probes.pruned(wide, torch.tensor([[0.1, 0.2, 0.3, 0.4], [0.1, 0.6, 0.2, 0.1]]))
    assert [layer.mask.tolist() for layer in cut.layers] == [[1, 1, 1, 1], [0, 1, 0, 0]]
    assert wide.layers[1].mask.all()


def test_exploding_prompts_do_not_blind_a_probe():
    network = LinearEncoder.from_weights(construction(GradientDescent(1, 2, preprocess=True), 4, 200)).float()
    task = SparseTask(4, 2, 200, weights="sign")
    tame = probes.layer_probes(network, task, 500, 0)[-1]
    network.layers[-1].register_forward_hook(lambda _, given, state: torch.cat([1e12 * state[:1], state[1:]]))
    wild = probes.layer_probes(network, task, 500, 0)[-1]
    assert wild.median == pytest.approx(tame.median, rel=0.2)
    assert wild.mean > 1e12


@pytest.mark.slow
def test_the_probe_of_preprocessing_descends_on_the_first_layers_states():
    network, task = LinearEncoder(2, 1, width=3, layers=1).double(), SparseTask(2, 2, 3)
    torch.nn.init.eye_(network.read_in.weight)
    torch.nn.init.zeros_(network.layers[0].qkv.weight)  # the states are the queries themselves
    losses = dict(probes.preprocessing_probe(network, task, 2000, 0, 21))
    assert list(losses) == [1, 2, 4, 8, 16, 32, 64, 128]
    assert abs(losses[1].mean - 2 * 3 / 20) < 4.7 * losses[1].stderr  # a step of size 1 has the risk s(d + 1)/n
    assert losses[128].mean < 1e-4


def test_the_weights_of_attention_are_those_of_the_key_query_matrix():
    network, prompt = SoftmaxLayer(3, 2, width=8).double(), arrays()
    e = tokens(*prompt)
    wanted = torch.einsum("bif,hfg,bg->bhi", e, network.key_query(), e[:, -1]).softmax(2)
    torch.testing.assert_close(network.attention_weights(*prompt), wanted)


def test_the_decoder_cannot_see_the_label_that_it_predicts():
    network, (x, y, _) = Decoder(3, 2, width=8, layers=2).double(), arrays()
    changed = y.clone()
    changed[:, 3] += 1
    moved = (network._predictions(x, y) != network._predictions(x, changed)).any(0)
    assert moved.tolist() == [False] * 4 + [True] * 3
