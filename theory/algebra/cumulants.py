"""Average over vectors Σ^½·z whose z has independent entries that are symmetric, but not Gaussian.

A moment is a sum over the ways to put its factors into blocks. Each block gives a cumulant, and one index of z that its
factors share. Blocks of two alone are Stein's rule. This module adds the rest, which traces cannot express.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import combinations
from string import ascii_lowercase

import numpy as np
import sympy as sp

from theory.algebra import powers
from theory.algebra.expectation import Derivation, law_of
from theory.algebra.polynomials import in_letters
from theory.algebra.words import Sum, Word, spell
from theory.models import Unsupported

MAX_DEGREE = 10  # in one vector

Place = tuple[int, int]  # a bilinear form, and its left (0) or right (−1) end


@cache
def _cumulant(features: str, order: int) -> sp.Expr:
    """Return an even cumulant of an entry that is uniform on ±√3, or else ±1."""
    return sp.bernoulli(order) / order * (12 ** (order // 2) if features == "uniform" else 4**order - 2**order)


def _partitions(places: Sequence[Place], owners: dict[Place, sp.MatrixSymbol]) -> Iterator[list[tuple[Place, ...]]]:
    """Yield the ways to put places into even blocks that belong to one vector."""
    if not places:
        yield []
        return
    first, *rest = places
    alike = [place for place in rest if owners[place] == owners[first]]
    if len(alike) >= MAX_DEGREE:
        raise Unsupported(f"features that are not Gaussian may occur up to the degree {MAX_DEGREE} in a loss")
    for others in (others for size in range(1, len(alike) + 1, 2) for others in combinations(alike, size)):
        for blocks in _partitions([place for place in rest if place not in others], owners):
            yield [(first, *others), *blocks]


@lru_cache(maxsize=2**14)
def _sum_over_indices(factors: tuple[tuple[str, sp.Expr], ...], d: sp.Expr) -> sp.Expr:
    """Add up a product of matrices and vectors over its indices. A scalar is a multiple of I, or of the first axis."""
    same = {k: k for indices, _ in factors for k in indices}
    for indices, x in factors:
        if len(indices) == 2 and (not x.is_Matrix or x.is_diagonal()):
            same = {k: same[indices[0]] if to == same[indices[1]] else to for k, to in same.items()}
    scale, operands = sp.S.One, []
    for indices, x in factors:
        first, last = same[indices[0]], same[indices[-1]]
        if len(indices) == 2 and not x.is_Matrix:
            scale *= x
        elif first == last:
            operands.append((first, [x] if not x.is_Matrix else list(x if len(indices) == 1 else x.diagonal())))
        else:
            operands.append((first + last, x.tolist()))
    subscripts = ",".join(indices for indices, _ in operands)
    summed = np.einsum(f"{subscripts}->", *(np.array(x, dtype=object) for _, x in operands)) if operands else 1
    return scale * d ** len(set(same.values()) - set(subscripts)) * summed


def beyond_gaussian(
    polynomial: sp.Expr, vectors: Sequence[sp.MatrixSymbol], features: str, derivation: Derivation
) -> sp.Expr:
    """Return the part of an average that holds a cumulant above the second."""
    roots = {z: powers.power(law_of(z).rows, sp.S.Half) for z in vectors}

    @cache
    def entries(matrix: Sum) -> sp.Expr:
        """Work out a form's matrix, or its vector."""
        if matrix.multiple is not None:
            return matrix.multiple
        (word, scale), *others = matrix.terms
        if not others and [x.name for x in word] == ["#axis^1"] and "#axis" not in derivation.given:
            return scale
        if isinstance(found := Derivation.finished(derivation, matrix), sp.MatrixBase):
            return found
        raise Unsupported(
            f"on {features} features the loss depends on single entries; give explicit matrices with .subs"
        )

    @cache
    def middle(word: Word) -> Sum:
        """Return what stands between the standard vectors at a form's ends."""
        left, right = (x.base in roots for x in (word[0], word[-1]))
        inner = spell(word[left : len(word) - right], (word[0].shape[left], word[-1].shape[not right]))
        inner = roots[word[0].base] * inner if left else inner
        inner = inner * roots[word[-1].base] if right else inner
        return inner if left else inner.T

    terms = []
    for product, coefficient in in_letters(polynomial, vectors).items():
        words = [x.word for x, times in product.as_powers_dict().items() if x != 1 for _ in range(times)]
        owners = {(k, end): x[end].base for k, x in enumerate(words) for end in (0, -1) if x[end].base in roots}
        parts = []
        for blocks in (x for x in _partitions(list(owners), owners) if any(len(block) > 2 for block in x)):
            index = {place: ascii_lowercase[k] for k, block in enumerate(blocks) for place in block}
            factors = tuple(
                (index.get((k, 0), "") + index.get((k, -1), ""), entries(middle(x))) for k, x in enumerate(words)
            )
            weight = sp.Mul(*(_cumulant(features, len(block)) for block in blocks))
            parts.append(weight * _sum_over_indices(factors, vectors[0].rows))
        terms.append(coefficient * sp.Add(*parts))
    return sp.Add(*terms)
