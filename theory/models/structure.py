"""The way a prediction is written shows which sizes it needs, what it sees of a prompt, and what it is linear in."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from theory.models import values
from theory.models.nodes import TOTALS, SmallestEigenvalue, members_in
from theory.symbols import D, d

_PROMPT = {"X": (D, d), "y": (D, 1), "x_q": (d, 1), "x_i": (d, 1)}  # an example in a sum is x_i1, x_i2, …
_UNROLLED = 8  # the highest power whose factors join the product around it


def _transposed(parts: Sequence[sp.Expr]) -> list[sp.Expr]:
    return [sp.Transpose(x) if x.is_Matrix else x for x in reversed(parts)]


def factors(node: sp.Expr) -> list[sp.Expr]:
    """List the numbers and matrices of a product, in order."""
    if isinstance(node, sp.Mul):
        return [y for x in node.args for y in factors(x)]
    if isinstance(node, sp.MatPow) and node.exp in range(1, _UNROLLED + 1):
        return factors(node.base) * int(node.exp)
    if isinstance(node, sp.Transpose) and isinstance(node.arg, sp.MatMul):
        return _transposed(factors(node.arg))
    return [node]


@lru_cache(maxsize=256)
def meeting_sizes(formula: sp.Expr) -> frozenset[sp.Tuple]:
    """List the pairs of sizes that are written differently, and that a formula's operations need to be equal."""
    pairs = [x.args[0].shape for x in formula.atoms(sp.Trace, sp.Determinant, sp.MatPow, SmallestEigenvalue)]
    for node in formula.atoms(sp.MatMul):
        pairs += [(left.cols, right.rows) for left, right in pairwise(x for x in node.args if x.is_Matrix)]
    for node in formula.atoms(sp.MatAdd, sp.HadamardProduct):
        pairs += [pair for x in node.args for pair in zip(x.shape, node.shape, strict=True)]
    return frozenset(sp.Tuple(a, b) for a, b in pairs if a != b)


@lru_cache(maxsize=256)
def equal_sizes(prediction: sp.Expr) -> frozenset[sp.Tuple]:
    """Add to the `meeting_sizes` those that make a prediction's X, y, x_q and examples fit the prompt."""
    pairs = [(x.args[2], D) for x in prediction.atoms(*TOTALS)]
    for x in prediction.atoms(sp.MatrixSymbol):
        pairs += zip(x.shape, _PROMPT.get(re.sub(r"(?<=^x_i)\d+$", "", x.name), x.shape), strict=True)
    return meeting_sizes(prediction) | {sp.Tuple(a, b) for a, b in pairs if a != b}


def _degree(node: sp.Basic, members: set[Any]) -> int | None:
    """Give the degree of a polynomial in which all terms have the same, and None for anything else."""
    if node in members or not node.has(*members):
        return int(node in members)
    is_power = isinstance(node, sp.Pow | sp.MatPow) and node.exp.is_Integer and node.exp > 0
    if isinstance(node, (sp.Trace, sp.Transpose, MatrixElement, *TOTALS)) or is_power:
        inner = _degree(node.args[0], members)
        return inner and inner * (int(node.exp) if is_power else 1)
    found: list[Any] = [_degree(x, members) for x in node.args]
    if node.is_Mul and None not in found:
        return sum(found)
    return found[0] if node.is_Add and len(set(found)) == 1 else None


def _spans_examples(node: Any) -> bool:
    return isinstance(node, sp.MatrixExpr) and sp.Tuple(*node.shape).has(D)


def _ignores_rotations(node: Any) -> bool:
    """Tell whether this step is the same for rotated examples, and without the rows that the rotation makes 0."""
    if isinstance(node, TOTALS):
        body, index, _ = node.args
        return _degree(body, members_in(body, index)) == 2
    if isinstance(node, sp.MatrixSymbol):
        return node.name in _PROMPT or not _spans_examples(node)
    if isinstance(node, sp.Trace):  # a product that passes through another size has no part in the dropped rows
        return not all(x.shape == (D, D) for x in factors(node.arg) if x.is_Matrix) or not _spans_examples(node.arg)
    if isinstance(node, sp.Add | sp.Mul | sp.MatPow | sp.Transpose | sp.Identity | sp.ZeroMatrix):
        return not node.is_Matrix or all(x == D or not sp.S(x).has(D) for x in node.shape)
    return not any(map(_spans_examples, (node, *node.args)))


@lru_cache(maxsize=256)
def sees_only_gram(prediction: sp.Expr) -> bool:
    """Tell whether a prediction depends on the examples only through XᵀX, Xᵀy, yᵀy and their number."""
    fixes_length = any(x.has(D) for x in equal_sizes(prediction))
    return not fixes_length and all(map(_ignores_rotations, prediction.atoms(sp.Expr)))


def _product(*parts: sp.Expr) -> sp.Expr:
    """Multiply without working anything out."""
    matrices, numbers = sp.sift([y for x in parts for y in factors(x)], lambda x: x.is_Matrix, binary=True)
    kept = [x for x in matrices if not x.is_Identity] or matrices[:1]
    return sp.MatMul(*numbers, *kept) if kept else sp.Mul(*numbers)


def _inner(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    return sp.Trace(_product(sp.Transpose(left), right)) if left.is_Matrix else left * right


def _pulled(node: Any, weight: sp.Expr, names: Collection[str]) -> Iterator[tuple[str, sp.Expr]]:
    """Write ⟨weight, node⟩ as a sum of terms ⟨coefficient, symbol⟩. A term without a symbol has the name ""."""

    def varies(x: sp.Basic) -> bool:
        return any(symbol.name in names for symbol in x.free_symbols)

    if not varies(node):
        yield "", _inner(weight, node)
    elif isinstance(node, sp.Symbol | sp.MatrixSymbol):
        yield node.name, weight
    elif isinstance(node, sp.Add):
        yield from (term for x in node.args for term in _pulled(x, weight, names))
    elif isinstance(node, sp.Trace):
        yield from _pulled(node.arg, _product(weight, sp.Identity(node.arg.rows)), names)
    elif isinstance(node, sp.Transpose):
        yield from _pulled(node.arg, sp.Transpose(weight), names)
    elif isinstance(node, sp.MatrixBase):
        yield from (term for at, x in node.todok().items() for term in _pulled(x, MatrixElement(weight, *at), names))
    elif isinstance(node, TOTALS):
        for name, x in _pulled(node.body, weight, names):
            yield name, TOTALS[bool(x.is_Matrix)](x, *node.args[1:])
    elif isinstance(node, sp.Mul) and (varying := list(map(varies, node.args))).count(True) == 1:
        before, (factor, *after) = node.args[: (k := varying.index(True))], node.args[k:]
        if factor.is_Matrix:
            yield from _pulled(factor, _product(*_transposed(before), weight, *_transposed(after)), names)
        else:
            yield from _pulled(factor, _inner(weight, _product(*before, *after)), names)
    else:
        raise values.Unsupported(f"{values.shown(node)} is not written as a sum of terms that each hold one of them")


@lru_cache(maxsize=256)
def coefficients(prediction: sp.Expr, names: tuple[str, ...]) -> dict[str, sp.Expr]:
    """Give the coefficient of each symbol, in its shape, and under the name "" any part that holds none of them.

    It raises `Unsupported` unless the prediction is linear in the symbols with these names.
    """
    terms = defaultdict(list)
    for name, x in _pulled(prediction, sp.S.One, names):
        terms[name].append(x)
    return {name: (sp.MatAdd if x[0].is_Matrix else sp.Add)(*x) if x[1:] else x[0] for name, x in terms.items()}


@lru_cache(maxsize=256)
def weights(prediction: sp.Expr) -> sp.Expr | None:
    """Give the w of a prediction that is wᵀx_q."""
    try:
        found = coefficients(prediction, ("x_q",))
    except values.Unsupported:
        return None
    return None if "" in found else found["x_q"]
