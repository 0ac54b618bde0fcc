"""Excess risks of sparse estimators, all on the same prompts. Each fit's risk is exact: (ŵ − w)ᵀΣ(ŵ − w)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from montecarlo import limits, tails
from montecarlo.kernels import descent, fits
from montecarlo.kernels import sparse as kernels
from montecarlo.sampler import Sampler
from theory.models import Unsupported
from theory.models.estimators import GradientDescent, Lasso
from theory.models.sparse import SparseTask, variances
from theory.models.values import Array

_DIVERGED = 100  # times the labels' variance
_ROUNDING = 1e-18  # times the labels' variance: a risk below this is an exact fit
_CLEAR = 1e8  # noise that puts the risk this many times above that level keeps nearly every prompt clear of it
_SPREAD = 1e8  # of the variances


class SparsePrompts(NamedTuple):
    """What `sample` gives for a SparseTask."""

    x: Array  # (prompts, n, d)
    y: Array  # (prompts, n)
    weights: Array  # (prompts, d)


class _Pass(NamedTuple):
    """Estimators that one run of a kernel serves."""

    kind: str  # "ridge", "lasso", "descent" or "preprocessed"
    step: float
    levels: Any  # penalties or numbers of steps, in the kernel's order
    rows: Any  # of the output
    picks: Any  # each row's place among the levels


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


def _passes(models: Sequence[Any]) -> tuple[_Pass, ...]:
    groups: dict[tuple[str, float], dict[int, Any]] = {}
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


def _caveat(model: Any, task: SparseTask) -> str:
    """An unpenalised fit inverts XᵀX, whose inverse has few moments when n is close to d."""
    gap = abs(task.n - task.d)
    if isinstance(model, GradientDescent) or getattr(model, "penalty", 0) != 0 or task.noise_std == 0 or gap > 3:
        return ""
    moment = "mean" if gap <= 1 else "variance"
    return f"with noise, no penalty and n this close to d, the risk has an infinite {moment}; read the quantiles"


def _floor(model: Any, task: SparseTask, labels: float) -> float:
    """The risk below which a fit counts as exact, or 0 where that can lose nothing."""
    unpenalised = not isinstance(model, GradientDescent) and getattr(model, "penalty", 0) == 0
    exact = unpenalised and task.noise_std == 0
    far_above = float(task.noise_std**2 / task.n) > _CLEAR * _ROUNDING * labels
    return 0.0 if exact or far_above else _ROUNDING * labels


def law(task: SparseTask, *, triangular: bool, fixed: Sequence[float] = ()) -> kernels.Law:
    limits.at_most("d", int(task.d), limits.SPARSE_DIMENSION, "a SparseTask")
    limits.at_most("n", int(task.n), limits.SPARSE_EXAMPLES, "a SparseTask")
    scales, noise = variances(task), float(task.noise_std)
    limits.magnitudes(labels=float(np.sqrt(scales.max())) + noise, features=float(np.sqrt(scales.max())))
    if scales.max() > _SPREAD * scales.min():
        raise ValueError(f"the covariance's entries must be within a factor of {_SPREAD:.0e} for simulation")
    signs = task.weights == "sign"
    return kernels.Law(int(task.s), int(task.n), noise, signs, np.sqrt(scales), triangular, np.array(fixed, float))


def sampler(models: Sequence[Any], task: SparseTask, method: str, count: int, fixed: Sequence[float] = ()) -> Risks:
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
        _ROUNDING * labels,
        outputs=len(models),
        floors=tuple(_floor(model, task, labels) for model in models),
        caveats=tuple(_caveat(model, task) for model in models),
        unseen=tails.unseen(models, task, labels, count),
        diverged_above=_DIVERGED * labels,
    )


def draw(task: SparseTask, count: int, seed: int) -> SparsePrompts:
    limits.at_most("prompts·n·(d + 1)", count * int(task.n) * (int(task.d) + 1), limits.SAMPLED, "sample")
    x, y, w = prompts(law(task, triangular=False), seed, 0, count)
    return SparsePrompts(x.transpose(0, 2, 1), y, w)
