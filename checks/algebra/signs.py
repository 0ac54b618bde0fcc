"""This module finds the sign of a formula at an exact point: by balls if it is not zero, and by algebra if it is."""

import mpmath
import sympy as sp
from flint import arb
from sympy.functions.combinatorial.factorials import CombinatorialFunction

from checks.algebra.identities import attempted, fractional_bases, leftover
from theory.algebra import balls
from theory.algebra.balls import Ball, Enclosure, Point, Undecided
from theory.algebra.balls import NotReal as NotReal
from theory.algebra.tidy import node_count

_BITS = (200, 2000, 5000, 20_000)
_EXACT_EXPONENT = 5000  # past this an exact power has too many digits
_ROUNDED_BITS = 40  # the last ones of a float in a derived formula, which are not trusted


class _Guarded(Enclosure):
    """It does not let SymPy work out a number that has too many digits."""

    def _by_sympy(self, node: sp.Expr) -> Ball:
        return super()._by_sympy(node) if (exact := substituted(node, self.point)) == node else self(exact)


def _has_huge_number(expression: sp.Expr) -> bool:
    return any(abs(x.p) > _EXACT_EXPONENT for x in expression.atoms(sp.Rational))


def substituted(expression: sp.Expr, point: Point) -> sp.Expr:
    """Put the point into a formula, in exact numbers."""
    exponents = [x.exp for x in expression.atoms(sp.Pow) if x.base.free_symbols <= point.keys()]
    exponents += [x.exp for x in expression.atoms(sp.exp) if x.has(sp.log)]  # SymPy turns exp(k·log b) into b^k
    exponents += [y for x in expression.atoms(CombinatorialFunction, sp.gamma) for y in x.args]
    # The inner ones come first, since putting the point into an outer one works them out.
    if any(
        abs(y) > _EXACT_EXPONENT
        for x in sorted(exponents, key=node_count)
        for y in x.xreplace(point).atoms(sp.Rational)
    ):
        raise Undecided
    return expression.xreplace(point)


def _is_zero(expression: sp.Expr, point: Point) -> bool:
    """Say whether algebra proves that a formula is 0 at the point."""
    if expression.has(sp.Float):
        return False
    try:
        number = substituted(expression, point)
    except Undecided:
        return False
    x = sp.Dummy()
    # simplify turns k·log b into log b^k, and no count of steps can stop one huge multiplication.
    simplified = sp.cancel if number.has(sp.log) and _has_huge_number(number) else sp.simplify
    steps = [sp.expand, simplified, lambda z: sp.minimal_polynomial(z, x) - x if z.is_algebraic else z]
    return number == 0 or (number.is_number and bool(attempted(lambda: any(step(number) == 0 for step in steps))))


def _boxed(expression: sp.Expr, point: Point, bits: int) -> Ball:
    """Return a ball that holds the value, which may be the whole line."""
    enclosure = _Guarded(point, lambda x: _is_zero(x, point), lambda x: max(x._prec - _ROUNDED_BITS, _ROUNDED_BITS))
    try:
        with balls.precision(bits):
            return enclosure(expression)
    except Undecided:
        return arb(0, "inf")


def _settled(expression: sp.Expr, point: Point) -> Ball:
    """Return a ball that is exactly 0 or narrow beside its own size, if one can be found."""

    def narrow(box: Ball) -> bool:
        return bool(box.is_finite() and box.rel_accuracy_bits() > 60)

    if narrow(box := _boxed(expression, point, _BITS[0])):
        return box
    if expression.free_symbols and all(_boxed(x, point, _BITS[0]) > 0 for x in fractional_bases(expression)):
        # Where the formula has no value, what is left of it must not stand in for it.
        defined = any(_boxed(expression, point, bits).is_finite() for bits in _BITS[:2])
        expression = leftover(expression) if defined else expression
    if narrow(box := _boxed(expression, point, _BITS[1])):
        return box
    if box.contains(0) and _is_zero(expression, point):
        return arb(0)
    return box if narrow(box := _boxed(expression, point, _BITS[2])) else _boxed(expression, point, _BITS[3])


def sign_at(expression: sp.Expr, point: Point) -> int:
    """Return −1, 0 or 1 with certainty, or else raise NotReal or Undecided."""
    box = _settled(sp.S(expression), point)
    if box.contains(0) and not box.is_zero():
        raise Undecided
    return 1 if box > 0 else -1 if box < 0 else 0


def value_at(expression: sp.Expr, point: Point) -> mpmath.mpf:
    """Return the value to about 17 digits, of any size. A value that cannot be told from zero is zero."""
    if expression in (sp.oo, -sp.oo):
        return mpmath.inf if expression > 0 else -mpmath.inf
    box = _settled(sp.S(expression), point)
    if not box.is_finite():
        raise Undecided
    return mpmath.mpf(0 if box.contains(0) else tuple(map(int, box.mid().man_exp())))
