"""Minimise the exact loss of isotropic softmax heads."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from theory import quadrature
from theory.models import Attention, Task, Unsupported
from theory.models.description import bind, require_numbers
from theory.models.isotropy import ISOTROPIC, isotropic_problem, whiten
from theory.optima import numeric, search
from theory.optima.closed import Point
from theory.optima.ordered import Solution, rounded

DIGITS = 6  # what differences of a quadrature support
_SHARPEST = 25  # |a|·s·‖x_q‖: one example then takes all the weight, and the quadrature is slow
_LARGEST_VALUES = 1e3  # times √d; past it opposite heads cancel beyond the quadrature's digits
_STEP = 5e-4


def loss_function(model: Attention, task: Task, variables: Sequence[sp.Symbol]) -> Any:
    """f(x, depth, nodes): the loss less the label noise."""
    require_numbers("optimize(exact=True)", task)
    pair = whiten(model, task)
    if pair is None:
        raise Unsupported(f"optimize(exact=True) needs {ISOTROPIC}; use exact=False")
    heads = pair[0].heads
    require_numbers("optimize(exact=True)", bind(pair[0], {x.name: sp.pi / (k + 1) for k, x in enumerate(variables)}))
    entries = sp.lambdify(variables, [[head.A for head in heads], [head.v for head in heads]], "math", dummify=True)
    base = isotropic_problem(replace(pair[0], heads=replace(heads[0], A=0, v=1)), pair[1])
    assert base is not None
    quadrature.check_size(base)

    @cache
    def f(x: tuple[float, ...], depth: float, nodes: int) -> float:
        try:
            a, w = (tuple(map(float, part)) for part in entries(*x))
        except (ArithmeticError, ValueError, TypeError):
            return math.inf
        reach = math.sqrt(base.d) + 1
        if max(map(abs, a)) * max(base.s, 0.1) * reach > _SHARPEST or sum(map(abs, w)) > _LARGEST_VALUES * reach:
            return math.inf
        return quadrature.rough_loss(replace(base, a=a, w=w), depth, nodes) - base.noise

    return lambda x, depth=23.0, nodes=40: f(tuple(map(float, x)), depth, nodes)


def minimise(f: Any, bounds: numeric.Bounds, hints: list[Point], d: int) -> Solution | None:
    """`hints` are the optima for large D, which lie in a valley too narrow to hit by chance."""
    variables = list(bounds)
    ends = numeric.box(variables, bounds)
    points = search.scattered(ends, 24 * len(variables), (-1.0 - math.log10(d) / 2, 0.7 + math.log10(d) / 2))
    points = np.array([*points, *([float(hint[x]) for x in variables] for hint in hints)])
    found = search.multistart(lambda x: f(x, 11.0, 12), ends, points, 2 ** min(len(variables), 3), 1e-2)
    close = [x for x in found if x.value <= 1.03 * found[0].value]
    polished = sorted(search.polish(f, x.x, ends, _STEP, 1e-5, 1e-7) for x in close)
    if not polished:
        return None
    best = search.distinct([x for x in polished if x.value <= polished[0].value * (1 + 1e-9)], 1e-3)
    return Solution([rounded(x, variables, bounds, DIGITS + 2) for x in best], False, best[0].converged, best[0].flat)


def derivatives(f: Any, point: Point) -> tuple[sp.Matrix, sp.Matrix]:
    parts = search.derivatives(f, [float(value) for value in point.values()], _STEP)
    gradient, hessian = (sp.Matrix(part.tolist()).evalf(DIGITS - 2) for part in parts)
    return gradient, hessian
