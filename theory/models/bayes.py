"""This module describes the best possible predictor for a task with a Gaussian prior, or a mixture of such tasks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from theory.models import values
from theory.models.estimators import ridge_weights, without_rounding
from theory.models.mixture import components
from theory.models.predictor import Estimator, times, transposed
from theory.models.rules import LAW, unknown_parts
from theory.models.task import AnyTask, Task, feature_covariance, prior_covariance, prior_vector, query_covariance
from theory.models.values import Array, Unsupported

_NOISELESS = 1e-12  # of the labels' mean square: the variance that stands for none when priors are weighed
_AT_ONCE = 64  # priors, which bounds the memory


class _Priors(NamedTuple):
    """These priors differ only in their means: θ = mean + root·N(0, I)."""

    means: Array  # (priors, d)
    log_chances: Array  # (priors,)
    root: Array  # (d, rank)
    noise: float  # σ²
    D: int


def _law_of_x(task: AnyTask) -> tuple[object, ...]:
    """Return what decides the law of the examples and the query. It refuses any but a plain Task."""
    if not isinstance(task, Task) or any(unknown_parts(task, LAW.split())):
        raise Unsupported(
            f"Bayes needs a Gaussian prior: task must be a plain Task, or several, got {values.shown(task)}"
        )
    return *map(values.plainest, (feature_covariance(task), query_covariance(task))), task.local_std, task.features


def _posterior(priors: _Priors, x: Array, y: Array, examples: int) -> tuple[Array, Array]:
    """Give for each prior the log of its chance times the labels' density (..., priors), and θ's mean.

    x and y may be any rotation of the prompt's `examples` rows that leaves the other rows 0.
    """
    noise = np.maximum(priors.noise, _NOISELESS * np.square(y).sum(-1) / examples + 1e-200)[..., None]
    left, singular, right = np.linalg.svd(x @ priors.root, full_matrices=False)
    residual = y[..., None] - x @ priors.means.T
    along, variances = transposed(left) @ residual, singular**2 + noise
    across = np.square(residual - left @ along).sum(-2)
    log_volume = np.log(variances).sum(-1, keepdims=True) + (examples - singular.shape[-1]) * np.log(noise)
    log_density = -((along**2 / variances[..., None]).sum(-2) + across / noise + log_volume) / 2
    shift = priors.root @ transposed(right) @ ((singular / variances)[..., None] * along)
    return priors.log_chances + log_density, priors.means.T + shift


@dataclass(frozen=True, repr=False)
class Bayes(Estimator):
    """This predicts with a task's posterior mean of θ, which nothing beats there. It may be tested on any other.

    Parameters
    ----------
    task : Task or Mixture
        The tasks of a mixture have to share the law of x. A pool of fixed weight vectors is a `Mixture` of tasks with
        `prior_scale=0`. Where their D differ, a prompt's length counts as evidence if some of them have that length.

    Examples
    --------
    >>> from theory import Bayes, Task
    >>> float(Bayes(Task(1, 1, noise_std=1)).predict([[1.0]], [2.0], [3.0]))
    3.0
    """

    task: AnyTask

    def __post_init__(self) -> None:
        if len({_law_of_x(task) for _, task in components(self.task)}) > 1:
            raise Unsupported(
                "Bayes needs the tasks of a Mixture to share the law of x: "
                "their covariance, query_covariance, local_std and features"
            )

    @property
    def _size(self) -> int | None:
        return int(self.task.d) if self.task.d.is_number else None

    @cached_property
    def _priors(self) -> list[_Priors]:
        groups = sp.sift(components(self.task), lambda x: (prior_covariance(x[1]), x[1].noise_std, x[1].D))
        result = []
        for (covariance, noise_std, D), members in groups.items():
            root = values.symmetric_root(covariance, int(self.task.d))
            for start in range(0, len(members), _AT_ONCE):
                chances, tasks = zip(*members[start : start + _AT_ONCE], strict=True)
                means, log_chances = np.array(list(map(prior_vector, tasks))), np.log(np.array(chances, float))
                result.append(_Priors(means, log_chances, root[:, root.any(0)], float(noise_std) ** 2, int(D)))
        return result

    def fit(self, x: Array, y: Array) -> Array:
        return self.fit_rotated(x, y, y.shape[-1])

    def fit_rotated(self, x: Array, y: Array, examples: int) -> Array:
        """Fit the weights from any rotation of that many examples, less the rows that it makes 0."""
        x = x if all(priors.noise for priors in self._priors) else without_rounding(x)
        candidates = [priors for priors in self._priors if examples == priors.D] or self._priors
        (mean, *others), _, root, noise, _ = candidates[0]
        if root.size and not (others or candidates[1:]):
            return mean + times(root, ridge_weights(x @ root, y - x @ mean, noise / y.shape[-1]))
        rotated: Any = np.linalg.qr(np.concatenate([x, y[..., None]], -1), mode="r")
        log_total, weights = np.array(-np.inf), np.zeros(1)
        for priors in candidates:
            log_weights, means = _posterior(priors, rotated[..., :-1], rotated[..., -1], examples)
            before, log_total = log_total, np.logaddexp(log_total, np.logaddexp.reduce(log_weights, -1, keepdims=True))
            weights = weights * np.exp(before - log_total) + times(means, np.exp(log_weights - log_total))
        return weights


class MatchedBayes(Bayes):
    """This is a file's `Bayes` without a task of its own.

    It follows the file's task when a grid or a flag changes it.
    """

    def _on_task(self, task: AnyTask) -> Bayes:
        return Bayes(task)
