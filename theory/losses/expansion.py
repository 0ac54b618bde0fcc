"""This module chooses the rule that derives the loss as a series in 1/D."""

from collections.abc import Sequence

import sympy as sp

from theory.algebra.conditions import without_poles
from theory.algebra.tidy import readable
from theory.losses import exact, ratio_of_sums, scalar_layers, softmax
from theory.losses.expansion_result import Expansion
from theory.losses.series import Order, Series, by_power, for_large, weighted_sum, where_defined
from theory.losses.typed_heads import as_heads
from theory.models import (
    AnyTask,
    Attention,
    GradientDescent,
    LinearStack,
    Model,
    Predictor,
    SparseTask,
    Task,
    Unsupported,
    values,
)
from theory.models.moments import example_count, plain_components, with_example_count
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.models.rules import GAUSSIAN_LAW, LAW, NotForThisRule, Rule, first_answer

MAX_ORDER = 6


def _from_closed_form(model: Predictor, task: Task | SparseTask, order: int) -> Series:
    size = sp.Dummy("D", positive=True, integer=True)
    risk = first_answer("expand", exact.RULES, model, with_example_count(task, size))
    if risk is None:
        raise NotForThisRule("softmax heads have no closed form; use simulate")
    risk, conditions = where_defined(for_large(risk, size))
    terms = by_power(risk, size, order)
    if risk.has(sp.oo) or max(terms) > 0 or sp.Tuple(conditions, *terms.values()).has(size):
        raise Unsupported("this loss is no series in 1/D; use exact_loss")
    return [Order.of(readable(terms.get(-k, sp.S.Zero)), without_poles(model, conditions)) for k in range(order + 1)]


RULES: list[Rule[Series]] = [
    Rule((Attention,), exact.TASKS, f"b u activation attend_to_self abstract {GAUSSIAN_LAW}", softmax.series),
    Rule((LinearStack, GradientDescent), exact.TASKS, f"B abstract {LAW}", scalar_layers.series),
    Rule((Predictor,), exact.TASKS, exact.OPTIONS, _from_closed_form),
    Rule((Model,), (Task,), f"abstract link {GAUSSIAN_LAW}", ratio_of_sums.series),
]


def check_order(order: int) -> int:
    return values.whole("order", order, 0, MAX_ORDER)


def common_size(sizes: Sequence[sp.Expr]) -> sp.Expr | None:
    """Return the one number of examples, or else the one symbol that all are multiples of."""
    if len(set(sizes)) == 1:
        return sizes[0]
    (symbol, *others) = {size.as_coeff_Mul()[1] for size in sizes}
    return symbol if symbol.is_Symbol and not others else None


def _check_fixed_parameters(model: Predictor, parts: Sequence[tuple[sp.Expr, Task | SparseTask]]) -> None:
    sizes = sp.Tuple(*(example_count(part) for _, part in parts))
    if sizes.free_symbols and any(x.is_number for x in sizes):
        raise Unsupported(
            f"a formula for large D needs every task of the Mixture to grow, but their D are {sizes}; "
            "use exact_loss, or exact=True"
        )
    fixed = [model, *(x for weight, part in parts for x in (weight, with_example_count(part, 1)))]
    for symbol in {symbol for x in fixed for symbol in x.free_symbols}:
        if symbol.name == "D" or sizes.has(symbol):
            raise Unsupported(
                f"expand holds all parameters fixed as D grows, but one contains {symbol}; "
                "give D a value and use exact_loss or simulate"
            )


def expand(model: PredictorLike, task: AnyTask, order: int = 1) -> Expansion:
    """Derive the loss as Σ coefficients[k]/D^k + o(1/D^order). For linear attention the first order is the exact loss.

    Parameters
    ----------
    model : predictor
        Softmax heads, a `Model` that is a ratio of sums, or any predictor whose loss has a closed form.
    task : Task, SparseTask or Mixture
        It and the model may hold symbols, but no parameter may depend on D.
    order : int
        Up to 6, and less for several softmax heads. Each order of theirs has narrower conditions than the last.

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
    >>> from theory import single_head
    >>> from theory.symbols import v
    >>> expand(single_head(v), Task(d, D), order=2).conditions
    (v**2 > 6) & (v**2 + 2 > 4*v)
    """
    model, order = check_pair(model, task), check_order(order)
    parts = plain_components(task)
    _check_fixed_parameters(model, parts)
    sizes = [example_count(part) for _, part in parts]
    size = common_size(sizes)
    series = [first_answer("expand", RULES, as_heads(model, task.d), x, order) for _, x in parts]
    total = weighted_sum(series, [weight for weight, _ in parts], [x / (size or 1) for x in sizes])
    return Expansion(model, task, tuple(total if series[1:] else series[0]), size, order)
