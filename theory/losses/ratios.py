"""This module derives the moments of means over D examples, as series in 1/D. Every ratio of sums is expanded by them.

The mean of a product is a sum over the ways to put its factors into blocks, each of which gives a cumulant. That of
n ≥ 2 means is the cumulant of one example over D^(n−1).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any

Powers = tuple[int, ...]


def _splits(powers: Powers) -> Iterator[tuple[int, Powers, Powers]]:
    """Yield the number of ways to choose a block that holds the first factor, that block, and the rest."""
    first = next(i for i, n in enumerate(powers) if n)
    others = [n - (i == first) for i, n in enumerate(powers)]
    for rest in product(*(range(n + 1) for n in others)):
        yield math.prod(map(math.comb, others, rest)), tuple(n - m for n, m in zip(powers, rest, strict=True)), rest


def product_means(example: Callable[[Powers], Any], shifts: Sequence[Any]) -> Callable[[Powers, int], Any]:
    """Return the function that gives the coefficient of 1/D^order in the mean of a product of powers of deviations.

    A deviation is a mean over the examples, less its limit, plus its shift over D. `example` gives the moments of
    one example.
    """

    @cache
    def cumulant(powers: Powers) -> Any:
        return example(powers) - sum(
            ways * cumulant(x) * example(rest) for ways, x, rest in _splits(powers) if any(rest)
        )

    @cache
    def mean(powers: Powers, order: int) -> Any:
        if not 0 < sum(powers) <= 2 * order:
            return int(sum(powers) == order == 0)
        result = 0
        for ways, block, rest in _splits(powers):
            if sum(block) == 1:
                result += shifts[block.index(1)] * mean(rest, order - 1)
            elif sum(block) <= order + 1:
                result += ways * cumulant(block) * mean(rest, order - sum(block) + 1)
        return result

    return mean
