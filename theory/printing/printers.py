"""This module holds SymPy's printers, with a positive term first: v² − 2c², not −2c² + v²."""

import re
from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.pretty.pretty import PrettyPrinter
from sympy.printing.printer import Printer
from sympy.printing.str import StrPrinter

from theory.algebra.tidy import node_count

Names = Mapping[sp.Symbol, str]  # the LaTeX of symbols

_SORTED = 2000  # nodes. Sorting the terms of a longer formula takes longer than deriving it
_LOW_BRACKET = re.compile(r"\\left\(((?:(?!\\left|\\right|\\frac|\\begin).)*)\\right\)")  # nothing tall within


def is_negative(term: sp.Expr) -> bool:
    """Tell whether a term is printed with a minus sign."""
    coefficient = term.args[0] if isinstance(term, sp.Mul) else term
    return bool(coefficient.is_Number and coefficient.is_extended_negative)


def _plainest(term: sp.MatrixExpr) -> tuple[bool, bool, int, str]:
    return is_negative(term), not term.has(sp.Identity), term.count_ops(), str(term)


def ordered_terms(total: sp.Expr) -> list[sp.Expr]:
    """Return the terms of a sum in SymPy's order, but with a positive one first."""
    if node_count(total) > _SORTED:
        return list(sp.Add.make_args(total))
    terms = sorted(total.args, key=_plainest) if isinstance(total, sp.MatAdd) else total.as_ordered_terms()
    lead = min(terms, key=is_negative)
    return sorted(terms, key=lambda term: term is not lead)


def _place(factor: sp.Expr) -> tuple[int, Any]:
    """Numbers come first, then letters, then brackets, then powers such as ρ^(d/2)."""
    base, exponent = factor.as_base_exp()
    return 0 if factor.is_Number else 3 if not exponent.is_Integer else 1 if base.is_Atom else 2, factor.sort_key()


class _InOrder(Printer):
    """Each of our printers takes the order of terms and factors from this one."""

    order = "none"

    def _as_ordered_terms(self, expr: sp.Add, order: str | None = None) -> list[sp.Expr]:
        return ordered_terms(expr)

    def _print_Mul(self, expr: sp.Mul) -> Any:
        if expr.is_Mul and expr.is_commutative and node_count(expr) <= _SORTED:  # LaTeX sends reciprocals here too
            expr = sp.Mul(*sorted(expr.args, key=_place), evaluate=False)
        return super()._print_Mul(expr)


class _Latex(_InOrder, LatexPrinter):
    """This printer needs no package, and writes exponents on one line."""

    def _print_Pow(self, expr: sp.Pow) -> str:
        if expr.exp.is_Integer or expr.exp in (sp.S.Half, -sp.S.Half):
            return str(super()._print_Pow(expr))
        base = self.parenthesize(expr.base, PRECEDENCE["Pow"])
        inline = _Latex({"symbol_names": self._settings["symbol_names"], "fold_short_frac": True})
        exponent = inline.doprint(expr.exp).replace(" / ", "/")
        return rf"{self.parenthesize_super(base) if expr.base.is_Symbol else base}^{{{exponent}}}"

    def _print_exp(self, expr: sp.exp, exp: str | None = None) -> str:
        """No line can break inside an exponent."""
        return str(self._do_exponent(rf"\exp\left({self._print(expr.exp)}\right)", exp))

    def _print_Trace(self, expr: sp.Trace) -> str:
        name = "" if expr.arg.shape == (1, 1) else r"\mathop{\mathrm{tr}}"
        return rf"{name}\left({self._print(expr.arg)}\right)"

    def _print_Determinant(self, expr: sp.Determinant) -> str:
        return rf"\det\left({self._print(expr.arg)}\right)"

    def _print_Identity(self, expr: sp.Identity) -> str:
        return "I"


class Pretty(_InOrder, PrettyPrinter):
    _print_MatAdd = PrettyPrinter._print_Add


class _Text(_InOrder, StrPrinter):
    _print_MatAdd = StrPrinter._print_Add

    def _print_MatMul(self, expr: sp.MatMul) -> Any:
        """SymPy's own negates the whole product once for each factor, to see whether it has a sign."""
        if expr.args[0].is_Number:
            return super()._print_MatMul(expr)
        return self.stringify(expr.args, "*", PRECEDENCE["Mul"])


def text(x: sp.Basic) -> str:
    return str(_Text().doprint(x))


def latex(x: sp.Basic, names: Names | None = None) -> str:
    source, count = _Latex({"symbol_names": dict(names or {})}).doprint(x), 1
    while count:
        source, count = _LOW_BRACKET.subn(r"(\1)", source)
    return str(source)


def pretty(x: object, **settings: object) -> str:
    """Stand in for `sp.pretty` in `sp.init_printing`."""
    return str(Pretty(settings).doprint(x))
