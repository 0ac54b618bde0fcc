"""A claim is tested at the points of its grid, at trial points where it has none, and at some off the grid."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, cycle, islice, product, repeat, zip_longest
from typing import Any, TypeAlias

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from checks import draws
from checks.algebra.limits import is_finally_true
from checks.algebra.signs import Undecided, value_at
from checks.routes import setting
from checks.sizes import counting_symbols, shared_sizes
from checks.words import Reading, condition_text, equations, sentence
from theory import symbols as letters
from theory import traces
from theory.inputs import formulas
from theory.losses.setting import covariance_symbols
from theory.models import AnyTask, Predictor, values
from theory.models import grid as grids
from theory.models.abstract import symbols_in
from theory.models.description import Description, entries_of, named, symbols_of, with_entries
from theory.models.errors import BadInput

Grid: TypeAlias = Mapping[str | sp.Symbol, object] | None
Condition: TypeAlias = str | Boolean | bool | None

MAX_POINTS = 2000
TRIALS = 24  # points, where values are drawn
_ATTEMPTS = 10  # times as many draws are made, since `where` and the task leave some out
_LARGE_DIMENSION = 2000  # a larger d stays a symbol, as its exact powers would have too many digits
_CHANCE = 1e-4  # a float falls this rarely on a fraction so short that it counts as meant exactly
_ASSUMPTIONS = ("positive", "nonnegative", "negative", "nonpositive", "nonzero", "integer", "even", "odd", "prime")


class NothingToTest(BadInput):
    """No point satisfies the claim's hypothesis."""


@dataclass(frozen=True, eq=False)
class Case:
    """This is one point of a family. Formulas stay in their scalar symbols, and are read at `values`."""

    family: "Family"
    point: grids.Point
    nudges: Mapping[sp.Expr, sp.Expr] = field(default_factory=dict)
    _worked_out: dict[sp.Basic, sp.Basic] = field(default_factory=dict)

    @cached_property
    def values(self) -> dict[sp.Symbol, sp.Expr]:
        return {self.family.symbols[name]: x for name, x in self.point.items() if not x.is_Matrix}

    @cached_property
    def descriptions(self) -> list[Any]:
        """Return the models and the task at this point. A point that they refuse raises."""
        used = symbols_of(*self.family.descriptions)
        return grids.placed({name: x for name, x in self.point.items() if name in used}, self.family.descriptions)

    @property
    def models(self) -> list[Predictor]:
        return self.descriptions[:-1]

    @property
    def task(self) -> AnyTask:
        return self.descriptions[-1]

    def put(self, expression: sp.Basic) -> Any:
        """Return a formula or a condition with this point's matrices worked out in it."""
        if (expression := sp.S(expression)) not in self._worked_out:
            nudged = expression.xreplace(self.nudges)
            self._worked_out[expression] = traces.evaluated(nudged, self.point) if nudged.has(sp.MatrixExpr) else nudged
        return self._worked_out[expression]

    def number(self, expression: sp.Expr) -> float:
        return float(value_at(self.put(expression), self.values))

    def satisfies(self, condition: Boolean) -> bool:
        """Say whether a condition holds here, and for all large values of the symbol that grows."""
        return is_finally_true(self.put(condition), self.family.growing, self.values)

    def nudged(self, seed: int) -> "Case":
        """Return the same point with every number that was a float moved by about its rounding."""
        rng, nudges = np.random.default_rng(seed), dict[sp.Expr, sp.Expr]()
        for number, rounding in self.family.rounded.items():
            moved = number * (1 + sp.Rational(f"{rounding * rng.uniform(1, 2) * rng.choice([-1, 1]):.2e}"))
            nudges |= {number: moved, -number: -moved}
        family = replace(self.family, descriptions=with_entries(self.family.descriptions, lambda x: x.xreplace(nudges)))
        return Case(family, {name: x.xreplace(nudges) for name, x in self.point.items()}, nudges)

    def reading(self, sign: str = " = ") -> Reading:
        """Return the point in words and formulas, or the setting if there are no symbols."""
        if not self.point:
            return (setting(self.models[0], self.task),) if self.descriptions else ()
        return equations({self.family.symbols[name]: self.family.shown(x) for name, x in self.point.items()}, sign)

    def __str__(self) -> str:
        return sentence(self.reading("="))


@dataclass(frozen=True, eq=False)
class Family:
    """A claim ranges over its symbols, the models and the task in those symbols, and the grid's points."""

    symbols: Mapping[str, Any] = field(default_factory=dict)
    descriptions: tuple[Any, ...] = ()  # the models and then the task, or nothing
    points: Sequence[grids.Point] = ({},)
    drawn: Collection[str] = ()  # the names that get trial values
    growing: Any = None  # the symbol that tends to infinity, if one does
    where: Boolean = sp.true
    definite: Collection[sp.MatrixSymbol] = ()
    symmetric: Collection[sp.MatrixSymbol] = ()
    is_bound: bool = False  # whether the claim is an inequality, which is also tried at extreme points
    rounded: Mapping[sp.Expr, float] = field(default_factory=dict)  # numbers that were floats, and their rounding

    @property
    def task(self) -> Any:
        return self.descriptions[-1] if self.descriptions else None

    @property
    def names(self) -> dict[str, sp.Expr]:
        """Return what a formula may use. A size that the task fixes may be written by its letter."""
        return (shared_sizes(self.task) if self.descriptions else {}) | dict(self.symbols)

    @property
    def matrices(self) -> dict[str, sp.MatrixSymbol]:
        return {name: x for name, x in self.symbols.items() if x.is_Matrix}

    @property
    def dimensions(self) -> list[sp.Symbol]:
        """Return the symbols in the shapes of its matrices."""
        return sorted({x for matrix in self.matrices.values() for x in symbols_in(matrix) - {matrix}}, key=str)

    def matched(self, name: str, expression: Any) -> Any:
        """Return a formula in this family's own symbols."""
        known = self.names
        for symbol in sorted(expression.free_symbols, key=str):
            if symbol.name not in known:
                raise values.unknown(f"symbol in {name}:", symbol.name, known)
            if symbol.is_Matrix != known[symbol.name].is_Matrix:
                raise BadInput(f"{symbol} is a matrix in only one of {name} and the model or task")
            for point in self.points:
                check_assumptions(symbol, point.get(symbol.name))
        return expression.xreplace({x: known[x.name] for x in expression.free_symbols})

    def assuming(self, where: Condition) -> "Family":
        """Return the family under a further hypothesis. An equation A = Aᵀ in it makes A symmetric."""
        if isinstance(where, str):
            where = formulas.condition("where", where, matrices=self.matrices)
        if isinstance(where, sp.Expr) or not isinstance(where, Boolean | bool | None):
            raise values.wrong("where", "a condition such as 'v^2 > 2'", where)
        try:
            parts = sp.And.make_args(sp.to_nnf(self.matched("where", sp.S(where is None or where)), simplify=False))
        except TypeError:
            raise BadInput("where compares values that are not real numbers") from None
        if loose := {x.name for x in sp.And(*parts).free_symbols} - {*self.points[0], *self.drawn, str(self.growing)}:
            raise BadInput(f"where may speak only of the grid's symbols, but it has {', '.join(sorted(loose))}")
        mirrored = {
            x: part
            for x in self.matrices.values()
            for part in parts
            if part.func == sp.Eq and set(part.args) == {x, x.T}
        }
        rest = [part for part in parts if part not in mirrored.values()]
        return replace(self, where=sp.And(self.where, *rest), symmetric={*self.symmetric, *mirrored})

    def with_floats(self, given: object, *read: sp.Basic) -> "Family":
        """Remember which numbers of what was `read` stand for floats in what was `given`."""
        if not (rounding := values.rounding_of(given)):
            return self
        numbers = {abs(x) for each in read for x in each.atoms(sp.Rational) if x.q > 1 or abs(x.p) > 2**53}
        long = {x: rounding for x in sorted(numbers) if x.p * x.q * sp.Float(rounding) > _CHANCE}
        return replace(self, rounded=long | dict(self.rounded))

    def shown(self, value: Any) -> Any:
        """Return a value for print, in decimals if it was a float or is short so."""
        is_short = value.is_Rational and not value.is_Integer and sp.Rational(str(sp.Float(value, 12))) == value
        return sp.Float(value, 12) if is_short else self.with_decimals(value)

    def with_decimals(self, formula: Any) -> Any:
        return formula.xreplace({side * x: sp.Float(side * x, 6) for x in self.rounded for side in (1, -1)})

    def case_at(self, point: grids.Point) -> Case | None:
        """Return None if the hypothesis leaves the point out. A point that the descriptions refuse raises."""
        case = Case(self, point)
        try:
            if any(point[x.name] != point[x.name].T for x in self.symmetric) or not case.satisfies(self.where):
                return None
        except Undecided:
            raise BadInput(f"cannot tell whether {condition_text(self.where)} holds at {case}") from None
        case.descriptions  # noqa: B018
        for symbol, value in case.values.items():
            check_assumptions(symbol, value)
        return case

    def _possible(self, point: grids.Point, names: Collection[str], draw: draws.Draw) -> Case | None:
        """Return the case with fresh values for these names, if there is such a model, task, inverse and size."""
        with contextlib.suppress(BadInput, TypeError, ArithmeticError):
            return self.case_at(self._filled(point, names, draw))
        return None

    def _filled(self, point: grids.Point, names: Collection[str], draw: draws.Draw) -> grids.Point:
        """Give these names fresh values. The sizes come before the matrices, in the point too."""
        point = {name: x for name, x in point.items() if name not in names}
        sizes = [x.name for x in self.dimensions]
        for name in (name for name in names if name not in (*self.matrices, *sizes)):
            point[name] = draw.number(self.symbols[name])
        counts = [x.xreplace(Case(self, point).values) for x in self.names.values() if x.is_integer]
        for k, name in enumerate(name for name in sizes if name in names):
            point[name] = sp.S(draw.size(k, counts))
        for name, x in ((name, x) for name, x in self.matrices.items() if name in names):
            shape = sp.Tuple(*x.shape).xreplace(Case(self, point).values)
            rows, cols = (values.whole("a size", y, 1, draws.LARGEST) for y in shape)
            sort = "definite" if x in self.definite else "symmetric" if x in self.symmetric else ""
            point[name] = draw.matrix((rows, cols), sort)
        return dict(sorted(point.items(), key=lambda pair: (pair[0] not in sizes, pair[0] in self.matrices)))

    @cached_property
    def grid(self) -> list[Case]:
        """Return the cases of the grid, or the first trial point. There is at least one."""
        cases = list(islice(self.trials(), 1)) if self.drawn else list(filter(None, map(self.case_at, self.points)))
        if not cases:
            what = "no trial point suits the task and" if self.drawn else "no point of the grid satisfies"
            raise NothingToTest(
                f"{what} {condition_text(self.where)}, so nothing could be tested; give some in the grid"
            )
        return cases

    def trials(self) -> Iterator[Case]:
        """Yield the grid's points in turn, each time with fresh values for the names that the grid lacks."""
        count = max(TRIALS, 2 * len(self.points))
        usual = map(self._possible, cycle(self.points), repeat(self.drawn), map(draws.Draw, range(_ATTEMPTS * count)))
        yield from islice(filter(None, usual), count)
        if self.is_bound:
            yield from filter(None, (self._possible(self.points[0], self.drawn, x) for x in draws.EXTREMES))

    def neighbours(self, cases: Sequence[Case]) -> Iterator[tuple[set[str], Case]]:
        """Yield points off the grid, with the names in which they differ from one on it. The names take turns."""
        starts, lines = [cases[-1].point, cases[0].point], []
        whole = {x.name for x in counting_symbols(self.task)} if self.descriptions else set()
        shapes = {*self.matrices, *(x.name for x in self.dimensions)} & set(starts[0])
        for name in (name for name in self.points[0] if name not in shapes):
            sizes = {x.xreplace(cases[0].values) for key, x in self.names.items() if key != name and x.is_integer}
            others = sorted(x for x in sizes if x.is_number) if name in whole or self.symbols[name].is_integer else None
            axis = draws.beside([case.point[name] for case in cases], others)
            lines.append([({name}, starts[k % 2] | {name: x}, k) for k, x in enumerate(axis)])
        if shapes - set(self.drawn):
            lines.append([(shapes, starts[0], k) for k in range(TRIALS)])
        for names, point, k in filter(None, chain(*zip_longest(*lines))):
            if case := self._possible(point, names & shapes, draws.Draw(k)):
                yield names, case

    def text(self, cases: Sequence[Case]) -> str:
        """Say in words which points were tested."""
        if len(cases) == 1:
            return f"the one point {cases[0]}" if cases[0].point else str(cases[0])

        def listed(name: str) -> str:
            axis = sorted({case.point[name] for case in cases})
            texts = [sentence([self.shown(x)]) for x in axis]
            return f"{name} = {', '.join(texts if len(texts) < 6 else [*texts[:2], '…', texts[-1]])}"

        axes = " × ".join(listed(name) for name in cases[0].point if name not in self.matrices)
        matrices = ", ".join(name for name in self.matrices if name in cases[0].point)
        which = f"{len(cases)} trial points" if self.drawn else "the grid"
        where = "" if self.where == sp.true else f", where {condition_text(self.where)}"
        return f"{which} alone: {' × '.join(filter(None, [axes, matrices and f'values of {matrices}']))}{where}"


def check_assumptions(symbol: sp.Symbol, value: sp.Expr | None) -> None:
    """Refuse a value that breaks a symbol's assumptions, since SymPy has already simplified with them."""
    for assumption in _ASSUMPTIONS if value is not None and not value.is_Matrix else ():
        if symbol.assumptions0.get(assumption) and getattr(value, f"is_{assumption}") is False:
            raise BadInput(
                f"the symbol {symbol} is declared {assumption}, but the grid gives it the value {value}; "
                "change the grid, or declare the symbol with real=True"
            )


def _points(grid: Mapping[str, Any], symbols: Mapping[str, Any]) -> list[grids.Point]:
    """List every combination of the grid's values in which the matrices fit the sizes. No value may be left over."""
    axes = {name: grids.matrix_axis(x, grid[name]) for name, x in symbols.items() if x.is_Matrix and name in grid}
    scalars, found = grids.points({name: x for name, x in grid.items() if name not in axes}, MAX_POINTS), []
    for point, *matrices in islice(product(scalars, *axes.values()), MAX_POINTS**2):
        point = point | dict(zip(axes, matrices, strict=True))
        pairs = [pair for name in axes for pair in zip(sp.Tuple(*symbols[name].shape), point[name].shape, strict=True)]
        if all(point.setdefault(size.name, sp.S(x)) == x for size, x in pairs if size.is_Symbol):
            found.append(point)
        if len(found) > MAX_POINTS:
            raise BadInput(f"the grid may have up to {MAX_POINTS:,} points")
    for name, axis in (axes | grids.axes(scalars)).items():
        if unused := set(axis) - {point[name] for point in found}:
            raise BadInput(f"no size of the grid's other values fits {sentence([name, ' = ', min(unused, key=str)])}")
    return found


def _with_fields_as_symbols(descriptions: Sequence[Description], points: list[grids.Point]) -> list[Any]:
    """A name of the grid that is no symbol names a field, such as noise_std, which a proof then ranges over too."""
    known, (*models, task) = symbols_of(*descriptions), descriptions
    fields = {name: sp.Symbol(name, real=True) for name in points[0] if name not in known}
    for name in fields:
        if getattr(getattr(task, name, None), "free_symbols", None):
            raise BadInput(f"the grid gives {name} a value, but the task already has {name} = {getattr(task, name)}")
        if len({model._fields()[name] for model in models if name in model._fields()}) > 1:
            raise BadInput(f"the grid would set {name} in both models, which differ in it; make one's {name} a symbol")
    if "d" in fields and len({point["d"] for point in points}) == 1 and points[0]["d"] <= _LARGE_DIMENSION:
        fields["d"] = [point.pop("d") for point in points][0]  # a matrix needs a numeric d  # noqa: RUF015
    return grids.placed(fields, descriptions)


def family(
    descriptions: Sequence[Description],
    grid: Grid,
    where: Condition,
    *,
    growing: sp.Symbol | None = None,
    free: Collection[str] = (),
    drawn: Collection[sp.Basic] = (),
) -> Family:
    """Check a grid against the models and the task, and join them.

    The grid's values for the growing symbol are ignored. It needs none for the names in `free`, nor for matrices,
    their sizes and the symbols in `drawn`, which get trial values.
    """
    axes, extra = named({} if grid is None else grid, "grid"), {x.name: x for x in drawn}
    task: Any = descriptions[-1] if descriptions else None
    if growing is not None:
        ignored = {growing.name, "D" if task and shared_sizes(task).get("D") == growing else ""}
        axes = {name: x for name, x in axes.items() if name not in ignored}
    if task and task.d is not None and task.d.is_number and task.d > _LARGE_DIMENSION:
        axes = axes if letters.d.name in symbols_of(*descriptions) else {"d": task.d} | axes
    points = _points(axes, symbols_of(*descriptions) | extra)
    described = _with_fields_as_symbols(descriptions, points) if descriptions else []
    result = Family(symbols_of(*described) | extra, tuple(described), points, growing=growing)
    for name in points[0]:
        if name not in result.symbols:
            raise values.unknown("symbol in the grid:", name, result.symbols)
    if growing in result.dimensions:
        raise BadInput(f"with the matrix symbol {min(result.matrices)}, its size {growing} may not grow")
    lacking = [name for name in result.symbols if name not in (*points[0], *free, str(growing))]
    if missing := sorted(set(lacking) - {*extra, *result.matrices, *map(str, result.dimensions)}):
        raise BadInput(f"the grid needs values for {', '.join(missing)}")
    result = replace(result, drawn=lacking, definite=covariance_symbols(described[-1]) if described else ())
    result = result.with_floats(axes, *(x for point in points for x in point.values()))
    for each in descriptions:
        result = result.with_floats(each, *entries_of(each))
    return result.assuming(where)
