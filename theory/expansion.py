"""The loss as limit + coefficient/D, with the conditions under which that holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import mpmath
import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from theory import one_layer
from theory.algebra import compact, log_derivative
from theory.evaluation import evaluate
from theory.gaussian import eigenvalue_sums
from theory.models import AnyTask, Attention, Mixture, Predictor, SparseTask, Task, Unsupported, values
from theory.models.description import named, symbols_of
from theory.models.moments import example_count, noise_in_loss, plain_components, with_example_count
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.models.rules import Rule, first_answer
from theory.models.values import MatrixLike, Scalar
from theory.series import Series, weighted_sum

_HEADS = "b u activation attend_to_self"
_PRIOR = "prior_mean prior_scale prior_covariance"
RULES: list[Rule[Series]] = [
    Rule(
        (Attention,),
        (Task,),
        f"{_HEADS} {_PRIOR} noise_std covariance query_covariance local_std features",
        one_layer.on_task,
    ),
    Rule((Attention,), (SparseTask,), f"{_HEADS} noise_std weights covariance", one_layer.on_sparse_task),
]


@dataclass(frozen=True, repr=False)
class Expansion:
    """loss = limit + coefficient/D + o(1/D), wherever `conditions` holds. Made by `expand`.

    Attributes
    ----------
    model, task
        What was expanded.
    limit, coefficient, expr : SymPy expression
        `expr` is limit + coefficient/D. Where the tasks of a `Mixture` differ in D, the coefficient goes with the one
        symbol that their sizes are multiples of. Without such a symbol there is `expr`, but no `coefficient`.
    conditions : SymPy condition

    Examples
    --------
    >>> from theory import Task, expand, single_head
    >>> from theory.symbols import D, v
    >>> loss = expand(single_head(v), Task(2, D))
    >>> loss.limit, loss.conditions, round(loss.evaluate(v=2, D=100), 6)
    (0, v**2 > 2, 0.12)
    """

    model: Predictor
    task: AnyTask
    _series: Series
    _size: sp.Expr | None  # the D of the series. None: each of its terms is already divided by its own

    @cached_property
    def limit(self) -> sp.Expr:
        return noise_in_loss(self.task) + self._series.bias

    @property
    def conditions(self) -> Boolean:
        return self._series.conditions

    @property
    def coefficient(self) -> sp.Expr:
        return self.derivative()

    @property
    def expr(self) -> sp.Expr:
        return self.limit + self._first_order() / (self._size or 1)

    @property
    def _missing(self) -> str:
        return self._series.missing

    @property
    def _diverges(self) -> bool:
        return self._series.diverges

    @property
    def _unbiased(self) -> bool:
        """Whether the limit is the label noise alone, so that the loss lies above it."""
        return bool(self._series.bias == 0)

    def derivative(self, *symbols: sp.Symbol | str) -> sp.Expr:
        """The coefficient's derivative in each symbol in turn, with one factored term for each power."""
        if self._size is None and not self._missing:
            raise Unsupported(
                "the tasks of this Mixture differ in D, so there is no one coefficient of 1/D; "
                "use .expr, or write each D as a multiple of one symbol"
            )
        return self._first_order(*symbols)

    def _first_order(self, *symbols: sp.Symbol | str) -> sp.Expr:
        """The sum of the series' terms, or its derivative."""
        if self._missing:
            raise Unsupported(self._missing)
        known, terms = symbols_of(self.model, self.task), self._series.terms
        for name in map(str, symbols):
            if name not in known:
                raise values.unknown("symbol", name, known)
            x = known[name]
            terms = tuple((mass, compact(factor.diff(x) + factor * log_derivative(mass, x))) for mass, factor in terms)
        return sp.Add(*(mass * factor for mass, factor in terms))

    def evaluate(
        self,
        mapping: Mapping[sp.Symbol | str, Scalar | ArrayLike] | None = None,
        /,
        *,
        digits: int | None = None,
        **point: Scalar | ArrayLike,
    ) -> float | mpmath.mpf | np.ma.MaskedArray:
        """limit + coefficient/D at numbers or NumPy arrays, given by name.

        Array entries outside the conditions are masked; a scalar outside them raises. With `digits`
        the results are mpmath numbers of that precision.
        """
        point = {**named({} if mapping is None else mapping), **point}
        known = symbols_of(self.model, self.task)
        for name in point:
            if name not in known:
                raise values.unknown("symbol", name, known)
        return evaluate(self.expr, self.conditions & task_domain(self.task), point, digits)

    def __repr__(self) -> str:
        if self._missing:
            return f"limit: {self.limit}\n{self._missing}"
        label = "first-order term" if self._size is None else "coefficient of 1/D"
        return f"limit: {self.limit}\n{label}: {self._first_order()}\nconditions: {self.conditions}"

    def _repr_latex_(self) -> str:
        if self._missing:
            return rf"$L \to {sp.latex(self.limit)}$"
        limit = "" if self.limit == 0 else f"{sp.latex(self.limit)} + "
        where = "" if self.conditions == sp.true else rf",\quad {sp.latex(self.conditions)}"
        factor = "" if self._size is None else rf"\frac{{1}}{{{sp.latex(self._size)}}}"
        first = rf"{factor}\left[{sp.latex(self._first_order())}\right]"
        return rf"$\displaystyle L = {limit}{first} + o(1/D){where}$"


Requirement = tuple[type[Relational], sp.Expr, sp.Expr | int]


def _semidefinite(covariance: MatrixLike) -> list[sp.Expr]:
    """Expressions that are all 0 or more exactly when it is. A column stands for a diagonal."""
    if not covariance.is_Matrix:
        return [covariance]
    if covariance.cols == 1:
        return list(covariance)
    return list(covariance.diagonal()) if covariance.is_diagonal() else eigenvalue_sums(covariance)


def _requirements(task: AnyTask) -> Iterator[Requirement]:
    if isinstance(task, Mixture):
        weights = task.weights or ()
        yield from ((sp.Ge, weight, 0) for weight in weights)
        if not any(weight.is_number and weight > 0 for weight in weights):
            yield sp.Gt, sp.Add(*weights), 0
        yield from (x for part in task.tasks for x in _requirements(part))
    for name, x in task._fields().items():
        if not isinstance(x, sp.Basic) or not x.free_symbols:
            continue
        if name in ("d", "D", "s", "n"):
            yield sp.Ge, x, 1
        if name in ("d", "s"):
            yield sp.Eq, sp.floor(x, evaluate=False), x
        if name in ("noise_std", "prior_scale", "local_std") and not x.is_Pow:
            yield sp.Ge, x, 0
        if name.endswith("covariance"):
            sizes = _semidefinite(x)
            if name == "covariance" and not any(size.is_number and size > 0 for size in sizes):
                yield sp.Gt, sp.Add(*sizes), 0  # the examples are not all 0
            if name != "covariance" or x.is_Matrix:
                yield from ((sp.Ge, size, 0) for size in sizes)
    if isinstance(task, SparseTask):
        yield sp.Ge, task.d - task.s, 0


def task_domain(task: AnyTask) -> Boolean:
    """The values of its symbols for which a task exists."""
    # Unevaluated, as a symbol's assumptions say nothing about the number that it is given later.
    return sp.And(*(is_(left, right, evaluate=False) for is_, left, right in _requirements(task) if left.free_symbols))


def common_size(sizes: Sequence[sp.Expr]) -> sp.Expr | None:
    """The one number of examples, or else the one symbol that all are multiples of."""
    if len(set(sizes)) == 1:
        return sizes[0]
    (symbol, *others) = {size.as_coeff_Mul()[1] for size in sizes}
    return symbol if symbol.is_Symbol and not others else None


def series_of(model: Predictor, task: AnyTask) -> Series:
    """For a task that is no mixture. It ignores the task's D."""
    return first_answer("expand", "use exact_loss or simulate", RULES, [model], task)


def _check_fixed_parameters(model: Predictor, parts: Sequence[tuple[sp.Expr, Task | SparseTask]]) -> None:
    growing = {x for _, part in parts for x in example_count(part).free_symbols}
    fixed = [model, *(x for weight, part in parts for x in (weight, with_example_count(part, 1)))]
    for symbol in {symbol for x in fixed for symbol in x.free_symbols}:
        if symbol.name == "D" or symbol in growing:
            raise Unsupported(
                f"expand holds all parameters fixed as D grows, but one contains {symbol}; "
                "give D a value and use exact_loss or simulate"
            )


def expand(model: PredictorLike, task: AnyTask) -> Expansion:
    """The loss to first order: limit + coefficient/D + o(1/D). For linear attention that is the exact loss.

    Parameters
    ----------
    model : Attention
        Softmax heads need Gaussian features. On a `SparseTask`, whose n stands for D, the heads need b = 0.
    task : Task, SparseTask or Mixture
        It and the model may hold symbols, but no parameter may depend on D.

    Returns
    -------
    Expansion

    Raises
    ------
    Unsupported
        For any other pair.

    Examples
    --------
    >>> from theory import Attention, Head, Task
    >>> from theory.symbols import D, d
    >>> expand(Attention([Head(1, 1)], activation="linear"), Task(d, D, features="rademacher")).expr
    (d - 1)/D
    """
    model = check_pair(model, task)
    parts = plain_components(task)
    _check_fixed_parameters(model, parts)
    sizes = [example_count(part) for _, part in parts]
    size = common_size(sizes)
    series = [series_of(model, part) for _, part in parts]
    total = weighted_sum(series, [weight for weight, _ in parts], [x / (size or 1) for x in sizes])
    return Expansion(model, task, total, size)
