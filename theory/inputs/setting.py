"""This module reads one model and one task, from a command's flags and an optional file."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import sympy as sp

from theory import symbols
from theory.inputs import documents
from theory.inputs.descriptions import PREDICTORS, TASKS, field_types, read_field
from theory.inputs.formulas import formula
from theory.inputs.tokens import plain_name
from theory.models import AnyTask, Attention, Predictor, Task, single_head, two_head, values
from theory.models import grid as grids
from theory.models.description import among, bind, substitute, symbols_of
from theory.models.errors import BadInput

_USUAL = {"d": sp.Integer(5), "D": sp.Integer(1000)}


def assignments(flag: str, texts: list[str] | None) -> dict[str, str]:
    """Read texts of the form "name=value"."""
    found = {}
    for text in texts or ():
        name, sign, value = text.partition("=")
        if not sign:
            raise values.wrong(flag, "name=value", text)
        found[plain_name(name.strip())] = value
    return found


def intervals(texts: list[str] | None) -> dict[str, list[sp.Expr | None]]:
    """Read texts of the form "name=low:high", where either end may be left out."""
    pairs = assignments("--bound", texts).items()
    return {name: [formula("--bound", x) if x.strip() else None for x in text.split(":")] for name, text in pairs}


def _papers_model(heads: int | None, given: dict[str, sp.Expr]) -> Attention:
    usual = 1 if given.keys().isdisjoint(["c", "m", "n"]) else 2
    if values.whole("--heads", usual if heads is None else heads, 1, 2) == 2:
        return two_head(symbols.c, symbols.v, m=given.pop("m", 2), n=given.pop("n", 1))
    return single_head(symbols.v)


def _resolve(given: Mapping[str, sp.Expr]) -> dict[str, sp.Expr]:
    """Put the values into each other, so that v may be sqrt(d)."""
    needs = {name: {x.name for x in value.free_symbols} & (set(given) - {name}) for name, value in given.items()}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        names = " and ".join(sorted(set(error.args[1])))
        raise BadInput(f"{names} are given in terms of each other; give one of them a number") from None
    resolved: dict[str, sp.Expr] = {}
    for name in order:
        resolved[name] = values.scalar(name, substitute(given[name], resolved))
    return {name: resolved[name] for name in given}


def with_explicit_matrices(document: documents.Document, overridden: Collection[str] = ()) -> documents.Document:
    """Put in each declared matrix to which the grid gives one value."""
    single = {x: document.grid[x][0] for x in document.matrices if len(document.grid.get(x, ())) == 1}
    given = among(single, single.keys() - overridden)
    if given and "d" not in {*overridden, *document.grid}:
        given["d"] = next(iter(given.values())).rows
    grid = {name: axis for name, axis in document.grid.items() if name not in single}
    return replace(document, model=bind(document.model, given), task=bind(document.task, given), grid=grid)


def read_setting(
    file: Path | None, heads: int | None, texts: Mapping[str, str | None], usual: Mapping[str, sp.Expr] = _USUAL
) -> tuple[Predictor, AnyTask]:
    """Return the model and the task at the values that `texts` gives to symbols and fields.

    Those outrank the file, of whose grid only single values count.
    """
    flags = {name: text for name, text in texts.items() if text is not None}
    if file is not None and heads is not None:
        raise BadInput("give --heads or --model, not both")
    document = None if file is None else with_explicit_matrices(documents.read(file, flags=flags), flags)
    own = symbols_of(document.model, document.task) if document else {}
    hints = field_types(*PREDICTORS.values(), *TASKS.values()) | dict.fromkeys(own)
    read = {name: read_field(name, hints.get(name), text, {}) for name, text in flags.items()}
    given = {name: x for name, x in read.items() if isinstance(x, sp.Expr)}
    words = among(read, read.keys() - given)
    mentioned = {x.name for value in given.values() for x in value.free_symbols}
    model: Predictor
    task: AnyTask
    if document is None:
        given = _resolve({**usual, **given})
        model, task = _papers_model(heads, given), Task(symbols.d, symbols.D)
    else:
        model, task = document.model, document.task
        for name, axis in document.grid.items():
            found = axis if name in document.matrices else grids.points({name: axis}, 10**5)
            if len(found) == 1:  # it is a number, as a single matrix has been put in
                given = found[0] | given
            elif name not in given and (name in _USUAL or name not in symbols_of(model)):
                raise BadInput(f"{file} has several values for {name}; leave one there, or give --set {name}=...")
        given = _resolve(among(usual, symbols_of(task)) | given)
    # A name that served only other flags has done its work.
    spent = mentioned - grids.settable_names(model, task)
    model, task = grids.placed(among(given, given.keys() - spent) | words, [model, task])
    return model, task
