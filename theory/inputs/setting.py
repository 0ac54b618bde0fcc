"""One model and one task, from a command's flags and an optional file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from theory import symbols
from theory.inputs import documents
from theory.inputs.formulas import formula
from theory.inputs.tokens import plain_name
from theory.models import Task, single_head, two_head, values
from theory.models import grid as grids
from theory.models.description import symbols_of

_USUAL = {"d": 5, "D": 1000}


def assignments(flag: str, texts: list[str] | None) -> dict[str, str]:
    """From "name=value"."""
    for text in texts or ():
        if "=" not in text:
            raise ValueError(f"{flag} takes name=value, got {values.shown(text)}")
    return {plain_name(text.partition("=")[0].strip()): text.partition("=")[2] for text in texts or ()}


def intervals(texts: list[str] | None) -> dict[str, list[Any]]:
    """From "name=low:high", where either end may be left out."""
    pairs = assignments("--bound", texts).items()
    return {name: [formula("--bound", x) if x.strip() else None for x in text.split(":")] for name, text in pairs}


def _papers_model(heads: int | None, given: dict[str, Any]) -> Any:
    two = [name for name in ("c", "m", "n") if name in given]
    if values.whole("--heads", (2 if two else 1) if heads is None else heads, 1, 2) == 2:
        return two_head(symbols.c, symbols.v, m=given.pop("m", 2), n=given.pop("n", 1))
    if two:
        raise ValueError(f"--{two[0]} belongs to two heads, but --heads is 1")
    return single_head(symbols.v)


def described(file: Path | None, heads: int | None, texts: Mapping[str, str | None]) -> tuple[Any, Any]:
    """`texts` gives symbols and fields by name. They outrank the file, of whose grid only single values count."""
    given = {name: formula(name, text) for name, text in texts.items() if text is not None}
    if file is None:
        model, task = _papers_model(heads, given), Task(symbols.d, symbols.D)
    elif heads is not None:
        raise ValueError("give --heads or --model, not both")
    else:
        document = documents.read(file)
        model, task = document.model, document.task
        for name, axis in document.grid.items():
            found = grids.points({name: axis}, 10**5)
            if len(found) > 1 and name not in given and (name in _USUAL or name not in symbols_of(model)):
                raise ValueError(f"{file} has several values for {name}; choose one with --set {name}=...")
            given = (found[0] if len(found) == 1 else {}) | given
    usual = {name: x for name, x in _USUAL.items() if name in symbols_of(task)}
    model, task = grids.placed(usual | given, [model, task])
    return model, task
