"""This module gives tables and figures by name: the built-in ones, and those of training results."""

import inspect
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from checks import claim_file, suite
from checks.budget import chosen_seed
from checks.results import Judged
from reports import training
from reports.figures import FIGURES
from reports.style import Plot
from reports.tables import TABLES
from theory.models import values
from theory.models.errors import BadInput


def given(what: str, options: Mapping[str, Any], takes: Container[str] = ()) -> dict[str, Any]:
    """Return the options that have a value, or refuse one that would be ignored."""
    found = {key: x for key, x in options.items() if x is not None}
    if extra := [key for key in found if key not in takes]:
        raise BadInput(f"the {what} takes no --{extra[0]}")
    return found


def _built(
    kind: str, known: Mapping[str, Any], of_result: Callable[..., Any], name: str, options: dict[str, Any]
) -> tuple[Any, str]:
    """Build a table or a figure with its caption. `name` may also be the path of a result file."""
    if name in known:
        build, caption = known[name]
        return build(**given(f"{kind} {name}", options, inspect.signature(build).parameters)), caption
    if not name.lower().endswith(".json"):
        values.require_known(kind, [name], [*known, *training.best()])
    given(f"{kind} {name}", options)
    return training.built(of_result, name)


def judged(file: Path | None, seed: int | None) -> Judged:
    """Judge the claims of a TOML file, or without one those of the papers."""
    chosen = chosen_seed(seed)
    return claim_file.read(file).judged(seed) if file else suite.by_paper(suite.run(suite.CLAIMS, chosen))


def table(name: str, **options: Any) -> tuple[pd.DataFrame, str]:
    frame, caption = _built("table", TABLES, training.table, name, options)
    return frame, frame.attrs.get("caption", caption)


def figure(name: str, **options: Any) -> tuple[Plot, str]:
    return _built("figure", FIGURES, training.figure, name, options)
