"""Cut LaTeX into tokens, and leave out what only sets the type."""

import re
import unicodedata
from dataclasses import dataclass

from theory.inputs.reader import arithmetic, vocabulary
from theory.inputs.tokens import SAME_AS, check_glyphs, plain_name
from theory.models import values
from theory.models.errors import BadInput

CLOSING = {"(": ")", "[": "]", "{": "}", "\\{": "\\}", "left|": "right|", "left‖": "right‖", "⟨": "⟩"}
CLOSING |= {"matrix": "end of matrix"}
NAMES = ("name", "symbol", "word")  # the kinds of token that are names

_SAME_AS = {key: x for key, x in SAME_AS.items() if key not in "|[]"} | {"∑": "sum", "∥": "‖", "√": "sqrt"}
_SAME_AS |= {"{+}": "+", "{-}": "-", "{=}": "=="}
_ENVIRONMENTS = "equation|align|aligned|split|gather|gathered|multline|multlined|eqnarray|flalign|displaymath|math"
_ENVIRONMENTS += "|alignat|alignedat"
_TOKEN = re.compile(
    r"""(?P<gap>\\\\\*?(?:\[[-\d.\s]+[a-z]{2}\])?|\$|\\[][()]
        |\\(?:q?quad|hfill|eqno)(?![A-Za-z])|\\hspace\*?\{[^{}]*\}|\\(?:begin|end)\s*\{(?:"""
    + _ENVIRONMENTS
    + r""")\*?\}(?:\{\d\})?)
    |(?P<matrix>\\begin\s*\{[bp]?(?:small)?matrix\}|\\begin\s*\{array\}\s*\{[lcr|\s]*\})|(?P<closed>\\end\s*\{(?:[bp]?(?:small)?matrix|array)\})
    |(?P<space>[\s\u200b\ufeff~&]+|\\[\s,;:!>]|(?<![0-9])%[^\n]*\n|(?<![0-9])%\s*$
        |(?<=[-+=&])\{\}|\{\}(?=\s*[-+=&])
        |\\(?:label|tag\*?|[hv]?phantom|color|textcolor)\s*\{(?:[^{}]|\{[^{}]*\})*\}
        |\\(?:nonumber|notag|displaystyle|textstyle|thinspace|enspace|allowbreak|boxed|limits|nolimits|ensuremath|xspace|middle|mathstrut|relax|qedhere)(?![A-Za-z])
        |\\(?:left|right|[bB]igg?[lr]?)\s*\.)
    |(?P<size>\\(?:left|right|[bB]igg?[lr]?)(?![A-Za-z]))
    |(?P<order>\\(?:mathcal|mathscr|mathrm|cal)(?:\s*\{\s*O\s*\}|\s+O)|\{\\cal\s+O\}|𝒪)
    |(?P<word>\\mathop\s*\{\s*\\(?:mathrm\s*\{(?P<named>[A-Za-z]+)\}|rm\s+(?P<old>[A-Za-z]+))\s*\}
        |\\(?P<font>text|textrm|textit|mbox|mathrm|mathit|operatorname\*?|begin|end)\s*\{(?P<set>[^{}]*)\}
        |\\(?:rm|mathrm)\s+(?P<roman>[A-Za-z]+)|(?<![A-Za-z_^])(?P<logic>and|or)(?![A-Za-z]))
    |(?P<macro>\\(?:[A-Za-z]+|.))
    |(?P<raised>[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+|⁻?ᵀ)|(?P<lowered>[₀-₉]+)
    |(?P<unclear>(?<![\^_0-9])(?:[0-9]*\.)?[0-9]+[eE][-+−]?[0-9]+|[0-9]+(?:\{,\}[0-9]+|,0[0-9]{2}))
    |(?P<number>[0-9]+(?:\.[0-9]+)?|\.[0-9]+)
    |(?P<name>[A-Za-zΑ-Ωα-ωϑϕϵµ\U0001d434-\U0001d467\U0001d6e2-\U0001d71b])
    |(?P<operator>[<>!=:]=|=:|\{[-+=]\}|.)""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Token:
    # "name" is a letter, "symbol" is from \mathit, "word" from \mathrm and "text" from \text. A "macro" is not read.
    kind: str  # or "number", "unclear" as 1e-3 is, "function", "statistic", "order", "operator", "end"
    text: str
    start: int
    end: int
    apart: bool = False  # a line break or a wide space comes before it

    @property
    def sign(self) -> str:
        """The operator or bracket, or nothing."""
        return self.text if self.kind == "operator" else ""


def _word(match: re.Match[str]) -> tuple[str, str]:
    word = next(filter(None, match.group("set", "named", "old", "roman", "logic")), "").strip()
    font = match["font"] or "mathrm"
    if font in ("begin", "end"):
        raise BadInput(f"the environment {values.shown(word)} is not read; give a single formula")
    if word in ("and", "or"):
        return "operator", word
    if word.lower() in arithmetic.FUNCTIONS:
        return "function", word.lower()
    if word in (*arithmetic.MATRIX_FUNCTIONS, "diag"):
        return _macro(word)
    if re.fullmatch("[A-Za-z][A-Za-z0-9]*", word) and font in ("mathrm", "mathit", "operatorname"):
        return ("symbol" if font == "mathit" else "word"), word
    return ("operator", word) if word in (".", ",") else ("text", word)


def _macro(name: str) -> tuple[str, str]:
    if name in vocabulary.LETTERS:
        return "name", name
    if name in vocabulary.OPERATORS:
        return "operator", vocabulary.OPERATORS[name]
    return ("function" if name in vocabulary.FUNCTIONS else "macro"), name


def _pieces(match: re.Match[str]) -> list[tuple[str, str]]:
    kind, text = str(match.lastgroup), match[0]
    if kind in ("raised", "lowered"):  # ⁻¹ is ^{-1}
        script = unicodedata.normalize("NFKC", text).replace("T", r"\top")
        typed = ("^{" if kind == "raised" else "_{") + script + "}"
        return [piece for part in _TOKEN.finditer(typed) for piece in _pieces(part)]
    if kind == "word":
        return [_word(match)]
    if kind == "macro":
        return [_macro(text[1:])]
    if text == "%":
        raise BadInput(f"% at character {match.start() + 1} may be a percentage or start a comment; remove it")
    return [(kind, plain_name(text) if kind == "name" else _SAME_AS.get(text, text))]


def tokens(text: str) -> list[Token]:
    check_glyphs(text)
    found, apart, side, matrices = [], False, "", 0
    for match in _TOKEN.finditer(text):
        kind, word = match.lastgroup, match[0]
        if kind in ("matrix", "closed"):
            matrices += 1 if kind == "matrix" else -1
            found.append(Token("operator", "matrix" if kind == "matrix" else "end of matrix", *match.span(), apart))
        elif matrices > 0 and (word.startswith("\\\\") or (kind == "space" and "&" in word)):
            found.append(Token("operator", "&" if kind == "space" else "row", *match.span()))
        elif kind == "gap":
            apart = True
        elif kind == "size":  # only a bar needs to be told its side
            side = "left" if word.endswith(("left", "l")) else "right" if word.endswith(("right", "r")) else ""
        elif kind != "space":
            for sort, piece in _pieces(match):
                found.append(Token(sort, side + piece if piece in ("|", "‖") else piece, *match.span(), apart))
                apart, side = False, ""
    return found


def closing(found: list[Token], opening: int) -> int:
    """Return where the bracket at `opening` closes, or the last place if it does not."""
    depth = 0
    for at in range(opening, len(found)):
        depth += (found[at].sign in CLOSING) - (found[at].sign in CLOSING.values())
        if depth <= 0:
            return at
    return len(found) - 1


def argument(found: list[Token], at: int, bracket: str = "{") -> tuple[list[Token], int]:
    """Return what this kind of bracket holds at a place, or else the token there, and where that ends."""
    if found[at].sign != bracket:
        return [found[at]], at + 1
    end = closing(found, at)
    return found[at + 1 : end], end + 1


def outermost(found: list[Token]) -> list[int]:
    """List the places that are inside no bracket. A bracket counts by its opening."""
    places, at = [], 0
    while at < len(found):
        places.append(at)
        at = closing(found, at) + 1
    return places


def excerpt(text: str, start: int, end: int) -> str:
    """Return a short, printable part of the text, for messages."""
    part = "".join(x if x.isprintable() else "?" for x in " ".join(text[start:end].split()))
    return part if len(part) <= 60 else f"{part[:35]}…{part[-20:]}"
