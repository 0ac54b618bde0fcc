"""This module rewrites a loss as a paper would: by powers of the noise, with short factors before each Gaussian mass.

Each step is an identity between rational functions, or adds a whole number to an exponent.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import sympy as sp

# Past these, the algebra would keep the reader waiting, and a part is printed as it is.
_MOST_EXPANDED, _MOST_FACTORED = 2000, 60  # terms
_MOST_SYMBOLS, _HIGHEST_POWER = 10, 64
_LONGEST_PLAIN = 250  # symbols and numbers, of a formula without masses
_EXAMPLES = ("D", "n")  # their number is large, so it keeps its plus sign: D − d − 1, not −(d − D + 1)


def size(x: sp.Basic) -> int:
    """Count the symbols and numbers that are written."""
    if x.is_Atom or isinstance(x, sp.MatrixSymbol | sp.Identity):
        return int(x != -1)
    return sum(map(size, x.args))


def is_mass(x: sp.Basic) -> bool:
    """Tell whether a factor is a root of a ratio, as the Gaussian mass (v²/(v² − 2))^(d/2) is."""
    return bool(x.is_Pow and not x.exp.is_Integer and _is_rational(x.base) and sp.denom(x.base).is_Add)


def _term_count(x: sp.Expr) -> int:
    """Bound the number of terms of a polynomial, once it is multiplied out. Anything else has too many."""
    if x.is_Symbol or x.is_Rational:
        return 1
    if x.is_Pow and x.exp.is_Integer and 0 < x.exp <= _HIGHEST_POWER:
        return math.comb(_term_count(x.base) + x.exp - 1, x.exp)
    counts = map(_term_count, x.args)
    return sum(counts) if x.is_Add else math.prod(counts) if x.is_Mul else _MOST_EXPANDED


def _is_rational(x: sp.Expr) -> bool:
    """Tell whether an expression is a ratio of polynomials that are cheap to work with."""
    return len(x.free_symbols) <= _MOST_SYMBOLS and max(map(_term_count, x.as_numer_denom())) < _MOST_EXPANDED


def _leading(polynomial: sp.Expr) -> list[sp.Symbol]:
    """List the symbols in the order in which they claim a plus sign and the first place."""
    return sorted(polynomial.free_symbols, key=lambda x: (x.name in _EXAMPLES, x.name), reverse=True)


def _shortest(polynomial: sp.Expr) -> sp.Expr:
    """Write a polynomial expanded, or by powers of one symbol with factored coefficients: v² − (2c − 1)²."""
    return min([polynomial, *(polynomial.collect(x, sp.factor) for x in _leading(polynomial)[:3])], key=size)


def _factors(polynomial: sp.Expr) -> list[sp.Expr]:
    """Factor a polynomial, as far as that makes it shorter: v² − 1 is not (v − 1)(v + 1)."""
    if not 1 < len(sp.Add.make_args(polynomial)) <= _MOST_FACTORED:
        return [sp.factor_terms(polynomial)]
    number, pairs = sp.factor_list(polynomial, *_leading(polynomial))
    factors = [number, *(base**k for base, k in pairs if not base.is_Add)]
    for power in {k for _, k in pairs}:
        sums = [base for base, k in pairs if base.is_Add and k == power]
        factors.append(min(_shortest(sp.expand(sp.Mul(*sums))), sp.Mul(*map(_shortest, sums)), key=size) ** power)
    return factors


def _product(rational: sp.Expr, others: Sequence[sp.Expr]) -> sp.Expr:
    """Multiply the factors of a term. Each mass takes up the powers of its denominator."""
    rational, factors = sp.cancel(rational), []
    for factor in others:
        base, exponent = factor.as_base_exp()
        while is_mass(factor) and size(sp.denom(rest := sp.cancel(rational / base))) < size(sp.denom(rational)):
            rational, exponent = rest, exponent + 1
        factors.append(base**exponent)
    top, bottom = map(_factors, rational.as_numer_denom())
    return sp.Mul(*factors, *top, *(1 / x for x in bottom))


def _by_noise(term: sp.Expr, noise: Collection[sp.Symbol]) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Split a term into powers of the noise, each with its coefficient."""
    factors, others = sp.sift(sp.Mul.make_args(term), _is_rational, binary=True)
    if not _is_rational(rational := sp.Mul(*factors)):
        yield sp.S.One, term
        return
    top, bottom = rational.as_numer_denom()
    for power, part in sp.collect(sp.expand(top), list(set(noise) - bottom.free_symbols), evaluate=False).items():
        yield power, _product(part / bottom, others)


def _is_flat_sum(x: sp.Basic) -> bool:
    """Tell whether a sum has only small fractions such as 28d/D², which take less room over one denominator."""
    return bool(x.is_Add and _is_rational(x) and not any(term.has(sp.Add) for term in x.args))


def collected(expression: sp.Expr, noise: Collection[sp.Symbol]) -> tuple[sp.Expr, ...]:
    """Return the terms of a loss: the label noise, what has no noise in it, and then each power of the noise."""
    # To the algebra, a trace or a determinant is one more letter.
    hidden = {x: sp.Dummy(str(x)) for x in expression.atoms(sp.Trace, sp.Determinant)}
    scalar = expression.xreplace(hidden)
    has_masses = any(map(is_mass, scalar.atoms(sp.Pow)))
    if not has_masses and size(scalar) > _LONGEST_PLAIN:
        return (expression.replace(_is_flat_sum, sp.together),)
    sums = defaultdict[sp.Expr, sp.Expr](lambda: sp.S.Zero)
    alone = [x for x in sp.Add.make_args(scalar) if x.free_symbols and x.free_symbols <= set(noise)]
    for term in sp.Add.make_args(scalar - sp.Add(*alone)):
        for power, part in _by_noise(term, noise):
            sums[power] += part
    terms = sp.Tuple(*alone, *(power * sums[power] for power in sp.ordered(sums) if sums[power] != 0))
    if not has_masses and size(terms) > 1.25 * size(scalar) + 2:  # it was better as it came
        return (expression,)
    return tuple(terms.xreplace({letter: x for x, letter in hidden.items()})) or (sp.S.Zero,)
