"""The judge on 1,000 claims of known truth: no wrong verdict, no false proof, and under 5% inconclusive.

A claim whose right verdict is inconclusive, such as one that holds on its grid alone, is counted apart.

Run: python -m benchmarks.soundness [count] [first seed]
"""

import sys
import time
from collections import Counter, defaultdict

from benchmarks.common import machine, table
from tests import known_truth

COLUMNS = (
    "claims",
    "confirmed",
    "proved",
    "refuted",
    "rightly inconclusive",
    "inconclusive",
    "wrong verdict",
    "false proof",
)


def main(count: int = 1000, first: int = 0) -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in range(first, first + count):
        start, claim = time.process_time(), known_truth.claim(seed)
        outcome = claim.judge()
        fault, tally = claim.fault(outcome), tallies[claim.family]
        right = "rightly inconclusive" if claim.right == "inconclusive" else claim.right
        tally.update({"claims": 1, fault or right: 1, "proved": outcome.proved})
        tally["milliseconds"] += round(1000 * (time.process_time() - start))
        if fault:
            print(f"seed {seed}, {fault}, and should be {claim.right}: {claim.kind}\n{outcome}\n", flush=True)
    total = sum(tallies.values(), Counter[str]())
    rows = [
        [name.replace("_", " "), *(str(tally[x]) for x in COLUMNS), f"{tally['milliseconds'] / 1000:.0f}"]
        for name, tally in [*sorted(tallies.items()), ("all", total)]
    ]
    print(machine())
    table(["family", *COLUMNS, "CPU seconds"], rows)
    raise SystemExit(bool(total["wrong verdict"] or total["false proof"] or total["inconclusive"] >= 0.05 * count))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
