import torch


class OneStep(torch.nn.Module):
    """A step of gradient descent, of a learned size."""

    def __init__(self, size=0.0, dropout=0.0):
        super().__init__()
        self.size, self.dropout = torch.nn.Parameter(torch.tensor(size)), torch.nn.Dropout(dropout)
        self.register_buffer("mask", torch.tensor([0, -torch.inf]))

    def forward(self, x, y, query):
        return self.size * (query @ (x * self.dropout(y)[:, :, None]).mean(1)[:, :, None])[:, :, 0]


class Preconditioned(torch.nn.Module):
    """A step of gradient descent through a learned matrix."""

    def __init__(self, matrix, scale=1.0):
        super().__init__()
        self.matrix, self.scale = torch.nn.Parameter(matrix), scale

    def forward(self, x, y, query):
        return self.scale * (torch.nn.functional.linear(query, self.matrix) * (x * y[..., None]).mean(1, True)).sum(2)


def draw(rng, count):
    points, theta = rng.standard_normal((count, 9, 3)), rng.standard_normal((count, 3, 1))
    labels = (points @ theta)[:, :, 0]
    return points[:, :8], labels[:, :8], points[:, 8], labels[:, 8]


def assert_same(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def stop(*_):
    raise KeyboardInterrupt
