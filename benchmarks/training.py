"""Training steps per second, against the same GPT-2 block computed plainly with nn.MultiheadAttention.

Run: python -m benchmarks.training
"""

from functools import partial

import torch

from benchmarks.common import machine, seconds, table
from icltrain import SoftmaxLayer, prompts
from icltrain.network import tokens
from icltrain.training import one_step
from theory import Task

STEPS = 30


def plain_forward(network, x, y, query, *, last_only=False):
    """Every token passes through the block. With `last_only`, all are keys but only the last is a query."""
    state = tokens(x, y, query)
    state = state if network.read_in is None else network.read_in(state)
    seen = network.norms[0](state) if network.block else state
    asking = slice(-1, None) if last_only else slice(None)
    heard = network.attention(seen[:, asking] if last_only else seen, seen, seen, need_weights=False)[0]
    if network.block:
        state = state[:, asking] + heard
        heard = network.norms[2](state + network.mlp(network.norms[1](state)))
    return network.read_out(heard)[:, -1]


def trainer(width, heads, examples, way):
    network = SoftmaxLayer(5, heads, width=width, block=True)
    if way != "folded":
        network.forward = partial(plain_forward, network, last_only=way == "last only")
    parameters, generator = list(network.parameters()), torch.Generator().manual_seed(0)
    optimizer, draw = (
        torch.optim.Adam(parameters, fused=True),
        prompts.source(Task(5, examples), torch.device("cpu")),
    )
    return lambda: [one_step(network, parameters, optimizer, draw(64, generator)) for _ in range(STEPS)]


def main() -> None:
    torch.set_num_threads(1)
    print(machine(), "(one thread)\n")
    rows = []
    for width in (64, 256):
        times = seconds({way: trainer(width, 8, 30, way) for way in ("folded", "plain", "last only")}, 3)
        ratios = [f"{times[way] / times['folded']:.1f}×" for way in ("plain", "last only")]
        rows.append([str(width), f"{STEPS / times['folded']:.0f}", *ratios])
    table(["width", "steps/s", "against the plain block", "against one with a single query"], rows)


if __name__ == "__main__":
    main()
