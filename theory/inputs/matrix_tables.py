"""The vectors and matrices that a TOML file declares, and their values in its grid."""

import re

import sympy as sp

from theory.inputs.keys import Table, checked_table
from theory.inputs.tokens import plain_name
from theory.models import values
from theory.models.errors import BadInput

_IS_VECTOR = {"matrix": False, "Matrix": False, "d d": False, "vector": True, "Vector": True, "d": True, "d 1": True}


def _is_vector(name: str, shape: object) -> bool:
    text = " ".join(map(str, shape)) if isinstance(shape, list) else str(shape)
    spelt = " ".join(re.sub(r"x(?=\s*[d1])|\\times|by|[×*,()\[\]]", " ", text).split())
    if spelt not in _IS_VECTOR:
        raise BadInput(
            f'in [matrices], {name} must be "matrix" (d×d) or "vector" (d×1), got {values.shown(shape)}; '
            "a number for d belongs in [task] or [grid]"
        )
    return _IS_VECTOR[spelt]


def _listed(key: str, names: object) -> list[str]:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise BadInput(f"{key} must be a list of names in quotes, got {values.shown(names)}")
    return names


def declared_matrices(data: Table, d: sp.Expr) -> dict[str, sp.MatrixSymbol]:
    """Read the table [matrices], or the lists `matrices` and `vectors`."""
    given = data.get("matrices", {})
    if isinstance(given, list):
        shapes = [(name, False) for name in _listed("matrices", given)]
    else:
        shapes = [(name, _is_vector(name, x)) for name, x in checked_table("[matrices]", given).items()]
    shapes += [(name, True) for name in _listed("vectors", data.get("vectors", []))]
    found = {}
    for written, is_vector in shapes:
        name = plain_name(written)
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or name in ("d", "D", "pi", "and", "or"):
            raise BadInput(f"{values.shown(written)} cannot name a vector or a matrix; use a name such as A or w_1")
        if name in found:
            raise BadInput(f"{name} is declared twice; keep one declaration")
        found[name] = sp.MatrixSymbol(name, d, 1 if is_vector else d)
    return found


def matrix_axis(matrix: sp.MatrixSymbol, given: object) -> list[list[sp.Expr | list[sp.Expr]]]:
    """Return the grid's values for a declared name: a list of matrices, as lists of rows, or of flat vectors."""
    name, first, depth = f"grid.{matrix.name}", given, 0
    while isinstance(first, list) and first:
        first, depth = first[0], depth + 1
    # At d = 1 a vector and a matrix have one shape, and either form will do.
    is_vector = matrix.cols == 1 and (matrix.rows != 1 or depth < 3)
    own_depth, example = (1, "[[1, 0], [2, 3]]") if is_vector else (2, "[[[1, 0], [0, 2]], [[1, 2], [0, 1]]]")
    if not isinstance(given, list) or depth < own_depth:
        raise BadInput(f"{name} must be a list of {'vectors' if is_vector else 'matrices'}, such as {example}")
    read = values.vector if is_vector else values.square
    found = [read(name, x) for x in ([given] if depth == own_depth else given)]
    for value in found:
        if value.free_symbols:
            raise BadInput(f"{name} must hold only numbers, got {values.shown(value.tolist())}")
        if matrix.rows.is_Integer and value.rows != matrix.rows:
            raise BadInput(f"{name} has a value of size {value.rows}, but d is {matrix.rows}")
    return [list(value) if is_vector else value.tolist() for value in found]
