"""Cut a plain formula, typed or pasted, into tokens."""

import re
import unicodedata
from typing import NamedTuple

from theory.models.errors import BadInput

SAME_AS = {"**": "^", "≤": "<=", "≥": ">=", "≠": "!=", "=": "==", "&": "and", "|": "or", "[": "(", "]": ")"}
SAME_AS |= dict.fromkeys("−–‐‑", "-") | dict.fromkeys("×·⋅∗@", "*") | dict.fromkeys("÷⁄∕", "/")
SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-")
_TOKEN = re.compile(
    r"""(?P<space>[\s\u200b\ufeff]+)
    |(?P<transpose>⁻?ᵀ|\^?⊤|['′]|\.T(?![A-Za-z0-9_]))
    |(?P<superscript>[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+)
    |(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)
    |(?P<name>[A-Za-zΑ-Ωα-ωϑϕϵµ\U0001d400-\U0001d7cb][A-Za-z0-9_Α-Ωα-ωϑϕϵ₀-₉]*)
    |(?P<operator>\*\*|\|\||(?<=[|‖∥0-9⁰¹²³⁴-⁹])_|[<>!=]=|[-+*/^()<>√,‖∥⟨⟩"""
    + re.escape("".join(key for key in SAME_AS if len(key) == 1))
    + "])",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str  # "number", "name", "operator", "transpose" or "end"
    text: str
    place: int  # counted from 1


def plain_name(name: str) -> str:
    """σ₀ is sigma_0, so that both spellings are one symbol."""

    def spelt(letter: re.Match[str]) -> str:
        words = unicodedata.name(letter[0], letter[0]).lower().replace("lamda", "lambda").split()
        return words[-1].title() if "capital" in words else words[-1]

    name = unicodedata.normalize("NFKC", re.sub("_?([₀-₉]+)", r"_\1", name))
    return re.sub("[Α-Ωα-ω]", spelt, name)


def tokens(text: str) -> list[Token]:
    found, at = [], 0
    while at < len(text):
        match = _TOKEN.match(text, at)
        if match is None:
            raise BadInput(f"unexpected {text[at]!r} at character {at + 1}")
        kind, word, place, at = match.lastgroup, match[0], at + 1, match.end()
        if kind == "superscript":
            word = word.translate(SUPERSCRIPTS)
            found += [Token("operator", x, place) for x in ("^", *word.rstrip("0123456789"))]
            found.append(Token("number", word.lstrip("+-"), place))
        elif kind == "transpose":
            found.append(Token(kind, word, place))
        elif word in ("||", "∥"):
            found.append(Token("operator", "‖", place))
        elif kind == "operator" or word in ("and", "or"):
            found.append(Token("operator", SAME_AS.get(word, word), place))
        elif kind == "name":
            found.append(Token(kind, plain_name(word), place))
        elif kind == "number":
            found.append(Token(kind, word.replace("−", "-"), place))
    return [*found, Token("end", "", len(text) + 1)]
