"""One table of a TOML file as the arguments of a description."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import sympy as sp

from theory.inputs.formulas import formula
from theory.models import values
from theory.models.errors import BadInput

Table = dict[str, Any]
Built = TypeVar("Built")


def checked_table(where: str, given: object, keys: Iterable[str] | None = None) -> Table:
    if not isinstance(given, dict):
        raise BadInput(f"{where} must be a table of keys and values, got {values.shown(given)}")
    for key in given:
        if keys is not None and key not in keys:
            raise values.unknown(f"key in {where}:", key, keys)
    return dict(given)


def field_names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


def word_fields(*kinds: type) -> set[str]:
    """The fields whose text is a word, such as "uniform", and no formula."""
    return {field.name for kind in kinds for field in dataclasses.fields(kind) if isinstance(field.default, str)}


def read_formulas(name: str, given: object) -> Any:
    """With every text read as a formula."""
    if isinstance(given, list):
        return [read_formulas(name, x) for x in given]
    if isinstance(given, dict):
        return {key: read_formulas(f"{name}.{key}", x) for key, x in given.items()}
    return formula(name, given) if isinstance(given, str) else given


def symbol_names(given: object) -> set[str]:
    """Of all the formulas in it, at any depth."""
    if isinstance(given, list | dict):
        return set().union(*map(symbol_names, given.values() if isinstance(given, dict) else given))
    if isinstance(given, str):
        with contextlib.suppress(BadInput):  # whoever reads that key reports it
            return {x.name for x in formula("it", given).free_symbols}
    return {x.name for x in given.free_symbols} if isinstance(given, sp.Basic) else set()


def pop_kind(where: str, table: Table, keys: Iterable[str], kinds: Mapping[str, type]) -> type | None:
    """The class that one of `keys` names, by its name in `kinds` or by its own, in any case and spacing."""

    def squeezed(name: str) -> str:
        return re.sub("[-_ ]", "", name.lower())

    named = {key: table.pop(key) for key in keys if key in table}
    known = {squeezed(x): kind for name, kind in kinds.items() for x in (name, kind.__name__)}
    found = {
        known.get(squeezed(str(name))) or kinds[values.choice(f"{where} {key}", name, kinds)]
        for key, name in named.items()
    }
    if len(found) > 1:
        raise BadInput(f"in {where}, {' and '.join(named)} disagree; keep one of them")
    return next(iter(found), None)


def build_from_keys(kind: type[Built], where: str, given: object, **defaults: object) -> Built:
    table, words = checked_table(where, given, field_names(kind)), word_fields(kind)
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.default is dataclasses.MISSING and field.name not in table | defaults:
            raise BadInput(f"{where} needs the key {field.name}")
    try:
        return kind(**defaults | {key: x if key in words else read_formulas(key, x) for key, x in table.items()})
    except BadInput as error:
        raise BadInput(f"in {where}: {error}") from None
