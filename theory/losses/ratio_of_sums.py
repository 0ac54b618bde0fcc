"""This module derives the series in 1/D of a prediction that is a ratio of sums over examples, by the delta method.

Given θ and the query, the means m of the sums' terms have the cumulants K_r/D^(r−1) of one example. So the mean of a
smooth function G(m) is exp(Σ K_r(∂)/(r!·D^(r−1)))·G at the limit of m, with r from 2.
"""

from dataclasses import replace
from functools import cache

import sympy as sp

from theory.algebra.conditions import without_poles
from theory.algebra.cumulants import from_moments
from theory.algebra.reading import read_scalar
from theory.algebra.words import added
from theory.losses import formulas
from theory.losses.series import Series, Terms, inverse_power, summed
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


def _by_mass(coefficient: sp.Expr, setting: Setting) -> Terms:
    """Collect a coefficient by its Gaussian masses, each with a rational factor."""
    pairs = []
    for term in sp.Add.make_args(sp.expand_mul(coefficient, deep=False)):
        rest, mass = sp.sift(sp.Mul.make_args(term), lambda x: bool(x.as_base_exp()[1].is_Integer), binary=True)
        pairs.append((sp.Mul(*mass), sp.Mul(*rest)))
    return tuple((setting.put(mass), setting.finished(x)) for mass, x in added(pairs).items())


def series(model: Predictor, task: Task, order: int) -> Series:
    if order == 0:
        return series(model, task, 1).up_to(0)
    setting, prediction = formulas.written_for(model, task)
    if not any(x.exp.is_negative and x.has(*TOTALS, sp.MatrixSymbol) for x in prediction.atoms(sp.Pow)):
        raise NotForThisRule("this prediction is no ratio of sums; use simulate")
    miss = formulas.in_rows(setting, prediction) - setting.prepared(formulas.signal(setting, setting.query))
    totals = sorted(miss.atoms(*TOTALS), key=str)
    if order > MAX_ORDER or any(x.is_Matrix or x.body.has(*TOTALS) for x in totals):
        raise Unsupported(f"a ratio is expanded up to order {MAX_ORDER}, if each sum in it is one number; use simulate")
    terms = [read_scalar(nodes.reindexed(x.body, x.args[1], "'1")) for x in totals]
    means = [sp.Dummy(positive=True) if _is_positive(x) else sp.Dummy(real=True) for x in terms]
    miss = read_scalar(miss.xreplace({x: formulas.SIZE * m for x, m in zip(totals, means, strict=True)}))
    miss = sp.Add(*map(sp.together, sp.Add.make_args(miss.xreplace({formulas.SIZE: 1 / _SMALL}))))
    divisors = [x.base for x in miss.atoms(sp.Pow) if x.exp.is_negative and x.has(*means)]
    if not miss.is_rational_function(*means, _SMALL) or any(x.has(formulas.SIZE) for x in terms):
        raise Unsupported("expand takes a prediction that is a polynomial, or a ratio of sums; use simulate")
    if not all(_is_positive(x) and _is_positive(x.xreplace({_SMALL: 0})) for x in divisors):
        raise Unsupported("a denominator can come close to 0, so the mean loss may be infinite; use simulate")

    @cache
    def moment(powers: tuple[int, ...]) -> sp.Expr:
        product = sp.Mul(*(x**k for x, k in zip(terms, powers, strict=True)))
        return sp.factor_terms(setting.averaged(product, lambda z: "'" not in z.name))

    # A polynomial in the slopes stands for that operator, and each of the dummies for a moment of one example.
    slopes, dummies = [sp.Dummy() for _ in terms], dict[tuple[int, ...], sp.Dummy]()
    raw = [
        sp.Add(*(x * dummies.setdefault(k, sp.Dummy()) * sp.prod(map(pow, slopes, k)) for k, x in power.terms()))
        for power in (sp.Poly(sp.Add(*slopes) ** r, *slopes) for r in range(1, order + 2))
    ]
    exponent = sum(x * _SMALL**r / sp.factorial(r + 1) for r, x in enumerate(from_moments(raw)) if r)
    operator = sp.Poly(sum(exponent**k / sp.factorial(k) for k in range(order + 1)), _SMALL, *slopes)
    limits = {m: dummies[tuple(int(m == other) for other in means)] for m in means}
    found = Series(sp.S.Zero, ())
    for k in range(order + 1):
        parts = [
            x * (miss**2).diff((_SMALL, k - used), *zip(means, powers, strict=True)) / sp.factorial(k - used)
            for (used, *powers), x in operator.terms()
            if used <= k
        ]
        integrand = sp.Add(*parts).xreplace({_SMALL: 0}).xreplace(limits)
        if integrand.has(sp.nan, sp.zoo):
            raise Unsupported("this prediction grows with D; divide its sums by D")
        integrand = sp.expand_mul(integrand)
        coefficient = setting.averaged(
            integrand.xreplace({x: moment(key) for key, x in dummies.items() if integrand.has(x)})
        )
        conditions = without_poles(model, setting.positive(setting.averaging.margins))
        if conditions == sp.false and k < 2:
            raise Unsupported("an integral in this loss diverges, so it may be infinite at every D; use simulate")
        # Nothing bounds a general ratio, so its limit is known only where its variance is finite.
        found = replace(found, conditions=(conditions,) * 2 if k == 1 else (*found.conditions, conditions))
        if conditions == sp.false:
            return replace(
                found, missing=f"no {inverse_power(k)} coefficient is derived here: an integral in it diverges"
            )
        if k:
            found = replace(found, terms=(*found.terms, _by_mass(coefficient, setting)))
        else:
            found = replace(found, bias=summed(_by_mass(coefficient, setting)))
    return found
