"""Work out the expectations that stand inside a larger formula, and find what they leave outside."""

import contextlib
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory.algebra import sums
from theory.algebra.expectation import expectation
from theory.inputs.reader import statistics
from theory.models import Unsupported, nodes
from theory.models.nodes import MEANS, RANDOM, TOTALS


def _hides_member(mean: sp.Expr) -> bool:
    """Say whether a single member such as x_1 is held fixed, and stands in the formula only within a sum."""
    counts = {x.args[2] for x in mean.atoms(*TOTALS)}
    unseen = sp.Tuple(*(z for z in mean.args[1:] if not mean.body.has(z)))
    return bool(counts and sums.fixed_indices(unseen, counts) - {"i", "j"})  # x_i stands for its whole family


@lru_cache(maxsize=4096)  # a side of a chain stands in two steps, and its readings share most parts
def worked_out(node: sp.Expr) -> tuple[sp.Expr, Boolean]:
    """Work out every expectation that has a closed form. Return also the condition under which they are finite."""
    if not node.has(*MEANS):
        return node, sp.true
    if isinstance(node, TOTALS):
        body, index, size = node.args
        if not any(nodes.members_in(x, index) for x in outside_means(body)) and index not in body.free_symbols:
            # A term is the same for every example, but for those that it meets under other names.
            met = sorted(sums.fixed_indices(body, {size}))
            fresh = next(str(k) for k in count(1) if str(k) not in met)
            found = [worked_out(nodes.reindexed(body, index, k)) for k in (fresh, *met)]
            return sum((x for x, _ in found[1:]), (size - len(met)) * found[0][0]), sp.And(*(x for _, x in found))
    parts, conditions = zip(*map(worked_out, node.args), strict=True)
    node = node.func(*parts)
    if isinstance(node, MEANS) and not _hides_member(node):
        with contextlib.suppress(Unsupported):
            mean, condition = expectation(node.body, lambda z: statistics.is_among(z, node.args[1:]))
            if condition != sp.false:
                return mean, sp.And(condition, *conditions)
    return node, sp.And(*conditions)


def outside_means(node: sp.Basic) -> Iterator[sp.Basic]:
    """Yield the symbols of a formula that no expectation averages over."""
    if isinstance(node, MEANS):
        yield from node.args[1:]
    elif isinstance(node, (sp.Symbol, sp.MatrixSymbol, *RANDOM)):
        yield node
    else:
        yield from (x for part in node.args for x in outside_means(part))
