"""A progress bar for long runs: in a terminal or a notebook, never in a pipe."""

import sys
from typing import Any

from tqdm import tqdm

_DELAY = 1.5  # seconds before a bar appears


def _watched() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") or (sys.stderr is not None and sys.stderr.isatty())


def progress(total: int, unit: str, description: str = "", initial: int = 0) -> Any:
    return tqdm(
        total=total,
        initial=initial,
        unit=f" {unit}",
        unit_scale=total > 9999,
        desc=description,
        delay=_DELAY,
        leave=False,
        disable=not _watched(),
    )
