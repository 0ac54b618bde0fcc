"""The theory's speed and the start-up time, against the release of commit 1100777 and against our libraries.

Run in a clone with its history: python -m benchmarks.release [--cpu]
Each figure is the least of several rounds in fresh processes, which take turns. --cpu counts processor time, for a
machine that is busy. The kernels are compiled before any timing.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import machine, table

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "1100777"
ROUNDS = 3
BY_CPU = "--cpu" in sys.argv

_PREAMBLE = f"""
import json, time, timeit, sympy
from theory import Attention, Head, Task, exact_loss, optimize, single_head
def least(job, repeat):
    return min(timeit.repeat(job, timer=time.{"process_time" if BY_CPU else "perf_counter"}, repeat=repeat, number=1))
"""
_LOSSES = """
models = single_head(3), Attention([Head(0.2, 3), Head(-0.1, -1), Head(0.3, 0.5), Head(0.1, 1.5)])
times = [least(lambda: exact_loss(x, Task(5, 1000)), repeat) for x, repeat in zip(models, (10, 3))]
print(json.dumps([*times, *(float(exact_loss(x, Task(5, 1000))) for x in models)]))
"""
_OPTIMUM = """
w, mu = sympy.symbols("w mu")
model = Attention([Head(w, mu), Head(-w, -mu)])
print(json.dumps([least(lambda: optimize(model, Task(5, 40), exact=True), 1) for _ in range(2)]))
"""
_COMMAND = ["-m", "iclverify", "loss", "--v", "3"]


def _clock() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) if BY_CPU else time.perf_counter()


def run(tree: Path, *arguments: str) -> tuple[float, str]:
    """Python's seconds and output in that tree. It may keep bytecode, as an installed package has it."""
    settings = {name: x for name, x in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = _clock()
    output = subprocess.check_output([sys.executable, *arguments], cwd=tree, env=settings | {"PYTHONPATH": str(tree)})
    return _clock() - start, output.decode()


def one_round(release: Path) -> dict[str, float]:
    times, losses = {}, []
    for name, tree in (("old", release), ("new", ROOT)):
        times[f"{name} command"] = run(tree, *_COMMAND)[0]
        times[f"{name} one"], times[f"{name} four"], *found = json.loads(run(tree, "-c", _PREAMBLE + _LOSSES)[1])
        losses.append(found)
    if any(abs(new / old - 1) > 1e-9 for old, new in zip(*losses, strict=True)):
        raise SystemExit(f"the exact losses differ from the release's: {losses}")
    times["first optimum"], times["optimum"] = json.loads(run(ROOT, "-c", _PREAMBLE + _OPTIMUM)[1])
    for code in ("import sympy, numpy", "import theory", "from theory import *"):
        times[code] = min(run(ROOT, "-c", code)[0] for _ in range(2))
    return times


def rows(times: dict[str, float]) -> list[list[str]]:
    def faster(work: str, key: str, *aims: str) -> list[str]:
        old, new = times[f"old {key}"], times[f"new {key}"]
        return [work, f"{new:.3g}", f"the release, {old:.3g} s", f"{old / new:.1f}× as fast", *aims]

    def optimum(when: str, key: str) -> list[str]:
        work = f"`optimize(exact=True)`, two opposite heads, d=5, D=40, {when}"
        return [work, f"{times[key]:.3g}", "the target", f"{times[key] / 5:.2f}× the time", "5 s", "1 s"]

    def start(code: str, *aims: str) -> list[str]:
        base = times["import sympy, numpy"]
        against = f"`import sympy, numpy`, {base:.3g} s"
        return [f"`{code}`", f"{times[code]:.3g}", against, f"{times[code] / base:.2f}× the time", *aims]

    return [
        faster("`exact_loss`, one head", "one", "3×", "10×"),
        faster("`exact_loss`, four heads", "four", "3×", "10×"),
        optimum("first call", "first optimum"),
        optimum("later call", "optimum"),
        start("import theory", "1.2×", "1.05×"),
        start("from theory import *", "", ""),
        faster("`iclverify loss --v 3`", "command", "2×", "3×"),
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for tree in (Path(folder), ROOT):
            run(tree, *_COMMAND)  # compiles the kernels
        rounds = [one_round(Path(folder)) for _ in range(ROUNDS)]
    print(machine(), "\n")
    least = {name: min(times[name] for times in rounds) for name in rounds[0]}
    table(["work", "seconds", "against", "ratio", "target", "goal"], rows(least))


if __name__ == "__main__":
    main()
