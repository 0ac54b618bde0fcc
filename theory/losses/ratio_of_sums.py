"""This module derives the series in 1/D of a prediction that is a ratio of sums over examples, by the delta method.

Given θ and the query, the prediction is a smooth function of the means of the sums' terms. Its Taylor series about
their limits needs only the moments of those means, which `ratios` has.
"""

import math
from collections import defaultdict
from functools import cache
from itertools import combinations_with_replacement

import sympy as sp

from theory.algebra.conditions import without_poles
from theory.algebra.reading import read_scalar
from theory.losses import formulas
from theory.losses.ratios import Powers, product_means
from theory.losses.series import Order, Series, inverse_power
from theory.losses.setting import Setting
from theory.models import Predictor, Task, Unsupported, nodes
from theory.models.nodes import TOTALS
from theory.models.rules import NotForThisRule

MAX_ORDER = 3
_SMALL = sp.Dummy("small", positive=True)  # 1/D


def _is_positive(term: sp.Expr) -> bool:
    """Say whether an example's term is positive with the chance 1."""
    term = term.xreplace({x: sp.Dummy(positive=True) for x in term.atoms(sp.exp)})
    return bool(term.is_positive or (term.is_nonnegative and not term.has(sp.Max, sp.Heaviside, sp.Piecewise, sp.sign)))


def _in_means(model: Predictor, task: Task) -> tuple[Setting, sp.Expr, dict[sp.Dummy, sp.Expr]]:
    """Return the task's setting, the prediction less the signal in 1/D and in means, and one example's term of each."""
    setting, prediction = formulas.written_for(model, task)
    if not any(x.exp.is_negative and x.has(*TOTALS, sp.MatrixSymbol) for x in prediction.atoms(sp.Pow)):
        raise NotForThisRule("this prediction is no ratio of sums; use simulate")
    miss = formulas.in_rows(setting, prediction) - setting.prepared(formulas.signal(setting, setting.query))
    totals = sorted(miss.atoms(*TOTALS), key=str)
    if any(x.is_Matrix or x.body.has(*TOTALS) for x in totals):
        raise Unsupported("a ratio is expanded only if each sum in it is one number; use simulate")
    terms = [read_scalar(nodes.reindexed(x.body, x.args[1], "'1")) for x in totals]
    means = [sp.Dummy(positive=True) if _is_positive(x) else sp.Dummy(real=True) for x in terms]
    miss = read_scalar(miss.xreplace({x: formulas.SIZE * m for x, m in zip(totals, means, strict=True)}))
    miss = sp.Add(*map(sp.together, sp.Add.make_args(miss.xreplace({formulas.SIZE: 1 / _SMALL}))))
    divisors = [x.base for x in miss.atoms(sp.Pow) if x.exp.is_negative and x.has(*means)]
    if not miss.is_rational_function(*means, _SMALL) or any(x.has(formulas.SIZE) for x in terms):
        raise Unsupported("expand takes a prediction that is a polynomial, or a ratio of sums; use simulate")
    if not all(_is_positive(x) and _is_positive(x.xreplace({_SMALL: 0})) for x in divisors):
        raise Unsupported("a denominator can come close to 0, so the mean loss may be infinite; use simulate")
    return setting, miss, dict(zip(means, terms, strict=True))


def series(model: Predictor, task: Task, order: int) -> Series:
    setting, miss, terms = _in_means(model, task)
    if order > MAX_ORDER:
        raise Unsupported(f"a ratio is expanded up to order {MAX_ORDER}; use simulate")

    @cache
    def moment(powers: Powers) -> sp.Expr:
        product = sp.Mul(*map(pow, terms.values(), powers))
        return sp.factor_terms(setting.averaged(product, lambda z: "'" not in z.name))

    # Until like terms have cancelled, a symbol stands for each moment of one example. A mean stands for its own limit.
    symbols = defaultdict(sp.Dummy, {tuple(int(m == other) for other in terms): m for m in terms})
    mean, orders = product_means(symbols.__getitem__, [0] * len(terms)), list[Order]()
    for k in range(max(order, 1) + 1):
        integrand = sp.S.Zero
        for chosen in (x for count in range(2 * k + 1) for x in combinations_with_replacement([_SMALL, *terms], count)):
            own, *powers = counts = tuple(map(chosen.count, [_SMALL, *terms]))
            if (share := mean(tuple(powers), k - own)) != 0:
                slope = (miss**2).diff(*chosen, (_SMALL, 0)).xreplace({_SMALL: 0})
                integrand += slope * share / math.prod(map(math.factorial, counts))
        if integrand.has(sp.nan, sp.zoo):
            raise Unsupported("this prediction grows with D; divide its sums by D")
        integrand = sp.expand_mul(integrand)
        coefficient = setting.averaged(
            integrand.xreplace({x: moment(y) for y, x in symbols.items() if integrand.has(x)})
        )
        conditions = without_poles(model, setting.positive(setting.averaging.margins))
        if conditions == sp.false:
            orders.append(
                Order((), conditions, f"no {inverse_power(k)} coefficient is derived here: an integral in it diverges")
            )
            break
        orders.append(Order.of(setting.finished(coefficient), conditions))
    # Nothing bounds a general ratio, so its limit is known only where its variance is finite.
    if any(x.missing for x in orders[:2]):
        raise Unsupported("an integral in this loss diverges, so it may be infinite at every D; use simulate")
    return [orders[0]._replace(conditions=orders[1].conditions), *orders[1 : order + 1]]
