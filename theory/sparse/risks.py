"""Excess risks in closed form."""

from functools import cache
from typing import Any

import sympy as sp

from theory.models import Unsupported, values
from theory.models.estimators import OLS, GradientDescent, Lasso, Ridge
from theory.models.pairs import check_pair
from theory.models.sparse import SparseTask
from theory.models.task import feature_covariance
from theory.sparse.wishart import trace_moments

MAX_STEPS = 512
MAX_SYMBOLIC_STEPS = 32


def _variance(task: SparseTask) -> sp.Expr:
    """The c of Σ = c·I."""
    covariance = feature_covariance(task)
    entries = set(covariance) if covariance.is_Matrix else {covariance}
    if len(entries) > 1:
        raise Unsupported("this risk has a closed form only when the covariance is a multiple of I; use simulate")
    return entries.pop()


def _signal(task: SparseTask) -> sp.Expr:
    """E wᵀΣw."""
    return _variance(task) * (task.s if task.weights == "gaussian" else 1)


def _least_squares(task: SparseTask) -> sp.Expr:
    d, n, noise = task.d, task.n, task.noise_std**2
    determined = noise * d / (n - d - 1) if n - d != 1 else sp.oo
    if (n - d - 2).is_nonnegative:  # whatever the covariance
        return determined
    unseen = _signal(task) * (1 - n / d)
    return sp.Piecewise(
        (determined, n >= d + 2),
        (unseen + noise * n / (d - n - 1) if d - n != 1 else sp.oo, d >= n + 2),
        (sp.Max(unseen, 0), sp.Eq(noise, 0)),
        (sp.oo, True),
    )


def _descent(step: sp.Expr, steps: int, task: SparseTask) -> sp.Expr:
    """The bias is (I − ηΣ̂)^t·w, and the noise passes through (I − (I − ηΣ̂)^t)Σ̂⁻¹: polynomials in Σ̂."""
    most = MAX_STEPS if task.d.is_number and task.n.is_number else MAX_SYMBOLIC_STEPS
    if steps > most:
        raise Unsupported(
            f"the exact risk takes up to {MAX_STEPS} steps, or {MAX_SYMBOLIC_STEPS} with a symbolic d or n; "
            "use simulate"
        )
    moments = [x / task.n**k for k, x in enumerate(trace_moments(task.n, task.d, 2 * steps))]
    signal, step = _signal(task), step * _variance(task)
    terms = [signal]
    for k in range(1, 2 * steps + 1):
        both, one = sp.binomial(2 * steps, k), sp.binomial(steps, k)
        bias, spread = both * moments[k] / task.d, (both - 2 * one) * moments[k - 1] / task.n
        terms.append((-step) ** k * (signal * sp.factor_terms(bias) + task.noise_std**2 * sp.factor_terms(spread)))
    return sp.Add(*terms)


_OWN, _REST, _NOISE, _SIZE = sp.symbols("own rest noise size", cls=sp.Dummy)


@cache
def _correlation_moments() -> list[sp.Expr]:
    """Moments of r̂_j, given w_j and the squared length of the other weights.

    x_j·y is a difference of two independent scaled χ² variables, which gives its cumulants.
    """
    root, cumulants, moments = sp.Dummy(), [], [sp.S.One]
    for k in range(1, 7):
        powers = sp.expand((_OWN + root) ** k + (_OWN - root) ** k).subs(root**2, _OWN**2 + _REST + _NOISE)
        cumulants.append(sp.factorial(k - 1) / 2 * powers / _SIZE ** (k - 1))
        moments.append(sp.expand(sum(sp.binomial(k - 1, i) * cumulants[i] * moments[k - 1 - i] for i in range(k))))
    return moments


def _over_coordinates(expression: sp.Expr, task: SparseTask) -> sp.Expr:
    """The expectation of the sum over j, for a polynomial that is even in w_j."""
    total, variance = sp.S.Zero, _variance(task)
    for (own, rest), factor in sp.Poly(expression, _OWN, _REST).terms():
        if task.weights == "sign":
            inside, outside = task.s ** -sp.Rational(own, 2) * (1 - 1 / task.s) ** rest, sp.S.One
        else:
            inside, outside = (sp.Mul(*(count + 2 * i for i in range(rest))) for count in (task.s - 1, task.s))
            inside *= sp.factorial2(own - 1)
        count = task.s * inside + (0 if own else (task.d - task.s) * outside)
        total += factor * variance ** (own // 2 + rest) * count
    return sp.factor(total.xreplace({_NOISE: task.noise_std**2, _SIZE: task.n}))


def _preprocessed_step(step: sp.Expr, task: SparseTask) -> sp.Expr:
    """One step gives ŵ_j = η·r̂_j³."""
    moments, step = _correlation_moments(), step * _variance(task) ** 2
    cross, square = _over_coordinates(_OWN * moments[3], task), _over_coordinates(moments[6], task)
    return _signal(task) - 2 * step * cross + step**2 * square


def exact_risk(model: Any, task: SparseTask) -> sp.Expr:
    check_pair(model, task)
    if isinstance(model, OLS) or model == Ridge(0):
        return _least_squares(task)
    if not isinstance(model, GradientDescent):
        other = "" if isinstance(model, Lasso) else ", or theory.sparse.ridge_limit for large n and d"
        raise Unsupported(f"{type(model).__name__} has no closed form at finite n; use simulate{other}")
    if not model.steps.is_number:
        raise Unsupported("the exact risk needs a fixed number of steps; give one with .subs")
    if not model.preprocess or model.steps == 0:
        return _descent(model.step, int(model.steps), task)
    if model.steps > 1:
        raise Unsupported("preprocessed descent has a closed form for one step only; use simulate")
    return _preprocessed_step(model.step, task)


def ridge_limit(model: Ridge, task: SparseTask) -> sp.Expr:
    """Ridge's risk as n and d grow at the task's ratio, from the Marchenko–Pastur law."""
    if not isinstance(model, Ridge) or not isinstance(task, SparseTask):
        raise ValueError(f"model and task must be a Ridge and a SparseTask, got {values.shown((model, task))}")
    check_pair(model, task)
    ratio, penalty, noise = task.d / task.n, model.penalty / _variance(task), task.noise_std**2
    root = sp.sqrt((1 - ratio + penalty) ** 2 + 4 * ratio * penalty)
    if root == 0:
        return sp.oo if noise != 0 else sp.S.Zero
    # With m(λ) = E 1/(x + λ) over the law, the bias is −λ²m′ and the variance σ²γ(m + λm′).
    bias = (ratio - 1 + ((1 - ratio) ** 2 + penalty * (1 + ratio)) / root) / (2 * ratio)
    return _signal(task) * bias + noise * ((1 + ratio + penalty) / root - 1) / 2


def best_penalty(task: SparseTask) -> sp.Expr:
    """Ridge is then the best linear estimator, since E wwᵀ is a multiple of I. This holds at finite n too."""
    return task.noise_std**2 * task.d * _variance(task) / (task.n * _signal(task))
