"""A sum over examples of degree two is a product of data matrices. Any other splits by which indices coincide."""

from collections.abc import Callable, Iterator
from functools import cache, reduce
from itertools import count, permutations
from operator import mul

import sympy as sp
from sympy.utilities.iterables import multiset_partitions

from theory.algebra import stein
from theory.algebra.polynomials import by_degree, opened, terms_of
from theory.algebra.reading import read_matrix, read_scalar, with_matrices
from theory.algebra.stein import Law
from theory.algebra.words import Invariant, Letter, Sum, added, as_sum, spelt_out
from theory.models import Unsupported, nodes
from theory.models.nodes import RANDOM, TOTALS, members_in, reindexed

MAX_INDICES = 6  # in one product of sums, whose partitions are 203
_FREE_INDICES = ("i", "j", "k", "l")


def _contracted(total: nodes.Total, data: Callable[..., sp.MatrixExpr]) -> sp.Expr:
    """Member i is Zᵀe for the unit vector e, and the sum of eeᵀ is I. That is Stein's rule for e ~ N(0, I)."""
    body, index, size = total.args
    e = sp.MatrixSymbol(f"#e{index}", size, 1)
    rows = {x: data(x, size).T * e for x in members_in(body, index)}
    body = body.xreplace({x: row if x.is_Matrix else sp.Trace(row) for x, row in rows.items()})
    marker = sp.MatrixSymbol("#marker", *body.shape) if body.is_Matrix else None
    scalar = read_scalar(body) if marker is None else (as_sum(Letter(marker).T) * read_matrix(body)).trace()
    law = Law(Sum((), Letter(e).shape), Sum.identity(size), Sum.identity(1))
    parts = by_degree(scalar, [e])
    if not set(parts) <= {0, 1, 2} or index in body.free_symbols:
        raise Unsupported("a sum over examples that is not of degree two in them is no product of data matrices")
    constant, linear, square = (parts.get(k, sp.S.Zero) for k in range(3))
    result = size * constant + with_matrices(linear, {e: sp.OneMatrix(size, 1)}) + stein.averaged(square, {e: law})
    return spelt_out(result) if marker is None else opened(result, marker).written


def in_data_matrices(expression: sp.Expr, data: Callable[..., sp.MatrixExpr]) -> sp.Expr:
    """Write each sum as a product of the matrices that `data(member, count)` gives, whose rows are the members."""
    return sp.bottom_up(expression, lambda x: _contracted(x, data) if isinstance(x, TOTALS) else x)


def in_rows(scalar: sp.Expr, rows: dict[sp.MatrixSymbol, sp.Expr], size: sp.Expr) -> sp.Expr:
    """Write each product of data matrices as a sum. `rows` has the member with the index i of each such matrix."""
    indices = (sp.Symbol(f"#{k}") for k in count())

    def member(x: Letter, index: sp.Symbol) -> sp.MatrixExpr:
        row = sp.S.One if isinstance(x.base, sp.OneMatrix) else reindexed(rows[x.base], "i", index)
        return row if not row.is_Matrix or x.is_transposed else row.T

    def summed(invariant: Invariant) -> sp.Expr:
        word = invariant.word if invariant.kind is sp.Trace else ()
        is_data = [x.base in rows or isinstance(x.base, sp.OneMatrix) for x in word]
        starts = [k for k, x in enumerate(word) if is_data[k] and x.is_transposed]
        paired = {(k + 1) % len(word): k for k in starts}
        inside = any(not x.symbols.isdisjoint(rows) for x, data in zip(word, is_data, strict=True) if not data)
        if not word or inside or set(paired) != {k for k, x in enumerate(word) if is_data[k] and not x.is_transposed}:
            raise Unsupported("here X and y may stand only in the products XᵀX, Xᵀy and yᵀy, and in sums over examples")
        own = {k: next(indices) for k in starts}
        factors = [member(x, own[paired.get(k, k)]) if is_data[k] else x.written for k, x in enumerate(word)]
        numbers, matrices = sp.sift(factors, lambda x: not x.is_Matrix, binary=True)
        body = sp.Mul(*numbers) * (sp.Trace(sp.MatMul(*matrices)) if matrices else 1)
        return reduce(lambda inner, index: nodes.total(inner, index, size), own.values(), body)

    return spelt_out(scalar.xreplace({x: summed(x) for x in scalar.atoms(Invariant) if not x.letters.isdisjoint(rows)}))


def marked(expression: sp.Expr, marks: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Replace each sum by one term with a fresh index, times a mark. `marks` gets each mark's count."""
    if not expression.has(*TOTALS):
        return expression
    if isinstance(expression, TOTALS):
        body, index, size = expression.args
        if index in body.free_symbols or not all(isinstance(x, RANDOM) for x in members_in(body, index)):
            raise Unsupported(f"the terms of a sum over {index} must differ only in their Gaussians")
        marks[mark := sp.Symbol(f"%{len(marks)}", real=True)] = size
        return mark * marked(reindexed(body, index, mark), marks)
    if isinstance(expression, sp.Pow | sp.MatPow) and expression.exp.is_Integer and expression.exp > 0:
        return reduce(mul, (marked(expression.base, marks) for _ in range(min(expression.exp, MAX_INDICES + 1))))
    if not isinstance(expression, sp.Add | sp.Mul | sp.Trace | sp.Transpose):
        raise Unsupported("a sum over examples stands inside a function, an inverse or a denominator")
    return expression.func(*(marked(x, marks) for x in expression.args))


def fixed_indices(expression: sp.Basic, sizes: set[sp.Expr]) -> set[str]:
    """Return the indices of members such as x_1, x_n or x_i, which a sum over their family meets once."""
    found = {x.name.rpartition("_")[2] for x in expression.atoms(*RANDOM) if "_" in x.name}
    numbers = {x for x in found if x.isdigit() and int(x) > 0 and not any((n - int(x)).is_negative for n in sizes)}
    return numbers | {x for x in found if x in _FREE_INDICES or x in map(str, sizes)}


def _coincidences(indices: list[sp.Symbol], fixed: list[str]) -> Iterator[tuple[dict[sp.Symbol, str], int]]:
    """Yield each way to give the indices fixed values or fresh ones, with the number of fresh ones."""
    for blocks in multiset_partitions(indices) if indices else [[]]:
        for chosen in set(permutations([*fixed, *[""] * len(blocks)], len(blocks))) if fixed else [[""] * len(blocks)]:
            fresh = count(1)
            names = [name or f"'{next(fresh)}" for name in chosen]
            yield (
                {index: name for block, name in zip(blocks, names, strict=True) for index in block},
                list(chosen).count(""),
            )


def by_coincidences(scalar: sp.Expr, marks: dict[sp.Symbol, sp.Expr], fixed: set[str]) -> sp.Expr:
    """Return a formula without marks that has the same mean, as the members of a family can be exchanged."""
    size, *others = set(marks.values())
    if others:
        raise Unsupported("its sums run over different numbers of examples")
    suffixes, parts = tuple(f"_{x}" for x in (*marks, *fixed)), []

    @cache
    def renamed(invariant: Invariant, names: tuple[tuple[sp.Symbol, str], ...]) -> sp.Expr:
        return read_scalar(reduce(lambda x, pair: reindexed(x, *pair), names, invariant.meaning))

    def varies(x: sp.Basic) -> bool:
        return x in marks or (isinstance(x, Invariant) and any(y.name.endswith(suffixes) for y in x.letters))

    for product, coefficient in terms_of(scalar, varies).items():
        indices = sorted(product.free_symbols & marks.keys(), key=str)
        if len(indices) > MAX_INDICES:
            raise Unsupported(f"it multiplies more than {MAX_INDICES} sums over examples, the limit")
        body = product.xreplace(dict.fromkeys(indices, sp.S.One))
        own = {x: [i for i in indices if members_in(x.meaning, i)] for x in body.atoms(Invariant)}
        met = sorted(x for x in fixed if any(members_in(y.meaning, x) for y in own))
        for names, fresh in _coincidences(indices, met):
            term = body.xreplace({x: renamed(x, tuple((i, names[i]) for i in its)) for x, its in own.items()})
            parts.append(((term, len(met), fresh), coefficient))
    return sp.Add(
        *(
            sp.Mul(x, term, *(size - taken - k for k in range(fresh)))
            for (term, taken, fresh), x in added(parts).items()
        )
    )
