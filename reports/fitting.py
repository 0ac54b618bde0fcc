"""Fit a table to a width, by wrapping its cells, splitting it or turning it. The type never shrinks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from reports.cells import Cell, Column
from reports.typesetting import LINE, Phrase

PADDING = 3  # points on either side of a column
_RULES = 26  # the height of a block's rules, and of the space before it
_ROW_SPACE = 3


@dataclass(frozen=True)
class Strip:
    """A column as it is set."""

    group: Cell | None
    headers: Sequence[Phrase]  # one for each line of the table's head
    cells: Sequence[Phrase]
    numeric: bool

    @cached_property
    def natural(self) -> float:
        """The width at which nothing wraps."""
        return max(4, *(x.width for x in (*self.headers, *self.cells)))

    @cached_property
    def least(self) -> float:
        """The width below which it would be hard to read."""

        def of(phrase: Phrase) -> float:
            is_math = any(x.math for x in phrase.cells)
            if phrase.width < 55:
                return phrase.width
            return max(min(phrase.widest_word, 150 if is_math else 70), min(3 * math.sqrt(phrase.width), 100))

        return max(4, *(min(x.widest_word, 100) for x in self.headers), *map(of, self.cells))


@dataclass(frozen=True)
class Block:
    """One tabular."""

    strips: Sequence[Strip]
    widths: Sequence[float]

    @cached_property
    def rooms(self) -> list[float]:
        """The width of each strip that wraps. The others have all the room that they need."""
        return [x if x < strip.natural else math.inf for strip, x in zip(self.strips, self.widths, strict=True)]

    def spans(self) -> Iterator[tuple[Cell | None, int, float]]:
        """Each group's title, its number of columns, and their width."""
        for group, members in groupby(zip(self.strips, self.widths, strict=True), lambda pair: pair[0].group):
            widths = [width for _, width in members]
            yield group, len(widths), sum(widths) + 2 * PADDING * (len(widths) - 1)

    @property
    def head(self) -> list[Sequence[Phrase]]:
        return list(zip(*(x.headers for x in self.strips), strict=True))

    def _lines(self, row: Sequence[Phrase]) -> float:
        return max(x.lines(room if room < math.inf else 1e6) for x, room in zip(row, self.rooms, strict=True))

    @cached_property
    def head_height(self) -> float:
        titles = [Phrase((group,)).lines(width) + 0.5 for group, _, width in self.spans() if group]
        return _RULES + LINE * (sum(map(self._lines, self.head)) + max(titles, default=0))

    @cached_property
    def row_heights(self) -> list[float]:
        lines = [self._lines(row) for row in zip(*(x.cells for x in self.strips), strict=True)]
        return [LINE * x + _ROW_SPACE * (max(lines) > 1) for x in lines]

    @property
    def is_tall(self) -> bool:
        return any(x > LINE for x in self.row_heights)

    @property
    def height(self) -> float:
        return self.head_height + sum(self.row_heights)


def _least_widths(strips: Sequence[Strip]) -> list[float]:
    """A group is also as wide as a short title."""
    widths: list[float] = []
    for group, members in groupby(strips, lambda x: x.group):
        own = [x.least for x in members]
        lack = min(Phrase((group,)).width, 70) - sum(own) - 2 * PADDING * (len(own) - 1) if group else 0
        widths += [x + max(lack, 0) / len(own) for x in own]
    return widths


def _spare(strips: Sequence[Strip], width: float) -> float:
    return width - sum(_least_widths(strips)) - 2 * PADDING * (len(strips) - 1)


def _block(strips: Sequence[Strip], width: float) -> Block:
    """What is spare goes first to the strips that need little more, and is then shared by the long ones."""
    widths, spare = _least_widths(strips), _spare(strips, width)
    if spare < 0:
        return Block(strips, [x * (1 + spare / sum(widths)) for x in widths])
    wanting = sorted((k for k, x in enumerate(strips) if x.natural > widths[k]), key=lambda k: strips[k].natural)
    for done, k in enumerate(wanting):
        share = spare * math.sqrt(strips[k].natural) / sum(math.sqrt(strips[j].natural) for j in wanting[done:])
        given = min(strips[k].natural, widths[k] + share)
        spare, widths[k] = spare - (given - widths[k]), given
    return Block(strips, widths)


def _split(strips: Sequence[Strip], keys: int, width: float) -> list[list[Strip]]:
    """Columns that would not fit go below, behind the key columns again. A group stays whole if it can."""
    front = list(strips[:keys])
    blocks = [front]
    for _, members in groupby(enumerate(strips[keys:]), lambda pair: pair[1].group or pair[0]):
        group = [strip for _, strip in members]
        for part in [group] if _spare(front + group, width) >= 0 else [[x] for x in group]:
            if len(blocks[-1]) > keys and _spare(blocks[-1] + part, width) < 0:
                blocks.append(front)
            blocks[-1] = blocks[-1] + part
    return blocks


def _turned(columns: Sequence[Column], keys: int) -> list[Strip]:
    """Each row becomes a column, under its keys."""

    def name(column: Column) -> Phrase:
        if (group := column.title) is None:
            return Phrase((column.header,))
        title = replace(group, text=f"{group.text}:", source=group.source and f"{group.source}:")
        return Phrase((title, column.header))

    top, rest = columns[:keys], columns[keys:]
    numeric = 2 * sum(x.numeric for x in rest) > len(rest)
    records = ([Phrase((x.cells[k],)) for x in columns] for k in range(len(top[0].cells)))
    names = list(map(name, columns))
    return [Strip(None, x[:keys], x[keys:], numeric and x is not names) for x in (names, *records)]


def _evenly(strips: Sequence[Strip], keys: int, width: float) -> list[list[Strip]]:
    """As few blocks as can be, of like widths, so that no column is left alone in the last."""
    fewest = _split(strips, keys, width)
    for share in (0.6, 0.7, 0.8, 0.9) if 1 < len(fewest) <= 4 and not any(x.group for x in strips) else ():
        if len(narrower := _split(strips, keys, share * width)) == len(fewest):
            return narrower
    return fewest


def fit(columns: Sequence[Column], keys: int, width: float) -> list[Block]:
    """One block if that fits. Else the table is split or turned, whichever takes less height."""
    strips = [Strip(x.title, [Phrase((x.header,))], [Phrase((c,)) for c in x.cells], x.numeric) for x in columns]
    split = _evenly(strips, keys, width)
    if len(split) == 1 and _spare(strips, width) >= 0:
        return [_block(strips, width)]
    layouts = [split] if all(_spare(x, width) >= 0 for x in split) else []
    if len(columns) > 1 and columns[0].cells:
        layouts.append(_evenly(_turned(columns, min(max(keys, 1), len(columns) - 1)), 1, width))
    layouts = layouts or [_split(strips, 0, width)]
    return min(([_block(x, width) for x in layout] for layout in layouts), key=lambda x: sum(b.height for b in x))


def pages(blocks: Sequence[Block], height: float) -> list[list[tuple[Block, range]]]:
    """A float cannot break, so a long table goes on in another. A short block is not cut."""
    found: list[list[tuple[Block, range]]] = [[]]
    used = 0.0
    for block in blocks:
        if found[-1] and used + min(block.height, height / 2) > height:
            found, used = [*found, []], 0
        first, used = 0, used + block.head_height
        for k, row in enumerate(block.row_heights):
            if used + row > height and k > first:
                found[-1].append((block, range(first, k)))
                found, first, used = [*found, []], k, block.head_height
            used += row
        found[-1].append((block, range(first, len(block.row_heights))))
    return found
