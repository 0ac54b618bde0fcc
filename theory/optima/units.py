"""Shift and scale the variables, so that the search does not depend on the units in which a model is written."""

import math
from dataclasses import dataclass
from typing import TypeVar

import sympy as sp

from theory.models import AnyTask, Attention, LinearStack, Predictor
from theory.models.description import bind
from theory.models.estimators import GradientDescent
from theory.models.moments import plain_components, with_gaussian_prior
from theory.models.task import feature_covariance
from theory.optima.numeric import Bounds

Model = TypeVar("Model", bound=Predictor)
_POWERS = sorted(range(-100, 101), key=abs)
_NEAR = 1  # the search itself covers this many powers of ten either way
_OFFSET = 30  # it also covers an added constant up to this size
_HUGE_D = 10**4  # past this d, a needless factor raised to the power d stalls exact arithmetic
_HOPELESS = 1e5  # the misfit of an entry that does not move, or is not a number


@dataclass(frozen=True)
class Unit:
    """The user's variable is shift + scale·(the variable that is searched)."""

    shift: sp.Expr = sp.S.Zero
    scale: sp.Expr = sp.S.One


def _natural_entries(model: Predictor, task: AnyTask) -> list[sp.Expr]:
    """The parameters, in units in which good values are near 1."""
    variance = feature_covariance(with_gaussian_prior(plain_components(task)[0][1]))
    variance = next(x for x in variance.diagonal() if x != 0) if variance.is_Matrix else variance
    if isinstance(model, GradientDescent):
        return [model.step * variance ** (2 if model.preprocess else 1)]
    heads = model.heads if isinstance(model, Attention) else ()
    parts = [x for head in heads for x in (head.A * variance, head.v, head.b, head.u) if x is not None]
    if isinstance(model, LinearStack):
        parts = [x for layer in model.layers for x in (layer.A * variance, layer.B)]
    return list(dict.fromkeys(entry for x in parts for entry in (x if x.is_Matrix else [x]) if entry.free_symbols))


def _shift(entries: sp.Tuple, x: sp.Symbol) -> sp.Expr:
    """The root of a sum such as x + 1000, if the entries are simpler when measured from there."""
    roots = []
    for node in sorted(entries.atoms(sp.Add), key=str):
        constant, rest = node.as_independent(x, as_Add=True)
        if node.free_symbols == {x} and (slope := rest / x).is_number and abs(constant) > _OFFSET:
            roots.append(-constant / slope)
    return (
        min([sp.S.Zero, *roots], key=lambda root: sp.count_ops(entries.xreplace({x: x + root}))) if roots else sp.S.Zero
    )


def _powers(entries: list[sp.Expr], variables: list[sp.Symbol]) -> dict[sp.Symbol, int]:
    """The powers of ten at which doubling each variable moves its entries by about 1."""
    symbols = [*variables, *sorted(sp.Tuple(*entries).free_symbols - set(variables), key=str)]
    functions = [(entry, sp.lambdify(symbols, entry, "math", dummify=True)) for entry in entries]

    def misfit(powers: dict[sp.Symbol, int]) -> float:
        point, total = [(0.7 + 0.037 * k) * 10.0 ** powers.get(x, 0) for k, x in enumerate(symbols)], 0.0
        for k, x in enumerate(variables):
            doubled = [*point[:k], 2 * point[k], *point[k + 1 :]]
            for f in users[x]:
                try:
                    total += min(_HOPELESS, math.log10(abs(f(*doubled) - f(*point))) ** 2)
                except (ArithmeticError, ValueError, TypeError):
                    total += _HOPELESS
        return total

    users = {x: [f for entry, f in functions if entry.has(x)] for x in variables}
    powers = dict.fromkeys(variables, 0)
    for _ in range(8):  # one variable's best power depends on the others'
        before = dict(powers)
        for x in variables:
            if misfit(powers) > _NEAR**2 * len(entries):
                powers[x] = min(_POWERS, key=lambda power, x=x: misfit(powers | {x: power}))  # type: ignore[misc]
        if powers == before:
            break
    return powers


def _within_reach(power: int, low: sp.Expr, high: sp.Expr) -> int:
    """The nearest power of ten that the interval has values of."""
    largest, least = max(abs(low), abs(high)), max(low, -high, 0)
    if largest.is_finite:
        power = min(power, math.ceil(math.log10(largest)))
    return max(power, math.floor(math.log10(least))) if least else power


def rescale(model: Model, task: AnyTask, bounds: Bounds) -> tuple[Model, Bounds, list[Unit]]:
    """The same family in variables of the same names whose good values are near 1, and their bounds and units."""
    entries = sp.Tuple(*_natural_entries(model, task))
    shifts = {x: _shift(entries, x) for x in bounds}
    powers = _powers(list(entries.xreplace({x: x + shift for x, shift in shifts.items()})), list(bounds))
    units, scaled, change = [], {}, {}
    for x, (low, high) in bounds.items():
        power = powers[x]
        if not (task.d - _HUGE_D).is_positive:
            power = _within_reach(power, low - shifts[x], high - shifts[x])
        unit = Unit(shifts[x], sp.Integer(10) ** (power if abs(power) > _NEAR else 0))
        y = sp.Symbol(x.name, real=True) if unit.shift else x  # a shift does not keep the sign
        units.append(unit)
        scaled[y] = ((low - unit.shift) / unit.scale, (high - unit.shift) / unit.scale)
        change[x.name] = unit.shift + unit.scale * y
    return bind(model, change), scaled, units
