"""Recognise heads that are multiples of I once the features are whitened."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.attention import Attention, Head, present
from theory.models.task import Task, example_law, feature_covariance

ISOTROPIC = "isotropic softmax heads (a scalar A and no b or u, whitened for the task's covariance if it has one)"


def _rounded_multiple(covariance: sp.MatrixBase, A: sp.MatrixBase) -> sp.Expr | None:
    """a, if A = a·Σ⁻¹ but for the rounding of a computed inverse."""
    if A[0, 0] == 0:
        return None
    number, shape = A[0, 0].as_coeff_Mul()
    numeric = A.applyfunc(lambda entry: entry / shape)
    if numeric.free_symbols or not number.is_Rational:
        return None
    left, right = values.floats(covariance), values.floats(numeric)
    product = left @ right
    a = np.trace(product) / A.rows
    slack = 16 * A.rows * np.finfo(float).eps * (np.abs(left) @ np.abs(right)).max()
    if np.abs(product - a * np.eye(A.rows)).max() > slack:
        return None
    return sp.Rational(values.simplest_between(Fraction(a - slack), Fraction(a + slack))) * shape


def _multiple(covariance: Any, A: Any) -> sp.Expr | None:
    """a, if ΣA = a·I."""
    if not A.is_Matrix and A == 0:
        return A
    if A.is_Matrix and covariance.is_Matrix and not covariance.free_symbols and not covariance.is_diagonal():
        return A[0, 0] if A.is_zero_matrix else _rounded_multiple(covariance, A)
    product = covariance * A
    if not product.is_Matrix:
        return product
    if product.free_symbols:
        product = product.applyfunc(sp.cancel)
    return product[0, 0] if product == product[0, 0] * sp.eye(product.rows) else None


def _signal(task: Task) -> sp.Expr:
    """τ = E θᵀΣθ."""
    covariance, mean = feature_covariance(task), task.prior_mean
    if mean is None:
        shift = sp.S.Zero
    elif mean.is_Matrix:
        shift = (mean.T * covariance * mean)[0, 0]
    else:
        shift = mean**2 * (covariance[0, 0] if covariance.is_Matrix else covariance)
    return shift + task.prior_scale**2 * (covariance.trace() / task.d if covariance.is_Matrix else covariance)


def whiten(model: Attention, task: Task) -> tuple[Attention, Task] | None:
    """Scalar heads and a task with Σ = I and no prior mean that have the same loss, if there are any."""
    multiples = []
    for head in model.heads:
        a = None if present(head.b) or present(head.u) else _multiple(feature_covariance(task), head.A)
        if a is None:
            return None
        multiples.append(Head(a, head.v))
    scale = task.prior_scale
    if task.prior_mean is not None or task.covariance is not None:
        scale = sp.Pow(_signal(task), sp.S.Half, evaluate=False)  # only ever squared again
    return (
        Attention(multiples, activation=model.activation, attend_to_self=model.attend_to_self),
        Task(task.d, task.D, noise_std=task.noise_std, prior_scale=scale, local_std=task.local_std),
    )


@dataclass(frozen=True)
class Isotropic:
    """Softmax heads A = a_h·I with values w_h, on examples from N(m·x_q, s²I), as floats."""

    a: tuple[float, ...]
    w: tuple[float, ...]
    d: int
    D: int
    m: int
    s: float
    signal: float  # τ
    noise: float  # σ²
    attend_to_self: bool


def isotropic_problem(model: Attention, task: Task) -> Isotropic | None:
    """The numeric problem, with heads of equal A merged, or None if it is not of that kind."""
    pair = whiten(model, task) if model.activation == "softmax" else None
    if pair is None:
        return None
    model, task = pair
    merged: dict[sp.Expr, sp.Expr] = {}
    for head in model.heads:
        merged[head.A] = merged.get(head.A, 0) + head.v
    heads = sorted((float(a), float(w)) for a, w in merged.items() if w != 0) or [(0.0, 0.0)]
    a, w = zip(*heads, strict=True)
    m, s = example_law(task)
    signal, noise = float(task.prior_scale**2), float(task.noise_std**2)
    return Isotropic(a, w, int(task.d), int(task.D), m, float(s), signal, noise, model.attend_to_self)
