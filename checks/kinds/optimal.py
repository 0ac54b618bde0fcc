"""Given parameters are the best ones, or a stationary point."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import Any

import sympy as sp

from checks import cases, proofs
from checks.algebra.domains import NONNEGATIVE, POSITIVE, Domain, assumed, needs
from checks.algebra.identities import fractional_bases
from checks.algebra.signs import sign_at, value_at
from checks.asymptotes import asymptote_at, coefficient, known_loss, order_name
from checks.budget import Trial, two_percent_off
from checks.cases import Case, Family
from checks.judge import Kind, compare
from checks.kinds.beats import for_large_size
from checks.measure import Figure, closed_forms, integrated
from checks.routes import remembered
from checks.sizes import growing_symbol, open_length
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Route, worst
from checks.words import Reading, equations, sentence, setting_words
from theory import Optimum, optimize
from theory.algebra import calculus
from theory.inputs import formulas
from theory.models import AnyTask, Predictor, Ridge, Unsupported, abstract, values
from theory.models.description import bind, named, symbols_of
from theory.models.errors import BadInput
from theory.models.mixture import components
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike

_DIGITS = 30  # of the search, so that a claim which is right to fewer is refuted
_SEARCH_ERROR = 1e-24  # what those digits add to the loss
_STEP = sp.Rational(1, 16)  # to a neighbour, as a share of the claimed value


@remembered
def _searched(model: Predictor, task: AnyTask, exact: bool) -> Optimum:
    return optimize(model, task, exact=exact, digits=_DIGITS)


def _decimals(point: Mapping[Any, Any]) -> dict[Any, Any]:
    return {name: sp.N(x, 6) if not sp.S(x).is_Integer else x for name, x in point.items()}


def _text(point: Mapping[Any, Any]) -> str:
    return sentence(equations(_decimals(point)))


def _term(pair: Case, order: int, which: int) -> sp.Expr | None:
    truth = asymptote_at(pair, order, which)
    if truth.reaches(pair.family.growing, order, pair):
        return coefficient(truth.expr, order, pair)
    return sp.oo if truth.is_above and truth.exceeds is not None else None


def _is_convex(quadratic: sp.Expr, variables: list[sp.Symbol], domain: Domain, *, strictly: bool) -> bool:
    """Say whether every leading minor of the Hessian is positive, but for the last, which may be 0."""
    if not calculus.is_quadratic(quadratic, variables):
        return False
    hessian = sp.hessian(quadratic, variables)
    *minors, last = (sp.factor(hessian[: k + 1, : k + 1].det()) for k in range(len(variables)))
    return domain.meets([*((x, POSITIVE) for x in minors), (last, POSITIVE if strictly else NONNEGATIVE)])


@dataclass(frozen=True, eq=False)
class Optimal(Kind):
    """This is the claim of `checks.optimal`, which describes the fields."""

    best: Mapping[str | sp.Symbol, str | sp.Expr | float]
    model: PredictorLike
    task: AnyTask
    grid: cases.Grid = None
    _: KW_ONLY
    exact: bool = False
    where: cases.Condition = None
    growing: str | sp.Symbol | None = None
    stationary: bool = False

    def _task_and_size(self, model: Predictor) -> tuple[AnyTask, sp.Symbol | None]:
        if values.flag("exact", self.exact) and self.growing is not None:
            raise BadInput("growing claims an optimum in a limit, and exact=True one at fixed sizes; drop one")
        if self.growing is not None:
            return growing_symbol([model], self.task, self.growing)
        return self.task, None if self.exact else open_length(self.task, self.grid)

    @cached_property
    def _read(self) -> tuple[Family, dict[Any, sp.Expr]]:
        given, model, claimed = named(self.best, "at"), check_pair(self.model, self.task), {}
        own = [name for name in symbols_of(model) if name not in symbols_of(self.task)]
        if not given:
            raise BadInput(f"at needs a value for at least one of the model's symbols: {', '.join(own) or 'none'}")
        for name in given:
            if name not in own:
                raise values.unknown("symbol of the model in at:", name, own)
            if name in named({} if self.grid is None else self.grid, "grid"):
                raise BadInput(f"{name} is claimed to be best, so the grid may not give it values too")
        task, n = self._task_and_size(model)
        family = cases.family([model, task], self.grid, self.where, growing=n, free=given)
        for name, raw in given.items():
            symbol = family.symbols[name]
            value = formulas.operator(f"at[{name!r}]", raw, family.matrices) if isinstance(raw, str) else raw
            value = abstract.checked_values(family.symbols, {name: value})[name]
            claimed[symbol] = value = family.matched(f"at[{name!r}]", value)
            if value.has(*map(family.symbols.get, given)):
                raise BadInput(f"the best {name} may depend only on the grid's symbols, but it is {value}")
            if n is not None and self.growing is None and value.has(n):
                raise BadInput(f"the best {name} depends on {n}, so it needs exact=True and values for it, or growing")
            family = family.with_floats(raw, value)
        family.grid  # noqa: B018
        return family, claimed

    @property
    def family(self) -> Family:  # type: ignore[override]
        return self._read[0]

    @property
    def _claimed(self) -> dict[Any, sp.Expr]:
        return self._read[1]

    @property
    def _is_for_large_D(self) -> bool:
        return self.family.growing is not None and self.growing is None

    def _says(self, point: Mapping[Any, sp.Expr]) -> Reading:
        n = self.family.growing
        goal = "the loss" if self.growing is None else f"the limit of the loss as {n} → ∞"
        large = (" for large ", n) if self._is_for_large_D else ()
        return f"{goal} is {'stationary' if self.stationary else 'least'} at ", *equations(point), *large

    def reading(self) -> Reading:
        return *self._says({x: self.family.shown(value) for x, value in self._claimed.items()}), *setting_words(
            self.family.task
        )

    def _point(self, case: Case) -> dict[str, Any]:
        """Return the claimed values at a case. It raises if one is not real."""
        point = {x.name: case.put(value).xreplace(case.values) for x, value in self._claimed.items()}
        for x, value in zip(self._claimed, point.values(), strict=True):
            for entry in (y for y in sp.Matrix([value]) if y.is_number):
                value_at(entry, {})
                cases.check_assumptions(x, entry)
        return point

    @cached_property
    def _objective(self) -> tuple[sp.Expr | None, sp.Basic]:
        """Return what is to be least first, for all values of the symbols, and what that needs of the claimed point."""
        n, truth = self.family.growing, known_loss(self.family, 0)
        if truth is None or n is None:
            return truth and truth.expr, sp.true
        limit = proofs.limit_for_all(self.family, truth.expr, truth.conditions)
        if limit is None or not self.stationary or self.growing is not None or sp.expand(limit).has(*self._claimed):
            return limit, sp.true
        # A limit that lacks the symbols is level everywhere, so the claim is about the next order.
        if (truth := known_loss(self.family, 1)) is None:
            return None, sp.true
        goal = proofs.limit_for_all(self.family, (truth.expr - limit) * n, truth.conditions)
        return goal, truth.conditions.xreplace(self._claimed)

    @property
    def _goal(self) -> Any:
        return self._objective[0]

    def _slopes(self) -> dict[Any, sp.Expr] | None:
        """Return the goal's derivative in each claimed symbol, if it is smooth in them."""
        goal, kinks = self._goal, (sp.Abs, sp.Max, sp.Min, sp.Piecewise, sp.sign, sp.floor, sp.ceiling)
        if goal is None or goal.has(*kinks) or any(x.is_integer for x in self._claimed):
            return None
        symmetric = {*self.family.definite, *self.family.symmetric}
        return {
            x: calculus.derivative(goal, x, symmetric) if self.family.matrices else goal.diff(x) for x in self._claimed
        }

    def _by_slope(self, case: Case) -> Evidence | None:
        """Weigh whether the goal is level at the claimed point, if every variable can move both ways from there."""
        slopes, model = self._slopes(), self.family.descriptions[0]
        edges = [x for x in self._claimed if x.is_nonnegative or x.is_nonpositive]
        edges += [x for name, x in model._fields().items() if name in ("step", "penalty")]
        edges += [base for x in (self._goal or sp.S.One, *proofs.entries(model)) for base in fractional_bases(x)]
        if slopes is None or any(x.has(self.family.growing) for x in self._claimed.values()):
            return None

        def there(expression: sp.Expr, at: Case) -> Any:
            point = self._point(at)
            return (
                Case(at.family, at.point | point)
                .put(expression)
                .xreplace({x: point[x.name] for x in self._claimed if not x.is_Matrix})
            )

        if not (case.satisfies(self._objective[1]) and all(sign_at(there(x, case), case.values) for x in edges)):
            return None
        where = _text(self._point(case))
        return worst(
            compare(f"the slope in {x} at {where}", partial(there, y), "=", 0, case) for x, y in slopes.items()
        )

    def _pair(self, case: Case, ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Case:
        """Return the case whose two models are those at the claimed point and at another."""
        descriptions = bind(case.models[0], ours), bind(case.models[0], theirs), case.task
        return Case(Family(symbols_of(*descriptions), descriptions, growing=self.family.growing), {})

    def _excess(self, pair: Case, order: int, tolerance: float) -> Figure:
        """Measure by how much the claimed point does worse than the search's."""
        if self.family.growing is not None:
            ours, least = (_term(pair, order, which) for which in (0, 1))
        elif None in (losses := closed_forms(pair)):
            gap = integrated(pair.models, pair.task)
            return Figure(gap.value, gap.error + gap.margin)
        else:
            ours, least = losses
        if ours is None or least is None:
            return Figure(doubt="it is not derived at one of the two points")
        return Figure(float(value_at(ours - least, {})), tolerance * (1 + float(abs(value_at(least, {})))))

    def _against_witness(self, pair: Case, tolerance: float) -> Evidence:
        """Weigh whether the claimed point does as well as the search's, in each thing that is to be least."""
        n = self.family.growing
        for order in range(2 if self._is_for_large_D else 1):
            gap = self._excess(pair, order, tolerance)
            evidence = compare("the loss" if n is None else order_name(n, order), gap, "=", 0)
            if evidence.verdict != CONFIRMED:  # a claim that beats the search shows that the search failed
                return evidence if gap.value > 0 else replace(evidence, verdict=INCONCLUSIVE)
        return evidence

    def _witness(self, case: Case) -> Optimum:
        # On one task, ridge's best penalty in the limit is the best at every size.
        is_ridge = isinstance(case.models[0], Ridge) and len(components(case.task)) == 1
        return _searched(case.models[0], case.task, not (self._is_for_large_D or is_ridge))

    def _by_search(self, case: Case) -> Evidence:
        point, best = self._point(case), self._witness(case)
        rounding = max(self.family.rounded.values(), default=0.0)
        tolerance = max(_SEARCH_ERROR, rounding)
        try:
            evidence = self._against_witness(self._pair(case, point, best.at), tolerance)
        except Unsupported:  # ridge's best penalty is derived, though its loss is not
            if best.method != "closed form" or best.equivalents:
                raise
            return worst(
                compare(f"the best {x}", sp.S(best.at[x.name]), "=", value, case) for x, value in self._claimed.items()
            )
        found = f"a search finds {_text(best.at)}{'' if best.attained else ' and beyond'}"
        summary = f"{found}, which does no better than the claimed {_text(point)}"
        if evidence.verdict == REFUTED:
            gain = f"{evidence.quantity} is smaller by {evidence.found:.3g}"
            summary = f"{found}, where {gain} than at the claimed {_text(point)}"
        elif evidence.verdict == INCONCLUSIVE:
            summary = f"{found}, which cannot be ranked against the claimed {_text(point)}"
        evidence = replace(evidence, summary=summary, route=Route.SEARCH)
        return evidence if best.attained or evidence.verdict == REFUTED else replace(evidence, verdict=INCONCLUSIVE)

    def _by_neighbours(self, case: Case) -> Iterator[Evidence]:
        """For large D, where the first two orders are level in some direction, a later one decides."""
        point = self._point(case)
        for name in (x.name for x in self._claimed if not (x.is_Matrix or x.is_integer)):
            for other in (point | {name: point[name] + side * _STEP * (point[name] or 1)} for side in (-1, 1)):
                with contextlib.suppress(BadInput):
                    found = for_large_size(self._pair(case, point, other), "≤")
                    yield replace(found, summary=f"against a rival with {_text(other)}, {found.summary}")

    def at(self, case: Case, trial: Trial) -> Evidence:
        slope = self._by_slope(case)
        if self.stationary:
            return slope or Evidence("identity", INCONCLUSIVE, "the loss has no known slope at this point")
        try:
            found = self._by_search(case)
        except Unsupported as error:
            found = Evidence("search", INCONCLUSIVE, f"no search is possible: {error}", route=Route.SEARCH)
        if self._is_for_large_D and found.verdict != REFUTED:
            found = worst([found, *self._by_neighbours(case)])
        if slope and slope.verdict == REFUTED:
            return (
                replace(slope, summary=f"{found.summary}; and {slope.summary}") if found.verdict == REFUTED else slope
            )
        return found

    def is_about(self, names: set[str], case: Case) -> bool:
        return bool(names & {x.name for value in self._claimed.values() for x in value.free_symbols})

    def proof(self) -> Evidence | None:
        family, claimed, n = self.family, self._claimed, self.family.growing
        if (slopes := self._slopes()) is None or any(x.has(n) for x in claimed.values()):
            return None
        summary = (
            "every slope vanishes there" if self.stationary else "what is to be least is convex, and has no slope there"
        )
        level = [abstract.replaced(x, named(claimed)) for x in slopes.values()]
        scalars = {x: value for x, value in claimed.items() if not x.is_Matrix}
        is_matrix = scalars != claimed
        # A quadratic that is never negative is convex.
        if is_matrix and not self.stationary and not calculus.is_quadratic(self._goal, list(claimed)):
            return None

        def follows(domain: Domain, *sides: sp.Expr) -> bool:
            is_convex = (
                self.stationary or is_matrix or _is_convex(sides[-1], list(claimed), domain, strictly=n is not None)
            )
            best = dict(zip(scalars, sides, strict=False))  # with a symbol for each trace
            inside = [need for x, value in best.items() for need in ((value, assumed(x)), *needs(value))]
            return is_convex and domain.meets(inside) and all(map(domain.is_zero, sides[len(best) : -1]))

        # The limit alone has to settle the best matrices, so that no later order has a say.
        is_open = (
            is_matrix and n is not None and not self.stationary and self._general_optimum().method != "closed form"
        )
        if is_open:
            return None
        return proofs.prove(family, [*scalars.values(), *level], [self._goal], follows, summary, self._objective[1])

    def _general_optimum(self) -> Optimum:
        model, task = self.family.descriptions
        return optimize(model, task, list(self._claimed), exact=not self._is_for_large_D)

    def correction(self, case: Case) -> tuple[Reading, str] | None:
        if self.stationary:
            return None
        with contextlib.suppress(Unsupported):
            best = self._general_optimum() if case.point else self._witness(case)
            if best.attained and best.method == "closed form":
                return self._says(best.solution), proofs.scope_of(self.family)[1]
        best = self._witness(case)
        point = {self.family.symbols[name]: x for name, x in _decimals(best.at).items()}
        return (self._says(point), str(case)) if best.attained else None

    def control(self) -> "Optimal":
        return replace(self, best={x.name: two_percent_off(value) for x, value in self._claimed.items()})
