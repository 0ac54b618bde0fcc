"""The series of one layer of attention: which parts of `lemma` apply, and under which conditions."""

from dataclasses import replace

import sympy as sp

from theory import lemma
from theory.algebra import readable
from theory.conditions import conditions_for
from theory.models import Attention, Head, SparseTask, Task, Unsupported
from theory.models.attention import present
from theory.models.description import entries_of
from theory.models.isotropy import isotropic_pair
from theory.models.moments import with_gaussian_prior
from theory.series import Series

MAX_HEADS = 64
MAX_MATRIX = 32

_LABEL_SCORES = (
    "with b ≠ 0 and a random θ only the limit is given: the scores then depend on θ, and the second moment "
    "of the softmax weights has in general a divergent integral, so there is no 1/D coefficient. "
    "Use .limit, or simulate"
)
_OWN_TOKEN = (
    "no 1/D coefficient is derived here: the weight of the query's own token has no finite mean. "
    "Use .limit, exact_loss or simulate"
)
_MAY_CANCEL = (
    "no 1/D coefficient is derived here: a head's weights have no finite second moment, though its values "
    "may not vary, or may cancel those of another head. Use .limit, or simulate"
)
_DIVERGES = (
    "there is no 1/D coefficient here: the softmax weights have no finite second moment, which needs "
    "‖s·Σ^½·A·Σ_q^½‖² < 1/2 for every head (v² > 2 for single_head). Use .limit, exact_loss or simulate"
)


def on_task(model: Attention, task: Task, order: int = 1) -> Series:
    if len(model.heads) > MAX_HEADS:
        raise Unsupported(f"expand takes up to {MAX_HEADS} heads, got {len(model.heads)}; use simulate")
    if model.activation == "softmax" and task.features != "gaussian":
        raise Unsupported(
            f"the loss of softmax heads is derived for Gaussian features, not {task.features}; use simulate"
        )
    plain_model, plain_task = isotropic_pair(model, task) or (model, task)
    entries = [*entries_of(plain_model), *entries_of(plain_task)]
    if any(x.is_Matrix and x.cols > MAX_MATRIX and not x.is_diagonal() for x in entries):
        raise Unsupported(f"expand takes full matrices up to {MAX_MATRIX}×{MAX_MATRIX}; use simulate")
    bias = readable(lemma.squared_bias(plain_model, plain_task))
    if model.activation == "softmax":
        if order > 1:
            raise Unsupported("expand takes softmax heads up to order 1; use exact_loss or simulate")
        return _softmax(model, plain_model, plain_task, bias).up_to(order)
    variance = readable(lemma.linear_variance(plain_model, plain_task))
    return Series.of_polynomial([bias, variance, *[sp.S.Zero] * order][: order + 1], conditions_for(model, []))


def on_sparse_task(model: Attention, task: SparseTask, order: int) -> Series:
    if any(present(head.b) for head in model.heads):
        raise Unsupported("with b ≠ 0 the loss on a SparseTask needs more than the second moments of w; use simulate")
    return on_task(model, with_gaussian_prior(task), order)


def _softmax(original: Attention, model: Attention, task: Task, bias: sp.Expr) -> Series:
    """`model` and `task` may be whitened, which can hide a pole of the `original` model."""
    heads = [
        head
        for head in lemma.merged_heads(model)
        if not lemma.has_no_values(head, task) or (model.attend_to_self and present(head.u))
    ]
    model = replace(model, heads=heads or [Head(0, 0)])
    if any(present(head.b) for head in heads) and not lemma.has_fixed_weights(task):
        return Series(bias, (conditions_for(original, []),) * 2, missing=_LABEL_SCORES)
    margins = lemma.softmax_margins(model, task)
    conditions = conditions_for(original, margins + lemma.own_token_margins(model, task))
    each = conditions_for(original, []), conditions
    if conditions == sp.false:
        too_steep = conditions_for(original, margins) == sp.false
        diverges = too_steep and lemma.every_head_counts(model, task)
        return Series(bias, each, (), _DIVERGES if diverges else _MAY_CANCEL if too_steep else _OWN_TOKEN, diverges)
    terms = lemma.softmax_terms(model, task, biased=bias != 0)
    return Series(bias, each, (tuple((mass, readable(x)) for mass, x in terms),))
