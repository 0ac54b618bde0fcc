"""Recognise heads that are multiples of I once the features are whitened."""

from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.attention import Attention, Head, merged_heads, present
from theory.models.moments import ratio_of, signal
from theory.models.predictor import Predictor
from theory.models.rules import GAUSSIAN_LAW, Rule
from theory.models.task import AnyTask, Task, example_law, feature_covariance, query_covariance
from theory.models.values import MatrixLike, rank

ISOTROPIC = "isotropic softmax heads (a scalar A and no b or u, whitened for the task's covariance if it has one)"
_MAX_SINGULAR = 32  # the size of a full singular covariance whose exact products are affordable


def _rounded_multiple(covariance: sp.MatrixBase, A: sp.MatrixBase) -> sp.Expr | None:
    """Return a, if A = a·Σ⁻¹ but for the rounding of a computed inverse."""
    _, shape = A[0, 0].as_coeff_Mul()
    if (numeric := A / shape).free_symbols:
        return None
    left, right = values.floats(covariance), values.floats(numeric)
    a = np.trace(product := left @ right) / A.rows
    slack = 16 * A.rows * np.finfo(float).eps * (abs(left) @ abs(right)).max()
    return values.simplest_near(a, slack) * shape if abs(product - a * np.eye(A.rows)).max() <= slack else None


def _multiple(covariance: MatrixLike, A: MatrixLike) -> sp.Expr | None:
    """Return a, if ΣA = a·I on the range of Σ, which the examples and the query never leave."""
    is_full = covariance.is_Matrix and not covariance.is_diagonal()
    if values.is_singular(covariance):
        is_affordable = not is_full or covariance.rows <= _MAX_SINGULAR
        return ratio_of(covariance * A * covariance, covariance) if is_affordable else None
    if is_full and A.is_Matrix and not covariance.free_symbols:
        return _rounded_multiple(covariance, A)
    return ratio_of(covariance * A, sp.S.One)


def _whitened(model: Attention, task: Task) -> tuple[Attention, Task] | None:
    covariance = feature_covariance(task)
    shift, d = ratio_of(query_covariance(task), covariance), rank(covariance, task.d)
    if shift is None or d is None or any(present(head.b) or present(head.u) for head in model.heads):
        return None
    multiples = [_multiple(covariance, head.A) for head in model.heads]
    if None in multiples:
        return None
    heads = [Head(a, head.v) for a, head in zip(multiples, model.heads, strict=True)]
    scale = task.prior_scale
    if {task.prior_mean, task.covariance, task.prior_covariance} != {None}:
        scale = sp.Pow(signal(task, covariance), sp.S.Half, evaluate=False)  # only ever squared again
    return (
        replace(model, heads=heads),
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


def as_floats(model: Attention, task: Task) -> Isotropic:
    """Return a numeric `isotropic_pair`, with heads of equal A merged."""
    heads = sorted((float(head.A), float(head.v)) for head in merged_heads(model)) or [(0.0, 0.0)]
    a, w = zip(*heads, strict=True)
    m, s = example_law(task)
    variances = float(task.prior_scale**2), float(task.noise_std**2)
    query_scale = float(query_covariance(task)) ** 0.5
    return Isotropic(a, w, int(task.d), int(task.D), m, float(s), *variances, model.attend_to_self, query_scale)
