"""Minimise a polynomial with many valleys, by damped Newton steps from a thousand starts at once."""

from collections.abc import Sequence
from functools import cache, partial

import mpmath as mp
import numpy as np
import sympy as sp

from theory.models import Unsupported
from theory.models.values import Array
from theory.optima import numeric, search
from theory.optima.ordered import Solution, rounded

_STARTS = 1024
_ROUNDS = (40, 80, 400)  # of steps; the better quarter of the points goes on to the next round
_DECADES = (-2.0, 1.0)
_ROUNDING = 1e-15
_TINY = 1e-100  # stands for 0, as derivatives come from dividing the terms by a variable
_MOST_EQUIVALENTS = 8


class _Polynomial:
    """In floats, at many points at once."""

    def __init__(self, polynomial: sp.Poly) -> None:
        self.powers = np.array(polynomial.monoms())
        self.coefficients = np.array(polynomial.coeffs(), float)
        size = self.powers.shape[1]
        self.pairs = (self.powers[:, :, None] * (self.powers[:, None, :] - np.eye(size))).reshape(-1, size**2)

    def terms(self, x: Array) -> Array:
        terms = np.tile(self.coefficients, (len(x), 1))
        for column, powers in zip(x.T, self.powers.T, strict=True):
            terms *= np.vander(column, powers.max() + 1, increasing=True)[:, powers]
        return terms

    def bound(self, x: Array) -> Array:
        """The value, plus its rounding error: cancellation must never look like a low value."""
        terms = self.terms(x)
        return np.nan_to_num(terms.sum(1) + _ROUNDING * abs(terms).sum(1), nan=np.inf)

    def step(self, x: Array, damping: Array, low: Array, high: Array) -> Array:
        """Downhill along every axis of the Hessian, in variables scaled to curvature 1."""
        x = np.where(x == 0, _TINY, x)
        terms = self.terms(x)
        gradient = terms @ self.powers / x
        hessian = (terms @ self.pairs).reshape(*x.shape, -1) / x[:, :, None] / x[:, None, :]
        free = np.where(gradient > 0, x > low + 2 * _TINY, x < high - 2 * _TINY)
        scale = np.nan_to_num(free / np.sqrt(abs(np.einsum("nii->ni", hessian))), posinf=0)
        curvatures, axes = np.linalg.eigh(
            np.nan_to_num(hessian * scale[:, :, None] * scale[:, None, :], posinf=0, neginf=0)
        )
        lengths = np.einsum("nij,ni->nj", axes, gradient * scale) / (abs(curvatures) + damping[:, None])
        return np.clip(x - scale * np.einsum("nij,nj->ni", axes, lengths), low, high)


def _valleys(polynomial: _Polynomial, box: search.Box) -> tuple[list[search.Minimum], float]:
    """The lowest points found, best first, and the rounding error of the best."""
    low, high = np.array(box, dtype=float).T
    x = search.scattered(box, _STARTS, _DECADES)
    x[::2] = np.clip(abs(x[::2]), low, high)  # good steps are mostly positive
    with np.errstate(all="ignore"):
        value, damping = polynomial.bound(x), np.ones(len(x))
        for steps in _ROUNDS:
            for _ in range(steps):
                moved = polynomial.step(x, damping, low, high)
                better = (new := polynomial.bound(moved)) < value
                x[better], value[better] = moved[better], new[better]
                damping = np.clip(np.where(better, damping / 4, damping * 6), 1e-14, 1e14)
            kept = np.argsort(value)[: len(x) // 4 if steps != _ROUNDS[-1] else None]
            x, value, damping = x[kept], value[kept], damping[kept]
        error = _ROUNDING * abs(polynomial.terms(x[:1])).sum()
    return [search.Minimum(*pair) for pair in zip(value.tolist(), x.tolist(), strict=True)], error


def _precisely(terms: Sequence[tuple[tuple[int, ...], mp.mpf]], x: Sequence[mp.mpf]) -> mp.mpf:
    @cache
    def monomial(powers: tuple[int, ...]) -> mp.mpf:
        last = max((i for i, power in enumerate(powers) if power), default=None)
        return mp.mpf(1) if last is None else x[last] * monomial((*powers[:last], powers[last] - 1))

    return mp.fdot((coefficient, monomial(powers)) for powers, coefficient in terms)


def needs_search(formula: sp.Expr, variables: Sequence[sp.Symbol]) -> sp.Poly | None:
    """The formula as a polynomial, if it has numbers for coefficients and is no parabola or curve of one variable."""
    if len(variables) < 2 or not formula.free_symbols <= set(variables) or not formula.is_polynomial(*variables):
        return None
    polynomial = sp.Poly(formula, *variables)
    return polynomial if polynomial.total_degree() > 2 else None


def minimise(polynomial: sp.Poly, bounds: numeric.Bounds, digits: int) -> Solution:
    """For a nonnegative polynomial in the variables of `bounds`, whose good values are near 1."""
    variables = list(bounds)
    with mp.workdps(3 * digits + 40 + 2 * polynomial.total_degree()):
        box = numeric.box(variables, bounds)
        found, error = _valleys(_Polynomial(polynomial), box)
        if not error < found[0].value / 100:
            raise Unsupported(
                "the least loss is too small for the search to tell its valleys apart; "
                "use exact=False for large D, or fewer layers"
            )
        close = [x for x in found if x.value <= found[0].value * (1 + 1e-9) + 4 * error]
        exact = partial(_precisely, [(powers, mp.mpf(x.evalf(mp.mp.dps))) for powers, x in polynomial.terms()])
        step, tolerance = mp.mpf(10) ** -(digits + 12), mp.mpf(10) ** -(digits + 3)
        polished: list[search.Minimum] = []
        blur = max(1e-3, 2 * (error / found[0].value) ** 0.5)  # how far rounding leaves a point from its valley's floor
        for start in search.distinct(close, blur)[:_MOST_EQUIVALENTS]:
            polished.append(search.polish(exact, start.x, box, step, tolerance, tolerance))
            if polished[0].flat or not polished[0].converged:  # the others are more of the same
                break
        least = min(x.value for x in polished)
        best = [x for x in polished if x.value <= least * (1 + mp.mpf(10) ** -digits)]
        best = search.distinct([x for x in best if x.converged] or best, 1e-6)
    return Solution([rounded(x, variables, bounds, digits + 2) for x in best], False, best[0].converged, best[0].flat)
