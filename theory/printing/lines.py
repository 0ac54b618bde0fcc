"""This module says how wide LaTeX is, and where it may break.

Formulas on a page and cells in a table both rest on this.

Widths are in points, of Computer Modern at 10 pt, which is wider than Times. TeX breaks no line inside a fraction, a
root, a matrix or tall brackets. So one that is too wide is rewritten in a form that can break.
"""

import re
import textwrap
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TypeVar

Piece = TypeVar("Piece")

_TOKEN = re.compile(
    r"\\(?:left|right|Big[lr])(?![a-z])\s*(?:\\[A-Za-z]+|\\?.)|\\begin\{array\}\{\w*\}"
    r"|\\(?:begin|end)\{\w+\}|\\[A-Za-z]+|\\?.",
    re.DOTALL,
)
_OPENING = re.compile(r"\{|\\left(?![a-z])|\\begin\{")
_CLOSING = re.compile(r"\}|\\right(?![a-z])|\\end\{")
_ARGUMENTS = {r"\frac": 2, r"\sqrt": 1, r"\mbox": 1, r"\text": 1, "^": 1, "_": 1}
_SIGN = r"[-+=<>]|\\(pm|mp|cdot|times|[lgn]eq?|to|in|wedge|vee|approx|sim|simeq|lesssim|gtrsim)"
_DIGITS = 20  # of a long number, between which it may break

# The first pattern that matches a token gives its width. Any other macro counts as wide as its name.
_IN_TEXT = {
    r"[{}$]|\\(math[a-z]+|text[bistr][a-z]|operatorname|emph|hat|bar|tilde|displaystyle|allowbreak|fontencoding"
    r"|selectfont|ensuremath|[cdHkruv'`^~=.\"])|\\(begin|end).*": 0,
    r"\\,": 2,
    r"[il.,:;'!|\[\]`]|\\i": 2.8,
    r"\\? |[-fjI]": 3.5,
    r"[rst()]": 3.95,
    r"[acegoz0-9/*]|\\[{}$_|]": 5,
    r"[bdhknpquvxyS]": 5.6,
    r"[MW]|\\quad": 10.3,
    r"\\?.|\\(text[a-z]+|[A-Z][a-z]+|infty|omega)": 8.4,
    r"\\(left|right|Big[lr])\W.*": 7,
    r"\\(alpha|beta|gamma|delta|(var)?(epsilon|rho|phi|theta)|z?eta|kappa|lambda|[mn]u|[xp]i|sigma|tau|chi|psi)": 6,
}
_IN_MATH = {r"\s": 0, _SIGN: 13, r"[,;ijlcerst]": 4.6, r"[fI]": 5.6, r"\\(sum|prod|int)": 16} | _IN_TEXT


def atoms(source: str, brackets: bool = False) -> list[str]:
    """Split LaTeX into tokens, groups, and commands with their arguments. With `brackets`, ( ) make a group too."""
    found: list[str] = []
    depth, open_brackets, wanted, is_math = 0, 0, 0, False
    for token in _TOKEN.findall(source):
        if depth <= 0 and open_brackets <= 0 and not wanted:
            found.append("")
            wanted = _ARGUMENTS.get(token, 0)
        elif depth == 0 and wanted and token != " ":
            wanted -= 1
        found[-1] += token
        if token == "$":
            is_math = not is_math
            depth += 1 if is_math else -1
        depth += bool(_OPENING.match(token)) - bool(_CLOSING.match(token))
        if brackets and depth == 0:
            open_brackets += (token == "(") - (token == ")")
    return found


def _parts(atom: str) -> tuple[str, str, str]:
    """Return an atom's first token, what it encloses, and its last token. A command ends with its arguments."""
    first, *rest = _TOKEN.findall(atom)
    last = rest.pop() if rest and first not in _ARGUMENTS else ""
    return first, "".join(rest), last


@lru_cache(maxsize=2**14)
def _atom_width(atom: str, is_math: bool) -> float:
    first, inside, last = _parts(atom)
    if first == atom:
        known = (points for token, points in (_IN_MATH if is_math else _IN_TEXT).items() if re.fullmatch(token, atom))
        return next(known, 5 * len(atom))
    if first == r"\frac":
        return 2.4 + max(map(width, atoms(inside)))
    if first in ("^", "_"):  # small type, with no space round its signs
        return 0.5 + 0.8 * width(re.sub("[-+]", "A", inside))
    if first in _ARGUMENTS:
        return 10 + width(inside) if first == r"\sqrt" else width(inside, is_math=False)
    if first.startswith(r"\begin"):
        rows = [_cut(row, "&") for row in _cut(inside, r"\\\\")]
        return sum(10 + max(width(row[k]) for row in rows if k < len(row)) for k in range(max(map(len, rows))))
    return width(first) + width(inside, is_math or first == "$") + width(last)


def _cut(source: str, separator: str) -> list[str]:
    """Split LaTeX at a token, outside all groups."""
    return "".join("\0" if re.fullmatch(separator, x) else x for x in atoms(source)).split("\0")


def width(source: str, is_math: bool = True) -> float:
    """Estimate how many points wide some LaTeX is, as a displayed formula or as text."""
    return sum(_atom_width(atom, is_math) for atom in atoms(source))


def words(source: str) -> list[str]:
    return list(filter(None, _cut(source, " ")))


def terms(source: str, brackets: bool = True) -> list[str]:
    """Split a formula before each sign between two operands, and after each spaced comma."""
    found = [""]
    for atom in atoms(source, brackets):
        is_sign = re.fullmatch(_SIGN, atom) and re.search(r"[\w)}\]|]\s*$", found[-1][-30:])
        if is_sign or found[-1].endswith((r",\ ", r";\ ")):
            found.append("")
        found[-1] += atom
    return found


def _opened(atom: str) -> str:
    """Rewrite an atom so that it can break, or return it as it is."""
    first, inside, last = _parts(atom)
    if first == r"\frac" and len(sides := atoms(inside)) == 2:
        top, bottom = (side[1:-1] for side in sides)
        return rf"\Bigl( {bottom} \Bigr)^{{-1}}" if top == "1" else rf"\frac{{1}}{{{bottom}}} \Bigl[ {top} \Bigr]"
    if first == r"\sqrt" and inside.startswith("{"):
        return rf"\Bigl({inside[1:-1]}\Bigr)^{{1/2}}"
    if first.startswith(r"\begin"):  # commas between the entries, and semicolons between the rows
        rows = r";\ ".join(r",\ ".join(_cut(row, "&")) for row in _cut(inside, r"\\\\"))
        return rf"\Bigl\{{{rows}\Bigr\}}" if "cases" in first else rows
    if first.startswith(r"\left") and last:
        return first.replace("left", "Bigl") + inside + last.replace("right", "Bigr")
    if first == "(" and last == ")":
        return rf"\Bigl({inside}\Bigr)"
    return inside if first == "{" and inside.startswith((r"\left", "(")) else atom


def pieces(source: str, room: float) -> list[str]:
    """Split a formula into pieces that are no wider than `room`, and between which a line may break."""
    if width(source) <= room:
        return [source]
    parts = terms(source)
    if len(parts) == 1:
        every = atoms(source, brackets=True)
        widest = max(every, key=width)
        if width(widest) > room / 2 and _opened(widest) != widest:
            return pieces("".join(_opened(x) if x == widest else x for x in every), room)
        parts = words(source)
    if len(parts) == 1:
        return textwrap.wrap(source, _DIGITS) if re.fullmatch(r"[-\d.]+", source) else [source]
    return [piece for part in parts for piece in pieces(part, room)]


def packed(items: Iterable[Piece], size: Callable[[Piece], float], room: float) -> list[list[Piece]]:
    """Put items in order on as few lines as they fit on."""
    found: list[list[Piece]] = []
    used = 0.0
    for item in items:
        if not found or used + size(item) > room:
            found.append([])
            used = 0
        found[-1].append(item)
        used += size(item)
    return found
