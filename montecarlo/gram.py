"""The reduced method for predictors that see the examples only through the Gram matrix of (x, y).

Each gets a short prompt with that matrix, so D costs nothing. The query's label noise is integrated out, and so is
the query if all the predictors fit weights and the examples are not local.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from montecarlo import laws, limits, plain
from montecarlo.laws import Batch, Law, product
from montecarlo.sampler import EXACT_FIT, Sampler
from montecarlo.source import GAUSSIAN, source
from theory.models import AnyTask, Attention, Bayes, GradientDescent, Predictor, Unsupported
from theory.models.mixture import components
from theory.models.predictor import Estimator
from theory.models.rules import unknown_parts
from theory.models.values import Array


def fit(model: Estimator, batch: Batch, D: int) -> Array:
    if isinstance(model, Bayes):  # the only one to which the number of examples means something
        scale = math.sqrt(D / batch.y.shape[1])
        return model.fit_rotated(scale * batch.x, scale * batch.y, D)
    return model.fit(batch.x, batch.y)


@dataclass(frozen=True, eq=False)
class Gram(plain.Plain):
    def _fits(self, batch: Batch, D: int) -> Iterator[Array]:
        """Each model's weights if it fits some, and else its predictions."""
        if self.is_curve and isinstance(last := self.models[-1], GradientDescent):
            return last._iterates(batch.x, batch.y)
        return (
            fit(model, batch, D) if isinstance(model, Estimator) else model._predict(batch.x, batch.y, batch.query)
            for model in self.models
        )

    def _both(self, result: Array, law: Law, batch: Batch) -> Array:
        assert batch.weights is not None
        predictions = np.einsum("pj,pj->p", result, batch.query) if result.ndim == 2 else result
        if self.all_fit and not law.m:
            gaps = product(result - batch.weights, law.query_root)
            losses = np.einsum("pj,pj->p", gaps, gaps)
        else:
            losses = np.square(predictions - np.einsum("pj,pj->p", batch.weights, batch.query))
        if isinstance(law, laws.Regression):
            losses += (law.noise_std or 0) ** 2
        return np.array([losses, losses if self.exact_risks else np.square(predictions - batch.target)])

    def losses_and_errors(self, seed: int, start: int, count: int) -> tuple[Array, Array]:
        out = np.empty((2, self.outputs, count))
        for places, law, batch in self.source.batches(seed, start, count):
            with np.errstate(over="ignore", invalid="ignore"):
                for rows, result in zip(out.swapaxes(0, 1), self._fits(batch, law.D), strict=True):
                    both = self._both(result, law, batch)
                    both[np.isnan(both)] = np.inf  # an overflow
                    both[both < EXACT_FIT * law.labels] = 0
                    rows[:, places] = both
        return out[0], out[1]

    def losses(self, seed: int, start: int, count: int) -> Array:
        return self.losses_and_errors(seed, start, count)[0]


def sampler(models: Sequence[Predictor], task: AnyTask, prompts: int) -> Sampler:
    if any(isinstance(model, Attention) and model.activation != "linear" for model in models):
        raise Unsupported("softmax heads see more than the Gram matrix")
    if any(part.d is None or any(unknown_parts(part, GAUSSIAN.split())) for _, part in components(task)):
        raise Unsupported("only Gaussian features have a Gram matrix that can be drawn at once")
    for _, part in components(task):  # before `source`, whose refusal names the plain simulator
        limits.at_most("d", int(part.d or 0), limits.PLAIN_DIMENSION, "the reduced method")
    drawn = source(task)
    limits.at_most("D", max(law.D for law in drawn.laws), limits.GRAM_EXAMPLES, "the reduced method")
    short = replace(drawn, laws=tuple(replace(law, short=True) for law in drawn.laws))
    return plain.batched(Gram, "reduced", models, task, short, prompts)
