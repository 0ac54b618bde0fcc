"""The series of one layer of attention: which parts of `lemma` apply, and under which conditions."""

from dataclasses import replace

import sympy as sp

from theory.algebra import rounded
from theory.algebra.conditions import conditions_for
from theory.algebra.normal import zero_if_it_vanishes
from theory.algebra.tidy import readable
from theory.losses import lemma
from theory.losses.series import Series, inverse_power
from theory.models import Attention, Head, SparseTask, Task, Unsupported
from theory.models.attention import present
from theory.models.description import entries_of, holds_abstract
from theory.models.isotropy import isotropic_pair
from theory.models.moments import with_gaussian_prior

MAX_HEADS = 64
MAX_SOFTMAX_HEADS = {2: 12, 3: 4, 4: 2, 5: 1, 6: 1}  # by order
MAX_MATRIX = 32

_MOMENTS = ("", "mean", *(f"{x} moment" for x in ("second", "third", "fourth", "fifth", "sixth", "seventh")))
_LABEL_SCORES = (
    "with b ≠ 0 and a random θ only the limit is given: the scores then depend on θ, and the second moment "
    "of the softmax weights has in general a divergent integral, so there is no 1/D coefficient. "
    "Use .limit, or simulate"
)


def _why_missing(order: int, too_steep: bool, diverges: bool) -> str:
    name = f"{inverse_power(order)} coefficient"
    verdict = f"there is no {name} here" if diverges else f"no {name} is derived here"
    lower, n = ".limit" if order == 1 else f"order={order - 1}", order * (order + 1)
    if not too_steep:
        cause = f"the weight of the query's own token has no finite {_MOMENTS[order]}"
    elif diverges:
        cause = (
            f"the softmax weights have no finite {_MOMENTS[order + 1]}, which needs ‖s·Σ^½·A·Σ_q^½‖² < 1/{n} "
            f"for every head (v² > {n} for single_head)"
        )
    else:
        cause = (
            f"a head's weights have no finite {_MOMENTS[order + 1]}, though its values may not vary, "
            "or may cancel those of another head"
        )
    return f"{verdict}: {cause}. Use {lower}, exact_loss or simulate"


def on_task(model: Attention, task: Task, order: int = 1) -> Series:
    if len(model.heads) > MAX_HEADS:
        raise Unsupported(f"expand takes up to {MAX_HEADS} heads, got {len(model.heads)}; use simulate")
    if model.activation == "softmax" and len(model.heads) > (most := MAX_SOFTMAX_HEADS.get(order, MAX_HEADS)):
        raise Unsupported(
            f"at order {order} the number of softmax heads is limited to {most}, got {len(model.heads)}; "
            "use a lower order, exact_loss or simulate"
        )
    if model.activation == "softmax" and task.features != "gaussian":
        raise Unsupported(
            f"the loss of softmax heads is derived for Gaussian features, not {task.features}; use simulate"
        )
    if task.features != "gaussian" and holds_abstract(model, task):
        raise Unsupported(
            f"with matrix symbols the loss is derived for Gaussian features: that of {task.features} ones depends on "
            "single entries, not on traces alone. Give explicit matrices with .subs"
        )
    plain_model, plain_task = isotropic_pair(model, task) or (model, task)
    entries = [*entries_of(plain_model), *entries_of(plain_task)]
    if any(isinstance(x, sp.MatrixBase) and x.cols > MAX_MATRIX and not x.is_diagonal() for x in entries):
        raise Unsupported(f"expand takes full matrices up to {MAX_MATRIX}×{MAX_MATRIX}; use simulate")
    with rounded.arithmetic(allowed=not holds_abstract(model, task)):
        bias = readable(zero_if_it_vanishes(lemma.squared_bias(plain_model, plain_task)))
        if model.activation == "softmax":
            return _softmax(model, plain_model, plain_task, bias, order)
        variance = readable(lemma.linear_variance(plain_model, plain_task))
    return Series.of_polynomial([bias, variance, *[sp.S.Zero] * order][: order + 1], conditions_for(model, []))


def on_sparse_task(model: Attention, task: SparseTask, order: int = 1) -> Series:
    if any(present(head.b) for head in model.heads):
        raise Unsupported("with b ≠ 0 the loss on a SparseTask needs more than the second moments of w; use simulate")
    return on_task(model, with_gaussian_prior(task), order)


def _softmax(original: Attention, model: Attention, task: Task, bias: sp.Expr, order: int) -> Series:
    """`model` and `task` may be whitened, which can hide a pole of the `original` model."""
    heads = [
        head
        for head in lemma.merged_heads(model)
        if not lemma.has_no_values(head, task) or (model.attend_to_self and present(head.u))
    ]
    model = replace(model, heads=heads or [Head(0, 0)])
    series = Series(bias, (conditions_for(original, []),))
    if any(present(head.b) for head in heads) and not lemma.has_fixed_weights(task):
        return replace(series, conditions=series.conditions * 2, missing=_LABEL_SCORES).up_to(order)
    for k in range(1, order + 1):
        margins = lemma.softmax_margins(model, task, k)
        conditions = conditions_for(original, margins + lemma.own_token_margins(model, task, k))
        series = replace(series, conditions=(*series.conditions, conditions))
        integrand = lemma.softmax_integrand(model, task, k, biased=bias != 0)
        if conditions == sp.false:
            diverges, too_steep = lemma.is_infinite(integrand, task), conditions_for(original, margins) == sp.false
            return replace(series, missing=_why_missing(k, too_steep, diverges), diverges=diverges)
        terms = tuple(lemma.integrated(integrand, task))
        series = replace(series, terms=(*series.terms, terms))
    return series
