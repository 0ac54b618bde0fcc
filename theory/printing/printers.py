"""This module holds SymPy's printers, with positive and leading terms first: v² − 2c², not −2c² + v²."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.core.relational import Relational
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.pretty.pretty import PrettyPrinter
from sympy.printing.pretty.stringpict import prettyForm, stringPict
from sympy.printing.str import StrPrinter

from theory.algebra.tidy import node_count

Names = Mapping[sp.Symbol, str]  # the LaTeX of symbols

_ARRANGED = 2000  # nodes. Sorting the terms of a longer formula takes longer than deriving it
_LOW_BRACKET = re.compile(r"\\left\(((?:(?!\\left|\\right|\\frac|\\begin).)*)\\right\)")  # nothing tall within


def is_negative(term: sp.Expr) -> bool:
    """Tell whether a term is printed with a minus sign."""
    coefficient = term.args[0] if isinstance(term, sp.Mul) else term
    return bool(coefficient.is_Number and coefficient.is_extended_negative)


def _degree(term: sp.Expr) -> int:
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(term) if factor.free_symbols)
    return sum(int(exponent) if exponent.is_Integer else 1 for _, exponent in powers)


def positive_first(terms: Sequence[sp.Expr]) -> list[sp.Expr]:
    positive = [k for k, term in enumerate(terms) if not is_negative(term)]
    if not positive:
        return list(terms)
    lead = max(positive, key=lambda k: (_degree(terms[k]), terms[k].is_Pow))
    is_leading_power = terms[lead].is_Pow and terms[lead].base.is_Symbol and terms[0].as_coeff_Mul()[0] != 1
    if positive[0] == 0 and not is_leading_power:
        return list(terms)
    return [terms[lead], *terms[:lead], *terms[lead + 1 :]]


def _place(factor: sp.Expr) -> int:
    """Numbers come first, then letters, then brackets, then powers such as ρ^(d/2)."""
    base, exponent = factor.as_base_exp()
    return 0 if factor.is_Number else 3 if not exponent.is_Integer else 1 if base.is_Atom else 2


def arranged(x: Any) -> Any:
    """Put terms and factors in the order of writing, unevaluated, for a printer with order="none"."""
    if type(x) in (list, tuple):
        return type(x)(map(arranged, x))
    if isinstance(x, dict):
        return {key: arranged(value) for key, value in x.items()}
    if isinstance(x, sp.MatrixBase):
        return x.applyfunc(arranged)
    if not isinstance(x, sp.Basic) or x.is_Atom or isinstance(x, sp.MatrixSymbol) or not x.args:
        return x
    return _arranged_node(x)


@lru_cache(maxsize=4096)
def _arranged_node(x: sp.Basic) -> sp.Basic:
    if node_count(x) > _ARRANGED:
        return x
    if isinstance(x, sp.MatAdd):
        terms = sorted(x.args, key=lambda term: (not term.has(sp.Identity), term.count_ops(), str(term)))
        return sp.MatAdd(*map(arranged, sorted(terms, key=is_negative)))
    if isinstance(x, sp.MatrixExpr):
        return x.func(*map(arranged, x.args))
    if x.is_Add:
        return sp.Add(*map(arranged, positive_first(x.as_ordered_terms())), evaluate=False)
    if x.is_Mul:
        factors = sorted(x.args, key=lambda factor: (_place(factor), factor.sort_key()))
        return sp.Mul(*map(arranged, factors), evaluate=False)
    if x.is_Pow or isinstance(x, Relational | sp.Abs):
        return x.func(*map(arranged, x.args), evaluate=False)
    return x.func(*map(arranged, x.args))


class _Latex(LatexPrinter):
    """This printer needs no package, and writes exponents on one line."""

    def _print_Pow(self, expr: sp.Pow) -> str:
        if expr.exp.is_Number and (expr.exp.is_Integer or abs(expr.exp) == sp.S.Half):
            return str(super()._print_Pow(expr))
        base = self._print(expr.base)
        plain = (expr.base.is_Symbol and "^" not in base) or isinstance(expr.base, sp.Determinant | sp.Trace)
        inline = _Latex({"order": "none", "symbol_names": self._settings["symbol_names"], "fold_short_frac": True})
        exponent = inline.doprint(expr.exp).replace(" / ", "/")
        return rf"{base}^{{{exponent}}}" if plain else rf"\left({base}\right)^{{{exponent}}}"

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


class _Pretty(PrettyPrinter):
    def _print_Determinant(self, e: sp.Determinant) -> prettyForm:
        return prettyForm(*prettyForm(*self._print(e.arg).parens()).left("det"))

    def _print_MatAdd(self, expr: sp.MatAdd) -> prettyForm:
        parts = [self._print(expr.args[0])]
        for term in expr.args[1:]:
            parts += [" - ", self._print(-term)] if is_negative(term) else [" + ", self._print(term)]
        return prettyForm(*stringPict.next(*parts), binding=prettyForm.ADD)


class _Text(StrPrinter):
    def _print_MatMul(self, expr: sp.MatMul) -> str:
        """SymPy's own printer rebuilds the product to look for a sign, which takes seconds over a long formula."""
        is_plain = all(x.is_Matrix for x in expr.args)
        return "*".join(map(_factor_text, expr.args)) if is_plain else str(super()._print_MatMul(expr))


@lru_cache(maxsize=1024)
def _factor_text(matrix: sp.MatrixExpr) -> str:
    return str(_Text({"order": "none"}).parenthesize(matrix, PRECEDENCE["Mul"]))


def text(x: sp.Basic) -> str:
    return str(_Text({"order": "none"}).doprint(arranged(x)))


def latex(x: sp.Basic, names: Names | None = None) -> str:
    source, count = _Latex({"order": "none", "symbol_names": dict(names or {})}).doprint(arranged(x)), 1
    while count:
        source, count = _LOW_BRACKET.subn(r"(\1)", source)
    return str(source)


def picture(x: sp.Basic, use_unicode: bool | None = None) -> prettyForm:
    """Draw an expression in two dimensions, as `sp.pprint` does."""
    return _Pretty({"order": "none", "use_unicode": use_unicode})._print(arranged(x))


def pretty(x: object, **settings: object) -> str:
    """Stand in for `sp.pretty` in `sp.init_printing`."""
    return str(_Pretty(settings | {"order": "none"}).doprint(arranged(x)))
