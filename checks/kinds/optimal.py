"""Given parameters are the best ones."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp

from checks import cases, matrices, rounding, wording
from checks.algebra.domains import NONNEGATIVE, POSITIVE, Domain, needs
from checks.algebra.identities import attempted, fractional_bases, vanishes
from checks.algebra.signs import NotReal, Undecided, sign_at, value_at
from checks.budget import Trial
from checks.cases import Case
from checks.exact_losses import SURE, closed_form_at, general_closed_form
from checks.kinds.algebra import two_percent_off
from checks.routes import exact_loss, expand, remembered
from checks.scopes import entries, scope_of
from checks.sizes import example_counts, usual_growing
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Route, decided
from theory import optimize
from theory.inputs import formulas
from theory.losses.estimators.risks import best_penalty
from theory.models import AnyTask, Attention, LinearStack, Unsupported, values
from theory.models.description import bind, named, symbols_of
from theory.models.errors import BadInput
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.optima.arguments import MAX_VARIABLES
from theory.optima.result import Optimum
from theory.sparse import Ridge

Point = dict[sp.Symbol, sp.Expr]
_ROUNDED = 1e-24  # what floats in the best parameters, or the search's own digits, add to the loss
_DIGITS = 30  # of the search, so that a claim which is right to fewer is refuted


@remembered
def _searched(model: Any, task: Any, exact: bool) -> Optimum:
    return optimize(model, task, exact=exact, digits=_DIGITS)


def _text(point: Mapping[Any, sp.Expr]) -> str:
    return ", ".join(f"{name} = {float(value):.8g}" for name, value in point.items())


def _searched_evidence(verdict: str, quantity: str, claimed: Any, found: Any, places: tuple[str, str]) -> Evidence:
    summary = f"{quantity} is {wording.short(claimed)} at {places[0]}, and the least that a search finds is "
    summary += f"{wording.short(found)} at {places[1]}"
    kind = "counterexample" if verdict == REFUTED else "search"
    return Evidence(
        kind, verdict, summary, quantity=quantity, route=Route.SEARCH, claimed=float(claimed), found=float(found)
    )


def _is_convex(quadratic: sp.Expr, variables: list[sp.Symbol], domain: Domain, *, strictly: bool) -> bool:
    """By elimination: every pivot of the Hessian is positive, but for the last, which may be 0."""
    if not (quadratic.is_polynomial(*variables) and sp.Poly(quadratic, *variables).total_degree() <= 2):
        return False
    rest = sp.hessian(quadratic, variables)
    while rest.rows:
        pivot = sp.factor(rest[0, 0])
        if not domain.meets([(pivot, POSITIVE if strictly or rest.rows > 1 else NONNEGATIVE)]):
            return False
        rest = rest[1:, 1:] - rest[1:, 0] * rest[0, 1:] / pivot if rest.rows > 1 else sp.zeros(0)
    return True


@dataclass(frozen=True, eq=False)
class Optimal:
    """See `checks.optimal` for the fields."""

    at: Mapping[str | sp.Symbol, str | sp.Expr | float]
    model: PredictorLike
    task: AnyTask
    grid: cases.Grid = None
    _: KW_ONLY
    exact: bool = False
    where: cases.Condition = None

    @property
    def _is_for_large_size(self) -> bool:
        return isinstance(self.model, Attention | LinearStack) and not values.flag("exact", self.exact)

    @cached_property
    def family(self) -> cases.Family:
        names, task, growing = list(named(self.at, "at")), self.task, None
        model = check_pair(self.model, task)
        own = [name for name in symbols_of(model) if name not in symbols_of(task)]
        if not names:
            raise BadInput(f"at needs a value for at least one of the model's symbols: {', '.join(own) or 'none'}")
        for name in names:
            if name not in own:
                raise values.unknown("symbol of the model in at:", name, own)
            if name in named({} if self.grid is None else self.grid, "grid"):
                raise BadInput(f"{name} is claimed to be best, so the grid may not give it values too")
        if self._is_for_large_size:
            growing = usual_growing(task)
            if growing is None and any(x.free_symbols for x in example_counts(task)):
                raise BadInput("the task's number of examples is no plain symbol D that could grow; use exact=True")
            if growing is None or growing.name in named({} if self.grid is None else self.grid, "grid"):
                raise BadInput(
                    "D has a value, but without exact=True the claim is about large D; "
                    "use exact=True for the best parameters at that D, or leave D a symbol without values"
                )
        return cases.family([model], task, self.grid, self.where, growing=growing, free=names)

    @cached_property
    def _claimed(self) -> dict[sp.Symbol, sp.Expr]:
        family, claimed = self.family, {}
        for name, given in named(self.at, "at").items():
            where, matrix_symbols = f"at[{name!r}]", {x.name: x for x in family.matrices}
            value = formulas.operator(where, given, matrix_symbols) if isinstance(given, str) else given
            if not family.names[name].is_Matrix:
                value = values.scalar(name, value)
            elif not isinstance(value, sp.MatrixExpr):
                value = values.operator(name, value) if family.names[name].is_square else values.vector(name, value)
                value = value if value.is_Matrix else value * sp.Identity(family.task.d)
            claimed[family.names[name]] = family.matched(f"at[{name!r}]", value)
        for symbol, value in claimed.items():
            if value.has(*claimed):
                raise BadInput(f"the best {symbol} may depend only on the grid's symbols, but it is {value}")
            if family.growing is not None and value.has(family.growing):
                raise BadInput(
                    f"the best {symbol} depends on {family.growing}, so it needs exact=True and values for it"
                )
        return claimed

    def reading(self) -> wording.Reading:
        equations = [part for x, value in self._claimed.items() for part in (", ", x, " = ", value)]
        large = [" for large ", self.family.growing] if self.family.growing else []
        return ["the loss is least at ", *equations[1:], *large]

    @property
    def statement(self) -> str:
        return "".join(map(str, self.reading()))

    @property
    def _is_rounded(self) -> bool:
        return any(map(rounding.rounded_numbers, self.at.values())) or rounding.is_rounded(self.family)

    def _first_goal(self, case: Case) -> sp.Expr | None:
        """What is to be least first, with the claimed symbols still free."""
        return expand(case.model, case.task).limit if self.family.growing else closed_form_at(self.family, case)

    def _is_smooth_at(self, goal: sp.Expr, point: Point, case: Case) -> bool:
        """Whether every variable can move both ways from the point, and the goal has a slope there."""
        if goal.has(sp.Float, sp.Abs, sp.Max, sp.Min, sp.Piecewise, sp.sign, sp.floor, sp.ceiling) or self._is_rounded:
            return False
        edges = [x for x in point if x.is_nonnegative or x.is_nonpositive]
        edges += [x for name, x in case.model._fields().items() if name in ("step", "penalty")]
        edges += [base for x in (goal, *entries(case.model)) for base in fractional_bases(x)]
        return not any(x.is_integer for x in point) and all(sign_at(x, case.values | point) for x in edges)

    def _by_slope(self, case: Case, point: Point) -> Evidence | None:
        goal, quantity = self._first_goal(case), "the limit" if self.family.growing else "the loss"
        if goal is None or not self._is_smooth_at(goal, point, case):
            return None
        for x in point:
            if sign_at(goal.diff(x), case.values | point):
                found = float(value_at(goal.diff(x), case.values | point))
                summary = f"at {_text(point)} {quantity} still has the slope {found:.3g} in {x}"
                fields: dict[str, Any] = {"quantity": f"the slope in {x}", "claimed": 0, "found": found}
                return Evidence("counterexample", REFUTED, summary, proved=True, **fields)
        return None

    def _by_search(self, case: Case, point: Point) -> Evidence:
        ours = bind(case.model, {x.name: value for x, value in point.items()})
        if isinstance(case.model, Ridge) and case.model.penalty in point:
            return self._of_ridge(case, ours)
        if len(point) > MAX_VARIABLES:
            raise Unsupported(f"it takes at most {MAX_VARIABLES} numbers, and the claim has {len(point)}")
        best = _searched(case.model, case.task, self.family.growing is None)
        places = _text(point), _text(best.at) + ("" if best.attained else " and beyond")
        if self._first_goal(case) is None:
            mine, least = exact_loss(ours, case.task), exact_loss(best.model, case.task)
            gap, error = float(mine) - float(least), SURE * (mine.error + least.error)
            verdict = decided(refuted=gap > error, confirmed=best.attained and abs(gap) <= error)
            return _searched_evidence(verdict, "the exact loss", float(mine), float(least), places)
        # The point that the search found is only a witness: exact algebra compares the two.
        for (quantity, first), (_, second) in zip(
            *(self._goals(x, case.task) for x in (ours, best.model)), strict=True
        ):
            if first is None or second is None:
                return wording.unsettled(f"at {places[first is not None]} {quantity} is not known", Route.SEARCH)
            claimed, found = value_at(first, {}), value_at(second, {})
            gap = claimed - found if sp.oo in (first, second) else value_at(first - second, {})
            tiny = _ROUNDED * (abs(found) + 1)
            if gap > (tiny if self._is_rounded or (first + second).has(sp.Float) else 0):
                return _searched_evidence(REFUTED, quantity, claimed, found, places)
            if not abs(gap) <= tiny < sp.oo:  # a claim that beats the search shows that the search failed
                return _searched_evidence(INCONCLUSIVE, quantity, claimed, found, places)
        return _searched_evidence(CONFIRMED if best.attained else INCONCLUSIVE, quantity, claimed, found, places)

    def _goals(self, model: Any, task: Any) -> list[tuple[str, sp.Expr | None]]:
        """What is to be least, in order, for a numeric model."""
        if self.family.growing is None:
            return [("the loss", exact_loss(model, task).expr)]
        loss = expand(model, task)
        infinite = loss._diverges and loss._unbiased
        coefficient = sp.oo if infinite else None if loss._missing else loss.coefficient
        return [("the limit", loss.limit), ("the coefficient of 1/D", coefficient)]

    def _of_ridge(self, case: Case, ours: Ridge) -> Evidence:
        best = best_penalty(case.task)
        difference = value_at(ours.penalty - best, {})
        verdict = rounding.verdict_on(difference, 1e-14 * value_at(best, {}) if self._is_rounded else 0)
        return wording.compared(verdict, "the best penalty", value_at(ours.penalty, {}), value_at(best, {}))

    def _at(self, case: Case) -> Evidence:
        try:
            point = {x: value.xreplace(case.values) for x, value in self._claimed.items()}
            for x, value in self._claimed.items():
                value_at(value, case.values)  # raises if it is not real
                cases.check_assumptions(x, point[x])
            slope = self._by_slope(case, point)
            try:
                found = self._by_search(case, point)
            except Unsupported as error:
                found = wording.unsettled(f"no search for the best parameters is possible: {error}", Route.SEARCH)
        except NotReal:
            return wording.not_real()
        except Undecided:
            return wording.unsettled("exact algebra cannot tell the claimed parameters from the best ones")
        if slope and found.verdict == REFUTED:
            return replace(slope, summary=f"{found.summary}; {slope.summary}")
        # Where the limit has one least point, the coefficient has nothing left to decide.
        return slope or (self._by_convexity(case, point) if found.verdict == INCONCLUSIVE else None) or found

    def _by_convexity(self, case: Case, point: Point) -> Evidence | None:
        """For a point at which the claim has no slope."""
        goal = self._first_goal(case)
        if goal is None or not self._is_smooth_at(goal, point, case):
            return None
        if not _is_convex(goal.xreplace(case.values), list(point), Domain([]), strictly=True):
            return None
        return Evidence("identity", CONFIRMED, "it is the one least point of a convex quadratic", proved=True)

    def _proof(self) -> Evidence | None:
        family, claimed = self.family, self._claimed
        loss = expand(family.models[0], family.task) if family.growing is not None else None
        goal = general_closed_form(family) if loss is None else loss.limit
        if goal is None or goal.has(sp.Float, sp.Piecewise) or self._is_rounded:
            return None
        domain, scope = scope_of(family, derived=goal)
        inside = [
            (value, POSITIVE if x.is_positive else NONNEGATIVE) for x, value in claimed.items() if x.is_nonnegative
        ]
        if any(x.is_nonpositive or x.is_integer for x in claimed) or not domain.meets(
            [*inside, *needs(sp.Tuple(*claimed.values()))]
        ):
            return None
        if not _is_convex(goal, list(claimed), domain, strictly=loss is not None):
            return None
        if not all(domain.is_zero(goal.diff(x).xreplace(claimed)) for x in claimed):
            return None
        what = "loss" if loss is None else "limit"
        return wording.proof(f"the {what} is a convex quadratic, and its gradient vanishes there", scope)

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        if self.family.matrices:
            yield from matrices.judge(self, trial)
            return
        yield (decisive := self.on_grid(trial))
        if decisive.verdict == CONFIRMED:
            proof = None
            with contextlib.suppress(Unsupported):
                proof = attempted(self._proof)
            yield from [proof] if proof else self.family.off_grid(self._at, Route.SEARCH)

    def on_grid(self, trial: Trial) -> Evidence:
        return self.family.on_grid(self._at)[1]

    def for_instance(self, instance: matrices.Instance) -> "Optimal":
        """A matrix that is claimed to be best becomes one symbol for each entry."""
        at: dict[str | sp.Symbol, sp.Expr] = {}
        free = {}
        for x, value in self._claimed.items():
            found = instance.in_formula(value)
            if x.is_Matrix:
                free[x] = sp.ImmutableMatrix(
                    *found.shape, lambda i, j, x=x: sp.Symbol(f"{x}_{i + 1}{j + 1}", real=True)
                )
            at |= dict(zip(free[x], found, strict=True)) if x.is_Matrix else {x: found}
        instance = replace(instance, matrices=instance.matrices | free)
        model, task = instance.in_description(self.family.models[0]), instance.in_description(self.family.task)
        grid, where = instance.in_grid(self.grid), instance.in_formula(self.family.where)
        return replace(self, at=at, model=model, task=task, grid=grid, where=where)

    def is_derived(self) -> bool:
        return bool(self.family.cases)

    def matrix_proof(self) -> Evidence | None:
        """Two matrices are equal if their traces against any third one are."""
        family = self.family
        best = optimize(family.models[0], family.task, list(self._claimed), exact=family.growing is None)
        if best.method != "closed form" or not best.attained or not all(x.is_Matrix for x in self._claimed):
            return None
        gaps = [
            sp.Trace((value - best.at[x.name]) * sp.MatrixSymbol("any_matrix", *x.shape[::-1]))
            for x, value in self._claimed.items()
        ]
        scalars = matrices.in_normal_form(family, *gaps)
        domain, scope = scope_of(
            family, inverses=matrices.open_inverses(family, self._claimed.values(), best.at.values())
        )
        if scalars is None or not all(map(vanishes, scalars)) or not domain.meets(x for y in scalars for x in needs(y)):
            return None
        return wording.proof("it equals the derived best matrix", scope)

    def control(self) -> "Optimal":
        return replace(self, at={x.name: two_percent_off(value) for x, value in self._claimed.items()})
