"""What goes before and after a derivation with matrix symbols."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar, cast

import sympy as sp

from theory.algebra.reading import marked, read_matrix, read_scalar, tidied, written
from theory.algebra.words import Sum, transposed
from theory.losses.series import Series
from theory.models import AnyTask, Predictor, values
from theory.models.description import Description, holds_abstract
from theory.models.mixture import components
from theory.plumbing import progress

Kind = TypeVar("Kind", bound=AnyTask)
Answer = TypeVar("Answer")
Value = TypeVar("Value")


def covariances_of(task: AnyTask) -> list[sp.MatrixExpr]:
    """Those that hold matrix symbols."""
    fields = (x for _, part in components(task) for name, x in part._fields().items() if name.endswith("covariance"))
    return [x for x in fields if values.is_abstract(x)]


def covariance_symbols(task: AnyTask) -> set[sp.MatrixSymbol]:
    """The H of a covariance such as H, H⁻¹, H + I or AHAᵀ. They count as symmetric and positive definite."""
    return {symbol for x in covariances_of(task) for symbol in _definite_symbols(read_matrix(x))}


def _definite_symbols(covariance: Sum) -> Iterator[sp.MatrixSymbol]:
    """In each word that reads the same backwards, the letters that have to be their own transposes for that."""
    for word, scale in covariance.terms:
        pairs = list(zip(word, reversed(word), strict=True))
        has_partner = any(other != word and other == transposed(word) for other, _ in covariance.terms)
        if has_partner or scale.could_extract_minus_sign() or any(x not in (y, y.T) for x, y in pairs):
            continue
        for letter in (x for x, y in pairs if x == y):
            if isinstance(letter.base, Sum):
                yield from _definite_symbols(letter.base)
            elif not letter.is_explicit:
                yield letter.base


def _prepared(value: Value, symmetric: set[sp.MatrixSymbol]) -> Value:
    if isinstance(value, tuple):
        return tuple(_prepared(x, symmetric) for x in value)  # type: ignore[return-value]
    if isinstance(value, Description):
        return replace(value, **{name: _prepared(x, symmetric) for name, x in value._fields().items()})
    if not isinstance(value, sp.Basic):
        return value
    known = marked(value, symmetric)
    if isinstance(known, sp.MatrixBase):
        return known.applyfunc(read_scalar)
    return known if known.is_Matrix else read_scalar(known)


def prepared(model: Predictor, task: Kind) -> tuple[Predictor, Kind]:
    """With the task's covariances known to be symmetric, and with invariants for the traces in scalars."""
    symmetric = covariance_symbols(task)
    return _prepared(model, symmetric), _prepared(task, symmetric)


def finished(expression: sp.Basic) -> sp.Basic:
    """A formula or a condition that was derived for a `prepared` pair, as users see it."""
    if expression.is_Add:
        expression = sp.Add(*map(read_scalar, progress.each(expression.args, "terms", "traces")))
    else:
        expression = read_scalar(expression)
    return written(tidied(expression) if isinstance(expression, sp.Expr) else expression)


def _finished_series(series: Series) -> Series:
    terms = (tuple((written(mass), finished(factor)) for mass, factor in each) for each in series.terms)
    conditions = tuple(map(finished, series.conditions))
    return replace(series, bias=finished(series.bias), conditions=conditions, terms=tuple(terms))


def in_traces(derive: Callable[..., Answer]) -> Callable[..., Answer]:
    """Let a rule's method take matrix symbols. It gives a series, a formula or None."""

    def derive_in_traces(model: Predictor, task: AnyTask, *more: object) -> Answer:
        if not holds_abstract(model, task):
            return derive(model, task, *more)
        result = derive(*prepared(model, task), *more)
        if isinstance(result, Series):
            return cast(Answer, _finished_series(result))
        return result if result is None else finished(result)

    return derive_in_traces
