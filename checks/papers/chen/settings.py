"""This module holds the points at which the bounds are tested, and paths through them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from checks.budget import Trial
from checks.judge import Kind, later
from checks.kinds.measured import DELTA, Measured, rate
from checks.measure import Figure
from theory.models.errors import BadInput
from theory.models.values import Array
from theory.published import delta
from theory.sparse import SparseTask
from theory.symbols import d

eta = sp.Symbol("eta", positive=True)
LOG = sp.log(d / delta)  # it also stands for the paper's unnamed poly(log(d/δ))
SIGNS = "Σ = I, weights ±1/√s and δ = 0.1"

_EFFORTS = (0.25, 1.1)  # two looks share one test's chance of a false alarm, which the tenth more makes up for
_FEWEST = 250  # prompts; with far fewer, no order statistic bounds the 90% quantile
_FIELDS = {"σ": "sigma", "η": "eta"}


@dataclass(frozen=True)
class Setting:
    """The weights are ±1/√s. Σ is I, or with `decaying` has the entries 1/j²."""

    d: int
    s: int
    n: int
    sigma: float
    t: int = 1
    eta: float = 1.0
    decaying: bool = False
    effort: float = 1.0  # the share of its planned prompts that is drawn

    @property
    def variances(self) -> Array:
        return np.arange(1.0, self.d + 1) ** (-2 * self.decaying)

    @property
    def task(self) -> SparseTask:
        task = SparseTask(self.d, self.s, self.n, noise_std=self.sigma, weights="sign")
        spectrum = [sp.Rational(1, j * j) for j in range(1, self.d + 1)]
        return replace(task, covariance=spectrum) if self.decaying else task

    @property
    def prompts(self) -> int:
        """Return the number of prompts. A small d gives cheap prompts, and wide quantiles."""
        return max(round(self.effort * (4000 if self.d <= 16 else 1500 if self.d <= 32 else 500)), _FEWEST)

    @property
    def point(self) -> dict[str, float]:
        """Return the paper's symbols. β and Tr(RΣR) are known only for Σ = I."""
        point = {"d": self.d, "s": self.s, "n": self.n, "sigma": self.sigma, "t": self.t, "eta": self.eta}
        point |= {"delta": DELTA, "K": 1 + self.sigma**2, "T": float(self.variances.sum())}
        return point if self.decaying else point | {"beta": 1 / math.sqrt(self.s), "T_R": 1}

    def put(self, formula: sp.Basic) -> sp.Basic:
        return formula.xreplace({x: sp.S(self.point[x.name]) for x in formula.free_symbols})

    def value(self, formula: sp.Expr) -> float:
        return float(self.put(formula))

    def __str__(self) -> str:
        steps = f", t = {self.t}, η = {self.eta:.3g}" * (self.t > 1)
        return (
            f"d = {self.d}, s = {self.s}, n = {self.n:,}, σ = {self.sigma:g}{steps}" + ", Σ_jj = 1/j²" * self.decaying
        )


@dataclass(frozen=True)
class Bound:
    """A quantity has a printed bound and a hypothesis.

    `complete` sets what the statement ties to the sizes, such as t.
    """

    what: str
    measure: Callable[[Setting, int], Array]
    formula: sp.Expr
    where: Boolean = sp.true
    complete: Callable[[Setting], Setting] = lambda setting: setting
    lower: bool = False

    @later
    def along(
        self, over: str, sizes: Sequence[float], start: Setting, *, n_power: float = 0, tighter: float = 0.5
    ) -> Kind:
        """Claim the bound as one size changes from `start`, and n changes like that size to the power `n_power`."""

        @cache
        def at(size: float) -> Setting:
            changed = {"n": round(start.n * (size / sizes[0]) ** n_power), _FIELDS.get(over, over): size}
            return self.complete(replace(start, **changed))

        fixed = {"d": start.d, "s": start.s, "σ": start.sigma} | ({"n": start.n} if start.n else {})
        fixed.pop(over, None)
        scope = ", ".join(f"{name} = {value:,}" for name, value in fixed.items())
        scope += f" at first and growing like {over}^{n_power:g}" * bool(n_power) + ", Σ_jj = 1/j²" * start.decaying
        if outside := [size for size in sizes if at(size).put(self.where) != sp.true]:
            raise BadInput(f"the hypothesis {self.where} does not hold at {over} = {outside[0]}")
        bounds = {size: at(size).value(self.formula) for size in sizes}

        def look(effort: float) -> Measured:
            def draws(size: float, seed: int) -> Array:
                return self.measure(replace(at(size), effort=effort), seed)

            return rate(self.what, over, bounds, draws, scope, lower=self.lower, tighter=tighter)

        def figures(trial: Trial) -> Iterator[Figure]:
            for effort in _EFFORTS:
                yield from look(effort).figures(trial.with_room_for(len(_EFFORTS) * trial.share.tests))

        return replace(look(1), figures=figures)
