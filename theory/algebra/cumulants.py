"""Averages over vectors Σ^½·z whose z has independent entries that are symmetric, but not Gaussian.

A moment is a sum over the ways to put its factors into blocks. Each block gives a cumulant, and one index of z that its
factors share. Blocks of two alone are Wick's theorem, which `gaussian` has. This module adds the rest.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from string import ascii_lowercase
from typing import NamedTuple

import mpmath
import numpy as np
import sympy as sp

from theory.algebra import rounded
from theory.algebra.gaussian import Form, Operator, Polynomial, Vector, constant_value, product
from theory.models.task import KURTOSIS
from theory.models.values import Unsupported

_SIXTH_MOMENT = {"uniform": sp.Rational(27, 7), "rademacher": sp.S.One}

Place = tuple[int, int]  # a form, and its left (0) or right (2) end


class Independent(NamedTuple):
    covariance: Operator
    cumulants: Mapping[int, sp.Expr]  # of one entry of z, by order; the others are 0


def of_features(features: str) -> dict[int, sp.Expr]:
    """Up to order 6, which is the most that one linear layer needs."""
    fourth = KURTOSIS[features]
    return {2: sp.S.One, 4: fourth - 3, 6: _SIXTH_MOMENT[features] - 15 * fourth + 30}


@lru_cache(maxsize=8)
def _symmetric_root(covariance: Operator) -> Operator:
    if not covariance.is_Matrix:
        return sp.sqrt(covariance)
    if covariance.is_diagonal():
        return covariance.applyfunc(sp.sqrt)
    if covariance.free_symbols:
        if covariance.rows > 2:
            raise Unsupported(
                "features that are not Gaussian need the covariance's square root: give numbers, or a diagonal one"
            )
        root = sp.sqrt(covariance.det())  # by Cayley–Hamilton
        return (covariance + root * sp.eye(2)) / sp.sqrt(covariance.trace() + 2 * root)
    with mpmath.workdps(rounded.CARRIED):
        variances, axes = mpmath.eigsy(mpmath.matrix(covariance.evalf(rounded.CARRIED).tolist()))
        root = axes * mpmath.diag([mpmath.sqrt(max(x, 0)) for x in variances]) * axes.T
        return sp.ImmutableMatrix([[sp.Float(x, rounded.CARRIED) for x in row] for row in root.tolist()])


def _partitions(
    places: Sequence[Place], names: Mapping[Place, str], vectors: Mapping[str, Independent]
) -> Iterator[list[tuple[Place, ...]]]:
    """Into blocks that belong to one vector and have a cumulant."""
    if not places:
        yield []
        return
    first, *rest = places
    alike = [place for place in rest if names[place] == names[first]]
    for order in vectors[names[first]].cumulants:
        for others in combinations(alike, order - 1):
            for blocks in _partitions([place for place in rest if place not in others], names, vectors):
                yield [(first, *others), *blocks]


@lru_cache(maxsize=256)
def _entries(operator: Operator) -> Operator:
    return operator.entries() if isinstance(operator, rounded.Rounded) else operator


def _column(operator: Operator, vector: Vector, size: int) -> np.ndarray:
    """operator·vector. A scalar vector lies along the first axis."""
    column = vector if vector.is_Matrix else sp.ImmutableMatrix(size, 1, [vector] + [0] * (size - 1))
    return np.array(list(_entries(product(operator, column))), dtype=object)


@lru_cache(maxsize=4096)
def _sum_over_indices(forms: tuple[Form, ...], d: sp.Expr) -> sp.Expr:
    """Of a product of forms whose left ends, and perhaps right ends, are the letters of indices."""
    forms = tuple(form._replace(operator=_entries(form.operator)) for form in forms)
    size = next((part.rows for form in forms for part in form if isinstance(part, sp.MatrixBase)), 1)
    index = {end: end for form in forms for end in (form.left, form.right) if isinstance(end, str)}
    for left, operator, right in forms:
        if isinstance(right, str) and (not operator.is_Matrix or operator.is_diagonal()):
            index = {end: index[left] if k == index[right] else k for end, k in index.items()}
    factor, operands = sp.S.One, []
    for left, operator, right in forms:
        if not isinstance(right, str):
            operands.append((_column(operator, right, size), index[left]))
        elif not operator.is_Matrix:
            factor *= operator
        elif index[left] == index[right]:
            operands.append((np.array(list(operator.diagonal()), dtype=object), index[left]))
        else:
            operands.append((np.array(operator.tolist(), dtype=object), index[left] + index[right]))
    unused = set(index.values()) - {k for _, indices in operands for k in indices}
    subscripts = ",".join(indices for _, indices in operands)
    summed = np.einsum(f"{subscripts}->", *(array for array, _ in operands)) if operands else 1
    return factor * d ** len(unused) * summed


def _in_terms_of_z(form: Form, vectors: Mapping[str, Independent]) -> Form:
    """With the roots of the covariances in its operator, and a random vector on its left."""
    left, operator, right = form if isinstance(form.left, str) else form.flipped()
    after = _symmetric_root(vectors[right].covariance) if isinstance(right, str) else sp.S.One
    return Form(left, product(_symmetric_root(vectors[left].covariance), operator, after), right)


def beyond_gaussian(polynomial: Polynomial, vectors: Mapping[str, Independent], d: sp.Expr) -> sp.Expr:
    """The part of the average that holds a cumulant above the second. `vectors` are all that are random in it."""
    terms = []
    for factor, forms in polynomial.terms:
        random = [form for form in forms if isinstance(form.left, str) or isinstance(form.right, str)]
        if sum(isinstance(end, str) for form in random for end in form) < 4:
            continue
        factor *= sp.Mul(*(constant_value(form) for form in forms if form not in random))
        random = [_in_terms_of_z(form, vectors) for form in random]
        names = {(k, end): form[end] for k, form in enumerate(random) for end in (0, 2) if isinstance(form[end], str)}
        for blocks in _partitions(list(names), names, vectors):
            if all(len(block) == 2 for block in blocks):
                continue
            index = {place: ascii_lowercase[k] for k, block in enumerate(blocks) for place in block}
            indexed = (Form(index[k, 0], x.operator, index.get((k, 2), x.right)) for k, x in enumerate(random))
            weight = sp.Mul(*(vectors[names[block[0]]].cumulants[len(block)] for block in blocks))
            terms.append(factor * weight * _sum_over_indices(tuple(indexed), d))
    return rounded.total(terms)
