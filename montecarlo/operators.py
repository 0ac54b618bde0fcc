"""A matrix is held as floats, and a diagonal one as its diagonal alone, so that a large d costs no d×d array."""

import math
from typing import NamedTuple

import numpy as np

from theory.models import Attention, values
from theory.models.values import Array, MatrixLike

_RANK = 1e-10  # with all rows scaled to one length, a singular value below this share of the largest is rounding


def compressed(operator: MatrixLike, d: int) -> Array:
    if not operator.is_Matrix:
        return np.full(d, float(operator))
    matrix = values.floats(operator)
    return matrix.diagonal().copy() if operator.is_diagonal() else matrix


def root_of(covariance: MatrixLike, d: int) -> Array:
    """Take the symmetric root Σ^½."""
    entries = compressed(covariance, d)
    return np.sqrt(entries) if entries.ndim == 1 else values.symmetric_root(covariance, d)


def full(matrix: Array) -> Array:
    return np.diag(matrix) if matrix.ndim == 1 else matrix


def product(left: Array, right: Array) -> Array:
    """Multiply two matrices, or a matrix and a stack of them."""
    if right.ndim == 1:
        return left * right
    return left[:, None] * right if left.ndim == 1 else left @ right


def trace(matrix: Array) -> float:
    return float(matrix.sum() if matrix.ndim == 1 else np.trace(matrix))


def deviations(root: Array) -> Array:
    """Give the singular values."""
    return np.abs(root) if root.ndim == 1 else np.asarray(np.linalg.svd(root, compute_uv=False))


def rank(root: Array) -> int:
    """Count the independent features. One that is merely small counts."""
    if root.ndim == 1:
        return int(np.count_nonzero(root))
    found = deviations(root / np.maximum(np.linalg.norm(root, axis=1, keepdims=True), math.ulp(0)))
    return int((found > _RANK * found.max()).sum())


class Heads(NamedTuple):
    """These are the numbers of an `Attention`, stacked over its heads."""

    A: Array  # (heads, d, d), or (heads, d) for diagonals
    v: Array
    b: Array
    u: Array
    linear: bool
    attend_to_self: bool


def heads_of(model: Attention, d: int) -> Heads:
    def vectors(name: str) -> Array:
        given = [getattr(head, name) for head in model.heads]
        return np.array([np.zeros(d) if x is None else values.floats(x)[:, 0] for x in given])

    matrices = [compressed(head.A, d) for head in model.heads]
    A = np.array(matrices if all(x.ndim == 1 for x in matrices) else list(map(full, matrices)))
    v = np.array([float(head.v) for head in model.heads])
    return Heads(A, v, vectors("b"), vectors("u"), model.activation == "linear", model.attend_to_self)
