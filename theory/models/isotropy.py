"""Recognise heads that are multiples of I once the features are whitened."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.attention import Attention, Head, merged_heads, present
from theory.models.moments import rank, ratio_of, signal
from theory.models.predictor import Predictor
from theory.models.rules import GAUSSIAN_LAW, Rule
from theory.models.task import AnyTask, Task, example_law, feature_covariance, query_covariance
from theory.models.values import MatrixLike

ISOTROPIC = "isotropic softmax heads (a scalar A and no b or u, whitened for the task's covariance if it has one)"
_MAX_SINGULAR = 32  # the size of a full singular covariance whose exact products are affordable


def _rounded_multiple(covariance: sp.MatrixBase, A: sp.MatrixBase) -> sp.Expr | None:
    """Return a, if A = a·Σ⁻¹ but for the rounding of a computed inverse."""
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


def _multiple(covariance: MatrixLike, A: MatrixLike) -> sp.Expr | None:
    """Return a, if ΣA = a·I."""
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


def _multiple_on_range(covariance: sp.MatrixBase, A: MatrixLike) -> sp.Expr | None:
    """Return a, if ΣAΣ = a·Σ: the examples and the query never leave the range of a singular Σ."""
    if covariance.rows > _MAX_SINGULAR and not covariance.is_diagonal():
        return None
    return ratio_of(covariance * A * covariance, covariance)


def _whitened(model: Attention, task: Task) -> tuple[Attention, Task] | None:
    covariance = feature_covariance(task)
    shift, d = ratio_of(query_covariance(task), covariance), rank(covariance, task.d)
    if shift is None or d is None or any(present(head.b) or present(head.u) for head in model.heads):
        return None
    multiples = [(_multiple if d == task.d else _multiple_on_range)(covariance, head.A) for head in model.heads]
    if None in multiples:
        return None
    heads = [Head(a, head.v) for a, head in zip(multiples, model.heads, strict=True)]
    scale = task.prior_scale
    if any(x is not None for x in (task.prior_mean, task.covariance, task.prior_covariance)):
        scale = sp.Pow(signal(task, covariance), sp.S.Half, evaluate=False)  # only ever squared again
    return (
        Attention(heads, activation=model.activation, attend_to_self=model.attend_to_self),
        Task(
            d,
            task.D,
            noise_std=task.noise_std,
            prior_scale=scale,
            local_std=task.local_std,
            query_covariance=None if shift == 1 else shift,
        ),
    )


_WHITENING = Rule((Attention,), (Task,), f"b u activation attend_to_self {GAUSSIAN_LAW}", _whitened)


def isotropic_pair(model: Predictor, task: AnyTask) -> tuple[Attention, Task] | None:
    """Return scalar heads and a task with Σ = I and the usual prior that have the same loss, if there are any.

    That task's d is the rank of Σ, and its query's covariance may be any multiple of I.
    """
    is_claimed = _WHITENING.is_for([model], task) and not _WHITENING.unknown(model, task)
    return _WHITENING.compute(model, task) if is_claimed else None


def whiten(model: Predictor, task: AnyTask) -> tuple[Attention, Task] | None:
    """Return the `isotropic_pair`, if it keeps d and draws the query like an ordinary example."""
    pair = isotropic_pair(model, task)
    return pair if pair and pair[1].d == task.d and pair[1].query_covariance is None else None


@dataclass(frozen=True)
class Isotropic:
    """These are softmax heads A = a_h·I with values w_h, on examples from N(m·x_q, s²I), as floats."""

    a: tuple[float, ...]
    w: tuple[float, ...]
    d: int
    D: int
    m: int
    s: float
    signal: float  # τ
    noise: float  # σ²
    attend_to_self: bool
    query_scale: float = 1.0  # x_q is this times N(0, I)
    includes_noise: bool = True  # whether the loss does

    @property
    def floor(self) -> float:
        """Return the part of the loss that is the noise of the query's label."""
        return self.noise if self.includes_noise else 0.0


def isotropic_problem(model: Predictor, task: AnyTask) -> Isotropic | None:
    """Return the numeric problem of softmax heads that `whiten` takes, or None."""
    pair = whiten(model, task)
    return as_floats(*pair) if pair and pair[0].activation == "softmax" else None


def as_floats(model: Attention, task: Task) -> Isotropic:
    """Return a numeric `isotropic_pair`, with heads of equal A merged."""
    heads = sorted((float(head.A), float(head.v)) for head in merged_heads(model)) or [(0.0, 0.0)]
    a, w = zip(*heads, strict=True)
    m, s = example_law(task)
    variances = float(task.prior_scale**2), float(task.noise_std**2)
    query_scale = float(query_covariance(task)) ** 0.5
    return Isotropic(a, w, int(task.d), int(task.D), m, float(s), *variances, model.attend_to_self, query_scale)
