"""The way a prediction is written shows which sizes it needs, what it sees of a prompt, and what it is linear in."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from theory.models import values
from theory.models.nodes import TOTALS, members_in
from theory.models.numeric import factors
from theory.symbols import D, d

_PROMPT = {"X": (D, d), "y": (D, 1), "x_q": (d, 1)}


def _parts(node: sp.Basic) -> set[Any]:
    return node.atoms(sp.Expr, sp.MatrixExpr)


def _meeting(node: Any) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    if isinstance(node, sp.MatMul):
        yield from ((left.cols, right.rows) for left, right in pairwise(x for x in node.args if x.is_Matrix))
    elif isinstance(node, sp.MatAdd | sp.HadamardProduct):
        yield from (pair for x in node.args for pair in zip(x.shape, node.shape, strict=True))
    elif isinstance(node, sp.Trace | sp.Determinant | sp.MatPow):
        yield node.args[0].shape
    elif isinstance(node, sp.MatrixSymbol) and node.name in _PROMPT:
        yield from zip(node.shape, _PROMPT[node.name], strict=True)
    elif isinstance(node, TOTALS):
        yield node.args[2], D
        yield from ((x.rows, d) for x in members_in(node.body, node.args[1]) if x.is_Matrix)


@lru_cache(maxsize=256)
def equal_sizes(prediction: sp.Expr) -> frozenset[sp.Tuple]:
    """List the pairs of sizes that are written differently, and have to be equal."""
    return frozenset(sp.Tuple(a, b) for node in _parts(prediction) for a, b in _meeting(node) if a != b)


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
    return not any(x.has(D) for x in equal_sizes(prediction)) and all(map(_ignores_rotations, _parts(prediction)))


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
    elif isinstance(node, sp.Mul) and len(places := [k for k, x in enumerate(node.args) if varies(x)]) == 1:
        before, (factor, *after) = node.args[: places[0]], node.args[places[0] :]
        if not factor.is_Matrix:
            yield from _pulled(factor, _inner(weight, _product(*before, *after)), names)
            return
        left, right = ([sp.Transpose(x) if x.is_Matrix else x for x in reversed(side)] for side in (before, after))
        yield from _pulled(factor, _product(*left, weight, *right), names)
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


def weights(prediction: sp.Expr) -> sp.Expr | None:
    """Give the w of a prediction that is wᵀx_q."""
    try:
        found = coefficients(prediction, ("x_q",))
    except values.Unsupported:
        return None
    return None if "" in found else found["x_q"]
