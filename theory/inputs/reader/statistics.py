"""Sums over examples, expectations, variances and covariances. They are read here, and worked out elsewhere."""

import re
from collections.abc import Callable, Collection

import sympy as sp

from theory.inputs.reader import matrices, scripts
from theory.inputs.reader.arithmetic import RELATIONS, operand
from theory.inputs.reader.cursor import Cursor
from theory.inputs.reader.latex import NAMES, Token, closing
from theory.inputs.reader.scope import Scope
from theory.models import nodes
from theory.models.errors import BadInput

_RANGE = re.compile(r"(?P<indices>[a-z](?:,[a-z])*)(?:==1|∈\[(?P<count>\w+)\]|!=(?P<other>[a-z]))?")
_NOT_IN_LISTS = (*RELATIONS, "+", "-", "*", "/", "|", "‖", "mid")


def summation(
    cursor: Cursor, start: int, lower: str, upper: sp.Expr | None, read_term: Callable[[Cursor], sp.Expr]
) -> sp.Expr:
    """Read the term of a sum with these limits, and return the sum. It runs from 1, or over all pairs i ≠ j."""
    scope, outer, match = cursor.scope, cursor.indices, _RANGE.fullmatch(lower or "i")
    if match is None:
        raise BadInput(f"the sum {cursor.source(start)} is not read; a sum runs from i = 1 to n, or over i ≠ j")
    count = scope.number(match["count"]) if match["count"] else scope.count if upper is None else upper
    if count is None:
        raise BadInput(f"the sum {cursor.source(start)} needs an upper limit, as in \\sum_{{i=1}}^n")
    indices, other = sp.symbols(match["indices"], real=True, seq=True), match["other"]
    if other and other not in outer and match["indices"] in outer:  # the outer sum's index is the one that is fixed
        indices, other = [sp.Symbol(other, real=True)], match["indices"]
    cursor.indices = {*outer, *map(str, indices)}
    term = matrices.fitted(operand(read_term(cursor)), scope.size)
    if other:
        *indices, last = indices
        twin, is_single = (
            sp.Symbol(other, real=True),
            nodes.members_in(term, last) and not nodes.members_in(term, other),
        )
        term = matrices.add(nodes.total(term, last, count), -nodes.reindexed(term, last, twin).xreplace({last: twin}))
        if other not in cursor.indices:  # or an outer sum runs over it
            if other < last.name or is_single:
                raise cursor.ambiguous(start, f"a sum with {other} fixed", "one over pairs", "write the outer sum")
            indices.append(twin)
    cursor.indices = outer
    for index in indices:
        term = nodes.total(term, index, count)
    return term


def named_gaussians(tokens: list[Token], scope: Scope, *, derived: bool = False) -> set[sp.Expr] | None:
    """Return the Gaussians that a list such as x_1, …, x_n, w names, or None if something else is in it.

    With `derived`, a name such as y_i counts for the members of other families that make it up.
    """
    words, at, found = [], 0, set[sp.Expr]()
    is_range = any(x.text.endswith("dots") or x.text == ":" for x in tokens)
    while at < len(tokens) and tokens[at].sign != "∼":
        is_script = tokens[at].sign in ("_", "^") and at + 1 < len(tokens)
        stop = closing(tokens, at + 1) + 1 if is_script else at + 1
        if tokens[at].sign in _NOT_IN_LISTS or tokens[at].kind == "function":
            raise BadInput("an expectation may be over or given a list of Gaussians, but not an event or a formula")
        if tokens[at].kind in NAMES:
            words.append(tokens[at].text)
        elif is_script and tokens[at - 1].kind in NAMES:
            words[-1] += "_" + scripts.spelt(tokens[at + 1 : stop]).replace("*", "star")
        at = stop
    for name in words:
        stem = name.partition("_")[0]
        is_family = stem in scope.families and name not in scope.values and (is_range or name == stem)
        value = (
            scope.families[stem] if is_family else scope.value(name if scope.holds(name) else name.replace("bold", ""))
        )
        if isinstance(value, nodes.RANDOM):
            found.add(value)
        elif derived and value is not None and stem in scope.families:
            found |= nodes.members_in(value, "i" if is_family else name.partition("_")[2])
        else:
            return None
    return found


def is_example(z: sp.Expr) -> bool:
    """Say whether a Gaussian has an index such as 1 or i, which the query has not."""
    return bool(re.search(r"_(i?\d+|[ijkln:])$", z.name))


def is_among(z: sp.Expr, listed: Collection[sp.Expr]) -> bool:
    """Say whether a Gaussian is listed. A member with the index i stands for its whole family."""
    stem = z.name.rpartition("_")[0]
    return any(z.name == x.name or (is_example(z) and x.name in (f"{stem}_i", f"{stem}_j")) for x in listed)


def statistic(name: str, arguments: list[sp.Expr], given: Collection[sp.Expr]) -> sp.Expr:
    """Return E, Var or Cov of some formulas, with some Gaussians held fixed."""

    def mean(body: sp.Expr) -> sp.Expr:
        return nodes.mean_of(body, *sorted(given, key=str))

    first, last = arguments[0], arguments[-1]
    if len(arguments) > (2 if name == "Cov" else 1):
        raise BadInput(f"{name} has {len(arguments)} arguments")
    if name == "E":
        return mean(first)
    if any(matrices.is_matrix(x) and x.cols != 1 for x in arguments):
        raise BadInput(f"{name} takes numbers or column vectors")
    turned = last.T if matrices.is_matrix(last) else last
    return matrices.add(mean(matrices.multiply(first, turned)), -matrices.multiply(mean(first), mean(turned)))
