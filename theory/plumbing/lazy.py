"""An exported name's module is imported on first use, so that a program waits only for what it needs."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module


def on_first_use(package: str, homes: Mapping[str, str]) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Make a package's `__getattr__` and `__dir__`. `homes` has each name's module; a module is its own home."""
    namespace = vars(sys.modules[package])

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{homes[name]}")
        return namespace.setdefault(name, module if homes[name] == name else getattr(module, name))

    return load, lambda: sorted({*namespace, *homes})
