"""A formula for a model's loss: its limit, its expansion, its exact value, or a bound on it."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import sympy as sp
from sympy.core.function import AppliedUndef

from checks import cases
from checks.budget import TWO_PERCENT_OFF, Trial
from checks.kinds import at_fixed_size, for_large_size
from checks.kinds.algebra import two_percent_off
from checks.kinds.for_large_size import Remainder
from checks.rounding import rounded_numbers
from checks.verdicts import Evidence
from theory.inputs import formulas
from theory.models import AnyTask, values
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike

KINDS = ("asymptotic", "limit", "exact", "upper", "lower")
_MOST_ORDERS = 8


def _remainder(written: formulas.Remainder, family: cases.Family) -> Remainder:
    """A constant factor in the rate says nothing, as long as it is not 0."""
    rate, n = family.matched("the remainder", written.rate), family.growing
    factor, shape = sp.factor(rate).as_independent(n, as_Add=False)
    base, power = shape.as_base_exp() if shape != 1 else (n, sp.S.Zero)
    if factor == 0 or base != n or not power.is_Integer or not -_MOST_ORDERS <= power <= 0:
        raise ValueError(f"a remainder must be of order 1, 1/{n}, 1/{n}^2 and so on, but this one is of order {rate}")
    if written.big and power == 0:
        raise ValueError("a remainder of O(1) leaves nothing to judge; did you mean o(1)?")
    return Remainder(int(-power), written.big, factor)


@dataclass(frozen=True, eq=False)
class Formula:
    """See `checks.verify` for the fields."""

    formula: str | sp.Expr | float
    model: PredictorLike
    task: AnyTask
    grid: cases.Grid = None
    _: KW_ONLY
    kind: str = "asymptotic"
    where: cases.Condition = None
    rtol: float | None = None
    growing: str | sp.Symbol | None = None

    def __post_init__(self) -> None:
        values.choice("kind", self.kind, KINDS)
        if self.rtol is not None and self.kind != "exact":
            raise ValueError(
                f"rtol judges an approximation to the exact loss, so it needs kind='exact', not {self.kind!r}"
            )
        if self.growing is not None and not self._is_for_large_size:
            raise ValueError(
                f"growing needs kind='limit' or 'asymptotic': a claim of kind {self.kind!r} has fixed sizes"
            )

    @property
    def _is_for_large_size(self) -> bool:
        return self.kind in ("asymptotic", "limit")

    @cached_property
    def family(self) -> cases.Family:
        model, task, growing = check_pair(self.model, self.task), self.task, None
        if self._is_for_large_size:
            task, growing = cases.growing_symbol([model], task, self.growing)
        return cases.family([model], task, self.grid, self.where, growing=growing)

    @cached_property
    def _read(self) -> tuple[sp.Expr, Remainder | None]:
        written, family = None, self.family
        if isinstance(self.formula, str):
            reading = formulas.read_claim("formula", self.formula, list(family.names))
            expression, written = reading.expr, reading.remainder
        else:
            expression = values.scalar("formula", self.formula)
        if unknown := expression.atoms(AppliedUndef, sp.Order, sp.Derivative, sp.Integral, sp.Sum, sp.Limit):
            raise ValueError(f"formula holds {min(map(str, unknown))}, which cannot be evaluated; write it out")
        expression = family.matched("formula", expression)
        if written and not self._is_for_large_size:
            raise ValueError(f"the formula ends in a remainder term, which a claim of kind {self.kind!r} cannot have")
        if not self._is_for_large_size:
            return expression, None
        return expression, _remainder(written, family) if written else Remainder(int(self.kind == "asymptotic"))

    @cached_property
    def _rtol(self) -> sp.Expr | None:
        return None if self.rtol is None else values.scalar("rtol", values.between("rtol", self.rtol, 0, 1))

    @property
    def statement(self) -> str:
        """The claim as it was read. Asking for it checks all the input."""
        (expression, remainder), n = self._read, self.family.growing
        if remainder is not None:
            return f"loss = {expression} + {remainder.text(n)} as {n} → ∞, with the other symbols fixed"
        if self._rtol is not None:
            return f"loss = {expression} to within {float(100 * self._rtol):g}% of the loss"
        return f"loss { {'exact': '=', 'upper': '≤', 'lower': '≥'}[self.kind] } {expression}"

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        expression, remainder = self._read
        rounded = rounded_numbers(self.formula)
        if remainder is not None:
            return for_large_size.judge(for_large_size.Question(expression, remainder, self.family, rounded), trial)
        question = at_fixed_size.Question(expression, self.kind, self._rtol, self.family, rounded)
        return at_fixed_size.judge(question, trial)

    def control(self) -> "Formula":
        """The last term that is claimed is 2% off. A bound is turned round."""
        (expression, remainder), n = self._read, self.family.growing
        if self.kind in ("upper", "lower"):
            return replace(self, kind="lower" if self.kind == "upper" else "upper")
        if self._rtol is not None:
            return replace(self, formula=expression * TWO_PERCENT_OFF * (1 + self._rtol) / (1 - self._rtol))
        if remainder is None or remainder.order - remainder.big == 0:
            return replace(self, formula=two_percent_off(expression), kind="limit" if remainder else "exact")
        moved = (
            expression.xreplace({n: n / TWO_PERCENT_OFF}) if expression.has(n) else expression + two_percent_off(0) / n
        )
        return replace(self, formula=moved, kind="asymptotic")
