"""Recognise softmax heads in a `Model`, so that they have the expansion and the quadrature of `Attention`.

Each distinct exponent within a sum is read as a head's score, and what that head gives on one example as its value.
That is only a guess. It counts if the heads' own formula then equals the model's.
"""

import contextlib
from functools import lru_cache
from typing import Any

import sympy as sp

from theory.algebra.expectation import Derivation
from theory.algebra.polynomials import by_degree, opened, terms_of
from theory.algebra.reading import read_scalar
from theory.algebra.words import Invariant, Sum, spelt_out
from theory.models import Attention, Head, Model, nodes
from theory.models.description import bind
from theory.models.errors import BadInput
from theory.models.formula import INDEX, LABEL, ROW


def _with_symbols(prediction: sp.Expr, size: sp.Expr, sums: dict[sp.Expr, sp.Dummy]) -> sp.Expr:
    """Write a prediction in words, with a symbol for the sum of each product of one example's quantities."""

    def varies(x: sp.Basic) -> bool:
        return x == LABEL or (isinstance(x, Invariant) and any(y.name == ROW.name for y in x.letters))

    def words(x: sp.Expr) -> sp.Expr:
        return sp.powsimp(read_scalar(x), combine="exp").replace(sp.exp, lambda y: sp.exp(sp.expand(y)))

    def summed(total: sp.Expr) -> sp.Expr:
        terms = terms_of(words(nodes.reindexed(total.body, total.args[1], INDEX)), varies)
        return sp.Add(*(x * (size if key == 1 else sums.setdefault(key, sp.Dummy())) for key, x in terms.items()))

    return words(prediction.xreplace({x: summed(x) for x in prediction.atoms(*nodes.TOTALS)}))


@lru_cache(maxsize=64)
def _recognised(model: Model, d: sp.Expr) -> Attention | None:
    size, derivation, sums = sp.Dummy(positive=True, integer=True), Derivation(), dict[sp.Expr, sp.Dummy]()
    row, query = sp.MatrixSymbol(ROW.name, d, 1), sp.MatrixSymbol("x_q", d, 1)
    prompt = sp.MatrixSymbol("X", size, d), sp.MatrixSymbol("y", size, 1), query
    typed = _with_symbols(derivation.prepared(model._formula(*prompt)), size, sums)
    weights = {key: sp.Mul(*key.atoms(sp.exp)) for key in sums}
    attend_to_self = typed.has(sp.exp)
    alone = typed.xreplace(dict.fromkeys(typed.atoms(sp.exp), 0))
    heads = []
    for weight in sorted(set(weights.values()), key=str):  # a head without scores has the weight 1
        on_one = {
            x: 1 if key == weights[key] else key / weight * int(weights[key] == weight) for key, x in sums.items()
        }
        value = sp.expand(sp.cancel(alone.xreplace(on_one) * (size + int(attend_to_self) if weight == 1 else 1)))
        score = sp.Add(*(x.exp for x in weight.atoms(sp.exp)))
        if any(set(by_degree(score + value, [z])) - {0, 1} for z in (row, query)):
            return None
        A = Sum.of(((word[:-1], x) for word, x in opened(score, row).terms if word[-1].base == query), (d, d))
        b, u = (x.written if x.terms else None for x in (opened(score.diff(LABEL), query), opened(value, row)))
        heads.append(
            Head(spelt_out(A.written if A.multiple is None else A.multiple), spelt_out(value.diff(LABEL)), b=b, u=u)
        )

    guess = Attention(heads, attend_to_self=attend_to_self)
    if any(x.name in ("X", "y", size.name, ROW.name, LABEL.name, query.name) for x in guess.free_symbols):
        return None
    gap = typed - _with_symbols(guess._formula(*prompt), size, sums)
    return bind(guess, derivation.given) if sp.cancel(sp.together(gap)) == 0 else None


def as_heads(model: Any, d: sp.Expr) -> Any:
    """Return the softmax heads that a `Model` can be seen to equal in d dimensions, or else the predictor itself."""
    if isinstance(model, Model) and any(x.body.has(sp.exp) for x in sp.S(model.prediction).atoms(*nodes.TOTALS)):
        with contextlib.suppress(BadInput):
            return _recognised(model, d) or model
    return model
