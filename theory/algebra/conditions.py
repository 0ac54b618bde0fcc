"""Write the conditions of an expansion as a theorist would."""

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.models.description import Description, entries_of


def _positive(margin: sp.Expr) -> Boolean:
    """Write margin > 0 as a theorist does: v² > 2 for 1 − 2/v²."""
    numerator, denominator = sp.fraction(sp.together(margin))
    real = {x: sp.Dummy(real=True) for x in margin.free_symbols if not (x.is_real or x.is_Matrix)}
    if not denominator.xreplace(real).is_nonnegative:
        return margin > 0
    terms = sp.Add.make_args(numerator)
    negative = sp.Add(*(term for term in terms if term.could_extract_minus_sign()))
    return numerator - negative > -negative


def all_positive(margins: list[sp.Expr]) -> Boolean:
    """Say that every margin is positive. Of two that differ by a number once scaled, the smaller says it all."""
    scaled = {x: x / (x.as_coeff_Add()[1].primitive()[0] or 1) for x in margins}
    least = [x for x in margins if not any((gap := scaled[x] - y).is_number and gap > 0 for y in scaled.values())]
    return sp.And(*map(_positive, least))


def without_poles(model: Description, conditions: Boolean = sp.true) -> Boolean:
    """Add that no parameter of the model has a pole."""
    powers = (power for x in entries_of(model) for power in x.atoms(sp.Pow) if power.exp.is_negative)
    poles = {x.base for x in powers if x.base.free_symbols <= model.free_symbols}  # one in the prompt is no parameter's
    # Say that a denominator is not zero only where nothing else implies it.
    return sp.And(conditions, *(sp.Ne(x, 0) for x in poles if not _excludes_zero(conditions, x)))


def _excludes_zero(conditions: Boolean, x: sp.Expr) -> bool:
    try:
        return bool(conditions.xreplace({x: sp.S.Zero}) == sp.false)
    except TypeError:  # a comparison has its pole there
        return True
