"""The judge on 1,000 claims of known truth: no wrong verdict, no false proof, and under 5% inconclusive.

Run: python -m benchmarks.soundness [count] [first seed]
"""

import sys
import time
from collections import Counter

from benchmarks.common import machine
from tests import known_truth


def main(count: int = 1000, first: int = 0) -> None:
    tally: Counter[str] = Counter()
    start = time.process_time()
    for seed in range(first, first + count):
        claim = known_truth.claim(seed)
        outcome = claim.judge()
        tally.update([outcome.verdict, "true everywhere" * claim.is_true_everywhere, "proved" * outcome.proved])
        if fault := claim.fault(outcome):
            tally[fault] += fault != outcome.verdict
            print(f"seed {seed}, {fault}: {claim}\n{outcome}\n", flush=True)
    faults = ("wrong verdict", "false proof", "false warning")
    names = ("confirmed", "refuted", "inconclusive", "true everywhere", "proved", *faults)
    print(machine(), f"{count} claims in {time.process_time() - start:.0f} CPU seconds", sep="\n")
    print(", ".join(f"{name}: {tally[name]}" for name in names))
    raise SystemExit(any(tally[name] for name in faults) or tally["inconclusive"] >= 0.05 * count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
