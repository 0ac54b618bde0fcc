"""What is known for certain of a loss at fixed sizes."""

from functools import lru_cache
from typing import Any

import sympy as sp

from checks.algebra.identities import attempted
from checks.algebra.signs import is_true
from checks.cases import Case, Family
from theory.exact import closed_form
from theory.models import Unsupported

SURE = 10  # the quadrature's error is an estimate, so a difference counts only from this many times it


@lru_cache(maxsize=4096)
def _closed_form(model: Any, task: Any) -> sp.Expr | None:
    try:
        return attempted(lambda: closed_form(model, task))
    except Unsupported:
        return None


def general_closed_form(family: Family, which: int = 0) -> sp.Expr | None:
    """Of one of a family's models, for all values of the symbols."""
    return _closed_form(family.models[which], family.task)


def closed_form_at(family: Family, case: Case, which: int = 0) -> sp.Expr | None:
    """To be read at the case's values."""
    general = general_closed_form(family, which)
    return _closed_form(case.models[which], case.task) if general is None else general


def is_infinite(loss: sp.Expr, case: Case) -> bool:
    if isinstance(loss, sp.Piecewise):
        return next(is_infinite(value, case) for value, condition in loss.args if is_true(condition, case.values))
    return bool(loss == sp.oo)
