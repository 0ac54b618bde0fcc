"""A relation is an equality or an inequality between two formulas, with no model or task."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import sympy as sp

from checks import cases, proofs
from checks.algebra.domains import Domain
from checks.algebra.identities import vanishes
from checks.budget import Trial, two_percent_off
from checks.cases import Case, Family
from checks.judge import OPPOSITE, Kind, compare
from checks.measure import exactly
from checks.verdicts import Evidence, worst
from theory.models.abstract import symbols_in
from theory.models.description import by_name, named

Side: TypeAlias = sp.Expr | sp.MatrixBase | int | Callable[[], Any]


def _entries(side: Side) -> list[sp.Expr]:
    found = side() if callable(side) and not isinstance(side, sp.Basic) else side
    return list(found) if isinstance(found, sp.MatrixBase) else [proofs.as_number(sp.S(found))]


@dataclass(frozen=True, eq=False)
class Relation(Kind):
    """What is derived stands in a relation to what is claimed, wherever both are defined.

    `chart` writes the range in other symbols, such as v = √(2 + p) for v² > 2. `first` gives some symbols values.
    """

    what: str
    derived: Side
    relation: str
    claimed: Side
    scope: str = ""
    _: KW_ONLY
    chart: Mapping[sp.Symbol, sp.Expr] | None = None
    first: Mapping[Any, Any] | None = None

    @cached_property
    def _pairs(self) -> list[tuple[sp.Expr, sp.Expr]]:
        pairs = zip(_entries(self.derived), _entries(self.claimed), strict=True)
        return [(x.xreplace(self.chart or {}), y.xreplace(self.chart or {})) for x, y in pairs]

    @cached_property
    def family(self) -> Family:  # type: ignore[override]
        symbols = by_name(symbols_in(sp.Tuple(*self._pairs)))
        grid = {name: x for name, x in named(self.first or {}).items() if name in symbols}
        return cases.family([], grid, None, drawn=symbols.values())

    def at(self, case: Case, trial: Trial) -> Evidence:
        figures = [(exactly(lambda at, x=x: at.put(x)), y) for x, y in self._pairs]  # type: ignore[misc]
        return worst(compare(self.what, figure, self.relation, y, case) for figure, y in figures)

    def proof(self) -> Evidence | None:
        def follows(domain: Domain, *sides: sp.Expr) -> bool:
            gaps = [x - y for x, y in zip(sides[::2], sides[1::2], strict=True)]
            if self.relation == "=":
                return all(map(vanishes, gaps))
            factored = (sp.factor(x.replace(lambda y: y.is_Pow, lambda y: sp.factor(y.base) ** y.exp)) for x in gaps)
            return all(proofs.has_relation(domain, x, self.relation, sp.S.Zero) for x in factored)

        sides = [side for pair in self._pairs for side in pair]
        proof = proofs.prove(self.family, sides, [], follows, f"{self.what} is as claimed")
        return proof and replace(proof, scope=self.scope or proof.scope)

    def control(self) -> "Relation":
        if self.relation != "=":
            return replace(self, relation=OPPOSITE[self.relation])
        return replace(self, claimed=lambda: sp.Matrix([two_percent_off(x) for x in _entries(self.claimed)]))


def identity(what: str, claimed: Side, derived: Side, scope: str = "", at: Mapping[Any, Any] | None = None) -> Relation:
    return Relation(what, derived, "=", claimed, scope, first=at)


def positive(what: str, side: Side, scope: str = "", chart: Any = None, *, strict: bool = True) -> Relation:
    return Relation(what, side, ">" if strict else "≥", 0, scope, chart=chart)
