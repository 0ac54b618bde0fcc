"""Models, tasks and grids from TOML: model files, claim files and sweep files."""

import dataclasses
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import sympy as sp

from theory import symbols
from theory.inputs.formulas import formula
from theory.inputs.tokens import plain_name
from theory.models import Attention, Head, Task, values
from theory.models.estimators import OLS, GradientDescent, Lasso, Ridge
from theory.models.predictor import Estimator
from theory.models.sparse import SparseTask
from theory.plumbing.files import read_text

FORMAT = 1
MAX_BYTES = 4 * 2**20

CLAIM_KEYS = ("name", "kind", "formula", "where", "seed", "rival", "rtol", "growing", "at", "exact", "expected")
SWEEP_KEYS = ("name", "prompts", "seed", "method")
_SHARED_KEYS = ("format", "model", "task", "grid")
_ESTIMATORS = {"ols": OLS, "ridge": Ridge, "lasso": Lasso, "descent": GradientDescent}
_WORDS = ("activation", "weights")  # keys whose text is no formula

Built = TypeVar("Built")


@dataclass(frozen=True)
class Document:
    model: Any
    task: Any
    grid: dict[str, Any]
    options: dict[str, Any]  # the other keys that the file has


def checked_table(where: str, given: Any, keys: Iterable[str] | None = None) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ValueError(f"{where} must be a table of keys and values, got {values.shown(given)}")
    for key in given:
        if keys is not None and key not in keys:
            raise values.unknown(f"key in {where}:", key, keys)
    return dict(given)


def _parsed(name: str, given: Any) -> Any:
    """With every text read as a formula."""
    if isinstance(given, list):
        return [_parsed(name, x) for x in given]
    if isinstance(given, dict):
        return {key: _parsed(f"{name}.{key}", x) for key, x in given.items()}
    return formula(name, given) if isinstance(given, str) and name not in _WORDS else given


def _made(kind: Any, where: str, given: Any, **defaults: Any) -> Any:
    fields = dataclasses.fields(kind)
    table = checked_table(where, given, [field.name for field in fields])
    for field in fields:
        if field.default is dataclasses.MISSING and field.name not in table | defaults:
            raise ValueError(f"{where} needs the key {field.name}")
    try:
        return kind(**defaults | {key: _parsed(key, x) for key, x in table.items()})
    except ValueError as error:
        raise ValueError(f"in {where}: {error}") from None


def _model(where: str, given: Any) -> tuple[Any, bool]:
    """The model, and whether it is to be whitened for the task."""
    table = checked_table(where, given)
    if "estimator" in table:
        kind = _ESTIMATORS[values.choice(f"{where} estimator", table.pop("estimator"), _ESTIMATORS)]
        return _made(kind, where, table), False
    checked_table(where, table, ["heads", "activation", "attend_to_self", "whitened", "estimator"])
    heads = table.pop("heads", None)
    if not isinstance(heads, list) or not heads:
        raise ValueError(f'{where} needs an estimator, or a list such as heads = [{{ A = "1/v", v = "v" }}]')
    whitened = values.flag("whitened", table.pop("whitened", False))
    heads = [_made(Head, f"head {k} of {where}", head) for k, head in enumerate(heads, 1)]
    return _made(Attention, where, table, heads=heads), whitened


def _task(model: Any, given: Any) -> Any:
    """Sizes that the file leaves out are symbols, but for a d that a matrix fixes."""
    table = checked_table("[task]", given)
    sizes = [len(x) for x in (table.get("covariance"), table.get("prior_mean")) if isinstance(x, list) and x]
    parts = [x for head in getattr(model, "heads", ()) for x in (head.A, head.b, head.u) if x is not None]
    d = next(iter(sizes + [x.rows for x in parts if x.is_Matrix]), symbols.d)
    if isinstance(model, Estimator):
        return _made(SparseTask, "[task]", table, d=d, s=sp.Symbol("s", real=True), n=sp.Symbol("n", real=True))
    return _made(Task, "[task]", table, d=d, D=symbols.D)


def document(data: dict[str, Any], keys: Iterable[str]) -> Document:
    if (version := data.get("format", FORMAT)) != FORMAT:
        raise ValueError(f"it has format {values.shown(version)}, and this version reads {FORMAT}")
    options = checked_table("the file", data, [*_SHARED_KEYS, *keys])
    if "model" not in options:
        raise ValueError("the file needs a [model]")
    models = {key: _model(f"[{key}]", options[key]) for key in ("model", "rival") if key in options}
    task = _task(models["model"][0], options.get("task", {}))
    for key, (model, whitened) in models.items():
        if whitened and task.covariance is None:
            raise ValueError(f"[{key}] is whitened, so [task] needs a covariance")
        options[key] = model.whitened(task.covariance) if whitened else model
    axes = checked_table("[grid]", options.get("grid", {}))
    grid = {plain_name(name): _parsed(f"grid.{name}", axis) for name, axis in axes.items()}
    if len(grid) < len(axes):
        raise ValueError("[grid] names one symbol twice, by its Greek letter and by its name")
    if not isinstance(options.get("name", ""), str):
        raise ValueError(f"name must be text in quotes, got {values.shown(options['name'])}")
    options |= {key: _parsed(key, options[key]) for key in ("prompts", "seed") if key in options}
    return Document(options["model"], task, grid, {k: x for k, x in options.items() if k not in _SHARED_KEYS})


def read_with(path: Path, build: Callable[[dict[str, Any]], Built]) -> Built:
    """What `build` makes of a file's tables. Every refusal names the file."""
    text = read_text(path, MAX_BYTES).replace("\u00a0", " ")  # as pasted from a web page
    try:
        return build(tomllib.loads(text, parse_float=Decimal))
    except tomllib.TOMLDecodeError as error:
        hint = '; use straight quotes (")' if set(text) & set("“”‘’") else ""
        hint += (
            "; put LaTeX between single quotes (')" if "Unescaped" in str(error) or "hex value" in str(error) else ""
        )
        raise ValueError(f"{path} is not valid TOML: {error}{hint}") from None
    except (RecursionError, ArithmeticError):
        raise ValueError(f"{path} has lists nested too deeply, or a number that is too large") from None
    except ValueError as error:
        raise type(error)(f"{path}: {error}") from None


def read(path: Path, keys: Iterable[str] = (*CLAIM_KEYS, *SWEEP_KEYS, "paper", "claims")) -> Document:
    """`keys` are those allowed beside the model, the task and the grid."""
    return read_with(path, lambda data: document(data, keys))
