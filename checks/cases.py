"""The points at which a claim is tested: those of its grid, and some off it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Any, TypeAlias

import sympy as sp
from sympy.logic.boolalg import Boolean

from checks.algebra.limits import is_finally_true
from checks.algebra.signs import Undecided, is_true
from checks.routes import setting
from checks.sizes import counting_symbols, example_counts, shared_sizes, usual_growing
from checks.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED, Evidence, Route, worst
from theory import symbols
from theory.inputs import formulas
from theory.models import AnyTask, Predictor, values
from theory.models import grid as grids
from theory.models.description import named, plain, symbols_of
from theory.models.errors import BadInput
from theory.plumbing import progress

Grid: TypeAlias = Mapping[str | sp.Symbol, object] | None
Condition: TypeAlias = str | Boolean | bool | None

MAX_POINTS = 2000
_OFF_GRID = {Route.ALGEBRA: 60, Route.EXACT_LOSS: 8, Route.SEARCH: 4, Route.SIMULATION: 2}  # points, by their cost
_WARNINGS = 3
_LARGE_DIMENSION = 2000  # a larger d stays a symbol, as its exact powers would have too many digits
_ASSUMPTIONS = ("positive", "nonnegative", "negative", "nonpositive", "nonzero", "integer", "even", "odd", "prime")


class NothingToTest(BadInput):
    """No point satisfies the claim's hypothesis."""


@dataclass(frozen=True)
class Case:
    """The models and the task at one point."""

    point: grids.Point
    values: dict[sp.Symbol, sp.Expr]  # the same point, by symbol
    models: tuple[Predictor, ...]
    task: AnyTask

    @property
    def model(self) -> Predictor:
        return self.models[0]

    def locate(self, evidence: Evidence) -> Evidence:
        point = {name: plain(x) for name, x in self.point.items()}
        figures = evidence.figures | {"point": point}
        scope = grids.point_text(self.point) or setting(self.model, self.task)
        return replace(evidence, scope=scope, point=point, figures=figures)


@dataclass(frozen=True)
class Family:
    """Models and a task in which every name of the grid is a symbol, and their cases."""

    models: tuple[Predictor, ...]
    task: AnyTask
    growing: sp.Symbol | None = None
    where: Boolean = sp.true
    cases: tuple[Case, ...] = ()
    skipped: int = 0

    @property
    def names(self) -> dict[str, sp.Expr]:
        """What a formula may use. A size that the task fixes may be written by its letter."""
        return shared_sizes(self.task) | symbols_of(self.task, *self.models)

    @property
    def matrices(self) -> list[sp.MatrixSymbol]:
        """A family with matrix symbols has no cases of its own: see `checks.matrices`."""
        return [x for x in symbols_of(self.task, *self.models).values() if x.is_Matrix]

    def matched(self, name: str, expression: Any) -> Any:
        """In this family's own symbols."""
        known = self.names
        for symbol in sorted(expression.free_symbols, key=str):
            if symbol.name not in known:
                raise values.unknown(f"symbol in {name}:", symbol.name, known)
            if symbol.is_Matrix != known[symbol.name].is_Matrix:
                raise BadInput(f"{symbol} is a matrix in only one of {name} and the model or task")
            for case in self.cases:
                check_assumptions(symbol, case.point.get(symbol.name))
        return expression.xreplace({x: known[x.name] for x in expression.free_symbols})

    def case_at(self, point: grids.Point) -> Case | None:
        """None if `where` leaves the point out. A point that the descriptions refuse raises."""
        known = symbols_of(self.task, *self.models)
        by_symbol = {known[name]: value for name, value in point.items() if name in known}
        try:
            inside = (
                is_finally_true(self.where, self.growing, by_symbol) if self.growing else is_true(self.where, by_symbol)
            )
        except Undecided:
            raise BadInput(f"cannot tell whether {self.where} holds at {grids.point_text(point)}") from None
        if not inside:
            return None
        *models, task = grids.placed(point, [*self.models, self.task])
        for symbol, value in by_symbol.items():
            check_assumptions(symbol, value)
        return Case(point, by_symbol, tuple(models), task)

    @property
    def grid_text(self) -> str:
        axes = {name: list(dict.fromkeys(case.point[name] for case in self.cases)) for name in self.cases[0].point}
        if len(self.cases) == 1:
            return (
                f"the one point {grids.point_text(self.cases[0].point)}"
                if axes
                else setting(self.cases[0].model, self.task)
            )

        def listed(name: str) -> str:
            texts = [grids.point_text({name: x}).partition("=")[2] for x in axes[name]]
            return f"{name} = {', '.join(texts if len(texts) < 6 else [*texts[:2], '…', texts[-1]])}"

        where = f", where {self.where}" if self.skipped else ""
        return f"the grid alone: {' × '.join(map(listed, axes))}{where}"

    def on_grid(self, judge: Callable[[Case], Evidence]) -> tuple[Case, Evidence]:
        """The point that decides, and its evidence, which speaks for the grid if all points agree."""
        found = []
        for case in progress.each(self.cases, "points", "verify"):
            found.append(case.locate(judge(case)))
            if found[-1].verdict == REFUTED:
                break
        decisive = worst(found)
        case, decisive = self.cases[found.index(decisive)], replace(decisive, tests=sum(x.tests for x in found))
        if decisive.verdict != CONFIRMED:
            return case, decisive
        left_out = f" ({self.skipped} more fail the condition)" if self.skipped else ""
        many = f"holds at all {len(found)} points{left_out}; at {decisive.scope}, " if len(found) > 1 else ""
        exact = all(x.proved for x in found)
        return case, replace(decisive, summary=many + decisive.summary, scope=self.grid_text, proved=exact)

    def _neighbours(self) -> Iterator[Case]:
        """Points off the grid, which differ from one on it in one name. The names take turns."""
        known, lines = symbols_of(self.task, *self.models), []
        counts = {x.name for x in counting_symbols(self.task)}
        for name in (name for name in self.cases[0].point if name in known):
            taken = sorted({case.point[name] for case in self.cases})
            others = _other_values(taken, whole=name in counts or bool(known[name].is_integer))
            starts = [self.cases[-1].point, self.cases[0].point]
            lines.append([starts[k % 2] | {name: value} for k, value in enumerate(others)])
        for point in (point for row in zip_longest(*lines) for point in row if point):
            try:
                if case := self.case_at(point):
                    yield case
            except (BadInput, TypeError):  # no such model or task
                continue

    def off_grid(self, judge: Callable[[Case], Evidence | None], route: Route) -> Iterator[Evidence]:
        """A warning for each miss off the grid, or word that there was none. The judge may pass over a point."""
        held, tests, missed = 0, 0, []
        for case in progress.each(list(islice(self._neighbours(), _OFF_GRID[route])), "points off the grid", "verify"):
            try:
                evidence = judge(case)
            except BadInput:  # past a limit of the route
                continue
            held, tests = (
                held + bool(evidence and evidence.verdict == CONFIRMED),
                tests + (evidence.tests if evidence else 0),
            )
            if evidence and evidence.verdict == REFUTED:
                missed.append(case.locate(evidence))
                if len(missed) == _WARNINGS:
                    break
        for miss in missed:
            summary = f"it fails off the grid, at {miss.scope}: {miss.summary}"
            yield replace(miss, kind="warning", verdict=INCONCLUSIVE, summary=summary, scope="", supporting=True)
        if held and not missed:
            summary = f"there is no proof for other values, but it also holds at {held} point(s) off the grid"
            yield Evidence("off the grid", CONFIRMED, summary, tests=tests, supporting=True, route=route)


def _other_values(taken: list[sp.Expr], *, whole: bool) -> list[sp.Expr]:
    low, high = taken[0], taken[-1]
    if whole:
        others = [high + 1, 1, 2 * high + 3, 2 * high, low - 1, (low + high) // 2, 2, 3, 7 * high + 4]
    else:
        scale = max(abs(low), abs(high)) or 1
        shares = [sp.Rational(x) for x in ("1.37", "0", "-1.13", "0.61", "3.1", "0.07", "1")]
        others = [*(scale * share for share in shares), (3 * low + 4 * high) / 7, 1]
    return [x for x in dict.fromkeys(map(sp.S, others)) if x not in taken]


def check_assumptions(symbol: sp.Symbol, value: sp.Expr | None) -> None:
    """SymPy has already simplified with them, so a value that breaks one would be judged on another formula."""
    for assumption in _ASSUMPTIONS if value is not None else ():
        if symbol.assumptions0.get(assumption) and getattr(value, f"is_{assumption}") is False:
            raise BadInput(
                f"the symbol {symbol} is declared {assumption}, but the grid gives it the value {value}; "
                "change the grid, or declare the symbol with real=True"
            )


def _condition(family: Family, where: Any) -> Boolean:
    where = (
        sp.true
        if where is None
        else formulas.condition("where", where, matrices={x.name: x for x in family.matrices})
        if isinstance(where, str)
        else where
    )
    if isinstance(where, sp.Expr) or not isinstance(where, Boolean | bool):
        raise BadInput(f"where must be a condition such as 'v^2 > 2', got {values.shown(where)}")
    try:
        return sp.S(family.matched("where", sp.S(where)))
    except TypeError:
        raise BadInput("where compares values that are not real numbers") from None


def growing_symbol(models: Sequence[Predictor], task: AnyTask, growing: object) -> tuple[AnyTask, sp.Symbol]:
    """The task, and the symbol that tends to infinity. By default that is D, even if the task gives it a number."""
    known, D = symbols_of(task, *models), shared_sizes(task).get("D")
    if growing is not None and not isinstance(growing, str | sp.Symbol):
        raise BadInput(f"growing must be a symbol or its name, such as 'd', got {values.shown(growing)}")
    if growing is not None and str(growing) in known:
        return task, known[str(growing)]
    if growing is not None and (str(growing) != "D" or D is None):
        raise values.unknown("symbol in growing:", str(growing), known)
    if D is not None and D.is_number:
        task = task._replace({}, D=known.get("D", symbols.D))
    if (usual := usual_growing(task)) is not None:
        return task, usual
    names = sorted(x.name for count in example_counts(task) for x in count.free_symbols)
    cause = f"this {type(task).__name__} has no single D" if D is None else f"the task's D is {D}"
    remedy = "make a size a symbol, and name it in growing"
    if names:
        remedy = f"say which symbol tends to infinity, as in growing={'d' if 'd' in names else names[0]!r}"
    raise BadInput(f"{cause}, so {remedy}, or use kind='exact'")


def _with_matrices(
    models: Sequence[Predictor],
    task: AnyTask,
    grid: Grid,
    where: Condition,
    growing: sp.Symbol | None,
    matrices: list[sp.MatrixSymbol],
) -> Family:
    if task.d is None or task.d == growing or not (task.d.is_number or task.d.is_Symbol):
        raise BadInput(f"with the matrix symbol {matrices[0]}, d must be a number or a symbol that does not grow")
    known = symbols_of(task, *models)
    fields = {name: sp.Symbol(name, real=True) for name in named({} if grid is None else grid, "grid")}
    fields = {name: x for name, x in fields.items() if name not in (*known, "d") and (name != "D" or growing is None)}
    *models, task = grids.placed(fields, [*models, task])
    result = Family(tuple(models), task, growing)
    return replace(result, where=_condition(result, where))


def family(
    models: Sequence[Predictor],
    task: AnyTask,
    grid: Grid,
    where: Condition,
    *,
    growing: sp.Symbol | None = None,
    free: Sequence[str] = (),
) -> Family:
    """The grid's values for the growing symbol are ignored. It needs none for the names in `free`."""
    if matrices := Family(tuple(models), task).matrices:
        return _with_matrices(models, task, grid, where, growing, matrices)
    points = grids.points(grid, MAX_POINTS)
    if (
        task.d is not None
        and task.d.is_number
        and task.d > _LARGE_DIMENSION
        and "d" not in {*points[0], *symbols_of(task, *models)}
    ):
        task, points = task._replace({}, d=symbols.d), [point | {"d": task.d} for point in points]
    known = symbols_of(task, *models)
    if growing is not None:
        ignored = {growing.name} | ({"D"} if shared_sizes(task).get("D") == growing else set())
        rest = dict.fromkeys(tuple(x for x in point.items() if x[0] not in ignored) for point in points)
        points, free = list(map(dict, rest)), [*free, growing.name]
    for name in points[0]:
        if name not in known and getattr(getattr(task, name, None), "free_symbols", None):
            raise BadInput(f"the grid gives {name} a value, but the task already has {name} = {getattr(task, name)}")
    fields = {name: sp.Symbol(name, real=True) for name in points[0] if name not in known}
    for name in fields:
        if len({model._fields()[name] for model in models if name in model._fields()}) > 1:
            raise BadInput(f"the grid would set {name} in both models, which differ in it; make one's {name} a symbol")
    if "d" in fields and len({point["d"] for point in points}) == 1:  # a matrix needs a numeric d
        fields["d"] = points[0]["d"]
    *models, task = grids.placed(fields, [*models, task])
    if missing := sorted(set(known) - set(points[0]) - set(free)):
        raise BadInput(f"the grid needs values for {', '.join(missing)}")
    result = Family(tuple(models), task, growing)
    result = replace(result, where=_condition(result, where))
    if loose := sorted(x.name for x in result.where.free_symbols if x.name in free and x != growing):
        raise BadInput(f"where may speak only of the grid's symbols, but it has {', '.join(loose)}")
    cases = [case for point in points if (case := result.case_at(point))]
    if not cases:
        raise NothingToTest(f"no point of the grid satisfies {where}, so nothing could be tested")
    return replace(result, cases=tuple(cases), skipped=len(points) - len(cases))
