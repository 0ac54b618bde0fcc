"""A predictor that is written as a formula."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
from sympy.matrices.exceptions import ShapeError
from sympy.matrices.expressions.matexpr import MatrixElement

from theory import symbols as prompt
from theory.models import abstract, nodes, values
from theory.models.description import by_name
from theory.models.errors import BadInput
from theory.models.numeric import Evaluation
from theory.models.predictor import Predictor
from theory.models.values import Array

# A row and its label, which sums over examples run over with the index i or any other.
ROW, LABEL = sp.MatrixSymbol("x_i", prompt.d, 1), sp.Symbol("y_i", real=True)
INDEX = sp.Symbol("i", positive=True, integer=True)
_CHUNK = 2**18  # numbers in the largest array of a batch, which then stays in the cache


def _with_members(node: sp.Basic) -> sp.Basic:
    """Read SymPy's Sum(f(X[i, :], y[i, 0]), (i, 0, D - 1)) as a sum over examples."""
    if not isinstance(node, sp.Sum):
        return node
    body = node.function
    for index, first, last in node.limits:
        if (first, last) != (0, prompt.D - 1):
            raise BadInput(f"a sum over examples runs from 0 to D - 1, but that over {index} from {first} to {last}")
        row, label = (nodes.reindexed(x, INDEX, index) for x in (ROW, LABEL))
        body = body.xreplace({prompt.X[index, :]: row.T, MatrixElement(prompt.y, index, 0): label})
        if index in body.free_symbols:
            raise BadInput(f"in a sum over {index}, write an example as X[{index}, :], and its label as y[{index}, 0]")
        body = nodes.total(nodes.as_number(body), index, prompt.D)
    return body


@dataclass(frozen=True, repr=False)
class Model(Predictor):
    """A predictor that is a formula in the prompt: the D×d examples X, their labels y, and the query x_q.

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
        prediction = sp.bottom_up(values.scalar("prediction", prediction), _with_members)
        if prediction.has(*nodes.RANDOM, *nodes.MEANS):
            raise BadInput("a prediction may depend on the prompt, but not on a Gaussian of its own or an expectation")
        self._store(prediction=prediction, symbols=())
        if loose := sorted(x.name for x in self.free_symbols if x.name in (ROW.name, LABEL.name)):
            raise BadInput(f"{loose[0]} stands outside any sum over i")

    @functools.cached_property
    def free_symbols(self) -> set[sp.Symbol]:  # type: ignore[override]
        """Its parameters. The prompt and its sizes are none, as they come from the task."""
        formula = sp.S(self.prediction)
        bound = {f"{stem}{x.args[1]}" for x in formula.atoms(*nodes.TOTALS) for stem in ("x_", "y_", "")}
        return {x for x in abstract.symbols_in(formula) if x.name not in {*bound, "X", "y", "x_q", "d", "D"}}

    @property
    def _size(self) -> None:
        return None

    def _formula(self, X: sp.MatrixExpr, y: sp.MatrixExpr, query: sp.MatrixExpr) -> sp.Expr:
        try:
            return abstract.replaced(self.prediction, {"X": X, "y": y, "x_q": query, "D": X.rows, "d": X.cols})
        except ShapeError:
            raise BadInput(
                f"the matrices of this model do not fit a prompt with D = {X.rows} and d = {X.cols}"
            ) from None

    def _evaluated(self, x: Array, y: Array, query: Array, D: int) -> Evaluation:
        rows, d = x.shape[1:]
        given = {"X": x, "y": y[..., None], "x_q": query[..., None], "x_": x[..., None], "y_": y[..., None, None]}
        return Evaluation(self.prediction, given | {"D": D, "d": d}, {"D": rows})

    def _predict(self, x: Array, y: Array, query: Array, D: int | None = None) -> Array:
        """Predict a few prompts at a time. If D is given, their rows have the Gram matrix of that many examples."""
        shape, (rows, d) = y.shape[:-1], x.shape[-2:]
        x, y, query = x.reshape(-1, rows, d), y.reshape(-1, rows), query.reshape(-1, d)
        out, start, count = np.empty(len(x)), 0, 1
        while start < len(x):
            part = slice(start, start + count)
            found = self._evaluated(x[part], y[part], query[part], D or rows)
            out[part], start, count = found.value[:, 0, 0], part.stop, max(_CHUNK * count // found.numbers, 1)
        if missing := np.isnan(out).sum():
            raise BadInput(f"{self} is not a real number for {missing:,} of {len(out):,} prompts")
        return out.reshape(shape)
