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


def _in_range(node: sp.Expr) -> Boolean:
    """Return the condition that a member such as x_3 is among those of the sums, as it is taken to be."""
    counts = {x.args[2] for x in node.atoms(*TOTALS)}
    return sp.And(*(n >= int(k) for k in sums.fixed_indices(node, counts) - {"1"} if k.isdigit() for n in counts))


def _may_meet(mean: sp.Expr, index: sp.Symbol) -> bool:
    """Say whether the example with this index may be another one that an expectation speaks of."""
    own = nodes.members_in(mean, index)
    others = mean.atoms(*RANDOM) - own - {z for z in mean.args[1:] if z.name.endswith(("_i", "_j"))}
    return any(statistics.is_among(z, [nodes.member(x, "i", index.name) for x in own]) for z in others)


@lru_cache(maxsize=4096)  # a side of a chain stands in two steps, and its readings share most parts
def worked_out(node: sp.Expr) -> tuple[sp.Expr, Boolean]:
    """Work out every expectation that has a closed form. Return also the condition under which they are finite."""
    if not node.has(*MEANS):
        return node, sp.true
    if isinstance(node, TOTALS):
        body, index, size = node.args
        varies = index in body.free_symbols or any(nodes.members_in(x, index) for x in outside_means(body))
        if not varies and all(x.args[2] == size for x in body.atoms(*TOTALS)):
            # A term is the same for every example, but for those that it meets under other names.
            met = sorted(sums.fixed_indices(body, {size}))
            fresh = next(str(k) for k in count(1) if str(k) not in met)
            found = [worked_out(nodes.reindexed(body, index, k)) for k in (fresh, *met)]
            total = sum((x for x, _ in found[1:]), (size - len(met)) * found[0][0])
            return total, sp.And(_in_range(node), *(x for _, x in found))
        if any(_may_meet(x, index) for x in body.atoms(*MEANS)):
            return node, sp.true
    parts, conditions = zip(*map(worked_out, node.args), strict=True)
    node = node.func(*parts)
    if isinstance(node, MEANS) and not _hides_member(node):
        with contextlib.suppress(Unsupported):
            mean, condition = expectation(node.body, lambda z: statistics.is_among(z, node.args[1:]), node.args[1:])
            if condition != sp.false:
                return mean, sp.And(condition, _in_range(node), *conditions)
    return node, sp.And(*conditions)


def outside_means(node: sp.Basic) -> Iterator[sp.Basic]:
    """Yield the symbols of a formula that no expectation averages over."""
    if isinstance(node, MEANS):
        yield from node.args[1:]
    elif isinstance(node, (sp.Symbol, sp.MatrixSymbol, *RANDOM)):
        yield node
    else:
        yield from (x for part in node.args for x in outside_means(part))
