"""Join the tokens that LaTeX uses to mark one thing: a decorated letter, a trace, a double bar or a brace's label."""

import re
from dataclasses import replace

from theory.inputs.reader import vocabulary
from theory.inputs.reader.latex import NAMES, Token, argument, closing, outermost
from theory.inputs.reader.scope import Scope

_STATISTICS = {"E": "E", "Var": "Var", "var": "Var", "V": "Var", "Cov": "Cov", "cov": "Cov"}


def _decorated(token: Token, inside: list[Token], end: int) -> list[Token] | None:
    """Return the letter under an accent or a font as one name, and any scripts that stand in the braces with it."""
    mark, signs = vocabulary.DECORATIONS[token.text], {inside[at].sign for at in outermost(inside)[1::2]}
    allowed = {"_"} if mark == "bar" else {"_", "^"}  # a bar over x² is the mean of the square
    if not inside or inside[0].kind not in NAMES or not signs <= allowed:
        return None
    letter, *scripts = inside
    token = replace(token, end=letter.end if scripts else end)
    if mark == "bb" and letter.text in _STATISTICS:
        return [replace(token, kind="statistic", text=_STATISTICS[letter.text]), *scripts]
    mark = "bold" if mark == "bb" and letter.text == "I" else mark
    stem, is_bold = letter.text.removesuffix("bold"), mark == "bold" or letter.text.endswith("bold")
    name = stem + ("" if mark == "bold" else mark) + ("bold" if is_bold else "")
    return [replace(token, kind="symbol" if name != letter.text else letter.kind, text=name), *scripts]


def _spelt_function(text: str, token: Token, scope: Scope) -> str:
    """Return tr or det without a backslash, before its bracket or its power, unless it could be made of symbols."""
    match = re.compile(r"(?<![A-Za-z_^])(trace|tr|Tr|det)(?=\s*(?:[(\[^²]|\\left|\\[bB]ig))").match(text, token.start)
    names = {"d", *scope.names}
    return match[0] if match and match[0] not in names and not names.issuperset(match[0]) else ""


def _with_variants(found: list[Token], scope: Scope) -> list[Token]:
    """Two spellings of a Greek letter in one formula are two symbols. One alone is the usual letter."""
    names = {x.text for x in found if x.kind == "name"}
    own = {x for x in names & set(vocabulary.VARIANTS) if scope.is_lenient or x[3:] in names}
    own |= {x for x in vocabulary.VARIANTS if any(x in name for name in (*scope.names, *scope.families))}
    return [replace(x, text=x.text[3:]) if x.text in vocabulary.VARIANTS and x.text not in own else x for x in found]


def joined(found: list[Token], text: str, scope: Scope) -> list[Token]:
    bars = [x for x in found if x.sign == "|"]
    firsts = set(bars[::2])
    are_double = {x.end for x in firsts} == {x.start for x in bars[1::2]}
    found = _with_variants(found, scope)
    for at, token in reversed(list(enumerate(found))):  # from the right, so that what a macro holds is joined first
        after = at + 1
        macro = token.text if token.kind == "macro" and after < len(found) else ""
        if macro in ("underbrace", "overbrace"):
            end = closing(found, after) + 1
            if end + 1 < len(found) and found[end].sign in ("_", "^"):
                del found[end : argument(found, end + 1)[1]]
            del found[at]
        elif macro in vocabulary.DECORATIONS:
            inside, stop = argument(found, after)
            found[at:stop] = _decorated(token, inside, found[stop - 1].end) or found[at:stop]
        elif token.kind in ("word", "text", "macro") and token.text in _STATISTICS.keys() - {"V"}:
            found[at] = replace(token, kind="statistic", text=_STATISTICS[token.text])
        elif token.kind == "name" and (word := _spelt_function(text, token, scope)):
            found[at : at + len(word)] = [replace(token, kind="function", text=word, end=token.start + len(word))]
        elif scope.has_matrices and are_double and token in firsts:
            found[at : at + 2] = [replace(token, text="‖", end=token.end + 1)]
    return found
