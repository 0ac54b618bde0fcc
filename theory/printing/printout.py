"""This module writes an expansion in print: as text, drawn in a terminal, and in LaTeX."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.printing.pretty.stringpict import prettyForm

from theory.losses.series import inverse_power
from theory.printing import layout, printers
from theory.printing.formula import Formula, weighted_sum, where_text
from theory.printing.printers import Names


@dataclass(frozen=True)
class Printout:
    orders: tuple[Formula, ...]  # the limit, and the coefficients that exist
    size: sp.Expr | None  # None: each is already divided by its own
    conditions: Boolean | None
    missing: str

    @property
    def whole(self) -> Formula:
        # A number of examples is kept apart from the coefficient, where arithmetic would blur the orders.
        size = sp.S.One if self.size is None else self._letter
        whole = weighted_sum(self.orders, [size**-k for k in range(len(self.orders))])
        if self.size is not None and size != self.size and len(self.orders) > 1:
            return Formula(whole.terms, (*whole.definitions, (size, self.size)))
        return whole

    @property
    def _letter(self) -> sp.Expr:
        """Return the task's own word for D."""
        return sp.Symbol("D") if self.size is None or self.size.is_number else self.size

    def _power(self, k: int, write: Callable[[sp.Expr], str] = printers.text) -> str:
        written = write(self._letter)
        return inverse_power(k).replace("D", written if self._letter.is_Symbol else f"({written})")

    def _remainder(self, write: Callable[[sp.Expr], str] = printers.text) -> str:
        return f"+ o({self._power(len(self.orders) - 1, write)})"

    @property
    def _holds_if(self) -> Boolean:
        return sp.true if self.conditions is None else self.conditions

    def text(self) -> str:
        lines = [f"limit: {self.orders[0].text()}"]
        for k, order in enumerate(self.orders[1:], 1):
            term = "first-order term" if k == 1 else f"term of order {k}"
            lines.append(f"{term if self.size is None else f'coefficient of {self._power(k)}'}: {order.text()}")
        if definitions := self.orders[0].definitions:
            lines.append(where_text(definitions))
        if self.conditions is not None:
            lines.append(f"conditions: {printers.text(self.conditions)}")
        return "\n".join([*lines, self.missing] if self.missing else lines)

    def drawing(self, use_unicode: bool | None) -> prettyForm:
        drawn = layout.drawing(self.whole, "L = ", f" {self._remainder()}", self._holds_if, use_unicode)
        return layout.block("\n".join([*drawn.picture, "", *textwrap.wrap(self.missing, 78)]).rstrip("\n"))

    def latex(self, names: Names | None = None) -> str:
        remainder = self._remainder(lambda size: printers.latex(size, names))
        return layout.latex_lines(self.whole, "L =", remainder, self._holds_if, names)

    def for_notebook(self) -> str:
        return rf"$\displaystyle {self.latex()}$" + (self.missing and f"\n\n{self.missing}")
