"""Join the tokens that LaTeX uses to mark one thing: a decorated letter, a trace, a double bar or a brace's label."""

import re
from dataclasses import replace

from theory.inputs.reader import vocabulary
from theory.inputs.reader.latex import Token, closing
from theory.inputs.reader.scope import Scope

_STATISTICS = {"E": "E", "Var": "Var", "var": "Var", "V": "Var", "Cov": "Cov", "cov": "Cov"}
_DEEPEST = 4  # accents and fonts on one letter


def _argument(found: list[Token], at: int) -> tuple[list[Token], int]:
    """Return the group or the token at a place, and where it ends."""
    stop = closing(found, at) + 1 if found[at].sign == "{" else at + 1
    return (found[at + 1 : stop - 1] if found[at].sign == "{" else found[at:stop]), stop


def _decorated(found: list[Token], at: int, depth: int = 0) -> tuple[list[Token], int] | None:
    """Return the letter under an accent or a font as one name, any scripts inside the braces, and where they end."""
    token = found[at]
    if token.kind in ("name", "word", "symbol"):
        return [token], at + 1
    if token.kind != "macro" or token.text not in vocabulary.DECORATIONS or at + 1 == len(found) or depth > _DEEPEST:
        return None
    inside, stop = _argument(found, at + 1)
    if found[at + 1].kind == "macro":  # as in \hat\mathbf{S}
        inner, stop = _decorated(found, at + 1, depth + 1) or ([], stop)
    else:
        first, end = (inside and _decorated(inside, 0, depth + 1)) or ([], 0)
        inner = [*first, *inside[end:]] if first and all(x.sign in ("_", "^") for x in inside[end : end + 1]) else []
    if not inner:
        return None
    mark, letter = vocabulary.DECORATIONS[token.text], inner[0]
    end = found[stop - 1].end if len(inner) == 1 else letter.end
    if mark == "bb" and letter.text in _STATISTICS:
        return [replace(token, kind="statistic", text=_STATISTICS[letter.text], end=end), *inner[1:]], stop
    mark = "bold" if mark == "bb" and letter.text == "I" else mark
    stem, is_bold = letter.text.removesuffix("bold"), mark == "bold" or letter.text.endswith("bold")
    name = stem + ("" if mark == "bold" else mark) + ("bold" if is_bold else "")
    return [replace(token, kind="symbol" if name != letter.text else letter.kind, text=name, end=end), *inner[1:]], stop


def _spelt_function(text: str, token: Token, scope: Scope) -> str:
    """Return tr or det without a backslash, before its bracket or its power, unless it could be made of symbols."""
    match = re.compile(r"(?<![A-Za-z_^])(trace|tr|Tr|det)(?=\s*(?:[(\[^²]|\\left|\\[bB]ig))").match(text, token.start)
    names = {"d", *scope.known, *scope.values}
    return match[0] if match and match[0] not in names and not names.issuperset(match[0]) else ""


def _with_variants(found: list[Token], scope: Scope) -> list[Token]:
    """Two spellings of a Greek letter in one formula are two symbols. One alone is the usual letter."""
    names = {x.text for x in found if x.kind == "name"}
    own = {x for x in names & set(vocabulary.VARIANTS) if scope.is_lenient or x[3:] in names}
    own |= {x for x in vocabulary.VARIANTS if any(x in name for name in (*scope.known, *scope.values, *scope.families))}
    return [replace(x, text=x.text[3:]) if x.text in vocabulary.VARIANTS and x.text not in own else x for x in found]


def joined(found: list[Token], text: str, scope: Scope) -> list[Token]:
    bars = [x for x in found if x.sign == "|"]
    are_double = len(bars) % 2 == 0 and all(x.end == y.start for x, y in zip(bars[::2], bars[1::2], strict=True))
    found, kept, at = _with_variants(found, scope), list[Token](), 0
    while at < len(found):
        token, stop = found[at], at + 1
        new, macro = [token], token.text if token.kind == "macro" else ""
        if macro in ("underbrace", "overbrace") and stop < len(found):
            end = closing(found, stop) + 1
            label = _argument(found, end + 1)[1] if end + 1 < len(found) and found[end].sign in ("_", "^") else end
            found, new = [*found[:end], *found[label:]], []
        elif macro in vocabulary.DECORATIONS:
            new, stop = _decorated(found, at) or (new, stop)
        elif token.kind in ("word", "text", "macro") and token.text in _STATISTICS.keys() - {"V"}:
            new = [replace(token, kind="statistic", text=_STATISTICS[token.text])]
        elif token.kind == "name" and (word := _spelt_function(text, token, scope)):
            new, stop = [replace(token, kind="function", text=word, end=token.start + len(word))], at + len(word)
        elif scope.has_matrices and token.sign == "|" and are_double:
            new, stop = [replace(token, text="‖", end=token.end + 1)], at + 2
        kept, at = kept + new, stop
    return kept
