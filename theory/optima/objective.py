"""The objective is the loss at the task's D, or for large D the limit and then the coefficient of 1/D.

It is all that the optimiser knows of a model. Each trace and determinant in it is an `Invariant`.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.algebra.normal import shortened
from theory.algebra.reading import marked, read_scalar, written
from theory.losses.estimators.ridge import ridge_limit
from theory.losses.exact import closed_form
from theory.losses.expansion import expand
from theory.losses.expansion_result import Expansion
from theory.losses.setting import covariance_symbols
from theory.models import AnyTask, Predictor, Ridge, Unsupported, values
from theory.models.description import bind, entries_of, holds_own_code
from theory.models.moments import example_count, noise_in_loss, plain_components

Point = dict[sp.Symbol, sp.Expr]
FLAT = "a whole set of points does as well as this one"


@dataclass(frozen=True)
class Goal:
    """This is a formula to make small where its conditions hold.

    Only a coefficient above a biased limit can be negative.
    """

    expr: sp.Expr
    conditions: Boolean = sp.true
    entries: tuple[sp.Expr, ...] = ()  # of the model; an optimum at which they are infinite is not attained

    def at(self, point: Point) -> "Goal":
        return Goal(*sp.Tuple(self.expr, self.conditions, self.entries).xreplace(point))


def scalar_entries(model: Predictor) -> tuple[sp.Expr, ...]:
    """Return the parameters of a model, and entries of its explicit matrices, that hold symbols."""
    found = (y for x in entries_of(model) for y in (x if isinstance(x, sp.MatrixBase) else [x]))
    return tuple(x for x in found if x.free_symbols and not x.has(sp.MatrixExpr))


@dataclass(frozen=True)
class Objective:
    model: Predictor
    task: AnyTask
    formula: sp.Expr | None = None  # None: it is for large D, or only quadrature gives it
    note: str = ""
    by_quadrature: bool = False

    def read(self, expression: sp.Basic) -> sp.Basic:
        return read_scalar(marked(expression, covariance_symbols(self.task)))

    @cached_property
    def expansion(self) -> Expansion:
        return expand(self.model, self.task)

    @cached_property
    def goals(self) -> list[Goal]:
        """The goals come in order: a later one counts only among the points that make the earlier least."""
        if self.by_quadrature:
            raise Unsupported("the loss of softmax heads at their own D has no formula; use exact=False")
        entries = scalar_entries(self.model)
        if self.formula is not None:
            return [Goal(self.formula, entries=entries)]
        loss = self.expansion
        bias = self.read(shortened(loss.limit - noise_in_loss(self.task), covariance_symbols(self.task)))
        goals = [Goal(sp.S.Zero if bias.is_Add and sp.expand(bias) == 0 else bias, entries=entries)]
        return goals if loss._missing else [*goals, Goal(self.read(loss._first_order()), loss.conditions, entries)]

    def derivative(self, *variables: sp.Symbol) -> sp.Expr:
        """Differentiate the last goal."""
        if self.formula is None:
            return self.read(self.expansion._first_order(*variables))
        return self.formula.diff(*variables)

    def at(self, point: Point) -> "Objective":
        """Return the objective in the other variables.

        An expansion is derived anew, as its terms may only now exist.
        """
        model = bind(self.model, {x.name: written(value) for x, value in point.items()})
        return replace(self, model=model, formula=None if self.formula is None else self.formula.xreplace(point))


def is_exact_by_default(model: Predictor, task: AnyTask) -> bool:
    """The task's own D counts where it has a value, or where the loss has no expansion. Ridge has only its limit."""
    if isinstance(model, Ridge):
        return False
    if any(example_count(part).is_number for _, part in plain_components(task)):
        return True
    try:
        expand(model, task, order=0)
    except Unsupported:
        return True
    return False


def is_exact(model: Predictor, task: AnyTask, exact: bool | None) -> bool:
    if holds_own_code(model) or holds_own_code(task):
        raise Unsupported("optimize needs a formula for the loss, and your own code has none; use tune")
    return is_exact_by_default(model, task) if exact is None else values.flag("exact", exact)


def objective_of(model: Predictor, task: AnyTask, exact: bool) -> Objective:
    large = Objective(model, task)
    try:
        if isinstance(model, Ridge) and not exact:
            if not model.penalty.is_nonnegative and not model.penalty.is_Symbol:
                raise Unsupported("Ridge's penalty has to be a plain symbol, or never negative")
            note = "the loss is the Marchenko–Pastur limit; simulate gives the risk at this n"
            return Objective(model, task, ridge_limit(model, task), note)
        if not exact and large.goals:  # which derives them
            return large
        formula = closed_form(model, task)
    except Unsupported as error:
        where = "at this D" if exact else "for large D"
        raise Unsupported(f"optimize has no formula to minimise {where}, but tune needs none: {error}") from None
    if formula == sp.oo:
        raise Unsupported("the loss is infinite whatever the parameters are; tune can go by the median")
    return replace(large, by_quadrature=True) if formula is None else replace(large, formula=large.read(formula))
