"""This is the command line. It also gives every name of the shell: `iclverify.Task`, `iclverify.verify`, and so on.

Each name is imported on first use, and each command imports what it needs when it runs, so that help is quick.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

# The names are those in the `__all__` of these modules. The first module that has a name gives it.
_HOMES = (
    "iclverify.namespace",
    "theory",
    "theory.symbols",
    "theory.sparse",
    "theory.traces",
    "montecarlo",
    "checks",
    "reports",
)


def __dir__() -> list[str]:
    return sorted({name for home in _HOMES for name in import_module(home).__all__})


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if not name.startswith("_") and not find_spec(f"{__name__}.{name}"):  # Python asks here for a submodule too
        for module in map(import_module, _HOMES):
            if name in module.__all__:
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
