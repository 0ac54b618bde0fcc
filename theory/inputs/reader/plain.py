"""Cut a plain formula, typed or pasted, into tokens."""

import re
import unicodedata

from theory.inputs.reader import arithmetic, matrices
from theory.inputs.reader.latex import Token
from theory.inputs.reader.scope import Scope
from theory.inputs.tokens import SAME_AS, check_glyphs, plain_name
from theory.models import values
from theory.models.errors import BadInput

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


def _word(name: str, scope: Scope, is_called: bool) -> list[tuple[str, str]]:
    """Return the tokens of a name. Only before a bracket is it a function."""
    if not is_called:
        return [("symbol", name)]
    if name in ("o", "O"):
        return [("order", name)]
    if name in ("E", "Var", "Cov") and not scope.holds(name):
        return [("statistic", name)]
    if re.fullmatch("sum(_[a-z])?", name) and scope.families:
        return [("operator", "sum"), ("operator", "_"), ("symbol", name[4:] or "i")]
    if name not in (functions := [*arithmetic.FUNCTIONS, *matrices.FUNCTIONS]):
        raise BadInput(f"{values.unknown('function', name, functions)} (a product needs *)")
    return [("function", name)]


def _pieces(match: re.Match[str], scope: Scope) -> list[tuple[str, str]]:
    kind, word = match.lastgroup, match[0]
    if kind == "superscript":
        typed = "^" + unicodedata.normalize("NFKC", word)
        return [piece for part in _TOKEN.finditer(typed) for piece in _pieces(part, scope)]
    if kind == "transpose":
        return [*(("operator", x) for x in ("^-" if word == "⁻ᵀ" else "^")), ("symbol", "⊤")]
    if kind == "operator" or word in ("and", "or"):
        return [("operator", "‖" if word in ("||", "∥") else "sqrt" if word == "√" else SAME_AS.get(word, word))]
    if kind == "name":
        return _word(plain_name(word), scope, match.string[match.end() :].lstrip()[:1] in ("(", "["))
    return [("number", word.replace("−", "-"))] if kind == "number" else []


def tokens(text: str, scope: Scope) -> list[Token]:
    if re.search(r"[|‖∥]\s*(\^|\*\*)\s*\d+_\d", text):  # 2_2 is 22
        raise BadInput("a power and a subscript of a norm run together; put the subscript first, as in ||b||_2^2")
    check_glyphs(text)
    found, at = [], 0
    while at < len(text):
        if (match := _TOKEN.match(text, at)) is None:
            raise BadInput(f"unexpected {text[at]!r} at character {at + 1}")
        found += [Token(kind, word, *match.span()) for kind, word in _pieces(match, scope)]
        at = match.end()
    return found
