"""`exact_loss` gives a number with a bound on its error, or a closed form."""

import math
import numbers
import operator
import sys
import warnings
from dataclasses import dataclass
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
from theory.losses.setting import covariance_symbols
from theory.models import AnyTask, Unsupported
from theory.models.errors import BadInput
from theory.plumbing import digits
from theory.printing import layout
from theory.printing.behaviour import LikeExpression, Operation, Substitution, noise_symbols, substitutions
from theory.printing.formula import Formula, write
from theory.traces import evaluated

_ROUGH = 1e-6  # a relative error past which even data are cut to the digits that hold


@dataclass(frozen=True, repr=False, eq=False)
class ExactLoss(LikeExpression["ExactLoss | sp.Expr"]):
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
    _noise: frozenset[sp.Symbol] = frozenset()  # the printout is collected by these
    _symmetric: frozenset[sp.MatrixSymbol] = frozenset()
    _task: AnyTask | None = None

    @property
    def conditions(self) -> Boolean:
        """Say where the closed form holds."""
        return where_defined(self._sympy_())[1]

    def __float__(self) -> float:
        if self._value is None:
            raise Unsupported(f"this loss still has symbols; use .expr, which is {self.expr}")
        return self._value

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.expr if self._value is None else self._value, dtype)

    def __round__(self, places: int | None = None) -> float:
        return round(float(self), places)

    def __abs__(self) -> "ExactLoss | sp.Expr":
        return abs(self._sympy_()) if self._value is None else -self if self._value < 0 else self

    def _sympy_(self) -> sp.Expr:
        return sp.Float(self._value) if self.expr is None else self.expr

    def subs(self, *arguments: Substitution | object, **keywords: object) -> sp.Expr:
        """Return the closed form with symbols replaced, as for `Expansion.subs`.

        It does not know where the form holds.
        """
        result = self._sympy_()
        for point in substitutions(arguments, keywords, map(str, self.free_symbols)):
            result = evaluated(result, dict(point.items()))
        return shortened(result, self._symmetric)

    def _combined(self, operation: Operation, other: object, reflected: bool) -> "ExactLoss | sp.Expr":
        if (operand := _as_loss(other)) is None:
            return NotImplemented
        a, b = (operand, self) if reflected else (self, operand)
        if a._value is None or b._value is None:
            return operation(a._sympy_(), b._sympy_())
        if operation is operator.truediv and (b.expr == 0 or (b.expr is None and abs(b._value) <= b.error)):
            raise ZeroDivisionError(f"the divisor, {b}, may be 0")
        if a.expr is not None and b.expr is not None:
            exact = operation(a.expr, b.expr)
            return from_closed_form(exact) if exact.is_extended_real else exact
        if (
            operation is operator.pow
            and a._value <= a.error
            and not (b._value >= 1 and b._value % 1 == 0 and b._is_sharp)
        ):
            raise BadInput(f"the power {b} needs a positive base, got {a}")
        value = operation(a._value, b._value)
        if not math.isfinite(value):
            return ExactLoss(value, 0.0)
        with balls.precision(128):  # each operation is monotone in each operand here, so the ends bound the rest
            error = max((operation(x, y) - value).abs_upper() for x in a._ends for y in b._ends)
        return ExactLoss(value, 0.0 if error.is_zero() else math.nextafter(float(error), math.inf))

    def _compared(self, operation: Operation, other: object) -> bool | Boolean:
        if (operand := _as_loss(other)) is None:
            return NotImplemented
        if self._value is None or operand._value is None:
            return operation(self._sympy_(), operand._sympy_())
        if self.expr is not None and operand.expr is not None:
            return bool(operation(self.expr, operand.expr))
        if self.expr is operand.expr is None and 0 < abs(self._value - operand._value) <= self.error + operand.error:
            warnings.warn(
                f"{self} and {operand} differ by less than their errors, so their order is not known", stacklevel=3
            )
        return bool(operation(self._value, operand._value))

    def __lt__(self, other: object) -> bool | Boolean:
        return self._compared(operator.lt, other)

    def __le__(self, other: object) -> bool | Boolean:
        return self._compared(operator.le, other)

    def __gt__(self, other: object) -> bool | Boolean:
        return self._compared(operator.gt, other)

    def __ge__(self, other: object) -> bool | Boolean:
        return self._compared(operator.ge, other)

    def __eq__(self, other: object) -> bool:
        if (operand := _as_loss(other)) is None:
            return NotImplemented
        if self._value is None or operand._value is None:
            return bool(self.expr == operand.expr)
        if self._value != operand._value or self.expr is None or operand.expr is None:
            return self._value == operand._value
        return bool(self.expr == operand.expr or self.expr.equals(operand.expr))

    def __hash__(self) -> int:
        return hash(self.expr if self._value is None else self._value)

    def __format__(self, spec: str) -> str:
        return digits.formatted(float(self), self.error, spec) if spec else repr(self)

    @property
    def _is_sharp(self) -> bool:
        """Say whether the float is the value itself."""
        return self.error == 0 or bool(self.expr is not None and self.expr.is_Integer and abs(self.expr) < 2**53)

    @property
    def _ends(self) -> list[balls.Ball]:
        middle = arb(min(float(self), sys.float_info.max))  # x/∞ is finite
        return [middle] if self._is_sharp else [middle - self.error, middle + self.error]

    def _formula(self) -> Formula:
        return write([self._sympy_()], self._noise)[0]

    def __repr__(self) -> str:
        if self._value is None:
            return repr(self._formula())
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

    def _drawing(self, use_unicode: bool | None) -> prettyForm:
        if self._value is None:
            return layout.drawing(self._formula(), use_unicode=use_unicode)
        return prettyForm(repr(self))

    def _latex(self, printer: Printer) -> str:
        if self._value is None:
            return layout.latex_lines(self._formula(), names=printer._settings["symbol_names"])
        return layout.latex_number(repr(self)) if self.expr is None else layout.latex_block([printer._print(self.expr)])

    def _repr_latex_(self) -> str | None:
        return rf"$\displaystyle {sp.latex(self)}$" if self._value is None else None


def _as_loss(x: Any) -> ExactLoss | None:
    """Return the other operand. A float counts as the number that it is, but is no closed form."""
    if isinstance(x, ExactLoss):
        return x
    if isinstance(x, numbers.Rational) or (isinstance(x, sp.Expr) and not x.is_Matrix and not x.is_Float):
        return (
            from_closed_form(sp.sympify(x))
            if not isinstance(x, sp.Expr) or x.free_symbols or x.is_extended_real
            else None
        )
    return ExactLoss(float(x), 0.0) if isinstance(x, numbers.Real | sp.Float) else None


def from_closed_form(expression: sp.Expr, task: AnyTask | None = None) -> ExactLoss:
    if expression.free_symbols and task is not None:
        return ExactLoss(None, 0.0, expression, noise_symbols(task), frozenset(covariance_symbols(task)), task)
    if expression.free_symbols:
        return ExactLoss(None, 0.0, expression)
    number = precise(expression, {}, 20)
    value = float(expression if number is None else number)
    return ExactLoss(value, math.ulp(value) if math.isfinite(value) and expression != 0 else 0.0, expression)
