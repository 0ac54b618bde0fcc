"""This module reads the vectors, matrices and Gaussians that a TOML file declares, and their values in its grid."""

import re
from collections.abc import Collection

import sympy as sp

from theory.inputs.keys import Matrices, Table, checked_table, read_formulas
from theory.inputs.tokens import plain_name
from theory.models import values
from theory.models.errors import BadInput, inside
from theory.models.nodes import Gaussian

_SHAPES = {"matrix": "d, d", "vector": "d"}
_BY = r"×|\\times| by |(?<=[\w ])x(?=[\w ])|,"


def _new_name(written: object, taken: Collection[str]) -> str:
    name = plain_name(str(written))
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or name in ("d", "D", "pi", "and", "or"):
        raise BadInput(f"{values.shown(written)} cannot name a vector or a matrix; use a name such as A or w_1")
    if name in taken:
        raise BadInput(f"{name} is declared twice; keep one declaration")
    return name


def _sizes(shape: object) -> list[sp.Expr]:
    """Read one size or two, as in "vector", "d", ["n", "d"] and "n×d"."""
    if isinstance(shape, str):
        shape = re.split(_BY, _SHAPES.get(shape.lower(), shape))
    sizes = [values.count("a size", read_formulas("a size", x)) for x in sp.flatten([shape], cls=list)]
    if not 1 <= len(sizes) <= 2:
        raise values.wrong("a shape", 'one size or two, as in ["n", "d"]', shape)
    return sizes


def declared_matrices(data: Table, d: sp.Expr) -> dict[str, sp.MatrixSymbol]:
    """Read the table [matrices], or the lists `matrices` and `vectors`."""
    found: dict[str, sp.MatrixSymbol] = {}
    for key, usual in (("matrices", "matrix"), ("vectors", "vector")):
        given = data.get(key, [])
        shapes = [(x, usual) for x in given] if isinstance(given, list) else checked_table(key, given).items()
        for written, shape in shapes:
            name = _new_name(written, found)
            kind = values.choice(f"in [matrices], {name}", str(shape).lower(), _SHAPES)
            found[name] = sp.MatrixSymbol(name, d, d if kind == "matrix" else 1)
    return found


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
    for written, entry in table.items():
        name = _new_name(written, found)
        with inside(f"in [symbols], {name}"):
            if isinstance(entry, dict):
                found[name] = _gaussian(name, entry, found, [*map(plain_name, table)])
            else:
                found[name] = sp.MatrixSymbol(name, *[*_sizes(entry), 1][:2])
    return list(found.values())
