import pytest

from theory import SparseTask

torch = pytest.importorskip("torch")

from icltrain import LinearEncoder, prompts, train


@pytest.mark.parametrize("n", [1, 2, 7])
@pytest.mark.parametrize("heads", [[1], [4], [1, 1], [4, 2, 1], [12, 3, 6, 4]])
def test_the_loss_and_its_gradient_are_autograds(heads, n, monkeypatch):
    network, generator = LinearEncoder(3, heads, width=12, layers=len(heads)).double(), torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in network.parameters():  # the output matrices start as the identity, which would hide mistakes
            parameter += 0.1 * torch.randn(parameter.shape, generator=generator)
    network.layers[0].mask[1:2] = 0
    drawn = prompts.source(SparseTask(3, 2, n, noise_std=0.3), torch.device("cpu"), 4)(5, generator)
    batch = prompts.Batch(*(part.double() for part in drawn))
    predictions = network(*batch[:3])
    plain = (predictions - batch.target).square().mean()
    monkeypatch.setattr(LinearEncoder, "forward", None)  # the rest does without it
    torch.testing.assert_close(network.add_gradient(batch, 0.25) + network.add_gradient(batch, 0.75), plain)
    torch.testing.assert_close(
        [x.grad for x in network.parameters()], torch.autograd.grad(plain, [*network.parameters()])
    )
    torch.testing.assert_close(network.test_predictions(*batch[:3]), predictions)


def test_a_hook_on_a_weight_is_obeyed():
    network = LinearEncoder(3, 1, width=4, layers=1)
    network.read_in.weight.register_hook(torch.zeros_like)
    before = network.read_in.weight.clone()
    assert torch.equal(train(network, SparseTask(3, 2, 5), 2).read_in.weight, before)
