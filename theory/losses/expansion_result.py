"""`expand` gives the loss as a series in 1/D, with the conditions under which that holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.algebra import calculus
from theory.algebra.tidy import compact, log_derivative
from theory.losses.exact_result import from_closed_form
from theory.losses.series import Order, Terms, inverse_power, summed
from theory.models import AnyTask, Predictor, Unsupported, values
from theory.models.description import bind, symbols_of
from theory.models.moments import noise_in_loss
from theory.printing import printers
from theory.printing.behaviour import LikeExpression, Operation, noise_symbols, substitutions
from theory.printing.formula import Formula, weighted_sum, where_text, write


@dataclass(frozen=True, repr=False)
class Expansion(LikeExpression):
    """`expand` gives the loss as Σ coefficients[k]/D^k + o(1/D^order), wherever `conditions` holds.

    An order that does not exist raises `Unsupported` with the reason, and so does `expr`. The lower ones remain.
    SymPy's functions take an expansion for its `expr`. So does arithmetic, at the lower order of two.

    Attributes
    ----------
    model, task
        What was expanded.
    order : int
    coefficients : sequence of SymPy expressions
        Number k goes with 1/D^k. Where the tasks of a `Mixture` differ in D, that is the one symbol that their sizes
        are multiples of. Without such a symbol there are only `limit` and `expr`.
    limit, coefficient : SymPy expression
        The coefficients 0 and 1.
    expr : SymPy expression
        The sum up to `order`.
    conditions : SymPy condition
        Of `expr`.

    Examples
    --------
    >>> from theory import Task, expand, single_head
    >>> from theory.symbols import D, v
    >>> loss = expand(single_head(v), Task(2, D))
    >>> loss.limit, loss.conditions, round(loss.evaluate(v=2, D=100), 6)
    (0, v**2 > 2, 0.12)
    """

    model: Predictor
    task: AnyTask
    _orders: tuple[Order, ...]
    _size: sp.Expr | None  # the D of the series. None: each of its terms is already divided by its own
    order: int = 1

    @cached_property
    def limit(self) -> sp.Expr:
        return noise_in_loss(self.task) + summed(self._terms(0))

    @property
    def conditions(self) -> Boolean:
        return self._orders[-1].conditions

    @property
    def coefficients(self) -> Sequence[sp.Expr]:
        some = _SomeCoefficients(self)
        return some if self._missing or self._size is None else tuple(some)

    @property
    def coefficient(self) -> sp.Expr:
        return self._coefficient(1)

    @property
    def expr(self) -> sp.Expr:
        return self.limit + sp.Add(*(summed(self._terms(k)) / (self._size or 1) ** k for k in range(1, self.order + 1)))

    @property
    def _known(self) -> int:
        """Return the highest order that exists, up to `order`."""
        return len(self._orders) - 1 - bool(self._missing)

    @property
    def _missing(self) -> str:  # type: ignore[override]
        """Say why the order after `_known` does not exist, or nothing if all do, up to `order`."""
        return self._orders[-1].missing

    @property
    def _diverges(self) -> bool:
        """Say whether the missing order's integral is certainly infinite.

        Past the first order it may have either sign.
        """
        return self._orders[-1].diverges

    @property
    def _unbiased(self) -> bool:
        """Say whether the limit is the label noise alone, so that the loss lies above it."""
        return bool(summed(self._terms(0)) == 0)

    def _up_to(self, order: int) -> "Expansion":
        """Return the expansion to a lower order."""
        return replace(self, _orders=self._orders[: order + 1], order=order)

    def _terms(self, k: int) -> Terms:
        """Return the terms of 1/D^k, without the label noise."""
        if k > self._known:
            raise Unsupported(self._missing or f"this expansion ends at order {self.order}; give expand order={k}")
        return self._orders[k].terms

    def _coefficient(self, k: int) -> sp.Expr:
        if k and self._size is None:
            raise Unsupported(
                "the tasks of this Mixture differ in D, so there is no one coefficient of 1/D; "
                "use .expr, or write each D as a multiple of one symbol"
            )
        return summed(self._terms(k)) if k else self.limit

    def derivative(self, *symbols: sp.Symbol | str) -> sp.Expr:
        """Return the derivative of `coefficient` in each symbol in turn, with one factored term for each power."""
        return self._first_order(*symbols) if self._size is not None else self.coefficient

    def _first_order(self, *symbols: sp.Symbol | str) -> sp.Expr:
        """Return the sum of the terms of 1/D, or its derivative."""
        known, terms = symbols_of(self.model, self.task), self._terms(1)
        for name in map(str, symbols):
            values.require_known("symbol", [name], known)
            x = known[name]
            if x.is_Matrix or summed(terms).has(sp.MatrixSymbol):
                terms = ((sp.S.One, calculus.derivative(summed(terms), x, self._symmetric)),)
                continue
            terms = tuple((mass, compact(factor.diff(x) + factor * log_derivative(mass, x))) for mass, factor in terms)
        return summed(terms)

    @property
    def _task(self) -> AnyTask:  # type: ignore[override]
        return self.task

    def subs(self, *arguments: object, **keywords: object) -> "Expansion":
        """Return the expansion at other values: `subs(v=3)`, or with a dict, a pair or a list of pairs, as in SymPy.

        It is derived anew, so its conditions follow. Where they fail, it says which order does not exist and why.
        """
        from theory.losses.expansion import expand  # which imports this module

        model, task = self.model, self.task
        for point in substitutions(arguments, keywords, symbols_of(model, task)):
            model, task = bind(model, point), bind(task, point)
        return expand(model, task, order=self.order)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set(symbols_of(self.model, self.task).values())

    def __float__(self) -> float:
        return float(from_closed_form(sp.Piecewise((self.expr, self.conditions))))

    def _combined(self, operation: Operation, other: object) -> sp.Expr:
        if not isinstance(other, Real | sp.Expr | LikeExpression):
            return NotImplemented
        order = min(x.order for x in (self, other) if isinstance(x, Expansion))
        a, b = (x._up_to(order).expr if isinstance(x, Expansion) else sp.sympify(x) for x in (self, other))
        return operation(a, b)

    @cached_property
    def _written(self) -> list[Formula]:
        """Write the limit and the coefficients that exist, all with the same definitions."""
        terms = [self.limit, *(summed(self._terms(k)) for k in range(1, self._known + 1))]
        return write(terms, noise_symbols(self.task), symbols_of(self.model, self.task))

    @property
    def _letter(self) -> sp.Expr:
        """Return the task's own word for D. A number is kept apart, as arithmetic would blur the orders."""
        return sp.Symbol("D") if self._size is None or self._size.is_number else self._size

    def _power(self, k: int, written: Callable[[sp.Expr], str] = printers.text) -> str:
        return inverse_power(k).replace("D", ("{}" if self._letter.is_Symbol else "({})").format(written(self._letter)))

    @property
    def _formula(self) -> Formula:
        """Write the sum of the orders that exist."""
        size = self._letter if self._size else sp.S.One
        whole = weighted_sum(self._written, [size**-k for k in range(self._known + 1)])
        is_named = self._known and self._size not in (None, size)
        return replace(whole, definitions=(*whole.definitions, (size, self._size))) if is_named else whole

    def __repr__(self) -> str:
        limit, *orders = self._written
        lines = [f"limit: {limit.text()}"]
        for k, order in enumerate(orders, 1):
            term = "first-order term" if k == 1 else f"term of order {k}"
            lines.append(f"{f'coefficient of {self._power(k)}' if self._size else term}: {order.text()}")
        if limit.definitions:
            lines.append(where_text(limit.definitions))
        if orders or not self._missing:
            lines.append(f"conditions: {printers.text(self._orders[self._known].conditions)}")
        return "\n".join([*lines, self._missing]).strip()

    def _in_full(self, written: Callable[[sp.Expr], str]) -> Formula:
        remainder, conditions = f" + o({self._power(self._known, written)})", self._orders[self._known].conditions
        return replace(self._formula, conditions=conditions, before="L = ", after=remainder)


@dataclass(frozen=True)
class _SomeCoefficients(Sequence[sp.Expr]):
    """These are the coefficients, where asking for one may raise `Unsupported`."""

    loss: Expansion

    def __len__(self) -> int:
        return self.loss.order + 1

    def __getitem__(self, index: Any) -> Any:
        orders = range(len(self))[index]
        return (
            tuple(map(self.loss._coefficient, orders)) if isinstance(orders, range) else self.loss._coefficient(orders)
        )
