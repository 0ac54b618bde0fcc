"""Write a sum of Gaussian masses times rational factors in ratios such as ρ = v²/(v² − 2), collected by σ²."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import sympy as sp

from theory.printing.printers import is_negative

# Past these, factoring would keep the reader waiting, and the term is printed as it is.
_MOST_SYMBOLS, _MOST_OPERATIONS, _MOST_TERMS, _HIGHEST_POWER = 10, 1500, 60, 64
_EXAMPLES = ("D", "n")  # their number is large, so it keeps its plus sign: D − d − 1, not −(d − D + 1)


@dataclass(frozen=True)
class Ratio:
    symbol: sp.Dummy
    top: sp.Expr
    bottom: sp.Expr  # expanded

    @property
    def value(self) -> sp.Expr:
        factored = sp.factor(self.bottom)
        return self.top / (factored if factored.is_Pow else shortest(self.bottom, self.top))


def _length(x: sp.Expr) -> int:
    return sum(node.is_Atom and node != -1 for node in sp.preorder_traversal(x))


def _is_affordable(x: sp.Expr) -> bool:
    return (
        not x.has(sp.Float)
        and len(x.free_symbols) <= _MOST_SYMBOLS
        and _length(x) <= _MOST_OPERATIONS
        and all(power.exp.is_Integer and abs(power.exp) <= _HIGHEST_POWER for power in x.atoms(sp.Pow))
        and bool(x.is_rational_function())
        and not x.atoms(sp.Function)
    )


def shortest(polynomial: sp.Expr, lead: sp.Expr) -> sp.Expr:
    """Write a polynomial expanded, or by powers of one symbol with factored coefficients: v² − (2c − 1)²."""
    if len(polynomial.free_symbols) < 2 or len(polynomial.args) > _MOST_TERMS:
        return polynomial
    forms = [polynomial] if len(polynomial.args) <= 2 else []
    for x in sorted(lead.free_symbols & polynomial.free_symbols or polynomial.free_symbols, key=str)[:4]:
        forms.append(
            sp.Add(*(sp.Mul(x**k, *_factors(part, sp.S.Zero)) for (k,), part in sp.Poly(polynomial, x).terms()))
        )
    best = min(forms, key=_length)
    # Brackets must earn their place, unless they set the leading symbol apart.
    is_led = lead.free_symbols & polynomial.free_symbols
    return best if is_led or _length(best) <= 0.8 * _length(polynomial) else polynomial


def _is_upside_down(polynomial: sp.Expr, lead: sp.Expr) -> bool:
    """Tell whether a writer would take out a minus sign."""
    terms = sp.Add.make_args(polynomial)
    for x in lead.free_symbols & polynomial.free_symbols:
        terms = sp.Add.make_args(sp.LC(polynomial, x))
    examples = [term for term in terms if str(term.as_coeff_Mul()[1]) in _EXAMPLES]
    balance = sum(1 if is_negative(term) else -1 for term in examples or terms)
    return balance > 0 or (balance == 0 and lead == 1 and bool(polynomial.as_coeff_Add()[0] < 0))


@lru_cache(maxsize=4096)
def _factors(polynomial: sp.Expr, lead: sp.Expr) -> list[sp.Expr]:
    if not polynomial.is_Add:
        return [polynomial]
    if len(polynomial.args) > _MOST_TERMS:
        return list(sp.Mul.make_args(sp.factor_terms(polynomial)))
    number, pairs = sp.factor_list(polynomial)
    factors = [number, *(base**k for base, k in pairs if not base.is_Add)]
    sums = [(base, k) for base, k in pairs if base.is_Add]
    for (one, j), (other, k) in combinations(list(sums), 2):  # v² − 1, not (v − 1)(v + 1)
        if j == k and (one, j) in sums and (other, k) in sums:
            joined = sp.expand(one * other)
            if len(joined.args) <= len(one.args) + len(other.args) - 2:
                sums = [pair for pair in sums if pair not in ((one, j), (other, k))] + [(joined, k)]
    for base, k in sums:
        sign = -1 if _is_upside_down(base, lead) else 1
        factors += [sp.S(sign) ** k, shortest(sign * base, lead) ** k]
    return factors


def _square_in(bottom: sp.Expr, term: sp.Expr) -> sp.Expr | None:
    """Return the v² of v² − 2c², if the term has it to spare."""
    for x in sorted(bottom.free_symbols, key=str):
        power = term.as_powers_dict().get(x, sp.S.Zero)
        if x.is_real and power.is_Integer and power >= 2 and not (bottom - x**2).has(x):
            return x**2
    return None


def _candidates(term: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    for factor in sp.Mul.make_args(term):
        base, exponent = factor.as_base_exp()
        if not base.free_symbols or not _is_affordable(base):
            continue
        top, bottom = map(sp.expand, sp.fraction(base))
        if not exponent.is_Integer and bottom.is_Add and not top.is_Add:
            yield (_square_in(bottom, term) or top if top == 1 else top), bottom
        elif exponent.is_Integer and exponent < -1 and top.is_Add and (square := _square_in(top, term)):
            yield square, top  # at an even d the mass is no root


def find_ratios(expressions: Sequence[sp.Expr]) -> list[Ratio]:
    """Return the ratios in some expressions: those of the first one first, and the simplest first."""
    found: dict[sp.Expr, sp.Expr] = {}
    for expression in expressions:
        pairs = [pair for term in sp.Add.make_args(expression) for pair in _candidates(term)]
        for top, bottom in sorted(pairs, key=lambda pair: (_length(pair[1]), len(str(pair)), str(pair))):
            if -bottom not in found:
                found.setdefault(bottom, top)
    return [Ratio(sp.Dummy(), top, bottom) for bottom, top in found.items()]


def subscripts(ratios: Sequence[Ratio]) -> dict[sp.Dummy, str]:
    """Number the ratios 1, 2, …, with 12 for the one that stands to the first two as a₁a₂ does to a₁² and a₂²."""
    if not 3 <= len(ratios) <= 9:
        return {ratio.symbol: str(k) if len(ratios) > 1 else "" for k, ratio in enumerate(ratios, 1)}
    gaps = {ratio.symbol: sp.cancel(1 - ratio.bottom / ratio.top) for ratio in ratios}
    mixed = {
        x: (one, other)
        for x in gaps
        for one, other in combinations(gaps, 2)
        if x not in (one, other) and sp.expand(gaps[x] ** 2 - gaps[one] * gaps[other]) == 0
    }
    mixed = {x: pair for x, pair in mixed.items() if not mixed.keys() & set(pair)}
    mixed = dict(zip(reversed(mixed.values()), reversed(mixed), strict=True))  # one ratio for each pair
    pure = {x: str(k) for k, x in enumerate((x for x in gaps if x not in mixed.values()), 1)}
    return pure | {x: pure[one] + pure[other] for (one, other), x in sorted(mixed.items(), key=str)}


def _mass(factor: sp.Expr, ratios: Sequence[Ratio]) -> sp.Expr:
    base, exponent = factor.as_base_exp()
    if not _is_affordable(base):
        return factor
    top, bottom = map(sp.expand, sp.fraction(base))
    for ratio in ratios:
        if ratio.bottom == bottom and ratio.top == top:
            return ratio.symbol**exponent
        if ratio.bottom == bottom and top == 1 and ratio.top.is_nonnegative:
            return ratio.symbol**exponent * sp.sqrt(ratio.top) ** (-2 * exponent)
    return factor


def _divided(polynomial: sp.Expr, divisor: sp.Expr) -> tuple[sp.Expr, int]:
    """Return what is left of a polynomial, and how many times the divisor went in."""
    count = 0
    while divisor.free_symbols <= polynomial.free_symbols:
        quotient, remainder = sp.div(polynomial, divisor)
        if remainder != 0:
            break
        polynomial, count = quotient, count + 1
    return polynomial, count


def _in_ratios(top: sp.Expr, bottom: sp.Expr, mass: sp.Expr, ratios: Sequence[Ratio]) -> sp.Expr:
    lead, factors = ratios[0].top if ratios else sp.S.Zero, []
    for ratio in ratios:
        bottom, below = _divided(bottom, ratio.bottom)
        top, above = _divided(top, ratio.bottom) if below else (top, 0)
        power = mass.as_powers_dict().get(ratio.symbol, 0)
        mass = mass.xreplace({ratio.symbol: sp.S.One}) if power else mass
        factors += [ratio.symbol ** (power + below - above), ratio.top ** (above - below)]
    return sp.Mul(mass, *factors, *_factors(top, lead), *(1 / x for x in _factors(bottom, lead)))


def collected(term: sp.Expr, ratios: Sequence[Ratio], noise: Collection[sp.Symbol]) -> list[tuple[sp.Expr, sp.Expr]]:
    """Split a term into powers of the noise, each with its coefficient."""
    rational = [x for x in sp.Mul.make_args(term) if _is_affordable(x)]
    mass = sp.Mul(*(_mass(x, ratios) for x in sp.Mul.make_args(term) if x not in rational))
    if term == 0 or not _is_affordable(rest := sp.Mul(*rational)) or not _expands_cheaply(rest):
        return [(sp.S.One, mass * sp.Mul(*rational))]
    top, bottom = map(sp.expand, rest.as_numer_denom())
    letters = sorted(top.free_symbols & set(noise) - bottom.free_symbols, key=str)
    parts = sp.Poly(top, *letters).terms()[::-1] if letters else [((), top)]
    powers = [sp.Mul(*(x**k for x, k in zip(letters, degrees, strict=True))) for degrees, _ in parts]
    return [
        (power, _in_ratios(sp.expand(part), bottom, mass, ratios))
        for power, (_, part) in zip(powers, parts, strict=True)
    ]


def _expands_cheaply(x: sp.Expr) -> bool:
    def terms(node: sp.Expr) -> int:
        """Bound the number of terms that an expression has once it is multiplied out."""
        if node.is_Pow:
            return int(sp.binomial(terms(node.base) + abs(node.exp) - 1, abs(node.exp)))
        return sum(map(terms, node.args)) if node.is_Add else int(sp.prod(map(terms, node.args))) if node.args else 1

    return all(terms(side) <= 2000 for side in x.as_numer_denom())
