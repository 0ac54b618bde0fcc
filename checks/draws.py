"""This module gives trial values for the symbols that a grid leaves open, and for points off a grid.

A false claim often holds near the identity, so the draws reach far: over many scales and conditions, and to both
sides of D = d. They are exact fractions, and the same in every run.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

_SIZES = (2, 3, 1, 4)  # of matrices; a counterexample at d = 2 is the easiest to follow
LARGEST = 40  # past this size exact matrices take too long
_DENSE = 8  # larger matrices are drawn diagonal
_GENTLE = 2  # draws come first that are of order 1, for a counterexample that is easy to read
_SCALES = [sp.Rational(x) for x in ("1", "1/4", "8", "1/32", "1/4", "100", "1/256")]
_SPREADS = [sp.Rational(x) for x in ("1/10", "1/2", "1", "3/2", "3", "1/100")]
_COUNTS = (2, 3, 1, 5, 4, 9, 20, 7, 60, 12)


class Draw:
    """This gives the values of one trial point, by its number."""

    def __init__(self, count: int) -> None:
        self.count, self.rng, self.is_gentle = count, np.random.default_rng(count), count < _GENTLE

    def _pick(self, options: Sequence[Any]) -> sp.Expr:
        return sp.S(options[int(self.rng.integers(len(options)))])

    def _scale(self) -> sp.Expr:
        return sp.S.One if self.is_gentle else self._pick(_SCALES)

    def number(self, symbol: sp.Symbol) -> sp.Expr:
        """Draw a value of the sign and the sort that the symbol is declared to have."""
        if symbol.is_integer:
            size = self._pick(_COUNTS[:2] if self.is_gentle else _COUNTS)
        else:
            size = sp.Rational(self.rng.integers(1, 8), 4) * self._scale()
        is_negative = symbol.is_nonpositive or (not symbol.is_nonnegative and self.count and self.rng.random() < 0.4)
        return -size if is_negative else size

    def size(self, place: int, counts: Iterable[sp.Expr]) -> int:
        """Return the size that is this one in turn. Some lie beyond a count such as D."""
        beyond = [x + 2 for x in counts if x.is_number and max(_SIZES) <= x <= LARGEST - 2]
        options = [*_SIZES, *_SIZES, *beyond[:1]]
        return options[(self.count + place * (1 + self.count // len(options))) % len(options)]

    def matrix(self, shape: tuple[int, int], sort: str) -> sp.ImmutableMatrix:
        """Draw a matrix, which may have to be "symmetric" or "definite". A definite one has a rational root."""
        scale, size = self._scale(), shape[0]
        entries = self.rng.integers(1, 8, shape) * self.rng.choice([-1, 1], shape)
        is_diagonal = shape[0] == shape[1] and (size > _DENSE or self.count % 5 == 4)
        if sort != "definite":
            entries = np.diag(entries.diagonal()) if is_diagonal else entries
            entries = np.triu(entries) + np.triu(entries, 1).T if sort == "symmetric" else entries
            return sp.ImmutableMatrix(entries) * scale / 8
        spreads = (
            (self.rng.permutation(size) + 1).tolist() if self.is_gentle else [self._pick(_SPREADS) for _ in entries]
        )
        axis = sp.ImmutableMatrix(np.arange(1, size + 1) * np.sign(entries[0]))
        mirror = sp.eye(size) if is_diagonal else sp.eye(size) - 2 * axis * axis.T / axis.dot(axis)
        return sp.ImmutableMatrix(mirror * sp.diag(*spreads) ** 2 * mirror * scale**2)


@dataclass(frozen=True)
class _Extreme(Draw):
    """Bounds tend to be tight at such a point. All numbers get the same value, as far as they may."""

    length: int
    value: int
    entry: Callable[[int, int], int]

    def number(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.S(max(self.value, 1) if symbol.is_positive or symbol.is_integer else self.value)

    def size(self, place: int, counts: Iterable[sp.Expr]) -> int:
        return self.length

    def matrix(self, shape: tuple[int, int], sort: str) -> sp.ImmutableMatrix:
        found = sp.ImmutableMatrix(*shape, self.entry)
        is_allowed = not sort or (found.is_symmetric() and (sort != "definite" or found.is_positive_definite))
        return found if is_allowed else sp.ImmutableMatrix.eye(*shape)


# Their matrices are the identity, zero, a rotation, one of rank 1, and a large one with many rows.
EXTREMES = [
    _Extreme(8, 1, lambda i, j: int(i == j)),
    _Extreme(2, 0, lambda i, j: 0),
    _Extreme(2, -1, lambda i, j: j - i),
    _Extreme(5, 2, lambda i, j: 1),
    _Extreme(LARGEST, 10, lambda i, j: 10 * (i == j)),
]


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
