"""Time `pytest checks/`, from its start to its exit, once the kernels are compiled.

Run: python -m benchmarks.claims [folder of another checkout, to compare with] (some minutes)
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.common import machine, seconds, table


def run(folder):
    command, environment = [sys.executable, "-m", "pytest", "checks/"], os.environ | {"PYTHONPATH": str(folder)}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def main() -> None:
    folders = [Path(__file__).parents[1], *map(Path, sys.argv[1:])]
    times = seconds({folder: partial(run, folder) for folder in folders}, rounds=3)
    print(machine(), "\n")
    rows = [[folder.name, f"{x:.1f} s", f"{x / times[folders[0]]:.2f}×"] for folder, x in times.items()]
    table(["checkout", "time", "over ours"], rows)


if __name__ == "__main__":
    main()
