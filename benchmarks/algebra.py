"""How long the theory's calls and the command's help take, beside their aims.

Run: python -m benchmarks.algebra
"""

import subprocess
import sys
from functools import partial

from sympy.core.cache import clear_cache

from benchmarks.common import machine, seconds, table
from theory import Task, exact_loss, expand, optimize, single_head, two_head
from theory.symbols import D, c, d, v

CASES = {
    "`expand`, two symbolic heads": (2, lambda: (clear_cache(), expand(two_head(c, v), Task(d, D)).expr)),
    "`exact_loss`, one head": (0.02, partial(exact_loss, single_head(3), Task(5, 1000))),
    "`exact_loss`, two heads": (0.2, partial(exact_loss, two_head(0.4, 2), Task(5, 1000))),
    "`optimize(exact=True)`, one head": (2, partial(optimize, single_head(v), Task(5, 1000), exact=True)),
    "`optimize(exact=True)`, two heads": (30, partial(optimize, two_head(c, v), Task(5, 1000), exact=True)),
    "`iclverify --help`": (
        0.5,
        partial(subprocess.run, [sys.executable, "-m", "iclverify", "--help"], capture_output=True),
    ),
}


def main() -> None:
    times = seconds({name: run for name, (_, run) in CASES.items()}, 3)
    print(machine(), "\n")
    table(
        ["call", "seconds", "aim", "time over aim"],
        [[x, f"{times[x]:.3g}", str(aim), f"{times[x] / aim:.2f}"] for x, (aim, _) in CASES.items()],
    )


if __name__ == "__main__":
    main()
