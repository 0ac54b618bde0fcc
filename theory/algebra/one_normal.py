"""This module derives the moments of a function of one normal number.

They are closed for a function that is a sum of powers on each side of 0, such as ReLU, abs and sign. For any other that
grows slowly enough they are an integral.
"""

import sympy as sp

from theory.models import Unsupported

VALUE = sp.Dummy("u", real=True)
DEVIATION = sp.Dummy("s", positive=True)
_STANDARD = sp.Dummy("zeta", real=True)
_SIZE = sp.Dummy("size", positive=True)
_TAME = (sp.tanh, sp.erf, sp.atan, sp.sin, sp.cos, sp.Abs, sp.sign, sp.Heaviside, sp.Piecewise)


class NormalIntegral(sp.Integral):
    """SymPy does not take this integral for a number, or it would work it out whenever it wonders about a sign."""

    is_number = False

    def doit(self, **hints: object) -> sp.Expr:
        """It has no closed form, and SymPy would search for one whenever a matrix with it is printed or negated."""
        return self


def _density(z: sp.Expr) -> sp.Expr:
    return sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi)


def _half_moment(power: sp.Expr, mean: sp.Expr) -> sp.Expr | None:
    """Return E[u^power; u > 0], if it is finite and closed."""
    if mean == 0 and (power + 1).is_positive:
        return DEVIATION**power * 2 ** (power / 2) * sp.gamma((power + 1) / 2) / (2 * sp.sqrt(sp.pi))
    if not (power.is_Integer and power >= 0):
        return None
    moments = [(1 + sp.erf(mean / DEVIATION / sp.sqrt(2))) / 2]
    moments.append(mean * moments[0] + DEVIATION * _density(mean / DEVIATION))
    for k in range(2, power + 1):
        moments.append(mean * moments[-1] + (k - 1) * DEVIATION**2 * moments[-2])
    return moments[power]


def _closed(function: sp.Expr, mean: sp.Expr) -> sp.Expr | None:
    parts = []
    for side in (1, -1):
        for term in sp.Add.make_args(sp.expand(function.subs(VALUE, side * _SIZE))):
            coefficient, power = term.as_coeff_exponent(_SIZE)
            is_complex = coefficient.has(sp.I) or any(x.base.is_negative for x in coefficient.atoms(sp.Pow))
            if is_complex or coefficient.has(_SIZE) or (moment := _half_moment(power, side * mean)) is None:
                return None
            parts.append(coefficient * moment)
    return sp.Add(*parts)


class MayDiverge(Unsupported):
    """The mean may be infinite, for values too rare for a simulation to meet."""


def is_tame(part: sp.Expr) -> bool:
    """Say whether a power or a call surely has no pole, and grows at most like an exponential."""
    if not (part.is_Pow or isinstance(part, sp.log)):
        return isinstance(part, _TAME)
    if part.is_Pow and part.exp.is_positive and (part.exp.is_integer or part.base.is_nonnegative):
        return True
    floor = part.args[0].xreplace({x: 0 for x in part.args[0].atoms(sp.exp) if not _is_linear(x.exp)})
    return bool(part.args[0].is_positive and sp.S(floor).is_positive)


def _is_linear(form: sp.Expr) -> bool:
    return not form.diff(VALUE).has(VALUE)


def _check_growth(function: sp.Expr) -> None:
    """Refuse a function that may have a pole, or outgrow the density."""
    for part in (x for x in function.atoms(sp.Function, sp.Pow, sp.Integral) if x.has(VALUE)):
        if isinstance(part, sp.exp):
            is_safe = _is_linear(part.exp) or part.exp.is_nonpositive
        else:
            is_safe = is_tame(part) and not (part.is_Pow and part.exp.has(VALUE))
        if not is_safe:
            raise MayDiverge(f"the mean of {part.xreplace({VALUE: sp.Symbol('u')})} over a normal u may not exist")


def hermite_moment(function: sp.Expr, order: int, mean: sp.Expr) -> sp.Expr:
    """Return E f⁽ᵏ⁾(u) = E f(u)·He_k((u − mean)/s)/sᵏ, for a function of VALUE ~ N(mean, DEVIATION²)."""
    if order and _closed(function, mean) is None:  # a zero of He must not hide a pole
        _check_growth(function)
    closed = _closed(function * sp.hermite_prob(order, (VALUE - mean) / DEVIATION), mean)
    if closed is not None:
        return sp.expand(closed / DEVIATION**order, power_exp=False)
    _check_growth(function)
    body = function.xreplace({VALUE: mean + DEVIATION * _STANDARD}) * sp.hermite_prob(order, _STANDARD)
    if body.xreplace({_STANDARD: -_STANDARD}) == -body:
        return sp.S.Zero
    return NormalIntegral(body * _density(_STANDARD), (_STANDARD, -sp.oo, sp.oo)) / DEVIATION**order
