"""The loss as a series in 1/D: which rule derives it."""

from collections.abc import Sequence

import sympy as sp

from theory.algebra.derivation import in_traces
from theory.losses import exact, one_layer
from theory.losses.expansion_result import Expansion
from theory.losses.series import Series, weighted_sum
from theory.losses.stacks import loss as stacks
from theory.models import AnyTask, Attention, LinearStack, Predictor, SparseTask, Task, Unsupported, values
from theory.models.moments import example_count, plain_components, with_example_count
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike
from theory.models.rules import Rule, first_answer

MAX_ORDER = 6

_HEADS = "b u activation attend_to_self abstract"
_PRIOR = "prior_mean prior_scale prior_covariance"
RULES: list[Rule[Series]] = [
    Rule(
        (Attention,),
        (Task,),
        f"{_HEADS} {_PRIOR} noise_std covariance query_covariance local_std features",
        in_traces(one_layer.on_task),
    ),
    Rule((Attention,), (SparseTask,), f"{_HEADS} noise_std weights covariance", in_traces(one_layer.on_sparse_task)),
    Rule((LinearStack,), (Task, SparseTask), stacks.OPTIONS, in_traces(stacks.series)),
]


def check_order(order: int) -> int:
    return values.whole("order", order, 0, MAX_ORDER)


def common_size(sizes: Sequence[sp.Expr]) -> sp.Expr | None:
    """The one number of examples, or else the one symbol that all are multiples of."""
    if len(set(sizes)) == 1:
        return sizes[0]
    (symbol, *others) = {size.as_coeff_Mul()[1] for size in sizes}
    return symbol if symbol.is_Symbol and not others else None


def _series_of(model: Predictor, task: AnyTask, order: int) -> Series:
    """For a task that is no mixture. It ignores the task's D."""
    may_be_exact = any(rule.is_for([model], task) and not rule.unknown(model, task) for rule in exact.RULES)
    remedy = "use simulate, or exact_loss where there is a closed form" if may_be_exact else "use simulate"
    return first_answer("expand", remedy, RULES, [model], task, order)


def check_fixed_parameters(model: Predictor, parts: Sequence[tuple[sp.Expr, Task | SparseTask]]) -> None:
    growing = {x for _, part in parts for x in example_count(part).free_symbols}
    if growing and (numbers := [x for _, part in parts if (x := example_count(part)).is_number]):
        raise Unsupported(
            f"a formula for large D needs every task of the Mixture to grow, but one keeps D = {numbers[0]}; "
            "use exact_loss, or exact=True"
        )
    fixed = [model, *(x for weight, part in parts for x in (weight, with_example_count(part, 1)))]
    for symbol in {symbol for x in fixed for symbol in x.free_symbols}:
        if symbol.name == "D" or symbol in growing:
            raise Unsupported(
                f"expand holds all parameters fixed as D grows, but one contains {symbol}; "
                "give D a value and use exact_loss or simulate"
            )


def expand(model: PredictorLike, task: AnyTask, order: int = 1) -> Expansion:
    """The loss as Σ coefficients[k]/D^k + o(1/D^order). For linear attention the first order is the exact loss.

    Parameters
    ----------
    model : Attention or LinearStack
        Softmax heads and stacks need Gaussian features. On a `SparseTask`, whose n stands for D, the heads need b = 0.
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
    check_fixed_parameters(model, parts)
    sizes = [example_count(part) for _, part in parts]
    size = common_size(sizes)
    series = [_series_of(model, part, order) for _, part in parts]
    total = weighted_sum(series, [weight for weight, _ in parts], [x / (size or 1) for x in sizes])
    return Expansion(model, task, total, size, order)
