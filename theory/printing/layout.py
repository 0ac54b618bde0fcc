"""Break a formula, its definitions and its conditions into lines: for a page, and for a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.printing.pretty.stringpict import prettyForm, stringPict

from theory.printing import lines, printers
from theory.printing.formula import Formula
from theory.printing.printers import Names

_ROOM = 325  # points: the 345 of LaTeX's article class, less the indent of a further line
_COLUMNS = 78


def _clauses(formula: Formula, conditions: Boolean) -> Iterator[tuple[str, list[Boolean]]]:
    """Yield the definitions and the conditions, each with the word that leads them, if there are any."""
    if formula.definitions:
        yield "where", [sp.Eq(*pair, evaluate=False) for pair in formula.definitions]
    if conditions != sp.true:
        yield "for", sorted(sp.And.make_args(conditions), key=lambda x: (len(str(x)), str(x)))


def latex_paragraphs(
    formula: Formula, before: str = "", after: str = "", conditions: Boolean = sp.true, names: Names | None = None
) -> Iterator[list[str]]:
    """Yield the LaTeX of a formula, of its definitions and of its conditions, in the parts that best stay whole."""
    written = partial(printers.latex, names=names)
    yield [f"{before} {formula.text(written)} {after}".strip()]
    for word, items in _clauses(formula, conditions):
        yield (rf"\mathrm{{{word}}}\ " + ",\\ \n".join(map(written, items))).split("\n")


def latex_block(*paragraphs: Sequence[str]) -> str:
    """Fit pieces of LaTeX to the page: on one line, or in an `aligned` block where each paragraph starts a line."""
    whole = r",\quad ".join(" ".join(x) for x in paragraphs)
    if lines.width(whole) <= _ROOM:
        return whole
    rows = []
    for paragraph in paragraphs:
        pieces = [piece.strip() for part in paragraph for piece in lines.pieces(part, _ROOM)]
        for k, row in enumerate(lines.packed(pieces, lines.width, _ROOM)):
            rows.append((r"&\quad {}" if k else "&") + " ".join(row))
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def latex_lines(formula: Formula, **options: Any) -> str:
    """Typeset a formula with its definitions and its conditions. It takes the options of `latex_paragraphs`."""
    return latex_block(*latex_paragraphs(formula, **options))


def latex_number(text: str) -> str:
    """Typeset a decimal, with or without "± error"."""

    def piece(part: str) -> str:
        mantissa, _, power = part.partition("e")
        return rf"{mantissa}\times10^{{{int(power)}}}" if power else mantissa.replace("inf", r"\infty")

    return r" \pm ".join(map(piece, text.split(" ± ")))


def _beside(*parts: str | stringPict) -> prettyForm:
    return prettyForm(*stringPict.next("", *parts))


def _narrow(sums: Iterable[sp.Expr]) -> Iterator[sp.Expr]:
    """Yield the terms of some sums. One that is too wide for a terminal has its longest bracket multiplied out."""
    for term in (x for total in sums for x in printers.ordered_terms(total)):
        brackets = [x for x in sp.Mul.make_args(term) if x.is_Add]
        if brackets and printers.picture(term).width() > _COLUMNS - 5:
            longest = max(brackets, key=sp.count_ops)
            yield from _narrow(term / longest * x for x in printers.ordered_terms(longest))
        else:
            yield term


def drawing(
    formula: Formula, before: str = "", after: str = "", conditions: Boolean = sp.true, use_unicode: bool | None = None
) -> prettyForm:
    """Draw a formula in two dimensions, for `sp.pprint` and the shell."""
    drawn, terms = partial(printers.picture, use_unicode=use_unicode), printers.signed(_narrow(formula.terms))
    paragraphs = [[_beside(before), *(_beside(sign, drawn(x)) for sign, x in terms), _beside(after)]]
    for word, items in _clauses(formula, conditions):
        paragraphs.append([_beside(word), *(_beside("   ", drawn(x)) for x in items)])
    rows = [_beside(*row) for parts in paragraphs for row in lines.packed(parts, prettyForm.width, _COLUMNS)]
    return block("\n\n".join("\n".join(row.picture) for row in rows))


def block(text: str) -> prettyForm:
    """Set lines flush left, where SymPy would centre them."""
    rows = text.split("\n")
    return prettyForm("\n".join(row.ljust(max(map(len, rows))) for row in rows))
