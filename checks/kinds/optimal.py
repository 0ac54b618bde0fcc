"""Given parameters are the best ones, or a stationary point."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp

from checks import cases, proofs
from checks.algebra.domains import NONNEGATIVE, POSITIVE, Domain, needs
from checks.algebra.identities import fractional_bases
from checks.algebra.signs import sign_at, value_at
from checks.asymptotes import asymptote_at, coefficient, general_asymptote, order_name
from checks.budget import Trial, two_percent_off
from checks.cases import Case, Family
from checks.judge import Kind, compare
from checks.kinds.beats import for_large_size
from checks.measure import Figure, closed_forms, exactly, general_closed_forms, integrated
from checks.routes import remembered
from checks.sizes import example_counts, growing_symbol, usual_growing
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Route, worst
from checks.words import Reading, setting_words
from theory import Optimum, optimize
from theory.algebra import calculus
from theory.inputs import formulas
from theory.models import AnyTask, Attention, LinearStack, Predictor, Unsupported, values
from theory.models.description import bind, named, symbols_of
from theory.models.errors import BadInput
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike

_DIGITS = 30  # of the search, so that a claim which is right to fewer is refuted
_SEARCH_ERROR = 1e-24  # what those digits add to the loss
_FAR = 2**40  # the size at which a search finds a witness for a joint limit
_FAR_ERROR = 1e-9  # what that witness's distance from the limit adds to the loss
_STEP = sp.Rational(1, 16)  # to a neighbour, as a share of the claimed value


@remembered
def _searched(model: Predictor, task: AnyTask, exact: bool) -> Optimum:
    return optimize(model, task, exact=exact, digits=_DIGITS)


def _text(point: Mapping[Any, sp.Expr]) -> str:
    def shown(x: Any) -> str:
        return (
            str([[shown(y) for y in row] for row in x.tolist()]).replace("'", "") if x.is_Matrix else f"{float(x):.8g}"
        )

    return ", ".join(
        f"{name} = {shown(sp.S(x)) if sp.S(x).is_number or sp.S(x).is_Matrix else x}" for name, x in point.items()
    )


def _entries(value: Any) -> list[sp.Expr]:
    return list(value) if value.is_Matrix else [value]


def _is_convex(quadratic: sp.Expr, variables: list[sp.Symbol], domain: Domain, *, strictly: bool) -> bool:
    """Say whether every pivot of the Hessian is positive, but for the last, which may be 0."""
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
class Optimal(Kind):
    """The claim of `checks.optimal`, which describes the fields."""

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
        if self.exact or not isinstance(model, Attention | LinearStack):
            return self.task, None
        if (n := usual_growing(self.task)) is None and any(x.free_symbols for x in example_counts(self.task)):
            raise BadInput("the task's number of examples is no plain symbol D; use exact=True, or name it in growing")
        if n is None or n.name in named({} if self.grid is None else self.grid, "grid"):
            raise BadInput(
                "D has a value, but without exact=True the claim is about large D; "
                "use exact=True for the best parameters at that D, or leave D a symbol without values"
            )
        return self.task, n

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
            if not symbol.is_Matrix:
                value = values.scalar(name, value)
            elif not isinstance(value, sp.MatrixExpr):
                is_vector = values.is_array(value) and not symbol.is_square
                value = values.vector(name, value) if is_vector else values.operator(name, value)
                value = value if value.is_Matrix else value * sp.Identity(symbol.rows) if value else 0 * symbol
            claimed[symbol] = value = family.matched(f"at[{name!r}]", value)
            if value.has(*map(family.symbols.get, given)):
                raise BadInput(f"the best {name} may depend only on the grid's symbols, but it is {value}")
            if n is not None and self.growing is None and value.has(n):
                raise BadInput(f"the best {name} depends on {n}, so it needs exact=True and values for it, or growing")
            family = family.with_floats(raw, value)
        return family.grid and family, claimed

    @property
    def family(self) -> Family:  # type: ignore[override]
        return self._read[0]

    @property
    def _claimed(self) -> dict[Any, sp.Expr]:
        return self._read[1]

    def _says(self, point: Mapping[Any, sp.Expr]) -> Reading:
        equations, n = [part for x, value in point.items() for part in (", ", x, " = ", value)], self.family.growing
        goal = "the loss" if self.growing is None else f"the limit of the loss as {n} → ∞"
        large = (" for large ", n) if n is not None and self.growing is None else ()
        return f"{goal} is {'stationary' if self.stationary else 'least'} at ", *equations[1:], *large

    def reading(self) -> Reading:
        return *self._says(self._claimed), *setting_words(self.family.task)

    def _point(self, case: Case) -> dict[str, Any]:
        """Return the claimed values at a case. It raises if one is not real."""
        point = {x.name: case.put(value).xreplace(case.values) for x, value in self._claimed.items()}
        for x in self._claimed:
            for entry in (entry for entry in _entries(point[x.name]) if entry.is_number):
                value_at(entry, {})
                cases.check_assumptions(x, None if x.is_Matrix else entry)
        return point

    @cached_property
    def _goal(self) -> sp.Expr | None:
        """What is to be least first, for all values of the symbols."""
        if (n := self.family.growing) is None:
            return general_closed_forms(self.family.descriptions)[0]
        if (truth := general_asymptote(self.family, 0)) is None or not truth.reaches(n, 0):
            return None
        return proofs.limit_for_all(truth.expr, n)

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

        if not all(sign_at(there(x, case), case.values) for x in edges):
            return None
        found = (
            compare(
                f"at {_text(self._point(case))}, the slope in {x}",
                exactly(lambda at, slope=slope, k=k: _entries(there(slope, at))[k]),  # type: ignore[misc]
                "=",
                0,
                case,
            )
            for x, slope in slopes.items()
            for k in range(len(_entries(there(slope, case))))
        )
        return worst(found)

    def _pair(self, case: Case, ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Case:
        """Return the case whose two models are those at the claimed point and at another."""
        descriptions = bind(case.models[0], ours), bind(case.models[0], theirs), case.task
        return Case(Family(symbols_of(*descriptions), descriptions, growing=self.family.growing), {})

    def _against_witness(self, pair: Case, tolerance: float) -> Evidence:
        """Weigh whether the claimed point does as well as the search's, in each thing that is to be least."""
        n = self.family.growing
        for order in range(2 if n is not None and self.growing is None else 1):
            what = "the loss" if n is None else order_name(n, order)
            if n is None and None in closed_forms(pair):
                ours, least = (integrated([model], pair.task) for model in pair.models)
                gap = replace(
                    integrated(pair.models, pair.task), error=ours.error + ours.margin + least.error + least.margin
                )
            else:
                sides = closed_forms(pair) if n is None else [self._term(pair, order, which) for which in (0, 1)]
                if sides[0] is None or sides[1] is None:
                    return Evidence("search", INCONCLUSIVE, f"at one of the two points {what} is not known")
                value = value_at(sides[0] - sides[1], {})
                gap = Figure(float(value), tolerance * (1 + float(abs(value_at(sides[1], {})))))
            evidence = compare(f"{what} there less that at the best point", replace(gap, route=Route.SEARCH), "=", 0)
            if evidence.verdict != CONFIRMED:  # a claim that beats the search shows that the search failed
                return evidence if gap.value > 0 else replace(evidence, verdict=INCONCLUSIVE)
        return evidence

    def _term(self, pair: Case, order: int, which: int) -> sp.Expr | None:
        truth = asymptote_at(pair, order, which)
        if truth.reaches(pair.family.growing, order, pair):
            return coefficient(truth.expr, order, pair)
        return sp.oo if truth.is_above and truth.exceeds is not None else None

    def _witness(self, case: Case) -> Optimum:
        n = self.family.growing
        if self.growing is None:
            return _searched(case.models[0], case.task, n is None)
        with contextlib.suppress(Unsupported):
            return _searched(case.models[0], case.task, True)
        return _searched(bind(case.models[0], {str(n): _FAR}), bind(case.task, {str(n): _FAR}), True)

    def _neighbours(self, point: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for name in (x.name for x in self._claimed if not (x.is_Matrix or x.is_integer)):
            yield from (point | {name: point[name] + side * _STEP * (point[name] or 1)} for side in (-1, 1))

    def _by_search(self, case: Case) -> Evidence:
        point, best = self._point(case), self._witness(case)
        rounding = max(self.family.rounded.values(), default=0.0)
        tolerance = max(_SEARCH_ERROR if self.growing is None else _FAR_ERROR, rounding)
        try:
            evidence = self._against_witness(self._pair(case, point, best.at), tolerance)
        except Unsupported:  # ridge's best penalty is derived, though its loss is not
            if best.method != "closed form" or best.equivalents:
                raise
            return worst(
                compare(f"the best {x}", exactly(lambda _, x=x: sp.S(best.at[x.name])), "=", value, case)  # type: ignore[misc]
                for x, value in self._claimed.items()
            )
        summary = (
            f"the claim is {_text(point)}, a search finds {_text(best.at)}{'' if best.attained else ' and beyond'}"
        )
        evidence = replace(evidence, summary=f"{summary}, and {evidence.summary}", route=Route.SEARCH)
        if evidence.verdict != CONFIRMED:
            return evidence
        if self.family.growing is not None and self.growing is None:
            # Where the first two orders are level in some direction, a later one decides.
            for other in self._neighbours(point):
                with contextlib.suppress(BadInput):
                    if (found := for_large_size(self._pair(case, point, other), "≤")).verdict != CONFIRMED:
                        return replace(found, summary=f"with the rival at {_text(other)}, {found.summary}")
        return evidence if best.attained else replace(evidence, verdict=INCONCLUSIVE)

    def at(self, case: Case, trial: Trial) -> Evidence:
        slope = self._by_slope(case)
        if self.stationary:
            return slope or Evidence("identity", INCONCLUSIVE, "the loss has no known slope at this point")
        try:
            found = self._by_search(case)
        except Unsupported as error:
            found = Evidence("search", INCONCLUSIVE, f"no search is possible: {error}", route=Route.SEARCH)
        if slope and slope.verdict == REFUTED:
            return replace(slope, summary=f"{found.summary}; {slope.summary}") if found.verdict == REFUTED else slope
        # Where the goal has one least point, nothing is left to decide.
        if slope and slope.verdict == CONFIRMED and found.verdict == INCONCLUSIVE:
            variables = {
                x.name: sp.ImmutableMatrix(*value.shape, lambda *_: sp.Dummy(real=True)) if x.is_Matrix else x
                for x, value in zip(self._claimed, self._point(case).values(), strict=True)
            }
            goal = Case(self.family, case.point | variables).put(self._goal).xreplace(case.values)
            if _is_convex(goal, [y for x in variables.values() for y in _entries(x)], Domain([]), strictly=True):
                return Evidence("identity", CONFIRMED, "it is the one least point of a convex quadratic", proved=True)
        return found

    def is_about(self, names: set[str], case: Case) -> bool:
        return bool(names & {x.name for value in self._claimed.values() for x in value.free_symbols})

    def proof(self) -> Evidence | None:
        family, claimed, n = self.family, self._claimed, self.family.growing
        if (slopes := self._slopes()) is None or any(x.has(n) for x in claimed.values()):
            return None
        summary = "every slope vanishes there" if self.stationary else "the goal is convex, and level there"
        level = [proofs.as_number(calculus.substituted(x, claimed)) for x in slopes.values()]
        inside = [
            (value, POSITIVE if x.is_positive else NONNEGATIVE) for x, value in claimed.items() if x.is_nonnegative
        ]
        inside += [need for x, value in claimed.items() if not x.is_Matrix for need in needs(value)]
        is_matrix = any(x.is_Matrix for x in claimed)
        # A quadratic that is never negative is convex.
        if is_matrix and not self.stationary and not calculus.is_quadratic(self._goal, list(claimed)):
            return None

        def follows(domain: Domain, *sides: sp.Expr) -> bool:
            is_convex = (
                self.stationary or is_matrix or _is_convex(sides[-1], list(claimed), domain, strictly=n is not None)
            )
            return is_convex and domain.meets(inside) and all(map(domain.is_zero, sides[:-1]))

        if any(x.is_nonpositive for x in claimed) or (is_matrix and n is not None and not self._is_only_optimum()):
            return None
        return proofs.prove(family, level, [self._goal], follows, summary)

    def _is_only_optimum(self) -> bool:
        """Say whether the limit alone settles the best matrices, so that no later order has a say."""
        return (
            self.stationary
            or optimize(*self.family.descriptions, list(self._claimed), exact=False).method == "closed form"
        )

    def correction(self, case: Case) -> tuple[Reading, str] | None:
        if self.stationary:
            return None
        with contextlib.suppress(Unsupported):
            exact = self.family.growing is None or self.growing is not None
            best = (
                optimize(*self.family.descriptions, list(self._claimed), exact=exact)
                if case.point
                else self._witness(case)
            )
            if best.attained and best.method == "closed form":
                return self._says(best.solution), proofs.scope_of(self.family)[1]
        best = self._witness(case)
        point = {self.family.symbols[name]: sp.N(x, 6) for name, x in best.at.items()}
        return (self._says(point), str(case)) if best.attained else None

    def control(self) -> "Optimal":
        return replace(self, best={x.name: two_percent_off(value) for x, value in self._claimed.items()})
