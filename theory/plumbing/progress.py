"""Long runs show a progress bar in a terminal or a notebook, and never in a pipe."""

import sys
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
_DELAY = 0.5  # seconds before a bar appears; a command has by then spent another on its imports


def _watched() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") or (sys.stderr is not None and sys.stderr.isatty())


@cache
def say_once(text: str) -> None:
    """Tell someone who is watching why they have to wait."""
    if _watched():
        print(text, file=sys.stderr, flush=True)


def progress(total: int | None, unit: str, description: str = "", **options: Any) -> Any:
    """Make a tqdm bar. Without a total it counts."""
    from tqdm import tqdm  # `import theory` does not wait for it

    return tqdm(
        total=total,
        unit=f" {unit}",
        unit_scale=(total or 0) > 9999,
        desc=description,
        delay=_DELAY,
        leave=False,
        disable=not _watched(),
        **options,
    )


def each(items: Collection[Item], unit: str, description: str) -> Iterator[Item]:
    """Go through the items, under a bar if there are several."""
    return iter(progress(len(items), unit, description, iterable=items) if len(items) > 1 and _watched() else items)
