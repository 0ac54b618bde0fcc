"""The judge on 1,000 claims of known truth: no wrong verdict, no false proof, and under 5% inconclusive.

A claim whose right verdict is inconclusive, such as one that holds on its grid alone, is counted apart.

Run: python -m benchmarks.soundness [count] [first seed]
"""

import contextlib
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


def tally_of(claim: known_truth.Known) -> Counter[str]:
    start, outcome = time.process_time(), claim.judge()
    right = "rightly inconclusive" if claim.right == "inconclusive" else claim.right
    if fault := claim.fault(outcome):
        print(f"seed {claim.seed}, {fault}, and should be {claim.right}: {claim.kind}\n{outcome}\n", flush=True)
    milliseconds = round(1000 * (time.process_time() - start))
    return Counter({"claims": 1, fault or right: 1, "proved": int(outcome.proved), "milliseconds": milliseconds})


def main(count: int = 1000, first: int = 0) -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    with contextlib.suppress(KeyboardInterrupt):  # Ctrl-C reports the claims so far
        for claim in map(known_truth.claim, range(first, first + count)):
            tallies[claim.family] += tally_of(claim)
    total = sum(tallies.values(), Counter[str]())
    rows = [
        [name.replace("_", " "), *(str(tally[x]) for x in COLUMNS), f"{tally['milliseconds'] / 1000:.0f}"]
        for name, tally in [*sorted(tallies.items()), ("all", total)]
    ]
    print(machine())
    table(["family", *COLUMNS, "CPU seconds"], rows)
    is_sound = total["claims"] == count and not total["wrong verdict"] and not total["false proof"]
    raise SystemExit(not is_sound or total["inconclusive"] >= 0.05 * count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
