"""The mean of any formula in Gaussians is estimated by drawing them. Each entry is judged as a simulated loss is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import Application

from montecarlo import limits
from montecarlo.estimate import with_error
from montecarlo.kernels.generator import entries
from montecarlo.reliability.cautions import Caution
from montecarlo.runner import estimates
from montecarlo.samplers.base import Sampler
from montecarlo.source import block_size
from theory.models import abstract, numeric
from theory.models import values as checked
from theory.models.description import by_name, named
from theory.models.errors import BadInput
from theory.models.nodes import RANDOM, TOTALS, as_number, members_in
from theory.models.values import Array

_FREE_INDICES = ("i", "j", "k", "l")
_MAX_ENTRIES = 2**16
_TINY = 1e-60  # the test of the tails takes fourth powers
_CONSTANT = "every draw gave the same value, so the mean may lie in draws that are too rare to be seen"


@dataclass(frozen=True, repr=False, eq=False)
class Average:
    """`average` gives this simulated expectation. `float(average)` is the mean of a number.

    Attributes
    ----------
    mean, stderr : float or array
        They have the expression's shape.
    draws : int
    reliable : bool
        If true, mean ± 1.96·stderr is a 95% interval for each entry.
    note : str
        Otherwise, why not.

    Examples
    --------
    >>> Average(0.51234, 0.0021, 5000, True)
    0.5123 ± 0.0021 (5,000 draws)
    """

    mean: float | Array
    stderr: float | Array
    draws: int
    reliable: bool
    note: str = ""

    def __float__(self) -> float:
        return float(self.mean)

    def __repr__(self) -> str:
        cells = np.vectorize(with_error, otypes=[object])(self.mean, self.stderr)
        text = f"{np.array2string(cells, separator=', ', formatter={'all': str})} ({self.draws:,} draws)"
        return f"{text}\nUnreliable: {self.note}." if self.note else text


@dataclass(frozen=True, eq=False, kw_only=True)
class _Draws(Sampler):
    formula: sp.Expr
    given: dict[str, Any]
    shapes: dict[str, tuple[int, ...]]  # of the normals behind each Gaussian, and behind each family
    members: dict[str, tuple[str, int]]  # those that stand beside a sum: their family, and their place in it

    def evaluated(self, rng: np.random.Generator, count: int) -> numeric.Evaluation:
        normals = {name: entries(rng, (count, *shape)) for name, shape in self.shapes.items()}
        singles = {name: normals[family][:, place] for name, (family, place) in self.members.items()}
        return numeric.Evaluation(self.formula, self.given | normals | singles)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        found = self.evaluated(rng, count).value
        if np.isnan(found).any():
            raise BadInput(f"{checked.shown(self.formula)} is not a real number for some draws")
        return np.broadcast_to(found.reshape(len(found), -1).T, (found[0].size, count))


def _numbers(formula: sp.Expr, values: Mapping[Any, Any]) -> dict[str, Any]:
    """Check the values of a formula's symbols, and give them as floats. Other names are left out."""
    indices = {x.args[1] for x in formula.atoms(*TOTALS)}
    bound = indices.union(*(x.variables for x in formula.atoms(sp.Lambda)))
    symbols = by_name(formula.atoms(sp.Symbol, sp.MatrixSymbol, *RANDOM) - bound)
    if varying := [x for index in indices for x in members_in(formula, index) if not isinstance(x, RANDOM)]:
        raise BadInput(f"the terms of a sum may differ only in Gaussians, and {varying[0]} is none")
    symbols = {name: x for name, x in symbols.items() if not isinstance(x, RANDOM)}
    exact = abstract.checked_values(symbols, {name: x for name, x in named(values).items() if name in symbols})
    if missing := [x for x in symbols if x not in exact or abstract.symbols_in(exact[x])]:
        raise BadInput(f"give a value for {', '.join(missing)}")
    return {name: numeric.Evaluation(x, {}).value[0] if x.is_Matrix else float(x) for name, x in exact.items()}


def _places(indices: list[str], counts: dict[str, int]) -> dict[str, int]:
    """Find the members that indices such as 1, n and i mean. Those with a free index differ from all the others."""
    places = {x: counts.get(x) or int(x) for x in indices if x in counts or (x.isdecimal() and int(x))}
    spare = (k for k in range(1, min(counts.values()) + 1) if k not in places.values())
    for index in (x for x in indices if x in _FREE_INDICES and x not in places):
        places[index] = next(spare, 0)
        if not places[index]:
            raise BadInput(f"a sum over {min(counts.values())} has too few terms for the members {', '.join(indices)}")
    return places


def _sampler(formula: sp.Expr, given: dict[str, Any]) -> _Draws:
    counts: dict[str, dict[str, int]] = {}  # of the sums over each family, by their names
    for body, index, size in (x.args for x in formula.atoms(*TOTALS)):
        for z in members_in(body, index):
            counts.setdefault(z.name.removesuffix(index.name), {})[str(size)] = numeric.whole_size(size, given)
    shapes = {z.name: numeric.shape_of(z, given) for z in sorted(formula.atoms(*RANDOM), key=str)}
    members: dict[str, tuple[str, int]] = {}
    summed = [x.args[1].name for x in formula.atoms(*TOTALS)]
    for family, sizes in sorted(counts.items()):
        indices = [name.removeprefix(family) for name in shapes if name.startswith(family)]
        places = _places(indices, sizes)
        members |= {family + index: (family, place - 1) for index, place in places.items()}
        shape, *_ = (shapes.pop(family + index) for index in indices if index in places or index in summed)
        shapes[family] = (max([*sizes.values(), *places.values()]), *shape)
    normals = sum(map(math.prod, shapes.values()))
    limits.at_most("the normals of one draw", normals, limits.PLAIN_NUMBERS, "average")
    draws = _Draws(formula=formula, given=given, shapes=shapes, members=members)
    trial = draws.evaluated(np.random.default_rng(0), 1)
    limits.at_most("the number of entries", trial.value.size, _MAX_ENTRIES, "average")
    cautions = [Caution(any_tail=True)] * trial.value.size
    return replace(draws, cautions=cautions, block=block_size(max(normals, trial.numbers)))


def average(
    expression: sp.Expr, values: Mapping[str | sp.Expr, object] | None = None, draws: int = 100_000, seed: int = 0
) -> Average:
    """Estimate the expectation of a formula in Gaussians, by drawing them.

    Parameters
    ----------
    expression : SymPy expression
        A number or a matrix. It may hold whatever `theory.expect` takes, and also any inverse, root, determinant,
        operator norm or function of numbers.
    values : mapping, optional
        A number or an array for each symbol, or for its name. A matrix also settles its sizes.
    draws, seed : int

    Returns
    -------
    Average

    Examples
    --------
    >>> from theory import Gaussian
    >>> from theory.symbols import D, d
    >>> Z = Gaussian("Z", (D, d))
    >>> average(sp.Trace((Z.T * Z / D + sp.Identity(d)) ** -1) / d, {d: 4, D: 8})
    0.5... ± 0.000... (100,000 draws)
    """
    expression = expression._sympy_() if hasattr(expression, "_sympy_") else expression
    is_matrix = isinstance(expression, sp.MatrixExpr | sp.MatrixBase)
    formula = as_number(sp.S(expression)) if is_matrix else checked.scalar("expression", expression)
    draws, given = checked.whole("draws", draws, 2, limits.PROMPTS), _numbers(formula, {} if values is None else values)
    sampler = _sampler(formula, given)
    found = estimates(sampler, draws, seed, unit="draws")
    note = next((x.note for x in found if x.note), "")
    if sampler.shapes and formula.has(Application) and not all(x.stderr for x in found):  # as for Max(z − 9, 0)
        note = note or _CONSTANT
    if any(0 < abs(x.mean) + x.stderr < _TINY for x in found):
        note = "the values are too small for their variance to be held in floats; scale the formula"
    mean, stderr = np.array([(x.mean, x.stderr) for x in found]).T.reshape(2, *numeric.shape_of(formula, given))
    if not formula.is_Matrix:
        mean, stderr = mean.item(), stderr.item()
    return Average(mean, stderr, draws, not note, note)
