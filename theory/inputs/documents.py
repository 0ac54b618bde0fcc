"""This module reads models, tasks and grids from TOML: model files, claim files and sweep files."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import sympy as sp

from theory import symbols
from theory.inputs.descriptions import TASKS, field_types, model_table, read_model, read_task, split_kind
from theory.inputs.keys import Matrices, Table, read_formulas, symbol_names, tables_in
from theory.inputs.keys import checked_table as checked_table
from theory.inputs.matrix_tables import declared_matrices
from theory.inputs.tokens import plain_name
from theory.models import OLS, AnyTask, GradientDescent, Lasso, Predictor, Ridge, SparseTask, Task, values
from theory.models.description import among
from theory.models.errors import BadInput, inside
from theory.models.grid import matrix_axis
from theory.plumbing.files import read_text

FORMAT = 1
MAX_BYTES = 4 * 2**20
MAX_KEY_PARTS = 32  # tomllib's memory grows with the square of this

CLAIM_KEYS = (
    "name",
    "kind",
    "formula",
    "where",
    "seed",
    "rival",
    "rtol",
    "order",
    "growing",
    "at",
    "exact",
    "excess",
    "stationary",
    "expected",
    "id",
    "source",
    "statement",
    "note",
    "preamble",
    "symbols",
)
SWEEP_KEYS = ("name", "prompts", "seed", "method")
_SHARED_KEYS = ("format", "model", "task", "grid", "matrices", "vectors")
_CLASSICAL = (OLS, Ridge, Lasso, GradientDescent)
_ONLY_DENSE = field_types(Task).keys() - field_types(SparseTask)
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}""")

Built = TypeVar("Built")


@dataclass(frozen=True)
class Tables:
    grid: Table
    options: Table  # the other keys that the file has
    matrices: Matrices  # those that it declares, by name


@dataclass(frozen=True)
class Document(Tables):
    model: Predictor
    task: AnyTask


def symbols_in(data: Table) -> set[str]:
    """Return the names in the formulas of the models and tasks of a file, and of its claims."""
    return symbol_names([among(x, ("model", "rival", "task")) for x in tables_in(data)])


def _dimension(descriptions: list[object]) -> object:
    """Return the d that a table gives, or that a written-out vector or matrix fixes, or else the symbol."""
    for table in tables_in(descriptions):
        if "d" in table:
            return table["d"]
        for key, rows in table.items():
            if key != "weights" and isinstance(rows, list) and rows and not isinstance(rows[0], dict):
                return max(len(rows), len(rows[0]) if isinstance(rows[0], list) else 1)
    return "d"


def _kind_and_length(task: Table, valued: set[str], own: set[str]) -> tuple[type, str]:
    """Return the class of a task, and what the file calls its number of examples.

    `valued` are the names to which the grid or a flag gives values, and `own` those that are no sizes.
    """
    parts = tables_in(task)
    sizes = (valued - own).union(*parts)
    length = "n" if "n" in sizes and "D" not in sizes else "D"
    # An s from outside the table is the sparsity, unless the file shows that it means something else by it.
    is_other = sizes & _ONLY_DENSE or any("s" in x.values() for x in parts) or ("s" in own and length != "n")
    has_s = any("s" in x for x in parts) or ("s" in valued and not is_other)
    kinds = {split_kind("[task]", x, TASKS)[0] for x in parts}
    return (SparseTask, "n") if SparseTask in kinds or (has_s and Task not in kinds) else (Task, length)


def _option(key: str, given: object) -> Any:
    """Words may be in any case, and numbers and truth values may be in quotes."""
    if key in ("kind", "expected", "method") and isinstance(given, str):
        return given.lower()
    is_value = key in ("prompts", "seed", "order", "rtol", "exact", "excess", "stationary")
    return read_formulas(key, given) if is_value else given


def tables(data: Table, keys: Iterable[str], d: sp.Expr = symbols.d) -> Tables:
    """Read all of a file but its models and its task."""
    if (version := data.get("format", FORMAT)) != FORMAT:
        raise BadInput(f"it has format {values.shown(version)}, and this version reads {FORMAT}")
    data = checked_table("the file", data, [*_SHARED_KEYS, *keys])
    matrices, axes = declared_matrices(data, d), checked_table("[grid]", data.get("grid", {}))
    grid = {plain_name(name): read_formulas(f"grid.{name}", axis) for name, axis in axes.items()}
    if len(grid) < len(axes):
        raise BadInput("[grid] names one symbol twice, by its Greek letter and by its name")
    grid |= {name: matrix_axis(matrix, grid[name]) for name, matrix in matrices.items() if name in grid}
    return Tables(grid, {key: _option(key, x) for key, x in data.items() if key not in _SHARED_KEYS}, matrices)


def document(data: Table, keys: Iterable[str], flags: Table, taken: Collection[str] = ()) -> Document:
    """Read a file's tables. `flags` give values from outside it, and `taken` are the symbols of other claims."""
    models = among(data, ("model", "rival"))
    d = values.count("d", read_formulas("d", _dimension([data.get("task"), *models.values()])))
    rest = tables(data, keys, d)
    if "model" not in data:
        raise BadInput("the file needs a [model]")
    table, grid = checked_table("[task]", data.get("task", {})), rest.grid

    # Beside attention, formulas often have an n or an s of their own. A penalty or a step such as s/n uses the sizes.
    is_classical = all(model_table(f"[{key}]", x)[0] in _CLASSICAL for key, x in models.items())
    own = set() if is_classical else {*taken, *symbols_in(data), *symbol_names(flags)} - {"D"}
    kind, length = _kind_and_length(table, {*grid, *flags}, own)
    if kind is Task and isinstance(table.get("n"), int) and length == "n":  # as a symbol, so that formulas can use it
        grid = {"n": table.pop("n")} | grid
    task = read_task("[task]", table, kind, {"d": d, "D" if kind is Task else "n": length}, rest.matrices)

    options = rest.options | {key: read_model(f"[{key}]", x, task, rest.matrices) for key, x in models.items()}
    return Document(grid, options, rest.matrices, options.pop("model"), task)


def _parse(text: str) -> Table:
    if _LONG_KEY.search(text):
        raise BadInput(f"a key may have up to {MAX_KEY_PARTS} dotted parts")
    try:
        table = tomllib.loads(text, parse_float=Decimal)
        repr(table)
        return table
    except tomllib.TOMLDecodeError as error:
        raise BadInput(
            f"it is not valid TOML: {error}; text, fractions and formulas go between straight quotes, "
            "as in a = '1/2', and LaTeX needs single quotes"
        ) from None
    except ValueError:  # Python neither reads nor prints an integer of thousands of digits
        raise OverflowError from None


def read_with(path: Path, build: Callable[[Table], Built]) -> Built:
    """Return what `build` makes of a file's tables. Every refusal names the file."""
    text = read_text(path, MAX_BYTES).replace("\u00a0", " ")  # as pasted from a web page
    try:
        with inside(path):
            return build(_parse(text))
    except (RecursionError, ArithmeticError):
        raise BadInput(f"{path} has lists nested too deeply, or a number that is too large") from None


def read(
    path: Path, keys: Iterable[str] = (*CLAIM_KEYS, *SWEEP_KEYS, "paper", "claims"), flags: Table | None = None
) -> Document:
    """Read a file that may have `keys` beside its model, task and grid. `flags` are the texts of a command's flags."""
    return read_with(path, lambda data: document(data, keys, flags or {}))
