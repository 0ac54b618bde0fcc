"""E tr(word), for a word in fixed matrices and the second moment S of D Gaussian examples, by Stein's lemma.

A word is a string, with a letter for each matrix. A lower-case letter and its capital are each other's transposes,
and any other character is a symmetric matrix. The empty word is I.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

S = "~"  # it sorts after every fixed matrix

Traces = tuple[str, ...]  # a product of the traces of these words
Moment = dict[tuple[int, Traces], int]  # Σ count·traces/D^power, keyed by (power, traces)


def transpose(word: str) -> str:
    return word[::-1].swapcase()


@lru_cache(maxsize=2**17)
def normal_form(word: str) -> str:
    """The first in sort order of the words that have the same trace, by rotation and transposition."""
    return min((x[k:] + x[:k] for x in (word, transpose(word)) for k in range(len(x))), default="")


def _cuts(word: str) -> Iterator[tuple[str, str]]:
    """What stands before and after each S."""
    return ((word[:k], word[k + 1 :]) for k, letter in enumerate(word) if letter == S)


def _stein(traces: Traces, H: str) -> Iterator[tuple[int, Traces]]:
    """Terms with one S fewer, each with its power of 1/D.

    tr(S·W) is the mean of xᵀWx over the examples. The first x is paired with the second, or with either x of another S.
    """
    before, _, after = traces[0].rpartition(S)
    W, others = after + before, traces[1:]
    yield 0, (H + W, *others)
    for U, V in _cuts(W):
        yield 1, (H + U, S + V, *others)
        yield 1, (S + transpose(U) + H + V, *others)
    for k, other in enumerate(others):
        for U, V in _cuts(other):
            for Z in (V + U, transpose(V + U)):
                yield 1, (S + Z + H + W, *others[:k], *others[k + 1 :])


class Wishart:
    """The law of S, whose mean is the word `covariance`. It remembers the moments that it has derived."""

    def __init__(self, covariance: str) -> None:
        self._covariance = covariance
        self._known: dict[tuple[Traces, int], Moment] = {}

    def moment(self, word: str, order: int) -> Moment:
        """E tr(word), without the terms beyond 1/D^order."""
        word = normal_form(word)
        return self._of_product((word,), order) if S in word else {(0, (word,)): 1}

    def _of_product(self, traces: Traces, order: int) -> Moment:
        if not traces:
            return {(0, ()): 1}
        order = min(order, "".join(traces).count(S) - 1)  # no higher power occurs
        if (traces, order) not in self._known:
            steps = Counter(
                (power, tuple(sorted(map(normal_form, words))))
                for power, words in _stein(traces, self._covariance)
                if power <= order
            )
            total: Moment = {}
            for (power, words), times in steps.items():
                fixed, random = tuple(x for x in words if S not in x), tuple(x for x in words if S in x)
                for (more, rest), count in self._of_product(random, order - power).items():
                    key = power + more, tuple(sorted(fixed + rest)) if fixed else rest
                    total[key] = total.get(key, 0) + times * count
            self._known[traces, order] = total
        return self._known[traces, order]
