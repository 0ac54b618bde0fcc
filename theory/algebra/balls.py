"""The one evaluator with an error bound encloses a formula's value at an exact point in one of FLINT's balls.

A ball that is too wide asks for more bits. Whether a number is exactly 0 no ball can tell, so the caller says that.
"""

import contextlib
import functools
import operator
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import mpmath
import sympy as sp
from flint import acb, arb, ctx, fmpq
from sympy.logic.boolalg import Boolean

Point: TypeAlias = Mapping[sp.Symbol, sp.Expr]
Ball: TypeAlias = Any  # an arb, or within an integral an acb

INTEGRAL_BITS = 400  # to which an integral is worked out at most, which takes about a second
BY_CASES = (sp.Piecewise, sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min)
_OCTAVES = 20  # of standard deviations, at which an integrand is sampled
_MEROMORPHIC = (sp.exp, sp.sin, sp.cos, sp.tan, sp.cot, sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.erf, sp.erfc, sp.gamma)
_PRECISION = threading.RLock()  # FLINT's is global


class NotReal(ArithmeticError):
    """The formula is certainly not a finite real number."""


class Undecided(ArithmeticError):
    """The balls are too wide to tell."""


@contextlib.contextmanager
def precision(bits: int) -> Iterator[None]:
    with _PRECISION, ctx.workprec(bits):
        yield


def ball_of(number: sp.Number, good_bits: int | None = None) -> Ball:
    """Enclose a fraction or a float. With `good_bits`, only that many of its leading bits are trusted."""
    exact = sp.Rational(number)
    return arb(fmpq(exact.p, exact.q)) * (1 if good_bits is None else arb(1, arb(2) ** -good_bits))


def middle(ball: Ball, bits: int) -> sp.Expr:
    """Return the middle of a ball as a float, or 0 if the ball holds 0."""
    if ball.contains(0):
        return sp.S.Zero
    return sp.Float(mpmath.libmp.from_man_exp(*map(int, ball.mid().man_exp())), precision=bits)


@functools.cache  # SymPy is slow to compare
def _is_met(relation: type[sp.Rel], sign: int) -> bool:
    return bool(relation(sign, 0))


def decided(condition: Boolean, sign: Callable[[sp.Expr], int]) -> bool:
    """Decide a condition by the signs of differences. A comparison of something that is not a real number is false."""
    if isinstance(condition, sp.And | sp.Or):
        return (all if isinstance(condition, sp.And) else any)(decided(x, sign) for x in condition.args)
    if not condition.args:
        return bool(condition)
    if not isinstance(condition, sp.Rel):
        raise Undecided
    try:
        return _is_met(condition.func, sign(condition.lhs - condition.rhs))
    except NotReal:
        return False


@dataclass
class Enclosure:
    """This gives balls that hold the values of formulas at one point. It is called within `precision`."""

    point: Point
    is_zero: Callable[[sp.Expr], bool]  # is asked where a ball holds 0
    good_bits: Callable[[sp.Float], int | None]  # of a float in a formula, or None if it is exact
    known: dict[sp.Expr, Ball] = field(default_factory=dict)
    is_analytic: bool = False  # whether a kink or a jump within a ball has to be reported

    def __call__(self, node: sp.Expr) -> Ball:
        if node not in self.known:
            self.known[node] = self._computed(node)
        return self.known[node]

    def sign(self, node: sp.Expr) -> int:
        ball = self(node).real
        if ball > 0 or ball < 0:
            return 1 if ball > 0 else -1
        if not self.is_analytic and ball.is_finite() and (ball.is_zero() or self.is_zero(node)):
            return 0
        raise Undecided

    def _computed(self, node: sp.Expr) -> Ball:
        if node in self.point:
            value = self.point[node]
            return ball_of(value) if value.is_Float else self(value)
        if node.is_Rational or node.is_Float:
            return ball_of(node, self.good_bits(node) if node.is_Float else None)
        if node.is_Add or node.is_Mul:
            return functools.reduce(operator.add if node.is_Add else operator.mul, map(self, node.args))
        if node.is_Pow:
            return self._power(node.base, node.exp)
        if node in (sp.pi, sp.E):
            return arb.pi() if node == sp.pi else arb.const_e()
        if node in (sp.oo, -sp.oo, sp.zoo, sp.nan, sp.I):
            raise NotReal
        if isinstance(node, sp.Integral) and [x[1:] for x in node.limits] == [(-sp.oo, sp.oo)]:
            return self._integral(node.function, *node.variables)
        if isinstance(node, BY_CASES):
            return self._cases(cases_of(node))
        return self._function(node)

    def _cases(self, cases: Sequence[tuple[sp.Expr, Any]]) -> Ball:
        if not cases:
            raise NotReal
        (value, condition), *others = cases
        try:
            is_met = decided(sp.S(condition), self.sign)
        except Undecided:
            if self.is_analytic or not others:
                raise
            return self(value).union(self._cases(others))
        return self(value) if is_met else self._cases(others)

    def _function(self, node: sp.Expr) -> Ball:
        if isinstance(node, sp.log) and self.sign(node.args[0]) <= 0:
            raise NotReal
        if isinstance(node, sp.atan) and not abs(self(node.args[0]).imag) < 1:  # its cuts lie on the imaginary axis
            self.sign(node.args[0])
        if isinstance(node, (*_MEROMORPHIC, sp.log, sp.atan)):
            return getattr(self(node.args[0]), type(node).__name__)()
        if isinstance(node, sp.asinh | sp.acosh | sp.atanh):
            return self(node.rewrite(sp.log, deep=False))
        if isinstance(node, sp.factorial | sp.binomial) and all(self(x) > 0 for x in node.args):
            return self(node.rewrite(sp.gamma, deep=False))
        return self._by_sympy(node)

    def _by_sympy(self, node: sp.Expr) -> Ball:
        """Leave anything else, such as a floor or the root of a polynomial, to SymPy."""
        if not node.free_symbols <= self.point.keys():
            raise Undecided
        if (exact := node.xreplace(self.point)) != node:
            return self(exact)
        if not (value := node.evalf(ctx.dps + 10)).is_Float:
            raise Undecided
        return ball_of(value, min(ctx.prec, value._prec - 4))

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Ball:
        power = self(exponent)
        if power.is_exact() and power.real.is_integer() and abs(power) < 2**64:
            if (whole := int(power.real.unique_fmpz())) < 0 and self(base).contains(0) and self.sign(base) == 0:
                raise NotReal
            return _whole_power(self(base), whole)
        sign = self.sign(base)
        if sign > 0:
            return self(base) ** power
        if sign == 0 and self.sign(exponent) > 0:
            return arb(0)
        if sign == 0 or not power.real.contains_integer():
            raise NotReal
        if not (exact := exponent.xreplace(self.point)).is_Integer:
            raise Undecided
        return (-self(base)) ** power * (-1 if exact.is_odd else 1)

    def _integral(self, body: sp.Expr, variable: sp.Symbol) -> Ball:
        """Integrate over the whole line a function that holds a normal density, as those of `one_normal` do.

        The rest of it grows at most like an exponential. So the tails are cut off where samples show that they are nil.
        """
        fixed = {x: self(x) for x in _fixed_parts(body, variable)}

        def at(z: Ball, is_analytic: bool) -> Ball:
            known = fixed | {variable: z if is_analytic else z.real}
            try:
                return acb(replace(self, is_zero=lambda _: False, known=known, is_analytic=is_analytic)(body))
            except (Undecided, NotReal):
                return acb("nan")

        with ctx.workprec(min(ctx.prec, INTEGRAL_BITS)):
            sizes = {x: at(acb(x), False).real.abs_upper() for k in range(_OCTAVES) for x in (2**k, -(2**k))}
            small = functools.reduce(arb.max, (x for x in sizes.values() if x.is_finite()), arb(0)) / 2**ctx.prec
            end = 2 * max((abs(x) for x, size in sizes.items() if not size <= small), default=16)
            if end not in sizes:
                raise Undecided
            halves = (acb.integral(at, *x, abs_tol=small, use_heap=True).real for x in ((-end, 0), (0, end)))
            return sum(halves) + arb(0, small * end)


def _fixed_parts(node: sp.Basic, variable: sp.Symbol) -> Iterator[sp.Expr]:
    if node.has(variable):
        yield from (part for x in node.args for part in _fixed_parts(x, variable))
    elif isinstance(node, sp.Expr):
        yield node


def _whole_power(ball: Ball, exponent: int) -> Ball:
    """Raise by squaring, since FLINT's own power of a ball that holds 0 is not finite."""
    if not ball.contains(0) or exponent <= 0:
        return ball**exponent
    half = _whole_power(ball, exponent // 2)
    return half * half * (ball if exponent % 2 else 1)


@functools.lru_cache(maxsize=256)
def cases_of(node: sp.Expr) -> Sequence[tuple[sp.Expr, Any]]:
    """List the values of one of `BY_CASES`, each with its condition. The first that holds counts."""
    if isinstance(node, sp.Piecewise):
        return node.args
    x, *others = node.args
    if isinstance(node, sp.Max | sp.Min):
        rest = node.func(*others, evaluate=False)
        return [(x, (sp.Gt if isinstance(node, sp.Max) else sp.Lt)(x, rest, evaluate=False)), (rest, True)]
    above, at, below = (x, 0, -x) if isinstance(node, sp.Abs) else (1, 0, -1) if not others else (1, *others, 0)
    signs = (sp.Gt(x, 0, evaluate=False), sp.Lt(x, 0, evaluate=False), True)
    return list(zip(map(sp.S, (above, below, at)), signs, strict=True))
