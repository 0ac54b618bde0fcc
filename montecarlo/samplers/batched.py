"""Any predictor runs on any task, by drawing a batch of prompts and calling the predictor on it.

The plain simulator draws whole prompts. A predictor that sees the examples only through the Gram matrix of (x, y) can
be given short prompts with that matrix instead, so that D costs nothing. The query's label noise is then integrated
out, and so is the query if all the predictors fit weights and the examples are not local.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from montecarlo import wishart
from montecarlo.kernels.lasso import lasso
from montecarlo.laws import Batch, Law
from montecarlo.own_code import own_result, predicts_by_fit
from montecarlo.reliability import tails
from montecarlo.reliability.cautions import DIVERGED, EXACT_FIT, caution
from montecarlo.samplers.base import Sampler
from montecarlo.source import Block, Source, generator, source
from theory.models import AnyTask, GradientDescent, Lasso, Model, Predictor, Unsupported, structure
from theory.models.description import holds_own_code
from theory.models.estimators import second_moments
from theory.models.formula import on_prompts
from theory.models.mixture import components
from theory.models.predictor import Estimator
from theory.models.rules import GAUSSIAN_LAW, unknown_parts
from theory.models.values import Array

_LASSO_CONDITION = 1e4  # of the features, up to which the lasso's kernel keeps its digits
_PILOT = 64  # prompts, for a first guess at the error bar
_NEGLIGIBLE = 1 / 300  # of that error bar; so little, since both it and what hides are rough guesses


def _is_fit(model: Predictor) -> bool:
    """Tell whether a model is asked for the weights that it predicts with."""
    if isinstance(model, Model):
        return not holds_own_code(model) and structure.weights(model.prediction) is not None
    return predicts_by_fit(model)


def sees_only_gram(model: Predictor) -> bool:
    """Tell whether a built-in model predicts the same from a short prompt as from the whole one."""
    if isinstance(model, Model):
        return structure.sees_only_gram(model.prediction)
    return isinstance(model, Estimator) or getattr(model, "activation", None) == "linear"


def rotated(batch: Batch, D: int) -> tuple[Array, Array]:
    """Give examples and labels with the Gram matrix of the D that the batch stands for."""
    scale = math.sqrt(D / batch.y.shape[1])
    return (batch.x, batch.y) if scale == 1 else (scale * batch.x, scale * batch.y)


def evaluated(formula: sp.Expr, batch: Batch, D: int, parameters: dict[str, Array] | None = None) -> Array:
    """Give a formula's entries (prompts, entries) on a batch that stands for D examples."""
    return on_prompts(formula, *rotated(batch, D), batch.query, D, parameters)


def formula_result(prediction: sp.Expr, batch: Batch, D: int, parameters: dict[str, Array] | None = None) -> Array:
    """Give the weights of a prediction that is linear in the query, and else its values."""
    if (weights := structure.weights(prediction)) is not None:
        return evaluated(weights, batch, D, parameters)
    return evaluated(prediction, batch, D, parameters)[:, 0]


def result(model: Predictor, batch: Batch, D: int) -> Array:
    """Give a built-in model's weights if it fits some, and else its predictions. The batch stands for D examples."""
    if isinstance(model, Model):
        return formula_result(model.prediction, batch, D)
    if hasattr(model, "fit_rotated"):  # the number of examples means something to it
        return model.fit_rotated(*rotated(batch, D), D)
    return (
        model.fit(batch.x, batch.y) if isinstance(model, Estimator) else model._predict(batch.x, batch.y, batch.query)
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Batched(Sampler):
    source: Source
    models: Sequence[Predictor]
    own: Sequence[bool]  # by model: whether it holds a user's code
    fits: bool  # all of them fit weights
    curve: GradientDescent | None = None  # the models are this descent after 0, 1, 2, … steps
    lassos: dict[int, float]  # the penalties, by model, that one pass of the kernel serves

    def _results(self, law: Law, batch: Batch) -> Iterator[Array]:
        if self.curve:
            yield from self.curve._iterates(batch.x, batch.y)
            return
        found = {}
        if self.lassos and law.condition < _LASSO_CONDITION:
            penalties = np.array(list(self.lassos.values()))
            paths = lasso(*second_moments(batch.x, batch.y), min(law.d, law.D), penalties)
            found = dict(zip(self.lassos, paths, strict=True))
        for k, model in enumerate(self.models):
            if self.own[k]:  # it may change the examples, which only the last model need not leave to others
                x, y = (batch.x, batch.y) if k + 1 == len(self.models) else (batch.x.copy(), batch.y.copy())
                yield own_result(model, x, y, batch.query.copy())
            else:
                yield found[k] if k in found else result(model, batch, law.D)

    def scored(self, law: Law, batch: Batch) -> Array:
        """Give each model's losses, and the errors that the quantiles describe, as an array (2, models, prompts)."""
        out = np.empty((2, len(self.models), len(batch.target)))
        is_risk = self.fits and law.excess
        for (losses, errors), found in zip(out.swapaxes(0, 1), self._results(law, batch), strict=True):
            predicted = batch.predicted(found)
            losses[:] = errors[:] = law.risks(found, batch) if is_risk else np.square(predicted - batch.target)
            if (law.short or self.method == "denoised") and not is_risk:
                losses[:] = law.risks(found if self.fits else predicted, batch)
        out[np.isnan(out)] = np.inf  # an overflow: a user's NaN has been refused
        out[out < EXACT_FIT * law.labels] = 0
        return out

    def draw(self, rng: np.random.Generator, count: int) -> Block:
        return self.source.batches(rng, count)

    def losses_and_errors(self, drawn: Block) -> tuple[Array, Array]:
        out = np.empty((2, len(self.models), sum(len(batch.target) for _, _, batch in drawn)))
        for places, law, batch in drawn:
            found = self.scored(law, batch)
            if batch.importance is not None:
                noise = law.target_std**2  # it is known, and weights would only add to its variance
                found[0] = noise + batch.importance * (found[0] - noise)
                found[1][:, batch.moved] = np.nan
            out[:, :, places] = found
        return out[0], out[1]


def untilted(models: Sequence[Predictor], drawn: Source, method: str) -> Batched:
    """Make a sampler whose losses are those of single prompts. It has no cautions yet."""
    for model in models:
        drawn.check_sizes(model)
    return Batched(
        method=method,
        block=drawn.block,
        diverged_above=DIVERGED * drawn.labels if all(map(predicts_by_fit, models)) else None,
        source=drawn,
        models=models,
        own=list(map(holds_own_code, models)),
        fits=all(map(_is_fit, models)),
        lassos={k: float(x.penalty) for k, x in enumerate(models) if type(x) is Lasso and method != "plain"},
    )


def _is_worth_tilting(plain: Batched, law: Law, prompts: float, reached: Array, beyond: Array) -> bool:
    """Tell whether rare prompts can matter to a mean, yet make none so large that only quantiles are of use."""
    if any(isinstance(x, Model) for x in plain.models):  # an inverse in it would refuse the most collinear prompts
        return False
    if not (law.short and not law.m and law.rank == law.d and 0 < (reached + beyond).max() < DIVERGED * law.labels):
        return False
    spread = plain.scored(law, law.draw(generator(0), min(_PILOT, plain.block)))[0].std(axis=1)
    return bool((reached > np.maximum(_NEGLIGIBLE * spread / math.sqrt(prompts), EXACT_FIT * law.labels)).any())


@np.errstate(all="ignore")
def sampler(models: Sequence[Predictor], task: AnyTask, prompts: int, method: str) -> Sampler:
    """Give one output for each model. If rare prompts can matter, and can be drawn more often, they are."""
    drawn = source(task, short=method == "reduced")
    plain = untilted(models, drawn, method)
    unseen, laws = np.zeros(len(models)), []
    for chance, law in zip(drawn.chances, drawn.laws, strict=True):
        count = max(chance * prompts, 1)
        reached, beyond = tails.hidden(models, law, count, plain.scored, drawn.block)
        laws.append(replace(law, tilted=_is_worth_tilting(plain, law, count, reached, beyond)))
        unseen += chance * (beyond + reached * (min(wishart.ONE_IN / count, 1) if laws[-1].tilted else 1))
    drawn = replace(drawn, laws=tuple(laws))
    cautions = [replace(caution(model, task, drawn), unseen=x) for model, x in zip(models, unseen, strict=True)]
    return replace(plain, source=drawn, cautions=cautions, own_predictor=any(plain.own), own_task=holds_own_code(task))


def has_gram_law(task: AnyTask) -> bool:
    """Tell whether the task's Gram matrices can be drawn without their examples."""
    return not any(part.d is None or any(unknown_parts(part, GAUSSIAN_LAW.split())) for _, part in components(task))


def from_gram(models: Sequence[Predictor], task: AnyTask, prompts: int) -> Sampler:
    if not (all(map(sees_only_gram, models)) and has_gram_law(task)):
        raise Unsupported("the predictors see more than the Gram matrix, or that cannot be drawn at once")
    return sampler(models, task, prompts, "reduced")
