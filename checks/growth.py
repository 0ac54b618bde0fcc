"""Weigh a claim for large sizes by the trend of the exact loss, where no formula reaches far enough."""

from collections.abc import Sequence
from dataclasses import replace

import mpmath
import sympy as sp

from checks import trend
from checks.algebra.limits import limits_at
from checks.algebra.signs import NotReal, Undecided, value_at
from checks.asymptotes import Remainder, coefficient, order_name
from checks.budget import RESOLUTION
from checks.cases import Case
from checks.judge import compare
from checks.measure import Figure, integrated
from checks.verdicts import CONFIRMED, Evidence
from theory.losses.quadrature.integral import MAX_DIMENSION
from theory.models import Attention, Task, Unsupported
from theory.models.description import bind
from theory.models.errors import BadInput
from theory.models.isotropy import ISOTROPIC, whiten
from theory.models.task import example_law

_SIZES = 5
_MOST_EXAMPLES = 10**9
_SLOPE = 0.02  # how closely each parameter must already follow its final power of the size
_GROWS = 0.08  # the power from which a figure counts as growing: a fifth in each decade


def _sizes(task: Task, n: sp.Symbol) -> list[int]:
    """List the values of n, each a multiple of the last, at which d and D are whole and within reach."""

    def fits(size: int) -> bool:
        d, D = (x.xreplace({n: sp.Integer(size)}) for x in (task.d, task.D))
        return bool(d.is_Integer and D.is_Integer and d <= MAX_DIMENSION and 1 <= D <= _MOST_EXAMPLES)

    sizes = sp.Tuple(task.d, task.D)
    unit = sp.ilcm(1, 1, *(x.q for x in sizes.atoms(sp.Rational) - {x.exp for x in sizes.atoms(sp.Pow)}))
    for growth in (2, 4) if task.d.has(n) else (4,):
        found = [size for k in range(30) if (size := int(unit) * growth**k) < 2**40 and fits(size)]
        if len(found) >= _SIZES and found[-1] == found[0] * growth ** (len(found) - 1):
            return found
    raise Unsupported(f"too few values of {n} give a whole d and D within the limits of the exact loss")


def _check_regime(case: Case, n: sp.Symbol, sizes: Sequence[int], order: int) -> None:
    """Refuse if something that decides the limit has yet to change beyond the largest size."""
    pair = whiten(case.models[0], case.task)
    if pair is None:
        raise Unsupported(f"it needs {ISOTROPIC}")
    model, task = pair
    m, s = example_law(task)
    if task.query_covariance is not None:
        raise Unsupported("that is not done for a query_covariance")

    def ends(expression: sp.Expr) -> list[mpmath.mpf]:
        """List its values at the two largest sizes, and its limit."""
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
        if coefficient(part, order, case).is_infinite:
            raise Unsupported(f"a part of the loss, of the size {part}, has no such expansion in 1/{n}")
    for head in model.heads:
        # The logarithms of the query's own share of the softmax, and of the variance of the examples' shares.
        own = (1 - m) * head.A * task.d if model.attend_to_self else sp.S.Zero
        for exponent in (own, (s * head.A) ** 2 * task.d):
            before, last, final = map(mpmath.log, ends(sp.exp(exponent) / task.D))
            reached = abs(last - final) < 0.1 or (abs(last) > 3 and last * final > 0 and abs(last) > abs(before))
            if not reached:
                raise Unsupported(f"the softmax weights take their final shape only beyond {n} = {sizes[-1]:,}")


def by_trend(
    case: Case, formula: sp.Expr, shift: sp.Expr, remainder: Remainder, *, may_diverge: bool = False
) -> Evidence:
    """Extrapolate n^k·(exact loss − shift − formula) for each order k. With `may_diverge`, growth refutes too."""
    n, formula = case.family.growing, case.put(formula)
    if not (isinstance(case.task, Task) and isinstance(case.models[0], Attention)):
        raise Unsupported("that is done only for softmax heads on a Task")
    sizes = _sizes(case.task, n)
    try:
        _check_regime(case, n, sizes, remainder.order if case.task.d.has(n) or case.models[0].free_symbols else 0)
    except (NotReal, Undecided, BadInput) as cause:
        raise Unsupported(str(cause) or f"its parameters do not settle as {n} grows") from None
    for order in range(remainder.order + 1):
        claimed = float(value_at(coefficient(formula, order, case), case.values))
        if not abs(claimed) < 1e300:
            raise Unsupported(f"the formula has no series in 1/{n}")

        def rest(size: int, order: int = order, claimed: float = claimed) -> Figure:
            loss = integrated([bind(case.models[0], {n.name: size})], bind(case.task, {n.name: size}))
            stated = float(value_at(formula + case.put(shift), case.values | {n: sp.Integer(size)}))
            return loss.scaled(size**order, stated).scaled(1, -claimed)

        course = trend.clear_of_rounding(rest, sizes, _SIZES, RESOLUTION * abs(claimed) / 1000)
        found, what = trend.limit_of(course), order_name(n, order)
        if found.doubt and may_diverge:
            power = trend.power_of({size: replace(x, value=abs(x.value)) for size, x in course.items()})
            if not power.doubt and power.value - power.error > _GROWS:
                found = replace(power, value=float("inf"), error=0)
        is_open = remainder.big and order == remainder.order and not found.doubt and abs(found.value) < 1e300
        # A limit of 0 is resolved against the values on the way to it.
        scale = abs(claimed) or max((abs(x.value) for x in course.values()), default=0)
        evidence = compare(what, found, "=", found.value if is_open else claimed, resolution=RESOLUTION * scale)
        if evidence.verdict != CONFIRMED:
            break
    return replace(evidence, kind="convergence")
