"""The loss as limit + coefficient/D, with the conditions under which that holds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from theory import gaussian, lemma
from theory.evaluation import evaluate
from theory.models import Attention, Head, Task, Unsupported, values
from theory.models.attention import present
from theory.models.description import named, symbols_of
from theory.models.isotropy import whiten
from theory.models.pairs import check_pair

MAX_HEADS = 64
MAX_MATRIX = 32
_FACTOR_SYMBOLS = 8  # factoring takes minutes with many more
_FACTOR_DEGREE = 200

_LABEL_SCORES = (
    "with b ≠ 0 and a random θ only the limit is given: the scores then depend on θ, and the second moment "
    "of the softmax weights has a divergent integral, so there is no 1/D coefficient. Use .limit, or simulate"
)
_OWN_TOKEN = (
    "no 1/D coefficient is derived here: the weight of the query's own token has no finite mean, or it is all that "
    "a head without second moments adds. Use .limit, or simulate"
)
_DIVERGES = (
    "there is no 1/D coefficient here: the softmax weights have no finite second moment, which needs "
    "‖s·Σ^½·A·Σ^½‖² < 1/2 for every head (v² > 2 for single_head). Use .limit, exact_loss or simulate"
)


def compact(expression: sp.Expr) -> sp.Expr:
    """A rational expression in factored form, where that is affordable."""
    if not expression.free_symbols or len(expression.free_symbols) > _FACTOR_SYMBOLS:
        return expression
    if any(
        abs(x.p) > _FACTOR_DEGREE for power in expression.atoms(sp.exp, sp.Pow) for x in power.exp.atoms(sp.Rational)
    ):
        return expression  # SymPy takes exp(7.7317) for a polynomial of degree 77317
    factored = sp.factor(expression)
    numerator, denominator = sp.fraction(factored)
    joined = sp.factor_terms(sp.expand(numerator)) / denominator  # v² − 1, not (v − 1)(v + 1)
    return min(factored, joined, key=lambda x: len(str(x)))


@dataclass(frozen=True, repr=False)
class Expansion:
    """loss = limit + coefficient/D + o(1/D), wherever `conditions` holds. Made by `expand`."""

    model: Attention
    task: Task
    limit: sp.Expr
    conditions: Boolean
    _terms: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    _missing: str = ""  # why there is no coefficient
    _diverges: bool = False  # whether its integral is known to be infinite

    @property
    def coefficient(self) -> sp.Expr:
        return self.derivative()

    @property
    def expr(self) -> sp.Expr:
        return self.limit + self.coefficient / self.task.D

    def derivative(self, *symbols: sp.Symbol | str) -> sp.Expr:
        """The coefficient's derivative in each symbol in turn, with one factored term for each power."""
        if self._missing:
            raise Unsupported(self._missing)
        known, terms = symbols_of(self.model, self.task), self._terms
        for name in map(str, symbols):
            if name not in known:
                raise values.unknown("symbol", name, known)
            x = known[name]
            terms = tuple((mass, compact(factor.diff(x) + factor * log_derivative(mass, x))) for mass, factor in terms)
        return sp.Add(*(mass * factor for mass, factor in terms))

    def evaluate(self, mapping: Mapping[Any, Any] | None = None, /, *, digits: int | None = None, **point: Any) -> Any:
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
        return f"limit: {self.limit}\ncoefficient of 1/D: {self.coefficient}\nconditions: {self.conditions}"

    def _repr_latex_(self) -> str:
        if self._missing:
            return rf"$L \to {sp.latex(self.limit)}$"
        limit = "" if self.limit == 0 else f"{sp.latex(self.limit)} + "
        where = "" if self.conditions == sp.true else rf",\quad {sp.latex(self.conditions)}"
        first = rf"\frac{{1}}{{{sp.latex(self.task.D)}}}\left[{sp.latex(self.coefficient)}\right]"
        return rf"$\displaystyle L = {limit}{first} + o(1/D){where}$"


def log_derivative(product: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """d log(product)/dx, without the powers that would cancel."""
    result = sp.S.Zero
    for factor in sp.Mul.make_args(product):
        base, exponent = factor.as_base_exp()
        base = base.args[0] if isinstance(base, sp.Abs) and not exponent.has(x) else base
        if exponent.has(x):
            result += exponent.diff(x) * sp.log(base)
        if base.has(x):
            result += exponent * (log_derivative(base, x) if base.is_Mul or base.is_Pow else base.diff(x) / base)
    return result


def task_domain(task: Task) -> Boolean:
    """The values of its symbols for which a task exists."""

    def unevaluated(relation: Any, left: sp.Expr, right: Any) -> Boolean:
        # A symbol's assumptions say nothing about the number that it is given later.
        return relation(left, right, evaluate=False) if left.free_symbols else sp.true

    scales = [x for x in (task.noise_std, task.prior_scale, task.local_std) if x is not None and not x.is_Pow]
    parts = [unevaluated(sp.Ge, x, 0) for x in scales] + [unevaluated(sp.Ge, x, 1) for x in (task.d, task.D)]
    parts.append(unevaluated(sp.Eq, sp.floor(task.d, evaluate=False), task.d))
    if task.covariance is not None and task.covariance.free_symbols:
        matrix = task.covariance if task.covariance.is_Matrix else sp.Matrix([task.covariance])
        minors = (
            matrix.diagonal() if matrix.is_diagonal() else [matrix[:k, :k].det() for k in range(1, matrix.rows + 1)]
        )
        parts += [unevaluated(sp.Gt, minor, 0) for minor in minors]
    return sp.And(*parts)


def _positive(margin: sp.Expr) -> Boolean:
    """margin > 0, as a theorist writes it: v² > 2 for 1 − 2/v²."""
    numerator, denominator = sp.fraction(sp.together(margin))
    if not denominator.xreplace({x: sp.Dummy(real=True) for x in margin.free_symbols if not x.is_real}).is_nonnegative:
        return margin > 0
    terms = sp.Add.make_args(numerator)
    negative = sp.Add(*(term for term in terms if term.could_extract_minus_sign()))
    return numerator - negative > -negative


def _conditions(model: Attention, margins: list[sp.Expr]) -> Boolean:
    conditions = sp.And(*map(_positive, margins))
    parameters = [x for head in model.heads for x in (head.A, head.v, head.b, head.u) if x is not None]
    poles = {power.base for x in parameters for power in x.atoms(sp.Pow) if power.exp.is_negative}
    # Say that a denominator is not zero only where nothing else implies it.
    return sp.And(conditions, *(sp.Ne(x, 0) for x in poles if not _excludes_zero(conditions, x)))


def _excludes_zero(conditions: Boolean, x: sp.Expr) -> bool:
    try:
        return bool(conditions.xreplace({x: sp.S.Zero}) == sp.false)
    except TypeError:  # a comparison has its pole there
        return True


def _readable(expression: sp.Expr) -> sp.Expr:
    """Round a fraction that is too long to read."""
    if expression.is_Rational and expression.q.bit_length() > 4 * gaussian.DIGITS:
        return sp.Float(expression, gaussian.DIGITS)
    return compact(expression)


def _check(model: Attention, task: Task) -> None:
    check_pair(model, task)
    elsewhere = model.free_symbols | replace(task, D=1).free_symbols
    for symbol in elsewhere:
        if symbol.name == "D" or symbol in task.D.free_symbols:
            raise Unsupported(
                f"expand holds all parameters fixed as D grows, but one contains {symbol}; "
                "give D a value and use exact_loss or simulate"
            )
    if len(model.heads) > MAX_HEADS:
        raise Unsupported(f"expand takes up to {MAX_HEADS} heads, got {len(model.heads)}; use simulate")


def expand(model: Attention, task: Task) -> Expansion:
    """The loss of `model` on `task` to first order in 1/D. For linear attention that is the exact loss."""
    _check(model, task)
    plain_model, plain_task = whiten(model, task) or (model, task)
    operators = [plain_task.covariance, *(head.A for head in plain_model.heads)]
    if any(x is not None and x.is_Matrix and x.rows > MAX_MATRIX and not x.is_diagonal() for x in operators):
        raise Unsupported(f"expand takes full matrices up to {MAX_MATRIX}×{MAX_MATRIX}; use simulate")

    bias = _readable(lemma.squared_bias(plain_model, plain_task))
    limit = task.noise_std**2 + bias
    if model.activation == "linear":
        variance = _readable(lemma.linear_variance(plain_model, plain_task))
        return Expansion(model, task, limit, _conditions(model, []), ((sp.S.One, variance),))
    heads = lemma.merged_heads(plain_model)
    idle = [head for head in heads if lemma.has_no_values(head, plain_task)]
    heads = [head for head in heads if head not in idle or (model.attend_to_self and present(head.u))]
    plain_model = replace(plain_model, heads=heads or Head(0, 0))
    if any(present(head.b) for head in heads) and not lemma.has_fixed_weights(plain_task):
        return Expansion(model, task, limit, _conditions(model, []), _missing=_LABEL_SCORES)
    margins = lemma.softmax_margins(plain_model, plain_task)
    conditions = _conditions(model, margins + lemma.own_token_margins(plain_model, plain_task))
    if conditions == sp.false:
        diverges = _conditions(model, margins) == sp.false and not set(idle) & set(heads)
        return Expansion(model, task, limit, conditions, (), _DIVERGES if diverges else _OWN_TOKEN, diverges)
    terms = lemma.softmax_terms(plain_model, plain_task, biased=bias != 0)
    return Expansion(model, task, limit, conditions, tuple((mass, _readable(x)) for mass, x in terms))
