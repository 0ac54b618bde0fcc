"""This module holds what every description shares: symbols matched by name, substitution and printing."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import sympy as sp

from theory.models import abstract, values
from theory.models.errors import BadInput, comparing

if TYPE_CHECKING:
    from theory.models.task import AnyTask

_MAX_EXPONENT = 10**4


def by_name(symbols: Iterable[sp.Symbol]) -> dict[str, sp.Symbol]:
    """Return symbols by name, in alphabetical order. Two different symbols of one name raise."""
    found: dict[str, sp.Symbol] = {}
    for symbol in symbols:
        if found.setdefault(symbol.name, symbol) != symbol:
            raise BadInput(
                f"two different symbols are named {symbol.name!r} (their assumptions or shapes differ); "
                "make the symbol once and reuse it"
            )
    return dict(sorted(found.items()))


def named(mapping: Mapping[Any, Any], argument: str = "values") -> dict[str, Any]:
    """Key by names a mapping that is keyed by symbols or names."""
    if not isinstance(mapping, Mapping) or not all(
        isinstance(key, str | sp.Symbol | sp.MatrixSymbol) for key in mapping
    ):
        raise BadInput(f"{argument} must map symbols or their names to values, got {values.shown(mapping)}")
    result = {key if isinstance(key, str) else key.name: value for key, value in mapping.items()}
    if len(result) < len(mapping):
        raise BadInput(f"{argument} names one symbol twice")
    return result


def _symbols(value: Any) -> Iterator[sp.Symbol]:
    if isinstance(value, tuple):
        for item in value:
            yield from _symbols(item)
    elif isinstance(value, sp.Basic):
        yield from abstract.symbols_in(value)
    else:
        yield from getattr(value, "free_symbols", ())


def substitute(value: Any, given: Mapping[str, sp.Expr]) -> Any:
    """Replace symbols by name in an expression, a description or a tuple of them."""
    if isinstance(value, tuple):
        return tuple(substitute(item, given) for item in value)
    if isinstance(value, Description):
        return value._replace(given)
    rule = {symbol: given[symbol.name] for symbol in _symbols(value) if symbol.name in given}
    for power in value.atoms(sp.Pow, sp.MatPow) if rule else ():  # exact arithmetic would never finish
        if (exponent := power.exp.xreplace(rule)).is_Rational and abs(exponent) > _MAX_EXPONENT:
            raise BadInput(f"the exponent of {power} must be at most {_MAX_EXPONENT:,}")
    if rule and (values.is_abstract(value) or any(x.is_Matrix for x in value.free_symbols)):
        return abstract.replaced(value, given)
    with comparing():
        return value.xreplace(rule) if rule else value


def plain(value: sp.Expr) -> int | float:
    return int(value) if value.is_Integer and abs(value) < 2**63 else float(value)


def _text(value: Any) -> str:
    if isinstance(value, sp.MatrixBase):
        return str(list(value) if value.cols == 1 < value.rows else value.tolist())
    return repr(list(value) if isinstance(value, tuple) else value)


class Description:
    """The frozen dataclasses that describe a predictor or a task derive from this."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _rounding = values.FLOAT64_ROUNDING  # the share by which its long fractions may be off, as they were floats

    def _made_from(self, *given: object) -> Self:
        """Remember how coarse the floats in some input were, which their fractions no longer show."""
        if (rounding := values.rounding_of(given)) > self._rounding:
            object.__setattr__(self, "_rounding", rounding)
        return self

    def _store(self, **checked: Any) -> None:
        self._made_from(*(getattr(self, name) for name in checked))
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        by_name(self.free_symbols)

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields_of(self)}

    def _settable(self) -> set[str]:
        """Return the fields that `subs` and a grid can name."""
        return set(self._fields())

    def _on_task(self, task: "AnyTask") -> "Description":
        """Return what it stands for once a grid has settled the task."""
        return self

    def _replace(self, given: Mapping[str, sp.Expr], **fields: Any) -> Self:
        if not fields and not any(symbol.name in given for symbol in self.free_symbols):
            return self
        changed = {name: substitute(value, given) for name, value in self._fields().items() if name not in fields}
        try:
            return type(self)(**changed, **fields)._made_from(self)
        except TypeError as error:
            if built_in_kind(self) is type(self):
                raise
            raise BadInput(
                f"{type(self).__name__} cannot be made again from its fields ({error}); make it a frozen dataclass"
            ) from error

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set(_symbols(tuple(self._fields().values())))

    def subs(self, mapping: Mapping[Any, Any] | None = None, /, **keywords: Any) -> Self:
        """Return a copy with symbols replaced by name. A name that no symbol has may name a field."""
        given = {**named({} if mapping is None else mapping), **keywords}
        symbols, fields = by_name(self.free_symbols), self._settable()
        for name in given:
            if name not in symbols and name not in fields:
                raise values.unknown("symbol", name, symbols)
        return self._replace(
            abstract.checked_values(symbols, {name: x for name, x in given.items() if name in symbols}),
            **{name: x for name, x in given.items() if name not in symbols},
        )._made_from(given)

    def __repr__(self) -> str:
        parts = [
            f"{field.name}={_text(getattr(self, field.name))}"
            for field in fields_of(self)
            if field.default is dataclasses.MISSING or getattr(self, field.name) != field.default
        ]
        return f"{type(self).__name__}({', '.join(parts)})"


def fields_of(description: Description) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(description) if dataclasses.is_dataclass(description) else ()


def parts_of(description: Description) -> Iterator[Description]:
    """Yield the descriptions directly within one: heads, layers or tasks."""
    for value in description._fields().values():
        yield from (x for x in (value if isinstance(value, tuple) else [value]) if isinstance(x, Description))


def entries_of(description: Description) -> Iterator[sp.Basic]:
    """Yield every scalar and matrix in a description, and in its parts."""
    for value in description._fields().values():
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(item, Description):
                yield from entries_of(item)
            elif isinstance(item, sp.Basic):
                yield item


def with_entries(value: Any, change: Callable[[sp.Basic], sp.Basic]) -> Any:
    """Return a description with every scalar and matrix in it changed, in its parts too."""
    if isinstance(value, tuple):
        return tuple(with_entries(x, change) for x in value)
    if isinstance(value, Description) and fields_of(value):
        return dataclasses.replace(value, **{name: with_entries(x, change) for name, x in value._fields().items()})
    return change(value) if isinstance(value, sp.Basic) else value


def holds_abstract(*descriptions: Description) -> bool:
    """Tell whether a matrix without explicit entries is in them, be it inside a trace."""
    return any(
        values.is_abstract(x) or any(symbol.is_Matrix for symbol in x.free_symbols)
        for description in descriptions
        for x in entries_of(description)
    )


def built_in_kind(description: Description) -> type | None:
    """Return a description's class if it is ours, or the one of ours that it inherits from unchanged.

    Else give None.
    """
    own = type(description)
    kind = next(x for x in own.__mro__ if x.__module__.startswith(f"{__package__}."))
    if kind is own:
        return kind
    same_fields = dataclasses.is_dataclass(kind) and fields_of(description) == dataclasses.fields(kind)
    same_methods = all(getattr(own, x, None) is getattr(kind, x, None) for x in ("predict", "_predict", "fit"))
    return (
        kind
        if same_fields and same_methods and vars(description).keys() <= {*dir(kind), *description._fields()}
        else None
    )


def holds_own_code(description: Description) -> bool:
    """Tell whether a user's function or class is in it. That can change unseen, so no result of it may be kept."""
    has_function = any(callable(x) and not isinstance(x, sp.Basic) for x in description._fields().values())
    return has_function or built_in_kind(description) is None or any(map(holds_own_code, parts_of(description)))


def symbols_of(*descriptions: Description) -> dict[str, sp.Symbol]:
    return by_name(symbol for description in descriptions for symbol in description.free_symbols)


def bind(description: Any, point: Mapping[str, Any]) -> Any:
    """Substitute those names of a point that the description uses."""
    used = symbols_of(description)
    return description.subs({name: value for name, value in point.items() if name in used})


def require_numbers(route: str, *descriptions: Description) -> None:
    if names := list(symbols_of(*descriptions)):
        raise values.Unsupported(
            f"{route} needs numbers, but these are symbols: {', '.join(names)}. "
            f"Give values with .subs({names[0]}=...), or use expand for a formula"
        )


def record(value: Any) -> Any:
    """Return a description as plain JSON data. Stored files hold this, so its form must not change.

    Fields at their defaults are left out: a new option then leaves old records valid.
    """
    if isinstance(value, Description):
        fields = [field for field in fields_of(value) if getattr(value, field.name) != field.default]
        return {"type": type(value).__name__} | {x.name: record(getattr(value, x.name)) for x in fields}
    if isinstance(value, tuple | list):
        return [record(item) for item in value]
    if isinstance(value, sp.MatrixBase):
        return record(value.tolist())
    if isinstance(value, sp.Basic) and value.has(sp.MatrixExpr):  # as text, an identity would not show its size
        return [type(value).__name__, *map(record, value.args)]
    return str(value) if isinstance(value, sp.Basic) else value


def package_version() -> str:
    from importlib import metadata  # slow to import, and seldom needed

    try:
        return metadata.version("iclverify")
    except metadata.PackageNotFoundError:  # run from a checkout that is not installed
        return "unknown"
