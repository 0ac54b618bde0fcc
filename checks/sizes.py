"""The sizes of any task, by their letters."""

import sympy as sp

from theory.models import AnyTask
from theory.models.mixture import components

_LETTERS = ("d", "D", "s", "n")


def _of_each(task: AnyTask, letter: str) -> list[sp.Expr | None]:
    return [getattr(part, letter, None) for _, part in components(task)]


def shared_sizes(task: AnyTask) -> dict[str, sp.Expr]:
    """Those on which all the tasks of a mixture agree."""
    found = {letter: set(_of_each(task, letter)) for letter in _LETTERS}
    return {letter: sizes.pop() for letter, sizes in found.items() if len(sizes) == 1 and None not in sizes}


def counting_symbols(task: AnyTask) -> set[sp.Symbol]:
    return {x for letter in _LETTERS for size in _of_each(task, letter) if size is not None for x in size.free_symbols}


def example_counts(task: AnyTask) -> list[sp.Expr]:
    """Each task's D or n. Empty if only the user's code knows one of them."""
    counts = [n if D is None else D for D, n in zip(_of_each(task, "D"), _of_each(task, "n"), strict=True)]
    return [] if None in counts else counts


def usual_growing(task: AnyTask) -> sp.Symbol | None:
    """The symbol that is the task's D. In a mixture it is that of one task, and the others' may depend on it."""
    sizes = _of_each(task, "D")
    symbols = {x for size in sizes if size is not None for x in size.free_symbols}
    return symbols.pop() if None not in sizes and len(symbols) == 1 and symbols <= set(sizes) else None
