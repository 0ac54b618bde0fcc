"""A result can stand where SymPy expects an expression."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from sympy.printing.numpy import NumPyPrinter
from sympy.printing.pretty.stringpict import prettyForm
from sympy.printing.printer import Printer

from theory.algebra.calculus import derivative
from theory.algebra.evaluation import evaluate
from theory.algebra.explicit import at_matrices
from theory.algebra.normal import shortened
from theory.losses.domain import task_domain
from theory.losses.setting import covariance_symbols
from theory.models import AnyTask, values
from theory.models.abstract import symbols_in
from theory.models.description import by_name, named, symbols_of
from theory.models.errors import BadInput
from theory.models.moments import plain_components
from theory.printing import layout, printers
from theory.printing.formula import Formula, write

Operation = Callable[[Any, Any], Any]


def _numpy_call(function: str) -> Callable[[Any, sp.Basic], str]:
    return lambda printer, x: f"{printer._module_format(f'{printer._module}.{function}')}({printer._print(x.args[0])})"


# `lambdify` sees only a result's expression, so its printer has to learn what it would otherwise refuse.
NumPyPrinter._print_Trace = _numpy_call("trace")
NumPyPrinter._print_Determinant = _numpy_call("linalg.det")
NumPyPrinter._print_Identity = _numpy_call("eye")


def _methods(operation: Operation) -> tuple[Operation, Operation]:
    """Return the methods for a result on the left of an operator, and on its right."""
    return (
        lambda self, other: self._combined(operation, other),
        lambda self, other: self._combined(lambda a, b: operation(b, a), other),
    )


class LikeExpression:
    """A result is printed, and takes part in arithmetic, as its expression does."""

    expr: Any
    conditions: Any
    _task: AnyTask | None = None
    _missing: str = ""  # what it lacks, in words that are printed below it

    @property
    def _symmetric(self) -> Set[sp.MatrixSymbol]:
        """These matrix symbols are covariances."""
        return covariance_symbols(self._task) if self._task else set()

    @property
    def _domain(self) -> Any:
        """Return the condition under which the question makes sense at all."""
        return task_domain(self._task) if self._task else sp.true

    def _sympy_(self) -> sp.Expr:
        return self.expr

    def _combined(self, operation: Operation, other: object) -> Any:
        return operation(self._sympy_(), sp.sympify(other))

    __add__, __radd__ = _methods(operator.add)
    __sub__, __rsub__ = _methods(operator.sub)
    __mul__, __rmul__ = _methods(operator.mul)
    __truediv__, __rtruediv__ = _methods(operator.truediv)
    __pow__, __rpow__ = _methods(operator.pow)

    def __neg__(self) -> Any:
        return self._combined(operator.mul, -1)

    def __pos__(self) -> Any:
        return self._combined(operator.mul, 1)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set(self._sympy_().free_symbols)

    def diff(self, *symbols: sp.Symbol | sp.MatrixSymbol | str | int, **options: bool) -> sp.Expr:
        """Differentiate the whole loss, as `sp.diff` does. Symbols are matched by name, as in `subs`.

        The derivative in a matrix symbol is the matrix of the derivatives in its entries.
        """
        known, result = by_name(self.free_symbols), self._sympy_()
        values.require_known("symbol", (x for x in symbols if isinstance(x, str)), known)

        def own(x: Any) -> Any:
            return tuple(map(own, x)) if isinstance(x, tuple | list) else known.get(str(x), x)

        given = own(symbols)
        if not sp.Tuple(result, *given).has(sp.MatrixSymbol):
            return result.diff(*given, **options)
        for x, count in sp.Derivative(sp.Function("f")(*known.values()), *given).variable_count:
            for _ in range(count):
                result = derivative(result, x, self._symmetric)
        return result

    def evaluate(self, mapping: Mapping[Any, Any] | None = None, /, *, digits: int | None = None, **point: Any) -> Any:
        """Evaluate the formula at numbers or NumPy arrays, given by name. A matrix symbol takes one explicit matrix.

        Array entries outside the conditions are masked; a scalar outside them raises. With `digits` the results are
        mpmath numbers of that precision.
        """
        point = {**named({} if mapping is None else mapping), **point}
        known = by_name(x for symbol in self.free_symbols for x in symbols_in(symbol))
        known |= symbols_of(self._task) if self._task else {}
        values.require_known("symbol", point, known)
        expression, conditions = self._sympy_(), self.conditions & self._domain
        for symbol in self._symmetric:
            values.covariance(symbol.name, point.get(symbol.name, 1))
        if expression.is_Matrix or any(x.is_Matrix for x in known.values()):
            expression, conditions, point = at_matrices(expression, conditions, self._task, known, point)
        if not expression.is_Matrix:
            return evaluate(expression, conditions, point, digits)
        if values.is_abstract(expression):
            raise BadInput(f"give a value for the sizes of this {expression.rows}×{expression.cols} matrix")
        entries = [evaluate(x, conditions, point, digits) for x in expression]
        joined = np.ma.stack(entries) if np.shape(entries[0]) else np.array(entries)
        return joined.reshape(expression.shape + joined.shape[1:])

    def simplify(self) -> sp.Expr:
        """Simplify as `sp.simplify` does, which itself fails on traces and determinants."""
        expression = shortened(self._sympy_(), self._symmetric)
        masks = {x: sp.Dummy(real=True) for x in expression.atoms(sp.Trace, sp.Determinant)}
        return sp.simplify(expression.xreplace(masks)).xreplace({mask: x for x, mask in masks.items()})

    def evalf(self, digits: int = 15) -> sp.Expr:
        return self._sympy_().evalf(digits)

    @property
    def _formula(self) -> Formula:
        whole = self._sympy_()
        return Formula((whole,)) if whole.is_Matrix else write([whole], noise_symbols(self._task))[0]

    def _in_full(self, written: Callable[[sp.Expr], str]) -> Formula:
        """Return the formula with all that is displayed round it, in the notation of `written`."""
        return self._formula

    def __repr__(self) -> str:
        return repr(self._formula)

    def _pretty(self, printer: Printer) -> prettyForm:
        return layout.drawing(self._in_full(printers.text), self._missing, printer._use_unicode)

    def _latex(self, printer: Printer) -> str:
        names = printer._settings["symbol_names"]
        return layout.latex_block(*layout.latex_paragraphs(self._in_full(partial(printers.latex, names=names)), names))

    def _repr_latex_(self) -> str | None:
        return f"$\\displaystyle {sp.latex(self)}$\n\n{self._missing}".strip()


def substitutions(
    arguments: tuple[Any, ...], keywords: Mapping[str, object], known: Iterable[str]
) -> Iterator[dict[str, Any]]:
    """Turn keywords, and SymPy's ways of calling `subs`, into steps by name.

    As in SymPy, a symbol that does not occur is passed over. A name that does not is likely a slip, and raises.
    """
    names, given = set(known), arguments[0] if len(arguments) == 1 else arguments and [arguments]
    try:
        steps = [given] if isinstance(given, Mapping) else [dict([pair]) for pair in given]
    except (TypeError, ValueError):
        raise BadInput("subs takes keywords, a dict, a symbol and its value, or a list of such pairs") from None
    for step in filter(None, [*steps, keywords]):
        values.require_known("symbol", (x for x in step if isinstance(x, str)), names)
        names.update(x.name for value in step.values() for x in symbols_in(value))
        yield named(step, "what subs gets")


def noise_symbols(task: AnyTask | None) -> set[sp.Symbol]:
    """Return the symbols of a task's noise, by which its loss is collected."""
    return {x for _, part in plain_components(task) for x in sp.S(part.noise_std).free_symbols} if task else set()
