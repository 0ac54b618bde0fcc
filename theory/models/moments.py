"""This module gives second moments of a task.

They are all that the loss needs of θ when a prediction is linear in the labels.

An operator is a matrix, or a scalar that stands for that multiple of I.
"""

from dataclasses import replace

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.mixture import components
from theory.models.sparse import SparseTask
from theory.models.task import AnyTask, Task, prior_covariance
from theory.models.values import MatrixLike, Unsupported

_ULPS = 16


def plain_components(task: AnyTask) -> list[tuple[sp.Expr, Task | SparseTask]]:
    """Return the `components`, for a task whose law is known."""
    parts = components(task)
    known = [(weight, part) for weight, part in parts if isinstance(part, Task | SparseTask)]
    if len(known) < len(parts):
        raise Unsupported("the law of a CustomTask is known only to its own code; use simulate")
    return known


def with_gaussian_prior(task: Task | SparseTask) -> Task:
    """Return the `Task` with the same features, noise and second moments of θ. Its loss includes the label noise."""
    if isinstance(task, Task):
        return task
    covariance = task.covariance
    if covariance is not None and covariance.is_Matrix:
        covariance = sp.ImmutableMatrix.diag(*covariance)
    squared_length = task.s if task.weights == "gaussian" else 1
    return Task(
        task.d, task.n, noise_std=task.noise_std, covariance=covariance, prior_covariance=squared_length / task.d
    )


def example_count(task: Task | SparseTask) -> sp.Expr:
    return task.D if isinstance(task, Task) else task.n


def with_example_count(task: Task | SparseTask, count: sp.Expr) -> Task | SparseTask:
    return replace(task, D=count) if isinstance(task, Task) else replace(task, n=count)


def label_noise(task: AnyTask) -> sp.Expr:
    """Return the variance of the noise in the query's label."""
    return sp.Add(*(weight * part.noise_std**2 for weight, part in plain_components(task)))


def noise_in_loss(task: AnyTask) -> sp.Expr:
    """Return the part of every predictor's loss that is the noise of the query's label."""
    noise = label_noise(task)
    return noise if task.includes_noise else sp.S.Zero


def trace(operator: MatrixLike, d: sp.Expr) -> sp.Expr:
    return sp.trace(operator) if operator.is_Matrix else d * operator


def signal(task: Task, operator: MatrixLike) -> sp.Expr:
    """Return E θᵀ·operator·θ."""
    mean, spread = task.prior_mean, prior_covariance(task)
    if mean is None:
        shift = sp.S.Zero
    elif mean.is_Matrix:
        shift = sp.trace(mean.T * operator * mean)
    else:
        shift = mean**2 * (operator[0, 0] if operator.is_Matrix else operator)
    if isinstance(operator, sp.MatrixBase) and isinstance(spread, sp.MatrixBase):  # the whole product is slow
        return shift + sp.Add(*operator.multiply_elementwise(spread))
    return shift + (trace(operator * spread, task.d) if spread.is_Matrix else trace(operator, task.d) * spread)


def ratio_of(operator: MatrixLike, covariance: MatrixLike) -> sp.Expr | None:
    """Return q, if operator = q·covariance. Numbers may be off by rounding."""
    if operator == covariance:
        return sp.S.One
    if not (operator.is_Matrix or covariance.is_Matrix):
        return operator / covariance
    if values.is_abstract(operator) or values.is_abstract(covariance):
        return None
    size = (operator if operator.is_Matrix else covariance).rows
    operator, covariance = (x if x.is_Matrix else x * sp.eye(size) for x in (operator, covariance))
    ratio = sp.cancel(operator.trace() / covariance.trace())
    shape = (operator / ratio).applyfunc(sp.cancel) if ratio.free_symbols else None
    if shape is not None and not (shape.free_symbols or covariance.free_symbols):
        return None if ratio_of(shape, covariance) is None else ratio
    if operator.free_symbols or covariance.free_symbols:
        return ratio if (operator - ratio * covariance).applyfunc(sp.cancel).is_zero_matrix else None
    if operator == ratio * covariance:
        return ratio
    multiple = float(ratio) * values.floats(covariance)
    scale = np.sqrt(np.abs(multiple.diagonal()))
    slack = _ULPS * size * np.finfo(float).eps * np.outer(scale, scale)
    return values.rational(float(ratio)) if (np.abs(values.floats(operator) - multiple) <= slack).all() else None
