"""This module gives tables and figures by name: the built-in ones, and those of training results."""

import inspect
from collections.abc import Callable, Container, Mapping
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


def _given(what: str, options: Mapping[str, Any], takes: Container[str] = ()) -> dict[str, Any]:
    """Return the options that have a value, or refuse one that would be ignored."""
    given = {key: x for key, x in options.items() if x is not None}
    if extra := [key for key in given if key not in takes]:
        raise BadInput(f"the {what} takes no --{extra[0]}")
    return given


def _built(
    kind: str, known: Mapping[str, Any], of_result: Callable[..., Any], name: str, options: dict[str, Any]
) -> tuple[Any, str]:
    """Build a table or a figure with its caption. `name` may also be the path of a result file."""
    if entry := known.get(name):
        return entry.build(
            **_given(f"{kind} {name}", options, inspect.signature(entry.build).parameters)
        ), entry.caption
    if name not in (kept := training.best()) and not name.lower().endswith(".json"):
        raise values.unknown(kind, name, [*known, *kept])
    _given(f"{kind} {name}", options)
    return training.built(of_result, name)


def judged(name: str, seed: int | None, **options: Any) -> Judged:
    """Judge the papers' claims, or those of the TOML file `name`."""
    _given(f"table {name}", options)
    if name == "claims":
        return suite.by_paper(suite.run(suite.CLAIMS, seed or 0))
    return claim_file.read(values.path("name", name)).judged(seed)


def table(name: str, **options: Any) -> tuple[pd.DataFrame, str]:
    frame, caption = _built("table", TABLES, training.table, name, options)
    return frame, frame.attrs.get("caption", caption)


def figure(name: str, **options: Any) -> tuple[Plot, str]:
    return _built("figure", FIGURES, training.figure, name, options)
