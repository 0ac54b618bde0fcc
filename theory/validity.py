"""From which D on the first-order formula can be trusted."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import optimize

from theory import quadrature
from theory.exact import exact_loss
from theory.expansion import expand
from theory.models import Attention, Task, Unsupported, values
from theory.models.description import require_numbers
from theory.models.pairs import check_pair

_DECADES = 10


def examples_needed(model: Attention, task: Task, rtol: float = 0.01) -> int:
    """The smallest D from which exact − limit stays within `rtol` of coefficient/D. The task's D is ignored.

    The error changes sign on the way, so the first D that is close enough can be far too small.
    D is scanned down from 10¹⁰, four times to a decade, and every hump is searched for its top.
    """
    check_pair(model, task)
    task, rtol = replace(task, D=1), values.between("rtol", rtol, 1e-5, 1e3)
    require_numbers("examples_needed", model, task)
    if model.activation == "softmax" and task.d > quadrature.MAX_DIMENSION:
        raise Unsupported(f"examples_needed takes d up to {quadrature.MAX_DIMENSION:,}, as exact_loss does")
    loss = expand(model, task)
    limit, coefficient = float(loss.limit), float(loss.coefficient)
    if coefficient == 0:
        raise Unsupported("the coefficient of 1/D is 0, so its relative error has no meaning")

    @cache
    def error(D: int) -> float:
        exact = exact_loss(model, replace(task, D=D))
        return (abs(float(exact) - limit - coefficient / D) - exact.error) * D / abs(coefficient)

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
            while good - bad > 1:
                middle = (good + bad) // 2
                bad, good = (middle, good) if error(middle) > rtol else (bad, middle)
            return good
    return 1
