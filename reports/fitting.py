"""Fit a table to a page: wrap its cells, split it into blocks of columns, and go on in further floats.

A row stays a row, and the type never shrinks. Cells are LaTeX for text mode here, and all sizes are in points.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from reports.cells import Cell, Column
from reports.escaping import latex_text
from theory.printing import lines

SIZE, LINE = 8, 10  # of the type, and from one line to the next
PADDING = 3  # on either side of a column
ROW_SPACE = 3  # between rows of several lines
_SCALE = 0.87  # of widths at 10 pt: Computer Modern is drawn wider at 8 pt
_RULES = 26  # the height of a block's rules, and of the space before it
_SHORT, _LONGEST_WORD = 55, 120  # a shorter cell never wraps, and a longer word may be chopped


def width(source: str) -> float:
    return _SCALE * lines.width(source, is_math=False)


def _math(pieces: Sequence[str]) -> str:
    """A sign that opens a further piece gets a space after it, like the one before it."""
    spaced = [pieces[0], *(re.sub(r"^([-+=<>]) ?", r"{\1}\\ ", x) for x in pieces[1:])]
    return " ".join(rf"$\displaystyle {x}$" if r"\frac" in x else f"${x}$" for x in spaced)


def _source(cell: Cell | None) -> str:
    return "" if cell is None else cell.source or (_math(cell.math) if cell.math else latex_text(cell.text))


def _chopped(word: str, room: float) -> str:
    """Split the formulas in a word. Its text may break after a slash, or else between any two letters."""
    has_slashes = all(width(x) <= room for x in word.split("/"))
    found = ""
    for atom in lines.atoms(word):
        if len(atom) > 2 and atom[0] == "$":
            atom = _math(lines.pieces(atom[1:-1].removeprefix(r"\displaystyle "), room / _SCALE))
        if found.endswith("/") if has_slashes else re.search(r"(?<!\\)[\w/}$]$", found[-2:]) and atom[0] != "{":
            found += r"\allowbreak{}"
        found += atom
    return found


def wrapped(source: str, room: float) -> str:
    """Rewrite a cell so that no part of it that TeX cannot break is wider than `room`."""
    return " ".join(word if width(word) <= room else _chopped(word, room) for word in lines.words(source))


def _height(source: str, room: float) -> float:
    """Estimate how many lines high a cell is. A fraction or a matrix makes its line higher."""
    words = lines.words(wrapped(source, room).replace(r"\allowbreak{}", " "))
    rows = map(" ".join, lines.packed(words, lambda word: width(f"{word} "), room + width(" ")))
    return max(1, sum((2.3 if r"\frac" in row else 1) * (1 + row.count("\\\\")) for row in rows))


@dataclass(frozen=True)
class Strip:
    """A strip is a column as it is set."""

    title: str  # of its group
    entries: list[str]  # its header, and then its cells
    numeric: bool

    @cached_property
    def natural(self) -> float:
        """At this width nothing wraps."""
        return max(4, *map(width, self.entries))

    @cached_property
    def least(self) -> float:
        """Below this width the column, or its group's title, would be hard to read."""
        words = [word for entry in (self.title, *self.entries) for word in lines.words(entry)]
        cells = [x if x < _SHORT else min(3 * math.sqrt(x), 100) for x in map(width, self.entries[1:])]
        return max([4, *(min(width(word), _LONGEST_WORD) for word in words), *cells])


@dataclass(frozen=True)
class Block:
    """A block is one tabular. A strip in it wraps if it has less than its natural width."""

    strips: Sequence[Strip]
    widths: Sequence[float]

    def spans(self) -> Iterator[tuple[str, int, float]]:
        """Yield each group's title, its number of columns, and their width."""
        for title, members in groupby(zip(self.strips, self.widths, strict=True), lambda pair: pair[0].title):
            widths = [room for _, room in members]
            yield title, len(widths), sum(widths) + 2 * PADDING * (len(widths) - 1)

    @cached_property
    def _lines(self) -> list[float]:
        return [max(map(_height, row, self.widths)) for row in zip(*(x.entries for x in self.strips), strict=True)]

    @cached_property
    def is_tall(self) -> bool:
        return any(count > 1 for count in self._lines[1:])

    @property
    def heights(self) -> list[float]:
        """The first height is that of the head and the rules, and the others are those of the rows."""
        titles = max(_height(title, room) + 0.5 if title else 0 for title, _, room in self.spans())
        head, *rows = (LINE * count + (ROW_SPACE if self.is_tall else 0) for count in self._lines)
        return [_RULES + LINE * titles + head, *rows]


def _spare(strips: Sequence[Strip], room: float) -> float:
    return room - sum(x.least for x in strips) - 2 * PADDING * (len(strips) - 1)


def _block(strips: Sequence[Strip], room: float) -> Block:
    """What is spare goes first to the strips that need little more, and is then shared by the long ones."""
    widths, spare = [x.least for x in strips], _spare(strips, room)
    wanting = sorted((k for k, x in enumerate(strips) if x.natural > x.least), key=lambda k: strips[k].natural)
    for done, k in enumerate(wanting):
        share = spare * math.sqrt(strips[k].natural) / sum(math.sqrt(strips[j].natural) for j in wanting[done:])
        widths[k] = min(strips[k].natural, widths[k] + share)
        spare -= widths[k] - strips[k].least
    return Block(strips, widths)


def fit(columns: Sequence[Column], keys: int, room: float) -> list[Block]:
    """Columns that would not fit go below, behind the first `keys` columns again. A group stays whole if it can."""
    strips = [Strip(_source(x.title), list(map(_source, [x.header, *x.cells])), x.numeric) for x in columns]
    while keys and any(_spare([*strips[:keys], x], room) < 0 for x in strips[keys:]):
        keys -= 1
    front = strips[:keys]
    blocks = [front]
    for _, members in groupby(strips[keys:], lambda x: x.title or id(x)):
        group = list(members)
        for part in [group] if _spare(front + group, room) >= 0 else [[x] for x in group]:
            if len(blocks[-1]) > keys and _spare(blocks[-1] + part, room) < 0:
                blocks.append(front)
            blocks[-1] = blocks[-1] + part
    return [_block(x, room) for x in blocks]


def pages(blocks: Sequence[Block], height: float) -> list[list[tuple[Block, list[int]]]]:
    """A float cannot break, so a long table goes on in another. Each holds some rows of some blocks."""
    parts = []
    for block in blocks:
        heights = block.heights
        for rows in lines.packed(range(1, len(heights)), heights.__getitem__, height - heights[0]) or [[]]:
            parts.append((block, rows, sum(heights[k] for k in (0, *rows))))
    return [[part[:2] for part in page] for page in lines.packed(parts, lambda part: part[2], height)]
