"""This module reads the vectors, matrices and Gaussians that a TOML file declares, and their values in its grid."""

import re
from collections.abc import Collection

import sympy as sp

from theory.inputs.keys import Matrices, Table, checked_table, read_formulas
from theory.inputs.tokens import plain_name
from theory.models import values
from theory.models.errors import BadInput
from theory.models.nodes import Gaussian

_IS_VECTOR = {"matrix": False, "Matrix": False, "d d": False, "vector": True, "Vector": True, "d": True, "d 1": True}


def _spelt(shape: object) -> str:
    text = " ".join(map(str, shape)) if isinstance(shape, list) else str(shape)
    return " ".join(re.sub(r"x(?=\s*[d1])|\\times|by|[×*,()\[\]]", " ", text).split())


def _is_vector(name: str, shape: object) -> bool:
    if (spelt := _spelt(shape)) not in _IS_VECTOR:
        raise BadInput(
            f'in [matrices], {name} must be "matrix" (d×d) or "vector" (d×1), got {values.shown(shape)}; '
            "a number for d belongs in [task] or [grid]"
        )
    return _IS_VECTOR[spelt]


def _listed(key: str, names: object) -> list[str]:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise BadInput(f"{key} must be a list of names in quotes, got {values.shown(names)}")
    return names


def _new_name(written: str, taken: Collection[str]) -> str:
    name = plain_name(written)
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or name in ("d", "D", "pi", "and", "or"):
        raise BadInput(f"{values.shown(written)} cannot name a vector or a matrix; use a name such as A or w_1")
    if name in taken:
        raise BadInput(f"{name} is declared twice; keep one declaration")
    return name


def declared_matrices(data: Table, d: sp.Expr) -> dict[str, sp.MatrixSymbol]:
    """Read the table [matrices], or the lists `matrices` and `vectors`."""
    given = data.get("matrices", {})
    if isinstance(given, list):
        shapes = [(name, False) for name in _listed("matrices", given)]
    else:
        shapes = [(name, _is_vector(name, x)) for name, x in checked_table("[matrices]", given).items()]
    shapes += [(name, True) for name in _listed("vectors", data.get("vectors", []))]
    found: dict[str, sp.MatrixSymbol] = {}
    for written, is_vector in shapes:
        name = _new_name(written, found)
        found[name] = sp.MatrixSymbol(name, d, 1 if is_vector else d)
    return found


def _sizes(shape: object) -> list[sp.Expr]:
    """Read one size or two, as in "d", ["n", "d"] and "n×d"."""
    if (is_vector := _IS_VECTOR.get(_spelt(shape))) is not None:
        shape = ["d"] if is_vector else ["d", "d"]
    elif not isinstance(shape, list):
        shape = re.split(r"×|\\times| by |(?<=[\w ])x(?=[\w ])|,", shape) if isinstance(shape, str) else [shape]
    if not 1 <= len(shape) <= 2:
        raise BadInput(f'a shape is one size or two, as in ["n", "d"], got {values.shown(shape)}')
    return [values.count("a size", read_formulas("a size", x)) for x in shape]


def _gaussian(name: str, given: Table, known: Matrices, listed: Collection[str]) -> sp.Expr:
    table = checked_table("its table", given, ["shape", "covariance", "mean"])
    if "covariance" not in table:
        raise BadInput("a Gaussian needs a covariance, such as 1; a matrix that is not random is just its shape")
    sizes = _sizes(table.pop("shape")) if "shape" in table else None
    if sizes:
        known = {**dict.fromkeys(["I", f"I_{sizes[-1]}"], sp.Identity(sizes[-1])), **known}
    law = {key: read_formulas(key, x, known) for key, x in table.items()}
    # Any other name is a number, and a forgotten matrix would silently become a multiple of I.
    names = {y.name for x in law.values() for y in getattr(x, "free_symbols", ())} - {*known, "D", "N"}
    if unknown := sorted(x for x in names if x in listed or (sizes and x[0].isupper())):
        raise BadInput(f"its law uses {unknown[0]}, so declare that first")
    return Gaussian(name, sizes, **law)


def declared_symbols(given: object, matrices: Matrices) -> list[sp.Expr]:
    """Add the table [symbols] to the `matrices`. In it a shape declares a matrix, and a table a Gaussian."""
    table, found = checked_table("[symbols]", given), dict(matrices)
    for written, entry in sorted(table.items(), key=lambda pair: isinstance(pair[1], dict)):
        name = _new_name(written, found)
        try:
            if isinstance(entry, dict):
                found[name] = _gaussian(name, entry, found, [*map(plain_name, table)])
            else:
                found[name] = sp.MatrixSymbol(name, *[*_sizes(entry), 1][:2])
        except BadInput as error:
            raise BadInput(f"in [symbols], {name}: {error}") from None
    return list(found.values())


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
