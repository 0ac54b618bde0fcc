"""Models, tasks and grids from TOML: model files, claim files and sweep files."""

import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from theory import symbols
from theory.inputs.keys import Table, read_formulas, symbol_names
from theory.inputs.keys import checked_table as checked_table
from theory.inputs.matrices import Matrices
from theory.inputs.matrix_tables import declared_matrices, matrix_axis, with_operators
from theory.inputs.model_tables import ModelTable, build_model, read_model_table
from theory.inputs.task_tables import build_task, kind_by_keys, kind_by_names, read_task_table, stated_dimensions
from theory.inputs.tokens import plain_name
from theory.models import OLS, AnyTask, GradientDescent, Lasso, Predictor, Ridge, SparseTask, Task, values
from theory.models.errors import BadInput
from theory.plumbing.files import read_text

FORMAT = 1
MAX_BYTES = 4 * 2**20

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
    "expected",
    "id",
    "source",
    "statement",
    "note",
)
SWEEP_KEYS = ("name", "prompts", "seed", "method")
_SHARED_KEYS = ("format", "model", "task", "grid", "matrices", "vectors")
_SPARSE_BY_DEFAULT = (OLS, Ridge, Lasso, GradientDescent)  # format 1 has always read their files so

Built = TypeVar("Built")


@dataclass(frozen=True)
class Document:
    model: Predictor
    task: AnyTask
    grid: Table
    options: Table  # the other keys that the file has
    matrices: Matrices  # those that it declares, by name


def symbols_in(*tables: object) -> set[str]:
    """The names in the formulas of the models and tasks of these files or claims."""
    return symbol_names([x.get(key) for x in tables if isinstance(x, dict) for key in ("model", "rival", "task")])


def _implied_kind(models: Iterable[ModelTable], names: set[str], taken: set[str]) -> type:
    """The kind of a task whose keys fit either: by the names that get values, or else by the models."""
    if all(model.kind in _SPARSE_BY_DEFAULT for model in models):
        return kind_by_names(names) or SparseTask
    # Formulas often have an n or an s of their own, which is no size.
    return kind_by_names(names - (taken - {"D"})) or Task


def document(data: Table, keys: Iterable[str], *, flags: Collection[str] = (), taken: Collection[str] = ()) -> Document:
    """`flags` are names that get values from outside the file, and `taken` are symbols in use there."""
    if (version := data.get("format", FORMAT)) != FORMAT:
        raise BadInput(f"it has format {values.shown(version)}, and this version reads {FORMAT}")
    options = checked_table("the file", data, [*_SHARED_KEYS, *keys])
    if "model" not in options:
        raise BadInput("the file needs a [model]")
    matrices = declared_matrices(options)
    options = with_operators(options, matrices)
    taken = {*taken, *symbols_in(options)}
    axes = checked_table("[grid]", options.get("grid", {}))
    grid = {plain_name(name): read_formulas(f"grid.{name}", axis) for name, axis in axes.items()}
    if len(grid) < len(axes):
        raise BadInput("[grid] names one symbol twice, by its Greek letter and by its name")
    grid |= {name: matrix_axis(matrix, grid[name]) for name, matrix in matrices.items() if name in grid}
    models = {key: read_model_table(f"[{key}]", options[key]) for key in ("model", "rival") if key in options}
    table = read_task_table("[task]", options.get("task", {}))
    kind = kind_by_keys(table) or _implied_kind(models.values(), {*grid, *flags}, taken)
    dimensions = [*stated_dimensions(table), *(d for model in models.values() for d in model.dimensions()), symbols.d]
    task = build_task(table, kind, {"d": dimensions[0]})
    options |= {key: build_model(model, task) for key, model in models.items()}
    if not isinstance(options.get("name", ""), str):
        raise BadInput(f"name must be text in quotes, got {values.shown(options['name'])}")
    options |= {key: read_formulas(key, options[key]) for key in ("prompts", "seed") if key in options}
    others = {key: x for key, x in options.items() if key not in _SHARED_KEYS}
    return Document(options["model"], task, grid, others, matrices)


def _parse(text: str) -> Table:
    try:
        table = tomllib.loads(text, parse_float=Decimal)
        repr(table)
        return table
    except tomllib.TOMLDecodeError:
        raise
    except ValueError:  # Python neither reads nor prints an integer of thousands of digits
        raise OverflowError from None


def read_with(path: Path, build: Callable[[Table], Built]) -> Built:
    """What `build` makes of a file's tables. Every refusal names the file."""
    text = read_text(path, MAX_BYTES).replace("\u00a0", " ")  # as pasted from a web page
    try:
        return build(_parse(text))
    except tomllib.TOMLDecodeError as error:
        hint = '; use straight quotes (")' if set(text) & set("“”‘’") else ""
        hint += (
            "; put LaTeX between single quotes (')" if "Unescaped" in str(error) or "hex value" in str(error) else ""
        )
        raise BadInput(f"{path} is not valid TOML: {error}{hint}") from None
    except (RecursionError, ArithmeticError):
        raise BadInput(f"{path} has lists nested too deeply, or a number that is too large") from None
    except BadInput as error:
        raise type(error)(f"{path}: {error}") from None


def read(
    path: Path, keys: Iterable[str] = (*CLAIM_KEYS, *SWEEP_KEYS, "paper", "claims"), flags: Table | None = None
) -> Document:
    """`keys` are those allowed beside the model, the task and the grid. `flags` are the texts of a command's flags."""

    def build(data: Table) -> Document:
        claims = data["claims"] if isinstance(data.get("claims"), list) else []
        return document(data, keys, flags=flags or (), taken=symbols_in(*claims) | symbol_names(flags))

    return read_with(path, build)
