"""This module gives the quantities that the lemmas of Appendices F and G bound, one value for each prompt."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from checks.papers.chen.draws import Moments, moments
from checks.papers.chen.settings import Setting
from theory.models.values import Array

_remembered = lru_cache(maxsize=64)  # a claim and its control ask the same questions


def _draw(setting: Setting, seed: int) -> Moments:
    return moments(setting.task, seed, setting.prompts)


def _diagonal(entries: Array) -> Array:
    return entries[..., None] * np.eye(entries.shape[-1])


def _times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]


def _norm(symmetric: Array) -> Array:
    return np.abs(np.linalg.eigvalsh(symmetric)).max(axis=1)


def _reweighted_gram(drawn: Moments) -> Array:
    """Return R̂Σ̂R̂."""
    return drawn.correlations[:, :, None] * drawn.gram * drawn.correlations[:, None, :]


def _reweighted_noise(drawn: Moments) -> Array:
    """Return R̂Xᵀε/n."""
    return drawn.correlations * (drawn.correlations - _times(drawn.gram, drawn.weights))


@_remembered
def correlation_error(setting: Setting, seed: int) -> Array:
    """Return ‖R̂ − R‖."""
    drawn = _draw(setting, seed)
    return np.abs(drawn.correlations - setting.variances * drawn.weights).max(axis=1)


@_remembered
def shortfall(setting: Setting, seed: int) -> Array:
    """Return the largest 1 − |r̂_j|/|r_j| on the support."""
    drawn = _draw(setting, seed)
    truth = setting.variances * drawn.weights
    shares = np.divide(drawn.correlations, truth, out=np.full_like(truth, np.inf), where=truth != 0)
    return 1 - np.abs(shares).min(axis=1)


@_remembered
def covariance_error(setting: Setting, seed: int) -> Array:
    """Return ‖Σ̂ − Σ‖."""
    return _norm(_draw(setting, seed).gram - _diagonal(setting.variances))


@_remembered
def reweighted_error(setting: Setting, seed: int) -> Array:
    """Return ‖R̂Σ̂R̂ − RΣR‖."""
    drawn = _draw(setting, seed)
    return _norm(_reweighted_gram(drawn) - _diagonal(setting.variances**3 * drawn.weights**2))


@_remembered
def noise_size(setting: Setting, seed: int) -> Array:
    """Return ‖R̂Xᵀε/n‖²."""
    return (_reweighted_noise(_draw(setting, seed)) ** 2).sum(axis=1)


class Terms(NamedTuple):
    """Term I weighs an error by R̂(Σ − Σ̂)R̂, and term II by R̂Σ̂R̂. Term I is given without its sign."""

    first: Array
    second: Array


def _terms(drawn: Moments, setting: Setting, error: Array) -> Terms:
    second = (error * _times(_reweighted_gram(drawn), error)).sum(axis=1)
    return Terms(np.abs((drawn.correlations * error) ** 2 @ setting.variances - second), second)


def _descend(drawn: Moments, setting: Setting, error: Array, noise: Array) -> Array:
    """Run the recursion of Appendix F.1 for the error in the reweighted features."""
    gram = _reweighted_gram(drawn)
    for _ in range(setting.t):
        error = error + setting.eta * (noise - _times(gram, error))
    return error


@_remembered
def bias_terms(setting: Setting, seed: int) -> Terms:
    """Return the terms of Eq. (F.4)."""
    drawn = _draw(setting, seed)
    start = drawn.weights / drawn.correlations
    return _terms(drawn, setting, _descend(drawn, setting, start, np.zeros_like(start)))


@_remembered
def variance_terms(setting: Setting, seed: int) -> Terms:
    """Return the terms of Eq. (F.6), divided by ‖R̂Xᵀε/n‖²."""
    drawn = _draw(setting, seed)
    noise = _reweighted_noise(drawn)
    noise /= np.linalg.norm(noise, axis=1, keepdims=True)
    return _terms(drawn, setting, _descend(drawn, setting, np.zeros_like(noise), noise))
