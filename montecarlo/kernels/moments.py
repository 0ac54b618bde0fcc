"""Central moments that merge exactly the same way whatever computed their parts.

A row is (count, mean, M₂, M₃, M₄), with the update of Pébay, "Formulas for Robust, One-Pass Parallel
Computation of Covariances and Arbitrary-Order Statistical Moments".
"""

from typing import Any

import numpy as np

from montecarlo.kernels.compiler import kernel


@kernel
def summarise(losses: Any, start: int, strata: int) -> Any:
    """Rows for each output and stratum. Prompt p belongs to stratum p mod strata."""
    rows = np.zeros((losses.shape[0], strata, 5))
    for output in range(losses.shape[0]):
        for offset in range(min(strata, losses.shape[1])):
            x = losses[output, offset::strata]
            mean = 0.0
            for value in x:
                mean += value - x[0]  # so that a large constant, such as the noise, adds no rounding
            mean = x[0] + mean / x.size
            m2, m3, m4 = 0.0, 0.0, 0.0
            for value in x:
                gap = value - mean
                m2, m3, m4 = m2 + gap * gap, m3 + gap * gap * gap, m4 + gap * gap * gap * gap
            row = rows[output, (start + offset) % strata]
            row[0], row[1], row[2], row[3], row[4] = x.size, mean, m2, m3, m4
    return rows


@kernel
def merge(total: Any, part: Any) -> None:
    """Add the rows of `part` into those of `total`."""
    for output in range(total.shape[0]):
        for stratum in range(total.shape[1]):
            a, b = total[output, stratum], part[output, stratum]
            if b[0] == 0:
                continue
            n = a[0] + b[0]
            p, q, gap = a[0] / n, b[0] / n, b[1] - a[1]
            cross = n * p * q * gap * gap
            a[4] += b[4] + cross * gap * gap * (p * p - p * q + q * q)
            a[4] += 6 * gap * gap * (p * p * b[2] + q * q * a[2]) + 4 * gap * (p * b[3] - q * a[3])
            a[3] += b[3] + cross * gap * (p - q) + 3 * gap * (p * b[2] - q * a[2])
            a[2] += b[2] + cross
            a[1] += gap * q
            a[0] = n


@kernel
def tally(histogram: Any, bins: Any) -> None:
    for output in range(bins.shape[0]):
        for place in bins[output]:
            histogram[output, place] += 1
