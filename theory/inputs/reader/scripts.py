"""Subscripts and superscripts: those that belong to a name, transposes, and the labels of norms."""

import re

import sympy as sp

from theory.inputs.reader import ambiguities, arithmetic, matrices
from theory.inputs.reader.arithmetic import Node
from theory.inputs.reader.cursor import Cursor
from theory.inputs.reader.latex import NAMES, Token, closing
from theory.models.errors import BadInput

TRANSPOSE = sp.Dummy("transpose")  # as an exponent
_TRANSPOSES = ("top", "intercal", "prime", "⊤", "Tsf", "transpose")
_STARS = ("*", "star")


def spelt(tokens: list[Token]) -> str:
    return "".join(x.text for x in tokens if x.sign not in ("{", "}"))


def take_subscript(cursor: Cursor) -> str:
    """Read the subscript of a name, after its _."""
    ambiguities.check_script(cursor)
    start, inside = cursor.at - 1, cursor.take_script()
    name = "star" if spelt(inside) in _STARS else spelt(inside)
    if cursor.scope.is_lenient:
        return re.sub(r"^(\w+)\*\1$", r"\1", name)  # the size of an identity may be written d × d
    is_label = all(x.kind in (*NAMES, "number", "text", "function") or x.sign in ("{", "}") for x in inside)
    if not ((is_label or name == "star") and name.isalnum() and name.isascii()):
        raise BadInput(f"the subscript {cursor.source(start)} may hold only letters and digits")
    return name


def take_label(cursor: Cursor) -> str:
    """Read a superscript that makes another name, as in v^* or x^{(t)}, if one follows."""
    start = cursor.at
    if not cursor.is_plain and cursor.skip("^"):
        inside = cursor.take_script()
        if spelt(inside) in _STARS:
            return "star"
        is_step = inside and inside[0].sign == "(" and closing(inside, 0) == len(inside) - 1
        is_word = len(inside) == 1 and inside[0].kind in ("word", "text") and inside[0].text != "T"
        if cursor.scope.is_lenient and (is_step or is_word):
            return spelt(inside)
    cursor.at = start
    return ""


def _is_t_a_symbol(cursor: Cursor) -> bool:
    """It is one if the model has it, or if it stands anywhere but alone in a superscript."""
    words = " ".join(x.text for x in cursor.tokens)
    is_used = " T " in re.sub(r"[\^_] ([{(] )?(- )?T |T _", "", f" {words} ")
    return "T" in cursor.scope.known or (is_used and "T" not in cursor.scope.values)


def peek_transpose(cursor: Cursor) -> tuple[sp.Expr, int] | None:
    """After ^, return the exponent that stands for a transpose in `power`, and where it ends."""
    inside, stop = cursor.script()
    mark = spelt(inside).removeprefix("-")
    if not cursor.scope.has_matrices or mark not in (*_TRANSPOSES, "T"):
        return None
    is_symbol = mark == "T" and inside[-1].kind in ("name", "symbol") and _is_t_a_symbol(cursor)
    return (1 if mark == spelt(inside) else -1) * (sp.Symbol("T", real=True) if is_symbol else TRANSPOSE), stop


def power(base: Node, exponent: sp.Expr | None) -> Node:
    """Apply a superscript, which may be a transpose."""
    if exponent is None:
        return base
    is_letter = matrices.is_matrix(base) and str(exponent) in ("T", "-T")
    if is_letter and not matrices.is_vector(base):
        raise BadInput("T is a symbol, so ^T on a matrix may mean its transpose or a power; write A' or A^\\top")
    if is_letter or exponent.has(TRANSPOSE):
        return matrices.transpose(base, inverted=exponent.could_extract_minus_sign())
    return matrices.power(base, exponent)


def take_norm_label(cursor: Cursor, inner: Node) -> str:
    """After a norm's _, read a label such as F or 2. There is none if a weight follows."""
    if not cursor.is_plain:
        cursor.split_digit()
    inside, stop = cursor.script()
    label = spelt(inside)
    is_weight = matrices.is_vector(inner) and matrices.is_matrix(cursor.scope.value(label))
    if is_weight or not (label.isdigit() or label in (*matrices.FROBENIUS, "op", "infty", "*", "max", "p")):
        return ""
    cursor.at = stop
    return label


def meaning(cursor: Cursor, start: int, name: str, exponent: sp.Expr | None) -> sp.Expr:
    """Return the symbol, vector or matrix of a name, or Euler's number."""
    scope, kind = cursor.scope, cursor.tokens[start].kind
    if scope.value(name) is None and "bold" in name and matrices.is_matrix(scope.value(name.replace("bold", ""))):
        name = name.replace("bold", "")
    if (found := scope.value(name)) is not None:
        return found
    if "bold" in name and not scope.is_lenient:
        raise arithmetic.needs_matrices(f"the bold {cursor.located(start)}")
    if name in ("I_d", "I_D", "I_n") and name not in scope.known and not cursor.is_plain:
        if scope.has_matrices:
            raise BadInput(f"the identity {name} has another size than the matrices; write I or I_d")
        raise arithmetic.needs_matrices(f"the identity {name}")
    if name != "e" or kind == "symbol" or (kind == "name" and "e" in scope.known):
        return scope.number(name)
    is_power = exponent is not None and bool(exponent.free_symbols or scope.is_lenient)
    if kind == "word" or is_power or (scope.known and not scope.is_lenient):
        return sp.E
    raise cursor.ambiguous(start, "Euler's number, \\mathrm{e},", "a symbol, \\mathit{e}")
