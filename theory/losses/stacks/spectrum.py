"""The loss of scalar layers as a sum of squares, by Gauss rules over the eigenvalues s of S.

The fit is p(S)·h, and leaves the share r(s) = 1 − s·p(s) of θ. The loss is ∫r²dμ + ∫p²dν, for positive measures with
known moments. The rules are exact, as r and p are polynomials, and unlike the loss's own terms theirs do not cancel.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import mpmath as mp
import sympy as sp
from mpmath.matrices.eigen_symmetric import tridiag_eigen

from theory.losses.estimators.wishart import trace_moments
from theory.losses.stacks import loss
from theory.models import AnyTask, LinearStack
from theory.models.moments import example_count, plain_components
from theory.models.values import Array

Rule = list[tuple[mp.mpf, mp.mpf]]  # nodes and weights
Number: TypeAlias = "mp.mpf | Array"


def shares(layers: Sequence[Sequence[Number]], s: Number) -> tuple[Number, Number]:
    """r(s) and p(s), for each layer's A and B."""
    fit = 0 * s
    left = gain = 1 + fit  # the layers so far have turned the eigenvalue s into gain·s
    for A, B in layers:
        step = A * gain
        left, fit, gain = left * (1 - step * s), fit + step * left, gain * (1 - B * step * s) ** 2
    return left, fit


def _gauss_rule(moments: Sequence[mp.mpf], digits: int) -> Rule:
    """With n nodes, from the first 2n moments of a measure, by the algorithms of Chebyshev and of Golub and Welsch."""
    if not moments[0]:
        return []
    before, now = [0] * len(moments), list(moments)
    centres, spreads = [now[1] / now[0]], [0]
    for k in range(1, len(moments) // 2):
        after = [up - centres[-1] * x - spreads[-1] * y for up, x, y in zip(now[1:], now, before, strict=False)]
        centres.append(after[k + 1] / after[k] - now[k] / now[k - 1])
        spreads.append(after[k] / now[k - 1])
        before, now = now, after
    with mp.workdps(digits):
        nodes, first_row = mp.matrix(centres), mp.eye(len(centres))[0, :]
        tridiag_eigen(mp.mp, nodes, mp.matrix([*map(mp.sqrt, spreads[1:]), 0]), first_row)
        return [(node, moments[0] * x**2) for node, x in zip(nodes, first_row, strict=True)]


def rules(model: LinearStack, task: AnyTask, digits: int) -> tuple[Rule, Rule] | None:
    """Those of μ and ν, or None unless the layers are scalars and the task is isotropic. It has to be numeric."""
    parts = [(weight, loss.operators_of(model, x), example_count(x)) for weight, x in plain_components(task)]
    if not all(loss.is_isotropic(x) for _, x, _ in parts):
        return None
    count = 2 * (loss.checked_degree(parts[0][1]) + 1)
    strengths: dict[tuple[sp.Expr, sp.Expr, sp.Expr], sp.Matrix] = {}
    for weight, x, D in parts:
        key = x.d, D, x.examples
        strengths[key] = strengths.get(key, sp.zeros(2, 1)) + weight * x.query * sp.Matrix([x.prior, x.noise / D])
    lost = count * math.ceil(2 + math.log10(max(d + D for d, D, _ in strengths)))  # digits, in Chebyshev's algorithm
    with mp.workdps(digits + lost):
        bias, spread = mp.zeros(count, 1), mp.zeros(count, 1)
        for (d, D, variance), strength in strengths.items():
            unit, signal, noise = (mp.mpf(x.evalf(mp.mp.dps)) for x in (variance / D, *strength))
            moments = mp.matrix([int(x) * unit**k for k, x in enumerate(trace_moments(D, d, count))])
            bias, spread = bias + signal * moments[:count, 0], spread + noise * moments[1:, 0]
        return _gauss_rule(list(bias), digits), _gauss_rule(list(spread), digits)
