"""An estimate holds a mean, its standard error, and whether the sample can support that error."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

LEVELS = (0.1, 0.5, 0.9, 0.99)


@dataclass(frozen=True, repr=False)
class Estimate:
    """This is a simulated loss, or a difference of two. `float(estimate)` is its mean.

    Attributes
    ----------
    mean, stderr : float
    prompts : int
    method : {"reduced", "direct", "plain", "denoised"}
    reliable : bool
        If true, mean ± 1.96·stderr is a 95% interval.
    note : str
        Otherwise, why not and what to do.

    Examples
    --------
    >>> Estimate(0.51234, 0.0021, 5000, "plain", True)
    0.5123 ± 0.0021 (5,000 prompts, plain)
    """

    mean: float
    stderr: float
    prompts: int
    method: str
    reliable: bool
    note: str = ""

    def __float__(self) -> float:
        return self.mean

    def __repr__(self) -> str:
        text = f"{with_error(self.mean, self.stderr)} ({self.prompts:,} prompts, {self.method})"
        if self.note:
            text += f"\n{'Note' if self.reliable else 'Unreliable'}: {self.note}."
        return text


@dataclass(frozen=True, repr=False, kw_only=True)
class RiskEstimate(Estimate):
    """This `Estimate` has quantiles too, as a few prompts can decide an estimator's mean. Every prompt is in the mean.

    For an estimator on a `SparseTask`, one prompt's loss is the risk (ŵ − w)ᵀΣ(ŵ − w) of its fit. Everywhere else
    it is the squared error at its query.

    Attributes
    ----------
    median : float
    quantiles : tuple
        Pairs of a level (0.1, 0.5, 0.9 and 0.99) and a loss, to 1.6%.
    diverged : float
        The share of prompts whose loss is over 100 times the labels' mean square.

    Examples
    --------
    >>> from montecarlo import simulate
    >>> from theory import OLS, SparseTask
    >>> estimate = simulate(OLS(), SparseTask(4, 2, 4, noise_std=0.1), 5000)
    >>> estimate.reliable, estimate.median < 1 < estimate.mean
    (False, True)
    """

    median: float
    quantiles: tuple[tuple[float, float], ...]
    diverged: float

    def __repr__(self) -> str:
        levels = ", ".join(f"{level:.0%} {risk:.3g}" for level, risk in self.quantiles)
        return f"{super().__repr__()}\nquantiles: {levels}; diverged: {100 * self.diverged:.3g}% of prompts"


_NAMES = {0.1: "q10", 0.9: "q90", 0.99: "q99"}  # the median has a column already
COLUMNS = {*RiskEstimate.__dataclass_fields__, *_NAMES.values()}


def columns(estimate: dict[str, Any]) -> dict[str, Any]:
    """Turn an estimate's fields into a table's row."""
    row = dict(estimate)
    quantiles = row.pop("quantiles", ())
    return row | {_NAMES[level]: risk for level, risk in quantiles if level in _NAMES}


def with_error(mean: float, stderr: float) -> str:
    """Print two digits of the error, and the mean to the same place."""
    if not (0 < stderr < math.inf):
        return f"{mean:.6g} ± {stderr:g}"
    place = Decimal(f"{stderr:.1e}").adjusted() - 1
    if -10 <= place <= 0:
        return f"{mean:.{-place}f} ± {stderr:.{-place}f}"
    digits = min(max(Decimal(str(mean or stderr)).adjusted() - place, 0), 16)
    return f"{mean:.{digits}e} ± {stderr:.1e}"
