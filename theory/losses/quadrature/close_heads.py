"""This module computes the loss of heads that nearly coincide, whose large values cancel away the quadrature's digits.

A head's output is a smooth function of its a. Polynomial interpolation therefore turns a cluster of heads into
a few that lie further apart and have moderate values. The cancelling is then done in exact arithmetic.
"""

import math
from dataclasses import replace

import sympy as sp

from theory.losses.quadrature import integral as quadrature
from theory.models import Attention
from theory.models.isotropy import Isotropic

Heads = list[tuple[sp.Expr, sp.Expr]]  # pairs (a, w)
_NODES = range(-2, 3)
_SCORE_STEP = 0.02  # by how much a typical score differs between neighbouring nodes
_CLOSE = 0.3  # the share of that step within which heads have to lie, for spreading to shrink their values
_LARGE = 2e3  # |w| from which the rounding, about 1e-15·(Σ|w|)², matters


def _spread(cluster: Heads, step: sp.Rational) -> Heads:
    """Return heads at even steps with the same first moments Σ w·aᵏ, by Lagrange's formula."""
    centre = sp.Rational(float(cluster[0][0] + cluster[-1][0]) / 2)
    nodes = [centre + k * step for k in _NODES]
    shares = sp.Matrix([sp.finite_diff_weights(0, nodes, a)[0][-1] for a, _ in cluster])
    return list(zip(nodes, shares.T @ sp.Matrix([w for _, w in cluster]), strict=True))


def loss(model: Attention, problem: Isotropic) -> tuple[float, float] | None:
    """Return the loss and a bound on its error, or None if spreading would not help. `model` has the exact heads."""
    heads = sorted(((head.A, head.v) for head in model.heads), key=lambda head: head[0])
    cluster, others = sp.sift(heads, lambda head: bool(abs(head[1]) > _LARGE), binary=True)
    r = problem.query_scale * (math.sqrt(problem.d) + 1)
    score = 3 * problem.s * r + (r * r if problem.attend_to_self and not problem.m else 0)
    step = sp.Rational(_SCORE_STEP / max(score, _SCORE_STEP))
    if not cluster or not 0 < (cluster[-1][0] - cluster[0][0]) / step < _CLOSE:
        return None

    def integrate(spacing: sp.Rational) -> tuple[float, float]:
        heads = others + _spread(cluster, spacing)
        a, w = (tuple(float(x.evalf(17, maxn=1000)) for x in part) for part in zip(*heads, strict=True))
        quadrature.check_size(spread := replace(problem, a=a, w=w))
        return quadrature.loss(spread)

    # Twice the step errs at least four times more, so the difference bounds the interpolation's error.
    (value, error), (other, other_error) = integrate(step), integrate(2 * step)
    return value, error + other_error + abs(value - other)
