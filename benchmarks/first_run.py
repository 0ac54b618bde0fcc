"""Time `iclverify loss` with an empty cache of kernels and with a full one, and how soon Ctrl-C stops the first.

Run: python -m benchmarks.first_run [folder of another checkout, to compare with] (under a minute)
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import machine, table

COMMAND = [sys.executable, "-c", "from iclverify.main import main; exit(main())", "loss", "-v", "3"]


def seconds(folder, cache, interrupt_after=None):
    """Time the command, or only what follows the interrupt."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(folder)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    with subprocess.Popen(COMMAND, cwd=folder, env=environment, **quiet) as process:
        if interrupt_after:
            time.sleep(interrupt_after)
            start = time.perf_counter()
            process.send_signal(signal.SIGINT)
    if bool(process.returncode) != bool(interrupt_after):
        raise SystemExit(f"the command ended with status {process.returncode} in {folder}")
    return time.perf_counter() - start


def times(folder):
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as other:
        first, second = seconds(folder, cache), seconds(folder, cache)
        return first, second, seconds(folder, other, interrupt_after=(first + second) / 2)


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on that it ignores it
    found = {folder: times(folder) for folder in [Path(__file__).parents[1], *map(Path, sys.argv[1:])]}
    ours = next(iter(found.values()))[0]
    rows = [[folder.name, *(f"{x:.1f} s" for x in row), f"{row[0] / ours:.1f}×"] for folder, row in found.items()]
    print(machine(), "\n")
    table(["checkout", "empty cache", "full cache", "after Ctrl-C", "first run over ours"], rows)


if __name__ == "__main__":
    main()
