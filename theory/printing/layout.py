"""Break a formula, its definitions and its conditions into lines: for a page, and for a terminal."""

from collections.abc import Callable, Iterable, Sequence

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.printing.pretty.stringpict import prettyForm, stringPict

from theory.printing import lines, printers
from theory.printing.formula import Definition, Formula, Group
from theory.printing.printers import Names

PAGE = 345  # points: the text of LaTeX's article class
_ROOM = PAGE - 20  # beside the indent of a further line
_COLUMNS = 78

Run = list[str | sp.Basic]  # signs, brackets and expressions that stay on one line


def _signed(term: sp.Expr, is_first: bool) -> tuple[str, sp.Expr]:
    if printers.is_negative(term) and term.is_Mul:
        return "- ", sp.Mul(*(x for x in (-term.args[0], *term.args[1:]) if x != 1), evaluate=False)
    if printers.is_negative(term):
        return "- ", -term
    return "" if is_first else "+ ", term


def _runs(groups: Iterable[Group], is_long: Callable[[sp.Expr], bool]) -> list[Run]:
    """Split a sum into its terms. A long product is split in turn, between the terms of its longest bracket."""
    runs: list[Run] = []
    for group in groups:
        is_bracket = len(group.terms) > 1 and group.factor != 1
        for factor in [group.factor] if is_bracket else [group.factor * term for term in group.terms]:
            inside = group.terms if is_bracket else ()
            sums = [x for x in sp.Mul.make_args(factor) if x.is_Add]
            if sums and not is_bracket and is_long(factor):
                longest = max(sums, key=sp.count_ops)
                inside = tuple(printers.positive_first(longest.as_ordered_terms()))
                factor = sp.Mul(*(x for x in sp.Mul.make_args(factor) if x is not longest))
            sign, size = _signed(factor, not runs)
            run = [sign, "(", size, ")"] if size.is_Add and (inside or sign == "- ") else [sign, size]
            if inside:
                first, *rest = _runs([Group(sp.S.One, inside)], is_long)
                runs += [[*([sign] if size == 1 else run), "[", *first], *rest]
                runs[-1].append("]")
            else:
                runs.append(run)
    return runs or [[sp.S.Zero]]


def latex_terms(formula: Formula, names: Names | None = None) -> list[str]:
    """Return a formula's LaTeX, in pieces between which a line may break."""
    marks = {"[": r"\Bigl[", "]": r"\Bigr]"}
    runs = _runs(formula.groups, lambda term: lines.width(printers.latex(term, names)) > _ROOM - 20)
    return [
        " ".join(marks.get(x, x.strip()) if isinstance(x, str) else printers.latex(x, names) for x in run if x != "")
        for run in runs
    ]


def _listed(word: str, items: Sequence[str]) -> list[str]:
    first, *rest = [*(x + r",\ " for x in items[:-1]), *items[-1:]] or [""]
    return [rf"\mathrm{{{word}}}\ {first}", *rest] if items else []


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


def drawing(
    formula: Formula,
    before: str = "",
    after: Sequence[str | sp.Expr] = (),
    conditions: Boolean = sp.true,
    use_unicode: bool | None = None,
) -> prettyForm:
    """Draw a formula in two dimensions, for `sp.pprint` and the shell."""

    def draw(run: Run) -> prettyForm:
        marks = {"[": " [", "+ ": " + ", "- ": " - "}
        return _beside(marks.get(x, x) if isinstance(x, str) else printers.picture(x, use_unicode) for x in run)

    def listed(word: str, items: Sequence[Run]) -> list[Run]:
        return [["" if k else f"{word} ", *x, "" if k + 1 == len(items) else ",  "] for k, x in enumerate(items)]

    first, *rest = _runs(formula.groups, lambda term: draw([term]).width() > _COLUMNS - 10)
    paragraphs = [
        filter(None, [[before, *first], *rest, list(after)]),
        listed("where", [[name, " = ", value] for name, value in formula.definitions]),
        listed("for", [[x] for x in each_condition(conditions)]),
    ]
    rows = [_beside(row) for runs in paragraphs for row in lines.packed(map(draw, runs), prettyForm.width, _COLUMNS)]
    return block("\n\n".join("\n".join(x.rstrip() for x in row.picture) for row in rows))


def block(text: str) -> prettyForm:
    """Set lines flush left, where SymPy would centre them."""
    rows = text.split("\n")
    return prettyForm("\n".join(row.ljust(max(map(len, rows))) for row in rows))
