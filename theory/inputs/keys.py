"""This module reads the tables of a TOML file, and the formulas in them."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

from theory.inputs.formulas import NO_MATRICES, formula, operator
from theory.inputs.formulas import Matrices as Matrices
from theory.models import values
from theory.models.errors import BadInput

Table = dict[str, Any]


def checked_table(where: str, given: object, keys: Collection[str] | None = None) -> Table:
    """Return a copy of a table, and refuse any key that is not one of `keys`."""
    if not isinstance(given, dict):
        raise values.wrong(where, "a table of keys and values", given)
    values.require_known(f"key in {where}:", given, given if keys is None else keys)
    return dict(given)


def everything_in(given: object) -> Iterator[Any]:
    """Yield a value, and then all that its tables and lists hold at any depth."""
    yield given
    if isinstance(given, list | dict):
        for item in given.values() if isinstance(given, dict) else given:
            yield from everything_in(item)


def tables_in(given: object) -> list[Table]:
    return [x for x in everything_in(given) if isinstance(x, dict)]


def symbol_names(given: object) -> set[str]:
    """Return the names in all the formulas that a value holds."""
    names = set()
    for text in {x for x in everything_in(given) if isinstance(x, str)}:
        with contextlib.suppress(BadInput):  # whoever reads that key reports it
            names |= {x.name for x in formula("it", text).free_symbols}
    return names


def read_formulas(name: str, given: object, matrices: Matrices = NO_MATRICES) -> Any:
    """Read every text in a value as a formula, or as true or false."""
    if isinstance(given, list):
        return [read_formulas(name, x, matrices) for x in given]
    if isinstance(given, dict):
        return {key: read_formulas(f"{name}.{key}", x, matrices) for key, x in given.items()}
    if not isinstance(given, str):
        return given
    if (word := given.strip().lower()) in ("true", "false"):
        return word == "true"
    return operator(name, given, matrices)
