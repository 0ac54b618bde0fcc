"""A few rows with the Gram matrix of many Gaussian ones, by Bartlett's decomposition."""

import numpy as np

from theory.models.values import Array


def row_count(D: int, size: int, *, with_mean: bool) -> int:
    return min(D, size + with_mean)


def rows(rng: np.random.Generator, count: int, D: int, size: int, *, with_mean: bool) -> Array:
    """(rows, size, count): a rotation of D rows of normals, less the rows that it makes 0.

    If `with_mean`, the first row is √D times their mean. To move all D rows by x, add √D·x to that one.
    """
    total = row_count(D, size, with_mean=with_mean)
    result = np.zeros((total, size, count))
    if with_mean:
        rng.standard_normal(out=result[0])
    for j, row in enumerate(result[with_mean:]):
        np.sqrt(rng.chisquare(D - with_mean - j, count), out=row[j])
        rng.standard_normal(out=row[j + 1 :])
    return result
