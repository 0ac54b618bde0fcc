"""Tables that can be \\input as they are. They need booktabs, and no other package."""

import math
from collections.abc import Iterator
from itertools import groupby

import pandas as pd

from reports.cells import Cell, Column, columns
from reports.escaping import latex_label, latex_text
from theory.models import values
from theory.models.errors import BadInput

# What fits the article class in \footnotesize, in characters and in lines.
_WIDTH, _LINES = 80, 46
_SMALLER, _SPLIT = 84, 90  # wider tables get \scriptsize, and past that are split
_GAP = 1.5
_WRAP = 26  # a longer text gets a column that wraps


def _typeset(cell: Cell, wrapped: bool = False) -> str:
    if cell.math:
        return " ".join(rf"$\displaystyle {piece}$" if wrapped else f"${piece}$" for piece in cell.math)
    return latex_text(cell.text).replace("/", r"/\allowbreak{}") if wrapped else latex_text(cell.text)


def _length(cell: Cell, numeric: bool) -> float:
    if not cell.math:
        return len(cell.text)
    return len(cell.text) + 3 * cell.text.count("e") if numeric else len(cell.text) / 2  # typeset, it is shorter


def _width(column: Column) -> float:
    header = min(len(column.header.text), 4) if column.header.math else len(column.header.text)
    return max(header, 1, *(_length(cell, column.numeric) for cell in column.cells))


def _least_width(block: list[Column]) -> float:
    return sum(_GAP + (12 if _wraps(x) else _width(x)) for x in block)


def _blocks(every: list[Column], keys: int) -> Iterator[list[Column]]:
    """Columns that would not fit go below, behind the key columns again."""
    block = every[:keys]
    for _, members in groupby(enumerate(every[keys:]), lambda pair: pair[1].group or pair[0]):
        group = [column for _, column in members]
        if len(block) > keys and _least_width(block + group) > _SPLIT:
            yield block
            block = every[:keys]
        block = block + group
    yield block


def _wraps(column: Column) -> bool:
    return not column.numeric and _width(column) > _WRAP


def _room(block: list[Column]) -> list[float]:
    """Each column's width. Those that wrap share what is left, the long ones getting more."""
    left = _WIDTH - sum(_GAP + (0 if _wraps(x) else _width(x)) for x in block)
    total = sum(math.sqrt(_width(x)) for x in block if _wraps(x))
    return [max(8, left * math.sqrt(_width(x)) / total) if _wraps(x) else _width(x) for x in block]


def _tabular(block: list[Column], rows: range) -> list[str]:
    def line(cells: list[Cell]) -> str:
        parts = [
            rf"\raggedright {_typeset(x, True)}" if _wraps(k) else _typeset(x)
            for x, k in zip(cells, block, strict=True)
        ]
        return " & ".join(parts) + (r" \tabularnewline" if any(map(_wraps, block)) else r" \\")

    kinds = [
        f"p{{{room / _WIDTH:.3f}\\linewidth}}" if _wraps(x) else "r" if x.numeric else "l"
        for x, room in zip(block, _room(block), strict=True)
    ]
    lines, titles, rules, at = [rf"\begin{{tabular}}{{@{{}}{''.join(kinds)}@{{}}}}", r"\toprule"], [], [], 1
    for group, members in groupby(block, lambda x: x.group):
        span = len(list(members))
        titles.append(rf"\multicolumn{{{span}}}{{c}}{{{latex_text(group)}}}")
        rules += [rf"\cmidrule(lr){{{at}-{at + span - 1}}}"] if group else []
        at += span
    lines += [" & ".join(titles) + r" \\", " ".join(rules)] if rules else []
    lines += [line([x.header for x in block]), r"\midrule"]
    space = r" \addlinespace[3pt]" if any(map(_wraps, block)) else ""
    return [
        *lines,
        *(line([x.cells[k] for x in block]) + space for k in rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _pages(blocks: list[list[Column]]) -> Iterator[range]:
    """A float cannot break, so a long table goes on in another."""
    rooms, count = [_room(block) for block in blocks], len(blocks[0][0].cells)
    first, used = 0, 4.0 * len(blocks)
    for k in range(count):
        height = sum(
            max(
                1.3 + 1.15 * _length(x.cells[k], False) / room if _wraps(x) else 1
                for x, room in zip(block, widths, strict=True)
            )
            for block, widths in zip(blocks, rooms, strict=True)
        )
        if used + height > _LINES and k > first:
            yield range(first, k)
            first, used = k, 4.0 * len(blocks)
        used += height
    yield range(first, count)


def to_latex(frame: pd.DataFrame, caption: str | None = None, label: str | None = None) -> str:
    """A booktabs table. The caption, headers and strings are plain text; SymPy expressions are typeset.

    Parameters
    ----------
    frame : DataFrame
        A column whose name ends in "stderr" is shown as the error bar of the column before it.
    caption, label : str, optional

    Returns
    -------
    str

    Examples
    --------
    >>> r"0.500 \\pm 0.020" in to_latex(pd.DataFrame({"loss": [0.5], "stderr": [0.02]}))
    True
    """
    if caption is not None and not isinstance(caption, str):
        raise BadInput(f"caption must be text, got {values.shown(caption)}")
    every = columns(frame)
    blocks, lines = list(_blocks(every, min(frame.attrs.get("keys", 1), len(every)))), []
    for page, rows in enumerate(_pages(blocks)):
        lines += [r"\begin{table}[htbp]", r"\centering"]
        if page and (caption or label):
            lines += [r"\addtocounter{table}{-1}", r"\caption[]{(continued)}"]
        elif caption or label:
            lines.append(rf"\caption{{{latex_text(caption or '')}}}")
            lines += [rf"\label{{{latex_label(label)}}}"] if label else []
        size = "scriptsize" if max(map(_least_width, blocks)) > _SMALLER else "footnotesize"
        lines += [rf"\smallskip\{size}\setlength{{\tabcolsep}}{{3pt}}"]
        for k, block in enumerate(blocks):
            lines += [r"\par\medskip"] * bool(k) + _tabular(block, rows)
        lines.append(r"\end{table}")
    return "\n".join(lines) + "\n"
