"""Take the formula out of a displayed equation: drop its number, its punctuation and its left side."""

import re
from collections.abc import Collection

from theory.inputs.latex.tokens import CLOSING, Token, closing, excerpt, outermost

_STOPS = (".", ",", ";")
_NUMBER = re.compile(r"\((?:[A-Z]\.?)?[0-9]+(?:\.[0-9]+)*[a-z]?\)")
_FONTS = ("mathcal", "mathscr", "hat", "widehat", "tilde", "widetilde", "bar", "overline")
# One letter for each outermost token or bracket: a name, its scripts, its arguments, and a bar as in L|_{c=1}.
_NAME_OF_LOSS = re.compile(r"(?:f*n|f+\{)(?:_.|\^\*)*(?:\((?:\|_.)?)?")
_MEAN_SQUARE = re.compile(r"E[{n](?:_.)?\((?:\^2)?")


def _ends_operand(token: Token) -> bool:
    return token.kind != "operator" or token.text in (*CLOSING.values(), "|", "‖", *_STOPS)


def without_numbers(found: list[Token]) -> list[Token]:
    """An equation number ends its line, and is set off by a wide space or by punctuation."""
    kept: list[Token] = []
    at = 0
    while at < len(found):
        token = found[at]
        if token.sign == "(" and kept and _ends_operand(kept[-1]) and (token.apart or kept[-1].sign in _STOPS):
            after = closing(found, at) + 1
            ends_line = all(x.apart or x.sign in _STOPS for x in found[after : after + 1])
            if ends_line and _NUMBER.fullmatch("".join(x.text for x in found[at:after])):
                at = after
                continue
        kept.append(token)
        at += 1
    while kept and kept[-1].sign in _STOPS:
        if len(kept) > 1 and kept[-1].sign == kept[-2].sign == ".":
            raise ValueError("it ends in dots, as if terms were left out; write them, or a remainder such as o(1/D)")
        kept.pop()
    return kept


def _shape(side: list[Token], at: int) -> str:
    token = side[at]
    if at and side[at - 1].sign == "^":
        script = "".join(x.text for x in side[at : closing(side, at) + 1]).strip("{}")
        return {"*": "*", "star": "*", "2": "2"}.get(script, "?")
    if token.kind == "macro":
        return "E" if token.text == "mathbb" else "f" if token.text in _FONTS else "?"
    if token.kind in ("name", "symbol", "word", "text"):
        return "n"
    return {"[": "(", "right|": "|"}.get(token.sign, token.sign[:1] or "?")


def right_side(found: list[Token], text: str, known: Collection[str]) -> list[Token]:
    """The left side may only name the quantity: to drop 2L or L − σ² would change what is claimed."""
    equals = [at for at in outermost(found) if found[at].sign == "=="]
    if not equals:
        return found
    if len(equals) > 1:
        places = " and ".join(str(found[at].start + 1) for at in equals[:2])
        raise ValueError(f"it is a chain of equations, with = at characters {places}; give only the side that you mean")
    left = found[: equals[0]]
    shape = "".join(_shape(left, at) for at in outermost(left))
    is_product = shape == "n(" and left[0].text in {"d", "D", *known} and not any(x.sign == "," for x in left)
    if left and (is_product or not (_NAME_OF_LOSS.fullmatch(shape) or _MEAN_SQUARE.fullmatch(shape))):
        side = excerpt(text, left[0].start, left[-1].end)
        raise ValueError(f"the left side, {side}, is more than a name such as L(A, b, v); give the right side alone")
    return found[equals[0] + 1 :]
