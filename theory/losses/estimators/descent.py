"""One preprocessed step of descent scales single coordinates, so its excess risk is no formula in traces."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import sympy as sp

from theory.algebra.tidy import compact
from theory.losses.estimators import geometry
from theory.models import SparseTask, Task, Unsupported, values
from theory.models.moments import ratio_of, signal, with_gaussian_prior
from theory.models.task import feature_covariance, prior_covariance, query_covariance
from theory.models.values import MatrixLike

_OWN, _REST, _NOISE, _SIZE = sp.symbols("own rest noise size", cls=sp.Dummy)


def _moments(cumulants: Sequence[sp.Expr]) -> list[sp.Expr]:
    """Return the moments from order 0, for cumulants from order 1."""
    moments = [sp.S.One]
    for k in range(1, len(cumulants) + 1):
        moments.append(sp.expand(sum(sp.binomial(k - 1, i) * cumulants[i] * moments[k - 1 - i] for i in range(k))))
    return moments


@cache
def _correlation_moments() -> list[sp.Expr]:
    """Return the moments of r̂_j for features of variance 1, given w_j and the squared length of the other weights.

    x_j·y is a difference of two independent scaled χ² variables, which gives its cumulants.
    """
    root, cumulants = sp.Dummy(), []
    for k in range(1, 7):
        powers = sp.expand((_OWN + root) ** k + (_OWN - root) ** k).subs(root**2, _OWN**2 + _REST + _NOISE)
        cumulants.append(sp.factorial(k - 1) / 2 * powers / _SIZE ** (k - 1))
    return _moments(cumulants)


def _over_sparse_weights(expression: sp.Expr, task: SparseTask, variance: sp.Expr) -> sp.Expr:
    """Return the expectation of the sum over j, for a polynomial that is even in w_j."""
    total = sp.S.Zero
    for (own, rest), factor in sp.Poly(expression, _OWN, _REST).terms():
        if task.weights == "sign":
            inside, outside = task.s ** -sp.Rational(own, 2) * (1 - 1 / task.s) ** rest, sp.S.One
        else:
            inside, outside = (sp.Mul(*(count + 2 * i for i in range(rest))) for count in (task.s - 1, task.s))
            inside *= sp.factorial2(own - 1)
        count = task.s * inside + (0 if own else (task.d - task.s) * outside)
        total += factor * variance ** (own // 2 + rest) * count
    return sp.factor(total.xreplace({_NOISE: task.noise_std**2, _SIZE: task.n}))


def preprocessed_on_sparse_task(step: sp.Expr, task: SparseTask) -> sp.Expr:
    """One step gives ŵ_j = η·r̂_j³."""
    twin = with_gaussian_prior(task)
    if (variance := ratio_of(feature_covariance(twin), sp.S.One)) is None:
        raise Unsupported("this risk has a closed form only when the covariance is a multiple of I; use simulate")
    moments, step = _correlation_moments(), step * variance**2
    cross, square = (_over_sparse_weights(x, task, variance) for x in (_OWN * moments[3], moments[6]))
    return signal(twin, variance) - 2 * step * cross + step**2 * square


def _coordinates(task: Task) -> dict[tuple[sp.Expr, ...], sp.Expr]:
    """Count how many coordinates have each variance of the examples, of the query and of θ, and each mean of θ."""
    operators: list[MatrixLike] = [feature_covariance(task), query_covariance(task), prior_covariance(task)]
    mean = sp.S.Zero if task.prior_mean is None else task.prior_mean
    # With a centred θ, flipping a coordinate's sign shows that the query's correlations do not count.
    independent = [operators[0], operators[2]] if values.is_zero(mean) else operators
    if any(x.is_Matrix and not x.is_diagonal() for x in independent):
        raise Unsupported("the preprocessed step has a closed form only for diagonal covariances; use simulate")
    if not any(x.is_Matrix for x in (*operators, mean)):
        return (
            {(*operators, mean): task.d} if mean == 0 else {(*operators, mean): 1, (*operators, sp.S.Zero): task.d - 1}
        )
    columns = [list(x.diagonal()) if x.is_Matrix else [x] * task.d for x in operators]
    return dict(Counter(zip(*columns, mean if mean.is_Matrix else [mean] + [sp.S.Zero] * (task.d - 1), strict=True)))


def preprocessed_on_task(step: sp.Expr, task: Task) -> sp.Expr:
    """Return the risk of one preprocessed step where each w_j² is a scaled noncentral χ², independent of the others."""
    geometry.require_independent_gaussians("the preprocessed step", task)
    counts, moments = _coordinates(task), _correlation_moments()

    def cumulants(variance: sp.Expr, spread: sp.Expr, mean: sp.Expr) -> sp.Matrix:
        """Return the cumulants of variance·θ_j², to order 3."""
        terms = [2**k * sp.factorial(k) * spread**k * (spread + (k + 1) * mean**2) for k in range(3)]
        return sp.Matrix([variance ** (k + 1) * term for k, term in enumerate(terms)])

    whole = sum((count * cumulants(c, *prior) for (c, _, *prior), count in counts.items()), sp.zeros(3, 1))
    polynomials = [sp.Poly(x, _OWN, _REST).terms() for x in (_OWN * moments[3], moments[6])]
    cross, square = sp.S.Zero, sp.S.Zero
    for (c, query_variance, *prior), count in counts.items():
        own, rest = _moments(list(cumulants(c, *prior))), _moments(list(whole - cumulants(c, *prior)))
        first, second = (sp.Add(*(x * own[i // 2] * rest[j] for (i, j), x in terms)) for terms in polynomials)
        cross += count * query_variance * c * first
        square += count * query_variance * c**3 * second
    cross, square = (compact(x.xreplace({_NOISE: task.noise_std**2, _SIZE: task.D})) for x in (cross, square))
    return signal(task, query_covariance(task)) - 2 * step * cross + step**2 * square
