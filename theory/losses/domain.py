"""This module gives the values of its symbols for which a task exists."""

from collections.abc import Iterator

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from theory.algebra.explicit import eigenvalue_sums
from theory.models import AnyTask, Mixture, SparseTask
from theory.models.values import MatrixLike, is_abstract

Requirement = tuple[type[Relational], sp.Expr, sp.Expr | int]


def _semidefinite(covariance: MatrixLike) -> list[sp.Expr]:
    """List what is all 0 or more exactly when a covariance is semidefinite. A column stands for a diagonal."""
    if not covariance.is_Matrix:
        return [covariance]
    return list(covariance) if covariance.cols == 1 else eigenvalue_sums(covariance)


def _requirements(task: AnyTask) -> Iterator[Requirement]:
    if isinstance(task, Mixture):
        weights = task.weights or ()
        yield from ((sp.Ge, weight, 0) for weight in weights)
        if not any(weight.is_number and weight > 0 for weight in weights):
            yield sp.Gt, sp.Add(*weights), 0
        yield from (x for part in task.tasks for x in _requirements(part))
    for name, x in task._fields().items():
        if not isinstance(x, sp.Basic) or not x.free_symbols:
            continue
        if name in ("d", "D", "s", "n"):
            yield sp.Ge, x, 1
        if name in ("d", "s"):
            yield sp.Eq, sp.floor(x, evaluate=False), x
        if name in ("noise_std", "prior_scale", "local_std") and not x.is_Pow:
            yield sp.Ge, x, 0
        if name.endswith("covariance") and not is_abstract(x):  # `Task` checks what is put in for a matrix symbol
            sizes = _semidefinite(x)
            if name == "covariance" and not any(size.is_number and size > 0 for size in sizes):
                yield sp.Gt, sp.Add(*sizes), 0  # the examples are not all 0
            if name != "covariance" or x.is_Matrix:
                yield from ((sp.Ge, size, 0) for size in sizes)
    if isinstance(task, SparseTask):
        yield sp.Ge, task.d - task.s, 0


def task_domain(task: AnyTask) -> Boolean:
    """Return the values of its symbols for which a task exists."""
    # Unevaluated, as a symbol's assumptions say nothing about the number that it is given later.
    return sp.And(*(is_(left, right, evaluate=False) for is_, left, right in _requirements(task) if left.free_symbols))
