"""Fit a table to a page: wrap its cells, and split it into blocks of columns and of rows.

A row stays a row, and the type never shrinks. All sizes are in points.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from reports.cells import Cell, Column
from reports.markup import latex, width
from theory.printing import lines

_LINE, _PADDING = 10, 6  # from one line to the next, and between two columns
TYPE = r"\fontsize{8}{10}\selectfont\setlength{\tabcolsep}{3pt}"  # \footnotesize would grow with the document's type
_RULES = 32  # the height of a block's rules, and of the space before it
_WIDEST = 110  # no column insists on more: a longer word or formula is broken
_RAGGED = 1.3  # a wrapped cell takes this many lines for each that it would fill


class Piece(NamedTuple):
    """This is some LaTeX, with an estimate of its height."""

    source: str
    height: float


@dataclass(frozen=True)
class _Strip:
    """A strip is a column, with the least width at which it can be read and the width at which nothing wraps."""

    column: Column
    least: float
    natural: float


def _strip(column: Column) -> _Strip:
    title, *sources = (latex(x.parts) for x in (column.title, column.header, *column.cells))
    natural, words = max(map(width, sources)), lines.words(" ".join([title, *sources]))
    least = min(_WIDEST, max([3 * math.sqrt(natural), *map(width, words)]))
    return _Strip(column, least, max(least, natural))


def _needed(strip: _Strip) -> float:
    return strip.least + _PADDING


def key_count(columns: Sequence[Column]) -> int:
    """Count the fewest leading columns that tell the rows apart."""
    rows = list(zip(*([cell.text for cell in x.cells] for x in columns), strict=True))
    return next((k for k in range(1, len(columns)) if len({row[:k] for row in rows}) == len(rows)), 1)


def _blocks(columns: Sequence[Column], room: float) -> list[list[_Strip]]:
    """Columns that would not fit go below, behind the leading ones again."""
    strips = list(map(_strip, columns))
    front, kept_free = strips[: key_count(columns)], max(room / 3, *map(_needed, strips))
    while (left := room - sum(map(_needed, front))) < kept_free:
        front.pop()
    return [front + block for block in lines.packed(strips[len(front) :], _needed, left)] or [front]


def _widths(strips: Sequence[_Strip], room: float) -> list[float]:
    """If the strips are too wide, each gives up the same share of what it can spare."""
    slack = sum(x.natural - x.least for x in strips)
    share = max(0, sum(map(_needed, strips)) + slack - room) / (slack or 1)
    return [x.natural - share * (x.natural - x.least) for x in strips]


def _cell(cell: Cell, room: float) -> Piece:
    """A cell that is too wide becomes a paragraph. A fraction or a matrix makes its line higher."""
    source, count = latex(cell.parts), 1
    if (natural := width(source)) > room:
        source = rf"\parbox[t]{{{room:.1f}pt}}{{\raggedright {latex(cell.parts, room)}\strut}}"
        count = math.ceil(_RAGGED * natural / room)
    return Piece(source, _LINE * (count + 1.3 * min(count, source.count(r"\frac")) + source.count(r"\\")))


def _row(cells: Sequence[Piece]) -> Piece:
    source, height = " & ".join(x.source for x in cells) + r" \\", max(x.height for x in cells)
    return Piece(rf"{source} \addlinespace[3pt]", height + 3) if height > _LINE else Piece(source, height)


def _titles(columns: Sequence[Column], widths: Sequence[float]) -> Iterator[Piece]:
    """Yield the row of the groups' titles, and the rules under it, if there are any groups."""
    titles, rules = [], []
    for title, members in groupby(range(len(columns)), lambda k: columns[k].title):
        span = list(members)
        source, height = _cell(title, sum(widths[k] + _PADDING for k in span) - _PADDING)
        titles.append(Piece(rf"\multicolumn{{{len(span)}}}{{c}}{{{source}}}", height))
        if source:
            rules.append(rf"\cmidrule(lr){{{span[0] + 1}-{span[-1] + 1}}}")
    if rules:
        yield from (_row(titles), Piece(" ".join(rules), 0))


def tabulars(columns: Sequence[Column], room: float, height: float) -> Iterator[Piece]:
    """Set a table as one or more tabulars, none wider than `room` or higher than `height`."""
    for strips in _blocks(columns, room):
        own, widths = [x.column for x in strips], _widths(strips, room)
        header, *rows = (
            _row(list(map(_cell, cells, widths))) for cells in zip(*([x.header, *x.cells] for x in own), strict=True)
        )
        opening = rf"\begin{{tabular}}{{{''.join('r' if x.numeric else 'l' for x in own)}}} \toprule"
        head = [Piece(opening, _RULES), *_titles(own, widths), header, Piece(r"\midrule", 0)]
        for body in lines.packed(rows, lambda x: x.height, height - sum(x.height for x in head)) or [[]]:
            sources, heights = zip(*head, *body, strict=True)
            yield Piece("\n".join([*sources, r"\bottomrule", r"\end{tabular}"]), sum(heights))
