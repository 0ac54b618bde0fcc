"""Any predictor runs on any task, by drawing a batch of prompts and calling the predictor on it.

The plain simulator draws whole prompts. A predictor that sees the examples only through the Gram matrix of (x, y) can
be given short prompts with that matrix instead, so that D costs nothing. The query's label noise is then integrated
out, and so is the query if all the predictors fit weights and the examples are not local.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from montecarlo import limits, wishart
from montecarlo.kernels.lasso import lasso
from montecarlo.laws import Batch, Law
from montecarlo.operators import product
from montecarlo.own_code import checked_result
from montecarlo.reliability import tails
from montecarlo.reliability.cautions import DIVERGED, EXACT_FIT, caution
from montecarlo.samplers.base import Sampler
from montecarlo.source import GAUSSIAN, Source, generator, source
from theory.models import AnyTask, GradientDescent, Lasso, Predictor, Unsupported
from theory.models.description import holds_own_code
from theory.models.errors import BadInput
from theory.models.estimators import second_moments
from theory.models.mixture import components
from theory.models.predictor import Estimator, Function
from theory.models.rules import unknown_parts
from theory.models.values import Array

_LASSO_CONDITION = 1e4  # of the features, up to which the lasso's kernel keeps its digits
_PILOT = 64  # prompts, for a first guess at the error bar
_NEGLIGIBLE = 1 / 30  # of that error bar


def _is_fit(model: Predictor) -> bool:
    """Whether the model predicts with the weights that its `fit` gives."""
    methods = ("predict", "_predict")
    return isinstance(model, Estimator) and all(
        getattr(getattr(model, name), "__func__", None) is getattr(Estimator, name) for name in methods
    )


def sees_only_gram(model: Predictor) -> bool:
    """Whether the model predicts the same from a short prompt as from the whole one."""
    is_known = isinstance(model, Estimator) or getattr(model, "activation", None) == "linear"
    return is_known and not holds_own_code(model)


def result(model: Predictor, batch: Batch, D: int, *, fits: bool, own: bool = False) -> Array:
    """Give the model's weights if it `fits` some, and else its predictions, for a batch that stands for D examples."""
    name, arrays = type(model).__name__, (batch.x, batch.y, batch.query)
    if fits and isinstance(model, Estimator):
        if own:
            return checked_result(name, model.fit, arrays[:2], "weights", batch.query.shape)
        if hasattr(model, "fit_rotated"):  # the number of examples means something to it
            scale = math.sqrt(D / batch.y.shape[1])
            return model.fit_rotated(scale * batch.x, scale * batch.y, D)
        return model.fit(batch.x, batch.y)
    if not own:
        return model._predict(*arrays)
    name, function = (repr(model), model.call) if type(model) is Function else (name, model.predict)
    return checked_result(name, function, arrays, "predictions", batch.target.shape)


def _is_curve(models: Sequence[Predictor]) -> bool:
    """Whether the models are one descent after 0, 1, 2, … steps."""
    last = models[-1]
    return type(last) is GradientDescent and all(
        type(x) is GradientDescent and (x.step, x.steps, x.preprocess) == (last.step, k, last.preprocess)
        for k, x in enumerate(models)
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Batched(Sampler):
    source: Source
    models: Sequence[Predictor]
    own: Sequence[bool]  # by model: whether it holds a user's code
    fits: Sequence[bool]  # by model: whether it fits weights
    curve: GradientDescent | None  # the last model, if the others are its earlier steps
    lassos: dict[int, float]  # the penalties, by model, that one pass of the kernel serves

    def _results(self, law: Law, batch: Batch) -> Iterable[Array]:
        if self.curve:
            return self.curve._iterates(batch.x, batch.y)
        found = {}
        if self.lassos and law.condition < _LASSO_CONDITION:
            penalties = np.array(list(self.lassos.values()))
            paths = lasso(*second_moments(batch.x, batch.y), min(law.d, law.D), penalties)
            found = dict(zip(self.lassos, paths, strict=True))
        return (
            found[k] if k in found else result(model, batch, law.D, fits=self.fits[k], own=self.own[k])
            for k, model in enumerate(self.models)
        )

    def scored(self, law: Law, batch: Batch) -> Array:
        """Give each model's losses, and the errors that the quantiles describe, as an array (2, models, prompts)."""
        out = np.empty((2, len(self.models), len(batch.target)))
        integrates = all(self.fits) and not law.m and (law.short or law.excess)
        for (losses, errors), found in zip(out.swapaxes(0, 1), self._results(law, batch), strict=True):
            predictions = np.einsum("pj,pj->p", found, batch.query) if found.ndim == 2 else found
            losses[:] = errors[:] = np.square(predictions - batch.target)
            if batch.weights is not None and (integrates or law.short):
                if integrates:
                    misses = product(found - batch.weights, law.query_root)
                else:
                    misses = predictions[:, None] - law.label(batch.query[:, None], batch.weights)
                losses[:] = np.einsum("pj,pj->p", misses, misses) + law.target_std**2
            if integrates and law.excess:
                errors[:] = losses
        out[np.isnan(out)] = np.inf  # an overflow: a user's NaN has been refused
        out[out < EXACT_FIT * law.labels] = 0
        return out

    def losses_and_errors(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        out = np.empty((2, len(self.models), count))
        for places, law, batch in self.source.batches(rng, count):
            found = self.scored(law, batch)
            if batch.importance is not None:
                noise = law.target_std**2  # it is known, and weights would only add to its variance
                found[0] = noise + batch.importance * (found[0] - noise)
                found[1][:, batch.moved] = np.nan
            out[:, :, places] = found
        return out[0], out[1]

    def losses(self, rng: np.random.Generator, count: int) -> Array:
        return self.losses_and_errors(rng, count)[0]


def untilted(models: Sequence[Predictor], drawn: Source, method: str) -> Batched:
    """Make a sampler whose losses are those of single prompts. It has no cautions yet."""
    limits.at_most("the number of predictors", len(models), limits.ESTIMATORS, "one run")
    for model in models:  # a CustomTask's d is only known now
        if model._size not in (None, d := drawn.laws[0].d):
            raise BadInput(f"the model has size {model._size}, so the task's d must be {model._size}, not {d}")
    last = models[-1]
    return Batched(
        method=method,
        cautions=(),
        block=drawn.block,
        diverged_above=DIVERGED * drawn.labels if all(isinstance(x, Estimator) for x in models) else None,
        source=drawn,
        models=models,
        own=list(map(holds_own_code, models)),
        fits=list(map(_is_fit, models)),
        curve=last if isinstance(last, GradientDescent) and _is_curve(models) else None,
        lassos={k: float(x.penalty) for k, x in enumerate(models) if type(x) is Lasso and method != "plain"},
    )


@np.errstate(over="ignore", invalid="ignore")
def sampler(models: Sequence[Predictor], task: AnyTask, prompts: int, method: str = "plain") -> Sampler:
    """Give one output for each model. If rare prompts can matter, and can be drawn more often, they are."""
    drawn = source(task, short=method == "reduced")
    plain = untilted(models, drawn, method)
    # By law: what hides in rare prompts that a tilt would reach, and in others, for each model.
    reached, beyond = np.swapaxes(
        [
            chance * tails.hidden(models, law, max(chance * prompts, 1), plain.scored, drawn.block)
            for chance, law in zip(np.maximum(drawn.chances, 1e-300), drawn.laws, strict=True)
        ],
        0,
        1,
    )
    tilts = np.array([law.short and not law.m and law.rank == law.d for law in drawn.laws]) & reached.any(axis=1)
    if tilts.any():
        stderr = plain.losses(generator(0), min(_PILOT, drawn.block)).std(axis=1) / math.sqrt(prompts)
        matters = reached[tilts].sum(axis=0) > np.maximum(_NEGLIGIBLE * stderr, EXACT_FIT * drawn.labels)
        tilts &= matters.any() and (reached + beyond).max() < DIVERGED * drawn.labels
    drawn = replace(drawn, laws=tuple(replace(law, tilted=x) for law, x in zip(drawn.laws, tilts, strict=True)))
    left = np.where(tilts, np.minimum(wishart.ONE_IN / prompts / np.maximum(drawn.chances, 1e-300), 1), 1)
    cautions = [
        replace(caution(model, task, drawn), unseen=unseen, mended=mended)
        for model, unseen, mended in zip(
            models, left @ reached + beyond.sum(axis=0), reached[tilts].sum(axis=0), strict=True
        )
    ]
    return replace(plain, source=drawn, cautions=cautions, serial=any(plain.own) or holds_own_code(task))


def from_gram(models: Sequence[Predictor], task: AnyTask, prompts: int) -> Sampler:
    if not all(map(sees_only_gram, models)):
        raise Unsupported("these predictors see more than the Gram matrix")
    if any(part.d is None or any(unknown_parts(part, GAUSSIAN.split())) for _, part in components(task)):
        raise Unsupported("only Gaussian features with linear labels have a Gram matrix that can be drawn at once")
    return sampler(models, task, prompts, "reduced")
