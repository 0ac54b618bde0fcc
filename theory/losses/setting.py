"""This module gives a task's weights, query and examples as Gaussians, ready for the averaging rule."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp

from theory.algebra.expectation import Derivation, definite_symbols
from theory.algebra.normal import normal_scalar
from theory.algebra.reading import read_scalar
from theory.models import AnyTask, Task, Unsupported, values
from theory.models.mixture import components
from theory.models.nodes import Gaussian
from theory.models.task import prior_covariance, query_covariance

AXIS = "#axis"  # the name of the first unit vector, along which a prior mean lies if it is given as a length


def covariances_of(task: AnyTask) -> list[sp.MatrixExpr]:
    """List the task's covariances that hold matrix symbols."""
    fields = (x for _, part in components(task) for name, x in part._fields().items() if name.endswith("covariance"))
    return [x for x in fields if values.is_abstract(x)]


def covariance_symbols(task: AnyTask) -> set[sp.MatrixSymbol]:
    """Return the symbols that count as symmetric and positive definite, as they make up a covariance."""
    return definite_symbols(covariances_of(task))


@dataclass
class Setting(Derivation):
    """This is a derivation for one task."""

    task: Any = None

    @staticmethod
    def of(task: Task) -> "Setting":
        setting = Setting(covariance_symbols(task), task=task)
        if task.d.is_number and task.d <= values.MAX_MATRIX and task.prior_mean is not None:
            setting.given[AXIS] = sp.ImmutableMatrix(sp.eye(task.d, 1))
        return setting

    @property
    def query(self) -> Gaussian:
        return Gaussian.of("x_q", self.task.d, 1, query_covariance(self.task), 0)

    @property
    def weights(self) -> sp.MatrixExpr:
        d, mean, spread = self.task.d, self.task.prior_mean, prior_covariance(self.task)
        if mean is None or not mean.is_Matrix:
            mean = mean * sp.MatrixSymbol(AXIS, d, 1) if mean else sp.ZeroMatrix(d, 1)
        return mean if values.is_zero(spread) else Gaussian.of("θ", d, 1, spread, mean)

    @cached_property
    def axis_length(self) -> dict[sp.Expr, sp.Expr]:
        axis = sp.MatrixSymbol(AXIS, self.task.d, 1)
        return {read_scalar(sp.Trace(axis.T * axis)): sp.S.One}

    def finished(self, result: Any) -> Any:
        found = super().finished(result.xreplace(self.axis_length))
        if found.has(sp.MatrixSymbol(AXIS, self.task.d, 1)):
            raise Unsupported(
                "with matrix symbols and a symbolic d, a formula in traces cannot tell the first axis; "
                "give prior_mean as a d×1 MatrixSymbol"
            )
        return found

    def vanishes(self, scalar: sp.Expr) -> bool:
        """Say whether a formula in words is 0 for all values of the symbols."""
        found = self.finished(normal_scalar(scalar))
        masks = {x: sp.Dummy() for x in found.atoms(sp.Trace, sp.Determinant)}
        return bool(sp.expand(sp.numer(sp.together(found.xreplace(masks)))) == 0)
