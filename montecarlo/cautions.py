"""What is known, before any prompt is drawn, of when the plain simulator's error bar can be trusted."""

import math
from dataclasses import dataclass, replace

import numpy as np

from montecarlo import laws, skew, tails
from montecarlo.laws import Law, full, product
from montecarlo.sampler import EXACT_FIT, FEWEST
from montecarlo.source import Source
from theory.models import OLS, AnyTask, Attention, Bayes, GradientDescent, Lasso, LinearStack, Predictor, Ridge, Task
from theory.models.attention import head_arrays
from theory.models.description import holds_own_code
from theory.models.mixture import components
from theory.models.moments import plain_components
from theory.models.predictor import Estimator
from theory.models.task import prior_covariance

_EACH_TASK = 20  # prompts expected of a mixture's rarest task: enough for the test of the tails to see it


@dataclass(frozen=True)
class Needs:
    """The fields of a `Sampler`, for one output."""

    floor: float
    caveat: str = ""
    unseen: float = 0.0
    fewest: int = FEWEST


def _unpenalised(model: Predictor) -> bool:
    return isinstance(model, OLS) or (isinstance(model, Ridge | Lasso) and model.penalty == 0)


def _inverted_ranks(model: Predictor, task: AnyTask, law: Law) -> set[int]:
    """The ranks of the matrices XᵀX that the model inverts without a penalty, for labels that it cannot explain."""
    noisy = law.noise_std != 0
    if _unpenalised(model):
        return {laws.rank(law.root)} if noisy else set()
    if not isinstance(model, Bayes) or model.task == task:
        return set()
    noiseless = (x for _, x in components(model.task) if isinstance(x, Task) and x.noise_std == 0)
    roots = [laws.root_of(covariance, law.d) for covariance in set(map(prior_covariance, noiseless))]
    # Where the prior is singular, the part of θ that it rules out acts as noise.
    return {laws.rank(product(law.root, x)) for x in roots if noisy or laws.rank(x) < law.d} - {0}


def _caveat(model: Predictor, task: AnyTask, law: Law) -> str:
    ranks = _inverted_ranks(model, task, law) if law.s else set()
    if law.m:  # the query adds a direction that a singular covariance may lack
        ranks |= {min(rank + 1, law.d) for rank in ranks}
    gap = min((abs(law.D - rank) for rank in ranks), default=math.inf)
    return tails.inversion_caveat(gap, proved=_unpenalised(model) and law.features == "gaussian" and not law.m)


def _fits_exactly(model: Predictor, task: AnyTask, law: Law) -> bool:
    """Whether a loss at the level of rounding is truly 0. Features that are ±1 can be collinear, however rarely."""
    interpolates = _unpenalised(model) or (isinstance(model, Bayes) and model.task == task)
    return interpolates and law.noise_std == 0 and law.features in ("gaussian", "uniform")


def _softmax_prompts(model: Attention, law: Law) -> int:
    A, v, _, u = head_arrays(model, law.d)
    root, query_root, noise_std = full(law.root), full(law.query_root), law.noise_std or 0.0
    value = np.abs(v).sum() * (math.sqrt(law.labels) + noise_std) + law.s * np.linalg.norm(u @ root, axis=1).sum()
    owns = (1 - law.m) * np.trace(query_root @ A @ query_root, axis1=1, axis2=2) / law.d
    # A SparseTask's loss has no noise of the query to cover the tail.
    noise = (noise_std / value) ** 2 if value and isinstance(law, laws.Regression) else 0.0
    return skew.fewest_for_heads(law.s * root @ A @ query_root, owns if model.attend_to_self else None, noise, law.D)


def _rare_misses(model: Predictor, law: Law, prompts: float) -> float:
    """What can hide in prompts too rare to be drawn, on which a fit that is usually close misses by a label's size."""
    believed = plain_components(model.task) if isinstance(model, Bayes) else []
    if len(believed) > 1 and any(part.noise_std for _, part in believed):
        return law.labels / prompts  # it may take one task for another
    collinear = math.comb(law.d, 2) * 2.0 ** (1 - law.D) if law.features == "rademacher" else 0.0
    return collinear * law.labels / law.d if isinstance(model, Estimator) and collinear * prompts < _EACH_TASK else 0.0


def needs(model: Predictor, task: AnyTask, source: Source, prompts: int) -> Needs:
    parts = list(zip(source.chances, source.laws, strict=True))
    fewest = max(FEWEST, math.ceil(_EACH_TASK / max(source.rarest, 1e-30) - 1e-6))
    found = Needs(EXACT_FIT * source.labels, fewest=fewest)
    if holds_own_code(model):
        return found
    if isinstance(model, Attention) and model.activation == "softmax":
        skewed = max(_softmax_prompts(model, law) / max(chance, 1e-30) for chance, law in parts)
        return replace(found, fewest=max(fewest, int(float(f"{skewed:.1e}"))))
    if isinstance(model, GradientDescent | LinearStack):
        return replace(found, unseen=sum(p * tails.unseen_in(model, law, max(p * prompts, 1)) for p, law in parts))
    return replace(
        found,
        unseen=sum(p * _rare_misses(model, law, max(p * prompts, 1)) for p, law in parts),
        caveat=next(filter(None, (_caveat(model, task, law) for law in source.laws)), ""),
        floor=0.0 if all(_fits_exactly(model, task, law) for law in source.laws) else found.floor,
    )
