"""The direct method for attention draws every coordinate of every example, in the kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from montecarlo import laws
from montecarlo.kernels.examples import Examples, add_up, drawn
from montecarlo.kernels.generator import FEATURES, GAUSSIAN, new_stream
from montecarlo.laws import Law
from montecarlo.operators import Heads, heads_of
from montecarlo.reliability.cautions import caution
from montecarlo.samplers.base import Sampler
from montecarlo.samplers.heads import dots, rounding, view
from montecarlo.source import Block, Source, block_size
from theory.models import Attention, Task
from theory.models.values import Array


def _examples(law: Law) -> Examples:
    features = FEATURES.index(law.features)
    return Examples(law.D, law.d + bool(law.noise_std), 0 if features == GAUSSIAN else law.d, features)


def block_for(law: Law, outputs: int = 1) -> int:
    """Size a block whatever the heads are, so that `sample` can draw the same prompts."""
    return block_size(4 * (law.d + 1), (law.D + 32) * (law.d + 1), outputs)


def _predictions(heads: Heads, law: Law, stream: np.ndarray, query: Array, theta: Array) -> Array:
    examples, seen = _examples(law), view(heads, law, query, theta)
    keys, values = seen.keys[:, : examples.size], seen.values[:, : examples.size]
    sums = add_up(examples, stream, keys, linear=heads.linear)
    if heads.linear:
        moments, masses = sums.linear + seen.bases[:, None] * sums.totals, dots(keys, sums.totals) + law.D * seen.bases
        return (dots(values, moments) + seen.base_values * masses).sum(axis=0) / law.D
    gains, fixed = seen.gains(sums.tops, sums.masses)
    return dots(gains, fixed + dots(values, sums.moments))


@dataclass(frozen=True, eq=False, kw_only=True)
class Direct(Sampler):
    law: Law
    models: Sequence[Heads]

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        query, target, theta = (x.T.copy() for x in self.law.queries(rng, count))
        out, first = np.empty((len(self.models), count)), new_stream(rng)
        for row, heads in zip(out, self.models, strict=True):
            stream, size = first.copy(), block_size(len(heads.v) * (self.law.d + 1) * _examples(self.law).pieces)
            for part in (slice(start, start + size) for start in range(0, count, size)):
                row[part] = _predictions(heads, self.law, stream, query[:, part], theta[:, part])
        return np.square(out - target)


def sampler(models: Sequence[Attention], task: Task, prompts: int) -> Sampler:
    law = laws.regression([task])
    layers = [heads_of(model, law.d) for model in models]
    work = max((law.D + 32) * (law.d + 1 + len(x.v) * (law.d + 4) / 8) + x.A.size / 4 for x in layers)
    alone = Source((law,), np.ones(1), 1.0)
    cautions = [
        replace(caution(model, task, alone), rounding=rounding(heads, law))
        for model, heads in zip(models, layers, strict=True)
    ]
    block = block_for(law, len(models))
    return Direct(method="direct", cautions=cautions, block=block, work=work, law=law, models=layers)


def whole_prompts(law: Law, rng: np.random.Generator, count: int) -> Block:
    """Draw the block of prompts that the direct method would see."""
    queries = law.queries(rng, count)
    numbers = drawn(_examples(law), new_stream(rng), count).astype(float)
    return [(slice(count), law, law.completed(numbers[..., : law.d].copy(), numbers[..., -1], *queries))]
