"""This module gives trial values for the symbols that a grid leaves open, and for points off a grid.

A false claim often holds near the identity, so the draws reach far: over many scales and conditions, and to both
sides of D = d. They are exact fractions, and the same in every run.
"""

from collections.abc import Callable, Iterable

import numpy as np
import sympy as sp

SIZES = (2, 3, 1, 4)  # of matrices; a counterexample at d = 2 is the easiest to follow
LARGEST = 40  # past this size exact matrices take too long
_DENSE = 8  # larger matrices are drawn diagonal
_GENTLE = 2  # draws come first that are of order 1, for a counterexample that is easy to read
_SCALES = [sp.Rational(x) for x in ("1", "1/4", "8", "1/32", "1/4", "100", "1/256")]
_SPREADS = [sp.Rational(x) for x in ("1/10", "1/2", "1", "3/2", "3", "1/100")]
_COUNTS = (2, 3, 1, 5, 4, 9, 20, 7, 60, 12)
# A size, a number and a matrix: the identity, zero, a rotation, one of rank 1, and a large one with many rows.
EXTREMES: list[tuple[int, int, Callable[[int, int], int]]] = [
    (8, 1, lambda i, j: int(i == j)),
    (2, 0, lambda i, j: 0),
    (2, -1, lambda i, j: j - i),
    (5, 2, lambda i, j: 1),
    (LARGEST, 10, lambda i, j: 10 * (i == j)),
]


def _pick(rng: np.random.Generator, options: list[sp.Expr] | tuple[int, ...]) -> sp.Expr:
    return sp.S(options[rng.integers(len(options))])


def number(symbol: sp.Symbol, draw: int, rng: np.random.Generator) -> sp.Expr:
    """Draw a value of the sign and the sort that the symbol is declared to have."""
    if symbol.is_integer:
        size = _pick(rng, _COUNTS[:2] if draw < _GENTLE else _COUNTS)
    else:
        size = sp.Rational(rng.integers(1, 8), 4) * (1 if draw < _GENTLE else _pick(rng, _SCALES))
    is_negative = symbol.is_nonpositive or (not symbol.is_nonnegative and draw and rng.random() < 0.4)
    return -size if is_negative else size


def matrix(shape: tuple[int, int], draw: int, rng: np.random.Generator, sort: str = "") -> sp.ImmutableMatrix:
    """Draw a matrix, which may have to be "symmetric" or positive "definite". A definite one has a rational root."""
    scale, size = 1 if draw < _GENTLE else _pick(rng, _SCALES), shape[0]
    entries = rng.integers(1, 8, shape) * rng.choice([-1, 1], shape)
    is_diagonal = shape[0] == shape[1] and (size > _DENSE or draw % 5 == 4)
    if sort != "definite":
        entries = np.diag(entries.diagonal()) if is_diagonal else entries
        entries = np.triu(entries) + np.triu(entries, 1).T if sort == "symmetric" else entries
        return sp.ImmutableMatrix(entries) * scale / 8
    spreads = (
        [sp.S(k + 1) for k in rng.permutation(size)] if draw < _GENTLE else [_pick(rng, _SPREADS) for _ in entries]
    )
    axis = sp.ImmutableMatrix(np.arange(1, size + 1) * np.sign(entries[0]))
    mirror = sp.eye(size) if is_diagonal else sp.eye(size) - 2 * axis * axis.T / axis.dot(axis)
    return sp.ImmutableMatrix(mirror * sp.diag(*(x**2 for x in spreads)) * mirror * scale**2)


def extreme(symbol: sp.Symbol, draw: int, is_size: bool) -> sp.Expr:
    """Return a value at which bounds tend to be tight. All numbers get the same one, as far as they may."""
    size, value, _ = EXTREMES[draw]
    return sp.S(size if is_size else max(value, 1) if symbol.is_positive or symbol.is_integer else value)


def extreme_matrix(shape: tuple[int, int], draw: int, sort: str) -> sp.ImmutableMatrix:
    entry = EXTREMES[draw][2]
    found = sp.ImmutableMatrix(*shape, lambda i, j: entry(int(i), int(j)))
    is_allowed = not sort or (found.is_symmetric() and (sort != "definite" or (found.is_diagonal() and found[0] > 0)))
    return found if is_allowed else sp.ImmutableMatrix.eye(*shape)


def beside(taken: list[sp.Expr], other_sizes: Iterable[sp.Expr] | None) -> list[sp.Expr]:
    """List values off an axis of a grid. Those of a whole number also lie on both sides of the other sizes."""
    low, high = min(taken), max(taken)
    if other_sizes is None:
        scale = max(abs(low), abs(high)) or 1
        shares = [sp.Rational(x) for x in ("1.37", "0", "-1.13", "0.61", "3.1", "0.07", "1", "40")]
        others = [*(scale * share for share in shares), (3 * low + 4 * high) / 7, 1]
    else:
        across = [x for size in other_sizes for x in (3 * size + 2, size // 2, size + 2, size)]
        others = [high + 1, 1, *across, 2 * high + 3, 2 * high, low - 1, (low + high) // 2, 2, 3, 7 * high + 4]
    return [x for x in dict.fromkeys(map(sp.S, others)) if x not in taken]
