"""This module describes a predictor that is written as a formula."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sympy as sp

from theory import symbols as prompt
from theory.models import abstract, nodes, structure, values
from theory.models.description import among, by_name
from theory.models.errors import BadInput
from theory.models.numeric import Evaluation
from theory.models.predictor import Predictor
from theory.models.values import Array

# A row and its label, which sums over examples run over with the index i or any other.
ROW, LABEL = sp.MatrixSymbol("x_i", prompt.d, 1), sp.Symbol("y_i", real=True)
INDEX = sp.Symbol("i", positive=True, integer=True)
_CHUNK = 2**18  # numbers in the largest array of a batch, which then stays in the cache


def _over_examples(body: sp.Expr, *limits: sp.Tuple) -> sp.Expr:
    """Read SymPy's Sum(f(X[i, :], y[i, 0]), (i, 0, D - 1)) as a sum over examples."""
    for index, first, last in limits:
        row, label = (nodes.reindexed(x, INDEX, index) for x in (ROW, LABEL))
        body = body.xreplace({prompt.X[index, :]: row.T, prompt.y[index, 0]: label})
        if (first, last) != (0, prompt.D - 1) or index in body.free_symbols:
            raise BadInput(
                "a sum over i runs from 0 to D - 1, over examples X[i, :] and labels y[i, 0]. SymPy writes an entry "
                "of a product as other sums, so for M[0, 0] of a 1×1 product write M itself, or sp.Trace(M)"
            )
        body = nodes.total(nodes.as_number(body), index, prompt.D)
    return body


@dataclass(frozen=True, repr=False)
class Model(Predictor):
    """This predictor is a formula in the prompt: the D×d examples X, their labels y, and the query x_q.

    Parameters
    ----------
    prediction : str or SymPy expression
        A plain formula or LaTeX, in which a sum over i runs over the examples x_i and their labels y_i. A SymPy
        expression uses X, y, x_q, D and d from `theory.symbols`.
    symbols : list of MatrixSymbol, optional
        The vectors and matrices that a text uses. Its other names are numbers.

    Examples
    --------
    >>> from theory import Task, exact_loss
    >>> from theory.symbols import D, X, x_q, y
    >>> exact_loss(Model(x_q.T * X.T * y / D), Task(3, 20))
    0.2 (closed form)
    """

    prediction: str | sp.Expr
    symbols: Sequence[sp.MatrixSymbol] = ()

    def __post_init__(self) -> None:
        prediction = self.prediction
        if isinstance(prediction, str):
            from theory.inputs import formulas  # which imports this package

            listed = values.several("symbols", self.symbols, sp.Basic, 1000, "symbols") if self.symbols else ()
            prediction = formulas.prediction(prediction, by_name(listed))
        if isinstance(prediction := nodes.as_number(prediction), sp.MatrixExpr):
            raise BadInput(f"a prediction is one number, but this is {prediction.rows}×{prediction.cols}")
        prediction = values.scalar("prediction", prediction).replace(sp.Sum, _over_examples)
        if prediction.has(*nodes.RANDOM, *nodes.MEANS):
            raise BadInput("a prediction may depend on the prompt, but not on a Gaussian of its own or an expectation")
        vars(self._made_from(self.prediction)).update(prediction=prediction, symbols=())
        by_name(self.free_symbols)
        if loose := sorted(x.name for x in self.free_symbols if x.name in (ROW.name, LABEL.name)):
            raise BadInput(f"{loose[0]} stands outside any sum over i")

    @functools.cached_property
    def free_symbols(self) -> set[sp.Symbol]:
        """Return the model's parameters. The prompt and its sizes are none, as they come from the task."""
        formula = sp.S(self.prediction)
        bound = {f"{stem}{x.args[1]}" for x in formula.atoms(*nodes.TOTALS) for stem in ("x_", "y_", "")}
        return {x for x in abstract.symbols_in(formula) if x.name not in {*bound, "X", "y", "x_q", "d", "D"}}

    def _formula(self, X: sp.MatrixExpr, y: sp.MatrixExpr, query: sp.MatrixExpr) -> sp.Expr:
        return abstract.replaced(self.prediction, {"X": X, "y": y, "x_q": query, "D": X.rows, "d": X.cols})

    def _replace(self, given: Mapping[str, sp.Expr], **fields: Any) -> Self:
        """A task's symbols are not the prompt. D stays a symbol, unless a matrix of parameters needs its value."""
        own = {x.name for x in abstract.symbols_in(sp.Tuple(*self.free_symbols))} | {"d"}
        return super()._replace(among(given, own), **fields)

    def _check_sizes(self, D: sp.Expr, d: sp.Expr) -> None:
        """Refuse a prompt of this size if it does not fit. A size that is a parameter may still come to fit."""
        sizes = {"D": D, "d": d}
        powers = (x for x in sp.S(self.prediction).atoms(sp.Pow) if not x.has(sp.MatrixSymbol, *nodes.TOTALS))
        if any(x.exp.is_negative and abstract.replaced(x.base, sizes) == 0 for x in powers):
            raise BadInput(f"the prediction divides by zero at D = {D} and d = {d}")
        for pair in sorted(structure.equal_sizes(self.prediction), key=str):
            first, second = found = abstract.replaced(pair, sizes)
            if first != second and found.free_symbols <= sp.Tuple(D, d).free_symbols:
                raise BadInput(
                    f"the matrices of this model do not fit a prompt with D = {D} and d = {d}: "
                    f"they need {pair[0]} = {pair[1]}"
                )

    def _predict(self, x: Array, y: Array, query: Array) -> Array:
        prompts = x.reshape(-1, *x.shape[-2:]), y.reshape(-1, y.shape[-1]), query.reshape(-1, x.shape[-1])
        return on_prompts(self.prediction, *prompts, y.shape[-1]).reshape(y.shape[:-1])


def on_prompts(
    formula: sp.Expr, x: Array, y: Array, query: Array, D: int, parameters: dict[str, Array] | None = None
) -> Array:
    """Give a formula's entries (prompts, entries). The examples may be fewer than D, if they have their Gram matrix."""
    parts, start, (rows, d) = [], 0, x.shape[1:]
    count = _CHUNK // max(rows, d) ** (2 + nodes.depth(formula))  # the first part shows how many really fit
    prompts = {"X": x, "y": y[..., None], "x_q": query[..., None], "x_": x[..., None], "y_": y[..., None, None]}
    while start < len(x):
        at = slice(start, start := start + max(count, 1))
        given = {name: array[at] for name, array in prompts.items()} | (parameters or {})
        found = Evaluation(formula, given | {"D": D, "d": d}, {"D": rows})
        parts.append(np.broadcast_to(found.value, (size := len(x[at]), *found.value.shape[1:])).reshape(size, -1))
        count = _CHUNK * size // found.numbers
    result = np.concatenate(parts or [np.empty((0, 1))])
    if np.isnan(result).any():
        raise BadInput(f"{values.shown(formula)} is not a real number for some prompts")
    return result
