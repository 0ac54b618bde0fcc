"""Minimise the exact loss of isotropic softmax heads."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import sympy as sp

from theory import quadrature
from theory.exact import merged_problems, quadrature_pair
from theory.models import AnyTask, Attention, Head, Unsupported
from theory.models.description import bind, require_numbers
from theory.models.isotropy import ISOTROPIC, Isotropic, as_floats
from theory.models.moments import plain_components
from theory.optima import numeric, search
from theory.optima.closed import Point
from theory.optima.ordered import Solution, rounded
from theory.optima.reporting import Derivatives
from theory.plumbing.digits import significant

DIGITS = 6  # what differences of a quadrature support
_SHARPEST = 25  # |a|·s·‖x_q‖: one example then takes all the weight, and the quadrature is slow
_LARGEST_VALUES = 1e3  # times √d; past it opposite heads cancel beyond the quadrature's digits
_STEP = 5e-4

Loss = Callable[..., float]  # of a point, and optionally of the depth and the nodes of the quadrature


def loss_function(model: Attention, task: AnyTask, variables: Sequence[sp.Symbol]) -> Loss:
    """f(x, depth, nodes): the loss less the label noise."""
    require_numbers("optimize(exact=True)", task)
    weighted = []
    for weight, part in plain_components(task):
        try:
            heads, plain_task = quadrature_pair(model, part)
        except Unsupported:
            raise Unsupported(
                f"optimize(exact=True) needs {ISOTROPIC}, and a query whose covariance is a multiple of the "
                "examples'; use exact=False, or tune"
            ) from None
        require_numbers("optimize(exact=True)", bind(heads, {x.name: sp.pi / (k + 1) for k, x in enumerate(variables)}))
        base = replace(as_floats(replace(heads, heads=[Head(0, 1)]), plain_task), includes_noise=False)
        quadrature.check_size(base)
        weighted.append((float(weight), heads, base))
    parts = [_loss_of_one(heads.heads, base, variables) for heads, base in merged_problems(weighted)]
    return lambda x, depth=23.0, nodes=40: sum(f(tuple(map(float, x)), depth, nodes) for f in parts)


def _loss_of_one(heads: Sequence[Head], base: Isotropic, variables: Sequence[sp.Symbol]) -> Loss:
    entries = sp.lambdify(variables, [[head.A for head in heads], [head.v for head in heads]], "math", dummify=True)

    @cache
    def f(x: tuple[float, ...], depth: float, nodes: int) -> float:
        try:
            a, w = (tuple(map(float, part)) for part in entries(*x))
        except (ArithmeticError, ValueError, TypeError):
            return math.inf
        reach = math.sqrt(base.d) + 1
        if (
            max(map(abs, a)) * max(base.s, 0.1) * (base.query_scale or 1) * reach > _SHARPEST
            or sum(map(abs, w)) > _LARGEST_VALUES * reach
        ):
            return math.inf
        return quadrature.rough_loss(replace(base, a=a, w=w), depth, nodes)

    return f


def minimise(
    f: Loss, entries: Sequence[sp.Expr], bounds: numeric.Bounds, hints: list[Point], d: int
) -> Solution | None:
    """`hints` are the optima for large D, which lie in a valley too narrow to hit by chance."""
    variables = list(bounds)
    ends = numeric.box(variables, bounds)
    points = search.scattered(ends, 24 * len(variables), (-1.0 - math.log10(d) / 2, 0.7 + math.log10(d) / 2))
    points = np.array(
        [*points, *search.corners(ends, points), *([float(hint[x]) for x in variables] for hint in hints)]
    )
    found = search.multistart(lambda x: f(x, 11.0, 12), ends, points, 2 ** min(len(variables), 3), 1e-2)
    close = [x for x in found if x.value <= 1.03 * found[0].value]
    model = sp.lambdify([variables], list(entries), "mpmath", dummify=True)
    polished = sorted(
        search.check_saturation(search.polish(f, x.x, ends, _STEP, 1e-5, 1e-7), f, model, ends, 1e-12) for x in close
    )
    if not polished:
        return None
    best = search.distinct([x for x in polished if x.value <= polished[0].value * (1 + 1e-9)], 1e-3)
    return Solution([rounded(x, variables, bounds, DIGITS + 2) for x in best], False, best[0].converged, best[0].flat)


def _rounded(values: np.ndarray, errors: np.ndarray) -> sp.Matrix:
    def entry(i: int, j: int) -> sp.Expr:
        count = significant(values[i, j], errors[i, j], DIGITS - 2)
        return sp.Float(values[i, j], count) if count else sp.S.Zero

    return sp.Matrix(*values.shape, entry)


def derivatives(f: Loss, point: Point, bounds: numeric.Bounds) -> tuple[Derivatives, list[float]]:
    """The gradient and the Hessian, and each variable's error. A finer rule with another step shows the errors."""
    x = [float(value) for value in point.values()]
    parts = (*search.derivatives(f, x, _STEP), *search.derivatives(lambda x: f(x, 26.0, 48), x, _STEP / 2))
    rough_gradient, rough_hessian, gradient, hessian = (np.array(part.tolist(), float) for part in parts)
    errors = np.zeros(len(x))
    if not all(np.isfinite(part).all() for part in (rough_gradient, rough_hessian, gradient, hessian)):
        return (None, None), errors.tolist()
    if free := [i for i, (symbol, value) in enumerate(point.items()) if value not in bounds[symbol]]:
        inverse = np.linalg.pinv(hessian[np.ix_(free, free)])
        steps = inverse @ gradient[free, 0], inverse @ (gradient - rough_gradient)[free, 0] / 3
        errors[free] = abs(steps[0]) + abs(
            steps[1]
        )  # a quarter of the rough difference's error is left in the fine one
    return (
        _rounded(gradient, abs(gradient - rough_gradient)),
        _rounded(hessian, abs(hessian - rough_hessian)),
    ), errors.tolist()
