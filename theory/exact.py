"""The loss at finite D."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from theory import quadrature
from theory.expansion import expand
from theory.models import Unsupported
from theory.models.attention import check_pair
from theory.models.description import bind, require_numbers
from theory.models.isotropy import ISOTROPIC, isotropic_problem
from theory.models.sparse import SparseTask
from theory.sparse.risks import exact_risk


@dataclass(frozen=True, repr=False)
class ExactLoss:
    """`float()` gives the loss and `error` bounds its error. `expr` is the closed form, if there is one."""

    _value: float | None
    error: float
    expr: sp.Expr | None = None

    def __float__(self) -> float:
        if self._value is None:
            raise Unsupported(f"this loss still has symbols; use .expr, which is {self.expr}")
        return self._value

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else repr(self)

    def __repr__(self) -> str:
        if self._value is None:
            return str(self.expr)
        return f"{self._value:.10g} " + (f"± {self.error:.1g}" if self.expr is None else "(closed form)")

    def _repr_latex_(self) -> str | None:
        return f"${sp.latex(self.expr)}$" if self._value is None else None


def _closed(expression: sp.Expr) -> ExactLoss:
    if expression.free_symbols:
        return ExactLoss(None, 0.0, expression)
    value = float(expression.evalf(20))
    return ExactLoss(value, float(np.spacing(value)) if np.isfinite(value) else 0.0, expression)


def closed_form(model: Any, task: Any) -> sp.Expr | None:
    """The exact loss as a formula, or None where only quadrature gives it."""
    if isinstance(task, SparseTask):
        return exact_risk(model, task)
    check_pair(model, task)
    if model.activation != "linear":
        return None
    # The formula is exact, so here the parameters may depend on D.
    size = sp.Dummy("size", positive=True)
    renamed = {x.name: sp.Dummy(**x.assumptions0) for x in model.free_symbols | task.free_symbols if x.name == "D"}
    back = {new: x for x in model.free_symbols | task.free_symbols if (new := renamed.get(x.name))}
    loss = expand(bind(model, renamed), replace(bind(task, renamed), D=size)).expr
    return loss.xreplace({size: task.D, **back})


def exact_loss(model: Any, task: Any) -> ExactLoss:
    """The loss at the task's own D: by quadrature for isotropic softmax heads, else in closed form."""
    expression = closed_form(model, task)
    if expression is not None:
        return _closed(expression)
    require_numbers("exact_loss of softmax attention", model, task)
    problem = isotropic_problem(model, task)
    if problem is None:
        raise Unsupported(f"exact_loss needs {ISOTROPIC}; use simulate, or expand for large D")
    return ExactLoss(*quadrature.loss(problem))
