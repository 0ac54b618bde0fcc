"""Take the formula out of a displayed equation: drop its number, its punctuation and its left side."""

import re
from collections.abc import Collection

from theory.inputs.arithmetic import RELATIONS
from theory.inputs.latex.tokens import CLOSING, Token, closing, excerpt, outermost
from theory.models.errors import BadInput

_STOPS = (".", ",", ";")
_NUMBER = re.compile(r"\((?:[A-Z]\.?)?[0-9]+(?:\.[0-9]+)*(?P<letter>[a-z])?\)")
_FONTS = ("mathcal", "mathscr", "hat", "widehat", "tilde", "widetilde", "bar", "overline")
# One letter for each outermost token or bracket: a name, its scripts, its arguments, and a bar as in L|_{c=1}.
_NAME_OF_LOSS = re.compile(r"(?:f*n|f+\{)(?:_.|\^\*)*(?:\((?:\|_.)?)?")
_MEAN_SQUARE = re.compile(r"E[{n](?:_.)?\((?:\^2)?")


def _ends_operand(token: Token) -> bool:
    return token.kind != "operator" or token.text in (*CLOSING.values(), "|", "‖", *_STOPS)


def _is_number(found: list[Token], start: int, stop: int, known: Collection[str]) -> bool:
    """An equation number ends its line, and is set off by a wide space or by punctuation."""
    before, after = found[start - 1], [x for x in found[stop:] if x.sign not in _STOPS]
    match = _NUMBER.fullmatch("".join(x.text for x in found[start:stop]))
    if match is None or not _ends_operand(before):
        return False
    if before.sign in _STOPS:
        return not after
    in_use = {"d", "D", *known, *(x.text for x in (*found[:start], *after))}  # (5a) is a number, but (2d) need not be
    return found[start].apart and match["letter"] not in in_use and (not after or after[0].apart)


def without_numbers(found: list[Token], known: Collection[str]) -> list[Token]:
    kept: list[Token] = []
    at = 0
    while at < len(found):
        is_set_off = at and found[at].sign == "(" and (found[at].apart or found[at - 1].sign in _STOPS)
        if is_set_off and _is_number(found, at, stop := closing(found, at) + 1, known):
            at = stop
        else:
            kept.append(found[at])
            at += 1
    while kept and kept[-1].sign in _STOPS:
        if len(kept) > 1 and kept[-1].sign == kept[-2].sign == ".":
            raise BadInput("it ends in dots, as if terms were left out; write them, or a remainder such as o(1/D)")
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
    for token in (found[at] for at in outermost(found)):
        if token.sign in RELATIONS and token.sign != "==":
            raise BadInput(f"it has a comparison at character {token.start + 1}; give only the side that you mean")
    if not equals:
        return found
    if len(equals) > 1:
        places = " and ".join(str(found[at].start + 1) for at in equals[:2])
        raise BadInput(f"it is a chain of equations, with = at characters {places}; give only the side that you mean")
    left = found[: equals[0]]
    shape = "".join(_shape(left, at) for at in outermost(left))
    is_product = shape == "n(" and left[0].text in {"d", "D", *known} and not any(x.sign == "," for x in left)
    if left and (is_product or not (_NAME_OF_LOSS.fullmatch(shape) or _MEAN_SQUARE.fullmatch(shape))):
        side = excerpt(text, left[0].start, left[-1].end)
        raise BadInput(f"the left side, {side}, is more than a name such as L(A, b, v); give the right side alone")
    return found[equals[0] + 1 :]
