"""`exact_loss` gives a number with a bound on its error, or a closed form."""

import math
import numbers
import operator
import warnings
from dataclasses import dataclass
from functools import partialmethod
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from flint import arb
from numpy.typing import DTypeLike
from sympy.logic.boolalg import Boolean
from sympy.printing.pretty.stringpict import prettyForm
from sympy.printing.printer import Printer

from theory.algebra import balls
from theory.algebra.evaluation import precise
from theory.algebra.normal import shortened
from theory.losses.series import where_defined
from theory.models import AnyTask, Unsupported
from theory.plumbing import digits
from theory.printing import layout
from theory.printing.behaviour import LikeExpression, Operation, substitutions
from theory.traces import evaluated

_ROUGH = 1e-6  # a relative error past which even data are cut to the digits that hold


@dataclass(frozen=True, repr=False, eq=False)
class ExactLoss(LikeExpression):
    """This is the loss at finite D, which `float()` gives.

    Printing and formatting show only digits that the error supports.

    Losses compare by value, and arithmetic carries the error through. Closed forms stay exact, and with symbols
    the results are SymPy's. Ordering two losses that differ by less than their errors gives a warning.

    Attributes
    ----------
    error : float
        A bound on its error.
    expr : SymPy expression or None
        The closed form, if there is one.

    Examples
    --------
    >>> from theory import OLS, Task, exact_loss
    >>> loss = exact_loss(OLS(), Task(3, 10, noise_std=1))
    >>> float(loss), loss.expr, (loss - 1).expr, loss < 2
    (1.5, 3/2, 1/2, True)
    """

    _value: float | None
    error: float
    expr: sp.Expr | None = None
    _task: AnyTask | None = None

    @property
    def conditions(self) -> Boolean:
        """Say where the closed form holds."""
        return where_defined(self._sympy_())[1]

    def __float__(self) -> float:
        if self._value is None:
            raise Unsupported(
                f"this loss still has the symbols {', '.join(sorted(map(str, self.free_symbols)))}; use .subs"
            )
        return self._value

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.expr if self._value is None else self._value, dtype)

    def __round__(self, places: int | None = None) -> float:
        return round(float(self), places)

    def __abs__(self) -> "ExactLoss | sp.Expr":
        return abs(self._sympy_()) if self._value is None else -self if self._value < 0 else self

    def _sympy_(self) -> sp.Expr:
        return sp.Float(self._value) if self.expr is None else self.expr

    def subs(self, *arguments: object, **keywords: object) -> sp.Expr:
        """Return the closed form with symbols replaced, as for `Expansion.subs`.

        It does not know where the form holds.
        """
        result = self._sympy_()
        for point in substitutions(arguments, keywords, map(str, self.free_symbols)):
            result = evaluated(result, point)
        return shortened(result, self._symmetric)

    def _is_exact_beside(self, other: "ExactLoss") -> bool:
        """Say whether SymPy has to work with the two, as one has symbols or both are closed forms."""
        return None in (self._value, other._value) or None not in (self.expr, other.expr)

    def _combined(self, operation: Operation, other: object) -> "ExactLoss | sp.Expr":
        if (operand := _as_loss(other)) is None:
            return NotImplemented
        if self._is_exact_beside(operand):
            exact = operation(self._sympy_(), operand._sympy_())
            return from_closed_form(exact) if exact.is_number and exact.is_extended_real else exact
        value = operation(self._value, operand._value)
        if math.isinf(float(self) + float(operand)):
            return ExactLoss(value, 0.0)
        with balls.precision(128):
            if not operation(arb(self._value, self.error), arb(operand._value, operand.error)).is_finite():
                raise ZeroDivisionError(f"of {self} and {operand}, a divisor may be 0, or the base of a power negative")
            # The ends of their ranges bound all between.
            ends = ([arb(x._value) - x.error, arb(x._value) + x.error] for x in (self, operand))
            return ExactLoss(value, max(float((operation(*x) - value).abs_upper()) for x in product(*ends)))

    def _compared(self, operation: Operation, other: object) -> bool | Boolean:
        if (operand := _as_loss(other)) is None:
            return NotImplemented
        if self._is_exact_beside(operand):
            relation = operation(self._sympy_(), operand._sympy_())
            return relation if relation.free_symbols else bool(relation)
        if self.expr is operand.expr is None and 0 < abs(float(self) - float(operand)) <= self.error + operand.error:
            warnings.warn(
                f"{self} and {operand} differ by less than their errors, so their order is not known", stacklevel=3
            )
        return bool(operation(self._value, operand._value))

    __lt__, __le__ = partialmethod(_compared, operator.lt), partialmethod(_compared, operator.le)
    __gt__, __ge__ = partialmethod(_compared, operator.gt), partialmethod(_compared, operator.ge)

    def __eq__(self, other: object) -> bool:
        if (operand := _as_loss(other)) is None:
            return NotImplemented
        if self._value != operand._value or self.expr is None or operand.expr is None:
            return self._value == operand._value
        return bool(self.expr == operand.expr or (self._value is not None and self.expr.equals(operand.expr)))

    def __hash__(self) -> int:
        return hash(self.expr if self._value is None else self._value)

    def __format__(self, spec: str) -> str:
        return digits.formatted(float(self), self.error, spec) if spec else repr(self)

    def __repr__(self) -> str:
        if self._value is None:
            return super().__repr__()
        if self.expr is None:
            return digits.with_bound(self._value, self.error, 10)
        if math.isinf(self._value) and self.expr.is_finite:  # too large for a float
            return f"{self.expr.evalf(10)} (closed form)"
        return f"{self._value:.10g} (closed form)"

    def _as_data(self) -> tuple[float, float]:
        """Return the value and its error, for JSON and tables. A rough value is cut to the digits that hold."""
        value = float(self)
        kept = value if self.error <= _ROUGH * abs(value) else float(digits.supported(value, self.error, 17))
        return kept, self.error + (0.0 if kept == value else abs(kept - value))

    def _pretty(self, printer: Printer) -> prettyForm:
        return super()._pretty(printer) if self._value is None else prettyForm(repr(self))

    def _latex(self, printer: Printer) -> str:
        if self._value is None:
            return super()._latex(printer)
        return layout.latex_number(repr(self)) if self.expr is None else layout.latex_block([printer._print(self.expr)])

    def _repr_latex_(self) -> str | None:
        return super()._repr_latex_() if self._value is None else None


def _as_loss(x: Any) -> ExactLoss | None:
    """Return the other operand. A float counts as the number that it is, but is no closed form."""
    if isinstance(x, ExactLoss):
        return x
    if isinstance(x, numbers.Real | sp.Float) and not isinstance(x, numbers.Rational):
        return ExactLoss(float(x), 0.0)
    x = sp.sympify(x) if isinstance(x, numbers.Rational) else x
    is_real = isinstance(x, sp.Expr) and not x.is_Matrix and (x.free_symbols or x.is_extended_real)
    return from_closed_form(x) if is_real else None


def from_closed_form(expression: sp.Expr, task: AnyTask | None = None) -> ExactLoss:
    if expression.free_symbols:
        return ExactLoss(None, 0.0, expression, task)
    number = precise(expression, {}, 20)
    value = float(expression if number is None else number)
    is_sharp = not math.isfinite(value) or expression == sp.Rational(value)
    return ExactLoss(value, 0.0 if is_sharp else math.ulp(value), expression)
