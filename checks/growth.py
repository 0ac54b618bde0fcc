"""Extrapolate the exact loss, where parameters change with the growing symbol and no formula is known."""

import math
from collections.abc import Sequence
from itertools import pairwise

import mpmath
import sympy as sp

from checks.algebra.limits import limits_at
from checks.algebra.signs import NotReal, Undecided, value_at
from checks.budget import RESOLUTION
from checks.cases import Case
from checks.routes import exact_loss
from checks.verdicts import CONFIRMED, INCONCLUSIVE, Evidence, Route, decided
from theory.losses.quadrature import integral as quadrature
from theory.models import Attention, Task, Unsupported
from theory.models.description import bind
from theory.models.errors import BadInput
from theory.models.isotropy import ISOTROPIC, whiten
from theory.models.task import example_law

_SIZES = 5
_SLOWEST = 0.8  # the largest ratio of one step to the one before that can be extrapolated
_SLOPE = 0.02  # how closely each parameter must already follow its final power of the size


def _sizes(task: Task, n: sp.Symbol) -> list[int]:
    """The largest values of n, each twice the last, at which d and D are whole and within reach."""

    def fits(size: int) -> bool:
        d, D = (x.xreplace({n: sp.Integer(size)}) for x in (task.d, task.D))
        return bool(d.is_Integer and D.is_Integer and d <= quadrature.MAX_DIMENSION and 1 <= D <= 10**9)

    unit = sp.ilcm(1, 1, *(x.q for size in (task.d, task.D) for x in size.atoms(sp.Rational) - _exponents(size)))
    for growth in (2, 4):
        sizes = [size for k in range(30) if (size := int(unit) * growth**k) < 2**40 and fits(size)][-_SIZES:]
        if len(sizes) == _SIZES and sizes[-1] == sizes[0] * growth ** (_SIZES - 1):
            return sizes
    raise Unsupported(f"too few values of {n} give a whole d and D within the limits of the exact loss")


def _exponents(expression: sp.Expr) -> set[sp.Expr]:
    return {x.exp for x in expression.atoms(sp.Pow)}


def _check_regime(case: Case, n: sp.Symbol, sizes: Sequence[int], order: int) -> None:
    """Refuse if something that decides the limit has yet to change beyond the largest size."""
    pair = whiten(case.model, case.task)
    if pair is None:
        raise Unsupported(f"it needs {ISOTROPIC}")
    model, task = pair
    m, s = example_law(task)
    if task.query_covariance is not None:
        raise Unsupported("that is not done for a query_covariance")

    def ends(expression: sp.Expr) -> list[mpmath.mpf]:
        """At the two largest sizes, and in the limit."""
        (limit,) = set(limits_at(expression, n, {}))
        return [*(value_at(expression, {n: sp.Integer(size)}) for size in sizes[-2:]), value_at(limit, {})]

    gain = sum(head.v * (m + s**2 * head.A) for head in model.heads) - 1
    parts = [task.d, task.D, task.noise_std**2, task.prior_scale**2, s, *(x for h in model.heads for x in (h.A, h.v))]
    for part in (x for x in (*parts, sp.cancel(gain)) if x.has(n)):
        *_, slope, final = ends(n * part.diff(n) / part)
        if not abs(slope - final) < _SLOPE:
            raise Unsupported(f"{part} is not yet close to a power of {n} at {n} = {sizes[-1]:,}")
    signal = task.prior_scale**2
    for part in (
        task.noise_std**2,
        signal * gain**2,
        *((signal + task.noise_std**2) * h.v**2 / task.D for h in model.heads),
    ):
        # However small it still is, a part of the loss that grows will decide it in the end.
        for k in range(order + 1):
            (limit,) = set(limits_at(part * n**k, n, {}))
            if limit.is_infinite:
                raise Unsupported(f"a part of the loss, of the size {part}, has no such expansion in 1/{n}")
            part -= limit / n**k
    for head in model.heads:
        # The logarithms of the query's own share of the softmax, and of the variance of the examples' shares.
        own = (1 - m) * head.A * task.d if model.attend_to_self else sp.S.Zero
        for share in (own - sp.log(task.D), (s * head.A) ** 2 * task.d - sp.log(task.D)):
            before, last, final = ends(share)
            reached = abs(last - final) < 0.1 or (abs(last) > 3 and last * final > 0 and abs(last) > abs(before))
            if not reached:
                raise Unsupported(f"the softmax weights take their final shape only beyond {n} = {sizes[-1]:,}")


def _limit_of(values: Sequence[float], error: float) -> tuple[float, float, float] | None:
    """By Aitken's method: the limit, a bound on its error, and how far the last value is from it."""
    steps = [b - a for a, b in pairwise(values)]
    if max(map(abs, steps[-2:])) <= 4 * error:
        return values[-1], 12 * error, 0.0
    ratios = [b / a if a else math.inf for a, b in pairwise(steps)]
    if not all(0 < x < _SLOWEST for x in ratios) or max(ratios[-2:]) - min(ratios[-2:]) > 0.05:
        return None
    *_, earlier, limit = (x + step * r / (1 - r) for x, step, r in zip(values[2:], steps[1:], ratios, strict=True))
    return limit, 4 * abs(limit - earlier) + 100 * error, abs(limit - values[-1])


def extrapolated(case: Case, n: sp.Symbol, claimed: Sequence[float], *, last_is_open: bool) -> Evidence:
    """Whether the exact loss is Σ claimed[k]/n^k. With `last_is_open`, the last coefficient only has to be finite."""
    if not (isinstance(case.task, Task) and isinstance(case.model, Attention)):
        raise Unsupported("that is done only for softmax heads on a Task")
    sizes = _sizes(case.task, n)
    try:
        _check_regime(case, n, sizes, len(claimed) - 1)
    except (NotReal, Undecided, BadInput) as cause:
        raise Unsupported(str(cause) or f"its parameters do not settle as {n} grows") from None
    losses = [exact_loss(bind(case.model, {n.name: x}), bind(case.task, {n.name: x})) for x in sizes]
    values, error = [float(x) for x in losses], max(x.error for x in losses)
    for order, wanted in enumerate(claimed):
        quantity = "the limit" if order == 0 else f"the coefficient of {1 / n**order}"
        span = f"the exact loss from {n} = {sizes[0]:,} to {sizes[-1]:,}"
        if (found := _limit_of(values, error)) is None:
            summary = f"{quantity}: {span} settles too slowly to be extrapolated"
            return Evidence("extrapolation", INCONCLUSIVE, summary, route=Route.EXACT_LOSS, quantity=quantity)
        limit, margin, remaining = found
        gap = 0 if last_is_open and order == len(claimed) - 1 else abs(limit - wanted)
        # A limit of 0 is resolved against the values on the way to it.
        scale = abs(wanted) or abs(values[0])
        verdict = decided(
            refuted=gap > 5 * margin + remaining / 2, confirmed=gap <= margin and 2 * margin <= RESOLUTION * scale
        )
        summary = f"{quantity}: {span} extrapolates to {limit:.6g} ± {margin:.1g}, claimed {wanted:.6g}"
        figures = {"claimed": wanted, "value": limit, "margin": margin}
        evidence = Evidence(
            "extrapolation",
            verdict,
            summary,
            "",
            figures,
            route=Route.EXACT_LOSS,
            quantity=quantity,
            claimed=wanted,
            found=limit,
        )
        if verdict != CONFIRMED:
            break
        values, error = [size * (x - wanted) for size, x in zip(sizes, values, strict=True)], error * sizes[-1]
    return evidence


def keeps_growing(case: Case, n: sp.Symbol, known: sp.Expr, order: int) -> bool:
    """Whether n^order·(exact loss − known) grows by a good factor over the last three decades that rounding leaves."""
    scaled: list[float] = []
    for size in (sp.Integer(10**k) for k in range(9, 2, -1)):
        try:
            exact = exact_loss(case.model, bind(case.task, {n.name: size}))
        except BadInput:
            return False
        rest = float(exact) - float(value_at(known, case.values | {n: size}))
        if abs(rest) > 100 * (exact.error + 1e-16 * float(exact)):
            scaled.append(rest * float(size) ** order)
        if len(scaled) == 4:
            return all(larger / smaller > 1.2 for larger, smaller in pairwise(scaled))
    return False
