"""This module takes a formula apart at its commas and brackets."""

from theory.inputs.formulas import Text
from theory.inputs.reader.latex import Token, closing, outermost

NOTHING = Token("end", "", 0, 0)


def first(text: Text) -> Token:
    return text.tokens[0] if text.tokens else NOTHING


def split(text: Text, sign: str = ",") -> list[Text]:
    """Split a formula at a sign, outside all brackets."""
    return text.sides([sign])[0]


def opening(text: Text) -> Text:
    """Return what the bracket at the start of a formula holds, or else its first token."""
    end = closing(text.tokens, 0)
    return text.part(text.tokens[1:end] if end else text.tokens[:1])


def is_enclosed(tokens: list[Token]) -> bool:
    """Tell whether one pair of round brackets holds all of a formula."""
    return outermost(tokens) == [0] and tokens[0].sign == "("
