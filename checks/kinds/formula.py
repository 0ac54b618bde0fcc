"""A formula for a model's loss: its limit, its expansion, its exact value, or a bound on it."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import sympy as sp
from sympy.core.function import AppliedUndef

from checks import cases, matrices
from checks.budget import TWO_PERCENT_OFF, Trial
from checks.kinds import at_fixed_size, for_large_size
from checks.kinds.algebra import two_percent_off
from checks.kinds.for_large_size import Remainder
from checks.rounding import rounded_numbers
from checks.verdicts import Evidence
from checks.wording import Reading
from theory.inputs import formulas
from theory.models import AnyTask, values
from theory.models.errors import BadInput
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.printing.behaviour import LikeExpression

KINDS = ("asymptotic", "limit", "exact", "upper", "lower")
_MOST_ORDERS = 8


def _remainder(written: formulas.Remainder, family: cases.Family) -> Remainder:
    """A constant factor in the rate says nothing, as long as it is not 0."""
    rate, n = family.matched("the remainder", written.rate), family.growing
    factor, shape = sp.factor(rate).as_independent(n, as_Add=False)
    base, power = shape.as_base_exp() if shape != 1 else (n, sp.S.Zero)
    if factor == 0 or base != n or not power.is_Integer or not -_MOST_ORDERS <= power <= 0:
        raise BadInput(f"a remainder must be of order 1, 1/{n}, 1/{n}^2 and so on, but this one is of order {rate}")
    if written.big and power == 0:
        raise BadInput("a remainder of O(1) leaves nothing to judge; did you mean o(1)?")
    return Remainder(int(-power), written.big, factor)


def _without_order(formula: object) -> tuple[sp.Expr, formulas.Remainder | None]:
    """A SymPy formula may end in `sp.O(rate, (D, sp.oo))`, and a loss stands for its own formula."""
    if isinstance(formula, LikeExpression):
        formula = sp.sympify(formula)
    if not isinstance(formula, sp.Add | sp.Order) or (order := formula.getO()) is None:
        return values.scalar("formula", formula), None
    if order.point != (sp.oo,):
        raise BadInput(f"{order} is about small values, and has swallowed terms; write sp.O(1/D**2, (D, sp.oo))")
    return values.scalar("formula", formula.removeO()), formulas.Remainder(True, order.expr)


@dataclass(frozen=True, eq=False)
class Formula:
    """See `checks.verify` for the fields."""

    formula: str | sp.Expr | float
    model: PredictorLike
    task: AnyTask
    grid: cases.Grid = None
    _: KW_ONLY
    kind: str = "asymptotic"
    order: int = 1
    where: cases.Condition = None
    rtol: float | None = None
    growing: str | sp.Symbol | None = None

    def __post_init__(self) -> None:
        values.choice("kind", self.kind, KINDS)
        if self.rtol is not None and self.kind != "exact":
            raise BadInput(
                f"rtol judges an approximation to the exact loss, so it needs kind='exact', not {self.kind!r}"
            )
        if values.whole("order", self.order, 0, _MOST_ORDERS) != 1 and self.kind != "asymptotic":
            raise BadInput(f"order belongs to kind='asymptotic', not to {self.kind!r}")
        if self.growing is not None and not self._is_for_large_size:
            raise BadInput(f"growing needs kind='limit' or 'asymptotic': a claim of kind {self.kind!r} has fixed sizes")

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
            reading = formulas.read_claim(
                "formula", self.formula, list(family.names), {x.name: x for x in family.matrices}
            )
            expression, written = reading.expr, reading.remainder
        else:
            expression, written = _without_order(self.formula)
        if unknown := expression.atoms(AppliedUndef, sp.Order, sp.Derivative, sp.Integral, sp.Sum, sp.Limit):
            raise BadInput(f"formula holds {min(map(str, unknown))}, which cannot be evaluated; write it out")
        expression = family.matched("formula", expression)
        if written and not self._is_for_large_size:
            raise BadInput(f"the formula ends in a remainder term, which a claim of kind {self.kind!r} cannot have")
        if not self._is_for_large_size:
            return expression, None
        if not written:
            return expression, Remainder(int(self.order) if self.kind == "asymptotic" else 0)
        remainder = _remainder(written, family)
        if self.order != 1 and remainder.order - remainder.big < self.order:
            raise BadInput(f"order={self.order} claims more than the formula's own remainder, {written}; drop one")
        return expression, remainder

    @cached_property
    def _rtol(self) -> sp.Expr | None:
        return None if self.rtol is None else values.scalar("rtol", values.between("rtol", self.rtol, 0, 1))

    def reading(self) -> Reading:
        """The claim as it was read."""
        (claimed, remainder), n = self._read, self.family.growing
        if remainder is not None:
            return ["loss = ", claimed, " + ", remainder.term(n), " as ", n, " → ∞, with the other symbols fixed"]
        if self._rtol is not None:
            return ["loss = ", claimed, f" to within {float(100 * self._rtol):g}% of the loss"]
        return [f"loss { {'exact': '=', 'upper': '≤', 'lower': '≥'}[self.kind] } ", claimed]

    @property
    def statement(self) -> str:
        """Asking for it checks all the input."""
        return "".join(map(str, self.reading()))

    @cached_property
    def _question(self) -> for_large_size.Question | at_fixed_size.Question:
        (expression, remainder), rounded = self._read, rounded_numbers(self.formula)
        if remainder is not None:
            return for_large_size.Question(expression, remainder, self.family, rounded)
        return at_fixed_size.Question(expression, self.kind, self._rtol, self.family, rounded)

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        return matrices.judge(self, trial) if self.family.matrices else self._question.judge(trial)

    def _with_formula(self, expression: sp.Expr, **changes: object) -> "Formula":
        """The same claim, with the remainder that was read, about another formula."""
        changed = replace(self, formula=expression, **changes)  # type: ignore[arg-type]
        vars(changed)["_read"] = expression, self._read[1]
        return changed

    def control(self) -> "Formula":
        """The last term that is claimed is 2% off. A bound is turned round."""
        (expression, remainder), n = self._read, self.family.growing
        if self.kind in ("upper", "lower"):
            return replace(self, kind="lower" if self.kind == "upper" else "upper")
        if self._rtol is not None:
            return self._with_formula(expression * TWO_PERCENT_OFF * (1 + self._rtol) / (1 - self._rtol))
        order = 0 if remainder is None else remainder.order - remainder.big
        if order == 1 and expression.has(n):
            return self._with_formula(expression.xreplace({n: n / TWO_PERCENT_OFF}))
        if n is None or not order:
            return self._with_formula(two_percent_off(expression))
        return self._with_formula(expression + two_percent_off(0) / n**order)

    def for_instance(self, instance: matrices.Instance) -> "Formula":
        family = self.family
        model, task = (instance.in_description(x) for x in (family.models[0], family.task))
        grid, where = instance.in_grid(self.grid), instance.in_formula(family.where)
        return self._with_formula(instance.in_formula(self._read[0]), model=model, task=task, grid=grid, where=where)

    def is_derived(self) -> bool:
        return self._question.is_derived()

    def on_grid(self, trial: Trial) -> Evidence:
        return self._question.on_grid(trial)[1]

    def matrix_proof(self) -> Evidence | None:
        return self._question.proof()
