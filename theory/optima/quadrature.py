"""This module gives the exact loss of isotropic softmax heads as surfaces for the search.

One quadrature for the heads' scores gives the loss at all their values, in which it is a parabola. A variable on which
only the values depend, and linearly, is therefore solved for. That takes the narrow valleys out of the search.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from theory.losses.exact import merged_problems, quadrature_pair
from theory.losses.quadrature import integral as quadrature
from theory.losses.typed_heads import as_heads
from theory.models import AnyTask, Attention, Head, Unsupported
from theory.models.description import bind, require_numbers
from theory.models.isotropy import ISOTROPIC, Isotropic, as_floats
from theory.models.moments import plain_components
from theory.models.values import Array
from theory.optima import search
from theory.optima.arguments import Bounds
from theory.optima.objective import scalar_entries
from theory.optima.ordered import Solution, rounded
from theory.optima.units import feature_units
from theory.plumbing.digits import significant

DIGITS = 6  # what differences of a quadrature support
_CANCELLING = 100  # from which the usual rule is not enough
_NOISY = 1e5  # cancelling at which rounding may be all that halts a search
_SHARPEST = 25  # |a|·s·‖x_q‖: one example then takes all the weight, and the quadrature is slow
_LARGEST_VALUES = 1e3  # times √d; past it opposite heads cancel beyond the quadrature's digits
_SINGULAR = 1e-13  # a curvature below this share of the largest counts as none


class Rule(NamedTuple):
    depth: float
    nodes: int
    caution: float = 0.0  # this share of each head's own term is added, so that errors never look like a low loss
    divisor: int = 2000  # of a variable, for the step of its differences
    places: int = 5

    def finer(self) -> "Rule":
        return Rule(self.depth + 3, self.nodes + 8, divisor=2 * self.divisor, places=0)


_ROUGH = Rule(11.0, 12, 2e-5, 100, 2)
# The later ones run only where heads cancel. The long steps of the last see a valley that rounding hides from others.
USUAL, _DEEP, _WIDE = Rule(23.0, 40), Rule(30.0, 40), Rule(30.0, 40, divisor=100, places=3)


class Place(NamedTuple):
    loss: float  # less the label noise. Infinite where the quadrature cannot go
    x: list[float]  # all the variables
    cancelling: float = 1.0  # the size of the heads' terms over that of their sum
    flat: bool = False  # whether other values of the solved variables do as well


def _linear_variables(model: Attention, bounds: Bounds) -> list[sp.Symbol]:
    """Return the unbounded variables that only the values hold, linearly.

    Never all: a search needs something to vary.
    """
    chosen: list[sp.Symbol] = []
    for x, ends in bounds.items():
        is_free = ends == (-sp.oo, sp.oo) and not any(head.A.has(x) for head in model.heads)
        is_polynomial = is_free and all(head.v.is_polynomial(x) for head in model.heads)
        if is_polynomial and not any(head.v.diff(x).has(x, *chosen) for head in model.heads):
            chosen.append(x)
    return chosen if len(chosen) < len(bounds) else []


def problems_of(model: Attention, task: AnyTask, variables: Sequence[sp.Symbol]) -> list[tuple[Attention, Isotropic]]:
    require_numbers("optimize of softmax heads at their own D", task)
    weighted = []
    for weight, part in plain_components(task):
        try:
            heads, plain_task = quadrature_pair(model, part)
        except Unsupported:
            raise Unsupported(
                f"at the task's own D, optimize needs {ISOTROPIC}, and a query whose covariance is a multiple of the "
                "examples'; use exact=False, or tune"
            ) from None
        require_numbers(
            "optimize of softmax heads at their own D",
            bind(heads, {x.name: sp.pi / (k + 1) for k, x in enumerate(variables)}),
        )
        base = replace(as_floats(replace(heads, heads=[Head(0, 1)]), plain_task), includes_noise=False)
        quadrature.check_size(base)
        weighted.append((float(weight), heads, base))
    return merged_problems(weighted)


def form_of(base: Isotropic, a: tuple[float, ...], rule: Rule) -> tuple[Array, Array]:
    """Return the loss as a quadratic form in (w, G − 1), and the matrix that takes (w, 1) to that vector."""
    if max(map(abs, a)) * max(base.s, 0.1) * (base.query_scale or 1) * (math.sqrt(base.d) + 1) > _SHARPEST:
        raise OverflowError
    form = quadrature.rough_form(replace(base, a=a), rule.depth, rule.nodes)
    form[range(len(a)), range(len(a))] *= 1 + rule.caution
    return form, np.vstack([np.eye(len(a), len(a) + 1), [*(base.m + base.s**2 * x for x in a), -1]])


class Landscape:
    """This is the loss as a function of the variables. `searched` are the places of those that are not solved for."""

    def __init__(self, model: Attention, task: AnyTask, bounds: Bounds) -> None:
        variables = list(bounds)
        problems, linear = problems_of(model, task, variables), _linear_variables(model, bounds)
        self.solved = [variables.index(x) for x in linear]
        self.searched = [k for k in range(len(variables)) if k not in self.solved]
        self._largest = _LARGEST_VALUES * (math.sqrt(min(base.d for _, base in problems)) + 1)

        def function(entries: list) -> Callable[..., list]:
            return sp.lambdify(variables, entries, "math", dummify=True)

        self.entries = function(list(scalar_entries(model)))
        self._values = function([head.v for head in model.heads] + [1])
        self._slopes = function([[head.v.diff(x) for x in linear] for head in model.heads] + [[0] * len(linear)])
        self._parts = [
            (function([x.A for x in heads.heads]), cache(partial(form_of, base))) for heads, base in problems
        ]

    def _forms(self, x: Sequence[float], rule: Rule) -> list[tuple[Array, Array]]:
        return [form(tuple(map(float, scores(*x))), rule) for scores, form in self._parts]

    def at(self, x: Sequence[float], rule: Rule) -> Place:
        x = list(map(float, x))
        try:
            w = np.array(list(map(float, self._values(*x))))
            if not np.abs(w[:-1]).sum() <= self._largest:
                return Place(math.inf, x)
            pairs = [(form, change @ w) for form, change in self._forms(x, rule)]
        except (ArithmeticError, ValueError, TypeError):  # a pole, a complex number, or too sharp a head
            return Place(math.inf, x)
        loss, size = sum(z @ form @ z for form, z in pairs), sum(abs(z) @ abs(form) @ abs(z) for form, z in pairs)
        return Place(float(loss), x, size / abs(loss) if loss else 1.0)

    @np.errstate(over="raise", invalid="raise")
    def best_at(self, searched: Sequence[float], rule: Rule) -> Place:
        """Return the place at which the solved variables are at their best."""
        x = np.zeros(len(self.searched) + len(self.solved))
        x[self.searched] = searched
        if not self.solved:
            return self.at(x.tolist(), rule)
        try:
            w = np.column_stack([np.array(f(*x.tolist()), float) for f in (self._slopes, self._values)])
            parabola = np.sum(
                [(change @ w).T @ form @ (change @ w) for form, change in self._forms(x.tolist(), rule)], 0
            )
        except (ArithmeticError, ValueError, TypeError):
            return Place(math.inf, x.tolist())
        curvature, slope = parabola[:-1, :-1], parabola[:-1, -1]
        scale = np.sqrt(np.abs(curvature.diagonal())) + 1e-150
        step, _, rank, _ = np.linalg.lstsq(curvature / scale / scale[:, None], -slope / scale, rcond=_SINGULAR)
        x[self.solved] = step / scale
        return self.at(x.tolist(), rule)._replace(flat=rank < len(self.solved))


def _rounded(values: np.ndarray, errors: np.ndarray) -> sp.Matrix:
    """Return the digits of each entry that hold."""

    def entry(value: float, error: float) -> sp.Expr:
        count = significant(value, error, DIGITS - 2)
        return sp.Float(value, count) if count else sp.S.Zero if math.isfinite(error) else sp.nan

    return sp.Matrix(np.vectorize(entry, [object])(values, errors))


def _surface(place: Callable[[Sequence[float], Rule], Place], rule: Rule, box: Array, small: float) -> search.Surface:
    def values(points: search.Points) -> Array:
        return np.array([place(x, rule).loss for x in points.tolist()])

    return search.Surface(values, search.differences(values, small, rule.divisor), box, small, rule.places, 25, 1e-7)


@np.errstate(all="ignore")
def minimise(
    model: Any, task: AnyTask, bounds: Bounds, settle: Callable[[Solution | None], Solution]
) -> tuple[Solution, list[sp.Matrix], list[float], str]:
    """Return the solution, the gradient and the Hessian at its first point, the variables' errors, and a note."""
    land, variables, units = Landscape(as_heads(model, task.d), task, bounds), list(bounds), feature_units(task)
    box = np.array(list(bounds.values()), float)[land.searched].T
    surface = partial(_surface, land.best_at, box=box, small=min(units) / 20)

    def rules(x: np.ndarray) -> list[Rule]:
        return [_DEEP, _WIDE] if land.best_at(x.tolist(), _ROUGH).cancelling >= _CANCELLING else [USUAL]

    def entries(points: search.Points) -> Array:
        try:
            return np.array([land.entries(*land.best_at(x, _ROUGH).x) for x in points.tolist()], float)
        except (ArithmeticError, ValueError, TypeError):
            return points * np.nan

    spread, size = math.log10(task.d) / 2, len(land.searched)
    points = search.scattered(box.T, 24 * size, (-1 - spread, 0.7 + spread), units)
    best, rule = search.valleys(surface(_ROUGH), points, 2 ** min(size, 3)), _ROUGH
    if not best:
        settle(None)
    while rule.depth < (needed := rules(best[0].x)[0]).depth:  # heads may start to cancel only near the floor
        rule, best = needed, search.floors(surface(_ROUGH), best, 0.03, lambda x: [*map(surface, rules(x))], entries)
    places = [land.best_at(end.x.tolist(), rule) for end in best]
    attained, flat = bool(best[0].converged and places[0].cancelling < _NOISY), bool(best[0].flat or places[0].flat)
    solution = settle(Solution([rounded(x.x, variables, bounds, DIGITS + 2) for x in places], False, attained, flat))

    # A finer rule with half the step shows the errors. A third of what it changes is still left in its own result.
    x = np.array([list(solution.points[0].values())], float)

    def errors_by(rule: Rule) -> Array:
        (moved,) = search.descend(replace(surface(rule.finer()), steps=1), x[:, land.searched], 0.0)
        return 4 / 3 * abs(land.best_at(moved.x.tolist(), rule.finer()).x - x[0]) if moved.converged else abs(x[0])

    errors, rule = min(((errors_by(y), y) for y in rules(best[0].x)), key=lambda pair: pair[0].max())
    errors *= attained and not flat  # any other point is only an example, and has no error
    rough, fine = (_surface(land.at, y, box, min(units) / 20).derivatives(x) for y in (rule, rule.finer()))
    doubt = "the heads cancel here, and a minimum too shallow for the quadrature would pass unseen"
    derivatives = [_rounded(a[0], abs(a - b)[0]) for a, b in zip(fine, rough, strict=True)]
    return solution, derivatives, errors.tolist(), doubt if rule != USUAL and not attained else ""
