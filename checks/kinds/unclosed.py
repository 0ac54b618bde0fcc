"""Two sorts of relation need more than exact numbers: one with a remainder, and one with an open expectation."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import Any

import sympy as sp

import montecarlo
from checks import proofs
from checks.asymptotes import Asymptote, Remainder, by_orders, proof_of_remainder
from checks.budget import RESOLUTION, Trial
from checks.cases import Case, Family
from checks.judge import Kind, compare, first_decisive
from checks.kinds.relation import Relation
from checks.measure import FIRST_PROMPTS, ever_longer
from checks.verdicts import CONFIRMED, INCONCLUSIVE, Evidence, Route
from theory.algebra.expectation import expectation
from theory.algebra.normal import normal_form
from theory.algebra.one_normal import MayDiverge
from theory.models import Unsupported
from theory.models.nodes import MEANS

_MOST_DRAWS = 1_000_000
_ROUNDING = 1e-12  # of an average in float64, as a share of its size


@dataclass(frozen=True, eq=False)
class InTheLimit(Relation):
    """The difference of the sides, once it is divided by `rate`, is o(1) or O(1)."""

    _: KW_ONLY
    remainder: Remainder
    rate: sp.Expr
    lost: str = ""  # the left side's own remainder, if the right side claims a finer one

    def _gap(self, case: Case) -> Asymptote:
        """Weights keep a matrix's entries apart."""
        gap = case.put(self.left - self.right)
        if gap.is_Matrix:
            gap = sp.Add(*(x * sp.sqrt(sp.prime(k + 1)) for k, x in enumerate(gap)))
        return Asymptote(gap / self.rate)

    def _weighed(self, case: Case, trial: Trial) -> Evidence:
        what = f"{self.what} less the right" + ("" if self.rate == 1 else f", divided by {self.rate},")
        *_, found = by_orders(case, self._gap, sp.S.Zero, self.remainder)
        if found.found is not None:
            found = replace(found, summary=f"{what} tends to {found.found:.6g}".replace("inf", "∞"))
        if self.sign != "=" and found.verdict != CONFIRMED:
            return replace(found, verdict=INCONCLUSIVE, summary=f"{found.summary}, which says nothing of an inequality")
        if found.verdict == CONFIRMED and self.lost:
            return replace(found, verdict=INCONCLUSIVE, summary=f"it holds only up to the left side's {self.lost}")
        return found

    def proof(self) -> Evidence | None:
        gap = Asymptote(proofs.as_number(self.left - self.right) / self.rate)
        found = None if self.lost else proof_of_remainder(self.family, sp.S.Zero, gap, self.remainder)
        return found and replace(found, summary="the difference is within the remainder")


@dataclass(frozen=True, eq=False)
class Open(Kind):
    """A relation holds sums or expectations without a closed form. In it, the symbols in `hidden` stand for those."""

    relation: Relation
    hidden: dict[sp.Expr, sp.Expr]
    can_be_drawn: bool  # whether its sides are numbers, with no remainder and no Gaussian outside an expectation

    @property
    def family(self) -> Family:  # type: ignore[override]
        return self.relation.family

    @cached_property
    def _bodies(self) -> list[sp.Expr] | None:
        """Return what to average for each side. That needs sides that are linear in the expectations."""
        sides, scale = sp.Tuple(self.relation.left, self.relation.right), sp.Dummy(real=True)
        means = {x: self.hidden[x] for x in sides.free_symbols & self.hidden.keys()}
        is_plain = all(isinstance(x, MEANS) and len(x.args) == 1 and not x.body.has(*MEANS) for x in means.values())
        if not (self.can_be_drawn and is_plain) or any(x.base.has(*means) for x in sides.atoms(sp.Pow, sp.MatPow)):
            return None
        scaled = normal_form((sides[0] - sides[1]).xreplace({x: scale * x for x in means}))
        is_linear = scaled.is_polynomial(scale) and sp.degree(scaled, scale) <= 1
        return list(sides.xreplace({x: mean.body for x, mean in means.items()})) if is_linear else None

    @cached_property
    def _obstacle(self) -> str:
        """Say why draws cannot judge the relation at any point, or nothing if they can."""
        if self._bodies is None:
            return "a sum or an expectation in it has no closed form, and cannot be simulated here"
        left, right = self._bodies
        try:
            expectation(left - right)
        except MayDiverge as error:
            return f"{error}, and draws cannot tell"
        except Unsupported:
            pass
        return ""

    def at(self, case: Case, trial: Trial) -> Evidence:
        if self.proof():
            return Evidence("identity", CONFIRMED, "it holds whatever its sums and expectations are", proved=True)
        if self._obstacle:
            return Evidence("identity", INCONCLUSIVE, self._obstacle, route=Route.SIMULATION)
        left, right = self._bodies or []

        def average(formula: sp.Expr, draws: int) -> montecarlo.Estimate:
            found: Any = montecarlo.average(formula, case.point, draws, trial.seed)
            return montecarlo.Estimate(found.mean, found.stderr, draws, "plain", found.reliable, found.note)

        size = max(abs(average(x, FIRST_PROMPTS).mean) for x in (left, right))
        figures = ever_longer(partial(average, left - right), trial, (FIRST_PROMPTS, _MOST_DRAWS))
        what, sign = f"{self.relation.what} less the right", self.relation.sign
        return first_decisive(
            compare(what, replace(x, error=x.error + _ROUNDING * size), sign, 0, resolution=RESOLUTION * size)
            for x in figures
        )

    def proof(self) -> Evidence | None:
        return None if any(x.has(self.family.growing) for x in self.hidden.values()) else self.relation.proof()

    def control(self) -> "Open":
        return replace(self, relation=self.relation.control())
