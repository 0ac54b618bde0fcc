"""Pasted characters are mapped to the plain ones that they stand for."""

import re
import unicodedata

from theory.models.errors import BadInput

SAME_AS = {"**": "^", "≤": "<=", "≥": ">=", "≠": "!=", "=": "==", "&": "and", "|": "or", "[": "(", "]": ")"}
SAME_AS |= dict.fromkeys("−–‐‑", "-") | dict.fromkeys("×·⋅∗@", "*") | dict.fromkeys("÷⁄∕", "/")


def plain_name(name: str) -> str:
    """Spell σ₀ as sigma_0, so that both are one symbol."""

    def spelt(letter: re.Match[str]) -> str:
        words = unicodedata.name(letter[0], letter[0]).lower().replace("lamda", "lambda").split()
        return words[-1].title() if "capital" in words else words[-1]

    name = unicodedata.normalize("NFKC", re.sub("_?([₀-₉]+)", r"_\1", name))
    return re.sub("[Α-Ωα-ω]", spelt, name)


def check_glyphs(text: str) -> None:
    """Refuse two shapes of one Greek letter, which would get one name."""
    for pair in ("εϵ", "θϑ", "φϕ", "σς", "ρϱ", "κϰ"):
        if set(pair) <= set(text):
            raise BadInput(f"{pair[0]} and {pair[1]} would be one symbol; rename one, or write them as LaTeX's macros")
