"""This module gives the sizes of any task, by their letters."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from theory import symbols
from theory.models import AnyTask, Predictor, values
from theory.models.description import named, symbols_of
from theory.models.errors import BadInput
from theory.models.mixture import components

_LETTERS = ("d", "D", "s", "n")


def _of_each(task: AnyTask, letter: str) -> list[sp.Expr | None]:
    return [getattr(part, letter, None) for _, part in components(task)]


def shared_sizes(task: AnyTask) -> dict[str, sp.Expr]:
    """Return the sizes on which all the tasks of a mixture agree."""
    found = {letter: set(_of_each(task, letter)) for letter in _LETTERS}
    return {letter: sizes.pop() for letter, sizes in found.items() if len(sizes) == 1 and None not in sizes}


def counting_symbols(task: AnyTask) -> set[sp.Symbol]:
    return {x for letter in _LETTERS for size in _of_each(task, letter) if size is not None for x in size.free_symbols}


def example_counts(task: AnyTask) -> list[sp.Expr]:
    """List each task's D or n. The list is empty if only the user's code knows one of them."""
    counts = [n if D is None else D for D, n in zip(_of_each(task, "D"), _of_each(task, "n"), strict=True)]
    return [] if None in counts else counts


def usual_growing(task: AnyTask) -> sp.Symbol | None:
    """Return the symbol that is the task's D. In a mixture it is that of one task, and the others' may depend on it."""
    sizes = _of_each(task, "D")
    found = {x for size in sizes if size is not None for x in size.free_symbols}
    return found.pop() if None not in sizes and len(found) == 1 and found <= set(sizes) else None


def open_length(task: AnyTask, grid: Mapping[Any, object] | None) -> sp.Symbol | None:
    """Return the task's D if it has no value. A comparison or an optimum is then about large D."""
    D = usual_growing(task)
    return None if D is None or D.name in named({} if grid is None else grid, "grid") else D


def growing_symbol(models: Sequence[Predictor], task: AnyTask, growing: object) -> tuple[AnyTask, sp.Symbol]:
    """Return the task, and the symbol that tends to infinity. By default that is D, even if it has a value."""
    known, D = symbols_of(task, *models), shared_sizes(task).get("D")
    if growing is not None and not isinstance(growing, str | sp.Symbol):
        raise values.wrong("growing", "a symbol or its name, such as 'd'", growing)
    if growing is not None and str(growing) in known:
        return task, known[str(growing)]
    if growing is not None and (str(growing) != "D" or D is None):
        raise values.unknown("symbol in growing:", str(growing), known)
    if D is not None and D.is_number:
        task = task._replace({}, D=known.get("D", symbols.D))
    if (usual := usual_growing(task)) is not None:
        return task, usual
    raise BadInput(
        f"this {type(task).__name__} has no single symbol D, so make a size a symbol and say that it tends to "
        "infinity, as in growing='d', or use kind='exact'"
    )
