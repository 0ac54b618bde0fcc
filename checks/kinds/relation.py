"""A relation is an equality or an inequality between two closed formulas, with no model or task."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import sympy as sp

from checks import cases, corrections, proofs
from checks.algebra.domains import needs
from checks.algebra.signs import NotReal
from checks.budget import Trial, two_percent_off
from checks.cases import Case, Family
from checks.judge import OPPOSITE, Kind, compare, later
from checks.verdicts import Evidence
from checks.words import Reading
from theory.algebra.normal import normal_form
from theory.models.abstract import symbols_in
from theory.models.description import by_name, named
from theory.models.errors import BadInput

Given: TypeAlias = sp.Expr | sp.MatrixBase | int | Callable[[], Any]


@dataclass(frozen=True, eq=False)
class Relation(Kind):
    """The left side stands in a relation to the right one, wherever both are defined."""

    left: sp.Expr
    sign: str
    right: sp.Expr
    family: Family
    what: str = "the left side"
    scope: str = ""  # of a proof, if the family's own would not say it plainly

    def __post_init__(self) -> None:
        if getattr(self.left, "shape", None) != getattr(self.right, "shape", None):
            raise BadInput("its two sides differ in shape")

    def at(self, case: Case, trial: Trial) -> Evidence:
        powers = sp.Tuple(self.left, self.right).atoms(sp.MatPow)
        if any(x.exp.is_negative and case.put(sp.Determinant(x.base)) == 0 for x in powers):
            raise NotReal
        return self._weighed(case, trial)

    def _weighed(self, case: Case, trial: Trial) -> Evidence:
        return compare(self.what, self.left, self.sign, self.right, case)

    @property
    def where_defined(self) -> str:
        is_partial = any(x.is_positive is None for x, _ in needs(sp.Tuple(self.left, self.right)))
        return ", wherever both sides are defined" if is_partial else ""

    @cached_property
    def _proof(self) -> Evidence | None:
        sides, follows = [self.left, self.right], partial(proofs.has_relation, self.sign)
        # A sign over a stated scope is a claim that there is no pole in it, too.
        claimed, derived = (sides, []) if self.scope and self.sign != "=" else ([], sides)
        found = proofs.prove(self.family, claimed, derived, follows, "it follows by exact algebra")
        return found and replace(found, scope=self.scope or found.scope + self.where_defined)

    def proof(self) -> Evidence | None:
        return self._proof

    def is_about(self, names: set[str], case: Case) -> bool:
        return True

    def variants(self) -> Iterator[tuple[str, Kind]]:
        for remedy, right, family in corrections.slips(self.right, self.family) if self.sign == "=" else ():
            yield remedy, replace(self, right=right, family=family)

    def in_normal_form(self, side: sp.Expr) -> sp.Expr:
        return normal_form(side, self.family.definite, self.family.symmetric)

    def correction(self, case: Case) -> tuple[Reading, str] | None:
        if self.sign != "=":
            return None
        return ("the left side is ", self.in_normal_form(self.left)), proofs.scope_of(self.family)[1]

    def control(self) -> "Relation":
        if self.sign in OPPOSITE:
            return replace(self, sign=OPPOSITE[self.sign])
        return replace(self, right=two_percent_off(self.right))


def _formula(given: Given) -> sp.Expr:
    return sp.S(given() if callable(given) and not isinstance(given, sp.Basic) else given)


def _related(what: str, left: sp.Expr, sign: str, right: sp.Expr, scope: str, first: Any = None) -> Relation:
    symbols = by_name(symbols_in(sp.Tuple(left, right)))
    grid = {name: x for name, x in named(first or {}).items() if name in symbols}
    return Relation(left, sign, right, cases.family([], grid, None, drawn=symbols.values()), what, scope)


@later
def identity(what: str, claimed: Given, derived: Given, scope: str = "", at: Mapping[Any, Any] | None = None) -> Kind:
    """Claim that two formulas are equal. `at` gives some symbols the values at which they are compared first."""
    return _related(what, _formula(derived), "=", _formula(claimed), scope, at)


@later
def positive(what: str, side: Given, scope: str = "", chart: Any = None, *, strict: bool = True) -> Kind:
    """Claim that a formula is positive. `chart` writes the range in other symbols, such as v = √(2 + p) for v² > 2."""
    charted = _formula(side).xreplace(chart or {})
    factored = sp.factor(charted.replace(lambda x: x.is_Pow, lambda x: sp.factor(x.base) ** x.exp))
    return _related(what, factored, ">" if strict else "≥", sp.S.Zero, scope)
