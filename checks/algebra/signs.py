"""The sign of a formula at an exact point: by interval arithmetic if it is not zero, and by algebra if it is."""

import functools
import operator
from collections.abc import Mapping
from typing import Any

import mpmath
import sympy as sp
from mpmath.ctx_iv import MPIntervalContext
from sympy.functions.combinatorial.factorials import CombinatorialFunction
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.logic.boolalg import Boolean

from checks.algebra.identities import attempted, fractional_bases, leftover

Point = Mapping[sp.Symbol, sp.Expr]
_BITS = (200, 2000, 5000, 20_000)
_LARGEST_EXPONENT = 2**4000
_EXACT_EXPONENT = 5000  # past this an exact power has too many digits
_ROUNDED_BITS = 40  # the last ones of a float in a derived formula, which are not trusted


class NotReal(ArithmeticError):
    """The formula is certainly not a finite real number."""


class Undecided(ArithmeticError):
    """Neither intervals nor algebra can tell."""


class _Enclosure:
    """Intervals that hold the values of formulas at one point."""

    def __init__(self, point: Point, bits: int) -> None:
        self.point, self.iv, self.known = point, _context(bits), dict[sp.Expr, Any]()

    def __call__(self, node: sp.Expr) -> Any:
        if node not in self.known:
            self.known[node] = self._computed(node)
        return self.known[node]

    def _computed(self, node: sp.Expr) -> Any:
        iv = self.iv
        if node in self.point:
            return self(self.point[node])
        if node.is_Symbol:
            raise Undecided
        if node.is_Rational:
            return iv.mpf(node.p) / node.q
        if node.is_Float:
            return self(sp.Rational(node)) * (1 + iv.mpf([-1, 1]) / 2 ** max(node._prec - _ROUNDED_BITS, 40))
        if node in (sp.pi, sp.E):
            return +(iv.pi if node == sp.pi else iv.e)
        if node in (sp.oo, -sp.oo, sp.zoo, sp.nan):
            raise NotReal
        if node.is_Add or node.is_Mul:
            return functools.reduce(operator.add if node.is_Add else operator.mul, map(self, node.args))
        if node.is_Pow:
            return self._power(node.base, node.exp.xreplace(self.point))
        if isinstance(node, sp.Piecewise):
            return self(next((x for x, condition in node.args if is_true(condition, self.point)), sp.nan))
        if isinstance(node, sp.Max | sp.Min):
            pick, boxes = max if isinstance(node, sp.Max) else min, list(map(self, node.args))
            return iv.mpf([pick(x.a for x in boxes), pick(x.b for x in boxes)])
        return self._function(node)

    def _function(self, node: sp.Expr) -> Any:
        iv = self.iv
        if isinstance(node, sp.exp):
            return self._exp(self(node.exp))
        if isinstance(node, sp.log):
            if self._sign(node.args[0]) <= 0:
                raise NotReal
            return iv.log(self(node.args[0]))
        if isinstance(node, sp.Abs):
            return abs(self(node.args[0]))
        if isinstance(node, sp.sin | sp.cos):
            return getattr(iv, type(node).__name__)(self(node.args[0]))
        if isinstance(node, HyperbolicFunction):
            return self(node.rewrite(sp.exp, deep=False))
        if isinstance(node, sp.asinh | sp.acosh | sp.atanh):
            return self(node.rewrite(sp.log, deep=False))
        if isinstance(node, sp.factorial | sp.gamma) and (box := self(node.args[0])).a > _EXACT_EXPONENT:
            return self._exp(iv.loggamma(box + isinstance(node, sp.factorial)))
        if (exact := substituted(node, self.point)) != node:  # such as a floor or a factorial
            return self(exact)
        value = node.evalf(iv.dps)
        if not value.is_Float:
            raise Undecided
        return self(value)

    def _exp(self, box: Any) -> Any:
        if abs(box).b > _LARGEST_EXPONENT:
            raise Undecided
        # A wide interval gains nothing from more bits, with which mpmath takes seconds for a huge exponent.
        return self.iv.convert((_context(_BITS[0]) if box.delta > 1 else self.iv).exp(box))

    def _sign(self, node: sp.Expr) -> int:
        box = self(node)
        if box.a > 0 or box.b < 0:
            return 1 if box.a > 0 else -1
        if box.a == box.b or _is_zero(node, self.point):
            return 0
        raise Undecided

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Any:
        if exponent.is_Integer and 0 <= exponent < 2**64:
            return self(base) ** int(exponent)
        sign = self._sign(base)
        if sign == 0 and self._sign(exponent) > 0:
            return self.iv.mpf(0)
        if sign == 0 or (sign < 0 and not exponent.is_Integer):
            raise NotReal if sign == 0 or exponent.is_integer is False else Undecided
        if exponent.is_Integer and abs(exponent) < 2**64:
            return self(base) ** int(exponent)
        size = self._exp(self(exponent) * self.iv.log(abs(self(base))))
        return -size if sign < 0 and exponent.is_odd else size


@functools.cache
def _context(bits: int) -> Any:
    context = MPIntervalContext()
    context.prec = bits
    return context


def _has_huge_number(expression: sp.Expr) -> bool:
    return any(abs(x.p) > _EXACT_EXPONENT for x in expression.atoms(sp.Rational))


def substituted(expression: sp.Expr, point: Point) -> sp.Expr:
    """At the point, in exact numbers."""
    for power in expression.atoms(sp.Pow):
        exponent = power.exp.xreplace(point)
        if any(abs(x) > _EXACT_EXPONENT for x in exponent.atoms(sp.Rational)) and power.base.xreplace(point).is_number:
            raise Undecided
    for power in expression.atoms(sp.exp):  # SymPy turns exp(k·log b) into b^k
        for term in sp.Add.make_args(power.exp):
            if term.has(sp.log) and abs(term.xreplace(point).as_coeff_Mul()[0]) > _EXACT_EXPONENT:
                raise Undecided
    for call in expression.atoms(CombinatorialFunction, sp.gamma):
        if any(x.is_number and abs(x) > _EXACT_EXPONENT for x in (part.xreplace(point) for part in call.args)):
            raise Undecided
    return expression.xreplace(point)


def _is_zero(expression: sp.Expr, point: Point) -> bool:
    """True is a proof."""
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


def _boxed(expression: sp.Expr, point: Point, bits: int) -> Any:
    """An interval, or the whole line."""
    try:
        return _Enclosure(point, bits)(expression)
    except Undecided:
        return _context(bits).mpf(["-inf", "inf"])


def _settled(expression: sp.Expr, point: Point) -> Any:
    """An interval that is exactly 0 or narrow beside its own size, if one can be found."""

    def narrow(box: Any) -> bool:
        return bool(box.a == box.b or (0 not in box and box.delta.b * 2**60 < abs(box).a))

    if narrow(box := _boxed(expression, point, _BITS[0])):
        return box
    if expression.free_symbols and all(_boxed(x, point, _BITS[0]).a > 0 for x in fractional_bases(expression)):
        # Where the formula has no value, what is left of it must not stand in for it.
        defined = any(mpmath.isfinite(_boxed(expression, point, bits).delta.b) for bits in _BITS[:2])
        expression = leftover(expression) if defined else expression
    if narrow(box := _boxed(expression, point, _BITS[1])):
        return box
    if 0 in box and _is_zero(expression, point):
        return _context(_BITS[0]).mpf(0)
    return box if narrow(box := _boxed(expression, point, _BITS[2])) else _boxed(expression, point, _BITS[3])


def sign_at(expression: sp.Expr, point: Point) -> int:
    """−1, 0 or 1, with certainty. Else it raises NotReal or Undecided."""
    box = _settled(sp.S(expression), point)
    if 0 in box and box.a != box.b:
        raise Undecided
    return 1 if box.a > 0 else -1 if box.b < 0 else 0


def value_at(expression: sp.Expr, point: Point) -> mpmath.mpf:
    """The value to about 17 digits, of any size. A value that cannot be told from zero is zero."""
    if expression in (sp.oo, -sp.oo):
        return mpmath.inf if expression > 0 else -mpmath.inf
    box = _settled(sp.S(expression), point)
    if not mpmath.isfinite(box.delta.b):
        raise Undecided
    return mpmath.mpf(0) if 0 in box else mpmath.mpf(box.mid.a)


def is_true(condition: Boolean, point: Point) -> bool:
    """A comparison of something that is not a real number is false."""
    if isinstance(condition, sp.And | sp.Or):
        return (all if isinstance(condition, sp.And) else any)(is_true(x, point) for x in condition.args)
    if isinstance(condition, sp.Rel):
        try:
            return bool(condition.func(sign_at(condition.lhs - condition.rhs, point), 0))
        except NotReal:
            return False
    return bool(condition.xreplace(point) == sp.true)
