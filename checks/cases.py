"""The points at which a user's claim is tested."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from checks.verdicts import CONFIRMED, Evidence
from theory import symbols
from theory.evaluation import holds
from theory.inputs import formulas
from theory.models import grid as grids
from theory.models import values
from theory.models.attention import check_pair
from theory.models.description import symbols_of
from theory.models.sparse import SparseTask, check_estimator

MAX_POINTS = 2000
_LARGE = sp.Integer(10**12)  # the D at which `where` is read, when D grows


@dataclass(frozen=True)
class Case:
    point: grids.Point
    models: tuple[Any, ...]
    task: Any

    @property
    def model(self) -> Any:
        return self.models[0]

    @property
    def text(self) -> str:
        return grids.point_text(self.point)

    @property
    def plain(self) -> dict[str, float]:
        return {name: grids.plain(x) for name, x in self.point.items()}


@dataclass(frozen=True)
class Family:
    """Models and a task in which every name of the grid is a symbol, and their cases."""

    models: tuple[Any, ...]
    task: Any
    cases: tuple[Case, ...] = ()
    skipped: int = 0

    def expression(self, name: str, given: Any) -> sp.Expr:
        return self.matched(
            name, formulas.formula(name, given) if isinstance(given, str) else values.scalar(name, given)
        )

    def matched(self, name: str, expression: Any) -> Any:
        """In this family's own symbols. A size that the task fixes may be written by its letter."""
        sizes = {x: getattr(self.task, x) for x in ("d", "D", "s", "n") if hasattr(self.task, x)}
        known = sizes | symbols_of(self.task, *self.models)
        for symbol in sorted(expression.free_symbols, key=str):
            if symbol.name not in known:
                raise values.unknown(f"symbol in {name}:", symbol.name, known)
        return expression.xreplace({x: known[x.name] for x in expression.free_symbols})

    def summarised(self, decisive: Evidence) -> Evidence:
        """One point's evidence, speaking for the grid if all points agree."""
        if decisive.verdict != CONFIRMED:
            return decisive
        left_out = f" ({self.skipped} more fail the condition)" if self.skipped else ""
        return replace(
            decisive,
            summary=f"holds at all {len(self.cases)} point(s){left_out}. At the first, {decisive.summary}",
        )


def _condition(family: Family, where: Any) -> Boolean:
    where = sp.true if where is None else formulas.condition("where", where) if isinstance(where, str) else where
    if isinstance(where, sp.Expr) or not isinstance(where, Boolean | bool):
        raise ValueError(f"where must be a condition such as 'v^2 > 2', got {values.shown(where)}")
    try:
        return sp.S(family.matched("where", sp.S(where)))
    except TypeError:
        raise ValueError("where compares values that are not real numbers") from None


def family(models: Sequence[Any], task: Any, grid: Mapping[Any, Any] | None, where: Any, *, growing: bool) -> Family:
    """With `growing`, D stays a symbol, whatever the task or the grid says."""
    for model in models:
        (check_estimator if isinstance(task, SparseTask) else check_pair)(model, task)
    points = grids.points(grid, MAX_POINTS)
    if growing:
        task = task if task.D.is_Symbol else replace(task, D=symbols.D)
        rest = dict.fromkeys(tuple(x for x in point.items() if x[0] not in ("D", task.D.name)) for point in points)
        points = list(map(dict, rest))
    known = symbols_of(task, *models)
    fields = {name: sp.Symbol(name, real=True) for name in points[0] if name not in known}
    if "d" in fields and len({point["d"] for point in points}) == 1:  # a matrix needs a numeric d
        fields["d"] = points[0]["d"]
    *models, task = grids.placed(fields, [*models, task])
    if missing := sorted(set(known) - set(points[0]) - ({task.D.name} if growing else set())):
        raise ValueError(f"the grid needs values for {', '.join(missing)}")
    result = Family(tuple(models), task)
    condition, cases = _condition(result, where), []
    for point in points:
        if holds(condition, {x: point.get(x.name, _LARGE) for x in condition.free_symbols}):
            *placed, placed_task = grids.placed(point, [*models, task])
            cases.append(Case(point, tuple(placed), placed_task))
    if not cases:
        raise ValueError(f"no point of the grid satisfies {where}, so nothing could be tested")
    return replace(result, cases=tuple(cases), skipped=len(points) - len(cases))
