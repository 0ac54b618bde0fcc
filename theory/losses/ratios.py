"""This module derives the moments of softmax outputs as series in 1/D, for any scores and values.

docs/derivation.md has the steps.

Scale a head's weights w to mean 1. Its output less its target μ is then X/(1 + Y), with

    X = mean of w·(value − μ) + w_q·(value_q − μ)/D        Y = mean of w − 1 + w_q/D

The results are polynomials with integer coefficients in the quantities of `ATOMS`.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import combinations_with_replacement, product

import sympy as sp
from sympy.polys.rings import PolyElement

Atom = tuple[str, tuple[int, ...]]  # a quantity that depends on θ and the query, and the heads that it belongs to
Weights = tuple[tuple[Atom, int], ...]  # a product of powers of the exponential ones

# C is the covariance of an example.
ATOMS: tuple[Atom, ...] = (
    *(("weights", heads) for heads in ((0, 0), (0, 1), (1, 1))),  # exp C(score, score)
    *(("own weight", (head,)) for head in (0, 1)),  # w_q
    *(("shift", heads) for heads in product((0, 1), repeat=2)),  # C(value, score)
    ("values", (0, 1)),  # C(value, value)
    *(("own value", (head,)) for head in (0, 1)),  # value_q − μ
)
MISS: Atom = ("miss", (0,))  # the sum of all targets, less θᵀx_q
_RING, *_GENERATORS = sp.ring(f"x:{len(ATOMS)}", sp.ZZ)

Powers = tuple[int, ...]  # of X₀, X₁, Y₀ and Y₁. Those of the X are 0 or 1


def _atom(name: str, *heads: int) -> PolyElement:
    return _GENERATORS[ATOMS.index((name, heads))]


def _splits(powers: Powers) -> Iterator[tuple[int, Powers, Powers]]:
    """Yield the number of ways to choose a block that holds the first factor, that block, and the rest."""
    first = next(i for i, n in enumerate(powers) if n)
    others = [n - (i == first) for i, n in enumerate(powers)]
    for rest in product(*(range(n + 1) for n in others)):
        yield math.prod(map(math.comb, others, rest)), tuple(n - m for n, m in zip(powers, rest, strict=True)), rest


@cache
def _example_moment(powers: Powers) -> PolyElement:
    """Return a moment of one example's w·(value − μ) and w. The weights give a mass, and shift the values' means."""
    counts = powers[0] + powers[2], powers[1] + powers[3]
    mass = _atom("weights", 0, 1) ** math.prod(counts)
    means = _RING.one
    for h in (0, 1):
        mass *= _atom("weights", h, h) ** math.comb(counts[h], 2)
        if powers[h]:
            means *= (counts[h] - 1) * _atom("shift", h, h) + counts[1 - h] * _atom("shift", h, 1 - h)
    return mass * (means + powers[0] * powers[1] * _atom("values", 0, 1))


@cache
def _example_cumulant(powers: Powers) -> PolyElement:
    parts = (
        ways * _example_cumulant(block) * _example_moment(rest) for ways, block, rest in _splits(powers) if any(rest)
    )
    return _example_moment(powers) - sum(parts)


def _own_token(block: Powers) -> PolyElement:
    """Return D times the mean of one X or Y."""
    head = block.index(1) % 2
    return _atom("own weight", head) * (_atom("own value", head) if block[head] else 1)


@cache
def _moment(powers: Powers, order: int, own_token: bool) -> PolyElement:
    """Return the coefficient of 1/D^order in the mean of a product.

    A cumulant of n ≥ 2 means is an example's over D^(n−1).
    """
    if not any(powers):
        return _RING(int(order == 0))
    result = _RING.zero
    if sum(powers) > 2 * order:
        return result
    for ways, block, rest in _splits(powers):
        size = sum(block)
        if size == 1 and own_token:
            result += _own_token(block) * _moment(rest, order - 1, own_token)
        elif 1 < size <= order + 1:
            result += ways * _example_cumulant(block) * _moment(rest, order - size + 1, own_token)
    return result


@cache
def _mean(order: int, own_token: bool) -> PolyElement:
    """Return the coefficient of 1/D^order in E X₀/(1 + Y₀)."""
    return sum((-1) ** m * _moment((1, 0, m, 0), order, own_token) for m in range(2 * order))


@cache
def _mean_product(order: int, own_token: bool) -> PolyElement:
    """Return the coefficient of 1/D^order in E X₀X₁/((1 + Y₀)(1 + Y₁))."""
    powers = product(range(2 * order - 1), repeat=2)
    return sum((-1) ** (m + n) * _moment((1, 1, m, n), order, own_token) for m, n in powers)


def loss_terms(heads: int, order: int, own_token: bool, biased: bool) -> dict[Weights, Counter[tuple[Atom, ...]]]:
    """Return the coefficient of 1/D^order in E(miss + Σ X/(1 + Y))²: for each weight, how often each product occurs."""
    pairs = combinations_with_replacement(range(heads), 2)
    parts: list[tuple[int, list[Atom], tuple[int, int], PolyElement]] = [
        (1 if h == k else 2, [], (h, k), _mean_product(order, own_token)) for h, k in pairs
    ]
    parts += [(2, [MISS], (h, h), _mean(order, own_token)) for h in range(heads) if biased]
    result: dict[Weights, Counter[tuple[Atom, ...]]] = defaultdict(Counter)
    for times, factors, pair, polynomial in parts:
        atoms = [(name, tuple(pair[i] for i in places)) for name, places in ATOMS]
        for powers, count in polynomial.items():
            found = [atom for atom, power in zip(atoms, powers, strict=True) for _ in range(power)]
            weights = Counter(atom for atom in found if "weight" in atom[0])
            rest = sorted(atom for atom in found if atom not in weights)
            result[tuple(sorted(weights.items()))][(*factors, *rest)] += times * int(count)
    return result
