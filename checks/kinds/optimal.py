"""Given parameters are the best ones."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import sympy as sp

from checks import cases, rounding, wording
from checks.algebra.domains import NONNEGATIVE, POSITIVE, Domain, needs
from checks.algebra.identities import attempted
from checks.algebra.signs import NotReal, Undecided, sign_at, value_at
from checks.budget import Trial
from checks.cases import Case
from checks.exact_losses import SURE, closed_form_at, general_closed_form
from checks.kinds.algebra import two_percent_off
from checks.kinds.beats import Beats
from checks.routes import exact_loss, expand
from checks.scopes import scope_of
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Route, decided
from theory import optimize
from theory.inputs import formulas
from theory.models import Attention, Unsupported, values
from theory.models.description import bind, named, symbols_of
from theory.optima.result import Optimum
from theory.sparse import Ridge
from theory.sparse.risks import best_penalty

_DIGITS = 30  # of the search, so that a claim which is right to fewer is refuted


@lru_cache(maxsize=1024)
def _searched(model: Any, task: Any, exact: bool) -> Optimum:
    return optimize(model, task, exact=exact, digits=_DIGITS)


def _text(point: Mapping[Any, sp.Expr]) -> str:
    return ", ".join(f"{name} = {float(value):.8g}" for name, value in point.items())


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

    at: Mapping[Any, Any]
    model: Any
    task: Any
    grid: Mapping[Any, Any] | None = None
    _: KW_ONLY
    exact: bool = False
    where: Any = None

    @property
    def _is_for_large_size(self) -> bool:
        return isinstance(self.model, Attention) and not values.flag("exact", self.exact)

    @cached_property
    def family(self) -> cases.Family:
        names, task, growing = list(named(self.at, "at")), self.task, None
        cases.check_pairs([self.model], task)
        own = [name for name in symbols_of(self.model) if name not in symbols_of(task)]
        if not names:
            raise ValueError(f"at needs a value for at least one of the model's symbols: {', '.join(own) or 'none'}")
        for name in names:
            if name not in own:
                raise values.unknown("symbol of the model in at:", name, own)
            if name in named({} if self.grid is None else self.grid, "grid"):
                raise ValueError(f"{name} is claimed to be best, so the grid may not give it values too")
        if self._is_for_large_size:
            if task.D.free_symbols and not task.D.is_Symbol:
                raise ValueError(f"the task's D is {task.D}, so it cannot grow alone; use exact=True")
            if task.D.is_number or task.D.name in named({} if self.grid is None else self.grid, "grid"):
                raise ValueError(
                    "D has a value, but without exact=True the claim is about large D; "
                    "use exact=True for the best parameters at that D, or leave D a symbol without values"
                )
            growing = task.D
        return cases.family([self.model], task, self.grid, self.where, growing=growing, free=names)

    @cached_property
    def _claimed(self) -> dict[sp.Symbol, sp.Expr]:
        family, claimed = self.family, {}
        for name, given in named(self.at, "at").items():
            value = formulas.formula(f"at[{name!r}]", given) if isinstance(given, str) else values.scalar(name, given)
            claimed[family.names[name]] = family.matched(f"at[{name!r}]", value)
        for symbol, value in claimed.items():
            if value.has(*claimed):
                raise ValueError(f"the best {symbol} may depend only on the grid's symbols, but it is {value}")
            if family.growing is not None and value.has(family.growing):
                raise ValueError(
                    f"the best {symbol} depends on {family.growing}, so it needs exact=True and values for it"
                )
        return claimed

    @property
    def statement(self) -> str:
        large = f" for large {self.family.growing}" if self.family.growing else ""
        return f"the loss is least at {', '.join(f'{x} = {value}' for x, value in self._claimed.items())}{large}"

    @property
    def _is_rounded(self) -> bool:
        return any(map(rounding.rounded_numbers, self.at.values())) or rounding.is_rounded(self.family)

    def _goals(self, case: Case) -> list[tuple[str, sp.Expr]]:
        """What is to be least, in order, with the claimed symbols still free. Empty if there is no formula."""
        if self.family.growing is None:
            loss = closed_form_at(self.family, case)
            return [] if loss is None else [("the loss", loss)]
        return [("the limit", expand(case.model, case.task).limit)]

    def _by_slope(self, case: Case, point: dict[sp.Symbol, sp.Expr]) -> Evidence | None:
        """A slope refutes, unless it points out of the symbol's range."""
        for (quantity, goal), x in ((goal, x) for goal in self._goals(case) for x in point):
            slope = goal.diff(x)
            if not (point[x] == 0 and (x.is_nonnegative or x.is_nonpositive or not isinstance(self.model, Attention))):
                if not self._is_rounded and not slope.has(sp.Float) and sign_at(slope, case.values | point):
                    found = float(value_at(slope, case.values | point))
                    summary = f"at {_text(point)} {quantity} still has the slope {found:.3g} in {x}"
                    return Evidence(
                        "counterexample",
                        REFUTED,
                        summary,
                        proved=True,
                        quantity=f"the slope in {x}",
                        claimed=0,
                        found=found,
                    )
        return None

    def _by_search(self, case: Case, point: dict[sp.Symbol, sp.Expr], trial: Trial) -> Evidence:
        ours = bind(case.model, {x.name: value for x, value in point.items()})
        if isinstance(case.model, Ridge) and case.model.penalty in point:
            return self._of_ridge(case, ours)
        best = _searched(case.model, case.task, self.family.growing is None)
        other = _text(best.at) + ("" if best.attained else " and beyond")
        if self.family.growing is None and not self._goals(case):
            mine, least = exact_loss(ours, case.task), exact_loss(best.model, case.task)
            gap, error = float(mine) - float(least), mine.error + least.error
            verdict = decided(refuted=gap > SURE * error, confirmed=best.attained and abs(gap) <= SURE * error)
            summary = f"the exact loss is {mine} at {_text(point)}, and the least found is {least} at {other}"
            fields: dict[str, Any] = {"quantity": "the loss", "claimed": float(mine), "found": float(least)}
            return Evidence("search", verdict, summary, route=Route.SEARCH, **fields)
        # The point that the search found is only a witness: exact algebra compares the two.
        better = Beats(best.model, ours, case.task)
        found = better.judge_case(better.family.cases[0], trial)
        tiny = found.found is not None and abs(found.found) <= 1e-24 * abs(found.figures["second"])
        if found.verdict == CONFIRMED and not (self._is_rounded and tiny):
            summary = (
                f"{other} does better than {_text(point)}: there {found.summary.replace('the rival', 'the claim')}"
            )
            return replace(found, kind="counterexample", verdict=REFUTED, summary=summary)
        close = all(
            abs(value_at(point[x] - best_point[x.name], {})) <= 1e-12 * (1 + abs(point[x]))
            for x in point
            for best_point in [best.at]
        )
        same = found.verdict == REFUTED or tiny or close or self._ties(best.model, ours, case)
        verdict = CONFIRMED if same and best.attained else INCONCLUSIVE
        summary = f"claimed {_text(point)}, and a search for the best finds {other}"
        summary += ", which does no better" if verdict == CONFIRMED else f"; {found.summary}"
        return Evidence("search", verdict, summary, route=Route.SEARCH, quantity="the best parameters")

    def _ties(self, first: Attention, second: Attention, case: Case) -> bool:
        """In the limit and the coefficient, which is all that "best for large D" speaks of."""
        if self.family.growing is None:
            return False
        one, two = expand(first, case.task), expand(second, case.task)
        if one._missing or two._missing:
            return False
        pairs = ((one.limit, two.limit), (one.coefficient, two.coefficient))
        return all(abs(value_at(a - b, {})) <= 1e-24 * (1 + abs(value_at(b, {}))) for a, b in pairs)

    def _of_ridge(self, case: Case, ours: Ridge) -> Evidence:
        best = best_penalty(case.task)
        difference = value_at(ours.penalty - best, {})
        verdict = rounding.verdict_on(difference, 1e-14 * value_at(best, {}) if self._is_rounded else 0)
        return wording.compared(verdict, "the best penalty", value_at(ours.penalty, {}), value_at(best, {}))

    def _at(self, case: Case, trial: Trial) -> Evidence:
        try:
            point = {x: value.xreplace(case.values) for x, value in self._claimed.items()}
            for x, value in self._claimed.items():
                value_at(value, case.values)
                cases.check_assumptions(x, point[x])
            slope = self._by_slope(case, point)
            try:
                found = self._by_search(case, point, trial)
            except Unsupported as error:
                return slope or wording.unsettled(
                    f"no search for the best parameters is possible: {error}", Route.SEARCH
                )
            return found if found.verdict == REFUTED else slope or found
        except NotReal:
            return wording.not_real()
        except Undecided:
            return wording.unsettled("exact algebra cannot tell the claimed parameters from the best ones")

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
        # Where the limit has one least point, the coefficient has nothing left to decide.
        if _is_convex(goal, list(claimed), domain, strictly=loss is not None):
            if all(domain.is_zero(goal.diff(x).xreplace(claimed)) for x in claimed):
                what = "loss" if loss is None else "limit"
                return wording.proof(f"the {what} is a convex quadratic, and its gradient vanishes there", scope)
        return None

    def evidence(self, trial: Trial) -> Iterator[Evidence]:
        family = self.family
        try:
            proof = attempted(self._proof)
        except Unsupported:
            proof = None
        case, decisive = family.on_grid(lambda case: self._at(case, trial))
        yield decisive
        if decisive.verdict == CONFIRMED:
            yield from [proof] if proof else family.off_grid(lambda case: self._at(case, trial), Route.SEARCH)

    def control(self) -> "Optimal":
        return replace(self, at={x.name: two_percent_off(value) for x, value in self._claimed.items()})
