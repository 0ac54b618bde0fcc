"""Break a formula, its definitions and its conditions into lines: for a page, and for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.printing.pretty.stringpict import prettyForm, stringPict

from theory.printing import lines, printers
from theory.printing.formula import Formula
from theory.printing.printers import Names

_ROOM = 325  # points: the 345 of LaTeX's article class, less the indent of a further line
_COLUMNS = 78


def _clauses(formula: Formula) -> Iterator[tuple[str, list[Boolean]]]:
    """Yield the definitions and the conditions, each with the word that leads them, if there are any."""
    if formula.definitions:
        yield "where", [sp.Eq(*pair, evaluate=False) for pair in formula.definitions]
    if formula.conditions != sp.true:
        yield "for", sorted(sp.And.make_args(formula.conditions), key=lambda x: (len(str(x)), str(x)))


def latex_paragraphs(formula: Formula, names: Names) -> Iterator[list[str]]:
    """Yield the LaTeX of a formula, of its definitions and of its conditions, in the parts that best stay whole."""
    written = partial(printers.latex, names=names)
    yield [f"{formula.before}{formula.text(written)}{formula.after}"]
    for word, items in _clauses(formula):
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
        if brackets and printers.Pretty()._print(term).width() > _COLUMNS - 5:
            longest = max(brackets, key=sp.count_ops)
            yield from _narrow(term / longest * x for x in printers.ordered_terms(longest))
        else:
            yield term


def drawing(formula: Formula, note: str, use_unicode: bool | None) -> prettyForm:
    """Draw a formula in two dimensions, with a note below it, for `sp.pprint` and the shell."""
    drawn = printers.Pretty({"use_unicode": use_unicode})._print
    terms = [
        _beside(" - ", drawn(-x)) if printers.is_negative(x) else _beside(" + " if k else "", drawn(x))
        for k, x in enumerate(_narrow(formula.terms))
    ]
    paragraphs = [[_beside(formula.before), *terms, _beside(formula.after)]]
    for word, items in _clauses(formula):
        paragraphs.append([_beside(word), *(_beside("   ", drawn(x)) for x in items)])
    rows = [_beside(*row) for parts in paragraphs for row in lines.packed(parts, prettyForm.width, _COLUMNS)]
    texts = "\n\n".join([*("\n".join(row.picture) for row in rows), textwrap.fill(note)]).rstrip().split("\n")
    return prettyForm("\n".join(x.ljust(max(map(len, texts))) for x in texts))  # SymPy would centre them
