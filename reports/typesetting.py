"""One cell as LaTeX: how wide it is, and how it breaks into lines. Widths are in points, and err on the wide side.

They are those of Computer Modern, which is wider than Times.
"""

import re
from dataclasses import dataclass
from functools import cache

from reports.cells import Cell
from reports.escaping import latex_text
from theory.printing import printers

SIZE, LINE = 8, 10  # of the type, and from one line to the next
_EM = 8.5  # Computer Modern is drawn wider at 8 pt
_LETTERS = {
    letter: width
    for letters, width in {
        "il.,:;'!|[]’‘": 0.28,
        " fjI-": 0.37,
        "rst()": 0.4,
        "acegoz0123456789/*$_–": 0.5,
        "bdhknpquvxyS": 0.56,
        "M": 0.92,
        "W—…∑": 1.2,
    }.items()
    for letter in letters
}
_ARRAY = re.compile(r"\\begin\{(matrix|array|cases)\}(?:(?<=array\})\{\w*\})?((?:(?!\\begin).)*?)\\end\{\1\}", re.S)
_AS_WIDE = {  # what the estimate for formulas lacks, by something as wide that it has
    r"\\(times|pm|mp|le|ge|ne|in|wedge|vee|approx|sim|simeq)(?![a-z])": "=",
    r"\\cdot(?![a-z])": "w",
    r"\\(sum|prod|int|infty)(?![a-z])": "MM",
    r"\\(log|exp|max|min|lim|a?(?:sin|cos|tan|cot)h?)(?![a-z])": r"\1x",
    r"\\(Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Phi|Psi|Omega)(?![a-z])": "M",
    r"\\(mathit|mbox|text|operatorname|hat|allowbreak|stackrel\{.\})(?![a-z])": "",
    r",": ",,",  # and the space after it
}
_LETTER = re.compile(".[\u0300-\u036f]*")  # with its accents
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|.", re.S)


def text_width(text: str) -> float:
    usual = (_LETTERS.get(x, 0.84 if x.isascii() or "U+" not in latex_text(x) else 5.2) for x in text)
    return _EM * sum(usual)


@cache
def math_width(source: str) -> float:
    arrays = 0.0
    while found := _ARRAY.search(source):
        rows = [[math_width(x) + 10 for x in row.split("&")] for row in found[2].split(r"\\")]
        arrays += 8 + sum(max(row[k] for row in rows if k < len(row)) for k in range(max(map(len, rows))))
        source = source.replace(found[0], "", 1)
    for pattern, stand_in in _AS_WIDE.items():
        source = re.sub(pattern, stand_in, source)
    is_number = not re.search("[A-Za-z]", source)
    return arrays + (printers.width(source.replace(".", "")) + 2.8 * source.count(".")) * _EM / 10 * (
        1.02 if is_number else 1.1
    )


def math_lines(source: str) -> float:
    """About how many lines high."""
    tall = 1 + 1.3 * (r"\frac" in source)
    return tall * (1 + source.count("\\\\"))


def segments(source: str) -> list[str]:
    """The parts that TeX will not break: it breaks only at signs outside all groups."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(source):
        depth += (token in ("{", r"\left", r"\begin")) - (token in ("}", r"\right", r"\end"))
        is_sign = token in ("+", "-", "=", "<", ">", r"\pm") and re.search(r"[\w)}\]]\s*$", parts[-1])
        parts[-1] += token
        if not depth and (is_sign or token == r"\allowbreak"):
            parts.append("")
    return parts


def _argument(source: str, start: int) -> tuple[str, int]:
    """The group that opens at `start`, and where the rest begins."""
    depth = 0
    for token in _TOKEN.finditer(source, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return source[start + 1 : token.start()], token.end()
    return source[start + 1 :], len(source)


def _on_one_line(source: str) -> str:
    """With slashes, powers and plain brackets for fractions, roots and tall brackets, none of which can break."""
    while found := re.search(r"\\(frac|sqrt|log|exp|(?:sin|cos|tan)h?)(?=\{)", source):
        first, end = _argument(source, found.end())
        if found[1] == "frac":
            second, end = _argument(source, end)
            first = rf"(({first})/\allowbreak ({second}))"
        else:
            first = rf"(({first})^{{1/2}})" if found[1] == "sqrt" else f"{found[0]} {first}"
        source = source[: found.start()] + first + source[end:]
    return re.sub(r"\\(left|right)(?![a-z])\.?", "", source)


@dataclass(frozen=True)
class Word:
    source: str
    width: float
    lines: float = 1
    gap: str = " "  # what stands before it


def _chopped(word: str, room: float) -> list[Word]:
    parts = [x for x in re.split("(?<=/)", word) if x]
    if (width := text_width(word)) <= room:
        return [Word(latex_text(word), width)]
    parts = [x for part in parts for x in ([part] if text_width(part) <= room else _LETTER.findall(part))]
    return [Word(latex_text(x), text_width(x), gap=r"\allowbreak{}" if k else " ") for k, x in enumerate(parts)]


def _fits(formula: str, room: float) -> bool:
    return math_width(formula) <= room or max(map(math_width, segments(formula))) <= room


def _source_words(source: str) -> list[Word]:
    """A user's macros count as wide as their names."""
    parts, depth, is_math = [""], 0, False
    for token in _TOKEN.findall(source):
        depth, is_math = depth + (token == "{") - (token == "}"), is_math != (token == "$")
        if token == " " and not depth and not is_math:
            parts.append("")
        else:
            parts[-1] += token

    def width(part: str) -> float:
        runs = re.split(r"(?<!\\)\$", part)
        prose = re.sub(r"\\text[a-z]{2}\{|\\emph|[{}\\]", "", "".join(runs[::2]))
        boldness = 1.2 if "bf" in part else 1
        return boldness * text_width(prose) + sum(map(math_width, runs[1::2]))

    return [Word(x, width(x), math_lines(x) if r"\displaystyle" in x else 1) for x in parts if x]


def words(cell: Cell, room: float) -> list[Word]:
    """In a form of which no unbreakable part is wider than `room`. With infinite room, for one line."""
    if cell.source and cell.source == cell.text:  # the user's own LaTeX, which is never changed
        return _source_words(cell.source)
    for form in (str, _on_one_line) if cell.source else ():
        found = _source_words(form(cell.source))
        if all(x.width <= room or ("$" in x.source and _fits(x.source, room)) for x in found):
            return found
    style = r"\displaystyle " * (room < float("inf"))
    for form in (str, _on_one_line) if cell.math else ():
        pieces = [x if math_width(x) <= room else form(x) for x in cell.math]
        if all(_fits(x, room) for x in pieces):
            pieces[1:] = ["{}" * x.startswith(("+", "-")) + x for x in pieces[1:]]  # a sign keeps its spaces
            return [
                Word(f"${style}{x}$", math_width(x), math_lines(x if style else x.replace("frac", ""))) for x in pieces
            ]
    return [part for word in cell.text.split() for part in _chopped(word, room)]


@dataclass(frozen=True)
class Phrase:
    """Cells that are set one after the other, in one place."""

    cells: tuple[Cell, ...]

    def words(self, room: float = float("inf")) -> list[Word]:
        return [word for cell in self.cells for word in words(cell, room)]

    def source(self, room: float = float("inf")) -> str:
        return "".join(word.gap + word.source for word in self.words(room)).lstrip()

    @property
    def width(self) -> float:
        """On one line."""
        return max(0, sum(word.width + _EM / 2 for word in self.words()) - _EM / 2)

    @property
    def widest_word(self) -> float:
        return max((word.width for word in self.words()), default=0)

    def lines(self, room: float) -> float:
        heights, used = [1.0], 0.0
        for word in self.words(room):
            if used and used + word.width > room:
                heights, used = [*heights, 1], 0
            heights[-1] = max(heights[-1], word.lines * -(-word.width // room))
            used += word.width + _EM / 3 * (word.gap == " ")
        return sum(heights)
