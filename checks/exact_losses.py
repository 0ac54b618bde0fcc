"""What is known for certain of a loss at fixed sizes."""

import sympy as sp

from checks.algebra.identities import attempted
from checks.algebra.signs import is_true
from checks.cases import Case, Family
from checks.routes import remembered
from theory.losses.domain import task_domain
from theory.losses.exact import closed_form
from theory.models import AnyTask, Predictor, Unsupported
from theory.models.mixture import components
from theory.models.values import is_singular

SURE = 10  # the quadrature's error is an estimate, so a difference counts only from this many times it


@remembered
def _closed_form(model: Predictor, task: AnyTask) -> sp.Expr | None:
    try:
        return attempted(lambda: closed_form(model, task))
    except Unsupported:
        return None


def general_closed_form(family: Family, which: int = 0) -> sp.Expr | None:
    """Of one of a family's models, for all values of the symbols."""
    return _closed_form(family.models[which], family.task)


def closed_form_at(family: Family, case: Case, which: int = 0) -> sp.Expr | None:
    """To be read at the case's values. It is ∞ if the mean loss is infinite."""
    general = general_closed_form(family, which)
    # A formula for all values may not hold where a covariance loses rank, or an infinite part its weight.
    if (
        general is None
        or general.has(sp.oo)
        or not is_true(task_domain(family.task), case.values)
        or _is_singular(case)
    ):
        return _closed_form(case.models[which], case.task)
    return general


def _is_singular(case: Case) -> bool:
    covariances = (x for _, part in components(case.task) for name, x in part._fields().items() if "covariance" in name)
    return any(x is not None and (0 in x if x.is_Matrix and not x.is_square else is_singular(x)) for x in covariances)
