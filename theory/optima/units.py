"""Shift and scale the variables, so that the search does not depend on the units of a model or of its features."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from theory.models import AnyTask, Predictor
from theory.models.description import entries_of, holds_abstract
from theory.models.moments import plain_components, trace, with_gaussian_prior
from theory.models.task import feature_covariance

_NEAR = 1.5  # the search itself covers this many powers of ten either way


class Unit(NamedTuple):
    """The user's variable is shift + scale·(the variable that is searched)."""

    shift: sp.Expr = sp.S.Zero
    scale: sp.Expr = sp.S.One

    def outer(self, value: sp.Expr) -> sp.Expr:
        return self.shift + self.scale * value

    def inner(self, value: sp.Expr) -> sp.Expr:
        return (value - self.shift) / self.scale


def _decades(number: sp.Expr) -> int:
    """Return a number's power of ten, or 0 if the search covers that anyway."""
    power = math.log10(abs(number.p)) - math.log10(number.q) if number.is_Rational and number else 0
    return round(power) if abs(power) > _NEAR else 0


def _units_in(entries: sp.Tuple, x: sp.Symbol) -> Iterator[Unit]:
    """Yield the units that a sum such as x + 1000, or a product such as x/1000, suggests."""
    yield Unit()
    for node in sorted(entries.atoms(sp.Add, sp.Mul), key=sp.default_sort_key):
        constant, rest = node.as_independent(x, as_Add=True)
        slope, factors = rest.as_coeff_Mul()
        if (power := factors.as_powers_dict().get(x)) and power.is_Integer:
            shift = -constant / slope if factors == x and _decades(constant) > 0 else sp.S.Zero
            yield Unit(shift, sp.Integer(10) ** -(_decades(slope) // power))


def unit_of(model: Predictor, x: sp.Symbol) -> Unit:
    """Return the unit in which the numbers in the model's entries are nearest to 1."""
    entries = sp.Tuple(*(entry for entry in entries_of(model) if entry.has(x)))

    def misfit(unit: Unit) -> int:
        changed = entries.xreplace({x: unit.outer(x)})
        return sum(abs(_decades(node)) for node in sp.preorder_traversal(changed) if isinstance(node, sp.Rational))

    return min(dict.fromkeys(_units_in(entries, x)), key=misfit)


def feature_units(task: AnyTask) -> list[float]:
    """Return the sizes near which good values may lie: 1, and each task's variance of a feature and its reciprocal."""
    parts = [with_gaussian_prior(part) for _, part in plain_components(task) if not holds_abstract(part)]
    variances = (trace(feature_covariance(part), part.d) / part.d for part in parts)
    powers = {round(math.log10(x)) for x in variances if x.is_number}
    return sorted({1.0} | {10.0 ** (sign * power) for power in powers for sign in (1, -1)})
