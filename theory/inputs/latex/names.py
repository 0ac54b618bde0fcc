"""The subscript of a name in LaTeX, and what the name stands for."""

import sympy as sp

from theory.inputs import arithmetic
from theory.inputs.latex import ambiguities
from theory.inputs.latex.cursor import Cursor
from theory.models.errors import BadInput

KINDS = ("name", "symbol", "word")  # of the tokens that are names


def take_subscript(cursor: Cursor) -> str:
    """The cursor is after _."""
    ambiguities.check_script(cursor)
    start, braced = cursor.at - 1, cursor.peek().sign == "{"
    inside = cursor.inside() if braced else [cursor.peek()]
    cursor.at += len(inside) + 2 * braced
    name = "".join(x.text for x in inside if x.sign not in ("{", "}"))
    is_label = all(x.kind in (*KINDS, "number", "text", "function") or x.sign in ("{", "}") for x in inside)
    if not (is_label and name.isalnum() and name.isascii()) or (braced and cursor.peek(-1).sign != "}"):
        raise BadInput(f"the subscript {cursor.source(start)} may hold only letters and digits")
    return name


def meaning(cursor: Cursor, start: int, name: str, exponent: sp.Expr | None) -> sp.Expr:
    """The symbol, vector or matrix of that name, or Euler's number."""
    if (matrix := cursor.scope.matrix(name)) is not None:
        return matrix
    if cursor.tokens[start].bold:
        raise arithmetic.needs_matrices(f"the bold {name} at character {cursor.tokens[start].start + 1}")
    kind = cursor.tokens[start].kind
    if name in ("I_d", "I_D", "I_n") and name not in cursor.known:
        if cursor.scope.matrices:
            raise BadInput(f"the identity {name} has another size than the matrices; write I or I_d")
        raise arithmetic.needs_matrices(f"the identity {name}")
    if name != "e" or kind == "symbol" or (kind == "name" and "e" in cursor.known):
        return arithmetic.symbol(name)
    if kind == "word" or cursor.scope.known or (exponent is not None and exponent.free_symbols):
        return sp.E
    raise cursor.ambiguous(start, "Euler's number, \\mathrm{e},", "a symbol, \\mathit{e}")
