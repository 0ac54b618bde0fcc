"""This module holds what every description shares: checks, symbols matched by name, substitution and printing.

A field's type says how it is checked. It is a `Literal`, or is `Annotated` with the function that reads its value.
"""

import dataclasses
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, get_args, get_origin, get_type_hints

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
        raise values.wrong(argument, "a mapping from symbols or their names to values", mapping)
    result = {getattr(key, "name", key): value for key, value in mapping.items()}
    if len(result) < len(mapping):
        raise BadInput(f"{argument} names one symbol twice")
    return result


def among(mapping: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    """Return the entries that have one of these names."""
    return {name: value for name, value in mapping.items() if name in names}


def one_size(entries: Iterable[sp.Basic], what: str) -> int | None:
    """Return the d that the matrices among some entries share, if there are any."""
    sizes = {x.rows for x in entries if x.is_Matrix}
    if len(sizes) > 1:
        raise BadInput(f"{what} must have one size d, got sizes {sorted(sizes, key=str)}")
    return next(iter(sizes), None)


def substitute(value: Any, given: Mapping[str, sp.Expr]) -> Any:
    """Replace symbols by name in an expression, a description or a tuple of them."""
    if isinstance(value, tuple):
        return tuple(substitute(item, given) for item in value)
    if isinstance(value, Description):
        return value._replace(given)
    if not (own := among(given, {x.name for x in abstract.symbols_in(value)})):
        return value
    with comparing():
        for power in value.atoms(sp.Pow, sp.MatPow):  # exact arithmetic would never finish
            if (exponent := abstract.replaced(power.exp, own)).is_Rational and abs(exponent) > _MAX_EXPONENT:
                raise BadInput(f"the exponent of {power} must be at most {_MAX_EXPONENT:,}")
        return abstract.replaced(value, own)


def plain(value: sp.Expr) -> int | float:
    return int(value) if value.is_Integer and abs(value) < 2**63 else float(value)


def _text(value: Any) -> str:
    if isinstance(value, sp.MatrixBase):
        return str(list(value) if value.cols == 1 < value.rows else value.tolist())
    return repr(list(value) if isinstance(value, tuple) else value)


def _our_base(description: "Description") -> type:
    return next(x for x in type(description).__mro__ if x.__module__.startswith(f"{__package__}."))


@cache
def _field_types(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


class Description:
    """The frozen dataclasses that describe a predictor or a task derive from this."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _rounding = values.FLOAT64_ROUNDING  # the share by which its long fractions may be off, as they were floats

    def _made_from(self, *given: object) -> Self:
        """Remember how coarse the floats in some input were, which their fractions no longer show."""
        vars(self)["_rounding"] = max(values.rounding_of(given), self._rounding)
        return self

    def __post_init__(self) -> None:
        self._made_from(self._fields())
        hints = _field_types(_our_base(self))
        for field in fields_of(self):
            name, hint, value = field.name, hints.get(field.name), getattr(self, field.name)
            if get_origin(hint) is Literal:
                vars(self)[name] = values.choice(name, value, get_args(hint))
            elif get_origin(hint) is Annotated and not (value is field.default is None):
                _, read, *limits = get_args(hint)
                vars(self)[name] = read(name, value, *limits)
        by_name(self.free_symbols)
        one_size(entries_of(self), f"the vectors and matrices in {type(self).__name__}")

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields_of(self)}

    def _held(self) -> list[Any]:
        """List the values of the fields, and in place of a tuple its items."""
        return sp.flatten(self._fields().values(), cls=tuple)

    def _settable(self) -> set[str]:
        """Return the fields that `subs` and a grid can name."""
        return set(self._fields())

    def _on_task(self, task: "AnyTask") -> "Description":
        """Return what it stands for once a grid has settled the task."""
        return self

    def _replace(self, given: Mapping[str, sp.Expr], **fields: Any) -> Self:
        if not (fields or among(given, symbols_of(self))):
            return self
        changed = {name: substitute(value, given) for name, value in self._fields().items() if name not in fields}
        try:
            return type(self)(**changed, **fields)._made_from(self)
        except TypeError as error:
            if _our_base(self) is type(self):
                raise
            raise BadInput(
                f"{type(self).__name__} cannot be made again from its fields ({error}); make it a frozen dataclass"
            ) from error

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set().union(*map(abstract.symbols_in, self._held()))

    def subs(self, mapping: Mapping[Any, Any] | None = None, /, **keywords: Any) -> Self:
        """Return a copy with symbols replaced by name. A name that no symbol has may name a field."""
        given = {**named({} if mapping is None else mapping), **keywords}
        symbols = by_name(self.free_symbols)
        fields = among(given, self._settable() - symbols.keys())
        values.require_known("symbol", given.keys() - fields, symbols)
        return self._replace(abstract.checked_values(symbols, among(given, symbols)), **fields)._made_from(given)

    def __repr__(self) -> str:
        parts = (f"{name}={_text(value)}" for name, value in set_fields(self).items())
        return f"{type(self).__name__}({', '.join(parts)})"


def fields_of(description: Description) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(description) if dataclasses.is_dataclass(description) else ()


def set_fields(description: Description) -> dict[str, Any]:
    """Return the fields that are not at their defaults."""
    pairs = ((x, getattr(description, x.name)) for x in fields_of(description))
    return {x.name: value for x, value in pairs if x.default is dataclasses.MISSING or value != x.default}


def parts_of(description: Description) -> list[Description]:
    """List the descriptions directly within one: heads, layers or tasks."""
    return [x for x in description._held() if isinstance(x, Description)]


def entries_of(description: Description) -> Iterator[sp.Basic]:
    """Yield every scalar and matrix in a description, and in its parts."""
    for item in description._held():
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
    entries = (x for description in descriptions for x in entries_of(description))
    return any(values.is_abstract(x) or x.has(sp.MatrixSymbol) for x in entries)


def built_in_kind(description: Description) -> type | None:
    """Return a description's class if it is ours, or the one of ours that it inherits from unchanged.

    Else give None.
    """
    own, kind = type(description), _our_base(description)
    is_unchanged = kind is own or (
        dataclasses.is_dataclass(kind)
        and fields_of(description) == dataclasses.fields(kind)
        and all(getattr(own, x, None) is getattr(kind, x, None) for x in ("predict", "_predict", "fit"))
        and vars(description).keys() <= {*dir(kind), *description._fields()}
    )
    return kind if is_unchanged else None


def holds_own_code(description: Description) -> bool:
    """Tell whether a user's function or class is in it. That can change unseen, so no result of it may be kept."""
    has_function = any(callable(x) and not isinstance(x, sp.Basic) for x in description._held())
    return has_function or built_in_kind(description) is None or any(map(holds_own_code, parts_of(description)))


def symbols_of(*descriptions: Description) -> dict[str, sp.Symbol]:
    return by_name(symbol for description in descriptions for symbol in description.free_symbols)


def bind(description: Any, point: Mapping[str, Any]) -> Any:
    """Substitute those names of a point that the description uses."""
    return description.subs(among(point, symbols_of(description)))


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
        return {"type": type(value).__name__} | {name: record(x) for name, x in set_fields(value).items()}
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
