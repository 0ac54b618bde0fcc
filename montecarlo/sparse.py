"""Excess risks of sparse estimators, all on the same prompts. Each fit's risk is exact: (ŵ − w)ᵀΣ(ŵ − w)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from montecarlo import limits, tails
from montecarlo.kernels import descent, fits
from montecarlo.kernels import sparse as kernels
from montecarlo.laws import Batch
from montecarlo.sampler import DIVERGED, EXACT_FIT, SCREENED, Sampler
from theory.models import Unsupported
from theory.models.errors import BadInput
from theory.models.estimators import OLS, GradientDescent, Lasso, Ridge
from theory.models.sparse import SparseTask, variances
from theory.models.values import Array

Fit: TypeAlias = OLS | Ridge | Lasso | GradientDescent

_CLEAR = 1e8  # noise that puts the risk this many times above an exact fit's keeps nearly every prompt clear of it
_SPREAD = 1e8  # of the variances


class _Pass(NamedTuple):
    """Estimators that one run of a kernel serves."""

    kind: str  # "ridge", "lasso", "descent" or "preprocessed"
    step: float
    levels: np.ndarray  # penalties or numbers of steps, in the kernel's order
    rows: np.ndarray  # of the output
    picks: np.ndarray  # each row's place among the levels


def prompts(law: kernels.Law, seed: int, start: int, count: int) -> tuple[Array, Array, Array]:
    """x (count, d, examples), y and w."""
    d = law.deviations.size
    examples = d + 1 if law.triangular else law.n
    x, y, w = np.empty((count, d, examples)), np.empty((count, examples)), np.empty((count, d))
    kernels.fill_prompts(law, np.uint64(seed), start, x, y, w)
    return x, y, w


@dataclass(frozen=True, eq=False)
class Risks(Sampler):
    law: kernels.Law
    passes: tuple[_Pass, ...]
    exact_below: float

    def losses(self, seed: int, start: int, count: int) -> Array:
        x, y, w = prompts(self.law, seed, start, count)
        d, scales, out = w.shape[1], self.law.deviations**2, np.empty((self.outputs, count))
        if any(each.kind != "ridge" for each in self.passes):
            gram, correlations = np.empty((count, d, d)), np.empty((count, d))
            kernels.second_moments(x, y, self.law.n, gram, correlations)
        for kind, step, levels, rows, picks in self.passes:
            risks = np.empty((levels.size, count))
            if kind in ("ridge", "lasso"):
                fitted = np.empty((levels.size, count, d))
                if kind == "ridge":
                    fits.ridge(x, y, self.law.n, levels, fitted)
                else:
                    fits.lasso(gram, correlations, min(d, self.law.n), levels, fitted)
                fitted -= w
                np.einsum("epj,epj,j->ep", fitted, fitted, scales, out=risks)
            else:
                descent.descent_risks(gram, correlations, w, scales, step, kind == "preprocessed", levels, risks)
            out[rows] = risks[picks]
        out[np.isnan(out)] = np.inf  # a descent that overflowed
        out[out < self.exact_below] = 0
        return out


def _passes(models: Sequence[Fit]) -> tuple[_Pass, ...]:
    groups: dict[tuple[str, float], dict[int, float]] = {}
    for row, model in enumerate(models):
        if isinstance(model, GradientDescent):
            kind = "preprocessed" if model.preprocess else "descent"
            groups.setdefault((kind, float(model.step)), {})[row] = int(model.steps)
        else:
            kind = "lasso" if isinstance(model, Lasso) else "ridge"
            groups.setdefault((kind, 0.0), {})[row] = -float(getattr(model, "penalty", 0))
    passes = []
    for (kind, step), members in groups.items():
        levels, picks = np.unique(list(members.values()), return_inverse=True)
        passes.append(_Pass(kind, step, np.abs(levels), np.array(list(members)), picks))
    return tuple(passes)


def _unpenalised(model: Fit) -> bool:
    return not isinstance(model, GradientDescent) and getattr(model, "penalty", 0) == 0


def _caveat(model: Fit, task: SparseTask) -> str:
    return tails.inversion_caveat(abs(int(task.n - task.d))) if _unpenalised(model) and task.noise_std != 0 else ""


def _floor(model: Fit, task: SparseTask, labels: float) -> float:
    """The risk below which a fit counts as exact, or 0 where that can lose nothing."""
    exact = _unpenalised(model) and task.noise_std == 0
    far_above = float(task.noise_std**2 / task.n) > _CLEAR * EXACT_FIT * labels
    return 0.0 if exact or far_above else EXACT_FIT * labels


def law(task: SparseTask, *, triangular: bool, fixed: Sequence[float] = ()) -> kernels.Law:
    limits.at_most("d", int(task.d), limits.SPARSE_DIMENSION, "a SparseTask")
    limits.at_most("n", int(task.n), limits.GRAM_EXAMPLES, "a SparseTask")
    scales, noise = variances(task), float(task.noise_std)
    if not scales.all():
        raise Unsupported("the kernels for a SparseTask need a covariance without zeros; use method='plain'")
    limits.magnitudes(labels=float(np.sqrt(scales.max())) + noise, features=float(np.sqrt(scales.max())))
    if scales.max() > _SPREAD * scales.min():
        raise BadInput(f"the covariance's entries must be within a factor of {_SPREAD:.0e} for simulation")
    signs = task.weights == "sign"
    return kernels.Law(int(task.s), int(task.n), noise, signs, np.sqrt(scales), triangular, np.array(fixed, float))


def sampler(models: Sequence[Fit], task: SparseTask, method: str, count: int, fixed: Sequence[float] = ()) -> Risks:
    """One output for each model. `count` is the number of prompts, and `fixed` takes the place of random weights."""
    d, n = int(task.d), int(task.n)
    if method == "reduced" and n <= d + 1:
        raise Unsupported("the reduced method draws XᵀX in place of X, which needs n > d + 1; use method='direct'")
    limits.at_most("the number of estimators", len(models), limits.ESTIMATORS, "one run")
    triangular, passes = method != "direct" and n > d + 1, _passes(models)
    drawn = law(task, triangular=triangular, fixed=fixed)
    m = d + 1 if triangular else n
    limits.at_most("n·d", m * d, limits.SPARSE_NUMBERS, "the direct method")
    work, rank = 4 * m * (d + 1) + 8 * d * d + m * d * d / 4, min(d, n)
    for each in passes:
        own = {"ridge": each.levels.size * rank**3 / 8, "lasso": 2 * d * rank**2}
        work += own.get(each.kind, float(each.levels.max()) * d * d / 8) + 8 * d * each.levels.size
    limits.prompt_work(work, f"d={d:,}, n={n:,} and these estimators", "simulation")
    labels = float(np.mean(drawn.deviations**2)) * (1 if drawn.signs else drawn.s) + drawn.noise_std**2
    return Risks(
        "reduced" if triangular else "direct",
        work,
        drawn,
        passes,
        EXACT_FIT * labels,
        outputs=len(models),
        floors=tuple(_floor(model, task, labels) for model in models),
        caveats=tuple(_caveat(model, task) for model in models),
        unseen=tails.unseen(models, task, labels, count),
        screened=SCREENED,
        diverged_above=DIVERGED * labels,
    )


def reduced_sampler(models: Sequence[Fit], task: SparseTask, count: int) -> Sampler:
    return sampler(models, task, "reduced", count)


def direct_sampler(models: Sequence[Fit], task: SparseTask, count: int) -> Sampler:
    return sampler(models, task, "direct", count)


def draw(task: SparseTask, count: int, seed: int) -> Batch:
    limits.at_most("prompts·n·(d + 1)", count * int(task.n) * (int(task.d) + 1), limits.SAMPLED, "sample")
    drawn = law(task, triangular=False)
    x, y, w = prompts(drawn, seed, 0, count)
    query = np.random.default_rng(seed).standard_normal(w.shape) * drawn.deviations  # the kernels need none
    return Batch(x.transpose(0, 2, 1), y, query, (query * w).sum(axis=1), w)
