"""Break a formula, its definitions and its conditions into lines: for a page, and for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.printing.pretty.stringpict import prettyForm, stringPict

from theory.printing import lines, printers
from theory.printing.formula import Definition, Formula
from theory.printing.printers import Names

PAGE = 345  # points: the text of LaTeX's article class
_ROOM = PAGE - 20  # beside the indent of a further line
_COLUMNS = 78


def latex_terms(formula: Formula, names: Names | None = None) -> list[str]:
    """Return a formula's LaTeX, in pieces between which a line may break."""
    terms = lines.terms(formula.text(lambda term: printers.latex(term, names)))
    return [piece.strip() for term in terms for piece in lines.pieces(term, _ROOM)]


def _listed(word: str, items: Sequence[str]) -> list[str]:
    return [
        ("" if k > 1 else rf"\mathrm{{{word}}}\ ") + x + (r",\ " if k < len(items) else "")
        for k, x in enumerate(items, 1)
    ]


def latex_definitions(definitions: Sequence[Definition], names: Names | None = None) -> list[str]:
    return _listed("where", [f"{printers.latex(name)} = {printers.latex(value, names)}" for name, value in definitions])


def each_condition(conditions: Boolean) -> list[Boolean]:
    return sorted(sp.And.make_args(conditions) - {sp.true}, key=lambda x: (len(str(x)), str(x)))


def latex_block(*paragraphs: Sequence[str]) -> str:
    """Fit pieces of LaTeX to the page: on one line, or in an `aligned` block where each paragraph starts a line."""
    whole = r",\quad ".join(" ".join(x) for x in paragraphs if x)
    if lines.width(whole) <= _ROOM:
        return whole
    rows = []
    for paragraph in paragraphs:
        pieces = [piece for part in paragraph for piece in lines.pieces(part, _ROOM)]
        for k, row in enumerate(lines.packed(pieces, lines.width, _ROOM)):
            rows.append((r"&\quad {}" if k else "&") + " ".join(row))
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def latex_lines(
    formula: Formula, before: str = "", after: str = "", conditions: Boolean = sp.true, names: Names | None = None
) -> str:
    """Typeset a formula with its definitions and its conditions."""
    first, *rest = latex_terms(formula, names)
    return latex_block(
        list(filter(None, [f"{before} {first}".strip(), *rest, after])),
        latex_definitions(formula.definitions, names),
        _listed("for", [printers.latex(x, names) for x in each_condition(conditions)]),
    )


def latex_number(text: str) -> str:
    """Typeset a decimal, with or without "± error"."""

    def piece(part: str) -> str:
        mantissa, _, power = part.partition("e")
        return rf"{mantissa}\times10^{{{int(power)}}}" if power else mantissa.replace("inf", r"\infty")

    return r" \pm ".join(map(piece, text.split(" ± ")))


def _beside(parts: Iterable[str | stringPict]) -> prettyForm:
    return prettyForm(*stringPict.next("", *parts))


def _pictures(terms: Iterable[sp.Expr], use_unicode: bool | None) -> Iterator[prettyForm]:
    """Draw each term of a sum by itself. A long product is split in turn, between the terms of its longest bracket."""
    for sign, term in printers.signed(x for total in terms for x in printers.ordered_terms(total)):
        whole, sums = printers.picture(term, use_unicode), [x for x in sp.Mul.make_args(term) if x.is_Add]
        if sums and whole.width() > _COLUMNS - 10:
            longest = max(sums, key=sp.count_ops)
            first, *rest = _pictures([longest], use_unicode)
            outside = printers.picture(term / longest, use_unicode)
            brackets = ["(", outside, ")"] if (term / longest).is_Add else [outside]
            yield from [_beside([sign, *brackets, " [", first]), *rest[:-1], _beside([rest[-1], "]"])]
        else:
            yield _beside([sign, whole])


def drawing(
    formula: Formula, before: str = "", after: str = "", conditions: Boolean = sp.true, use_unicode: bool | None = None
) -> prettyForm:
    """Draw a formula in two dimensions, for `sp.pprint` and the shell."""

    def listed(word: str, items: Sequence[sp.Basic]) -> Iterator[prettyForm]:
        for k, x in enumerate(items, 1):
            yield _beside([word if k == 1 else "", printers.picture(x, use_unicode), ",  " if k < len(items) else ""])

    paragraphs = [
        [prettyForm(before), *_pictures(formula.terms, use_unicode), prettyForm(after)],
        listed("where ", [sp.Eq(name, value, evaluate=False) for name, value in formula.definitions]),
        listed("for ", each_condition(conditions)),
    ]
    rows = [_beside(row) for parts in paragraphs for row in lines.packed(parts, prettyForm.width, _COLUMNS)]
    return block("\n\n".join("\n".join(x.rstrip() for x in row.picture) for row in rows))


def block(text: str) -> prettyForm:
    """Set lines flush left, where SymPy would centre them."""
    rows = text.split("\n")
    return prettyForm("\n".join(row.ljust(max(map(len, rows))) for row in rows))
