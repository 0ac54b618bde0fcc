"""Break a formula, its definitions and its conditions into lines: for a page, and for a terminal."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.printing.pretty.stringpict import prettyForm, stringPict

from theory.printing import printers
from theory.printing.formula import Definition, Formula, Group
from theory.printing.printers import Names

PAGE = 345  # points: the text of LaTeX's article class
_COLUMNS = 78

Piece = TypeVar("Piece")


def _packed(pieces: Iterable[Piece], width: Callable[[Piece], float], room: float) -> list[list[Piece]]:
    lines: list[list[Piece]] = []
    used = room
    for piece in pieces:
        if not lines or used + width(piece) > room:
            lines, used = [*lines, []], 0
        lines[-1].append(piece)
        used += width(piece)
    return lines


def _summands(group: Group, is_long: Callable[[sp.Expr], bool]) -> list[tuple[sp.Expr, list[sp.Expr]]]:
    """Factors, each with the terms of its bracket, or none. A line may break only between terms."""
    if len(group.terms) > 1 and group.factor != 1 and not any(map(is_long, group.terms)):
        return [(group.factor, list(group.terms))]
    found = []
    for term in (group.factor * term for term in group.terms):
        sums = [x for x in sp.Mul.make_args(term) if x.is_Add]
        if sums and is_long(term):
            longest = max(sums, key=lambda x: len(str(x)))
            rest = sp.Mul(*(x for x in sp.Mul.make_args(term) if x is not longest))
            found.append((rest, printers.positive_first(longest.as_ordered_terms())))
        else:
            found.append((term, []))
    return found


def _signed(term: sp.Expr, is_first: bool) -> tuple[str, sp.Expr]:
    if printers.is_negative(term) and term.is_Mul:
        return "- ", sp.Mul(*(x for x in (-term.args[0], *term.args[1:]) if x != 1), evaluate=False)
    if printers.is_negative(term):
        return "- ", -term
    return "" if is_first else "+ ", term


def _parts(formula: Formula, is_long: Callable[[sp.Expr], bool]) -> list[list[str | sp.Expr]]:
    """The runs between which a line may break, each of signs, brackets and expressions."""
    runs: list[list[str | sp.Expr]] = []
    for factor, terms in (x for group in formula.groups for x in _summands(group, is_long)):
        sign, size = _signed(factor, not runs)
        runs.append([sign, *(["(", size, ")"] if size.is_Add and (terms or sign == "- ") else [size])])
        if terms:
            runs[-1] = [sign] if size == 1 else runs[-1]
            for k, term in enumerate(terms):
                sign, size = _signed(term, k == 0)
                run = [sign, *(["(", size, ")"] if size.is_Add and sign == "- " else [size])]
                runs[-1:] = [[*runs[-1], "[", *run]] if k == 0 else [runs[-1], run]
            runs[-1].append("]")
    return runs or [[sp.S.Zero]]


def latex_terms(formula: Formula, names: Names | None = None, room: float = PAGE) -> list[str]:
    """LaTeX in pieces between which a line may break."""
    marks = {"[": r"\Bigl[", "]": r"\Bigr]"}
    runs = _parts(formula, lambda term: printers.width(printers.latex(term, names)) > room - 40)
    return [
        " ".join(marks.get(x, x.strip()) if isinstance(x, str) else printers.latex(x, names) for x in run if x != "")
        for run in runs
    ]


def _listed(word: str, items: Sequence[str]) -> list[str]:
    start = rf"\mathrm{{{word}}}\ "
    return [start * (k == 0) + x + r",\ " * (k + 1 < len(items)) for k, x in enumerate(items)]


def latex_definitions(
    definitions: Sequence[Definition], names: Names | None = None, positive: Sequence[sp.Expr] = ()
) -> list[str]:
    items = [
        f"{printers.latex(name)} = {printers.latex(value, names)}" + " > 0" * (name in positive)
        for name, value in definitions
    ]
    return _listed("where", items)


def each_condition(conditions: Boolean) -> list[Boolean]:
    every = conditions.args if isinstance(conditions, sp.And) else [conditions] * (conditions != sp.true)
    return sorted(every, key=lambda x: (len(str(x)), str(x)))


def _positive_names(formula: Formula, conditions: Sequence[Boolean]) -> list[sp.Expr]:
    """The ratios whose being positive says the same as the conditions, or none."""
    found = []
    for condition in conditions:
        for name, value in formula.definitions:
            top, bottom = sp.fraction(value) if name.is_Symbol else (sp.S.NegativeOne, sp.S.One)
            # Where the top is 0 the bottom must not be positive, or the condition would say less.
            if isinstance(condition, sp.StrictGreaterThan) and top.is_nonnegative and condition.rhs.is_nonnegative:
                found += [name] * (condition.lhs == top and sp.expand(top - condition.rhs - bottom) == 0)
    return found if len(found) == len(conditions) else []


def latex_lines(
    formula: Formula,
    before: str = "",
    after: str = "",
    conditions: Boolean = sp.true,
    names: Names | None = None,
    *,
    spell_out: bool = False,
) -> str:
    """One line, or an `aligned` block. Unless told to `spell_out`, "ρ = … > 0" may save the conditions' line."""

    def lines(pieces: Sequence[str], room: float = PAGE - 4) -> list[str]:
        return [" ".join(line) for line in _packed(pieces, printers.width, room)]

    first, *rest = latex_terms(formula, names)
    body = lines([f"{before} {first}".strip(), *rest, *[after] * bool(after)], PAGE - 14)
    every = each_condition(conditions)
    where = latex_definitions(formula.definitions, names)
    needs = _listed("for", [printers.latex(x, names) for x in every])
    notes = lines([*where[:-1], *(x + r",\quad" * bool(needs) for x in where[-1:]), *needs])
    if len(notes) > 1:
        positive = [] if spell_out else _positive_names(formula, every)
        notes = lines(latex_definitions(formula.definitions, names, positive)) + lines([] if positive else needs)
    if len(body) == 1 and printers.width(whole := r",\quad ".join(body + notes)) <= PAGE - 10:
        return whole
    return aligned([body[0], *(rf"\quad {{}}{line}" for line in body[1:]), *notes])


def latex_number(text: str) -> str:
    """Of a decimal, with or without "± error"."""

    def piece(part: str) -> str:
        mantissa, _, power = part.partition("e")
        return rf"{mantissa}\times10^{{{int(power)}}}" if power else mantissa.replace("inf", r"\infty")

    return r" \pm ".join(map(piece, text.split(" ± ")))


def aligned(lines: Sequence[str]) -> str:
    if len(lines) == 1:
        return lines[0]
    return "\\begin{aligned}\n" + " \\\\\n".join(f"&{line}" for line in lines) + "\n\\end{aligned}"


def _beside(parts: Iterable[str | stringPict]) -> prettyForm:
    return prettyForm(*stringPict.next("", *parts))


def drawing(
    formula: Formula,
    before: str = "",
    after: Sequence[str | sp.Expr] = (),
    conditions: Boolean = sp.true,
    use_unicode: bool | None = None,
) -> prettyForm:
    """In two dimensions, for `sp.pprint` and the shell."""

    def draw(run: Sequence[str | sp.Basic]) -> prettyForm:
        marks = {"[": " [", "+ ": " + ", "- ": " - "}
        return _beside(marks.get(x, x) if isinstance(x, str) else printers.picture(x, use_unicode) for x in run)

    def listed(word: str, items: Sequence[list[str | sp.Basic]]) -> list[list[str | sp.Basic]]:
        return [[f"{word} " * (k == 0), *x, ",  " * (k + 1 < len(items))] for k, x in enumerate(items)]

    first, *rest = _parts(formula, lambda term: printers.picture(term, use_unicode).width() > _COLUMNS - 10)
    paragraphs = [
        [[before, *first], *rest, *[list(after)] * bool(after)],
        listed("where", [[name, " = ", value] for name, value in formula.definitions]),
        listed("for", [[x] for x in each_condition(conditions)]),
    ]
    lines = [_beside(line) for runs in paragraphs for line in _packed(map(draw, runs), prettyForm.width, _COLUMNS)]
    return block("\n\n".join("\n".join(row.rstrip() for row in line.picture) for line in lines))


def block(text: str) -> prettyForm:
    """Lines flush left. SymPy would centre them."""
    rows = text.split("\n")
    return prettyForm("\n".join(row.ljust(max(map(len, rows))) for row in rows))
