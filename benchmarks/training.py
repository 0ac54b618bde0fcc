"""Training steps per second on one thread beside plain PyTorch, and an experiment beside a busy process.

Run: python -m benchmarks.training
"""

import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import torch

from benchmarks.common import machine, seconds, table
from icltrain import SoftmaxLayer
from icltrain.network import checked_prompts, tokens
from icltrain.training import Adam
from theory import Task

STEPS = 10
COMMAND = "train heads --width 64 --heads 1,8 --steps 2000"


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


def block(width, way):
    network = SoftmaxLayer(5, 8, width=width, block=True)
    if way != "folded":
        network.forward = partial(plain_forward, network, last_only=way == "last only")
    adam, prompts, rng = Adam(network, network.clip), checked_prompts(network, Task(5, 30), 1), np.random.default_rng(0)

    def run():
        for _ in range(STEPS):
            adam.step(prompts.draw(rng, 64), 1e-4)

    return run


def blocks() -> None:
    rows = []
    for width in (64, 256):
        times = seconds({way: block(width, way) for way in ("folded", "plain", "last only")}, 3)
        ratios = [f"{times[way] / times['folded']:.1f}×" for way in ("plain", "last only")]
        rows.append([str(width), f"{STEPS / times['folded']:.0f}", *ratios])
    table(["width", "steps/s", "against the plain block", "against one with a single query"], rows)


def experiment() -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [sys.executable, "-m", "iclverify", *COMMAND.split(), "-o", folder]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start


def beside_a_busy_process() -> None:
    idle = experiment()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            busy = experiment()
        finally:
            other.kill()
    header = ["command", "seconds alone", "beside a busy process (aim: at most 2.5×)"]
    table(header, [[f"`{COMMAND}`", f"{idle:.0f}", f"{busy / idle:.1f}×"]])


def main() -> None:
    torch.set_num_threads(1)
    print(machine(), "\n")
    blocks()
    beside_a_busy_process()


if __name__ == "__main__":
    main()
