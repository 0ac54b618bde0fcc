"""This module gives tables and figures by name: the built-in ones, and those of training results."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from checks import claim_file, suite
from checks.results import Judged
from reports import training
from reports.figures import FIGURES
from reports.style import Plot
from reports.tables import TABLES
from theory.models import values
from theory.models.errors import BadInput


def _built(
    kind: str, known: Mapping[str, Any], of_result: Callable[..., Any], name: str, options: dict[str, Any]
) -> tuple[Any, str]:
    """Build a table or a figure with its caption. `name` may also be the path of a result file."""
    kept, given = training.best(), {key: x for key, x in options.items() if x is not None}
    if name not in known and name not in kept and not name.lower().endswith(".json"):
        raise values.unknown(kind, name, [*known, *kept])
    takes = inspect.signature(known[name].build).parameters if name in known else ()
    if extra := [key for key in given if key not in takes]:
        raise BadInput(f"the {kind} {name} takes no --{extra[0]}")
    if name in known:
        return known[name].build(**given), known[name].caption
    return training.built(of_result, name)


def judged(name: str, seed: int | None, **options: Any) -> Judged:
    """Judge the papers' claims, or those of the TOML file `name`."""
    if extra := [key for key, x in options.items() if x is not None]:
        raise BadInput(f"the table {name} takes no --{extra[0]}")
    if name == "claims":
        return suite.by_paper(suite.run(suite.CLAIMS, seed or 0))
    return claim_file.read(values.path("name", name)).judged(seed)


def table(name: str, **options: Any) -> tuple[pd.DataFrame, str]:
    frame, caption = _built("table", TABLES, training.table, name, options)
    return frame, frame.attrs.get("caption", caption)


def figure(name: str, **options: Any) -> tuple[Plot, str]:
    return _built("figure", FIGURES, training.figure, name, options)
