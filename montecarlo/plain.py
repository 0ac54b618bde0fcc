"""The plain simulator: any predictor on any task, in batched NumPy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from montecarlo import cautions, laws, limits
from montecarlo.laws import Batch
from montecarlo.own_code import checked_result
from montecarlo.sampler import DIVERGED, EXACT_FIT, SCREENED, Sampler
from montecarlo.source import Source, source
from theory.models import AnyTask, GradientDescent, Predictor
from theory.models.description import holds_own_code
from theory.models.errors import BadInput
from theory.models.predictor import Estimator, Function
from theory.models.values import Array


def _is_fit(model: Predictor) -> bool:
    """Whether it predicts with the weights that its `fit` gives."""
    methods = ("predict", "_predict")
    return isinstance(model, Estimator) and all(
        getattr(getattr(model, name), "__func__", None) is getattr(Estimator, name) for name in methods
    )


def _weights(model: Estimator, own: bool, batch: Batch) -> Array:
    if own:
        return checked_result(type(model).__name__, model.fit, (batch.x, batch.y), "weights", batch.query.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        return model.fit(batch.x, batch.y)


def _predictions(model: Predictor, own: bool, batch: Batch) -> Array:
    arrays = batch.x, batch.y, batch.query
    if own:
        name, function = (repr(model), model.call) if type(model) is Function else (type(model).__name__, model.predict)
        return checked_result(name, function, arrays, "predictions", batch.target.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        return model._predict(*arrays)


@dataclass(frozen=True, eq=False)
class Plain(Sampler):
    source: Source
    models: tuple[Predictor, ...]
    own: tuple[bool, ...]  # by model: whether it holds a user's code
    all_fit: bool
    exact_risks: bool  # of the fitted weights, with the query integrated out
    is_curve: bool  # the models are one descent after 0, 1, 2, … steps

    def _results(self, batch: Batch) -> Iterator[Array]:
        """Each model's weights if all of them fit some, and else its predictions."""
        if self.is_curve and isinstance(last := self.models[-1], GradientDescent):
            return last._iterates(batch.x, batch.y)
        return (
            _weights(model, own, batch)
            if self.all_fit and isinstance(model, Estimator)
            else _predictions(model, own, batch)
            for model, own in zip(self.models, self.own, strict=True)
        )

    def losses(self, seed: int, start: int, count: int) -> Array:
        out = np.empty((self.outputs, count))
        for places, law, batch in self.source.batches(seed, start, count):
            for row, result in zip(out, self._results(batch), strict=True):
                with np.errstate(over="ignore", invalid="ignore"):
                    if self.exact_risks and batch.weights is not None:
                        losses = np.square((result - batch.weights) * law.root).sum(axis=1)
                    else:
                        predictions = np.einsum("pj,pj->p", result, batch.query) if self.all_fit else result
                        losses = np.square(predictions - batch.target)
                losses[np.isnan(losses)] = np.inf  # an overflow: a user's NaN has been refused
                losses[losses < EXACT_FIT * law.labels] = 0
                row[places] = losses
        return out


def _is_curve(models: Sequence[Predictor]) -> bool:
    last = models[-1]
    return type(last) is GradientDescent and all(
        type(x) is GradientDescent and (x.step, x.steps, x.preprocess) == (last.step, k, last.preprocess)
        for k, x in enumerate(models)
    )


def sampler(models: Sequence[Predictor], task: AnyTask, prompts: int) -> Sampler:
    return batched(Plain, "plain", models, task, source(task), prompts)


def batched(
    kind: type[Plain], method: str, models: Sequence[Predictor], task: AnyTask, drawn: Source, prompts: int
) -> Sampler:
    limits.at_most("the number of predictors", len(models), limits.ESTIMATORS, "one run")
    drawn.check_size()
    own = tuple(map(holds_own_code, models))
    for model in models:  # a CustomTask's d is only known now
        if model._size not in (None, d := drawn.laws[0].d):
            raise BadInput(f"the model has size {model._size}, so the task's d must be {model._size}, not {d}")
    all_fit = all(map(_is_fit, models))
    needs = [cautions.needs(model, task, drawn, prompts) for model in models]
    return kind(
        method,
        max(law.rows * law.d for law in drawn.laws),
        drawn,
        tuple(models),
        own,
        all_fit,
        all_fit and all(isinstance(law, laws.Sparse) for law in drawn.laws),
        _is_curve(models),
        outputs=len(models),
        block=drawn.block,
        serial=any(own) or holds_own_code(task),
        floors=tuple(x.floor for x in needs),
        caveats=tuple(x.caveat for x in needs),
        unseen=tuple(x.unseen for x in needs),
        fewest=max(x.fewest for x in needs),
        screened=SCREENED,
        diverged_above=DIVERGED * drawn.labels if all(isinstance(x, Estimator) for x in models) else None,
    )
