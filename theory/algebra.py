"""Keep formulas short enough to read."""

import sympy as sp

from theory.precisions import FACTOR_SYMBOLS
from theory.rounded import DIGITS, in_lowest_terms, shown
from theory.traces.reading import holds_traces, tidied

_FACTOR_DEGREE = 200


def compact(expression: sp.Expr) -> sp.Expr:
    """A rational expression in factored form, where that is affordable."""
    if holds_traces(expression):
        return tidied(expression)
    if not expression.free_symbols or len(expression.free_symbols) > FACTOR_SYMBOLS or expression.has(sp.Float):
        return expression
    if any(
        abs(x.p) > _FACTOR_DEGREE for power in expression.atoms(sp.exp, sp.Pow) for x in power.exp.atoms(sp.Rational)
    ):
        return expression  # SymPy takes exp(7.7317) for a polynomial of degree 77317
    factored = sp.factor(expression)
    numerator, denominator = sp.fraction(factored)
    joined = sp.factor_terms(sp.expand(numerator)) / denominator  # v² − 1, not (v − 1)(v + 1)
    return min(factored, joined, key=lambda x: len(str(x)))


def readable(expression: sp.Expr) -> sp.Expr:
    """Round a fraction that is too long to read."""
    if expression.is_Rational and expression.q.bit_length() > 4 * DIGITS:
        return sp.Float(expression, DIGITS)
    return compact(shown(in_lowest_terms(expression)))


def log_derivative(product: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """d log(product)/dx, without the powers that would cancel."""
    result = sp.S.Zero
    for factor in sp.Mul.make_args(product):
        base, exponent = factor.as_base_exp()
        base = base.args[0] if isinstance(base, sp.Abs) and not exponent.has(x) else base
        if exponent.has(x):
            result += exponent.diff(x) * sp.log(base)
        if base.has(x):
            result += exponent * (log_derivative(base, x) if base.is_Mul or base.is_Pow else base.diff(x) / base)
    return result
