"""The objective is the loss at the task's D, or for large D the limit and then the coefficient of 1/D.

It is all that the optimiser knows of a model. Each trace and determinant in it is an `Invariant`.
"""

import math
from collections.abc import Collection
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
from theory.models.description import bind, entries_of, holds_abstract, holds_own_code
from theory.models.moments import example_count, noise_in_loss, plain_components, trace, with_gaussian_prior
from theory.models.task import feature_covariance

Point = dict[sp.Symbol, sp.Expr]
FLAT = "a whole set of points does as well as this one"
_USUAL = 30  # the search itself covers the sizes within this factor of a unit


@dataclass(frozen=True)
class Goal:
    """This is a formula to make small where its conditions hold.

    Only a coefficient above a biased limit can be negative.
    """

    expr: sp.Expr
    conditions: Boolean = sp.true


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

    def entries(self, variables: Collection[sp.Symbol]) -> list[sp.Expr]:
        """List the model's parameters, and the entries of its explicit matrices, that hold just some variables."""
        found = (y for x in entries_of(self.model) for y in (x if isinstance(x, sp.MatrixBase) else [x]))
        return [x for x in found if set() < x.free_symbols <= set(variables) and not x.has(sp.MatrixExpr)]

    @cached_property
    def units(self) -> list[float]:
        """Good values may lie near 1, near a feature's variance or a number in the model, or near a reciprocal."""
        tasks = [with_gaussian_prior(x) for _, x in plain_components(self.task) if not holds_abstract(x)]
        variances = (trace(feature_covariance(x), x.d) / x.d for x in tasks)
        numbers = sp.Tuple(*(x for x in entries_of(self.model) if x.free_symbols)).atoms(sp.Rational)
        unusual = (abs(x) for x in numbers if x and not 1 / _USUAL < abs(x) < _USUAL)
        powers = {round(math.log10(x)) for x in (sp.S.One, *unusual, *variances) if x.is_number}
        return sorted({10.0 ** (sign * power) for power in powers for sign in (1, -1)})

    @cached_property
    def goals(self) -> list[Goal]:
        """The goals come in order: a later one counts only among the points that make the earlier least."""
        if self.by_quadrature:
            raise Unsupported("the loss of softmax heads at their own D has no formula; use exact=False")
        if self.formula is not None:
            return [Goal(self.formula)]
        loss = self.expansion
        bias = self.read(shortened(loss.limit - noise_in_loss(self.task), covariance_symbols(self.task)))
        goals = [Goal(sp.S.Zero if bias.is_Add and sp.expand(bias) == 0 else bias)]
        return goals if loss._missing else [*goals, Goal(self.read(loss._first_order()), loss.conditions)]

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
