"""This module says from which D on an expansion can be trusted."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache

import numpy as np
import sympy as sp

from theory.losses.exact import exact_loss
from theory.losses.expansion import MAX_ORDER, common_size, expand
from theory.models import AnyTask, Mixture, Unsupported, values
from theory.models.description import require_numbers
from theory.models.moments import example_count, plain_components, with_example_count
from theory.models.pairs import check_pair
from theory.models.predictor import PredictorLike

_DECADES = 10


def _resizer(task: AnyTask) -> Callable[[int], AnyTask]:
    """Return the task as a function of the D that its coefficient goes with."""
    weights, parts = zip(*plain_components(task), strict=True)
    counts = [example_count(part) for part in parts]
    size = common_size(counts)
    if size is None or not all((count / size).is_Integer for count in counts):
        raise Unsupported(
            "examples_needed needs the tasks of a Mixture to have one D, or whole multiples of one symbol; "
            "use exact_loss"
        )
    return lambda D: Mixture(
        [with_example_count(x, count / size * D) for x, count in zip(parts, counts, strict=True)], weights
    )


def examples_needed(model: PredictorLike, task: AnyTask, rtol: float = 0.01, order: int = 1) -> int:
    """Return the smallest D from which the expansion is within rtol·|coefficient|/D of the exact loss.

    The error changes sign on the way, so the first D that is close enough can be far too small.
    D is scanned down from 10¹⁰, four times to a decade, and every hump is searched for its top.

    Parameters
    ----------
    model : Attention
        One that both `expand` and `exact_loss` take, without symbols.
    task : Task, SparseTask or Mixture
        Its D is ignored. The tasks of a mixture need one D, or whole multiples of one symbol, which stands for D.
    rtol : float
        Relative to the first-order term, whatever the order, so that orders can be compared.
    order : int
        As for `expand`.

    Returns
    -------
    int

    Examples
    --------
    >>> from theory import Task, single_head
    >>> examples_needed(single_head(8), Task(2, 10), rtol=0.1)
    24
    >>> examples_needed(single_head(8), Task(2, 10), rtol=0.1, order=2)
    7
    """
    from scipy import optimize  # it takes longer to import than all of theory

    model, rtol = check_pair(model, task), values.between("rtol", rtol, 1e-5, 1e3)
    order, at_size = values.whole("order", order, 1, MAX_ORDER), _resizer(task)
    require_numbers("examples_needed", model, at_size(1))
    exact_at = cache(lambda D: exact_loss(model, at_size(D)))
    exact_at(10**_DECADES)  # what it refuses, `expand` may take long over
    loss = expand(model, at_size(sp.Dummy("size", positive=True, integer=True)), order)
    coefficients = list(map(float, loss.coefficients))
    if coefficients[1] == 0:
        raise Unsupported("the coefficient of 1/D is 0, so its relative error has no meaning")

    def error(D: int) -> float:
        series = np.polynomial.polynomial.polyval(1 / D, coefficients)
        return (abs(float(exact_at(D)) - series) - exact_at(D).error) * D / abs(coefficients[1])

    sizes = sorted({round(x) for x in np.logspace(0, _DECADES, 4 * _DECADES + 1)}, reverse=True)
    if error(sizes[0]) > rtol:
        raise Unsupported(f"the formula is still {error(sizes[0]):.1%} off at D=10¹⁰; use exact_loss")
    for k in range(1, len(sizes)):
        bad, good = sizes[k], sizes[k - 1]
        if k > 1 and max(error(bad), error(sizes[k - 2]), rtol / 2) < error(good):
            ends = (math.log(bad), math.log(sizes[k - 2]))
            top = optimize.minimize_scalar(lambda x: -error(round(math.exp(x))), bounds=ends, options={"xatol": 0.01})
            bad, good = round(math.exp(top.x)), sizes[k - 2]
        if error(bad) > rtol:
            return bisect_left(range(good), True, bad, key=lambda D: error(D) <= rtol)
    return 1
