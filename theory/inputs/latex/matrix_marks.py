"""How LaTeX marks vectors and matrices: bold letters, traces, transposes and the subscripts of norms."""

import re
from dataclasses import replace

import sympy as sp

from theory.inputs import matrices
from theory.inputs.arithmetic import Node
from theory.inputs.latex import macros
from theory.inputs.latex.cursor import Cursor
from theory.inputs.latex.tokens import Token, closing, outermost
from theory.inputs.matrices import Scope

_TRACES_AND_DET = ("tr", "Tr", "trace", "det")
_ANGLES = {"langle": "⟨", "rangle": "⟩"}
_TRANSPOSE = sp.Dummy("transpose")  # as an exponent
_MARKS = ("top", "intercal", "prime", "⊤", "mathsfT", "sfT")


def _bold_letter(found: list[Token], at: int) -> tuple[list[Token], int] | None:
    """The letter that the font at this place is for, with any subscript inside the braces, and where they end."""
    stop = closing(found, at + 1) + 1
    inside = found[at + 2 : stop - 1] if found[at + 1].sign == "{" else [found[at + 1]]
    if not inside or inside[0].kind != "name" or (len(inside) > 1 and inside[1].sign != "_"):
        return None
    if len(inside) > 2 and closing(inside, 2) != len(inside) - 1:
        return None
    if found[at].text == "mathbb" and inside[0].text != "I":
        return None
    end = found[stop - 1].end if len(inside) == 1 else inside[0].end
    return [replace(found[at], kind="name", text=inside[0].text, end=end, bold=True), *inside[1:]], stop


def _spelt_function(text: str, token: Token, scope: Scope) -> str:
    """tr or det without a backslash, before its bracket or its power, unless it could be made of symbols."""
    match = re.compile(r"(?<![A-Za-z_^])(trace|tr|Tr|det)(?=\s*(?:[(\[^²]|\\left|\\[bB]ig))").match(text, token.start)
    names = {"d", *scope.known, *scope.matrices}
    return match[0] if match and match[0] not in names and not names.issuperset(match[0]) else ""


def with_matrix_tokens(found: list[Token], text: str, scope: Scope) -> list[Token]:
    """The tokens of a formula in which there are matrices."""
    bars = [x for x in found if x.sign == "|"]
    bars_are_double = len(bars) % 2 == 0 and all(x.end == y.start for x, y in zip(bars[::2], bars[1::2], strict=True))
    kept: list[Token] = []
    at = 0
    while at < len(found):
        token, stop = found[at], at + 1
        new, macro = [token], token.text if token.kind == "macro" else ""
        if macro in (*macros.BOLD, "mathbb") and stop < len(found):
            new, stop = _bold_letter(found, at) or (new, stop)
        elif macro in _TRACES_AND_DET:
            new = [replace(token, kind="function")]
        elif macro in _ANGLES:
            new = [replace(token, kind="operator", text=_ANGLES[macro])]
        elif token.kind == "name" and (word := _spelt_function(text, token, scope)):
            new, stop = [replace(token, kind="function", text=word, end=token.start + len(word))], at + len(word)
        elif token.sign == "|" and bars_are_double:
            new, stop = [replace(token, text="‖", end=token.end + 1)], at + 2
        kept, at = kept + new, stop
    return kept


def _is_t_a_symbol(cursor: Cursor) -> bool:
    """It is one of the model's, or it stands somewhere other than alone in a superscript."""
    spelt = " ".join(x.text for x in cursor.tokens)
    is_used = " T " in re.sub(r"[\^_] (\{ )?(- )?((math)?sf )?T |T _", "", f" {spelt}")
    return "T" in cursor.known or (is_used and "T" not in cursor.scope.matrices)


def take_transpose(cursor: Cursor) -> sp.Expr | None:
    """The cursor is after ^. If a transpose follows, the exponent that stands for it in `power`."""
    if not cursor.scope.matrices:
        return None
    braced = cursor.peek().sign == "{"
    inside = cursor.inside() if braced else [cursor.peek()]
    if not braced and cursor.peek().text == "mathsf":
        inside.append(cursor.peek(1))
    spelt = "".join(x.text for x in inside)
    mark = spelt.removeprefix("-")
    if mark not in (*_MARKS, "T"):
        return None
    cursor.at += len(inside) + 2 * braced
    is_symbol = mark == "T" and inside[-1].kind == "name" and _is_t_a_symbol(cursor)
    return (1 if mark == spelt else -1) * (sp.Symbol("T", real=True) if is_symbol else _TRANSPOSE)


def power(base: Node, exponent: sp.Expr | None) -> Node:
    """With its superscript, which may be a transpose."""
    if exponent is None:
        return base
    is_letter = matrices.is_matrix(base) and str(exponent) in ("T", "-T")
    if is_letter and not matrices.is_vector(base):
        raise matrices.ambiguous_t()
    if is_letter or exponent.has(_TRANSPOSE):
        return matrices.transpose(base, inverted=exponent.could_extract_minus_sign())
    return matrices.power(base, exponent)


def with_primes(cursor: Cursor, node: Node) -> Node:
    """A prime on a vector or a matrix transposes it."""
    while matrices.is_matrix(node) and cursor.skip("'", "′"):
        node = matrices.transpose(node)
    return node


def take_norm_label(cursor: Cursor, inner: Node) -> str:
    """The cursor is after a norm's _. A label such as F or 2, or nothing if a weight follows."""
    cursor.split_digit()
    braced = cursor.peek().sign == "{"
    inside = cursor.inside() if braced else [cursor.peek()]
    label = "".join(x.text for x in inside)
    if label in cursor.scope.matrices and matrices.is_vector(inner):
        return ""
    if not (label.isdigit() or label in (*matrices.FROBENIUS, "op", "infty", "*", "max", "p")):
        return ""
    cursor.at += len(inside) + 2 * braced
    return label


def check_single_bars(cursor: Cursor, start: int) -> None:
    """The cursor is after the bars round a matrix, which give its determinant unless they are half of a norm's."""
    if cursor.tokens[start - 1].sign.endswith("|") and cursor.peek().sign.endswith("|"):
        raise cursor.ambiguous(start, "a determinant", "part of a norm", "write \\det(A) or \\|A\\|_F")


def check_power_of_trace(cursor: Cursor, start: int, bracket: int) -> None:
    """The cursor is after tr(…), before a ^. Some authors write tr(A − I)² for the trace of the square."""
    inside = cursor.tokens[bracket + 1 : cursor.at - 1]
    written = cursor.text[cursor.tokens[start].start : cursor.peek(-1).end]
    as_sympy_prints = written.startswith("\\operatorname{tr}\\left(") and written.endswith(" \\right)")
    is_trace = cursor.tokens[start].text != "det"
    if is_trace and not as_sympy_prints and any(at and inside[at].sign in ("+", "-") for at in outermost(inside)):
        remedy = "write it as \\mathrm{tr}^2(A + B) or as \\mathrm{tr}((A + B)^2)"
        raise cursor.ambiguous(start, "a trace that is then raised to the power", "the trace of the power", remedy)
