"""Keep formulas short enough to read."""

import sympy as sp

from theory.algebra.explicit import DIGITS
from theory.algebra.fractions import factor
from theory.algebra.reading import FACTOR_SYMBOLS, holds_traces, tidied

_FACTOR_DEGREE = 200
_FACTOR_DENOMINATORS = 7  # over more different sums, a common denominator makes a formula longer
_LONGEST_BITS = 2000  # of a fraction in a formula


def node_count(expression: sp.Basic) -> int:
    """Count the nodes of a tree as it is printed, though parts that recur are visited once."""
    counts: dict[sp.Basic, int] = {}

    def count(node: sp.Basic) -> int:
        if node not in counts:
            counts[node] = 1 + sum(map(count, node.args))
        return counts[node]

    return count(expression)


def compact(expression: sp.Expr) -> sp.Expr:
    """Return a rational expression in factored form, where that is affordable."""
    if holds_traces(expression):
        return tidied(expression)
    if not expression.free_symbols or len(expression.free_symbols) > FACTOR_SYMBOLS or expression.has(sp.Float):
        return expression
    if any(
        abs(x.p) > _FACTOR_DEGREE for power in expression.atoms(sp.exp, sp.Pow) for x in power.exp.atoms(sp.Rational)
    ):
        return expression  # SymPy takes exp(7.7317) for a polynomial of degree 77317
    if any(x.q.bit_length() > 4 * DIGITS for x in expression.atoms(sp.Rational)):
        return factor(expression) if expression.is_rational_function() else expression  # SymPy would seek a huge prime
    if len({x.base for x in expression.atoms(sp.Pow) if x.base.is_Add and x.exp.is_negative}) > _FACTOR_DENOMINATORS:
        return expression
    factored = factor(expression)
    numerator, denominator = sp.fraction(factored)
    joined = sp.factor_terms(sp.expand(numerator)) / denominator  # v² − 1, not (v − 1)(v + 1)
    return min(factored, joined, key=lambda x: len(str(x)))


def readable(expression: sp.Expr) -> sp.Expr:
    """Round a fraction that is too long to read."""
    if expression.is_Rational and expression.q.bit_length() > 4 * DIGITS:
        return sp.Float(expression, DIGITS)
    long = {x: sp.Float(x, DIGITS) for x in expression.atoms(sp.Rational) if x.q.bit_length() > _LONGEST_BITS}
    return compact(expression.xreplace(long))


def log_derivative(product: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Return d log(product)/dx, without the powers that would cancel."""
    result = sp.S.Zero
    for part in sp.Mul.make_args(product):
        base, exponent = part.as_base_exp()
        base = base.args[0] if isinstance(base, sp.Abs) and not exponent.has(x) else base
        if exponent.has(x):
            result += exponent.diff(x) * sp.log(base)
        if base.has(x):
            result += exponent * (log_derivative(base, x) if base.is_Mul or base.is_Pow else base.diff(x) / base)
    return result
