"""Time and memory at ten times each usual size, and the gain from a second thread.

Run: python -m benchmarks.scaling
"""

import tracemalloc
from functools import partial

from benchmarks.common import machine, seconds, table
from montecarlo import simulate, sweep
from theory import Attention, Head, Task
from theory.symbols import v

USUAL = {"D": 1000, "d": 5, "heads": 2, "prompts": 20_000, "grid": 4}


def job(method, name, **changed):
    size = USUAL | changed
    model = Attention([Head(1 / (v + k), v / size["heads"]) for k in range(size["heads"])])
    task, options = Task(size["d"], size["D"]), {"prompts": size["prompts"], "method": method}
    if name == "grid":
        return partial(sweep, model, task, {v: range(3, 3 + size["grid"])}, **options)
    return partial(simulate, model.subs(v=3), task, **options)


def megabytes(run):
    """The kernels allocate nothing, so all memory is NumPy's, and is traced."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def second_thread(method):
    """On a run of a second or two, so that setting it up does not count."""
    times = seconds({k: partial(job(method, "", prompts=300_000), threads=k) for k in (1, 2)})
    return times[1] / times[2]


def main() -> None:
    rows = {name: [f"10× {name}"] for name in USUAL} | {"threads": ["speed of 2 threads over 1"]}
    for method in ("direct", "reduced"):
        for name, size in USUAL.items():
            jobs = {"usual": job(method, name), "large": job(method, name, **{name: 10 * size})}
            times = seconds(jobs, 2)
            rows[name] += [
                f"{times['large'] / times['usual']:.1f}×",
                " → ".join(f"{megabytes(x):.2f}" for x in jobs.values()),
            ]
        rows["threads"] += [f"{second_thread(method):.2f}×", ""]
    print(machine(), "\n")
    table(["", "direct: time", "peak MiB", "reduced: time", "peak MiB"], list(rows.values()))


if __name__ == "__main__":
    main()
