"""The claims about gradient flows share a figure of a flow, random starts, and the plateaus of a loss."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import sympy as sp

from checks.kinds.measured import Measured, within
from checks.measure import Figure
from theory import Flow

_SOLVER = 2e-5  # the tests find a flow within this of the closed forms
_STEEP = 0.01  # a drop is a peak of −d(loss)/d(log t) that stands out by this share of the first loss


def near(what: str, found: Callable[[], Any], claimed: float, reach: float, scope: str) -> Measured:
    """Claim that a figure of a flow lies within `reach` of a value."""
    return within(what, lambda _: [Figure(float(found()), _SOLVER, remark="its gradient flow")], claimed, reach, scope)


def random_start(symbols: Iterable[sp.Symbol], size: float, seed: int = 0) -> dict[Any, Any]:
    """Draw every entry from N(0, size²)."""
    generator = np.random.default_rng(seed)
    return {x: generator.normal(0, size, tuple(map(int, x.shape)) if x.is_Matrix else None) for x in symbols}


def plateaus(flow: Flow) -> list[float]:
    """List the loss where it is most nearly level: before the first drop, between the drops, and after the last."""
    from scipy.signal import find_peaks  # slow to import

    speed = -np.diff(flow.loss) / np.diff(np.log(flow.times))
    drops, _ = find_peaks(speed, prominence=_STEEP * flow.loss[0])
    stages = zip(np.split(flow.loss[1:], drops), np.split(speed, drops), strict=True)
    return [float(loss[slopes.argmin()]) for loss, slopes in stages]
