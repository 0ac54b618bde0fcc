"""The vectors and matrices that a TOML file declares, and their use in its models, its task and its grid."""

import re
from collections.abc import Iterator

import sympy as sp

from theory import symbols
from theory.inputs.formulas import operator
from theory.inputs.keys import Table, checked_table, read_formulas, word_fields
from theory.inputs.matrices import Matrices
from theory.inputs.model_tables import PREDICTORS
from theory.inputs.task_tables import TASKS, read_task_table, stated_dimensions
from theory.inputs.tokens import plain_name
from theory.models import values
from theory.models.errors import BadInput

_DESCRIPTIONS = ("model", "rival", "task")
_WORDS = {"estimator", "kind", "type", *word_fields(*PREDICTORS.values(), *TASKS.values())}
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


def _array_lengths(model: object) -> Iterator[int]:
    """Of the vectors and matrices that its heads or layers write out."""
    lists = [x for x in model.values() if isinstance(x, list)] if isinstance(model, dict) else []
    for part in (part for parts in lists for part in parts if isinstance(part, dict)):
        for rows in part.values():
            if isinstance(rows, list) and rows:
                yield max(len(rows), len(rows[0]) if isinstance(rows[0], list) else 1)


def _size(data: Table) -> sp.Expr:
    """The d that the task or a written-out matrix fixes, or else the symbol."""
    sizes = [*stated_dimensions(read_task_table("[task]", data.get("task", {})))]
    sizes += [size for key in ("model", "rival") for size in _array_lengths(data.get(key))]
    return values.count("d", read_formulas("d", sizes[0])) if sizes else symbols.d


def declared_matrices(data: Table) -> dict[str, sp.MatrixSymbol]:
    """From the table [matrices], or from the lists `matrices` and `vectors`."""
    given = data.get("matrices", {})
    if isinstance(given, list):
        shapes = [(name, False) for name in _listed("matrices", given)]
    else:
        shapes = [(name, _is_vector(name, x)) for name, x in checked_table("[matrices]", given).items()]
    shapes += [(name, True) for name in _listed("vectors", data.get("vectors", []))]
    size, found = _size(data) if shapes else symbols.d, {}
    for written, is_vector in shapes:
        name = plain_name(written)
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or name in ("d", "D", "pi", "and", "or"):
            raise BadInput(f"{values.shown(written)} cannot name a vector or a matrix; use a name such as A or w_1")
        if name in found:
            raise BadInput(f"{name} is declared twice; keep one declaration")
        found[name] = sp.MatrixSymbol(name, size, 1 if is_vector else size)
    return found


def _read_operators(name: str, given: object, matrices: Matrices) -> object:
    if isinstance(given, list):
        return [_read_operators(name, x, matrices) for x in given]
    if not isinstance(given, dict):
        return operator(name, given, matrices) if isinstance(given, str) else given
    words = {key: x for key, x in given.items() if key in _WORDS and isinstance(x, str)}
    return {key: x if key in words else _read_operators(f"{name}.{key}", x, matrices) for key, x in given.items()}


def with_operators(data: Table, matrices: Matrices) -> Table:
    """The file, with the formulas of its models and its task read in terms of the declared matrices."""
    tables = [key for key in _DESCRIPTIONS if matrices and isinstance(data.get(key), dict)]
    return data | {key: _read_operators(key, data[key], matrices) for key in tables}


def matrix_axis(matrix: sp.MatrixSymbol, given: object) -> list[list[sp.Expr | list[sp.Expr]]]:
    """The grid's values for a declared name: a list of matrices, as lists of rows, or of flat vectors."""
    name, first, depth = f"grid.{matrix.name}", given, 0
    while isinstance(first, list) and first:
        first, depth = first[0], depth + 1
    # At d = 1 a vector and a matrix have one shape, and either form will do.
    is_vector = matrix.cols == 1 and (matrix.rows != 1 or depth < 3)
    own_depth, example = (1, "[[1, 0], [2, 3]]") if is_vector else (2, "[[[1, 0], [0, 2]], [[1, 2], [0, 1]]]")
    if not isinstance(given, list) or depth < own_depth:
        raise BadInput(f"{name} must be a list of {'vectors' if is_vector else 'matrices'}, such as {example}")
    read = values.vector if is_vector else values.square
    found = [read(name, read_formulas(name, x)) for x in ([given] if depth == own_depth else given)]
    for value in found:
        if value.free_symbols:
            raise BadInput(f"{name} must hold only numbers, got {values.shown(value.tolist())}")
        if matrix.rows.is_Integer and value.rows != matrix.rows:
            raise BadInput(f"{name} has a value of size {value.rows}, but d is {matrix.rows}")
    return [list(value) if is_vector else value.tolist() for value in found]
