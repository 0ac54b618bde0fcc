"""The loss at finite D."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from theory import close_heads, quadrature
from theory.expansion import expand
from theory.models import Unsupported
from theory.models.description import bind, require_numbers
from theory.models.isotropy import ISOTROPIC, isotropic_problem
from theory.models.pairs import check_pair
from theory.models.sparse import SparseTask
from theory.plumbing import digits
from theory.sparse.risks import exact_risk

_ROUGH = 1e-6  # a relative error past which even data are cut to the digits that hold
_NEGLIGIBLE = 1e-12  # of the labels' variance: a loss within this of 0 needs no leading digit


@dataclass(frozen=True, repr=False)
class ExactLoss:
    """`float()` gives the loss and `error` bounds its error. `expr` is the closed form, if there is one.

    Printing and formatting show only digits that the error supports.
    """

    _value: float | None
    error: float
    expr: sp.Expr | None = None

    def __float__(self) -> float:
        if self._value is None:
            raise Unsupported(f"this loss still has symbols; use .expr, which is {self.expr}")
        return self._value

    def __format__(self, spec: str) -> str:
        return digits.formatted(float(self), self.error, spec) if spec else repr(self)

    def __repr__(self) -> str:
        if self._value is None:
            return str(self.expr)
        if self.expr is None:
            return digits.with_bound(self._value, self.error, 10)
        return f"{self._value:.10g} (closed form)"

    def _as_data(self) -> tuple[float, float]:
        """The value and its error, for JSON and tables. A rough value is cut to the digits that hold."""
        value = float(self)
        kept = value if self.error <= _ROUGH * value else float(digits.supported(value, self.error, 17))
        return kept, self.error + (0.0 if kept == value else abs(kept - value))

    def _repr_latex_(self) -> str | None:
        return f"${sp.latex(self.expr)}$" if self._value is None else None


def _closed(expression: sp.Expr) -> ExactLoss:
    if expression.free_symbols:
        return ExactLoss(None, 0.0, expression)
    value = float(expression.evalf(20, maxn=1000))
    return ExactLoss(value, float(np.spacing(value)) if np.isfinite(value) and expression != 0 else 0.0, expression)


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
    value, error = close_heads.loss(model, task, problem) or quadrature.loss(problem)
    if not (digits.significant(value, error, 1) or error <= _NEGLIGIBLE * (problem.signal + problem.noise)):
        raise Unsupported(
            f"the heads' values cancel, and the quadrature's error of {error:.1g} leaves no digit of the loss; "
            "use expand for large D"
        )
    return ExactLoss(value, error)
