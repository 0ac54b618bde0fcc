"""How often mean ± 1.96·stderr covers the exact loss, over 4,000 seeds of 5,000 prompts.

Run: python -m benchmarks.coverage (about ten minutes on two cores)
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from benchmarks.common import table
from montecarlo import methods
from montecarlo.estimate import estimate
from montecarlo.summary import summarise
from tests.support import REFERENCE, described

SEEDS, PROMPTS = 4000, 5000
CASES = (1, 2, 5, 6, 8, 10, 14, 17)  # of the reference file's isotropic settings


def one_run(sampler, seed):
    """What `simulate` does, less its checks of the arguments."""
    return estimate(sampler, summarise(sampler, seed, 0, PROMPTS))


def main() -> None:
    rows = []
    for case in (REFERENCE["isotropic"][k] for k in CASES):
        model, task = described(case)
        row = [" ".join(f"({float(x.A):.2g}, {float(x.v):.3g})" for x in model.heads), repr(task)[5:-1]]
        for method in ("direct", "reduced"):
            with ThreadPoolExecutor() as pool:
                runs = list(pool.map(partial(one_run, methods.sampler([model], task, method, PROMPTS)), range(SEEDS)))
            covered = np.array([abs(x.mean - case["exact"]) <= 1.96 * x.stderr for x in runs])
            reliable = np.array([x.reliable for x in runs])
            share = f"{covered[reliable].mean():.1%}" if reliable.any() else "–"
            row += [f"{reliable.sum():,}", share, f"{covered.mean():.1%}"]
        rows.append(row)
    columns = [f"{method}: {what}" for method in ("direct", "reduced") for what in ("reliable", "of those", "of all")]
    table(["heads (a, w)", "task", *columns], rows)


if __name__ == "__main__":
    main()
