import pytest

from theory import SparseTask

torch = pytest.importorskip("torch")

from icltrain import LinearEncoder, prompts


@pytest.mark.parametrize("n", [1, 2, 7])
@pytest.mark.parametrize("heads", [[1], [4], [1, 1], [4, 2, 1], [12, 3, 6, 4]])
def test_the_loss_and_its_gradient_are_autograds(heads, n):
    network, generator = LinearEncoder(3, heads, width=12, layers=len(heads)).double(), torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in network.parameters():  # the output matrices start as the identity, which would hide mistakes
            parameter += 0.1 * torch.randn(parameter.shape, generator=generator)
    network.layers[0].mask[1:2] = 0
    drawn = prompts.source(SparseTask(3, 2, n, noise_std=0.3), torch.device("cpu"), 4)(5, generator)
    batch = prompts.Batch(*(part.double() for part in drawn))
    ours, plain = network.training_loss(batch), (network(*batch[:3]) - batch.target).square().mean()
    assert "SquaredError" in ours.grad_fn.name()
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(3 * loss, list(network.parameters())) for loss in (ours, plain)))
    torch.testing.assert_close(network.test_predictions(*batch[:3]), network(*batch[:3]))
