"""The loss of a stack as a function of its variables: in floats at many points at once, and precisely at one."""

from collections.abc import Sequence
from functools import cache

import mpmath as mp
import numpy as np
import sympy as sp

from theory.losses.stacks import scalars, spectrum
from theory.models.values import Array

_ROUNDING = 1e-15
TINY = 1e-100  # stands for 0, as derivatives come from dividing by a variable or by a step


class Polynomial:
    """Any loss, by its terms."""

    def __init__(self, polynomial: sp.Poly, digits: int) -> None:
        self.digits = digits + 2 * polynomial.total_degree()
        self._powers, self._coefficients = np.array(polynomial.monoms()), np.array(polynomial.coeffs(), float)
        size = self._powers.shape[1]
        self._pairs = (self._powers[:, :, None] * (self._powers[:, None, :] - np.eye(size))).reshape(-1, size**2)
        with mp.workdps(self.digits):
            self._precise = [(powers, mp.mpf(x.evalf(self.digits))) for powers, x in polynomial.terms()]

    def _terms(self, x: Array) -> Array:
        terms = np.tile(self._coefficients, (len(x), 1))
        for column, powers in zip(x.T, self._powers.T, strict=True):
            terms *= np.vander(column, powers.max() + 1, increasing=True)[:, powers]
        return terms

    def values(self, x: Array) -> tuple[Array, Array]:
        """And their rounding errors."""
        terms = self._terms(x)
        return terms.sum(1), _ROUNDING * abs(terms).sum(1)

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        """The gradients and the Hessians."""
        x = np.where(x == 0, TINY, x)
        terms = self._terms(x)
        return terms @ self._powers / x, (terms @ self._pairs).reshape(*x.shape, -1) / x[:, :, None] / x[:, None, :]

    def precisely(self, x: Sequence[mp.mpf]) -> mp.mpf:
        @cache
        def monomial(powers: tuple[int, ...]) -> mp.mpf:
            last = max((i for i, power in enumerate(powers) if power), default=None)
            return mp.mpf(1) if last is None else x[last] * monomial((*powers[:last], powers[last] - 1))

        return mp.fdot((coefficient, monomial(powers)) for powers, coefficient in self._precise)


class Squares:
    """The loss of scalar layers, by the rules of `spectrum`. It has the methods of `Polynomial`."""

    def __init__(
        self,
        layers: Sequence[scalars.Step],
        variables: Sequence[sp.Symbol],
        rules: tuple[spectrum.Rule, spectrum.Rule],
        digits: int,
    ) -> None:
        self.digits, self._rules = digits, rules
        parameters = list(map(list, layers))
        self._quick, self._precise = (sp.lambdify(variables, parameters, x, dummify=True) for x in ("math", "mpmath"))
        self._nodes, weights = np.array([*rules[0], *rules[1]], float).reshape(-1, 2).T
        self._roots, self._is_bias = np.sqrt(weights), np.arange(len(weights)) < len(rules[0])

    def _residuals(self, x: Array) -> Array:
        """The loss is the sum of their squares. The last axis of x has the variables, and theirs has the nodes."""
        left, fit = spectrum.shares(self._quick(*np.moveaxis(x, -1, 0)[..., None]), self._nodes)
        return self._roots * np.where(self._is_bias, left, fit)

    def values(self, x: Array) -> tuple[Array, Array]:
        values = (self._residuals(x) ** 2).sum(1)
        slack = _ROUNDING * np.linalg.norm(self._roots[self._is_bias])  # of the residuals
        return values, _ROUNDING * values + slack * (2 * np.sqrt(values) + slack)

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        """With Gauss and Newton's Hessian. An imaginary step gives slopes in which nothing cancels."""
        moved = self._residuals(x[:, None] + 1j * TINY * np.eye(x.shape[1]))
        slopes = moved.imag / TINY
        return 2 * np.einsum("nis,ns->ni", slopes, moved[:, 0].real), 2 * slopes @ slopes.swapaxes(1, 2)

    def precisely(self, x: Sequence[mp.mpf]) -> mp.mpf:
        layers = self._precise(*x)
        return mp.fdot((w, spectrum.shares(layers, s)[k] ** 2) for k in (0, 1) for s, w in self._rules[k])


Surface = Polynomial | Squares
