"""Some of what can spoil an error bar is known before any prompt is drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from montecarlo import operators
from montecarlo.laws import Law
from montecarlo.operators import deviations, heads_of, product, root_of
from montecarlo.reliability import skew
from montecarlo.source import Source
from montecarlo.wishart import NEAR_SQUARE
from theory.models import OLS, AnyTask, Attention, Bayes, Model, Predictor, Task
from theory.models.description import holds_own_code
from theory.models.isotropy import whiten
from theory.models.mixture import components
from theory.models.task import prior_covariance

CEILING = 1e60  # a loss this large counts as infinite; its fourth power still fits a float
DIVERGED = 100  # times the labels' variance: a larger loss counts as diverged
EXACT_FIT = 1e-18  # times the labels' variance: a smaller loss is float64 rounding, and counts as 0
EACH_TASK = 20  # prompts expected of a mixture's rarest task: enough for the test of the tails to see it
INFINITE_MEAN = "an infinite mean"
_RESOLUTION = 1e-9  # examples that vary less than this beside the query are fitted with too few of float64's digits


@dataclass(frozen=True)
class Caution:
    """An error bar for one output holds under these conditions. benchmarks/coverage.py calibrates the defaults."""

    caveat: str = ""  # why none can hold
    fewest: int = 1000  # prompts
    effective: int = 5  # observations that have to share in the sample's variance
    screened: int = 30  # the same among a quarter as many other prompts: see `Summary`
    any_tail: bool = False  # the losses come from a user's formula, so the largest are tested for a power's tail
    floor: float = 0.0  # a smaller loss is lost, as 0
    rounding: float = 0.0  # what float32 may add to a loss
    unseen: float = 0.0  # the part of the mean that may hide in prompts too rare to be drawn


def summed(parts: Sequence[Caution], factors: Sequence[float]) -> Caution:
    """Combine the cautions of the terms of a weighted sum."""
    each = {name: [getattr(x, name) for x in parts] for name in vars(parts[0])}
    sizes = ("floor", "rounding", "unseen")
    return Caution(**{name: np.dot(factors, x) if name in sizes else max(x) for name, x in each.items()})


def _unpenalised(model: Predictor) -> bool:
    return isinstance(model, OLS) or getattr(model, "penalty", None) == 0


def _inverted_ranks(model: Predictor, task: AnyTask, law: Law) -> set[int]:
    """List the ranks of the XᵀX that a fit inverts without a penalty, for labels that it cannot explain."""
    if not isinstance(model, Bayes):
        return {law.rank} if law.is_noisy else set()
    noiseless = (x for _, x in components(model.task) if isinstance(x, Task) and x.noise_std == 0)
    roots = [root_of(covariance, law.d) for covariance in set(map(prior_covariance, noiseless)) if model.task != task]
    # Where the prior is singular, the part of θ that it rules out acts as noise.
    return {operators.rank(product(law.root, x)) for x in roots if law.is_noisy or operators.rank(x) < law.d} - {0}


def _caveat(model: Predictor, task: AnyTask, law: Law) -> str:
    """An unpenalised fit inverts XᵀX, whose inverse has few moments if D is near its rank."""
    if not (law.s and (_unpenalised(model) or isinstance(model, Bayes))):
        return ""
    if law.features != "unknown" and (law.m or not np.array_equal(law.root, law.query_root)):
        weakest = law.s * np.sort(deviations(law.root))[-max(law.rank, 1)]
        if weakest < _RESOLUTION * deviations(law.query_root).max():
            return "the examples vary so little beside the query that float64 cannot hold the fit; use exact_loss"
    ranks = _inverted_ranks(model, task, law)
    if law.m:  # the query adds a direction that a singular covariance may lack
        ranks |= {min(rank + 1, law.d) for rank in ranks}
    gap = min((abs(law.D - rank) for rank in ranks), default=math.inf)
    if gap > (1 if law.tilted and ranks == {law.d} else NEAR_SQUARE):
        return ""
    is_proved = _unpenalised(model) and law.features == "gaussian" and not law.m
    fault = (INFINITE_MEAN if gap <= 1 else "an infinite variance") if is_proved else "very heavy tails"
    return (
        f"with noise, no penalty and about as many examples as dimensions, the risk has {fault}; "
        "read the estimator's own quantiles"
    )


def _fits_exactly(model: Predictor, task: AnyTask, law: Law) -> bool:
    """Tell whether a loss at the level of rounding is truly 0.

    Features that are ±1 can be collinear, however rarely.
    """
    interpolates = _unpenalised(model) or (isinstance(model, Bayes) and model.task == task)
    return interpolates and not law.is_noisy and law.features in ("gaussian", "uniform")


def _for_softmax(found: Caution, model: Attention, task: AnyTask, source: Source) -> Caution:
    heads, parts = heads_of(model, source.laws[0].d), zip(source.chances, source.laws, strict=True)
    skewed = max(skew.fewest_for_heads(heads, law) / max(chance, 1e-30) for chance, law in parts)
    # The better that estimate applies, the less is left to the sample, whose tests tend to pass the low runs.
    applies = [(law.features, law.link) for law in source.laws] == [("gaussian", None)] and not heads.b.any()
    return replace(
        found,
        fewest=max(found.fewest, int(float(f"{skewed:.1e}"))),
        screened=0 if applies else found.screened,
        effective=0 if not found.any_tail and whiten(model, task) else found.effective,
    )


def caution(model: Predictor, task: AnyTask, source: Source) -> Caution:
    """Say what the error bar of a model on these prompts needs. `tails` adds what may hide in rare ones."""
    fewest = max(Caution.fewest, math.ceil(EACH_TASK / max(source.rarest, 1e-30) - 1e-6))
    any_tail = isinstance(model, Model) or any(law.link is not None for law in source.laws)
    found = Caution(fewest=fewest, any_tail=any_tail, floor=EXACT_FIT * source.labels)
    if holds_own_code(model):
        return found
    if isinstance(model, Attention) and model.activation == "softmax":
        return _for_softmax(found, model, task, source)
    return replace(
        found,
        caveat=next(filter(None, (_caveat(model, task, law) for law in source.laws)), ""),
        floor=0.0 if all(_fits_exactly(model, task, law) for law in source.laws) else found.floor,
    )
