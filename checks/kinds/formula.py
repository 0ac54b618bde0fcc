"""A formula may give a model's limit, its expansion, its exact loss, or a bound on it."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from checks import cases, corrections, proofs
from checks.algebra.limits import is_finally_true
from checks.asymptotes import (
    MOST_ORDERS,
    Asymptote,
    Remainder,
    asymptote_at,
    by_orders,
    general_asymptote,
    is_bounded,
    proof_of_remainder,
)
from checks.budget import RESOLUTION, TWO_PERCENT_OFF, Trial, two_percent_off
from checks.cases import Case, Family
from checks.growth import by_trend
from checks.judge import Kind, compare, first_decisive, judge
from checks.measure import FIRST_PROMPTS, Figure, general_closed_forms, integrated, measure, simulated
from checks.routes import expand
from checks.sizes import example_counts, growing_symbol, shared_sizes
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Route, worst
from checks.words import Reading, setting_words
from theory.inputs import formulas
from theory.models import AnyTask, Unsupported, values
from theory.models.description import holds_own_code
from theory.models.errors import BadInput
from theory.models.moments import label_noise, noise_in_loss
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.printing.behaviour import LikeExpression

KINDS = ("asymptotic", "limit", "exact", "upper", "lower")
_RELATIONS = {"exact": "=", "upper": "≤", "lower": "≥"}  # in which the loss stands to the formula
_TURNED = {"=": "=", "≤": "≥", "≥": "≤"}
_QUADRATURE_RESOLUTION = 1e-5  # an equality is confirmed by quadrature only to this relative error
_CHEAP = 10**3  # numbers in a prompt, up to which a refutation is simulated too


def _from_sympy(formula: object) -> formulas.Reading:
    """A SymPy formula may end in `sp.O(rate, (D, sp.oo))`."""
    if not isinstance(formula, sp.Add | sp.Order) or (order := formula.getO()) is None:
        return formulas.Reading(values.scalar("formula", formula), None)
    if order.point != (sp.oo,):
        raise BadInput(f"{order} is about small values, and has swallowed terms; write sp.O(1/D**2, (D, sp.oo))")
    return formulas.Reading(values.scalar("formula", formula.removeO()), formulas.Remainder(True, order.expr))


@dataclass(frozen=True)
class _Read:
    """This is a claim's formula, with all that was read beside it."""

    expr: sp.Expr
    remainder: Remainder | None
    family: Family
    excess: bool | None
    left_side: str = ""


@dataclass(frozen=True, eq=False)
class Formula(Kind):
    """This is the claim of `checks.verify`, which describes the fields."""

    formula: str | sp.Expr | float
    model: PredictorLike
    task: AnyTask
    grid: cases.Grid = None
    _: KW_ONLY
    kind: str | None = "asymptotic"
    order: int | None = None
    where: cases.Condition = None
    rtol: float | None = None
    growing: str | sp.Symbol | None = None
    excess: bool | None = None
    preamble: str = ""
    read: _Read | None = field(default=None, repr=False)  # of a variant, in place of `formula`
    rival_reading: Evidence | None = None  # why another reading of the same formula fails

    def __post_init__(self) -> None:
        kind = values.choice("kind", KINDS[0] if self.kind is None else self.kind, KINDS)
        if self.rtol is not None and kind != "exact":
            raise BadInput(f"rtol judges an approximation to the exact loss, so it needs kind='exact', not {kind!r}")
        if self.order is not None and values.whole("order", self.order, 0, MOST_ORDERS) != 1 and kind != KINDS[0]:
            raise BadInput(f"order belongs to kind='asymptotic', not to {kind!r}")
        if self.growing is not None and kind in _RELATIONS:
            raise BadInput(f"growing needs kind='limit' or 'asymptotic': a claim of kind {kind!r} has fixed sizes")

    @cached_property
    def _read(self) -> _Read:
        if self.read is not None:
            return self.read
        model, task, n = check_pair(self.model, self.task), self.task, None
        if self.kind not in _RELATIONS:
            task, n = growing_symbol([model], task, self.growing)
        family = cases.family([model, task], self.grid, self.where, growing=n)
        given = sp.sympify(self.formula) if isinstance(self.formula, LikeExpression) else self.formula
        if isinstance(given, str):
            read = formulas.read_claim("formula", given, list(family.names), family.matrices, self.preamble)
        else:
            read = _from_sympy(given)
        if unknown := read.expr.atoms(AppliedUndef, sp.Order, sp.Derivative, sp.Integral, sp.Sum, sp.Limit):
            raise BadInput(f"formula holds {min(map(str, unknown))}, which cannot be evaluated; write it out")
        expression = family.matched("formula", read.expr)
        family = family.assuming(read.conditions).with_floats(given, expression)
        if read.is_excess and self.excess is False:
            raise BadInput(f"the left side, {read.left_side}, names the excess risk, but excess is False")
        excess = read.is_excess or (None if self.excess is None else values.flag("excess", self.excess))
        family = replace(family, is_bound=self.kind in ("upper", "lower"))
        family.grid  # noqa: B018
        return _Read(expression, self._remainder(read.remainder, family), family, excess, read.left_side)

    def _remainder(self, written: formulas.Remainder | None, family: Family) -> Remainder | None:
        if written and family.growing is None:
            raise BadInput(f"the formula ends in a remainder term, which a claim of kind {self.kind!r} cannot have")
        if not written:
            order = 0 if self.kind == "limit" else 1 if self.order is None else int(self.order)
            return None if family.growing is None else Remainder(order)
        remainder = Remainder.of(family.matched("the remainder", written.rate), written.big, family.growing)
        if remainder.big and not remainder.order:
            raise BadInput("a remainder of O(1) leaves nothing to judge; did you mean o(1)?")
        if (self.order or 1) != 1 and remainder.order - remainder.big < (self.order or 1):
            raise BadInput(f"order={self.order} claims more than the formula's own remainder, {written}; drop one")
        return replace(remainder, is_written=True)

    @property
    def family(self) -> Family:  # type: ignore[override]
        return self._read.family

    @cached_property
    def _shift(self) -> sp.Expr:
        """Return what has to be added to the formula to give the task's own loss."""
        excess, task = self._read.excess, self.family.task
        return sp.S.Zero if excess is None else noise_in_loss(task) - (0 if excess else label_noise(task))

    def _own(self, truth: Asymptote, case: Case | None = None) -> Asymptote:
        """Return the task's loss in the formula's convention for the noise."""
        return replace(truth, expr=truth.expr - (self._shift if case is None else case.put(self._shift)))

    @property
    def _name(self) -> str:
        includes_noise = self.family.task.includes_noise if self._read.excess is None else not self._read.excess
        return "excess risk" if includes_noise is False else "loss"

    def _bounds(self) -> list[tuple[str, sp.Expr]]:
        """List the relations in which the loss is claimed to stand."""
        if self.rtol is None:
            return [(_RELATIONS[str(self.kind)], self._read.expr)]
        rtol = values.scalar("rtol", values.between("rtol", self.rtol, 0, 1))
        return [(sign, self._read.expr / (1 + side * rtol)) for sign, side in (("≤", -1), ("≥", 1))]

    def reading(self) -> Reading:
        read, n = replace(self._read, expr=self.family.with_decimals(self._read.expr)), self.family.growing
        if read.remainder is not None:
            claim: Reading = (" = ", read.expr, " + ", read.remainder.term(n), " as ", n, " → ∞")
            claim = (*claim, " with the other symbols fixed")
        elif self.rtol is not None:
            claim = (" = ", read.expr, f" to within {100 * values.between('rtol', self.rtol, 0, 1):g}% of it")
        else:
            claim = (f" {_RELATIONS[str(self.kind)]} ", read.expr, " exactly" if self.kind == "exact" else "")
        where = () if self.family.where == sp.true else (", where ", self.family.where)
        named = f"; {read.left_side} is taken for the {self._name}" if read.left_side else ""
        return self._name, *claim, *where, named, *setting_words(self.family.task, self._name)

    def _with(self, **changes: Any) -> "Formula":
        return replace(self, read=replace(self._read, **changes), rival_reading=None)

    def settled(self, trial: Trial) -> "Formula":
        """With no kind and no remainder, a formula for a closed form may be meant as exact or as an expansion."""
        remainder, n = self._read.remainder, self.family.growing
        is_open = self.kind is self.order is self.growing is None and remainder and not remainder.is_written
        if not is_open or (loss := general_closed_forms(self.family.descriptions)[0]) is None:
            return self
        given = {str(name) for name in self.grid or ()}
        if has_value := str(n) in given or "D" in given or not self.task.free_symbols & {n}:
            exact = replace(self, kind="exact")
        else:
            large = [x for x in loss.atoms(sp.Rel) if x.has(n) and is_finally_true(x, n, self.family.grid[0].values)]
            family = replace(self.family, growing=None, drawn=[*self.family.drawn, str(n)]).assuming(sp.And(*large))
            exact = replace(self, kind="exact", read=replace(self._read, remainder=None, family=family))
        with contextlib.suppress(cases.NothingToTest):
            if (as_exact := next(judge(exact, trial))).verdict == CONFIRMED:
                return exact
            if has_value or not self._read.expr.xreplace({n: 1 / n}).is_polynomial(n):
                return replace(self, rival_reading=as_exact)
        return self

    def _aim(self, case: Case) -> float:
        """Return the error that a simulation has to be able to show. The label noise is left out, if it is known."""
        noise = 0 if holds_own_code(task := self.family.task) else noise_in_loss(task)
        return RESOLUTION * abs(case.number(self._read.expr + self._shift - noise))

    def _resolution(self, case: Case, figure: Figure, trial: Trial) -> float:
        """Return how finely a number has to be measured to confirm an equality.

        A limit or an expansion is easily mistaken for the loss, so the test has to tell those from the claim, unless
        the claim holds with one example too. Where none is derived, the loss with half the examples shows how far it
        still is from its limit.
        """
        claimed, shift = case.number(self._read.expr), case.number(self._shift)
        usual = self._aim(case) if figure.route == Route.SIMULATION else abs(claimed) * _QUADRATURE_RESOLUTION
        name, length = next(((x, size) for x, size in shared_sizes(case.task).items() if x in ("D", "n")), ("D", 1))

        def miss(examples: int) -> float:
            """Return by how much the claim surely misses the loss with fewer examples, or NaN if that is unknown."""
            with contextlib.suppress(BadInput):  # a function may take only one length
                task = case.task._replace({}, **{name: examples})
                is_simulated = figure.route == Route.SIMULATION
                other = (
                    simulated(case.models, task, trial, 10 * FIRST_PROMPTS)
                    if is_simulated
                    else integrated(case.models, task)
                )
                return math.nan if other.doubt else max(abs(other.value - shift - claimed) - other.error, 0)
            return math.nan

        if length == 1 or miss(1) == 0:
            return usual
        with contextlib.suppress(Unsupported):
            loss = expand(case.models[0], case.task)
            near = [float(loss._up_to(k)) - shift for k in range(loss._known + 1)]
            return min(usual, RESOLUTION * abs(claimed - near[0]), abs(claimed - near[-1]) / 2)
        return usual if math.isnan(half := miss(length // 2)) else min(usual, half / 2)

    def _against(self, case: Case, figure: Figure, trial: Trial) -> Evidence:
        own = figure.scaled(1, case.number(self._shift))
        if (loss := figure.formula) is not None:
            own = replace(figure, formula=lambda at: loss(at) - at.put(self._shift))
        evidence = worst(compare(f"the {self._name}", own, sign, bound, case) for sign, bound in self._bounds())
        if loss is not None or evidence.verdict != CONFIRMED or self._bounds()[0][0] != "=":
            return evidence
        return compare(f"the {self._name}", own, "=", self._read.expr, case, self._resolution(case, figure, trial))

    def _for_large_size(self, case: Case, remainder: Remainder) -> Evidence | None:
        n, claimed, diverges = self.family.growing, self._read.expr, False

        def truth_at(at: Case) -> Asymptote:
            return self._own(asymptote_at(at, remainder.order), at)

        try:
            truth, found = truth_at(case), list(by_orders(case, truth_at, claimed, remainder))
            if found and (found[-1].verdict != CONFIRMED or len(found) > remainder.order):
                return found[-1]
            is_by_chance = any(x.name in self.family.drawn for x in self._conditions.free_symbols)
            if is_by_chance and not case.satisfies(self._conditions):
                return None
            reason = f"it is right as far as the loss is derived, but {truth.reason or 'that is not far enough'}"
            rest = (case.put(claimed) - truth.expr, n**-remainder.order)
            diverges = truth.exceeds is not None and all(is_bounded(x / truth.exceeds, n, case) for x in rest)
            if diverges and truth.is_above:
                return Evidence("counterexample", REFUTED, truth.reason, proved=True)
        except Unsupported as error:
            reason = str(error)
        try:
            return by_trend(case, claimed, self._shift, remainder, may_diverge=diverges)
        except Unsupported as error:
            summary = f"{reason}, and the exact loss cannot be extrapolated: {error}"
            return Evidence("identity", INCONCLUSIVE, summary, route=Route.EXACT_LOSS)

    def at(self, case: Case, trial: Trial) -> Evidence | None:
        if (remainder := self._read.remainder) is None:
            figures = measure(case, trial, resolution=self._aim(case) if self._bounds()[0][0] == "=" else None)
            return first_decisive(self._against(case, figure, trial) for figure in figures)
        evidence, other = self._for_large_size(case, remainder), self.rival_reading
        if other and evidence and evidence.verdict == CONFIRMED:
            summary = (
                f"it has two readings. Up to {remainder.term(self.family.growing)} it holds, but as the exact loss "
                f"it fails at {other.scope}: {other.summary}. Say which is meant, with kind='exact' or 'asymptotic'"
            )
            return replace(other, kind="two readings", verdict=INCONCLUSIVE, summary=summary, proved=False)
        return evidence

    @cached_property
    def _truth(self) -> Asymptote | None:
        """Return the loss for all values of the symbols."""
        truth = general_asymptote(self.family, self._read.remainder.order if self._read.remainder else 0)
        return truth and self._own(truth)

    @property
    def _conditions(self) -> sp.Basic:
        return sp.true if self._truth is None else self._truth.conditions

    def is_about(self, names: set[str], case: Case) -> bool:
        """A point counts if it varies a symbol of the formula, and lies in a regime of the loss that the grid has."""
        loss = sp.S.Zero if self._truth is None else self._truth.expr

        def regime(at: Case) -> tuple[sp.Basic, bool]:
            branches = corrections.in_regime(loss, at)[1]
            return branches, at.satisfies(branches & self._conditions)

        is_varied = names & {x.name for x in self._read.expr.free_symbols}
        return bool(is_varied) and regime(case) in map(regime, self.family.grid)

    def proof(self) -> Evidence | None:
        truth, remainder, n = self._truth, self._read.remainder, self.family.growing
        if truth is None:
            return None
        if remainder is not None:
            is_known = truth.reaches(n, remainder.order)
            return proof_of_remainder(self.family, self._read.expr, truth, remainder) if is_known else None
        for sign, bound in self._bounds():
            summary = "the formula is exact" if sign == "=" else "it follows from the derived closed form"
            follows = partial(proofs.has_relation, _TURNED[sign])
            if not (found := proofs.prove(self.family, [bound], [truth.expr], follows, summary)):
                break
        return found

    def second_route(self, first: Evidence, case: Case, trial: Trial) -> Evidence | None:
        if (remainder := self._read.remainder) is not None:
            is_derived = asymptote_at(case, 0).remainder != 0 and remainder.order < 2
            return by_trend(case, self._read.expr, self._shift, remainder) if is_derived else None
        is_exact_miss = first.verdict == REFUTED and first.route != Route.SIMULATION and math.isfinite(first.found or 0)
        if not is_exact_miss or case.task.d * max(example_counts(case.task)) > _CHEAP:
            return None
        return self._against(case, simulated(case.models, case.task, trial, 5 * FIRST_PROMPTS), trial)

    def variants(self) -> Iterator[tuple[str, Kind]]:
        with contextlib.suppress(Unsupported):
            if (noise := label_noise(self.family.task)) != 0:
                yield "with the label noise added, as it is the excess risk", self._with(expr=self._read.expr + noise)
                yield "with the label noise taken away", self._with(expr=self._read.expr - noise)
        for remedy, expression, family in corrections.slips(self._read.expr, self.family):
            yield remedy, self._with(expr=expression, family=family)

    def correction(self, case: Case) -> tuple[Reading, str] | None:
        if (truth := self._truth) is None:
            return None
        right = corrections.derived(case, truth, self._read.remainder)
        return right and ((self._name, " = ", *right[0]), right[1])

    def control(self) -> "Formula":
        """The formula is 2% off, or the last coefficient of an expansion 0.02. A bound is turned round."""
        expression, remainder, n = self._read.expr, self._read.remainder, self.family.growing
        if self.kind in ("upper", "lower"):
            return replace(self, kind="lower" if self.kind == "upper" else "upper")
        if self.rtol is not None:
            rtol = values.scalar("rtol", self.rtol)
            return self._with(expr=expression * TWO_PERCENT_OFF * (1 + rtol) / (1 - rtol))
        order = 0 if remainder is None else remainder.order - remainder.big
        return self._with(expr=expression + two_percent_off(0) / n**order if order else two_percent_off(expression))
