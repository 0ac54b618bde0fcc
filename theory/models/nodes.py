"""Beside SymPy's own objects, formulas may hold Gaussians, sums over examples, means and eigenvalues.

A name with a subscript, such as x_i, is a member of a family. Members are independent, and have one law.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.core.symbol import Str
from sympy.printing.printer import Printer

from theory.models import values
from theory.models.errors import BadInput


class _Random:
    """The arguments are the name, the shape, the covariance and the mean."""

    args: tuple[Any, ...]

    @classmethod
    def of(cls, name: str | Str, *arguments: sp.Basic) -> Any:
        return sp.Basic.__new__(cls, Str(str(name)), *map(sp.S, arguments))

    @property
    def func(self) -> Callable[..., Any]:
        return self.of

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return self.of, self.args

    @property
    def covariance(self) -> sp.Expr:
        return self.args[-2]

    @property
    def mean(self) -> sp.Expr:
        return self.args[-1]


class GaussianNumber(_Random, sp.AtomicExpr):
    """This is a `Gaussian` without a shape."""

    is_Atom = is_number = False
    is_real = is_commutative = _diff_wrt = True

    @property
    def name(self) -> str:
        return str(self.args[0])

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return {self}

    def sort_key(self, order: object = None) -> tuple[Any, ...]:
        return sp.Symbol(self.name).sort_key(order)

    def _sympystr(self, printer: Printer) -> Any:
        return printer._print(sp.Symbol(self.name))

    _latex = _pretty = _sympystr


class Gaussian(_Random, sp.MatrixSymbol):
    """This is a Gaussian number, vector or matrix, which takes part in SymPy's expressions.

    Distinct ones are independent, unless the law of one holds another.

    Parameters
    ----------
    name : str
    shape : size, or pair of sizes, optional
        One size gives a column vector, a pair gives a matrix with independent rows, and none gives a number.
    covariance : scalar or matrix
        Of the vector, or of each row. A scalar stands for that multiple of I, and a symbol is positive definite.
    mean : vector or matrix, optional
        A matrix may be given the mean of each row. The mean and the covariance may hold other Gaussians.

    Examples
    --------
    >>> from theory import expect
    >>> from theory.symbols import d
    >>> x = Gaussian("x", d)
    >>> expect((x.T * x) ** 2).expr
    d*(d + 2)
    """

    def __new__(cls, name: str, shape: Any = None, *, covariance: Any = 1, mean: Any = 0) -> Any:
        if not isinstance(name, str) or not name:
            raise values.wrong("a Gaussian's name", "text", name)
        _check_random_variance(name, covariance)
        if shape is None:
            variance = values.nonnegative("covariance", as_number(covariance))
            return GaussianNumber.of(name, variance, values.scalar("mean", as_number(mean)))
        sizes = [values.count("a size in shape", x) for x in sp.flatten([shape])]
        if not 1 <= len(sizes) <= 2:
            raise values.wrong("shape", "one size or two", shape)
        size, covariance = sizes[-1], values.covariance("covariance", covariance)
        rows, cols, *_ = *sizes, 1
        if values.is_array(mean):
            mean = values.rectangle("mean", mean)
        if not (mean.shape in ((rows, cols), (size, 1)) if getattr(mean, "is_Matrix", False) else mean == 0):
            raise BadInput(f"the mean of {name} must be a vector of length {size}, or {rows}×{cols}")
        if covariance.is_Matrix and covariance.rows != size:
            raise BadInput(f"the covariance of {name} must be {size}×{size}, but it has size {covariance.rows}")
        if len(sizes) == 2 and cols == 1 and covariance.is_Matrix:  # from here on it is a vector like any other
            covariance = as_number(covariance)
        return cls.of(name, rows, cols, covariance, mean)


RANDOM = (Gaussian, GaussianNumber)


def _check_random_variance(name: str, variance: object) -> None:
    """Refuse one that random numbers may make negative. Other symbols and traces are taken to be positive."""
    if isinstance(variance, sp.Expr) and not variance.is_Matrix and variance.has(GaussianNumber):
        numbers = {x: sp.Dummy(real=True, nonzero=True) for x in variance.atoms(GaussianNumber)}
        others = {x: sp.Dummy(positive=True) for x in variance.atoms(sp.Symbol, sp.Trace)}
        if variance.xreplace(others | numbers).is_nonnegative is not True:
            raise BadInput(f"the variance of {name} is random and may be negative; write it as a square")


def as_number(value: Any) -> Any:
    """Return a 1×1 matrix as a number, and anything else as it is."""
    if not isinstance(value, sp.MatrixExpr) or value.shape != (1, 1):
        return value
    return value[0, 0] if isinstance(value, sp.MatrixBase) else sp.Trace(value)


class _Operator:
    """Its first argument is the formula that it acts on, which is a number or a matrix."""

    args: tuple[Any, ...]
    is_number = False

    @property
    def body(self) -> Any:
        return self.args[0]

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.body.shape


class Total(_Operator):
    """This is the sum of a formula over an index that runs from 1 to a count."""

    def _sympystr(self, printer: Printer) -> str:
        return f"sum({', '.join(map(printer._print, self.args))})"

    def _latex(self, printer: Printer) -> str:
        body, index, count = map(printer._print, self.args)
        return rf"\sum_{{{index}=1}}^{{{count}}} \left({body}\right)"


class Mean(_Operator):
    """This is an expectation that is not yet worked out. The Gaussians after the formula are held fixed."""

    def _sympystr(self, printer: Printer) -> str:
        return f"E[{self._inside(printer, ' | ')}]"

    def _latex(self, printer: Printer) -> str:
        return r"\mathbb{E}\left[" + self._inside(printer, r" \mid ") + r"\right]"

    def _inside(self, printer: Printer, bar: str) -> str:
        body, *given = map(printer._print, self.args)
        return body + bar + ", ".join(given) if given else body


class NumberTotal(Total, sp.Expr):
    is_real = is_commutative = True


class NumberMean(Mean, sp.Expr):
    is_real = is_commutative = True


class MatrixTotal(Total, sp.MatrixExpr):
    pass


class MatrixMean(Mean, sp.MatrixExpr):
    pass


TOTALS, MEANS = (NumberTotal, MatrixTotal), (NumberMean, MatrixMean)


@lru_cache(maxsize=256)
def depth(formula: sp.Basic) -> int:
    """Count how deeply sums nest in a formula."""
    return max((int(x.args[1].name[1:]) for x in formula.atoms(*TOTALS)), default=0)


def total(body: sp.Expr, index: sp.Symbol, count: sp.Expr) -> sp.Expr:
    """Return a sum. Its index is named by how deeply sums nest in it, so that it can capture no other."""
    own = sp.Symbol(f"i{1 + depth(body)}")
    return TOTALS[bool(body.is_Matrix)](reindexed(body, index, own).xreplace({index: own}), own, count)


def mean_of(body: sp.Expr, *given: sp.Expr) -> sp.Expr:
    return MEANS[bool(body.is_Matrix)](body, *given)


def member(symbol: Any, index: object, was: str = "") -> Any:
    """Return the member of a family with this index, for its name alone or for the member with the index `was`."""
    if not was:
        name = f"{symbol.name}_{index}"
    else:
        name = f"{symbol.name.removesuffix(was)}{index}" if symbol.name.endswith(f"_{was}") else symbol.name
    if isinstance(symbol, RANDOM):
        return symbol.of(name, *(reindexed(x, was, index) if was else x for x in symbol.args[1:]))
    return sp.MatrixSymbol(name, *symbol.shape) if symbol.is_Matrix else sp.Symbol(name, **symbol.assumptions0)


def names_in(expression: sp.Basic) -> set[str]:
    """Return the names of all symbols and Gaussians, those in their laws and shapes too."""
    return {x.name for x in expression.atoms(sp.Symbol, sp.MatrixSymbol, GaussianNumber)}


def members_in(expression: sp.Basic, index: object) -> set[Any]:
    return {x for x in expression.atoms(sp.Symbol, sp.MatrixSymbol, GaussianNumber) if x.name.endswith(f"_{index}")}


def reindexed(expression: sp.Basic, was: object, index: object) -> Any:
    """Return a formula with another index in each member that has the index `was`."""
    return expression.xreplace({x: member(x, index, str(was)) for x in members_in(expression, was)})


class Selector(sp.MatrixExpr):
    """These are the columns of the identity in one block. The arguments are its number, and the sizes of all."""

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return sp.Add(*self.args[1:]), self.args[1 + self.args[0]]

    def _entry(self, i: sp.Expr, j: sp.Expr, **options: object) -> sp.Expr:
        return sp.KroneckerDelta(i, j + sp.Add(*self.args[1 : 1 + self.args[0]]))

    def _latex(self, printer: Printer) -> str:
        blocks = ("I" if k == self.args[0] else "0" for k in range(len(self.args) - 1))
        return r"\begin{bmatrix}" + r" \\ ".join(blocks) + r"\end{bmatrix}"


def selector(sizes: Sequence[sp.Expr], number: int) -> sp.MatrixExpr:
    return sp.Identity(sizes[0]) if len(sizes) == 1 else Selector(number, *sizes)


class SmallestEigenvalue(sp.Expr):
    """This is the least of a matrix's real eigenvalues. If it is positive, the matrix counts as definite."""

    is_commutative = is_real = True
    is_number = False

    def doit(self, **hints: object) -> sp.Expr:
        return self

    def _sympystr(self, printer: Printer) -> str:
        return f"lambda_min({printer._print(self.args[0])})"

    def _latex(self, printer: Printer) -> str:
        return rf"\lambda_{{\min}}\left({printer._print(self.args[0])}\right)"

    def _pretty(self, printer: Any) -> Any:
        return printer._helper_print_function(self.func, self.args, func_name="lambda_min")


def operator_norm(matrix: sp.MatrixExpr) -> sp.Expr:
    """Return the largest singular value of a matrix, for `average` and `holds`.

    Examples
    --------
    >>> from theory.traces import evaluated
    >>> A = sp.MatrixSymbol("A", 2, 2)
    >>> float(evaluated(operator_norm(A), {A: [[3, 0], [0, -4]]}))
    4.0
    """
    return sp.sqrt(-SmallestEigenvalue(-matrix.T * matrix))
