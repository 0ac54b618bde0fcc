"""Refuse the forms that readers take in different ways. Each error gives both readings."""

import re

from theory.inputs.reader import arithmetic, vocabulary
from theory.inputs.reader.cursor import Cursor
from theory.inputs.reader.latex import Token, closing, outermost
from theory.models.errors import BadInput

_WORDS = (*vocabulary.LETTERS, *vocabulary.FUNCTIONS, "diag", "frac", "sqrt", "cdot", "tan")
_FUNCTION_LETTERS = (*"fghEFGHLPR", "ell", "phi", "psi", "zeta", "Gamma", "Phi", "Psi")
# A derivative has no sums, and a name after the lower d.
_DERIVATIVE = re.compile(r"frac \{ d [^-+]*\} \{ d (?!frac|sqrt)[A-Za-z][^-+]*")


def adjoining_letters(cursor: Cursor) -> str:
    """Return the Latin letters that follow without a space."""
    match = re.compile("[A-Za-z]*").match(cursor.text, cursor.peek().start)
    return match[0] if match and cursor.peek().kind == "name" else ""


def take_name(cursor: Cursor) -> str:
    """Take one letter, as adjoining letters are a product, unless the model has a symbol that they spell."""
    start, word = cursor.at, adjoining_letters(cursor)
    if len(word) < 2 or (cursor.scope.is_lenient and all(map(cursor.scope.holds, word[:-1]))):
        return cursor.take().text
    is_symbol = any(name.partition("_")[0] == word for name in cursor.known)
    is_product = all(letter in {"d", "D", *cursor.known} for letter in word)
    macro = max((x for x in _WORDS if word == x or (len(x) > 2 and word.startswith(x))), key=len, default="")
    if not (is_symbol or macro or (len(word) > 3 and not is_product)):
        return cursor.take().text
    cursor.at += len(word)
    if is_symbol and not is_product:
        return word
    meant = f"\\{macro}, which needs its backslash," if macro else f"the one symbol \\mathit{{{word[:40]}}}"
    raise cursor.ambiguous(start, meant, f"the product {' '.join(word[:20])}")


def check_script(cursor: Cursor) -> None:
    """The cursor is after ^ or _."""
    start, mark, token = cursor.at - 1, cursor.peek(-1).text, cursor.peek()
    several = token.text if token.kind == "number" else adjoining_letters(cursor)
    if len(several) > (1 if token.kind == "number" else 2):
        cursor.at += 1 if token.kind == "number" else len(several)
        several = several[:20]
        raise cursor.ambiguous(start, f"{mark}{{{several}}}", f"{mark}{{{several[0]}}} \\cdot {several[1:]}")


def check_superscript(cursor: Cursor) -> None:
    """The cursor is after ^. A superscript need not be a power."""
    check_script(cursor)
    start, (inside, stop) = cursor.at - 1, cursor.script()
    spelt = "".join(x.text for x in inside)
    if spelt in vocabulary.TRANSPOSES or (spelt == "T" and "T" not in cursor.known):
        raise arithmetic.needs_matrices(f"the transpose at character {cursor.peek(-1).start + 1}")
    if len(inside) == 3 and inside[0].sign == "(" and inside[2].sign == ")":
        cursor.at = stop
        raise cursor.ambiguous(start, "a power", "an index", "write a power as v^{2}, and an index as a subscript")


def check_call(cursor: Cursor, start: int, name: str) -> None:
    """The cursor is after a symbol. d(d + 1) is a product, but f(x) need not be."""
    bracket = cursor.at + (cursor.peek().sign == "{")  # SymPy prints f{\left(x \right)}
    if cursor.peek(bracket - cursor.at).sign not in ("(", "["):
        return
    stop = closing(cursor.tokens, bracket) + 1
    inside, head, letter = cursor.tokens[bracket + 1 : stop - 1], cursor.source(start), name.partition("_")[0]
    if any(inside[at].sign in (",", ";") for at in outermost(inside)):
        raise BadInput(f"{cursor.source(start, stop)} names another formula; write that formula in its place")
    if name in ("Theta", "Omega") and name not in cursor.known:
        raise BadInput(f"{cursor.source(start, stop)} is not read; a remainder is o(…) or O(…)")
    is_value = name in {"d", "D", "pi", *cursor.known}
    is_lone = len(inside) == 1 or (len(inside) > 2 and inside[1].sign == "_" and closing(inside, 2) == len(inside) - 1)
    needs_bracket = any(x.sign in ("+", "-") for x in inside[1:]) or cursor.peek(stop - cursor.at).sign == "^"
    is_word = cursor.tokens[start].kind == "word" and len(letter) > 1 and name not in cursor.known
    if cursor.scope.is_lenient and name in cursor.known and name not in cursor.scope.functions:
        return
    if is_lone or is_word or not (is_value or (needs_bracket and letter not in _FUNCTION_LETTERS)):
        cursor.at = stop
        remedy = f"write the function out, or the product as {head} \\cdot (…)"
        raise cursor.ambiguous(start, f"a function {head}", "a product", remedy)


def check_derivative(cursor: Cursor, start: int) -> None:
    """The cursor is after a fraction."""
    if _DERIVATIVE.fullmatch(" ".join(x.text for x in cursor.tokens[start : cursor.at])):
        raise cursor.ambiguous(start, "a derivative", "a fraction", "work the derivative out, or cancel d")


def _is_whole(factor: list[Token]) -> bool:
    return len(factor) == 1 and factor[0].text.isdigit()


def denominator_ends(cursor: Cursor, left: int, right: int) -> bool:
    """Say whether a factor that follows a denominator, as in 1/2c, stands above the line again."""
    one, two = cursor.source(left, right), cursor.source(right)
    return cursor.either(left - 1, f"/({one} {two})", f"/{one} \\cdot {two}", "write one of these, or use \\frac")


def power_is_inside(cursor: Cursor, start: int, bracket: int) -> bool:
    """Say whether the ^ after a function's bracket raises its argument. Some write tr(A − I)² for tr((A − I)²)."""
    name, inside = cursor.tokens[start].text, cursor.tokens[bracket + 1 : cursor.at - 1]
    written, head = cursor.text[cursor.tokens[start].start : cursor.peek(-1).end], cursor.source(start, bracket)
    if name not in arithmetic.MATRIX_FUNCTIONS:
        as_sympy_prints = cursor.tokens[bracket].sign == "{" and inside[0].sign == "("  # \log{\left(x \right)}^{2}
        remedy = f"write it as {head}^2(x) or as {head}(x^2)"
        return not as_sympy_prints and bool(
            cursor.either(start, "a power of the function", "a power of its argument", remedy)
        )
    as_sympy_prints = written.startswith("\\operatorname{tr}\\left(") and written.endswith(" \\right)")
    is_sum = any(at and inside[at].sign in ("+", "-") for at in outermost(inside))
    if name == "det" or not (cursor.scope.is_lenient or (is_sum and not as_sympy_prints)):
        return False
    remedy = "write it as \\mathrm{tr}^2(A + B) or as \\mathrm{tr}((A + B)^2)"
    return cursor.either(start, "a trace that is then raised to the power", "the trace of the power", remedy)


def check_product(cursor: Cursor, left: int, right: int) -> None:
    """The cursor is after two factors, starting at `left` and `right`, with no operator between them."""
    first, second = cursor.tokens[left:right], cursor.tokens[right : cursor.at]
    one, two = cursor.source(left, right), cursor.source(right)
    product = f"{one} \\cdot {two}"
    first = first[1:] if first[0].sign in ("+", "-") else first
    if len(second) == 3 and second[0].sign in ("(", "[") and second[1].kind == "number" and not cursor.scope.is_lenient:
        raise cursor.ambiguous(right, "a factor", "an equation number", "put \\cdot before it, or remove it")
    if one.startswith("\\operatorname") and len(first) == 1 and first[0].text not in cursor.known:
        raise cursor.ambiguous(left, f"a function {one}", product, "write the function out, or the product")
    if second[0].apart:
        raise cursor.ambiguous(left, product, "two separate things", "put an operator between them, or remove one")
    if second[0].kind == "number" and first[-1].kind == "number":
        raise cursor.ambiguous(left, "one number", product, "remove the space, or put \\cdot between them")
    if len(second) == 1 and second[0].kind == "number" and first[-1].kind == "name":
        raise cursor.ambiguous(left, f"{one}_{{{two}}}", product)
    if _is_whole(first) and second[0].sign == "frac" and all(x.text.isdigit() or x.text in "{}" for x in second[1:]):
        raise cursor.ambiguous(left, f"{one} + {two}", product)
    if second[0].sign in ("|", "‖") and cursor.bar_may_have_opened:
        raise cursor.ambiguous(left, "bars side by side", "bars within bars", "use \\left| and \\right|")
