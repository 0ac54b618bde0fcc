"""Timing and printing for the benchmarks."""

import os
import platform
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

clock = time.process_time if "--cpu" in sys.argv else time.perf_counter  # CPU time suits a busy machine


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.processor())
    return f"{name}, {os.cpu_count()} cores, Python {platform.python_version()}"


def seconds(jobs: dict[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Median times. The jobs take turns, so that a busy moment hits them all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            start = clock()
            job()
            times[name].append(clock() - start)
    return {name: statistics.median(spent[1:]) for name, spent in times.items()}  # the first round warms up


def table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)
    print()
