"""This module finds signs that hold over a whole range of values."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.logic.boolalg import Boolean

from checks.algebra.identities import fractional_bases, vanishes
from theory.algebra.fractions import factored
from theory.plumbing import progress

Signs = frozenset[int]
ANY, POSITIVE, NONNEGATIVE, NONZERO, _NEGATIVE = map(frozenset, ({-1, 0, 1}, {1}, {0, 1}, {-1, 1}, {-1}))
Need = tuple[sp.Expr, Signs]  # a formula, and the signs that it may have

_OF_RELATION = {">": POSITIVE, ">=": NONNEGATIVE, "!=": NONZERO, "==": frozenset({0})}
_EVERYWHERE_REAL = (sp.exp, sp.Abs, sp.sin, sp.cos, sp.atan, sp.erf, sp.floor, sp.ceiling, sp.sinh, sp.cosh, sp.tanh)


@lru_cache(maxsize=4096)
def stand_in(unknown: sp.Expr, assumption: str = "real") -> sp.Symbol:
    """Return a symbol with just one assumption. It is the same each time, so that SymPy's memory serves every proof."""
    return sp.Dummy(**{assumption: True})


def _need(node: sp.Expr) -> Need | None:
    if node.is_Pow and node.exp.is_Integer:
        return (node.base, NONZERO) if node.exp < 0 else None
    if node.is_Pow:
        return node.base, NONNEGATIVE if node.exp.is_Rational and node.exp > 0 else POSITIVE
    if isinstance(node, sp.log | sp.gamma):
        return node.args[0], POSITIVE
    if isinstance(node, _EVERYWHERE_REAL):
        return None
    # Nothing is known of any other function, so its need is never met.
    return node.args[0] if isinstance(node, HyperbolicFunction) else sp.S.Zero, NONZERO


@lru_cache(maxsize=4096)
def needs(expression: sp.Expr) -> tuple[Need, ...]:
    """List what a formula needs in order to be a finite real number."""
    return tuple(filter(None, map(_need, expression.atoms(sp.Pow, sp.Function))))


def stated(condition: Boolean) -> Iterator[Need]:
    """Yield what follows from a condition. An "or" says nothing certain."""
    for part in sp.And.make_args(condition):
        if isinstance(part, sp.Rel):
            part = part.reversed if part.rel_op in ("<", "<=") else part
            yield part.lhs - part.rhs, _OF_RELATION[part.rel_op]


def _product(signs: Iterable[Signs]) -> Signs:
    result = POSITIVE
    for each in signs:
        result = frozenset(a * b for a in result for b in each)
    return result


def _power(signs: Signs, exponent: int) -> Signs:
    return signs if exponent % 2 else frozenset(x * x for x in signs)


def _sum(signs: list[Signs]) -> Signs:
    for side in (1, -1):
        if all(-side not in each for each in signs):
            return frozenset({side, 0} if all(0 in each for each in signs) else {side})
    return ANY


@lru_cache(maxsize=2**14)
def assumed(expression: sp.Expr) -> Signs:
    """Find the signs that the symbols' assumptions leave. SymPy is slow to find those of a long sum."""
    if expression.free_symbols and (expression.is_Add or expression.is_Mul):
        return (_sum if expression.is_Add else _product)(list(map(assumed, expression.args)))
    answers = {-1: expression.is_negative, 0: expression.is_zero, 1: expression.is_positive}
    return frozenset(sign for sign, answer in answers.items() if answer is not False)


@lru_cache(maxsize=2**14)
def _is_rational(expression: sp.Expr) -> bool:
    roots = fractional_bases(expression) or expression.atoms(sp.Function, sp.NumberSymbol, sp.Float, sp.Max, sp.Min)
    return not roots and bool(expression.free_symbols)


def _factored(expression: sp.Expr) -> tuple[int, list[tuple[sp.Expr, int]]]:
    """Return the sign and the factors of a polynomial that has the signs of a ratio."""
    number, factors = factored(expression)
    return int(sp.sign(number)), [(x, abs(times)) for x, times in factors]


def _of_factors(ratio: sp.Expr, signs_of: Callable[[sp.Expr], Signs]) -> Signs:
    side, factors = _factored(ratio)
    return _product([frozenset({side}), *(_power(signs_of(x), times) for x, times in factors)])


class Domain:
    """A domain holds the real values of the symbols at which some facts hold."""

    def __init__(self, facts: Iterable[Need]) -> None:
        self._facts: dict[sp.Expr, Signs] = {}
        self._chart: dict[sp.Symbol, sp.Expr] = {}  # symbols as their lower bound plus something positive
        self._of_polynomial = cache(self._of_new_polynomial)  # as the same factors keep coming back
        self._given = dict.fromkeys(facts)
        for learn in (self._bound, self._learn):
            for expression, signs in self._given:
                if expression.free_symbols:  # what `needs` says of an unknown function is no fact about 0
                    learn(expression, signs)

    def _bound(self, expression: sp.Expr, signs: Signs) -> None:
        shift, x = expression.as_coeff_Add()
        if x.is_Symbol and -1 not in signs:
            lowest = self._chart.get(x, -sp.oo).as_coeff_Add()[0]
            if -shift > lowest or (-shift == lowest and 0 not in signs):
                self._chart[x] = stand_in(x, "nonnegative" if 0 in signs else "positive") - shift

    def _record(self, expression: sp.Expr, signs: Signs) -> None:
        for side in (1, -1):
            key = side * expression
            self._facts[key] = self._facts.get(key, ANY) & frozenset(side * x for x in signs)

    def _learn(self, expression: sp.Expr, signs: Signs) -> None:
        if not _is_rational(expression):
            self._record(expression, signs)
            return
        side, factors = _factored(expression)
        self._record(sp.expand(side * math.prod(x**times for x, times in factors)), signs)
        if 0 not in signs:
            for factor, _ in factors:
                self._record(factor, NONZERO)
            odd = {x: self._plainly(x) - {0} for x, times in factors if times % 2}
            sure = _product([frozenset({side}), *(x for x in odd.values() if len(x) == 1)])
            self._record(sp.expand(math.prod(x for x in odd if len(odd[x]) > 1)), _product([signs, sure]))

    def _plainly(self, expression: sp.Expr) -> Signs:
        """Find a formula's signs from each symbol's own range."""
        real = {x: stand_in(x) for x in expression.free_symbols if not x.is_real}
        signs = assumed(charted := expression.xreplace(real | self._chart))
        return signs & assumed(sp.expand(charted)) if len(signs) > 1 and _is_rational(charted) else signs

    def _by_a_fact(self, polynomial: sp.Expr) -> Signs:
        """Find a polynomial's signs as those of a multiple of one fact, plus something of the same sign."""
        signs, terms = self._facts.get(polynomial, ANY), polynomial.as_coefficients_dict()
        for fact, known in self._facts.items():
            if (
                len(signs) > 1
                and -1 not in known
                and fact.free_symbols <= polynomial.free_symbols
                and _is_rational(fact)
            ):
                for ratio in {terms[x] / k for x, k in fact.as_coefficients_dict().items() if x in terms}:
                    multiple = _product([known, assumed(ratio)])
                    signs &= _sum([multiple, self._plainly(sp.expand(polynomial - ratio * fact))])
        return signs

    def _may_vanish(self, x: sp.Symbol) -> bool:
        """Say whether the facts allow a symbol to be 0, as v² > 2 does not."""
        return all(
            self._plainly(y.xreplace({x: sp.S.Zero})) & known for y, known in self._facts.items() if _is_rational(y)
        )

    def _as_a_parabola(self, polynomial: sp.Expr) -> Signs:
        """Find a polynomial's signs by completing the square in one symbol."""
        for x in sorted(polynomial.free_symbols, key=str):
            if sp.degree(polynomial, x) == 2:
                a, b, c = sp.Poly(polynomial, x).all_coeffs()
                if (opening := self.signs(a)) in (POSITIVE, _NEGATIVE):
                    signs = _sum([NONNEGATIVE, self.signs(sp.expand(4 * a * c - b * b))])
                    if signs != ANY:
                        return _product([opening, signs])
        return ANY

    def _of_new_polynomial(self, polynomial: sp.Expr) -> Signs:
        signs = self._plainly(polynomial)
        if len(signs) > 1:
            signs &= self._by_a_fact(polynomial)
        if polynomial.is_Symbol and not self._may_vanish(polynomial):
            signs &= NONZERO
        return signs & self._as_a_parabola(polynomial) if signs >= NONZERO else signs

    def _of_rational(self, expression: sp.Expr) -> Signs:
        signs = _of_factors(expression, self._of_polynomial)
        unknown = [x for x, times in _factored(expression)[1] if times % 2 and self._of_polynomial(x) >= NONZERO]
        if len(unknown) > 1:  # v² > 4 says nothing of v − 2 or of v + 2
            others = _of_factors(expression, lambda x: POSITIVE if x in unknown else self._of_polynomial(x))
            signs &= _product([others, self._of_polynomial(sp.expand(math.prod(unknown)))])
        return signs

    def signs(self, expression: sp.Expr) -> Signs:
        """Return all the signs that a formula can have where it is a real number, and perhaps more."""
        if _is_rational(expression) and not (expression.is_Mul or expression.is_Pow):
            return self._of_rational(expression)
        signs = self._facts.get(expression, ANY) & self._plainly(expression)
        if len(signs) == 1:
            return signs
        if expression.is_Mul:
            signs &= _product(map(self.signs, expression.args))
        elif expression.is_Add:
            signs &= _sum([self.signs(x) for x in expression.args])
            if (product := sp.factor_terms(expression)).is_Mul and product.as_coeff_Mul()[1].is_Mul:
                signs &= self.signs(product)
        elif expression.is_Pow:
            base, exponent = self.signs(expression.base), expression.exp
            if exponent.is_Integer:
                signs &= _power(base, exponent)
            elif -1 not in base:
                signs &= base | POSITIVE
        elif isinstance(expression, sp.Abs):
            signs &= frozenset(map(abs, self.signs(expression.args[0])))
        elif isinstance(expression, sp.log):
            signs &= self.signs(expression.args[0] - 1)
        return signs & self._of_rational(expression) if len(signs) > 1 and _is_rational(expression) else signs

    def meets(self, wanted: Iterable[Need]) -> bool:
        return all(
            self.signs(x) <= signs
            for x, signs in progress.each(set(wanted) - self._given.keys(), "conditions", "proof")
        )

    def implies(self, condition: Boolean) -> bool:
        if isinstance(condition, sp.And | sp.Or):
            return (all if isinstance(condition, sp.And) else any)(map(self.implies, condition.args))
        return self.meets(stated(condition)) if isinstance(condition, sp.Rel) else condition == sp.true

    def resolved(self, expression: sp.Expr) -> sp.Expr:
        """Write out each absolute value and each case distinction that the facts settle."""

        def absolute(inside: sp.Expr) -> sp.Expr:
            signs = self.signs(inside)
            return abs(inside) if signs >= NONZERO else -inside if -1 in signs else inside

        def case(*pairs: sp.Tuple) -> sp.Expr:
            value, condition = next((pair for pair in pairs if not self.implies(~pair[1])), pairs[-1])
            return value if self.implies(condition) else sp.Piecewise(*pairs)

        return expression.replace(sp.Piecewise, case).replace(sp.Abs, absolute)

    def is_zero(self, expression: sp.Expr) -> bool:
        """Tell whether a formula is proved to be 0 over the whole domain."""
        return self.meets(needs(expression)) and vanishes(self.resolved(expression))
