"""Take the formula out of a displayed equation: drop its number, its punctuation and its left side."""

import re
from collections.abc import Collection
from typing import Any

from theory.inputs.reader.latex import CLOSING, NAMES, Token, argument, closing, excerpt, outermost
from theory.inputs.reader.scope import Scope
from theory.inputs.reader.scripts import spelt
from theory.models.errors import BadInput

_STOPS = (".", ",", ";")
_NUMBER = re.compile(r"\((?:[A-Z]\.?)?[0-9]+(?:\.[0-9]+)*(?P<letter>[a-z])?\)")
_LOSS = re.compile(
    r"""(?:(?:L|R|ell)(?:cal)?|[Ll]oss|[Rr]isk|MSE|[Ee]rr|[Ee]rror)
    (?:[ ]\^[ ](?:\*|star))? (?:[ ]_[ ](?P<label>\S+))? (?:[ ]\^[ ](?:\*|star))?  # a star, and a label
    (?:[ ][(\[](?:[ ](?:right)?\|[ ]_[ ]\S+)?)?  # arguments, and a bar with their values""",
    re.VERBOSE,
)
_TARGET, _GUESS = r"y(_\w+(\+1)?)?", r"(yhat|f)([^-+]|\+1)*"
_MEAN_SQUARE = re.compile(rf"[(\[]({_TARGET}-{_GUESS}|{_GUESS}-{_TARGET})[)\]]\^2")
# The words that may label the loss. Any other, such as bias or train, may make it another quantity.
_LABELS = re.compile(
    r"\w|\d+|one|two|single|multi|test|pop|icl|gen|lin|linear|softmax|ols|ridge|gd|noprior|star|\*|excess",
    re.IGNORECASE,
)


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


def _names_loss(tokens: list[Token], known: Collection[str]) -> bool:
    """Say whether tokens are a name such as L(A, b, v), R_excess or E(y − ŷ)²."""
    if tokens[1:] and tokens[0].text == "E":
        rest = tokens[closing(tokens, 2) + 1 :] if tokens[1].sign == "_" else tokens[1:]
        is_wrapped = rest[1:] and closing(rest, 0) == len(rest) - 1
        rest = rest[1:-1] if is_wrapped else rest
        return bool(_MEAN_SQUARE.fullmatch(spelt(rest))) or _names_loss(rest, known)
    words = [spelt(argument(tokens, at)[0]) for at in outermost(tokens)]  # of any bracket but a brace only its opening
    match = _LOSS.fullmatch(" ".join(words))
    is_product = len(words) == 2 and words[0] in known and not any(x.sign == "," for x in tokens)
    if match is None or is_product:
        return False
    return match["label"] in (None, *known) or bool(_LABELS.fullmatch(match["label"]))


def split_off_name(text: Any, scope: Scope, *, is_loss: bool = True) -> tuple[Any, str, bool]:
    """Return a formula without its left side, that side, and whether it names the excess risk.

    Only a name of the loss is dropped: to drop 2L, L − σ² or a variance would change what is claimed.
    """
    sides, signs = text.sides()
    if others := [x for x in signs if x.text not in ("==", ":=") or text.is_plain] or signs[1:]:
        sign = others[0]
        raise BadInput(
            f"{text.source[sign.start : sign.end]} at character {sign.start + 1} makes it a comparison or a chain of "
            "equations, or states no exact relation; give only the side that you mean, or use holds"
        )
    left = sides[0].tokens if signs else []
    name = excerpt(text.source, left[0].start, left[-1].end) if left else ""
    is_one_name = not is_loss and len(left) == 1 and left[0].kind in NAMES
    if left and not is_one_name and not _names_loss(left, {"d", "D", *scope.names}):
        raise BadInput(
            f"the left side, {name}, is more than a name of the loss, such as L(A, b, v); "
            "give the right side alone, or use holds"
        )
    return sides[-1], name, "excess" in "".join(x.text for x in left).lower()
