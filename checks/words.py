"""This module gives numbers, conditions and claims in words."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import mpmath
import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.models import AnyTask, SparseTask, Task
from theory.models.mixture import components
from theory.models.task import prior_covariance
from theory.printing.formula import Formula

Reading: TypeAlias = tuple[str | sp.Basic | Formula, ...]  # a sentence of words and formulas

_SIGNS = {"==": "=", "!=": "≠", ">=": "≥", "<=": "≤"}


def short(number: Any, digits: int = 6) -> str:
    """Write a number of any size."""
    text = str(mpmath.nstr(mpmath.mpf(number), digits)).removesuffix(".0").replace(".0e", "e")
    return text.replace("+inf", "inf").replace("inf", "∞")


def condition_text(condition: Boolean) -> str:
    """Write a condition as a person would: w ≠ 0, and not Ne(w, 0)."""
    if isinstance(condition, sp.And | sp.Or):
        parts = [f"({condition_text(x)})" if isinstance(x, sp.Or) else condition_text(x) for x in condition.args]
        return (" and " if isinstance(condition, sp.And) else " or ").join(sorted(parts))
    if isinstance(condition, sp.Rel):
        return f"{condition.lhs} {_SIGNS.get(condition.rel_op, condition.rel_op)} {condition.rhs}"
    return str(condition)


def setting_words(task: AnyTask, quantity: str = "") -> Reading:
    """Name the task's convention for the noise, and its prior: the two things in which papers differ most."""
    if task.includes_noise is None:
        return ()
    quantity = quantity or ("loss" if task.includes_noise else "excess risk")
    priors = list(dict.fromkeys(_prior(part) for _, part in components(task)))
    prior = priors[0] if len(priors) == 1 else ("θ has the prior of each task in the mixture",)
    return f". The {quantity} {'includes' if quantity == 'loss' else 'leaves out'} the label noise, and ", *prior


def _prior(task: AnyTask) -> Reading:
    if isinstance(task, SparseTask):
        return "θ has ", task.s, f" entries from {'N(0, 1)' if task.weights == 'gaussian' else '±1/√s'}"
    if not isinstance(task, Task):
        return ("θ is up to the task's own code",)
    mean, spread = sp.S.Zero if task.prior_mean is None else task.prior_mean, prior_covariance(task)
    mean = "the given mean" if isinstance(mean, sp.MatrixBase) else mean if mean.is_Matrix else mean * sp.Symbol("e_1")
    spread = "the given covariance" if isinstance(spread, sp.MatrixBase) else spread
    return "θ ∼ N(", mean, ", ", spread if isinstance(spread, str) or spread.is_Matrix else spread * sp.Symbol("I"), ")"


def equations(point: Mapping[Any, Any], sign: str = " = ") -> Reading:
    """Write a point as "d = 2, v = 4"."""
    return tuple(part for x, value in point.items() for part in (", ", x, sign, value))[1:]


def _plain(part: Any) -> str:
    if isinstance(part, sp.MatrixBase):
        part = list(part) if part.cols == 1 else part.tolist()
    if isinstance(part, sp.Rel | sp.And | sp.Or):
        return condition_text(part)
    return sp.sstr(part, full_prec=False) if isinstance(part, list | sp.Float) else str(part)


def sentence(reading: Iterable[object]) -> str:
    """Write words and formulas as plain text."""
    return "".join(map(_plain, reading))
